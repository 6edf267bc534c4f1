"""The documents that are compared. Baton's come through its Python API or its command, as a user's do."""

import asyncio
import subprocess
import sys

from baton_ls.api import BatonError, hand_off_session
from baton_ls.session.entries import Message, entry_text
from baton_ls.tokens import count_tokens

BUDGET = 4000


def no_model(cut, budget=BUDGET):
    with cut.copy() as path:
        return asyncio.run(hand_off_session(str(path), budget=budget))


def by_command(baton, flags, cut, budget=BUDGET):
    with cut.copy() as path:
        output = path.with_name("handoff.md")
        command = [*baton, "handoff", *flags, "--budget", str(budget), "-o", str(output), str(path)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise BatonError(done.stderr.strip())
        return output.read_text("utf-8")


def newest(cut, budget=BUDGET):
    """The newest tokens of the conversation."""
    text = "\n".join(entry_text(entry) for entry in cut.read().records if isinstance(entry, Message))
    fits, too_long = 0, min(len(text), budget * 8) + 1
    while too_long - fits > 1:
        size = (fits + too_long) // 2
        fits, too_long = (size, too_long) if count_tokens(text[-size:]) <= budget else (fits, size)
    return text[len(text) - fits :]


def or_empty(name, write, cut, budget=BUDGET):
    """A writer that fails is scored as if it had written nothing."""
    try:
        return write(cut, budget)
    except BatonError as error:
        print(f"{name} is scored as empty at {cut.name}: {error}", file=sys.stderr)
        return ""
