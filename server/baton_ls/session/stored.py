"""A session that Baton stores: its file, and the right to write it."""

import re
import secrets
import shutil
import threading
import time
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, make_private_folder, sessions_folder
from baton_ls.renames import present_name
from baton_ls.session.context import Context
from baton_ls.session.entries import (
    Compaction,
    Entry,
    Header,
    Instructions,
    Rewind,
    Undo,
)
from baton_ls.session.messages import measure
from baton_ls.session.store import Store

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
        try:
            self.store = Store(session_path(session_id), to="write" if write else "read")
            self.header = header = replace(self.store.header, title=self.store.title())
            header.workspace, header.imported_in = map(present_name, (header.workspace, header.imported_in))
            self.context: Context = self.store.context()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, header: Header, entries: Iterable[Entry] = ()) -> "Session":
        """Stores a session under a new id, whole or not at all, and returns it open.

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
        return []

    def require_writable(self) -> None:
        if self._closed:
            raise BatonError(f"Session {self.id} has been closed: open it again")
        if not self.writable:
            raise SessionBusyError(f"Session {self.id} is open for reading only: open it again, or fork it")

    async def append(self, *entries: Entry) -> None:
        """Number, count and store the entries, all or none. A cancellation waits until the write is over."""
        import asyncio  # a hook reads sessions, and has no time to load this

        from baton_ls.waiting import uninterrupted

        await uninterrupted(asyncio.get_running_loop().run_in_executor(None, self.write, *entries))

    def write(self, *entries: Entry) -> None:
        """Does what `append` does, but blocks. It sets `id`, `time` and `tokens` on the entries."""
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

    def entries(self, after: int = 0, *, holding: Collection[str] = ()) -> Iterator[Entry]:
        return self.store.holding(holding, after) if holding else self.store.entries(after)

    def entry(self, entry_id: int) -> Entry | None:
        return self.store.entry(entry_id) if 0 < entry_id <= self.context.last_id else None

    def close(self, *, drop_if_empty: bool = False) -> None:
        with self._writing:
            self._closed = True
            if hasattr(self, "store"):  # opening may have failed before that
                self.store.close()
            claim, self._claim = self._claim, None
            if claim and drop_if_empty and self.context.last_id < self.header.first_id:
                _remove(self.id, claim)
            elif claim:
                claim.release()

    @staticmethod
    def delete(session_id: str, keep: Container[Path] = ()) -> None:
        """Remove a session and its artifacts but for `keep`. It is not opened, since it may be damaged."""
        _require_stored(session_id)
        _remove(session_id, _claim(session_id), keep)
        _sweep()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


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


def _remove(session_id: str, claim: "BaseFileLock", keep: Container[Path] = ()) -> None:
    """Removes a session's files. The database goes last, so a removal that is cut short can be repeated."""
    path = session_path(session_id)
    try:
        folder = artifacts_folder(session_id)
        for each in (each for each in folder.glob("*") if each not in keep):
            shutil.rmtree(each) if each.is_dir() and not each.is_symlink() else each.unlink()
        if folder.exists() and not any(folder.iterdir()):
            folder.rmdir()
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
