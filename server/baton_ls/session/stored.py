"""A session that Baton stores: its file, the right to write it, and its linked parents."""

import asyncio
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, make_private_folder, sessions_folder
from baton_ls.session.context import Context
from baton_ls.session.entries import (
    AgentChange,
    Compaction,
    Entry,
    Header,
    Instructions,
    ModelChange,
    Note,
    Pin,
    Rewind,
    Undo,
)
from baton_ls.session.messages import measure
from baton_ls.session.store import EVERY_ID, Store, StoreError
from baton_ls.waiting import uninterrupted

if TYPE_CHECKING:
    from filelock import BaseFileLock

_ID = re.compile(r"[0-9a-f]{12}")


class SessionBusyError(BatonError):
    """Another process writes this session."""


def session_path(session_id: str) -> Path:
    return sessions_folder() / f"{session_id}.db"


def is_stored(session_id: str) -> bool:
    return bool(_ID.fullmatch(session_id)) and session_path(session_id).exists()


class Session:
    """Opening blocks. After that `header` and `context` are in memory, and `append` does not block."""

    def __init__(self, session_id: str, *, write: bool = True, claim: "BaseFileLock | None" = None) -> None:
        _require_stored(session_id)
        self._claim = claim or (_claim(session_id) if write else None)
        self._writing = threading.Lock()
        self._closed = False
        self._stores: list[tuple[Store, int]] = []  # its own and its parents', with the last id to take
        self._lost: dict[str, str] = {}  # why each parent that failed could not be read
        try:
            self.store = Store(session_path(session_id), to="write" if write else "read")
            self._stores.append((self.store, EVERY_ID))
            self.header = replace(self.store.header, title=self.store.title())
            self.context: Context = self.store.context()
            self._open_parents()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, header: Header, entries: Iterable[Entry] = ()) -> "Session":
        """Under a new id. The session appears whole or not at all.

        Entries that have ids keep them, and are not counted here: most of a long log is never live again.
        """
        header = replace(header, id=secrets.token_hex(6), created=header.created or time.time())
        partial = session_path(header.id).with_suffix(".partial")
        claim = _claim(header.id)
        try:
            _sweep()
            with closing(Store(partial, new=header)) as store:
                store.append(_numbered(entries, header.first_id - 1))
                store.share()
            partial.replace(session_path(header.id))
        except BaseException:
            _remove(header.id, claim)
            raise
        return cls(header.id, claim=claim)

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def writable(self) -> bool:
        return self._claim is not None

    @property
    def notices(self) -> list[str]:
        """One for each parent that could not be read. Some damage is found only when a read reaches it."""
        return [
            f"This session continues from {parent}, which cannot be read ({cause}): what was said up to that"
            " handoff may be missing from recall and export, and known only from its document"
            for parent, cause in list(self._lost.items())
        ]

    def require_writable(self) -> None:
        if self._closed:
            raise BatonError(f"Session {self.id} has been closed: open it again")
        if not self.writable:
            raise SessionBusyError(f"Session {self.id} is open for reading only: open it again, or fork it")

    async def append(self, *entries: Entry) -> None:
        """Number, count and store the entries, all or none. A cancellation waits until the write is over."""
        await uninterrupted(asyncio.get_running_loop().run_in_executor(None, self.write, *entries))

    def write(self, *entries: Entry) -> None:
        """`append`, for callers that may block. Sets `id`, `time` and `tokens` on the entries."""
        with self._writing:
            self.require_writable()
            for entry in entries:
                entry.time = entry.time or time.time()
            try:
                unchanged = self.store.append(_numbered(entries, self.context.last_id))
            except BatonError:
                for entry in entries:
                    entry.id = 0
                raise
            if not unchanged or any(isinstance(entry, Compaction | Undo | Rewind) for entry in entries):
                self.context = self.store.context()
            else:
                self.context = self.context.extended(entries)
            self.header.title = self.header.title or self.store.title()

    def continuation(self) -> tuple[Header, list[Entry]]:
        """The header and first entries of a linked session that goes on from this one."""
        context = self.context
        carried: list[Entry] = [Pin(text=pin.text) for pin in context.pins]
        if context.model:
            carried.append(ModelChange(model=context.model))
        if context.agent:
            carried.append(AgentChange(agent=context.agent))
        if context.checkpoint:
            carried.append(replace(context.checkpoint, id=0))
        header = replace(self.header, created=0, source="", source_stamp="", forked_from="")
        return replace(header, parent=self.id, first_id=context.last_id + 1), carried

    def lineage(self) -> list[str]:
        """This session's id, then those of the parents that it can read."""
        return [store.path.stem for store, _ in self._stores]

    def entries(self, after: int = 0) -> Iterator[Entry]:
        for store, last_id in reversed(self._stores):
            with self._noting_loss(store.path.stem):
                for entry in store.entries(after, last_id):
                    yield _standing_alone(entry) if self._lost else entry

    def entry(self, entry_id: int) -> Entry | None:
        if not 0 < entry_id <= self.context.last_id:
            return None
        for store, last_id in self._stores:
            if entry_id >= store.header.first_id:
                with self._noting_loss(store.path.stem):
                    return store.entry(entry_id, last_id)
                break
        return None

    def search(self, match: str, limit: int) -> list[tuple[int, float]]:
        """`Store.search` along the chain: up to `limit` from each."""
        found = []
        for store, last_id in self._stores:
            with self._noting_loss(store.path.stem):
                found += store.search(match, limit, last_id)
        return found

    def close(self, *, drop_if_empty: bool = False) -> None:
        with self._writing:
            self._closed = True
            for store, _ in self._stores:
                store.close()
            claim, self._claim = self._claim, None
            if claim and drop_if_empty and self.context.last_id < self.header.first_id:
                _remove(self.id, claim)
            elif claim:
                claim.release()

    @staticmethod
    def delete(session_id: str) -> None:
        """Remove a session and all that belongs to it. It is not opened, so a damaged one can go too."""
        _require_stored(session_id)
        _remove(session_id, _claim(session_id))
        _sweep()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_parents(self) -> None:
        child = self.header
        while child.parent and not self._lost and child.parent not in self.lineage():
            if not is_stored(child.parent):
                self._lost[child.parent] = "its file is gone"
                return
            with self._noting_loss(child.parent):
                parent = Store(session_path(child.parent), to="read")
                self._stores.append((parent, child.first_id - 1))
                child = parent.header

    @contextmanager
    def _noting_loss(self, session_id: str) -> Iterator[None]:
        """A session goes on without a parent that fails."""
        try:
            yield
        except StoreError as error:
            if session_id == self.store.path.stem:
                raise
            self._lost[session_id] = error.cause


