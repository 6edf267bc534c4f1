"""The history that every briefing is made from: all entries of one piece of work, in order of time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Brief
from baton_ls.session.entries import Pin
from baton_ls.session.log import Log

# Each session of a thread has a seat. An entry is cited as its seat times this, plus its number in its log.
SEAT = 1_000_000


class History:
    """In `log`, an entry's id is its position. Documents cite other ids, which last when logs are merged."""

    def __init__(self, log: Log, seat: int = 0) -> None:
        self.log, self.seat = log, seat
        self.brief = Brief()  # what models and the user have written along the thread
        self.pins: list[Pin] = []  # with the ids that are cited
        self.rule_files: list[str] = []  # those that the agents were given
        self.ids: list[int] = []  # the cited id at each position; empty while the two are the same
        self._positions: dict[int, int] = {}
        self._facts = Facts(log.header)
        self._reading = threading.Lock()  # a cancelled draft leaves its thread running

    def grow(self, log: Log, ids: list[int]) -> None:
        """Go on with a log that begins with this one's entries, so that the facts are not read again."""
        self._positions = {cited: position for position, cited in enumerate(ids, 1) if cited}
        self.log, self.ids = log, ids

    def cited(self, position: int) -> int:
        if not self.ids:
            return position
        return self.ids[position - 1] if 0 < position <= len(self.ids) else 0

    def position(self, cited: int) -> int:
        """Returns where the entry with this cited id stands. It is 0 if the history has none."""
        return self._positions.get(cited, 0) if self.ids else cited

    def own(self, entry_id: int) -> int:
        """Returns the id under which an entry of the session itself is cited."""
        return self.seat * SEAT + entry_id % SEAT if self.ids else entry_id

    def reached(self, entry_id: int) -> int:
        """Returns the position of the session's own newest entry up to that id, or 0."""
        if not self.ids:
            return entry_id
        earlier = range(self.own(entry_id), self.seat * SEAT, -1) if entry_id else ()
        return next(filter(None, map(self.position, earlier)), 0)

    def is_own(self, position: int) -> bool:
        return not self.ids or self.cited(position) // SEAT == self.seat

    @contextmanager
    def facts(self, until: int | None = None) -> Iterator[Facts]:
        """Yields the facts up to that position, for one thread at a time.

        Only new entries are read. It blocks.
        """
        with self._reading:
            is_past = until is not None and until < self._facts.last_id
            facts = Facts(self.log.header) if is_past else self._facts
            facts.cited = self.cited
            facts.update(self.log, until)
            yield facts
