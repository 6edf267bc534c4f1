"""The sessions that a search reaches, and bringing their text in the index up to date. It all blocks."""

import json
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.recall.hits import Recalled, RecallHit, Voice
from baton_ls.recall.index import LOG, TIER, drop_passages, writing
from baton_ls.recall.listing import sessions_in, stored_file
from baton_ls.thread.links import Links
from baton_ls.transcripts.places import LogFile, log_file
from baton_ls.transcripts.project import Project

# It is told how much is done, of how much, before each log is read. If it returns true, the rest must wait.
Pace = Callable[[int, int], bool | None]
PassageRow = tuple[int, int, Voice, float, str]  # a row of the index: id, entry, speaker, time and text


def patience(seconds: float) -> Pace:
    """Returns a pace that stops after this long, unless half of the logs are done by then."""
    deadline = time.monotonic() + seconds
    return lambda done, total: 0 < done < total / 2 and time.monotonic() > deadline


class Members(NamedTuple):
    """A thread's sessions, as the index keeps them for as long as no log and no link has changed."""

    stamp: int
    # For each session, what documents add to its ids, and the time up to which it belongs to the thread.
    seats: dict[str, tuple[int, float]]
    notices: list[str]
    edited: Collection[int] = ()  # the cited ids of what the user deleted or reworded in a handoff


class Scope:
    def __init__(
        self, db: sqlite3.Connection, project: Project, thread: str = "", logs: Collection[str] = ()
    ) -> None:
        """It reaches the thread of one session, or just these logs, or with neither the whole project."""
        self._db, self.project, self._is_whole = db, project, not (thread or logs)
        self._listed = {each.session: each for each in sessions_in(db, project)}
        self._members = self._thread(self._file(thread)) if thread else Members(0, {}, [])
        files = [self._file(each) for each in self._members.seats or logs or self._listed]
        if unlisted := [[os.fsencode(each.session)] for each in files if each.session not in self._listed]:
            with writing(db):
                db.executemany("INSERT OR IGNORE INTO logs (session) VALUES (?)", unlisted)
        keys = {os.fsdecode(session): key for session, key in db.execute("SELECT session, id FROM logs")}
        files.sort(key=lambda each: each.updated, reverse=True)
        self.files = {keys[each.session]: each for each in files if each.session in keys}

    def update(self, pace: Pace | None) -> Recalled:
        """Index the logs that have changed, newest first. The result has no hits yet."""
        found = Recalled(notices=list(self._members.notices))
        stamps = dict(self._db.execute("SELECT log, stamp FROM texts"))
        stale = [key for key, file in self.files.items() if stamps.get(key) != _stamp(file)]
        for done, key in enumerate(stale):
            if pace and pace(done, len(stale)):
                found.waiting = len(stale) - done
                break
            try:
                self._index(key)
            except BatonError as error:
                if len(self.files) == 1 and not self._is_whole:
                    raise
                found.notices.append(f"Not searched: {error}")
        return found

    def reaches(self, log: int, entry: int, said_at: float) -> bool:
        """Returns whether the scope has that entry. A side task knows its origin only as it was."""
        first, until = self._seat(log)
        return said_at <= until and first + entry not in self._members.edited

    def is_stored(self, row: PassageRow) -> bool:
        return not os.path.isabs(self.files[log_of(row[0])].session)  # noqa: PTH117

    def hit(self, row: PassageRow) -> RecallHit:
        passage, entry, speaker, said_at, text = row
        file = self.files[log_of(passage)]
        if info := self._listed.get(file.session):
            name, agent, title = info.name, info.agent, info.title
        else:
            reading = self._reading(log_of(passage))
            name, agent, title = file.session, reading.get("agent", ""), reading.get("title", "")
        return RecallHit(
            session=file.session,
            name=name,
            agent=agent,
            title=title,
            entry=entry,
            cited=self._seat(log_of(passage))[0] + entry,
            speaker=speaker,
            time=said_at or file.updated,
            text=hide_keys(text),  # a key may have been set since the log was indexed
        )

    def _seat(self, log: int) -> tuple[int, float]:
        return self._members.seats.get(self.files[log].session, (0, math.inf))

    def _thread(self, file: LogFile) -> Members:
        def stamp() -> int:
            changes = [file, len(Links().all), *((each.updated, each.size) for each in self._listed.values())]
            return zlib.crc32(ascii(changes).encode())

        session = os.fsencode(file.session)
        stored = self._db.execute("SELECT thread FROM logs WHERE session = ?", [session]).fetchone()
        if stored and stored[0] and (members := Members(*json.loads(stored[0]))).stamp == stamp():
            return members
        from baton_ls.thread.thread import open_thread

        with open_thread(file.session) as thread:
            thread.history()
            starts = ((each, each.member.header.first_id) for each in thread.seated)
            seats = {each.member.ref: (each.cited(first) - first, each.until) for each, first in starts}
            members = Members(stamp(), seats, thread.notices, thread.edited)
        with writing(self._db):
            self._db.execute(
                "INSERT INTO logs (session, thread) VALUES (?1, ?2)"
                " ON CONFLICT (session) DO UPDATE SET thread = ?2",
                [session, json.dumps(members)],
            )
        return members

    def _reading(self, key: int) -> dict[str, Any]:
        row = self._db.execute("SELECT reading FROM texts WHERE log = ?", [key]).fetchone()
        return dict(json.loads(row[0])) if row else {}

    def _file(self, session: str) -> LogFile:
        if info := self._listed.get(session):
            return LogFile(session, info.updated, info.size)
        # A folder of events, or a session in a database, has no time of its own and is read each time.
        path = Path(session).absolute()
        return stored_file(session) or log_file(path) or LogFile(str(path), time.time(), 0)

    def _index(self, key: int) -> None:
        from baton_ls.recall.passages import index_log  # the readers load only when a log has changed
        from baton_ls.thread.members import open_log

        file, db = self.files[key], self._db
        if db.execute("SELECT 1 FROM texts WHERE log = ? AND stamp = ?", [key, _stamp(file)]).fetchone():
            return  # another process has done it meanwhile
        try:
            with open_log(file.session) as log:
                index_log(db, key, _stamp(file), log)
        except BatonError:
            with writing(db):
                drop_passages(db, key)
                db.execute("DELETE FROM texts WHERE log = ?", [key])
            raise


def log_of(passage: int) -> int:
    return passage % TIER // LOG


def _stamp(file: LogFile) -> str:
    return f"{file.updated} {file.size}"