def _standing_alone(entry: Entry) -> Entry:
    """With a parent lost, the handoff that a session opens with must stand in for that parent's log."""
    if isinstance(entry, Compaction) and entry.opens_session:
        return Note(id=entry.id, time=entry.time, tokens=entry.tokens, kind="handoff", text=entry.document)
    return replace(entry, facts=[]) if isinstance(entry, Note) else entry


def _require_stored(session_id: str) -> None:
    if not is_stored(session_id):
        raise BatonError(f"There is no Baton session {session_id}", remedy="choose_session")


def _numbered(entries: Iterable[Entry], last_id: int) -> Iterator[Entry]:
    previous = None
    for entry in entries:
        if isinstance(entry, Instructions) and isinstance(previous, Compaction) and not entry.id:
            entry.compaction_id = previous.id  # that id was given only just now
        previous = entry
        if not entry.id:
            entry.tokens = entry.tokens or measure(entry)
        entry.id = last_id = max(entry.id, last_id + 1)
        yield entry


def _remove(session_id: str, claim: "BaseFileLock") -> None:
    """The database goes last, so that a removal that was cut short can be asked for again."""
    path = session_path(session_id)
    try:
        if artifacts_folder(session_id).exists():
            shutil.rmtree(artifacts_folder(session_id))
        for suffix in (".partial-wal", ".partial-shm", ".partial", ".db-wal", ".db-shm", ".db"):
            path.with_suffix(suffix).unlink(missing_ok=True)
    finally:
        claim.release()
    path.with_suffix(".lock").unlink(missing_ok=True)


def _sweep() -> None:
    """Remove what a process that was killed has left of a session that it was making."""
    for partial in list(sessions_folder().glob("*.partial")):
        with suppress(SessionBusyError):
            claim = _claim(partial.stem)
            if partial.exists():
                _remove(partial.stem, claim)
            else:  # it has been finished since the listing
                claim.release()


def _claim(session_id: str) -> "BaseFileLock":
    import filelock  # only a writer needs it

    lock = filelock.FileLock(session_path(session_id).with_suffix(".lock"), mode=0o600, thread_local=False)
    try:
        make_private_folder(sessions_folder())
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise SessionBusyError(
            f"Session {session_id} is open in another window or process: close it there, or fork it"
        ) from None
    except OSError as error:
        remedy = "fix that, or set BATON_HOME to another folder"
        raise BatonError(f"Cannot write in {sessions_folder()} ({error.strerror}): {remedy}") from error
    return lock
