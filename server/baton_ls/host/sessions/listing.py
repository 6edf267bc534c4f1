"""This project's sessions, Baton's own and other agents', and which of them a person means. It all blocks."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from baton_ls.brief.repo import branch_and_head
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, sessions_folder
from baton_ls.session.entries import AgentSession, AssistantMessage, Checkpoint, Header
from baton_ls.session.store import Store, StoreError
from baton_ls.session.stored import Session, is_stored
from baton_ls.text import one_line
from baton_ls.transcripts.builder import as_title
from baton_ls.transcripts.discovery import Found, discover
from baton_ls.transcripts.project import Project, Relation

_HEAD_START = 12 * 3600  # seconds by which a session from another folder must be newer to compete
_SIDE_BY_SIDE = 300  # seconds; two sessions that were active this close together may both be under way
_IN_LINE = ("here", "above", "below")
_PLACES: dict[Relation, str] = {"worktree": " (another worktree)", "nested": " (another repository)"}
_ID_SHOWN = 12
_HOSTED = 10  # the newest turns whose agents are looked up


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionInfo:
    session: str  # a Baton id, or the path of another agent's log
    agent: str
    title: str
    updated: float
    size: int
    id: str = ""  # the agent's own
    folder: str = ""  # empty when damage hides it
    branch: str = ""
    relation: Literal["", "fork", "import", "continuation"] = ""
    place: Relation = "here"
    answered: bool = True  # false when no model has replied, as after a quota error
    has_work: bool = True  # a tool has run, or the model has replied more than once
    hosted: tuple[str, ...] = ()  # the ids of other agents' sessions that ran its turns
    current: bool = False

    @property
    def age(self) -> str:
        seconds = time.time() - self.updated
        for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
            if seconds >= length:
                return f"{int(seconds // length)} {unit} ago"
        return "just now"

    @property
    def where(self) -> str:
        folder = Path(self.folder)
        if not self.folder:
            return "unknown folder"
        shown = Path("~", folder.relative_to(Path.home())) if folder.is_relative_to(Path.home()) else folder
        return one_line(str(shown), 200) + _PLACES.get(self.place, "")

    @property
    def detail(self) -> str:
        """All but the title, on one line. The folder is last, since a picker cuts a long line short."""
        kilobytes = max(1, round(self.size / 1000))
        size = f"{kilobytes} kB" if kilobytes < 1000 else f"{kilobytes / 1000:.1f} MB"
        marks = ["current" * self.current, self.agent, self.relation, "no reply" * (not self.answered)]
        short_id = self.id if len(self.id) <= _ID_SHOWN else f"…{self.id[-8:]}"  # many start with a time
        return " · ".join(filter(None, [*marks, self.age, self.branch, short_id, size, self.where]))

    @property
    def label(self) -> str:
        return f'"{self.title}" · {self.detail}'

    def as_json(self) -> dict[str, object]:
        names = ("session", "agent", "title", "updated", "size", "folder", "branch", "relation", "current")
        return {name: getattr(self, name) for name in (*names, "detail")}


def list_sessions(workspace: Path, current: str = "") -> list[SessionInfo]:
    """Newest first. `current` is the session that the caller has open."""
    project = Project(workspace)
    found = [*_stored(project), *map(_foreign, discover(project))]
    if any(project.holds(each.folder) for each in found):
        found = [each for each in found if project.holds(each.folder) or not each.folder]
    found.sort(key=lambda each: each.updated, reverse=True)
    return [replace(each, current=True) if each.session == current else each for each in found]


def likeliest(workspace: Path, among: Sequence[SessionInfo] | None = None) -> list[SessionInfo]:
    """The session that a person working in this folder means, then those that they might mean instead.

    It is the newest one that a model has answered, from this folder or one above or below it. A session
    from a sibling folder or another worktree is taken only when there is none of those.
    """
    sessions = list_sessions(workspace) if among is None else among
    own = [each for each in sessions if each.folder and each.place != "nested"]
    # A hosted agent keeps a log of its own, which adds nothing unless the user has gone on in it since.
    hosted = {name: each.updated + _SIDE_BY_SIDE for each in own for name in each.hosted}
    own = [each for each in own if each.updated >= hosted.get(each.id, 0)]
    if not own:
        raise BatonError(_none_found(workspace, sessions), remedy="choose_session" if sessions else None)
    best = max(own, key=_rank)
    _require_readable(best)
    others = [each for each in own if each is not best]
    branch = branch_and_head(str(workspace))[0] if best.branch and others else ""
    return [best, *(each for each in others if _competes(each, best, branch))]


def unlisted_marker(session_id: str) -> Path:
    """This file marks a copy of a log that is kept only for the sessions that continue from it."""
    return artifacts_folder(session_id) / "unlisted"


def stored_headers() -> Iterator[Header]:
    """Of every project's sessions, but for those that are damaged."""
    for path in sessions_folder().glob("*.db"):
        with suppress(BatonError), closing(Store(path, to="peek")) as store:
            yield store.header


