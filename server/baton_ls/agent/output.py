"""What a tool returns: cleaned and capped as it arrives, and saved whole when it is too long."""

import os
import re
import threading
from pathlib import Path
from typing import BinaryIO

from baton_ls.agent.textfiles import MAX_FILE_BYTES
from baton_ls.home import make_private_folder
from baton_ls.keys import hide_keys, known_keys
from baton_ls.text import strip_escapes, well_formed
from baton_ls.tokens import count_tokens

MAX_RESULT_TOKENS = 10_000
MAX_SAVED_BYTES = MAX_FILE_BYTES  # so that `read` can open it
CHARACTERS_PER_TOKEN = 5  # more than most text has, so the count of tokens decides
_NOTE_TOKENS = 80
_HELD = 4096  # characters kept back from an endless line, since a chunk's end could split a key or an escape
_MAX_NEW = 8000  # characters for the screen at a time; of a flood it shows only the newest
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b]*\x1b?)?|\r)\Z")


def result_tokens(window: int, calls: int) -> int:
    """Returns the most that one result may take, so that all of a reply's results fit the window."""
    return max(200, min(MAX_RESULT_TOKENS, window // 8, window // 3 // max(calls, 1)))


def fitting(text: str, tokens: int, *, from_end: bool = False) -> str:
    """Returns as much of the text as fits, in whole lines unless that would waste half of the room."""
    size = min(len(text), tokens * CHARACTERS_PER_TOKEN)
    while True:
        part = text[len(text) - size :] if from_end else text[:size]
        if len(part.encode()) <= tokens or (count := count_tokens(part)) <= tokens:
            break
        size = size * tokens * 19 // (count * 20)
    if size == len(text):
        return text
    whole = part.partition("\n")[2] if from_end else part[: part.rfind("\n") + 1]
    return whole if len(whole) * 2 > size else part


class Output:
    """A call's output, in bounded memory. Any thread may write, and what follows `finish` is dropped."""

    def __init__(self, path: Path, tokens: int) -> None:
        self.room = tokens - _NOTE_TOKENS  # for a tool that pages, leaving space to say how to go on
        self._path, self._tokens = path, tokens
        self._kept = tokens * CHARACTERS_PER_TOKEN
        self._lock = threading.Lock()
        self._pending = self._head = self._tail = ""
        self._size = self._lines = self._taken = 0
        self._file: BinaryIO | None = None
        self._unsaved = ""  # why the file is not complete
        self._result: str | None = None

    def write(self, text: str) -> None:
        with self._lock:
            if self._result is not None:
                return
            lines, newline, self._pending = (self._pending + text).rpartition("\n")
            self._keep(self._cleaned(lines + newline))
            if len(self._pending) > _HELD * 2:
                cleaned = self._cleaned(self._pending[:-_HELD]) + self._pending[-_HELD:]
                cleaned = hide_keys(cleaned)
                self._keep(cleaned[:-_HELD])
                self._pending = cleaned[-_HELD:]

    def take_new(self) -> str:
        """Returns what has come since the last call, for showing. A line need not be complete."""
        with self._lock:
            line = _without_start_of_key(self._cleaned(_UNFINISHED.sub("", self._pending)))
            count = self._size + len(line) - self._taken
            if count <= 0:
                return ""
            self._taken += count
            new = (self._tail + line)[-min(count, _MAX_NEW) :]
            return new if len(new) == count else f"\n…\n{new}"

    @property
    def saved(self) -> str:
        """Returns, after `finish`, the file that holds the whole output if the result does not."""
        return str(self._path) if self._file else ""

    def finish(self, last_line: str = "") -> str:
        with self._lock:
            if self._result is None:
                self._keep(self._cleaned(self._pending))
                if last_line:
                    gap = "\n" if self._tail and not self._tail.endswith("\n") else ""
                    self._keep(gap + self._cleaned(last_line))
                self._result = self._shown() or "(no output)"
                if self._file:
                    self._file.close()
            return self._result

    def _cleaned(self, text: str) -> str:
        # A progress bar redraws its line after a carriage return.
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return hide_keys(strip_escapes(well_formed(text)))

    def _keep(self, text: str) -> None:
        if self._size + len(text) > self._kept:
            self._save(text)
        self._size += len(text)
        self._lines += text.count("\n")
        self._head += text[: self._kept - len(self._head)]
        self._tail = (self._tail + text)[-self._kept :]

    def _save(self, text: str) -> None:
        if self._unsaved:
            return
        try:
            if not self._file:
                make_private_folder(self._path.parent)
                self._file = open(self._path, "wb", buffering=0, opener=_private)  # noqa: SIM115
                text = self._head + text
            data, room = text.encode(), MAX_SAVED_BYTES - self._file.tell()
            self._file.write(data[:room])
            if len(data) > room:
                self._unsaved = f"Only the first {MAX_SAVED_BYTES >> 20} MiB are in {self._path}"
        except OSError as error:
            self._unsaved = f"It could not be saved: {error.strerror}"

    def _shown(self) -> str:
        if self._size <= self._kept and fitting(self._head, self._tokens) == self._head:
            return self._head
        self._save("")
        head = fitting(self._head, self.room // 3)
        tail = fitting(self._tail, self.room * 2 // 3, from_end=True)
        first, last = head.count("\n") + 1, self._lines - tail.count("\n")
        where = self._unsaved or f"Use read or grep on the whole output: {self._path}"
        omitted = (
            f"{self._size - len(head) - len(tail)} characters left out, lines {first}-{max(first, last)}"
        )
        return f"{head.removesuffix(chr(10))}\n[{omitted}. {where}]\n{tail}"


def _without_start_of_key(text: str) -> str:
    starts = (size for key in known_keys() for size in range(1, len(key)) if text.endswith(key[:size]))
    return text[: len(text) - max(starts, default=0)]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
