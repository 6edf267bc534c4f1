"""Which sessions are linked, in one file that only grows. Everything here blocks.

A log shows whom its session took over from. This file adds the other direction, and fixes the order in which
sessions joined a thread, on which the ids in documents depend.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from baton_ls.errors import BatonError
from baton_ls.home import home, make_private_folder, sessions_folder, write_private
from baton_ls.thread.watch import watch_file


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """Sessions are named by `key_of`. A ref opens one: it is a Baton id or a log's path, or else empty."""

    session: str
    ref: str
    source: str
    source_ref: str
    # handoff: news passes both ways. task: the session knows its source as it was then, and no more.
    # copy: the same, and it takes its source's place and ids. hosted: an agent's own log of a Baton session.
    kind: Literal["handoff", "task", "copy", "hosted"] = "handoff"
    document: str = ""  # as its mark names it
    time: float = 0  # when the document was written, or the copy made
    reach: int = 0  # the source's last entry at that time
    seats: int = 1  # a document from another machine may cite the entries of several sessions

    @property
    def name(self) -> tuple[str, str, str]:
        return self.session, self.source, self.document


def key_of(session_id: str) -> str:
    """Returns a header's id as the session's own agent gives it, which is without the agent's name."""
    return session_id.partition("-")[2] or session_id


def threads_folder() -> Path:
    return home() / "threads"


class Links:
    def __init__(self) -> None:
        self._links: dict[tuple[str, str, str], Link] = {}
        with suppress(OSError):
            for line in (threads_folder() / "links.jsonl").read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a full disk may have cut it short
                    link = Link(**json.loads(line))
                    self._links[link.name] = link

    @property
    def all(self) -> list[Link]:
        return list(self._links.values())

    def of(self, key: str) -> list[Link]:
        return [link for link in self._links.values() if key in (link.session, link.source)]

    def add(self, link: Link, *, store: bool = True) -> None:
        """A link that cannot be stored holds for this run, and the next run finds it in the log again."""
        if (known := self._links.get(link.name)) and (known.ref or not link.ref):
            return
        self._links[link.name] = link = replace(known, ref=link.ref) if known else link
        if store:
            with suppress(OSError):
                make_private_folder(threads_folder())
                with open(threads_folder() / "links.jsonl", "a", opener=_private) as file:
                    file.write(f"\n{json.dumps(asdict(link))}")
            wake([link.session] if link.kind == "hosted" and not link.ref else self.seats(link.session))

    def seat_for(self, link: Link) -> int:
        """Returns the seat that a new session would get by this link."""
        trial = Links()
        trial.add(replace(link, session=""), store=False)
        return trial.seats("")[""]

    def seats(self, key: str) -> dict[str, int]:
        """Returns every session that any chain of links joins to this one, with its seat."""
        threads: dict[str, dict[str, int]] = {}
        widths = {link.source: link.seats for link in self._links.values()}
        for link in self._links.values():
            earlier = threads.setdefault(link.source, {link.source: 0})
            later = threads.get(link.session, {link.session: 0})
            if later is not earlier:
                free = max(seat + widths.get(each, 1) for each, seat in earlier.items())
                first = earlier[link.source] if link.kind == "copy" else free
                earlier |= {each: first + seat for each, seat in later.items()}
                threads |= dict.fromkeys(later, earlier)
        return threads.get(key, {key: 0})


def wake(keys: Iterable[str]) -> None:
    """Make these sessions' hooks look for news at their next prompt. Baton's own have no hook."""
    with suppress(OSError):
        for key in (key for key in keys if not (sessions_folder() / f"{key}.db").exists()):
            make_private_folder(threads_folder())
            os.close(_private(watch_file(str(home()), key), os.O_WRONLY | os.O_CREAT | os.O_TRUNC))


def last_told(key: str) -> float:
    """Returns the time up to which the hook has told this session of the others."""
    with suppress(OSError, ValueError):
        return float(_told_file(key).read_bytes())
    return 0


def note_told(key: str, time: float) -> None:
    with suppress(BatonError):  # it is then told again
        write_private(_told_file(key), repr(time))


def _told_file(key: str) -> Path:
    return Path(watch_file(str(home()), key)).with_suffix(".told")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
