"""What can be read of a session, whether Baton stores it or another agent wrote it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from baton_ls.session.context import Context, Visible
from baton_ls.session.entries import Entry, Header, entry_text
from baton_ls.session.messages import measure

_LARGEST_WINDOW = 1_000_000  # tokens


class Log(Protocol):
    @property
    def header(self) -> Header: ...

    @property
    def context(self) -> Context: ...

    @property
    def notices(self) -> list[str]:
        """What could not be read, and what the reader chose."""

    def entries(self, after: int = 0, *, holding: Collection[str] = ()) -> Iterator[Entry]:
        """Yields the log's own entries in order. It blocks, so use a thread.

        With `holding`, it may skip entries that contain none of these words, where that is faster.
        """

    def entry(self, entry_id: int) -> Entry | None: ...


@dataclass
class Transcript:
    """A log held in memory. Its entries are numbered from 1, and their tokens are not counted."""

    header: Header
    records: list[Entry]
    notices: list[str] = field(default_factory=list)

    @cached_property
    def context(self) -> Context:
        """The live part of the log. The first use counts its tokens, and blocks."""
        live = Context.of(self.records)
        return replace(
            live,
            entries=list(_counted(reversed(live.entries)))[::-1],
            compaction=live.compaction and replace(live.compaction, tokens=measure(live.compaction)),
        )

    def entries(self, after: int = 0, *, holding: Collection[str] = ()) -> Iterator[Entry]:
        return iter(self.records[after:])

    def entry(self, entry_id: int) -> Entry | None:
        return self._by_id.get(entry_id)

    @cached_property
    def _by_id(self) -> dict[int, Entry]:
        return {entry.id: entry for entry in self.records}


def _counted(newest_first: Iterable[Visible]) -> Iterator[Visible]:
    """Yields the entries with their tokens. What lies further back than a model can see is estimated."""
    tokens = characters = 0
    for entry in newest_first:
        size = len(entry_text(entry)) + 1
        if tokens < _LARGEST_WINDOW:
            entry = replace(entry, tokens=measure(entry))
            tokens, characters = tokens + entry.tokens, characters + size
            yield entry
        else:
            yield replace(entry, tokens=size * tokens // characters + 1)
