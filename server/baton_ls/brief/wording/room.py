"""Who gets room in a document, and in which order."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

from baton_ls.brief.model import Item, ItemKind, Section

WHOLE = 10**9


class Round(IntEnum):
    """Room is given out in rounds. Within one, the newest goes first."""

    ALWAYS = 0  # even past the budget
    STATE = 1
    WORDS_BEGUN = 2
    NEWEST_TURN = 3
    WORDS = 4
    WORDS_WHOLE = 5
    DECISIONS = 6  # up to here, a default budget may stretch
    QUESTIONS = 7
    FINISHED = 8
    SHARED = 9  # what is left, by weight
    ASIDES = 10  # only while the document is less than half full


@dataclass(frozen=True, slots=True)
class Room:
    """Sizes are bytes of text."""

    sure: tuple[tuple[Round, int], ...] = ()  # how much it gets in which round
    newest: tuple[tuple[Round, int], ...] = ()  # the same, for the newest of its kind
    weight: float = 0  # its share in the last round, which falls with its age
    least: int = 140  # a shorter excerpt says nothing


_LATEST = ((Round.STATE, 300), (Round.NEWEST_TURN, 1200))
ROOM: dict[ItemKind, Room] = {
    "pin": Room(((Round.ALWAYS, WHOLE),)),
    "standing": Room(((Round.ALWAYS, 1500), (Round.FINISHED, WHOLE))),
    "guide": Room(((Round.ALWAYS, 300),)),
    "request": Room(((Round.ALWAYS, WHOLE),)),
    "latest": Room(((Round.STATE, WHOLE),)),
    "effects": Room(((Round.STATE, 300), (Round.NEWEST_TURN, 1500), (Round.WORDS_WHOLE, WHOLE))),
    "rule files": Room(((Round.STATE, WHOLE),)),
    "arrival": Room(((Round.WORDS, WHOLE),)),
    "answered": Room(((Round.QUESTIONS, 280),), newest=_LATEST, weight=10, least=280),
    "decision": Room(((Round.DECISIONS, 1500),), weight=10),
    "failure": Room(((Round.STATE, 300),), weight=5),
    "job": Room(((Round.STATE, 200),), weight=3),
    "repository": Room(((Round.STATE, 80),), weight=0.4),
    "files": Room(((Round.STATE, WHOLE),)),
    "todo": Room(((Round.STATE, 500),), weight=3),
    "skill": Room(((Round.STATE, WHOLE),)),
    "words": Room(((Round.WORDS_BEGUN, 400), (Round.WORDS, 1600), (Round.WORDS_WHOLE, 6000)), weight=10),
    "finished": Room(((Round.FINISHED, 1500),), weight=10),
    "older files": Room(((Round.QUESTIONS, WHOLE),), weight=4),
    "reply": Room(newest=_LATEST, weight=10, least=280),
    "plan": Room(newest=_LATEST, weight=14, least=400),
    "question": Room(newest=_LATEST, weight=1),
    "remark": Room(newest=_LATEST, weight=4, least=300),
    "aside": Room(((Round.ASIDES, 300),)),
    "step": Room(weight=2, least=240),
    "dead end": Room(weight=2, least=200),
    "summary": Room(weight=8, least=400),
    "command": Room(weight=4, least=300),
    "ticket": Room(weight=8, least=400),
    "report": Room(weight=3, least=300),
    "check": Room(newest=((Round.STATE, WHOLE),), weight=2),
    "commit": Room(((Round.STATE, 100),), weight=1),
    "attachment": Room(weight=1, least=300),
    "read": Room(weight=0.5),
}
_GROWTH = 1.3
_MOST_BYTES = 4000  # for each unit of weight. A budget is a limit, and is not filled with dregs
_MISSES = 20  # after so many texts that did not fit, the room is taken to be full
_MARKER = 3  # a bullet and its box


@dataclass(frozen=True, slots=True)
class Offer:
    """An item that a document may take, at any length."""

    item: Item  # without its text
    text: Callable[[int], str]  # at about so many bytes
    size: int = 0  # from which the text is whole
    freshness: float = 1  # from 1 down to 0
    is_newest: bool = False
    is_pasted: bool = False  # too long to have been typed
    about: str = ""  # the whole text that it is taken from, for a focus to be held against


def offer(
    kind: ItemKind,
    section: Section,
    source: int,
    text: str | Callable[[int], str],
    *,
    size: int = 0,
    freshness: float = 1,
    keys: tuple[str, ...] = (),
) -> Offer:
    """Returns the offer of a fact. Unless it has keys of its own, it is known by its kind and source."""
    sources = (source,) if source else ()
    keys = keys or (f"{kind}:{source}",)
    item = Item(id="", section=section, text="", author="fact", kind=kind, sources=sources, keys=keys)
    return Offer(item, (lambda _: text) if isinstance(text, str) else text, size, freshness)


def fit(offers: list[Offer], budget: int, limit: int, measure: Callable[[str], int]) -> dict[int, Item]:
    """Returns the items that fit the budget, by the index of their offer.

    The state and the user's words may fill `limit`, and all else stays within `budget`. But long messages
    leave a share for what came of them, and a larger one for a model's notes, which do not come back.
    """
    reserve = budget // 5
    shares = {Round.QUESTIONS: reserve, Round.FINISHED: budget * 2 // 3, Round.SHARED: reserve}
    written = (each.size for each in offers if each.item.kind in ("decision", "finished"))
    kept_free = dict.fromkeys((Round.WORDS_BEGUN, Round.NEWEST_TURN), min(sum(written) // 2, reserve))
    kept_free |= dict.fromkeys((Round.WORDS, Round.WORDS_WHOLE), reserve)
    queue = [step for at, each in enumerate(offers) if (step := _next_step(at, each, 0))]
    heapq.heapify(queue)
    taken: dict[int, Item] = {}
    costs: dict[int, int] = {}
    spent, spent_on_sure, misses, closed = 0, 0, 0, None
    while queue and misses < _MISSES:
        turn, _, at, size = heapq.heappop(queue)
        if turn == closed:
            continue
        text = offers[at].text(size)
        cost = measure(text.replace("\n", "\n  ")) + _MARKER
        if turn == Round.ASIDES:
            most = budget // 2
        elif turn in shares:
            most = min(max(budget, spent_on_sure + shares[turn]), limit)
        else:
            most = limit - kept_free.get(turn, 0)
        if turn > Round.ALWAYS and spent + cost - costs.get(at, 0) > most:
            misses += turn >= Round.SHARED
            # An older rule must not stay while the later words that took it back are left out.
            closed = turn if turn in (Round.WORDS_BEGUN, Round.DECISIONS, Round.FINISHED) else closed
            continue
        spent += cost - costs.get(at, 0)
        spent_on_sure = spent_on_sure if turn in shares else spent
        taken[at], costs[at] = replace(offers[at].item, text=text), cost
        if size < offers[at].size and (step := _next_step(at, offers[at], size)):
            heapq.heappush(queue, step)
    return dict(sorted(taken.items()))


def _next_step(at: int, offered: Offer, size: int) -> tuple[Round, float, int, int] | None:
    """Returns the round and rank at which the offer next grows, its index, and its new size."""
    room = ROOM[offered.item.kind]
    for turn, sure in room.newest if offered.is_newest else room.sure:
        if sure > size and not (offered.is_pasted and turn == Round.WORDS_WHOLE):
            return turn, -offered.freshness, at, sure
    size = max(int(size * _GROWTH), room.least)
    weight = room.weight * offered.freshness
    if not weight or min(size, offered.size or size) > weight * _MOST_BYTES:
        return None
    return Round.SHARED, size / weight, at, size
