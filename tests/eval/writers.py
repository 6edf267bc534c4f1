"""The documents that are compared. Baton's come through its Python API or its command, as a user's do."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile

from baton_ls.api import BatonError, hand_off_session
from baton_ls.home import config_path
from baton_ls.session.entries import Message, entry_text
from baton_ls.tokens import count_tokens

BUDGET = 8000  # the default for a fresh successor


def no_model(cut, budget=BUDGET):
    with cut.copy() as path:
        return asyncio.run(hand_off_session(str(path), budget=budget))


def by_command(baton, use_model, cut, budget=BUDGET):
    # The command keeps a copy of each document, so it gets a home of its own.
    with cut.copy() as path, tempfile.TemporaryDirectory() as home:
        if use_model and config_path().exists():
            shutil.copy(config_path(), home)
        flags = [] if use_model else ["--no-model"]
        done = subprocess.run(
            [*baton, "handoff", *flags, "--budget", str(budget), str(path)],
            env=os.environ | {"BATON_HOME": home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
    if done.returncode:
        raise BatonError(done.stderr.strip())
    return done.stdout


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
