"""From a log of any format to a transcript."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from baton_ls.errors import BatonError
from baton_ls.session.log import Transcript
from baton_ls.transcripts.builder import AgentLog, Builder
from baton_ls.transcripts.formats import (
    aider,
    antigravity,
    claude,
    cline,
    cline4,
    codex,
    copilot,
    cursor,
    gemini,
    messages,
    opencode,
    openhands,
    pi,
    swe_agent,
)
from baton_ls.transcripts.opencode_store import is_reference, session_at
from baton_ls.transcripts.source import Record, records_of, require_readable_size
from baton_ls.transcripts.subagents import add_changes


class Format(Protocol):
    def claims(self, record: Record) -> bool:
        """Returns whether this record, from near the start of a file, is of this format."""

    def read(self, records: Iterator[Record], build: Builder) -> None: ...


# The first to claim a record reads the file, so the loosest shape comes last.
_FORMATS: list[Format] = [
    *(pi, claude, codex, copilot, cursor, gemini, antigravity, opencode),
    *(aider, openhands, swe_agent, cline4, cline, messages),
]
_RECORDS_TO_RECOGNISE = 1000


def read_transcript(path: Path) -> AgentLog:
    """Returns another agent's session, whatever its format. It blocks, and never writes to the file."""
    build = Builder(path)
    read_log(build)
    if not build.is_subagent:
        _read_subagents(build)
    transcript = build.finish()
    if not transcript.records:
        raise BatonError(f"{path} has no messages yet: `baton sessions` lists the sessions that do")
    return transcript


def transcript_of(conversation: Iterable[Mapping[str, Any]], system: str = "") -> Transcript:
    """Returns a log of OpenAI-style or Anthropic-style messages.

    A system prompt becomes a note, not an order.
    """
    build = Builder(Path("messages"))
    messages.read(iter([{"system": system, "messages": list(conversation)}]), build)
    return build.finish()


def _read_subagents(build: Builder) -> None:
    """Reads the sub-agents' logs, one level deep, so that logs that name each other cannot loop."""
    for log, position in build.subagent_logs.items():
        child = Builder(log, is_subagent=True)
        try:
            read_log(child)
        except BatonError:
            build.skipped["in a sub-agent's unreadable log"] += 1
        add_changes(build, child.finish().records, position)


def read_log(build: Builder) -> None:
    path = build.path
    if is_reference(path):
        read_records(iter([session_at(path)]), build)
    elif os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        read_records(openhands.events_in(build), build)
    else:
        require_readable_size(path)
        with closing(records_of(path, build.skipped)) as records:
            read_records(records, build)


def read_records(records: Iterator[Record], build: Builder) -> None:
    head = []
    for record in islice(records, _RECORDS_TO_RECOGNISE):
        head.append(record)
        if reader := next((each for each in _FORMATS if each.claims(record)), None):
            reader.read(chain(head, records), build)
            return
    raise BatonError(
        f"{build.path} is not a session log that Baton knows: `baton sessions` lists this project's sessions"
    )
