"""The thread of one session: who belongs to it, and the history that they make. Everything here blocks."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.brief.edits import joined
from baton_ls.brief.history import SEAT, History
from baton_ls.brief.model import Brief
from baton_ls.errors import BatonError
from baton_ls.session.edits import edited
from baton_ls.session.entries import Compaction, Entry, Note, Pin, Unpin, UserMessage
from baton_ls.session.log import Log, Transcript
from baton_ls.session.stored import Session, is_stored
from baton_ls.thread.given import SIGNS
from baton_ls.thread.links import Link, Links
from baton_ls.thread.members import Handoff, Member, open_log, stamp_of
from baton_ls.thread.records import DocumentRecord, records_of
from baton_ls.thread.successors import Search
from baton_ls.thread.timeline import Placed, Seated, timeline


class Thread:
    """Keep one for as long as a session is open: it reads again only the logs that have changed."""

    def __init__(self, log: Log, ref: str = "") -> None:
        """Without a `ref` the log is known by no name, so no link to it is stored or looked for."""
        self.log = log
        self.ref = log.id if isinstance(log, Session) else ref and str(Path(ref).absolute())
        self.seated: list[Seated] = []  # the session itself is the first
        self.placed: list[Placed] = []  # empty while the history is the session's own log as it stands
        self.records: list[DocumentRecord] = []  # of the documents that were made of its members
        self.lost: dict[str, str] = {}  # for each member that cannot be read whole, what to tell the user
        self._history = History(log)
        self._members: dict[str, Member] = {}
        self._own: list[Entry] | None = None  # a Baton session's entries, once they have to be merged
        self._read_to = 0
        self._search = Search()
        self._lock = threading.Lock()

    @property
    def notices(self) -> list[str]:
        return [*self.log.notices, *self.lost.values()]

    @property
    def edited(self) -> list[int]:
        """The cited ids of the entries that the user has changed in a document, as of the last `history`."""
        edits = self._history.brief.edits
        return [each.cited for each in self.placed if edited(each.entry, edits) is not each.entry]

    def history(self) -> History:
        """Returns the thread's history as it is now."""
        with self._lock:
            links = Links()
            self._gather(links, self._itself())
            own = self.seated[0]
            briefs = [each for seated in self.seated for each in _briefs(seated)]
            briefs += ((each.time, Brief.load(each.brief)) for each in self.records if each.accepted)
            briefs.sort(key=lambda each: each[0])
            brief = joined([brief for _, brief in briefs])
            is_plain = len(self.seated) == 1 and not (own.seat or brief.edits)
            if is_plain and (not own.member.entries or _is_unchanged(own.member, self.log)):
                self.placed = []
                history = self._history if not self._history.ids else History(self.log)
                history.pins = self.log.context.pins if isinstance(self.log, Session) else []
            else:
                self.seated[0] = replace(own, member=self._itself(whole=True))
                history = self._merged(timeline(self.seated, links.all, links.seats(own.member.key)), brief)
            history.brief, self._history = brief, history
            history.rule_files = [path for each in self.seated for path in each.member.header.rule_files]
            return history

    def find(self, cited: int) -> list[tuple[str, Entry]]:
        """Returns the unedited entry that an id names and its session's ref, as of the last `history`.

        There are two if the session cited its own entries under that id before it was linked.
        """
        if not self.seated:
            self.history()
        own, *others = self.seated
        placed = (each for each in self.placed if each.cited == cited)
        # What a document stands in for is in no log.
        found = [("", e.entry) for e in placed if not e.owner or isinstance(e.entry, Note)]
        for other in (each for each in others if each.seat == cited // SEAT):
            entries = (each for each in other.member.entries if not isinstance(each, Handoff))
            known = (each for each in entries if each.id < other.below and each.time <= other.until)
            found += ((other.member.ref, each) for each in known if other.cited(each.id) == cited)
        if cited // SEAT == own.seat:
            entry_id = cited % SEAT + self.log.header.first_id // SEAT * SEAT
        else:
            joined_at = next((each.given.id for each in own.member.handoffs), 0)
            spoke = any(
                isinstance(e, UserMessage) and e.id < joined_at for e in own.member.entries[:joined_at]
            )
            is_own = isinstance(self.log, Session) or not self.placed or (spoke and cited < joined_at)
            entry_id = cited if is_own else 0
        entry = self.log.entry(entry_id)
        return [(self.ref, entry), *found[-1:]] if entry else found[-1:]

    def by_id(self) -> Log:
        """Returns the entries of the last `history`, unedited and under their cited ids."""
        entries = [replace(each.entry, id=each.cited) for each in self.placed if each.cited]
        return Transcript(self.log.header, entries) if self.placed else self.log

    def whole(self) -> Log:
        """Returns the log to export: a Baton session's own, after what its thread had before it began."""
        self.history()
        own = self.seated[0]
        start = next((at for at, each in enumerate(self.placed) if each.owner is own), len(self.placed))
        earlier = [
            replace(each.entry, id=each.cited)
            for each in self.placed[:start]
            if each.owner and each.cited and not isinstance(each.entry, Compaction)
        ]
        if not (earlier and isinstance(self.log, Session)):
            return self.log
        return Transcript(self.log.header, [*earlier, *self.log.entries()], self.notices)

    def _itself(self, *, whole: bool = False) -> Member:
        """Returns this session as a member.

        Its entries stay on disk unless they must be merged or filtered.
        """
        log = self.log
        if not isinstance(log, Session):
            if "" not in self._members:
                self._members[""] = Member.of(log, self.ref)
            return self._members[""]
        context = log.context
        if self._own is not None and context.rewound_at <= self._read_to:
            self._own += log.entries(self._own[-1].id if self._own else 0)
        elif self._own is not None or whole or log.store.holds_any(SIGNS, self._read_to):
            self._own = list(log.entries())
        self._read_to = context.last_id
        return Member.of(log, self.ref, self._own or ())

    def _gather(self, links: Links, own: Member) -> None:
        """Follow the links from the session, as far as each kind of link reaches."""
        found: dict[str, tuple[Member | None, float, float]] = {}
        waiting = [(own.key, self.ref, math.inf, math.inf)]
        self.records, self.lost, self._search = [], {}, Search()
        self._members[own.key] = own
        while waiting:
            key, ref, until, below = waiting.pop(0)
            if key in found and found[key][1] >= until:
                continue
            member = own if key == own.key else self._member(key, ref)
            found[key] = member, until, below
            if member:
                self._note_links(links, member, until)
            for link in (link for link in links.of(key) if link.time <= until):
                receiver = member if link.session == key else None
                if link.session != key and link.ref and link.kind in ("handoff", "hosted"):
                    if _holds(link, self._member(link.session, link.ref), links):
                        waiting.append((link.session, link.ref, until, math.inf))
                elif link.session == key and link.source_ref and _holds(link, receiver, links):
                    ends = until if link.kind in ("handoff", "hosted") else link.time
                    first = min(below, member.header.first_id) if member and link.kind == "copy" else math.inf
                    waiting.append((link.source, link.source_ref, ends, first))
        seats = links.seats(own.key)
        self.seated = [Seated(each, seats[key], *ends) for key, (each, *ends) in found.items() if each]
        self.lost = {key: notice for key, notice in self.lost.items() if key in found}
        for member in (each.member for each in self.seated[1:]):
            if any(
                0 < member.last_id < link.reach for link in links.of(member.key) if link.source == member.key
            ):
                self.lost[member.key] = f"{member.ref} was rewound or cut short after its handoff"

    def _note_links(self, links: Links, member: Member, until: float) -> None:
        header, store = member.header, bool(self.ref)
        this = Link(session=member.key, ref=member.ref, source="", source_ref="", time=header.created)
        if header.forked_from and links.of(header.forked_from):
            links.add(replace(this, kind="copy", source=header.forked_from, source_ref=header.forked_from))
        if header.parent:
            links.add(replace(this, kind="copy", source=header.parent, source_ref=header.parent))
        for link in links.of(member.key):
            if (
                link.session == member.key and not link.ref
            ):  # a hosted agent's own log, met for the first time
                links.add(replace(link, ref=member.ref), store=store)
        if member.ref == self.ref and isinstance(self.log, Session):
            for each in self.log.context.agent_sessions:
                links.add(hosted_link(each.remote_id, self.ref))
        for link in _given_links(member, links):
            links.add(link, store=store)
        if store and (records := list(records_of(header))):
            self.records += (each for each in records if each.time <= until)
            known = {each.ref for each in self._members.values()}
            since = min(record.time for record in records)
            for other in self._search.successors(records[0].workspace or header.workspace, since, known):
                self._members.setdefault(other.key, other)
                for link in _given_links(other, links):
                    links.add(link)

    def _member(self, key: str, ref: str) -> Member | None:
        known = self._members.get(key)
        if known and (known.ref == self.ref or known.stamp == stamp_of(known.ref)):
            return known
        if not is_stored(ref) and not os.path.exists(ref.partition("#")[0]) and Path(ref).is_absolute():  # noqa: PTH110
            ref = self._search.moved(key, self.log.header.workspace) or ref
        try:
            self._members[key] = Member.read(ref)
        except BatonError as error:
            self._members.pop(key, None)
            cause = getattr(error, "cause", "") or "it is gone or unreadable"
            self.lost[key] = (
                f"This work also went through {ref}, which is known only from its handoff: {cause}"
            )
        return self._members.get(key)

    def _merged(self, placed: list[Placed], brief: Brief) -> History:
        """Returns the history of these entries. It is the last one, grown, if they only add to its end."""
        history, ids, known = self._history, [each.cited for each in placed], len(self.placed)
        is_longer = known and [e.entry for e in self.placed] == [e.entry for e in placed[:known]]
        if not (is_longer and history.ids == ids[:known] and history.brief.edits == brief.edits):
            history, known = History(Transcript(self.log.header, []), self.seated[0].seat), 0
        entries = list(history.log.entries())
        for position, each in enumerate(placed[known:], known + 1):
            entries.append(entry := replace(edited(each.entry, brief.edits), id=position))
            if isinstance(entry, Compaction) and each.owner:
                kept = range(each.owner.cited(entry.first_kept_id), each.cited + 1)
                entry.first_kept_id = next(at for at, cited in enumerate(ids, 1) if cited in kept)
        history.grow(Transcript(self.log.header, entries), ids)
        history.pins, self.placed = _pins(placed), placed
        return history


@contextmanager
def open_thread(ref: str) -> Iterator[Thread]:
    """Opens the thread of a Baton session's id or any agent's log, for reading."""
    with open_log(ref) as log:
        yield Thread(log, ref)


def hosted_link(remote_id: str, session: str) -> Link:
    """Returns the link from a hosted agent's own log to its Baton session.

    The log's path is not yet known.
    """
    return Link(session=remote_id, ref="", source=session, source_ref=session, kind="hosted")


def _given_links(member: Member, links: Links) -> list[Link]:
    """Returns the links from handoffs given to this session, but not those copied from its original."""
    copies = [link for link in links.of(member.key) if link.session == member.key and link.kind == "copy"]
    since = max((link.time for link in copies), default=0)
    given = (each.link for each in member.handoffs if each.given.time >= since)
    return [link for link in given if link and link.source != member.key]


def _holds(link: Link, receiver: Member | None, links: Links) -> bool:
    """Returns whether the link still holds. It ends when the prompt that made it is rewound."""
    if not receiver or link.kind in ("copy", "hosted"):
        return True
    return any(each.name == link.name for each in _given_links(receiver, links))


def _is_unchanged(member: Member, log: Log) -> bool:
    return isinstance(log, Transcript) and member.entries == log.records


def _briefs(seated: Seated) -> Iterator[tuple[float, Brief]]:
    """Yields what was written or edited in this session, and in the documents that it was given."""
    member = seated.member
    for handoff in (each for each in member.handoffs if each.time <= seated.until):
        with suppress(BatonError):  # a text that is too long to be a document
            yield handoff.time, handoff.brief(member.header)
    if member.brief and member.briefed_at <= seated.until and seated.below > member.header.first_id:
        yield member.briefed_at, Brief.load(member.brief)


def _pins(placed: list[Placed]) -> list[Pin]:
    """Returns the pins in force. A continuation has its own copy of each, so a pin is known by its text."""
    texts: dict[int, str] = {}
    pins: dict[str, Pin] = {}
    for _, cited, entry, owner in placed:
        if isinstance(entry, Pin):
            texts[cited], pins[entry.text] = entry.text, replace(entry, id=cited)
        elif isinstance(entry, Unpin) and owner:
            pins.pop(texts.get(owner.cited(entry.pin_id), ""), None)
    return list(pins.values())
