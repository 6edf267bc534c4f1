"""One module per log format. docs/agents.md says how to add one."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record

# The first to claim a record reads the file, so the loosest shape comes last.
NAMES = (
    "pi",
    "claude",
    "codex",
    "gemini",
    "opencode2",
    "opencode",
    "aider",
    "openhands",
    "swe_agent",
    "messages",
)


class Format(Protocol):
    def claims(self, record: Record) -> bool:
        """Whether this record, from near the start of a file, is of this format."""

    def read(self, records: Iterator[Record], build: Builder) -> None: ...


def format_of(record: Record) -> Format | None:
    modules = (cast(Format, import_module(f"{__name__}.{name}")) for name in NAMES)
    return next((module for module in modules if module.claims(record)), None)
