"""Merging the logs of a thread into one run of entries: in order of time, whole turns together, each once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from baton_ls.brief.history import SEAT
from baton_ls.brief.masking import MASK
from baton_ls.renames import present_name
from baton_ls.session.entries import (
    Arrival,
    AssistantMessage,
    Briefing,
    Compaction,
    Entry,
    Message,
    Moved,
    Note,
    Rewind,
    ToolResult,
    Undo,
    UserMessage,
    entry_text,
)
from baton_ls.thread.links import Link
from baton_ls.thread.members import Handoff, Member
from baton_ls.thread.stand_in import stand_in

_TICK = 1e-6  # seconds between entries that have no time, or the same one
_SENDING = 300  # seconds from Baton's record of a prompt to the agent's, which may have to start first


@dataclass(frozen=True, slots=True)
class Seated:
    """A member, and how much of it belongs to the thread."""

    member: Member
    seat: int
    until: float = math.inf  # a side task or a copy knows its origin only up to a time
    below: float = math.inf  # a copy has the entries from this id on itself

    def cited(self, entry_id: int) -> int:
        return self.seat * SEAT + entry_id % SEAT


class Placed(NamedTuple):
    when: float
    cited: int  # 0 for an entry that no log holds
    entry: Entry
    owner: Seated | None  # None for what a document stands in for


def timeline(seated: Sequence[Seated], links: Sequence[Link], seats: dict[str, int]) -> list[Placed]:
    """Merges the members' entries into one history, which is that of the first member."""
    turns: list[list[Placed]] = []
    lost: list[tuple[Handoff, list[Entry]]] = []
    present = {each.member.key for each in seated}

    def taken(handoff: Handoff, by: Seated) -> list[Entry]:
        entries, quoted = _in_place_of(handoff, by, present)
        lost.extend([(handoff, quoted)] if quoted else [])
        return entries

    for at, each in enumerate(seated):
        entries = each.member.entries[_shared_start(each.member, seated[:at]) :]
        own = list(_turns(each, entries, [link for link in links if link.source == each.member.key], taken))
        hosts = {link.source for link in links if link.kind == "hosted" and link.session == each.member.key}
        for host in (other.member for other in seated if other.member.key in hosts):
            own = _not_hosted(own, host)
        turns += own
    turns += list(_stood_in(lost, turns, seats)) if lost else []
    turns.sort(key=lambda turn: turn[0].when)
    return list(_with_arrivals(turns))


def _turns(
    seated: Seated,
    entries: Sequence[Entry | Handoff],
    handed: list[Link],
    taken: Callable[[Handoff, Seated], list[Entry]],
) -> Iterator[list[Placed]]:
    turn: list[Placed] = []
    when, has_ended = 0.0, False
    for each in entries:
        if isinstance(each, Handoff):
            when = max(when + _TICK, each.given.time, each.time + _TICK)
            added = taken(each, seated) if each.given.id < seated.below and when <= seated.until else []
        else:
            # In a log without times, what a document had not reached came after it.
            reached = (link.time for link in handed if not each.time and 0 < link.reach < each.id)
            when = max(when + _TICK, each.time, *reached)
            is_batons = isinstance(each, Compaction) and each.by == "baton"
            added = [] if is_batons or isinstance(each, Undo | Rewind | Briefing) else [each]
            if each.id >= seated.below:
                break
        if when > seated.until:
            break
        if turn and (has_ended or isinstance(each, UserMessage | Handoff)):
            yield turn
            turn = []
        has_ended = isinstance(each, AssistantMessage) and each.stop != "tools" and not each.calls
        turn += (Placed(when, entry.id and seated.cited(entry.id), entry, seated) for entry in added)
    if turn:
        yield turn


def _in_place_of(handoff: Handoff, seated: Seated, present: set[str]) -> tuple[list[Entry], list[Entry]]:
    """Returns the entries that replace a given handoff, and the quotations that stand in for a lost log."""
    given, record, link = handoff.given, handoff.record, handoff.link
    items = record.items if record else []
    # Formats 1 and 2 stored no brief with a document, so there the text has to give a model's items.
    facts = (
        given.note.facts if given.note and not record else [each["text"] for each in items if each["is_fact"]]
    )
    quoted, rest = list[Entry](), ""
    if (link.source if link else seated.member.header.parent) not in present:
        quoted, rest = stand_in(handoff.text, [e["text"] for e in items if "item" in e and not e["is_fact"]])
    elif facts and not (record and record.digest):
        rest = stand_in(handoff.text, facts)[1]
    entries: list[Entry] = [Note(id=given.id, time=given.time, kind="handoff", text=rest)] if rest else []
    if record and record.task:
        entries += [Arrival(starts_afresh=True), UserMessage(id=given.id, time=given.time, text=record.task)]
    return entries, quoted


