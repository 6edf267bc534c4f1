"""Changing a file: exactly the change that was shown, to exactly the text that it was made for."""

import asyncio
import re
from abc import abstractmethod
from bisect import bisect_left

from pydantic import Field

from baton_ls.agent.approvals import ReadAccess, WriteAccess
from baton_ls.agent.ports import Diff
from baton_ls.agent.textfiles import BOM, MAX_FILE_BYTES, TextFile, unified
from baton_ls.agent.tools.base import Invocation, Tool
from baton_ls.agent.tools.read import after_lines, seen_whole, unseen
from baton_ls.agent.visible import restored, visible
from baton_ls.errors import BatonError
from baton_ls.keys import HIDDEN_KEY, hide_keys


class _Change(Tool):
    path: str = Field(min_length=1)

    @abstractmethod
    def _apply(self, file: TextFile, unknown: str) -> tuple[str, str]:
        """Returns the new text and a report. `unknown` says why the model cannot know all of the old text."""

    async def run(self, use: Invocation) -> None:
        path = await use.files.locate(self.path)
        try:
            file = await use.files.load(path, to_change=True)
            old = file.text or ""
            unknown = await asyncio.to_thread(unseen, use, path, old)
            text, report = await asyncio.to_thread(self._apply, file, unknown)
            if text.count(HIDDEN_KEY) > old.count(HIDDEN_KEY):
                raise BatonError(
                    f"{HIDDEN_KEY} is a stand-in, and writing it would lose the key: edit around it"
                )
        except BatonError:
            await use.start(ReadAccess(path, self.path))  # the reason tells something of what the file holds
            raise
        await use.start(WriteAccess(Diff(path, old, text), self.path))
        on_disk = await use.files.save(file, text)
        name = path.relative_to(use.files.root) if path.is_relative_to(use.files.root) else path
        use.result.diff = await asyncio.to_thread(lambda: hide_keys(unified(Diff(name, old, text))))
        if not unknown:
            use.result.seen = await asyncio.to_thread(seen_whole, path, text)
        await use.say(
            report if on_disk else f"{report} The editor has not saved it, so commands see the old text."
        )


class EditFile(_Change):
    old: str = Field(min_length=1)
    new: str
    all: bool = False

    def _apply(self, file: TextFile, unknown: str) -> tuple[str, str]:
        if file.text is None:
            raise BatonError(f"There is no file {self.path}: create it with write")
        text, old, new = (each.replace("\r\n", "\n") for each in (file.text, self.old, self.new))
        old, new = restored(old), restored(new)
        if old == new:
            raise BatonError("`old` and `new` are the same, so there is nothing to change")
        first = text.find(old)
        if first < 0:
            raise BatonError(f"`old` is not in {self.path}. {visible(_hint(text, old))}")
        # Looking from the next character also finds a second match that overlaps the first.
        if not self.all and (second := text.find(old, first + 1)) >= 0:
            raise BatonError(
                f"`old` is in {self.path} more than once, first at lines {_line(text, first)} and"
                f" {_line(text, second)}. Add lines around it, or set `all`."
            )
        count = text.count(old)
        if len(text) + count * (len(new) - len(old)) > MAX_FILE_BYTES:
            raise BatonError(f"This would make {self.path} larger than {MAX_FILE_BYTES >> 20} MiB")
        places = f"in {count} places, from" if count > 1 else "at"
        return _replaced(file.text, text, old, new), f"Edited {self.path} {places} line {_line(text, first)}."


class WriteFile(_Change):
    content: str

    def _apply(self, file: TextFile, unknown: str) -> tuple[str, str]:
        if file.text is None:
            return restored(self.content), f"Created {self.path}."
        if unknown:
            raise BatonError(f"{self.path} {unknown}, so its text would be lost: read it first, or use edit")
        bom = BOM if file.text.startswith(BOM) else ""
        # The model never sees a CRLF, so it means the ones that it sends.
        text = self.content if "\r\n" in self.content else _with_line_ends(self.content, file.text)
        return bom + restored(text.removeprefix(BOM)), f"Wrote {self.path}."


def _with_line_ends(text: str, like: str) -> str:
    """Returns the text with the line ends that its lines have in `like`, and the usual one for new lines."""
    usual = _line_end(like)
    old = like.removeprefix(BOM).split("\n")[:-1]
    ends = {line.removesuffix("\r"): "\r\n" if line.endswith("\r") else "\n" for line in old}
    *lines, last = text.split("\n")
    return "".join(line + ends.get(restored(line), usual) for line in lines) + last


def _replaced(exact: str, text: str, old: str, new: str) -> str:
    """Matches in `text`, which has LF for CRLF, and keeps each character of `exact` outside the matches."""
    if len(exact) == len(text):
        return text.replace(old, new)
    crlfs = [match.start() - index for index, match in enumerate(re.finditer("\r\n", exact))]
    usual, pieces, done = _line_end(exact), [], 0
    at = text.find(old)
    while at >= 0:
        start, end = (index + bisect_left(crlfs, index) for index in (at, at + len(old)))
        line_end = _line_end(exact[start:end]) if "\n" in old else usual
        pieces += [exact[done:start], new.replace("\n", line_end)]
        done, at = end, text.find(old, at + len(old))
    return "".join([*pieces, exact[done:]])


def _line_end(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _line(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def _hint(text: str, old: str) -> str:
    """Returns the place that nearly matches, which saves the model reading the whole file again."""
    wanted = old.strip().split("\n")
    first = text.find(wanted[0].strip())
    if first < 0 or text.find(wanted[0].strip(), first + 1) >= 0:
        return "Read the file again, and copy the text exactly."
    start = text.rfind("\n", 0, first) + 1
    return (
        f"From line {_line(text, start)} the file has:\n{text[start : after_lines(text, start, len(wanted))]}"
    )