def _rank(session: SessionInfo) -> tuple[bool, bool, float]:
    lead = _HEAD_START if session.place == "here" else 0
    return session.place in _IN_LINE, session.answered, session.updated + lead


def _competes(other: SessionInfo, best: SessionInfo, branch: str) -> bool:
    newer_by = other.updated - best.updated
    if best.place not in _IN_LINE:
        return True
    if not other.answered:
        return newer_by > _HEAD_START
    if other.place not in _IN_LINE:
        return newer_by > _HEAD_START or not best.answered
    # A Baton session that was made from another is naturally close to it in time.
    side_by_side = newer_by > -_SIDE_BY_SIDE and not best.relation
    on_this_branch = bool(branch) and other.branch == branch != best.branch
    return newer_by > 0 or side_by_side or on_this_branch or (other.has_work and not best.has_work)


def _none_found(workspace: Path, sessions: Sequence[SessionInfo]) -> str:
    if sessions:
        return f"No session was found for {workspace} itself. The nearest is {sessions[0].label}"
    return (
        f"No session of Baton or of another agent was found for {workspace}: run this in the project's"
        " folder, or name a session's log file"
    )


def _require_readable(session: SessionInfo) -> None:
    """One that cannot be opened is refused, and never passed over for an older one."""
    try:
        if is_stored(session.session):
            Session(session.session, write=False).close()
    except StoreError as error:
        raise BatonError(f"{error}. It is the newest session here", remedy="choose_session") from error


def _foreign(found: Found) -> SessionInfo:
    return SessionInfo(
        session=found.session,
        agent=found.agent,
        title=as_title(found.title),
        updated=found.updated,
        size=found.size,
        id=one_line(found.id, 100),
        folder=found.workspace,
        branch=one_line(found.branch, 100),
        place=found.relation,
        answered=found.answered,
        has_work=found.has_work,
    )


def _stored(project: Project) -> Iterator[SessionInfo]:
    for path in sessions_folder().glob("*.db"):
        with suppress(OSError):  # it has been deleted since
            # Recent turns are in the write-ahead log, which opening the store touches.
            stats = [path.stat(), *(wal.stat() for wal in [path.with_suffix(".db-wal")] if wal.exists())]
            updated = max((stat.st_mtime for stat in stats if stat.st_size), default=stats[0].st_mtime)
            size, name = sum(stat.st_size for stat in stats), path.stem
            file = SessionInfo(session=name, agent="baton", title="", updated=updated, size=size, id=name)
            seen = _glance(path, project, file)
            if seen and is_stored(name) and not unlisted_marker(name).exists():
                yield seen


def _glance(path: Path, project: Project, file: SessionInfo) -> SessionInfo | None:
    """Adds what is inside the file. None for an empty session or another project's."""
    try:
        with closing(Store(path, to="peek")) as store:
            header = store.header
            if not (info := _placed(file, header, project)) or store.last_id() < header.first_id:
                return None
            relation = _relation(header)
            title = as_title(store.title())  # empty once every prompt has been rewound
            replies = 2 if relation else _weight_of_replies(store) if title else 0
            branch = next((each.branch for each in store.of_type(Checkpoint, 1)), header.branch)
            hosted = tuple(each.remote_id for each in store.of_type(AgentSession, _HOSTED) if each.remote_id)
            info = replace(info, title=title or "Untitled", branch=one_line(branch, 100), hosted=hosted)
            return replace(info, relation=relation, answered=replies > 0, has_work=replies > 1)
    except StoreError as error:
        if not error.header:
            return replace(file, title=f"Cannot be opened: {error.cause}. It may belong to another project")
        return _placed(replace(file, title=f"Cannot be opened: {error.cause}"), error.header, project)


def _placed(info: SessionInfo, header: Header, project: Project) -> SessionInfo | None:
    # A log that was imported here belongs here, wherever it was recorded.
    folder = next(filter(project.may_hold, [header.imported_in, header.workspace]), "")
    return replace(info, folder=folder, place=project.relation_to(folder)) if folder else None


def _relation(header: Header) -> Literal["", "fork", "import", "continuation"]:
    if header.forked_from:
        return "fork"
    if header.parent or (header.imported_in and header.agent == "baton"):
        return "continuation"
    return "import" if header.agent != "baton" else ""


def _weight_of_replies(store: Store) -> int:
    """0 with no reply, 1 with a single one in words alone, and otherwise at least 2."""
    weight, after = 0, 0
    while weight < 2 and (reply := store.next_of_type(AssistantMessage, after)):
        weight, after = weight + bool(reply.parts) + len(reply.calls), reply.id
    return weight
