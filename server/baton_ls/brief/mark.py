"""The comment that ends a saved document and links it to Baton's private record of its sources.

Documents are shared, so the comment holds two names and no path.
"""

import re
from typing import NamedTuple

from baton_ls.brief.quoting import blanked, fences

# A mark becomes a path, and anyone can write one, so its parts may hold no dot or slash.
FOLDER = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
NAME = r"(?:draft-)?handoff-[0-9a-f-]{1,40}"
_MARK = re.compile(rf"^<!-- baton: ({FOLDER})/({NAME}) -->[ \t]*(?:\r?\n|\Z)", re.MULTILINE)


class Mark(NamedTuple):
    folder: str  # the session's folder of artifacts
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
    """Returns the marks outside code blocks.

    An unclosed block is ignored, since it would hide the last mark.
    """
    if "<!-- baton: " not in text:
        return []
    closed = (span for span in fences(text) if text[span[1] - 1] in "`~")
    return list(_MARK.finditer(blanked(text, closed)))
