"""This project's sessions, Baton's own and other agents', and which of them a person means. It all blocks.

What was read of each log is kept in the index, so a list costs one `stat` for each log that has not changed.
"""

import hashlib
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder, unlisted_marker
from baton_ls.recall.index import forget, with_index, writing
from baton_ls.recall.info import SessionInfo
from baton_ls.thread.links import Links
from baton_ls.transcripts.opencode_store import is_reference
from baton_ls.transcripts.places import LogFile, candidates, log_file
from baton_ls.transcripts.project import Project

_HEAD_START = 12 * 3600  # seconds by which a session from another folder must be newer to compete
_SIDE_BY_SIDE = 300  # seconds; two sessions that were active this close together may both be under way
_IN_LINE = ("here", "above", "below")
_STORED = re.compile(r"[0-9a-f]{12}")
_NAME = re.compile(r"[\w-]+", re.ASCII)
_SURE_START = 6  # characters; a shorter word, such as 404 or b64, often starts an id by chance
_SHORTEST_START = 4  # characters of an id, so that a slip of the hand deletes nothing


def list_sessions(workspace: Path, current: str = "") -> list[SessionInfo]:
    """Returns the sessions, newest first but with those of a thread together.

    The caller has `current` open.
    """
    found = _without_copies(every_session(workspace))
    places = {each.session: at for at, each in enumerate(found)}
    found.sort(key=lambda each: places[each.thread or each.session])
    return [replace(each, current=True) if each.session == current else each for each in found]


def every_session(workspace: Path) -> list[SessionInfo]:
    """Returns the project's sessions, newest first, with hosted agents' own logs among them."""
    project = Project(workspace)
    return with_index(project, lambda db: sessions_in(db, project))


def sessions_in(db: sqlite3.Connection, project: Project) -> list[SessionInfo]:
    """Does what `every_session` does, for a caller that has the index open."""
    found, names = [], set()
    for info in sorted(_glanced(db, project), key=lambda each: each["updated"], reverse=True):
        session, folder = info["session"], info.get("folder")
        is_unlisted = info["agent"] == "baton" and unlisted_marker(session).exists()
        if is_unlisted or (folder and not project.may_hold(folder)):
            continue
        if info["name"] in names:  # a copy of a log has the same id
            info["name"] = name_of(session)
        names.add(info["name"])
        if folder:
            info["folder"], info["place"] = project.spelling_of(folder), project.relation_to(folder)
        found.append(SessionInfo(**info))
    if any(project.holds(each.folder) for each in found):
        found = [each for each in found if project.holds(each.folder) or not each.folder]
    return _in_threads(found)


def _without_copies(sessions: list[SessionInfo]) -> list[SessionInfo]:
    """Returns the sessions without hosted agents' own logs, unless the user has gone on in those."""
    hosted = {name: each.updated + _SIDE_BY_SIDE for each in reversed(sessions) for name in each.hosted}
    return [each for each in sessions if each.updated >= hosted.get(each.id, 0)]


def _in_threads(sessions: list[SessionInfo]) -> list[SessionInfo]:
    """Returns the sessions, each with its thread and the title of that thread's first session."""
    listed = _without_copies(sessions)
    places = {name: at for at, each in enumerate(listed) for name in (each.id, each.session) if name}
    threads: dict[int, set[int]] = {}
    joined, handed_on, active = set(), set(), [each.updated for each in listed]
    for link in Links().all:
        taker = places.get(link.ref, places.get(link.session))
        giver = places.get(link.source_ref, places.get(link.source))
        if taker is None or giver is None or link.kind == "task" or listed[taker].relation == "fork":
            continue
        members = threads.get(taker, {taker}) | threads.get(giver, {giver})
        threads |= dict.fromkeys(members, members)
        joined.add(taker)
        handed_on.add(giver)
        if 0 < listed[giver].spoke <= link.time:  # closing its window does not bring the work back to it
            active[giver] = min(active[giver], listed[giver].spoke)
    threaded = {}
    for at, members in threads.items():
        holder = max(sorted(members), key=active.__getitem__)
        threaded[listed[at].session] = replace(
            listed[at],
            updated=active[at],
            thread=listed[holder].session,
            title=listed[max(members - joined or members)].title,
            handed_on=at in handed_on and at != holder,  # the work may have come back
        )
    return sorted((threaded.get(each.session, each) for each in sessions), key=lambda each: -each.updated)


def name_of(session: str, own_id: str = "") -> str:
    """Returns the short name of a session: the end of its id, since many start with a time."""
    name = (own_id if len(own_id) <= 12 else own_id[-8:]).lstrip("-")  # or it would read as an option
    return name if _NAME.fullmatch(name) else hashlib.sha256(os.fsencode(session)).hexdigest()[:8]


def resolve(workspace: Path, typed: str, among: Sequence[SessionInfo] | None = None) -> str:
    """Returns the Baton id or log's path for what was typed: one of those, a listed id, or its start.

    With `among`, nothing else can be named.
    """
    if among is None and (stored_file(typed) or not _NAME.fullmatch(typed)):
        return typed
    sessions, wanted = every_session(workspace) if among is None else among, typed.casefold()
    found = [each for each in sessions if each.session == typed or each.name.casefold() == wanted]
    if not found and len(typed) >= _SHORTEST_START:
        ids = ((each, (each.id.casefold(), each.name.casefold())) for each in sessions)
        found = [each for each, (own, name) in ids if own.startswith(wanted) or name.startswith(wanted)]
    if len(found) > 1:
        raise BatonError(
            f"{typed} could be any of {len(found)} sessions, such as {found[0].name} and {found[1].name}"
        )
    if not found and (among is not None or not os.path.lexists(typed)):
        raise BatonError(f"{typed} is no session of this project", remedy="choose_session")
    return found[0].session if found else typed


