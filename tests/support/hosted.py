"""Scripted conversations for tests that go through a front."""

import os
import subprocess

from baton_ls.session.entries import AssistantMessage, Header, Text, ToolCall, ToolResult, UserMessage
from baton_ls.session.stored import Session
from tests.support.lsp import BATON

DOCUMENT = """## Goal
Make the importer accept files with a header row.

## Progress
### Done
- [x] Read `importer.py` and found where rows are split.

## Next Steps
1. Skip the first row when it names columns.
"""


def worked_session(workspace, turns=6):
    """A stored session with enough history that compacting it gains something. Returns its id."""
    (workspace / "importer.py").write_text("def rows(text):\n    return text.split()\n")
    entries = []
    for turn in range(turns):
        call = ToolCall(f"call_{turn}", "read", {"path": "importer.py"})
        output = "".join(f"row {turn}-{line} holds marker{turn}x{line}\n" for line in range(120))
        entries += [
            UserMessage(text=f"Check part {turn} of the importer for header rows"),
            AssistantMessage(parts=[call], stop="tools"),
            ToolResult(call_id=call.id, text=output),
            AssistantMessage(parts=[Text(f"Part {turn} is fine.")]),
        ]
    with Session.create(Header(id="", workspace=str(workspace)), entries) as session:
        return session.id


def stored(session_id, kind=object):
    with Session(session_id, write=False) as session:
        return [entry for entry in session.entries() if isinstance(entry, kind)]


def context_of(session_id):
    with Session(session_id, write=False) as session:
        return session.context


def baton(workspace, *arguments, env=None, check=True, **options):
    done = subprocess.run(
        [BATON, *map(str, arguments)],
        cwd=workspace,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        **({"stdin": subprocess.DEVNULL} if "input" not in options else {}),
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def git(workspace, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *author, *arguments], cwd=workspace, check=True, capture_output=True)
