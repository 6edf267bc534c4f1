"""opencode's two stores, a folder of JSON files and a SQLite database, read into the shape of its export."""

import json
import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.transcripts.homes import agent_home, files_in
from baton_ls.transcripts.source import Record, records_of

_ID = re.compile(r"(?:ses|msg)_\w{1,80}")
_REFERENCE = re.compile(r"(.+)#(ses_\w{1,80})")


def is_reference(path: Path) -> bool:
    """Returns whether the path names a session in a database, as `opencode.db#ses_…` does."""
    return bool(_REFERENCE.fullmatch(path.name))


def databases() -> list[Path]:
    home, chosen = agent_home("opencode"), os.environ.get("OPENCODE_DB")
    return [home / chosen] if chosen else files_in(home, "opencode*.db")


def reference_of(session_id: str) -> Path:
    """Returns the name under which `read_transcript` finds a session of opencode's."""
    for path in databases() if _ID.fullmatch(session_id) else []:
        with suppress(BatonError), database(path) as db:
            queries = (f"SELECT 1 FROM {table} WHERE id = ?" for table in session_tables(db))
            if any(db.execute(query, [session_id]).fetchone() for query in queries):
                return path.with_name(f"{path.name}#{session_id}")
    raise BatonError(f"opencode has no session {session_id}: `baton sessions` lists them")


def session_at(reference: Path) -> Record:
    name, _, session_id = reference.name.rpartition("#")
    with database(reference.with_name(name)) as db:
        for table in reversed(session_tables(db)):
            if row := db.execute(f"SELECT * FROM {table} WHERE id = ?", [session_id]).fetchone():
                info = dict(row)
                messages = (_messages if table == "session" else _typed_messages)(db, session_id)
                info |= {"revert": _object(info.get("revert")), "permission": _value(info.get("permission"))}
                return {"info": info, "messages": messages}
    raise BatonError(f"There is no session {reference}: `baton sessions` lists them")


def session_tables(db: sqlite3.Connection) -> list[str]:
    """Returns the tables of sessions, version 1's and then version 2's.

    An upgrade leaves the older behind.
    """
    query = "SELECT name FROM sqlite_master WHERE name IN ('session', 'session_v2') ORDER BY name"
    return [name for (name,) in db.execute(query)]


def size_of(db: sqlite3.Connection, table: str, session_id: str) -> int:
    content = "part" if table == "session" else "session_message"
    query = f"SELECT total(length(CAST(data AS BLOB))) FROM {content} WHERE session_id = ?"
    return int(db.execute(query, [session_id]).fetchone()[0])


def _messages(db: sqlite3.Connection, session_id: str) -> list[Record]:
    parts = defaultdict(list)
    query = "SELECT id, message_id, data FROM part WHERE session_id = ?"
    for part_id, message_id, data in db.execute(query, [session_id]):
        parts[message_id].append(_object(data) | {"id": part_id})
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    rows = db.execute(query, [session_id])
    return [{"info": _object(data) | {"id": key}, "parts": parts[key]} for key, data in rows]


def _typed_messages(db: sqlite3.Connection, session_id: str) -> list[Record]:
    query = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
    return [_object(data) | {"id": key, "type": kind} for key, kind, data in db.execute(query, [session_id])]


def messages_beside(session_file: Path, session_id: str, skipped: Counter[str]) -> list[Record]:
    """Returns the messages of `storage/session/<project>/<id>.json`, from `storage/message/` and `part/`."""
    storage = session_file.absolute().parent.parent.parent

    def children(kind: str, parent_id: object) -> Iterator[Record]:
        if isinstance(parent_id, str) and _ID.fullmatch(parent_id):
            for path in sorted((storage / kind / parent_id).glob("*.json")):
                try:
                    yield from records_of(path, skipped)
                except BatonError:
                    skipped["malformed"] += 1

    return [
        {"info": info, "parts": list(children("part", info.get("id")))}
        for info in children("message", session_id)
    ]


def child_of(parent: Path, session_id: str) -> Path | None:
    """Returns where a sub-agent's session lies, when the parent was read from a store."""
    if not _ID.fullmatch(session_id):
        return None
    if reference := _REFERENCE.fullmatch(parent.name):
        return parent.with_name(f"{reference[1]}#{session_id}")
    sibling = parent.with_name(f"{session_id}.json")
    return sibling if sibling.is_file() else None


@contextmanager
def database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            yield db
    except sqlite3.Error as error:
        raise BatonError(f"Cannot read {path} ({error}): use the output of `opencode export`") from error


def _object(text: object) -> Record:
    return value if isinstance(value := _value(text), dict) else {}


def _value(text: object) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if isinstance(text, str) else None
    return None
