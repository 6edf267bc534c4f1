"""Making, opening, forking and closing sessions."""

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from baton_ls.errors import BatonError, StoppedError
from baton_ls.home import sessions_folder
from baton_ls.host.events import Notice
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions.streaming import recover
from baton_ls.session.entries import AgentSession, Entry, Grant, Header, Queued, Rewind, Snapshot
from baton_ls.session.store import Store
from baton_ls.session.stored import Session, is_stored
from baton_ls.waiting import finish, uninterrupted, wait_out

if TYPE_CHECKING:
    from baton_ls.host.sessions.importing import Import

_HALF_REWOUND = "A rewind did not finish, and may have changed some files: ask for it again, or undo it"


async def load(
    host: Host, session: str, mode: Literal["write", "read", "fork"] = "write"
) -> tuple[LiveSession, list[Notice]]:
    """Open a Baton session, fork one, or import another agent's log. Returns what to tell the user too."""
    told: list[str] = []
    if is_stored(session) and mode == "fork":
        live = host.adopt(await asyncio.to_thread(fork_session, session))
        told = [f"This is a fork of session {session}. It has its own conversation, and the same files"]
    elif is_stored(session) or not names_log(session):
        live = await open_session(host, session, write=mode == "write")
    else:
        with host.front.progress("Importing…", lambda: importing.cancel()):
            importing = host.start(_import(host, Path(session), mode), on=session)
            await asyncio.wait([importing])
        if importing.cancelled():
            raise StoppedError("Import cancelled")
        live, told = importing.result()
    notices = [*(Notice("info", text) for text in told), *live.warnings(*live.session.notices)]
    if _is_cut_short(live):
        notices.append(Notice("info", "The last turn did not finish: send a message to go on", "retry"))
    if await asyncio.to_thread(_is_half_rewound, live.session.store):
        notices.append(Notice("warning", _HALF_REWOUND))
    return live, notices


async def _import(host: Host, path: Path, mode: str) -> tuple[LiveSession, list[str]]:
    """Returns the session for another agent's log, and what to tell the user.

    A log that is unchanged since it was imported opens that session. A fork is always a new copy.
    """
    log = await asyncio.to_thread(_read, path, host.workspace)
    if mode != "fork" and (earlier := await asyncio.to_thread(log.existing)):
        live = await finish(open_session(host, earlier, write=mode == "write"))
        return live, [f"This log was imported before and has not changed, so this is that session, {earlier}"]
    stop = threading.Event()
    storing = asyncio.create_task(asyncio.to_thread(lambda: (log.store(stop), log.notices)))
    try:
        await asyncio.wait([storing])
    except asyncio.CancelledError:
        stop.set()
    session, notices = await wait_out(storing)
    return host.adopt(session), notices


def _read(path: Path, project: Path) -> "Import":
    from baton_ls.host.sessions.importing import Import  # resuming must not wait for the readers to load

    return Import(path, project)


def _is_cut_short(live: LiveSession) -> bool:
    """Returns whether a reply is due or a message waits, and nothing in the log says why."""
    context = live.session.context
    if live.turns.is_running or live.turns.unfinished or not live.session.writable:
        return False
    is_explained = context.turn_end and context.entries and context.turn_end.id > context.entries[-1].id
    return bool(context.queued) or (context.is_unanswered and not is_explained)


def _is_half_rewound(store: Store) -> bool:
    newest = store.of_type(Snapshot, 1, rewound=True)
    return any(each.restoring and not store.next_of_type(Rewind, each.id) for each in newest)


async def new_session(host: Host, workspace: Path | None = None) -> LiveSession:
    if workspace and not (workspace.is_absolute() and await asyncio.to_thread(os.path.isdir, workspace)):
        raise BatonError(f"Cannot work in {workspace}: give the full path of a folder that exists")
    await asyncio.to_thread(_drop_abandoned)
    header = Header(id="", workspace=str(workspace or host.workspace))
    return host.adopt(await asyncio.to_thread(_create, header))


def _create(header: Header) -> Session:
    from baton_ls.transcripts.project import Project  # resuming does without it

    Project(Path(header.workspace))  # this notes the folder, so that the session follows a rename
    return Session.create(header)


def _drop_abandoned() -> None:
    """Removes the empty sessions of killed processes. Only such a process leaves a write-ahead log."""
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
    """Opens the session, and closes any read-only copy of it, since its writer may have gone on."""
    session = await asyncio.to_thread(_recovered, session_id, write)
    if live := host.sessions.get(session_id):
        await live.aclose()
    return host.adopt(session)


def _recovered(session_id: str, write: bool) -> Session:
    session = Session(session_id, write=write)
    if write:
        with suppress(BatonError, OSError):  # on a full disk it can still be read, and is recovered later
            recover(session)
    return session


async def session_to_read(host: Host, session_id: str) -> LiveSession:
    return host.sessions.get(session_id) or await open_session(host, session_id, write=False)


async def close_session(host: Host, session_id: str) -> None:
    async with host.opening:  # or a load that follows at once would find the session still claimed
        if live := host.sessions.get(session_id):
            await live.aclose()


def fork_session(session_id: str) -> Session:
    """Returns a copy of the session, to go on in while another process holds the original. It blocks."""
    with Session(session_id, write=False) as original:
        header = replace(original.header, created=0, forked_from=session_id, source="", source_stamp="")
        return Session.create(header, _inherited(original))


def _inherited(original: Session) -> Iterator[Entry]:
    # A waiting prompt runs once, in the original; an approval was given to the original alone.
    return (
        entry
        for entry in original.store.entries(rewound=True)
        if not isinstance(entry, Queued | Grant | AgentSession)
    )


def names_log(session: str) -> bool:
    """Returns whether the name reads as a path, and not as the id of a session that is gone."""
    return bool(Path(session).suffix) or Path(session).name != session
