"""Deleting a session, or what Baton has saved about another agent's log."""

import asyncio
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from baton_ls.agent.snapshots import repository
from baton_ls.brief.masking import mask
from baton_ls.compaction.finished import FinishedWindows
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, home, make_private_folder, unlisted_marker
from baton_ls.host.documents.targets import exports_folder, is_same_file
from baton_ls.host.host import Host
from baton_ls.host.sessions.listing import stored_headers
from baton_ls.host.sessions.opening import names_log
from baton_ls.recall.index import forget_everywhere
from baton_ls.session.entries import Header, Snapshot, ToolResult
from baton_ls.session.store import Store
from baton_ls.session.stored import Session, is_stored, session_path
from baton_ls.text import one_line, when
from baton_ls.thread.links import Links, key_of
from baton_ls.thread.members import open_log
from baton_ls.thread.records import record_at
from baton_ls.thread.watch import watch_file

_OUTPUTS = "output-e*.txt"


async def delete_session(host: Host, session_id: str) -> str:
    """Deletes a session, or what Baton saved about another agent's log. Returns what to tell the user."""
    if not is_stored(session_id) and names_log(session_id):
        return await asyncio.to_thread(_forget_log, Path(session_id))
    await asyncio.to_thread(require_unneeded, session_id)
    async with host.opening:
        if live := host.sessions.get(session_id):
            await live.aclose()
        if not live or is_stored(session_id):
            await asyncio.to_thread(_delete, session_id)
    return f"Deleted session {session_id}"


def require_unneeded(session_id: str) -> None:
    """Raises if a later Baton session continues from this one, and can still read it. It blocks."""
    children = _children(session_id) if is_stored(session_id) else []
    if children and _is_readable(session_id):
        child, title = children[0], one_line(mask(children[0].title), 60)
        raise BatonError(
            f"The later session “{title}”, begun {when(child.created)}, needs this session. "
            f"Delete the later one first: its id is {child.id}"
        )


def _delete(session_id: str) -> None:
    """Deletes a session, and the unlisted copy of its source log that format 2 kept."""
    parent = next((each.parent for each in stored_headers() if each.id == session_id), "")
    # Earlier versions exported into the session's own folder, and the user may have written in that file.
    if is_stored(session_id) and (export := artifacts_folder(session_id) / "session.md").exists():
        make_private_folder(exports_folder())
        shutil.copy2(export, exports_folder() / f"session-{session_id}.md")
    inherited = _inherited(without=session_id)
    outputs = artifacts_folder(session_id).glob(_OUTPUTS)
    Session.delete(session_id, keep={each for each in outputs if _is_inherited(each, inherited)})
    forget_everywhere(session_id)
    if is_stored(parent) and unlisted_marker(parent).exists() and not _children(parent):
        Session.delete(parent)
        forget_everywhere(parent)
    try:
        _sweep(inherited)
    except (BatonError, OSError) as error:
        raise BatonError(
            f"Session {session_id} is deleted, but {error}. The next delete tries again to remove them"
        ) from error


def _inherited(without: str) -> set[str]:
    """Returns the snapshots and saved outputs that forks name, and the origin of each unreadable fork."""
    named: set[str] = set()
    for header in stored_headers():
        if header.forked_from and header.id != without:
            try:
                with closing(Store(session_path(header.id), to="read")) as store:
                    named.update(each.commit for each in store.of_type(Snapshot, rewound=True))
                    named.update(each.saved_output for each in store.of_type(ToolResult, rewound=True))
            except BatonError:
                named.add(header.forked_from)
    return named


def _is_inherited(output: Path, inherited: set[str]) -> bool:
    return bool({str(output), output.parent.name} & inherited)


def _sweep(inherited: set[str]) -> None:
    """Removes the files of deleted sessions that no fork names any more."""
    for output in list(artifacts_folder("").glob(f"*/{_OUTPUTS}")):
        if not (is_stored(output.parent.name) or _is_inherited(output, inherited)):
            output.unlink(missing_ok=True)
            with suppress(OSError):
                output.parent.rmdir()
    repository.sweep(is_stored, inherited)


def _forget_log(path: Path) -> str:
    """Remove what handoffs of another agent's log have left, even when the log itself is gone."""
    records = (record_at("", record) for record in artifacts_folder("").glob("*/*.json"))
    logs = ((each, Path(each.session)) for each in records if each)
    folders = {each.document.parent for each, log in logs if log.is_absolute() and is_same_file(log, path)}
    with suppress(BatonError), open_log(str(path)) as log:
        FinishedWindows(log.header, "").clear()  # of a handoff that never finished
    holders = ", ".join(_holders(path))
    copies = f". To delete its copies, delete these sessions: {holders}" if holders else ""
    if not folders:
        raise BatonError(f"Baton has no document of {path}, and never deletes another agent's log{copies}")
    for folder in folders:
        shutil.rmtree(folder)
        if not Links().of(key := key_of(folder.name)):  # no successor is left for its hook to look for
            Path(watch_file(str(home()), key)).unlink(missing_ok=True)
    return f"Deleted Baton's documents of {path}. The log itself is unchanged{copies}"


def _holders(log: Path) -> Iterator[str]:
    """Yields the listed sessions that hold a copy of the log."""
    for header in stored_headers():
        if header.source and is_same_file(Path(header.source), log):
            holders = _children(header.id) if unlisted_marker(header.id).exists() else [header]
            yield from (each.id for each in holders)


def _is_readable(session_id: str) -> bool:
    try:
        with closing(Store(session_path(session_id), to="read")) as store:
            deque(store.entries(), maxlen=0)
    except BatonError:
        return False
    return True


def _children(session_id: str) -> list[Header]:
    """Returns the Baton sessions that continue from this one.

    An earlier one that work returned to is not one.
    """
    linked = {each.session for each in Links().of(session_id) if each.kind in ("handoff", "task")}
    headers = {each.id: each for each in stored_headers()}
    began = headers[session_id].created if session_id in headers else 0
    return [e for e in headers.values() if e.parent == session_id or (e.id in linked and e.created > began)]
