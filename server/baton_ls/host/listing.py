"""This project's sessions: Baton's own and other agents'."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.session.entries import Header
from baton_ls.session.store import Store, StoreError
from baton_ls.session.stored import Session, is_stored
from baton_ls.transcripts.builder import as_title
from baton_ls.transcripts.discovery import Found, discover
from baton_ls.transcripts.project import Project


@dataclass(frozen=True, slots=True)
class SessionInfo:
    session: str  # a Baton id, or the path of another agent's log
    agent: str
    title: str
    updated: float
    size: int

    @property
    def detail(self) -> str:
        return f"{self.agent} · {_age(time.time() - self.updated)} · {_size(self.size)}"


def list_sessions(workspace: Path) -> list[SessionInfo]:
    """Newest first. It blocks."""
    project = Project(workspace)
    found = [*_stored(project), *discover(project)]
    if any(project.holds(each.workspace) for each in found):
        found = [each for each in found if project.holds(each.workspace) or not each.workspace]
    found.sort(key=lambda each: each.updated, reverse=True)
    return [
        SessionInfo(each.session, each.agent, as_title(each.title), each.updated, each.size) for each in found
    ]


def newest_session(workspace: Path) -> str:
    """One that cannot be opened is refused, and never passed over for an older one."""
    sessions = list_sessions(workspace)
    if not sessions:
        raise BatonError(
            f"No session of Baton, Claude Code, Codex, Gemini CLI, opencode, pi or aider was found for"
            f" {workspace}: run this in the project's folder, or name a session's log file"
        )
    newest = sessions[0].session
    try:
        if is_stored(newest):
            Session(newest, write=False).close()
    except StoreError as error:
        raise BatonError(f"{error}. It is the newest session: name another from `baton sessions`") from error
    return newest


def _stored(project: Project) -> Iterator[Found]:
    for path in sessions_folder().glob("*.db"):
        with suppress(OSError):  # it has been deleted since
            # Recent turns are in the write-ahead log, which opening the store touches.
            stats = [path.stat(), *(wal.stat() for wal in [path.with_suffix(".db-wal")] if wal.exists())]
            if (seen := _glance(path, project)) and is_stored(path.stem):
                updated = max((stat.st_mtime for stat in stats if stat.st_size), default=stats[0].st_mtime)
                yield Found(path.stem, "baton", *seen, updated, sum(stat.st_size for stat in stats))


def _glance(path: Path, project: Project) -> tuple[str, str] | None:
    """Its title and its folder, unless it is empty or another project's. Damage can hide the folder."""

    def folder_of(header: Header) -> str:
        return next(filter(project.may_hold, [header.imported_in, header.workspace]), "")

    try:
        with closing(Store(path, to="peek")) as store:
            folder = folder_of(store.header)
            return (store.title(), folder) if folder and store.last_id() >= store.header.first_id else None
    except StoreError as error:
        if not error.header:
            return f"Cannot be opened: {error.cause}. It may belong to another project", ""
        folder = folder_of(error.header)
        return (f"Cannot be opened: {error.cause}", folder) if folder else None


def _age(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 999_500 else f"{max(1, round(size / 1000))} kB"
