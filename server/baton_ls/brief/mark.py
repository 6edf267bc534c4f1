"""The comment that ends a saved document. It names a private record, and says nothing about the machine."""

import re
from typing import NamedTuple

from baton_ls.brief.quoting import blanked, fences

FOLDER = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
# Anyone can write a mark, so its parts can hold neither a dot nor a separator.
_MARK = re.compile(
    rf"^<!-- baton: ({FOLDER})/((?:draft-)?handoff-[0-9a-f-]{{1,40}}) -->[ \t]*(?:\r?\n|\Z)", re.MULTILINE
)


class Mark(NamedTuple):
    folder: str  # among the artifacts
    name: str  # of the document and of its record, without a suffix

    def __str__(self) -> str:
        return f"<!-- baton: {self.folder}/{self.name} -->"


def mark_of(text: str) -> Mark | None:
    marks = _marks(text)
    return Mark(*marks[-1].groups()) if marks else None


def without_mark(text: str) -> str:
    marks = _marks(text)
    if not marks:
        return text
    starts, ends = [0, *(mark.end() for mark in marks)], [*(mark.start() for mark in marks), len(text)]
    kept = "".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    return kept.rstrip() + ("\r\n" if "\r\n" in kept else "\n")


def _marks(text: str) -> list[re.Match[str]]:
    """One inside a code block is an example. A block that is never closed must not swallow the real one."""
    if "<!-- baton: " not in text:
        return []
    closed = (span for span in fences(text) if text[span[1] - 1] in "`~")
    return list(_MARK.finditer(blanked(text, closed)))
