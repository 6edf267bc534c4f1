"""Reading a file a page at a time, and knowing which pages the model has seen."""

import asyncio
import hashlib
import re
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from baton_ls.agent.output import CHARACTERS_PER_TOKEN, fitting
from baton_ls.agent.textfiles import plain
from baton_ls.agent.tools.base import Invocation, Tool
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.session.entries import Seen, ToolResult


class Read(Tool):
    only_reads = True

    path: str = Field(min_length=1)
    offset: int = Field(default=1, ge=0)
    limit: int = Field(default=0, ge=0)
    column: int = Field(default=1, ge=0)

    async def run(self, use: Invocation) -> None:
        path = await use.start_reading(self.path)
        text = (await use.files.load(path)).text
        if text is None:
            raise BatonError(f"There is no file {self.path}")
        await asyncio.to_thread(self._show, use, path, text)

    def _show(self, use: Invocation, path: Path, text: str) -> None:
        # Keys are hidden first, because the end of a page could split one.
        page, last = self._page(hide_keys(plain(text)), use.output.room)
        use.output.write(page)
        use.result.seen = replace(seen_whole(path, text), first=max(self.offset, 1), last=last)

    def _page(self, text: str, tokens: int) -> tuple[str, int]:
        """Returns the page's text, and the number of the last line that it shows whole."""
        if not text:
            return "(empty file)", 0
        total = _line_count(text)
        first, column = max(self.offset, 1), max(self.column, 1)
        if first > total:
            raise BatonError(f"{self.path} has only {total} lines")
        start = after_lines(text, 0, first - 1)
        line_end = after_lines(text, start, 1)
        end = after_lines(text, start, self.limit) if 0 < self.limit <= total else len(text)
        # Columns count the line as it is shown, which is longer where it has hidden characters.
        reach = start + column + tokens * CHARACTERS_PER_TOKEN  # no page goes past this
        line = visible(text[start : min(line_end, reach)])
        if column > len(line):
            raise BatonError(f"Line {first} of {self.path} has only {len(line)} characters")
        rest = visible(text[line_end : min(end, reach)])
        wanted = line[column - 1 :] + rest
        shown = fitting(wanted, tokens)
        if shown != wanted and "\n" not in shown:
            onward = f"offset {first}, column {column + len(shown)}"
            return f"{shown}\n[Line {first} of {total} is cut. Continue with {onward}.]", first - 1
        if shown != wanted:
            shown = shown[: shown.rfind("\n") + 1]
        last = first - 1 + shown.count("\n") + (not shown.endswith("\n"))
        if last < total:
            shown += f"[Lines {first}-{last} of {total}. Continue with offset {last + 1}.]"
        return shown, last


def seen_whole(path: Path, text: str) -> Seen:
    # An editor's buffer may differ from the same file on disk in BOM, line ends and the last newline.
    lines = plain(text).removesuffix("\n")
    digest = hashlib.sha256(lines.encode(errors="replace")).hexdigest()[:24]
    return Seen(str(path), digest, 1, _line_count(plain(text)))


def unseen(use: Invocation, path: Path, text: str) -> str:
    """Returns why the model cannot know all of this text, or nothing when it does.

    Only results that are still in its context count, so this holds across restarts, rewinds and compactions.
    """
    whole = seen_whole(path, text)
    records = [
        entry.seen
        for entry in use.turn.session.context.entries
        if isinstance(entry, ToolResult) and entry.seen and entry.seen.path == whole.path
        # A read in the same reply came too late to shape this call, but the model knows its own changes.
        if entry.id < use.reply_id or entry.diff
    ]
    known = 0
    for first, last in sorted((each.first, each.last) for each in records if each.digest == whole.digest):
        known = max(known, last) if first <= known + 1 else known
    if known >= whole.last:
        return ""
    if any(each.digest == whole.digest for each in records):
        return f"has not been read from line {known + 1} on"
    return "has changed since it was last read" if records else "has not been read"


def after_lines(text: str, start: int, count: int) -> int:
    """Returns the index that is `count` lines on from `start`, or else the end."""
    lines = re.compile(rf"(?:[^\n]*+\n){{{count}}}+").match(text, start)
    return lines.end() if lines else len(text)


def _line_count(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))