def session_among_words(workspace: Path, word: str) -> str:
    """Returns the session that a search's first word names, or nothing if it may be a word to look for."""
    if stored_file(word):
        return word
    if not _NAME.fullmatch(word) or os.path.isdir(word):  # noqa: PTH112
        return word if _is_log(Path(word)) else ""
    if word.isalpha() and len(word) < 8:  # such as "added" or "facade"
        return ""
    sessions = every_session(workspace)
    if len(word) >= _SURE_START or any(each.name == word for each in sessions):
        with suppress(BatonError):
            return resolve(workspace, word, sessions)
    return ""


def _is_log(path: Path) -> bool:
    """Returns whether the path names a log.

    JSON lines count even if unreadable, so that the user is told why.
    """
    if is_reference(path) or (path.suffix == ".jsonl" and path.name != str(path)):
        return True
    if not os.path.exists(path):  # noqa: PTH110
        return False
    from baton_ls.transcripts import read_transcript

    with suppress(BatonError):
        return bool(read_transcript(path))
    return False


def likeliest(workspace: Path, among: Sequence[SessionInfo] | None = None) -> list[SessionInfo]:
    """Returns the session that a person in this folder means, then those that they might mean instead.

    It is the newest one that a model has answered, from this folder or one above or below it. A session
    from a sibling folder or another worktree is taken only when there is none of those. Work that broke off,
    or was handed on, comes before the one-shots and side questions that followed it.
    """
    from baton_ls.brief.repo import branch_and_head  # a search does without `subprocess`

    sessions = list_sessions(workspace) if among is None else among
    own = [each for each in sessions if each.folder and each.place != "nested"]
    if not own:
        raise BatonError(_none_found(workspace, sessions), remedy="choose_session" if sessions else None)
    best = max(own, key=_rank)
    work = max(
        (each for each in own if each.thread or (each.has_work and not each.scripted)),
        key=_rank,
        default=best,
    )
    if (work.ending != "finished" or work.thread) and _rank(work)[:2] == _rank(best)[:2]:
        best = work
    _require_readable(best)
    others = [each for each in own if each is not best and not (best.thread and each.thread == best.thread)]
    branch = branch_and_head(str(workspace))[0] if best.branch and others else ""
    return [best, *(each for each in others if _competes(each, best, branch))]


def stored_file(session: str) -> LogFile | None:
    """Returns the time and size of the Baton session with this id, if there is one."""
    path = sessions_folder() / f"{session}.db"
    if not (_STORED.fullmatch(session) and (file := log_file(path))):
        return None
    # Recent turns are in the write-ahead log, which a reader leaves empty.
    if (recent := log_file(path.with_suffix(".db-wal"))) and recent.size:
        return LogFile(session, max(file.updated, recent.updated), file.size + recent.size)
    return file._replace(session=session)


def _glanced(db: sqlite3.Connection, project: Project) -> Iterator[dict[str, Any]]:
    """Yields the fields of each `SessionInfo`, from the index unless the log has changed."""
    stored = filter(None, (stored_file(path.stem) for path in sessions_folder().glob("*.db")))
    known = {
        session: row for session, *row in db.execute("SELECT session, id, listed, folder, info FROM logs")
    }
    changed = []
    for log in sorted([*stored, *candidates(project)], key=lambda each: each.updated):
        session, stamp = os.fsencode(log.session), _stamp(log)
        _, listed, folder, info = known.pop(session, (0, "", b"", None))
        # A folder that was another project's may have become a worktree of this one.
        if listed != stamp or (folder and project.may_hold(os.fsdecode(folder))):
            from baton_ls.recall.glance import glance

            seen = glance(log, project)
            folder, info = (os.fsencode(seen), None) if isinstance(seen, str) else (b"", _dumped(seen))
            changed.append((session, stamp, folder, info))
        if info:
            yield json.loads(info)
    if changed:
        with writing(db):
            db.executemany(
                "INSERT INTO logs (session, listed, folder, info) VALUES (?1, ?2, ?3, ?4)"
                " ON CONFLICT (session) DO UPDATE SET listed = ?2, folder = ?3, info = ?4",
                changed,
            )
    if gone := [key for session, (key, *_) in known.items() if not os.path.lexists(session)]:
        forget(db, gone)


def _dumped(info: SessionInfo) -> str:
    """Returns it as JSON without its defaults, since reading them back is much of a list's time."""
    info = replace(info, name=name_of(info.session, info.id))
    given = ((each, getattr(info, each.name)) for each in fields(info))
    return json.dumps({each.name: value for each, value in given if value != each.default})


def _stamp(log: LogFile) -> str:
    """Returns a text that changes when the log does. A title may hold a secret, so it is hashed."""
    return f"{log.updated} {log.size} {zlib.crc32(ascii(log[3:]).encode())}"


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
    """Raises if the session cannot be opened, so that it is never passed over for an older one."""
    if session.agent == "baton":
        from baton_ls.session.store import StoreError
        from baton_ls.session.stored import Session

        try:
            Session(session.session, write=False).close()
        except StoreError as error:
            raise BatonError(f"{error}. It is the newest session here", remedy="choose_session") from error
