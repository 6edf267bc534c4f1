"""Making, importing, opening, forking and deleting sessions."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.host.host import Host
from baton_ls.host.live import LiveSession
from baton_ls.session.entries import Entry, Grant, Header, Queued
from baton_ls.session.store import Store
from baton_ls.session.stored import Session, is_stored


async def new_session(host: Host) -> LiveSession:
    return adopt(host, await asyncio.to_thread(Session.create, Header(id="", workspace=str(host.workspace))))


async def open_session(host: Host, session_id: str, *, write: bool = True) -> LiveSession:
    if (live := host.sessions.get(session_id)) and live.session.writable:
        return live
    async with host.opening:
        live = host.sessions.get(session_id)
        if live and live.session.writable:
            return live
        # A reader's copy is opened afresh, since the writer may have gone on.
        session = await asyncio.to_thread(Session, session_id, write=write)
        if live:
            await live.aclose()
        return adopt(host, session)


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
    return (entry for entry in original.store.entries() if not isinstance(entry, Queued | Grant))


async def delete_session(host: Host, session_id: str) -> None:
    if children := await asyncio.to_thread(_children, session_id):
        raise BatonError(
            f"Session {children[0]} continues from {session_id} and needs it: delete that one first"
        )
    if live := host.sessions.get(session_id):
        await live.aclose()
    if not live or is_stored(session_id):
        await asyncio.to_thread(Session.delete, session_id)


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
