"""What the tests of a bad day share. With TRUST_FULL=1 the random ones run at their full length."""

import asyncio
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support import logs
from tests.support.hosted import DOCUMENT
from tests.support.lsp import BATON, PATIENCE
from tests.support.provider import Reply

FULL = bool(os.environ.get("TRUST_FULL"))


def is_side_request(seen):
    return not seen.tools or seen.tool_choice == "none" or "Write a handoff document" in seen.last


def plainly(seen):
    return Reply(DOCUMENT if is_side_request(seen) else "Done.")


def task_of(seen):
    """The name in a prompt such as "Do task-7", when that is the last message."""
    role, text = seen.messages[-1]
    return next(iter(re.findall(r"Do (task-\d+)", text)[::-1]), None) if role == "user" else None


def long_log(path, turns, **header):
    records = []
    for turn in range(turns):
        output = "".join(f"row {turn}-{line} of the ledger\n" for line in range(80))
        records += [
            logs.user(f"Check part {turn} of the ledger"),
            logs.assistant(logs.use(f"t{turn}", "Bash", command=f"cat part{turn}.txt")),
            logs.answer(f"t{turn}", output),
            logs.assistant(f"Part {turn} adds up."),
        ]
    return logs.write_lines(path, logs.claude(*records, **header))


def start(workspace, *arguments, env=None, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command, environment = [BATON, *map(str, arguments)], {**os.environ, **(env or {})}
    return subprocess.Popen(command, cwd=workspace, env=environment, text=True, **pipes | options)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def running_in(folder):
    """The processes whose working folder this is."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink() == folder:
                found.append(int(link.parent.name))
    return found


async def some_news(client, count, patience=0.2):
    """Picks a moment in the server's work: after this many more messages, if it has so many to send."""
    wanted = len(client.received) + count
    with suppress(TimeoutError):
        await asyncio.wait_for(client.until(lambda: len(client.received) >= wanted), patience)


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found
