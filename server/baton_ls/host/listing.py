"""This project's sessions: Baton's own and other agents'."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.session.store import Store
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
    found = [each for each in found if project.holds(each.workspace)] or found
    found.sort(key=lambda each: each.updated, reverse=True)
    return [
        SessionInfo(each.session, each.agent, as_title(each.title), each.updated, each.size) for each in found
    ]


def newest_session(workspace: Path) -> str:
    if sessions := list_sessions(workspace):
        return sessions[0].session
    raise BatonError(
        f"No session of Baton, Claude Code, Codex, Gemini CLI, opencode, pi or aider was found for"
        f" {workspace}: run this in the project's folder, or name a session's log file"
    )


def _stored(project: Project) -> Iterator[Found]:
    for path in sessions_folder().glob("*.db"):
        with suppress(BatonError, OSError):
            # Recent turns are in the write-ahead log, which opening the store touches.
            stats = [path.stat(), *(wal.stat() for wal in [path.with_suffix(".db-wal")] if wal.exists())]
            with closing(Store(path, to="peek")) as store:
                header = store.header
                folder = next(filter(project.may_hold, [header.imported_in, header.workspace]), "")
                if folder and store.last_id() >= header.first_id:
                    updated = max(stat.st_mtime for stat in stats if stat.st_size)
                    size = sum(stat.st_size for stat in stats)
                    yield Found(path.stem, "baton", store.title(), folder, updated, size)


def _age(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 999_500 else f"{max(1, round(size / 1000))} kB"
