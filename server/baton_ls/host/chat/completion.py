"""Completing what the user is typing in a chat: a slash command, or a path after `@`."""

import asyncio
import heapq
import re
import time
from dataclasses import dataclass

from baton_ls.agent.searcher import files_under
from baton_ls.host.chat.slash import commands
from baton_ls.host.host import LiveSession

_SHOWN = 30
_MAX_FILES = 200_000
_FRESH = 10  # seconds for which a listing is reused, so that not every keystroke walks the workspace
_PATH = re.compile(r'(?<![\w`@])@(?:"([^"\n]*)|([^\s"@]*))\Z', re.ASCII)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    detail: str = ""


async def complete(live: LiveSession, text: str) -> tuple[str, list[Completion]]:
    """Returns the end of `text`, the input up to the cursor, and what could take the place of that end."""
    if re.fullmatch(r"/[\w:-]*", text):
        found = (each for each in commands(live) if each.name.lower().startswith(text[1:].lower()))
        return text, [Completion(f"/{each.name} ", each.description) for each in found]
    if not (typed := _PATH.search(text[-1000:])):
        return "", []
    names = await live.part(_Listing).names()
    best = await asyncio.to_thread(_best, names, (typed[1] or typed[2] or "").lower())
    return typed[0], [Completion(f'@"{name}" ' if " " in name else f"@{name} ") for name in best]


def _best(names: list[str], typed: str) -> list[str]:
    """Returns the names that hold the typed text: first those that start with it, and short before long."""

    def rank(name: str) -> tuple[bool, int, int, str]:
        lowered = name.lower()
        starts = lowered.startswith(typed) or lowered.rpartition("/")[2].startswith(typed)
        return not starts, name.count("/"), len(name), name

    return heapq.nsmallest(_SHOWN, (name for name in names if typed in name.lower()), key=rank)


class _Listing:
    def __init__(self, live: LiveSession) -> None:
        self._workspace = live.workspace
        self._names: list[str] = []
        self._listed_at: float | None = None
        self._listing = asyncio.Lock()

    async def names(self) -> list[str]:
        async with self._listing:
            if self._listed_at is None or time.monotonic() - self._listed_at > _FRESH:
                found = await asyncio.to_thread(files_under, self._workspace, _MAX_FILES)
                self._names, self._listed_at = found, time.monotonic()
        return self._names

    async def aclose(self) -> None:
        """There is nothing to end."""
