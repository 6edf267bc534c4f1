"""The entry that an id names, whether a document cites it or a search gave it. Everything here blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.recall.hits import parse_id
from baton_ls.recall.listing import every_session, resolve
from baton_ls.session.entries import Entry
from baton_ls.session.log import Log
from baton_ls.thread.members import open_log
from baton_ls.thread.thread import open_thread


@contextmanager
def open_entry(workspace: Path, typed: str, thread: str = "") -> Iterator[tuple[Log, list[Entry]]]:
    """With the log that holds it. Given the `thread` of a session, nothing outside that can be opened.

    A plain e12 may name two entries, if the session cited its own under that id before it was linked.
    """
    name, number = parse_id(typed)
    if not (name or thread):
        raise BatonError(f"Name the session too, as in 3f66afa6:e{number}", remedy="choose_session")
    if not thread:
        with open_log(resolve(workspace, name)) as log:
            if not (entry := log.entry(number)):
                raise BatonError(f"There is no entry {typed}")
            yield log, [entry]
        return
    with open_thread(thread) as opened:
        if name:
            opened.history()
            members = {each.member.ref: each for each in opened.seated}
            session = name if name in members else resolve(workspace, name, every_session(workspace))
            if session not in members:
                raise BatonError(f"{typed} is outside this thread: name its session as well")
            with open_log(session) as log:
                if (entry := log.entry(number)) and entry.time <= members[session].until:
                    yield log, [entry]
                    return
        elif found := opened.find(number):
            yield opened.by_id(), [entry for _, entry in found]
            return
        raise BatonError(
            "; ".join([f"The session has no entry {typed if name else f'e{number}'}", *opened.notices])
        )
