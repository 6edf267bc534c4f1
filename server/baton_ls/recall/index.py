"""A project's index: one private SQLite file, which is only a cache of its logs. Everything here blocks.

Each change is one short transaction, so several agents can use it at once.
"""

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from baton_ls import __version__
from baton_ls.home import home, make_private_folder
from baton_ls.ranking import TOKENIZER, searchable
from baton_ls.transcripts.project import Project

# A passage's id is its tier, its log and its number in that log, so that each of these is a range of ids.
TIER, LOG = 1 << 56, 1 << 28
TIERS = (0, TIER)  # what was said, and what tools were given and printed
_SCHEMA = [
    "CREATE TABLE project (root BLOB NOT NULL)",
    """CREATE TABLE logs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session BLOB NOT NULL UNIQUE,
        listed TEXT NOT NULL DEFAULT '', -- the log's stamp when `folder` and `info` were read
        folder BLOB NOT NULL DEFAULT x'',
        info TEXT, -- null for a log that is no session of this project
        thread TEXT -- a `scope.Members`; null until its thread is searched
    )""",
    """CREATE TABLE texts (
        log INTEGER PRIMARY KEY,
        stamp TEXT NOT NULL, -- the log's, when its passages were read
        passages INTEGER NOT NULL,
        reading TEXT NOT NULL, -- a `passages.Reading`
        changes TEXT -- the files that each turn changed; null until someone asks
    )""",
    """CREATE TABLE passages (
        id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, speaker TEXT NOT NULL, time REAL NOT NULL,
        text TEXT NOT NULL
    )""",
    f"""CREATE VIRTUAL TABLE words USING fts5 (
        text, content = '', detail = none, columnsize = 0, tokenize = '{TOKENIZER}'
    )""",
]
# Another version may number entries differently, or know more secrets.
_VERSION = zlib.crc32(repr([__version__, _SCHEMA]).encode()) >> 1
_UNAVAILABLE = tuple(f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "READONLY", "CANTOPEN", "FULL", "IOERR"))
_WAIT = 30  # seconds for another writer
_T = TypeVar("_T")


def with_index(project: Project, work: Callable[[sqlite3.Connection], _T]) -> _T:
    """Returns the result of `work` on the project's index.

    A damaged index is made anew. Where none can be written, as on a full disk, one in memory stands in.
    """
    root = os.fsencode(min(project.roots))  # the same from each worktree
    path = index_folder() / f"{hashlib.sha256(root).hexdigest()[:16]}.db"
    for _ in range(2):
        with suppress(OSError):  # SQLite then fails too
            if not path.exists():
                _sweep()
                make_private_folder(path.parent)
                path.touch(mode=0o600)
        try:
            with closing(_connect(path)) as db:
                _prepare(db, root)
                return work(db)
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_UNAVAILABLE):
                break
            _remove(path)
    with closing(_connect(None)) as db:
        _prepare(db, root)
        return work(db)


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def drop_passages(db: sqlite3.Connection, log: int, first_entry: int = 0) -> int:
    """Removes one log's passages from that entry on, and returns how many there were."""
    dropped = 0
    for tier in TIERS:
        where, values = (
            "id >= ? AND id < ? AND entry >= ?",
            [tier + log * LOG, tier + (log + 1) * LOG, first_entry],
        )
        rows = db.execute(f"SELECT id, text FROM passages WHERE {where}", values)
        # The words are kept without their text, so to remove them SQLite must be given it again.
        removal = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"
        db.executemany(removal, ((key, searchable(text)) for key, text in rows))
        dropped += db.execute(f"DELETE FROM passages WHERE {where}", values).rowcount
    return dropped


def forget(db: sqlite3.Connection, logs: Collection[int]) -> None:
    """Remove logs, and leave none of their words in the file."""
    with writing(db):
        dropped = sum(drop_passages(db, log) for log in logs)
        for table, column in (("logs", "id"), ("texts", "log")):
            db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [[log] for log in logs])
        if dropped:
            scrub(db)
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def scrub(db: sqlite3.Connection) -> None:
    """Wipes removed words from the file. FTS5 only marks them, until its parts are merged."""
    db.execute("INSERT INTO words (words) VALUES ('optimize')")


def forget_everywhere(session: str) -> None:
    """Removes a deleted session from every index. An index that cannot be changed goes as a whole."""
    for path in index_folder().glob("*.db"):
        try:
            with closing(_connect(path)) as db:
                found = db.execute("SELECT id FROM logs WHERE session = ?", [os.fsencode(session)]).fetchone()
                if found:
                    forget(db, found)
        except sqlite3.DatabaseError:
            _remove(path)


def index_folder() -> Path:
    return home() / "index"


def _connect(path: Path | None) -> sqlite3.Connection:
    """Opens an index, or one in memory. It never makes the file, which SQLite would let others read."""
    name = f"{path.as_uri()}?mode=rw" if path else ":memory:"
    db = sqlite3.connect(name, uri=True, timeout=_WAIT, isolation_level=None)
    try:
        for setting in (
            "journal_mode = WAL",
            "synchronous = NORMAL",
            "secure_delete = ON",
            "temp_store = MEMORY",
        ):
            db.execute(f"PRAGMA {setting}")
    except BaseException:
        db.close()
        raise
    return db


def _prepare(db: sqlite3.Connection, root: bytes) -> None:
    def version() -> int:
        return int(db.execute("PRAGMA user_version").fetchone()[0])

    if not version():
        with writing(db):
            if not version():  # another process may have been first
                for statement in [*_SCHEMA, f"PRAGMA user_version = {_VERSION}"]:
                    db.execute(statement)
                db.execute("INSERT INTO project VALUES (?)", [root])
    if version() != _VERSION:
        raise sqlite3.DatabaseError("the index is of another version")


def _sweep() -> None:
    """Remove the indexes of projects that are gone, which nothing would bring up to date again."""
    for path in index_folder().glob("*.db"):
        with suppress(sqlite3.DatabaseError):
            with closing(_connect(path)) as db:
                roots = [root for (root,) in db.execute("SELECT root FROM project")]
            if not all(map(os.path.exists, roots)):
                _remove(path)


def _remove(path: Path) -> None:
    for suffix in (".db-wal", ".db-shm", ".db"):
        with suppress(OSError):
            path.with_suffix(suffix).unlink()
