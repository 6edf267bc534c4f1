"""The entry that an id names, whether a document cites it or a search printed it. Everything here blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.recall.hits import parse_id
from baton_ls.recall.listing import every_session, resolve
from baton_ls.session.entries import Entry
from baton_ls.session.log import Log, Transcript
from baton_ls.thread.members import open_log
from baton_ls.thread.thread import Thread, open_thread


class OutsideThreadError(BatonError):
    """The id names a session of this project that is not in the caller's thread."""


@contextmanager
def open_entry(workspace: Path, typed: str, within: str = "") -> Iterator[tuple[Log, list[Entry]]]:
    """Yields the entries that an id names, after a log that holds them.

    A hit's id, such as 3f66afa6:e12, names its session. A document's, such as e12, needs the session `within`
    whose thread it is cited. Given that session, nothing outside its thread can be opened.
    """
    name, number = parse_id(typed)
    with open_thread(within or resolve(workspace, name)) as thread:
        if name and not within and (entry := thread.log.entry(number)):
            yield thread.log, [entry]
            return
        thread.history()
        if name and within:
            ends = {each.member.ref: each.until for each in thread.seated}
            session = name if name in ends else resolve(workspace, name, every_session(workspace))
            if session not in ends:
                raise OutsideThreadError(f"{typed} is outside this session's thread")
            with open_log(session) as log:
                if (entry := log.entry(number)) and entry.time <= ends[session]:
                    yield log, [entry]
                    return
        log, found = cited_in(thread, number)
        if not found:
            raise BatonError("; ".join([f"The session has no entry e{number}", *thread.notices]))
        yield log, found


def cited_in(thread: Thread, cited: int) -> tuple[Log, list[Entry]]:
    """Returns the thread as one log, and the entries that it cites under this id.

    There are two if the session cited one of its own under that id before it was linked.
    """
    log, found = thread.by_id(), [replace(entry, id=cited) for _, entry in thread.find(cited)]
    if found and not log.entry(cited):  # a hosted agent's own record of a turn, which the thread leaves out
        log = Transcript(log.header, [*log.entries(), *found])
    return log, found
