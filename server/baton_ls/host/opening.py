"""Making, importing, opening, forking and deleting sessions."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.host.host import Host
from baton_ls.host.live import LiveSession
from baton_ls.host.work import preload
from baton_ls.session.entries import AgentSession, Entry, Grant, Header, Queued
from baton_ls.session.store import Store
from baton_ls.session.stored import Session, is_stored, session_path
from baton_ls.waiting import uninterrupted


async def new_session(host: Host) -> LiveSession:
    await asyncio.to_thread(_drop_abandoned)
    return adopt(host, await asyncio.to_thread(Session.create, Header(id="", workspace=str(host.workspace))))


def _drop_abandoned() -> None:
    """The empty sessions of processes that were killed. Only such a process leaves a write-ahead log."""
    for path in list(sessions_folder().glob("*.db-wal")):
        with suppress(BatonError):
            with closing(Store(path.with_suffix(".db"), to="peek")) as store:
                empty = store.last_id() < store.header.first_id
            if empty:
                Session(path.stem).close(drop_if_empty=True)


async def open_session(host: Host, session_id: str, *, write: bool = True) -> LiveSession:
    if (live := host.sessions.get(session_id)) and live.session.writable:
        return live
    async with host.opening:
        live = host.sessions.get(session_id)
        if live and live.session.writable:
            return live
        return await uninterrupted(_open_afresh(host, session_id, write))


async def _open_afresh(host: Host, session_id: str, write: bool) -> LiveSession:
    """A reader's copy is replaced, since the writer may have gone on."""
    session = await asyncio.to_thread(Session, session_id, write=write)
    if live := host.sessions.get(session_id):
        await live.aclose()
    return adopt(host, session)


async def close_session(host: Host, session_id: str) -> None:
    async with host.opening:  # or a load that follows at once would find the session still claimed
        if live := host.sessions.get(session_id):
            await live.aclose()


def adopt(host: Host, session: Session) -> LiveSession:
    live = host.sessions[session.id] = LiveSession(host, session)
    return live


def import_session(path: Path, project: Path) -> tuple[Session, list[str]]:
    """Copy another agent's log in. Returns the session and what the reader has to say. It blocks."""
    from baton_ls.host.drift import as_recorded
    from baton_ls.transcripts import read_transcript

    transcript = read_transcript(path)
    header = replace(transcript.header, imported_in=str(project))
    return Session.create(header, [*transcript.records, as_recorded(transcript)]), transcript.notices


def fork_session(session_id: str) -> Session:
    """A copy to go on in while another process holds the original. It blocks."""
    with Session(session_id, write=False) as original:
        return Session.create(replace(original.header, created=0), _inherited(original))


def _inherited(original: Session) -> Iterator[Entry]:
    # A waiting prompt runs once, in the original; an approval was given to the original alone.
    return (
        entry
        for entry in original.store.entries(rewound=True)
        if not isinstance(entry, Queued | Grant | AgentSession)
    )


async def delete_session(host: Host, session_id: str) -> str:
    """Of another agent's log, only what Baton has saved about it goes. Returns what to tell the user."""
    if not is_stored(session_id) and names_log(session_id):
        await preload("host.documents")
        from baton_ls.host.documents import forget_log

        await asyncio.to_thread(forget_log, Path(session_id))
        return f"Deleted what Baton had saved about {session_id}. The log itself is unchanged"
    if children := await asyncio.to_thread(_dependants, session_id):
        raise BatonError(
            f"Session {children[0]} continues from {session_id} and needs it: delete that one first"
        )
    async with host.opening:
        if live := host.sessions.get(session_id):
            await live.aclose()
        if not live or is_stored(session_id):
            await asyncio.to_thread(Session.delete, session_id)
    return f"Deleted session {session_id}"


def names_log(session: str) -> bool:
    """Whether it reads as a path, and not as the id of a session that is gone."""
    return bool(Path(session).suffix) or Path(session).name != session


def _dependants(session_id: str) -> list[str]:
    """Its children, unless they cannot read it anyway."""
    children = _children(session_id) if is_stored(session_id) else []
    return children if children and _is_readable(session_id) else []


def _is_readable(session_id: str) -> bool:
    try:
        with closing(Store(session_path(session_id), to="read")) as store:
            deque(store.entries(), maxlen=0)
    except BatonError:
        return False
    return True


def _children(session_id: str) -> list[str]:
    children = []
    for path in sessions_folder().glob("*.db"):
        try:
            with closing(Store(path, to="peek")) as store:
                if store.header.parent == session_id:
                    children.append(store.header.id)
        except BatonError:
            continue  # a damaged session needs nothing
    return children
