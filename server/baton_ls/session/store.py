"""One session in one SQLite file. Every method blocks, and any thread may call it."""

import json
import sqlite3
import textwrap
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from baton_ls.codec import Codec, type_name
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.session.context import Context, not_undone
from baton_ls.session.entries import (
    LASTING,
    Compaction,
    Entry,
    Header,
    UserMessage,
    entry_text,
)
from baton_ls.session.formats import IS_OPENING, as_opening, is_earlier_format, upgraded
from baton_ls.session.messages import measure
from baton_ls.text import one_line, well_formed

FORMAT = 3
EVERY_ID = 2**62
_SCHEMA = f"""
PRAGMA journal_mode = MEMORY;
BEGIN;
CREATE TABLE header (body TEXT NOT NULL);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    ref INTEGER NOT NULL, -- of a user message, the queued prompt that it ran
    body TEXT NOT NULL
);
CREATE INDEX entries_by_type ON entries (type, ref);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_PAGE = 100  # rows read at once; few, because memory that a thread has used is not given back
_T = TypeVar("_T", bound=Entry | Header)
_HEADERS, _ENTRIES = Codec(Header), Codec[Entry](Entry)


class StoreError(BatonError):
    def __init__(self, path: Path, cause: str, remedy: str, header: Header | None = None) -> None:
        super().__init__(f"Cannot use the session file {path}: {cause}. {remedy}")
        self.cause = cause
        self.header = header  # if that much could be read


class Store:
    def __init__(
        self, path: Path, new: Header | None = None, *, to: Literal["write", "read", "peek"] = "write"
    ) -> None:
        """Opens the store.

        A peek is faster, for listing many sessions, but may miss what a writer adds later.
        """
        self.path = path
        self._lock = threading.Lock()
        self._known: Header | None = None
        with self._guard():
            if new:
                path.touch(mode=0o600, exist_ok=False)
            try:
                self._connect(new, at_rest=to == "peek" and self._is_whole())
            except sqlite3.OperationalError:
                # The usual way makes SQLite create files, which a full disk or a read-only folder prevents.
                if to == "write" or not self._is_whole():
                    raise
                self._connect(new, at_rest=True)

    def _is_whole(self) -> bool:
        """Returns whether no entry is still in the write-ahead log."""
        try:
            return not self.path.with_suffix(".db-wal").stat().st_size
        except FileNotFoundError:
            return True

    def _connect(self, new: Header | None, *, at_rest: bool) -> None:
        uri = f"{self.path.absolute().as_uri()}?mode={'ro&immutable=1' if at_rest else 'rw'}"
        self._db = sqlite3.connect(uri, uri=True, check_same_thread=False)
        try:
            self.header = self._open(new)
        except BaseException:
            self._db.close()
            raise

    def _open(self, new: Header | None) -> Header:
        if new:
            self._db.executescript(_SCHEMA)
            with self._db:
                self._db.execute("INSERT INTO header VALUES (?)", [_storable(_HEADERS, new)[1]])
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        self._format: int = version
        if version > FORMAT:
            with suppress(sqlite3.Error, ValueError):  # to learn which project it belongs to
                self._known = self._header()
            cause = f"it was written by a newer Baton (format {version})"
            raise StoreError(self.path, cause, "Upgrade to open it", self._known)
        self._known = self._header()
        found = (
            self._known.parent and self._db.execute(f"SELECT id FROM entries WHERE {IS_OPENING}").fetchone()
        )
        self._opening: int = found[0] if found else 0
        return self._known

    def _header(self) -> Header:
        row = self._db.execute("SELECT body FROM header").fetchone()
        return _HEADERS.from_json(row[0] if row else "")

    def close(self) -> None:
        with self._guard():
            self._db.close()

    def share(self) -> None:
        """Turn on the write-ahead log. A new file is filled without one, so that it can be renamed."""
        self._rows("PRAGMA journal_mode = WAL")

    def append(self, entries: Iterable[Entry]) -> bool:
        """Store numbered entries: all of them or none. Returns whether they were stored as they are."""
        unchanged = True
        with self._guard(), self._db:
            if self._format < FORMAT:  # an earlier Baton would misread what follows
                self._db.execute(f"PRAGMA user_version = {FORMAT}")
                self._format = FORMAT
            for given in entries:
                entry, body = _storable(_ENTRIES, given)
                unchanged &= entry is given
                ref = entry.queued_id if isinstance(entry, UserMessage) else 0
                self._db.execute(
                    "INSERT INTO entries VALUES (?, ?, ?, ?, ?)",
                    [entry.id, entry.type, entry.tokens, ref, body],
                )
        return unchanged

    def title(self) -> str:
        first = (
            [] if self.header.title else self._select(f"type = 'user' AND {self._kept()} ORDER BY id LIMIT 1")
        )
        if not (first and isinstance(first[0], UserMessage)):
            return self.header.title
        # Cut between words, since half a secret would get past masking.
        words = one_line(first[0].text or entry_text(first[0]), 400)
        return words if " " not in words[:80] else textwrap.shorten(words, 80, placeholder="…")

    def last_id(self) -> int:
        return int(self._rows("SELECT max(id) FROM entries")[0][0] or self.header.first_id - 1)

    def in_force(self) -> list[int]:
        """Returns the ids of the compactions that have not been undone, oldest first."""
        marks = self._rows(
            "SELECT id, CASE type WHEN 'undo' THEN json_extract(body, '$.compaction_id') END FROM entries"
            f" WHERE type IN ('compaction', 'undo') AND id != {self._opening} AND {self._kept()} ORDER BY id"
        )
        return not_undone(marks)

    def context(self) -> Context:
        """Returns the live context. It reads nothing else, so the cost does not grow with the history."""
        in_force, kept = self.in_force(), self._kept()
        compaction = self.compactions(in_force[-1], in_force[-1])[0] if in_force else None
        state = self._select(
            "type IN ('pin', 'unpin', 'grant', 'revoke', 'model', 'agent', 'instructions', 'undo', 'rewind')"
            f" AND {kept}"
            f" OR id = (SELECT max(id) FROM entries WHERE type = 'checkpoint' AND ref = 0 AND {kept})"
            " OR id = (SELECT max(id) FROM entries WHERE type = 'turn_end' AND ref = 0)"
            " OR id IN (SELECT max(id) FROM entries WHERE type = 'agent_session'"
            " GROUP BY json_extract(body, '$.remote_id'))"
            " OR type IN ('queued', 'withdrawn') AND ref = 0"
            " AND id > (SELECT coalesce(max(ref), 0) FROM entries WHERE type = 'user')"
        )
        start = compaction.first_kept_id if compaction else 0
        messages = self._select(
            f"id >= ? AND (+type IN ('user', 'assistant', 'result', 'note') OR id = {self._opening}) "
            f"AND {kept}",
            start,
        )
        for entry in filter(None, [compaction, *state, *messages]):
            entry.tokens = entry.tokens or measure(entry)  # an import counts only what is live at the time
        context = Context.under(compaction, in_force, sorted(state + messages, key=lambda entry: entry.id))
        return replace(context, last_id=self.last_id())

    def entries(self, after: int = 0, *, rewound: bool = False) -> Iterator[Entry]:
        """Yields the history after that id. With `rewound`, it yields what a rewind left out too."""
        kept = "1" if rewound else self._kept()
        while page := self._select(f"id > ? AND {kept} ORDER BY id LIMIT ?", after, _PAGE):
            yield from page
            after = page[-1].id

    def holding(self, words: Iterable[str], after: int) -> Iterator[Entry]:
        """Yields the entries of the history that contain one of the words, and decodes no others."""
        sought = [json.dumps(word, ensure_ascii=False)[1:-1].encode(errors="replace") for word in words]
        query = (
            f"SELECT id, CAST(body AS BLOB) FROM entries WHERE id > ? AND {self._kept()} ORDER BY id LIMIT ?"
        )
        while rows := self._rows(query, [after, _PAGE]):
            after, page = rows[-1][0], b"".join(body for _, body in rows)
            if present := [word for word in sought if word in page]:
                found = (str(entry_id) for entry_id, body in rows if any(word in body for word in present))
                yield from self._select(f"id IN ({','.join(found)}) ORDER BY id")

    def holds_any(self, texts: Sequence[str], after: int) -> bool:
        """Returns whether a message or note after that id has one of these texts, or is a handoff."""
        found = " OR ".join(
            ["type = 'note' AND json_extract(body, '$.kind') = 'handoff'", *["instr(body, ?)"] * len(texts)]
        )
        query = f"SELECT 1 FROM entries WHERE id > ? AND +type IN ('user', 'result', 'note') AND ({found})"
        return self._opening > after or bool(self._rows(f"{query} LIMIT 1", [after, *texts]))

    def entries_before(self, before: int, limit: int) -> list[Entry]:
        return self._select(f"id < ? AND {self._kept()} ORDER BY id DESC LIMIT ?", before, limit)[::-1]

    def of_type(
        self, kind: type[_T], limit: int = -1, *, before: int = EVERY_ID, rewound: bool = False
    ) -> list[_T]:
        """Returns the newest entries of one type in the history, oldest first."""
        kept = "1" if rewound else self._kept()
        where = f"type = ? AND id < ? AND {kept} ORDER BY id DESC LIMIT ?"
        found = self._select(where, type_name(kind), before, limit)
        return [each for each in reversed(found) if isinstance(each, kind)]

    def next_of_type(self, kind: type[_T], after: int) -> _T | None:
        found = self._select("type = ? AND ref = 0 AND id > ? ORDER BY id LIMIT 1", type_name(kind), after)
        return next((each for each in found if isinstance(each, kind)), None)

    def compactions(self, first: int = 0, last: int = EVERY_ID) -> list[Compaction]:
        """Returns the compactions between those ids, the undone ones too."""
        where = f"type = 'compaction' AND ref = 0 AND id BETWEEN ? AND ? AND {self._kept()} ORDER BY id"
        return [each for each in self._select(where, first, last) if isinstance(each, Compaction)]

    def entry(self, entry_id: int, last_id: int = EVERY_ID, *, rewound: bool = False) -> Entry | None:
        """Returns the entry if the history had it when the log ended at `last_id`."""
        kept = "1" if rewound else self._kept(last_id)
        return next(iter(self._select(f"id = ? AND {kept}", entry_id)), None)

    def _kept(self, last_id: int = EVERY_ID) -> str:
        """Returns an SQL condition for the entries that no rewind up to `last_id` leaves out."""
        rewinds = self._rows(
            "SELECT id, json_extract(body, '$.first_id') FROM entries"
            " WHERE type = 'rewind' AND ref = 0 ORDER BY id DESC"
        )
        left_out = ["0"]
        for rewind_id, first_id in rewinds:
            if first_id and rewind_id <= last_id:
                left_out.append(f"id BETWEEN {int(first_id)} AND {rewind_id - 1}")
                last_id = first_id - 1  # a rewind that is itself left out has no effect
        return f"(NOT ({' OR '.join(left_out)}) OR +type IN {LASTING})"

    def _select(self, where: str, *values: object) -> list[Entry]:
        with self._guard():
            rows = self._db.execute(
                f"SELECT CAST(body AS BLOB) FROM entries WHERE {where}", values
            ).fetchall()
            found = (_decoded(body) for (body,) in rows)
            return [as_opening(each) if each.id == self._opening else each for each in found]

    def _rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._guard():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError, ValueError) as error:
                raise StoreError(self.path, *_explain(error, self.path), self._known) from error


def _decoded(body: bytes) -> Entry:
    if is_earlier_format(body):
        return _ENTRIES.from_plain(upgraded(json.loads(body)))
    return _ENTRIES.from_json(body)


def _storable(codec: Codec[_T], value: _T) -> tuple[_T, str]:
    """Returns the value without keys and lone surrogates, and its JSON. All that is stored passes here."""
    with suppress(ValueError):
        body = codec.to_json(value)
        if hide_keys(body) == body:
            return value, body
    value = codec.from_plain(_cleaned(asdict(value)))
    return value, codec.to_json(value)


def _cleaned(value: object) -> object:
    if isinstance(value, dict):
        return {_cleaned(key): _cleaned(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(each) for each in value]
    return hide_keys(well_formed(value)) if isinstance(value, str) else value


def _explain(error: Exception, path: Path) -> tuple[str, str]:
    """Returns the cause of a failure, and its remedy."""
    name = getattr(error, "sqlite_errorname", "")
    elsewhere = "Fix that, or set BATON_HOME to another folder"
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return "the disk is full or failing", "Free some space; what was stored before is intact"
    if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return "it or its folder is not writable", elsewhere
    if isinstance(error, OSError):
        return str(error.strerror), elsewhere
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return "another program has locked it", "Close that one"
    if isinstance(error, sqlite3.ProgrammingError):
        return "it has been closed", "Open the session again"
    remedy = (
        f"Restore it from a backup, salvage it with sqlite3's .recover, or run `baton delete {path.stem}`"
    )
    return "it is damaged", remedy
