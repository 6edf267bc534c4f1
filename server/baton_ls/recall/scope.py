"""The sessions that a search reaches, and bringing their text in the index up to date. It all blocks."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baton_ls.errors import BatonError
from baton_ls.recall.hits import Hit, Recalled, Speaker
from baton_ls.recall.index import LOG, TIER, drop_passages, writing
from baton_ls.recall.listing import sessions_in, stored_file
from baton_ls.transcripts.places import LogFile, log_file
from baton_ls.transcripts.project import Project

if TYPE_CHECKING:
    from baton_ls.session.log import Log

# It is told how much is done, of how much, before each log is read. If it returns true, the rest must wait.
Pace = Callable[[int, int], bool | None]
Passage = tuple[int, int, Speaker, float, str]  # a row of the index: id, entry, speaker, time and text


def patience(seconds: float) -> Pace:
    """Index for this long, and then answer from what there is."""
    deadline = time.monotonic() + seconds
    return lambda *_: time.monotonic() > deadline


class Scope:
    def __init__(self, db: sqlite3.Connection, project: Project, sessions: Collection[str] | None) -> None:
        """With no `sessions`, all of the project's. One that is named may be any log, from anywhere."""
        self._db, self.project, self._is_whole = db, project, sessions is None
        self.listed = {each.session: each for each in sessions_in(db, project)}
        files = [self._file(each) for each in (self.listed if sessions is None else sessions)]
        if unknown := [[os.fsencode(each.session)] for each in files if each.session not in self.listed]:
            with writing(db):
                db.executemany("INSERT OR IGNORE INTO logs (session) VALUES (?)", unknown)
        keys = {os.fsdecode(session): key for session, key in db.execute("SELECT session, id FROM logs")}
        files.sort(key=lambda each: each.updated, reverse=True)
        self.files: dict[int, LogFile] = {keys[each.session]: each for each in files if each.session in keys}

    def update(self, pace: Pace | None) -> Recalled:
        """Index the logs that have changed, newest first. The result has no hits yet."""
        found = Recalled()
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
        for key in () if self._is_whole else self.files:
            found.notices += self._reading(key).get("notices", [])
        return found

    def is_stored(self, passage: int) -> bool:
        return not os.path.isabs(self.files[passage % TIER // LOG].session)  # noqa: PTH117

    def hit(self, passage: int, entry: int, speaker: Speaker, said_at: float, text: str) -> Hit:
        file = self.files[key := passage % TIER // LOG]
        if info := self.listed.get(file.session):
            name, agent, title = info.name, info.agent, info.title
        else:
            reading = self._reading(key)
            name, agent, title = file.session, reading.get("agent", ""), reading.get("title", "")
        return Hit(
            session=file.session,
            name=name,
            agent=agent,
            title=title,
            entry=entry,
            speaker=speaker,
            time=said_at or file.updated,
            text=text,
        )

    def _reading(self, key: int) -> dict[str, Any]:
        row = self._db.execute("SELECT reading FROM texts WHERE log = ?", [key]).fetchone()
        return dict(json.loads(row[0])) if row else {}

    def _file(self, session: str) -> LogFile:
        if info := self.listed.get(session):
            return LogFile(session, info.updated, info.size)
        # A folder of events, or a session in a database, has no time of its own and is read each time.
        path = Path(session).absolute()
        return stored_file(session) or log_file(path) or LogFile(str(path), time.time(), 0)

    def _index(self, key: int) -> None:
        from baton_ls.recall.passages import index_log  # the readers load only when a log has changed

        file, db = self.files[key], self._db
        if db.execute("SELECT 1 FROM texts WHERE log = ? AND stamp = ?", [key, _stamp(file)]).fetchone():
            return  # another process has done it meanwhile
        try:
            with own_log(file.session) as log:
                index_log(db, key, _stamp(file), log)
        except BatonError:
            with writing(db):
                drop_passages(db, key)
                db.execute("DELETE FROM texts WHERE log = ?", [key])
            raise


@contextmanager
def own_log(session: str) -> "Iterator[Log]":
    if stored_file(session):
        from baton_ls.session.stored import Session

        with Session(session, write=False) as stored:
            yield stored
    else:
        from baton_ls.transcripts import read_transcript

        yield read_transcript(Path(session))


def _stamp(file: LogFile) -> str:
    return f"{file.updated} {file.size}"
