"""The one way from a history to a text for a reader: a handoff, a summary, or a block beside what it has."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from baton_ls.brief.excerpt import clean, inline, quote, shorten, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.history import History
from baton_ls.brief.layouts import Form
from baton_ls.brief.model import OPEN_WORK, Brief, Item, ItemKind, Section
from baton_ls.brief.render import render
from baton_ls.brief.repo import repo_state
from baton_ls.brief.wording import present, state
from baton_ls.brief.wording.carried import carried
from baton_ls.brief.wording.conversation import command, conversation
from baton_ls.brief.wording.room import WHOLE, Offer, fit, offer
from baton_ls.tokens import count_tokens

_HEADINGS = "## Goal ## Progress ### Done ### In Progress ## Critical Context ### Conversation ## Next Steps"
_FILE_SHARE = 500  # bytes of the budget, for each changed file that goes before the user's words
_MARK = 50  # tokens for the comment that ends a saved handoff
_FOCUS = 3  # what a full match adds to an offer's freshness
# The sections whose items fold, oldest first. Each counts as newer by this share of all items.
_FOLDING: dict[Section, float] = {"done": 0, "notes": 0.1, "context": 0.2, "decisions": 0}
_CLOSABLE: tuple[ItemKind, ...] = ("failure", "job", "todo")
_OPENING = "Oldest first; later words win. Search what was left out with `recall` or `baton recall`."
_WORDS_FOLDED = (
    " {} of the user's messages (from {} to {}) did not fit: recall them before you rely on earlier ones."
)
_LATER_WORDS = "Here follow messages of the user's that you still have. They outrank the words above."
_SHORTEST_QUOTATION = 20  # characters; a summary holds shorter ones by chance
_KEYED_ENTRY = re.compile(r"\A([a-z ]+:)(\d+)(?=:|\Z)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Reader:
    """Whom a text is for. Handoffs, compactions, hooks and hosted agents differ in nothing else."""

    layout: Form
    budget: int
    limit: int = 0  # how far the user's words may stretch the budget
    measure: Callable[[str], int] = count_tokens  # the unit of both
    holds: Callable[[int], bool] = lambda cited: False  # whether it has that entry word for word
    summary: str = ""  # one of its own that it has, which may quote the user
    until: int | None = None  # the position of the last entry to tell it of
    agent: str = ""  # which loads some rule files by itself
    focus: str = ""
    task: str = ""  # a side task, which takes the place of the open work


@dataclass(frozen=True, slots=True)
class Composition:
    items: list[Item]
    text: str  # empty for a block whose reader lacks nothing
    brief: Brief  # without the items that folded
    over_budget: bool  # what never folds does not fit
    short_summary: str


def compose(history: History, reader: Reader, brief: Brief | None = None) -> Composition:
    """Returns the document for a reader. `brief` is what a model has just written, if any. It blocks."""
    brief, layout = brief or history.brief, reader.layout
    if reader.task:
        brief = replace(brief, items=tuple(i for i in brief.items if i.section not in ("goal", *OPEN_WORK)))
    limit, spare, masker = max(reader.limit, reader.budget), reader.measure(_HEADINGS + _OPENING) + 20, None
    limit -= _MARK * (layout == "handoff")
    with history.facts(reader.until) as facts:
        offers = _offers(history, facts, brief, reader)
        while True:
            taken = fit(offers, min(reader.budget, limit) - spare, limit - spare, reader.measure)
            items = _finished(history, facts, offers, taken, brief)
            masker = masker or facts.masker_for(render(items, layout))
            items = [replace(item, text=masker.mask(item.text)) for item in items]
            text = render(items, layout)
            # Each item was counted alone, so the whole text has the last word.
            excess = reader.measure(text) - limit
            if excess <= 0 or spare > limit:
                break
            spare += max(excess, spare // 2)
        short_summary = masker.mask(_short_summary(facts))
    shown = {item.id for item in items}
    staying = tuple(replace(item, text=masker.mask(item.text)) for item in brief.items if item.id in shown)
    brief = replace(brief, items=staying, folded=brief.folded + len(brief.items) - len(staying))
    text = "" if layout == "block" and excess > 0 else text  # an agent cuts or hides what passes its cap
    return Composition(items, text, brief, excess > 0, short_summary)


def for_writer(history: History, brief: Brief, budget: int, words_until: int) -> list[Item]:
    """Returns the items that a model may correct or close, and the user's words up to `words_until`."""
    dismissed = _rekeyed(brief.dismissed, history.position)
    with history.facts() as facts:
        stated = (each for each in state.state(facts, None, frozenset(), 0) if each.item.kind in _CLOSABLE)
        said = (
            e
            for e in conversation(facts)
            if e.item.kind == "words" and e.item.place <= history.position(words_until)
        )
        offers = [
            replace(each, size=0) for each in [*stated, *said] if set(each.item.keys).isdisjoint(dismissed)
        ]
        # Its own items go first, since it cannot close one that it does not see.
        own = list(fit(list(_written(brief, "")), budget * 5 // 6, budget * 5 // 6, count_tokens).values())
        left = max(budget - sum(count_tokens(item.text) + 4 for item in own), budget // 6)
        return _cited(history, [*own, *fit(offers, left, left, count_tokens).values()])


def repeats(item: Item, holds: Callable[[int], bool]) -> bool:
    """Returns whether an item only says again what the reader has in one of its entries."""
    is_copy = item.section in ("conversation", "goal", "in_progress") or item.kind in (
        "todo",
        "read",
        "request",
    )
    return item.author == "fact" and is_copy and item.kind != "job" and any(map(holds, item.sources))


def _offers(history: History, facts: Facts, brief: Brief, reader: Reader) -> list[Offer]:
    """Returns all that the document could hold, in order within each section. Sources are still positions."""
    dismissed = frozenset(_rekeyed(brief.dismissed, history.position))
    covers, quoted_already = history.position(brief.covers), _quoted_in(reader.summary, facts)

    def holds(position: int) -> bool:
        # A change of agent is in no log, and goes with the entry that follows it.
        cited = next(filter(None, map(history.cited, range(position, position + 4))), 0)
        return position in quoted_already or reader.holds(cited)

    bytes_a_unit = 4 if reader.measure is count_tokens else 1
    budget, stretch = reader.budget * bytes_a_unit, max(reader.limit - reader.budget, 0) * bytes_a_unit
    repo = None if reader.layout == "block" else repo_state(facts.workspace)
    unseen = [call for call in facts.conversation.effects if not holds(call.entry)]
    now = list(present.present(facts, budget))
    now += present.effects(facts, unseen, max(budget // 16, stretch // 2))
    # Where a model has written, code adds only what came after.
    written = {item.section for item in brief.items if item.author == "model"}
    now = [
        e for e in now if e.item.place > covers or e.item.section not in written or _is_always_told(e.item)
    ]
    is_dated = any(
        turn.request and turn.request.entry > covers and not holds(turn.request.entry)
        for turn in facts.conversation.turns
    )
    offers = [
        *(each for each in now if each.item.section == "next"),
        *_written(brief, f" (as of e{brief.covers})" if is_dated and covers else ""),
        *(each for each in now if each.item.section != "next" and each.item.kind != "effects"),
        *carried(facts, covers),
        *state.rule_files(facts, history.rule_files, reader.agent),
        *state.state(facts, repo, dismissed, budget // _FILE_SHARE),
        *(each for each in now if each.item.kind == "effects"),  # a long list, which would hide the checks
        *conversation(facts),
    ]
    later = list(_later_words(offers, holds)) if reader.layout == "block" else []
    offers = [
        shown for each in offers if dismissed.isdisjoint(each.item.keys) and (shown := _beside(holds, each))
    ]
    pins = [pin for pin in history.pins if not reader.holds(pin.id)]
    pinned = [offer("pin", "constraints", history.position(pin.id), clean(pin.text)) for pin in pins]
    if reader.layout == "block":
        return pinned + _for_block(offers + later)
    if reader.task:
        offers = [
            each
            for each in offers
            if each.item.section not in ("goal", "next")
            and each.item.kind not in ("guide", "latest", "effects", "todo", "read")
        ]
        offers.append(
            offer("standing", "goal", 0, f"A side task, and the only one:{quote(clean(reader.task))}")
        )
    offers = pinned + _focused(offers, reader.focus or reader.task)
    sections = {each.item.section for each in offers}
    missing = (each for each in _placeholders(facts, reader) if each.item.section not in sections)
    return offers + [each for each in missing if dismissed.isdisjoint(each.item.keys)]


def _is_always_told(item: Item) -> bool:
    return item.kind == "effects" or item.keys[0].startswith("goal:")


def _beside(holds: Callable[[int], bool], offered: Offer) -> Offer | None:
    """Drops an offer that repeats an entry which the reader has. A failure stays, without its errors."""
    if offered.item.kind == "failure" and holds(offered.item.place):
        return replace(offered, text=lambda _: offered.text(0), size=0)
    return None if repeats(offered.item, holds) else offered


def _later_words(offers: list[Offer], holds: Callable[[int], bool]) -> Iterator[Offer]:
    """Yields a marker wherever the reader has later words, so that older ones do not seem the last."""
    places = (each.item.place for each in offers if each.item.kind == "words")
    for told, held in pairwise(places):
        if holds(held) and not holds(told):
            yield offer("arrival", "conversation", held, _LATER_WORDS, keys=(f"later:{held}",))


def _for_block(offers: list[Offer]) -> list[Offer]:
    """Returns the offers for a plugin's block, whose reader knows the task and caps its size."""
    if not any(each.item.section == "conversation" and each.item.author == "fact" for each in offers):
        return []
    told = (
        each
        for each in offers
        if each.item.section not in ("next", "pending")
        and each.item.kind not in ("request", "latest", "read", "repository", "summary")
        and (each.item.author != "model" or each.item.section in ("constraints", "decisions"))
    )
    return [
        replace(e, item=replace(e.item, kind="decision")) if e.item.kind == "standing" else e for e in told
    ]


def _quoted_in(summary: str, facts: Facts) -> set[int]:
    """Returns the positions of the first requests, as far as the reader's summary quotes them exactly.

    Past a request that it lacks, none is left out, or an older order would seem to be the last word.
    """
    text, quoted = " ".join(summary.split()), set()
    for request in (turn.request for turn in facts.conversation.turns if turn.request and text):
        if (said := " ".join(request.text.split())) not in text:
            break
        quoted |= {request.entry} if len(said) >= _SHORTEST_QUOTATION else set()
    return quoted


def _written(brief: Brief, dated: str) -> Iterator[Offer]:
    """Offers what a model or the user wrote. `dated` is added to a model's open work that may be stale."""
    for at, item in enumerate(brief.items, 1):
        folds = item.section == "done" or (item.author == "model" and item.section in _FOLDING)
        kind: ItemKind = (
            "standing" if not folds else "decision" if item.section == "decisions" else "finished"
        )
        after = dated * (item.author == "model" and item.section in OPEN_WORK and "\n" not in item.text)
        freshness = _FOLDING.get(item.section, 0) + at / len(brief.items)
        yield Offer(
            replace(item, kind=kind),
            partial(_shortened, item, after),
            size_of(item.text),
            freshness,
            about=item.text,
        )


def _shortened(item: Item, after: str, size: int) -> str:
    return shorten(item.text, size if item.author == "model" else WHOLE) + after


def _focused(offers: list[Offer], focus: str) -> list[Offer]:
    """Returns the offers with those that answer the focus ranked first, however old they are."""
    if not focus.strip():
        return offers
    from baton_ls.ranking import scores

    found = scores(focus, [each.about for each in offers])
    best = max(found, default=0) or 1
    ranked = [
        # The user's words keep their order, or an old rule could outlast the words that ended it.
        each
        if each.item.kind == "words"
        else replace(each, freshness=each.freshness + _FOCUS * (score / best) ** 3)
        for each, score in zip(offers, found, strict=True)
    ]
    told = (
        f"Room went first to what concerns {inline(focus, 300)}"
        if any(found)
        else f"Nothing that was said concerns {inline(focus, 300)}"
    )
    return [offer("guide", "context", 0, told, keys=("focus",)), *ranked]


def _placeholders(facts: Facts, reader: Reader) -> Iterator[Offer]:
    """Offers a plain goal and next step, since the format requires both even where code knows of none."""
    request = facts.conversation.turns[-1].request
    source = request.entry if request else 0
    if request and request.text:
        goal = "The user's requests are in the messages that follow."
    else:
        goal = (
            "Go on with the earlier handoff." if facts.conversation.handoffs else "No request is on record."
        )
    yield offer("guide", "goal", 0, goal, keys=(f"request:{source}",))
    step = "Go on from the newest message." if request else "Ask the user what to do."
    step = "Do the side task under Goal, and leave the other work alone." if reader.task else step
    yield offer("guide", "next", 0, step, keys=(f"step:{source}",))


def _finished(
    history: History, facts: Facts, offers: list[Offer], taken: dict[int, Item], brief: Brief
) -> list[Item]:
    """Returns the document's items, with the conversation in order under its opening line."""
    done = " ".join(item.text for item in taken.values() if item.section == "done" and item.author != "fact")
    items = [item for item in taken.values() if item.section != "conversation" and not _is_told(item, done)]
    quoted = [item for item in taken.values() if item.section == "conversation"]
    quoted.sort(key=lambda i: (i.place, False) if i.author == "fact" else (history.position(i.place), True))
    left_out = [each.item for at, each in enumerate(offers) if at not in taken]
    if (quoted or brief.folded or left_out) and offers and "opening" not in brief.dismissed:
        text = _OPENING
        if words := [item.place for item in left_out if item.kind == "words"]:
            text += _WORDS_FOLDED.format(len(words), facts.cite(min(words)), facts.cite(max(words)))
        if files := sum(key.startswith("file:") for item in left_out for key in item.keys):
            text += f" Changed files that did not fit under Done: {files}."
        items.append(
            Item(id="", section="conversation", text=text, author="fact", kind="guide", keys=("opening",))
        )
    return _cited(history, items + quoted)


def _is_told(item: Item, done: str) -> bool:
    """Returns whether a model's finished items already name each file that this one lists as changed."""
    paths = [key.split(":", 2)[2] for key in item.keys if key.startswith("file:")]
    is_plain = item.text.count("`") == 2 * len(paths) and item.text.startswith("Changed `")
    return is_plain and all(f"`{path}`" in done for path in paths)


def _cited(history: History, items: list[Item]) -> list[Item]:
    """Returns the items with an id for each fact, and with lasting ids for their sources."""
    return [
        item
        if item.id
        else replace(
            item,
            id=f"f{at}",
            sources=tuple(filter(None, map(history.cited, item.sources))),
            keys=_rekeyed(item.keys, history.cited),
        )
        for at, item in enumerate(items, 1)
    ]


def _rekeyed(keys: tuple[str, ...], convert: Callable[[int], int]) -> tuple[str, ...]:
    """Returns the facts' keys with the entry in each converted, between a position and a cited id."""
    return tuple(_KEYED_ENTRY.sub(lambda key: f"{key[1]}{convert(int(key[2]))}", each) for each in keys)


def _short_summary(facts: Facts) -> str:
    turn, changed = facts.conversation.turns[-1], len(facts.changed_files())
    parts = [
        f"{'Answered' if turn.reply else 'Working on'}: {inline(turn.request.text, 110)}"
        if turn.request
        else "No task has been asked for.",
        f"{changed or 'No'} file{'s' * (changed != 1)} changed so far.",
        *(f"{command(facts, run.command)} last {run.verdict}." for run in facts.runs.failures[-1:]),
    ]
    return " ".join(parts)