def _stood_in(
    lost: list[tuple[Handoff, list[Entry]]], turns: list[list[Placed]], seats: dict[str, int]
) -> Iterator[list[Placed]]:
    """Yields each quotation that no log has, just before the next in its document that a log has."""
    known: dict[int, list[tuple[str, float]]] = defaultdict(list)
    for each in (each for turn in turns for each in turn if isinstance(each.entry, Message)):
        known[each.entry.id % SEAT].append((_gist(each.entry), each.when))
    present = {each.owner.seat for turn in turns for each in turn[:1] if each.owner}
    for handoff, quoted in sorted(lost, key=lambda each: -each[0].time):
        link, when = handoff.link, handoff.time
        is_local = bool(link and link.source_ref)
        first = seats.get(link.source, 0) * SEAT if link and not is_local else 0
        for entry in reversed(quoted):
            gist, numbered = _gist(entry), known[entry.id % SEAT]
            times = [time for other, time in numbered if other.startswith(gist)]
            when = min([when, *times]) - _TICK
            if not times and not (is_local and entry.id // SEAT in present):
                numbered.append((gist, when))
                yield [Placed(when, first + entry.id, replace(entry, time=handoff.time), None)]


def _gist(entry: Entry) -> str:
    """Returns the entry's first letters. Those of a quotation end at a masked secret."""
    text = entry.said[0].words if isinstance(entry, ToolResult) and entry.said else getattr(entry, "text", "")
    return entry.type + "".join(filter(str.isalnum, text[:200].partition(MASK)[0]))[:24]


def _shared_start(member: Member, earlier: Sequence[Seated]) -> int:
    """Returns how many entries the log shares with an earlier member's, as a fork does."""

    def same(one: Entry | Handoff, other: Entry | Handoff) -> bool:
        if isinstance(one, Handoff) or isinstance(other, Handoff):
            return type(one) is type(other)
        return bool(one.time) and (one.time, entry_text(one)) == (other.time, entry_text(other))

    def shared(other: Member) -> int:
        pairs = list(zip(member.entries, other.entries, strict=False))
        count = next((at for at, pair in enumerate(pairs) if not same(*pair)), len(pairs))
        return count if any(isinstance(each, Message) for each in member.entries[:count]) else 0

    return max((shared(e.member) for e in earlier if math.isinf(e.below)), default=0)


def _not_hosted(turns: list[list[Placed]], host: Member) -> list[list[Placed]]:
    """Returns the turns in a hosted agent's own log that the user ran outside Baton."""
    sent = [each for each in host.entries if isinstance(each, UserMessage | Briefing)]
    prompts = tuple(each.text.strip() for each in sent if isinstance(each, UserMessage))
    kept, is_hosted = [], True
    for turn in turns:
        if isinstance(first := turn[0].entry, UserMessage):
            was_sending = any(-1 < first.time - each.time < _SENDING for each in sent)
            is_hosted = was_sending and first.text.startswith(prompts)
        kept += [] if is_hosted else [turn]
    return kept


def _with_arrivals(turns: list[list[Placed]]) -> Iterator[Placed]:
    """Where the work passes to another session, say so, and where that one works."""
    places: dict[str, Moved] = {}
    last: Seated | None = None
    for turn in turns:
        when, _, _, owner = turn[0]
        if owner:
            header = owner.member.header
            place = places.setdefault(
                header.id, Moved(folder=present_name(header.workspace), branch=header.branch)
            )
            if owner is not last and any(isinstance(each.entry, Message) for each in turn):
                yield Placed(when, 0, Arrival(agent=header.agent), owner)
                yield Placed(when, 0, replace(place), owner)
                last = owner
            for moved in (each.entry for each in turn if isinstance(each.entry, Moved)):
                place.folder, place.branch = moved.folder or place.folder, moved.branch or place.branch
        yield from turn
