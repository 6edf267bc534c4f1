"""From the facts and what a model wrote to one document within a budget."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from baton_ls.brief.excerpt import clean, inline, shorten, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.likeness import words
from baton_ls.brief.model import Brief, Item, Kind, Section
from baton_ls.brief.render import render
from baton_ls.brief.repo import RepoState
from baton_ls.brief.wording import state
from baton_ls.brief.wording.carried import carried
from baton_ls.brief.wording.conversation import command, conversation
from baton_ls.brief.wording.room import WHOLE, Offer, fit, offer
from baton_ls.session.entries import Layout, Pin
from baton_ls.tokens import count_tokens

_HEADINGS = 70  # tokens, with the line that opens the conversation
_TOKENS_A_FILE = 25  # of the budget, for each changed file that goes before the user's words
_FOCUS = 4  # times the weight
# The sections whose items fold, oldest first. Each counts as newer by this share of all items.
_LASTING: dict[Section, float] = {"done": 0, "notes": 0.1, "context": 0.2, "decisions": 0.8}
_CLOSABLE: tuple[Kind, ...] = ("failure", "job", "todo")
_OPENING = "Oldest first; later words win. Search what was left out with `recall` or `baton recall`."
_WORDS_FOLDED = (
    " {} of the user's messages (from e{} to e{}) did not fit: recall them before you rely on earlier ones."
)


@dataclass(frozen=True, slots=True)
class Composition:
    items: list[Item]
    text: str
    brief: Brief  # without the items that folded
    over_budget: bool  # what never folds does not fit
    short_summary: str


def compose(
    facts: Facts,
    brief: Brief,
    *,
    layout: Layout,
    budget: int,
    limit: int = 0,
    repo: RepoState | None = None,
    focus: str = "",
    pins: Iterable[Pin] = (),
    kept: Container[int] = (),
) -> Composition:
    """The user's words may stretch `budget` to `limit`. The `kept` entries follow the document. It blocks."""
    limit = max(limit, budget)
    offers = [offer("pin", "constraints", pin.id, clean(pin.text)) for pin in pins]
    offers += _offers(facts, brief, repo, focus, budget, kept)
    spare, masker = _HEADINGS, None
    while True:
        taken = fit(offers, budget - spare, limit - spare, count_tokens)
        items = _finished(offers, taken, brief)
        masker = masker or facts.masker_for(render(items, layout))
        items = [replace(item, text=masker.mask(item.text)) for item in items]
        text = render(items, layout)
        # Each item was counted alone, so the whole text has the last word.
        excess = count_tokens(text) - limit
        if excess <= 0 or spare > limit:
            break
        spare += max(excess, spare // 2)
    shown = {item.id for item in items}
    staying = tuple(replace(item, text=masker.mask(item.text)) for item in brief.items if item.id in shown)
    brief = replace(brief, items=staying, folded=brief.folded + len(brief.items) - len(staying))
    return Composition(items, text, brief, excess > 0, masker.mask(_short_summary(facts)))


def _offers(
    facts: Facts, brief: Brief, repo: RepoState | None, focus: str, budget: int, kept: Container[int]
) -> list[Offer]:
    """In the order that they have within each section."""
    # Where a model has written, code adds only what came after.
    seen = {item.section: brief.covers for item in brief.items if item.author == "model"}
    dismissed = frozenset(brief.dismissed)
    quoted = [*carried(facts, brief.covers), *conversation(facts)]
    offers = [
        *state.next_steps(facts, seen.get("next", 0)),
        *_written(brief),
        *state.goal(facts, seen.get("goal", 0)),
        *state.state(facts, repo, dismissed, budget // _TOKENS_A_FILE),
        *quoted,
    ]
    offers = [each for each in offers if dismissed.isdisjoint(each.item.keys)]
    offers = [shown for each in offers if (shown := beside(kept, each))]
    if focus.strip():
        stated = offer(
            "guide", "context", 0, f"This document was written with a focus on {inline(focus, 600)}"
        )
        offers = [stated, *map(partial(_focused, words(focus)), offers)]
    sections = {each.item.section for each in offers}
    stand_ins = (each for each in _stand_ins(facts, kept) if each.item.section not in sections)
    return offers + [each for each in stand_ins if dismissed.isdisjoint(each.item.keys)]


def for_writer(facts: Facts, brief: Brief, budget: int, words_until: int) -> list[Item]:
    """What a model is shown: the items that it may correct or close, and the user's words to cite."""
    stated = (each for each in state.state(facts, None, frozenset(), 0) if each.item.kind in _CLOSABLE)
    said = (
        each
        for each in conversation(facts)
        if each.item.kind == "words" and each.item.sources[0] <= words_until
    )
    dismissed = frozenset(brief.dismissed)
    offers = [replace(each, size=0) for each in [*stated, *said] if dismissed.isdisjoint(each.item.keys)]
    # Its own items go first, since it cannot close one that it does not see.
    own = list(fit(list(_written(brief)), budget * 5 // 6, budget * 5 // 6, count_tokens).values())
    left = max(budget - sum(count_tokens(item.text) + 4 for item in own), budget // 6)
    return _numbered([*own, *fit(offers, left, left, count_tokens).values()])


def repeats(item: Item, kept: Container[int]) -> bool:
    """Whether an item only says again what one of these entries does."""
    is_copy = item.section in ("conversation", "goal") or item.kind in ("todo", "read")
    return item.author == "fact" and is_copy and any(source in kept for source in item.sources)


def beside(kept: Container[int], offered: Offer) -> Offer | None:
    """Nothing repeats an entry that the reader still has. A failure in one is stated without its errors."""
    if offered.item.kind == "failure" and offered.item.sources[0] in kept:
        return replace(offered, text=lambda _: offered.text(0), size=0)
    return None if repeats(offered.item, kept) else offered


def _written(brief: Brief) -> Iterator[Offer]:
    for at, item in enumerate(brief.items, 1):
        folds = item.author == "model" and item.section in _LASTING
        kind: Kind = "finished" if folds or item.section == "done" else "standing"
        freshness = _LASTING.get(item.section, 0) + at / len(brief.items)
        text = partial(_shortened, item)
        yield Offer(replace(item, kind=kind), text, size_of(item.text), freshness)


def _shortened(item: Item, size: int) -> str:
    return shorten(item.text, size if item.author == "model" else WHOLE)


def _focused(focus: frozenset[str], offered: Offer) -> Offer:
    if (
        offered.item.kind == "words"
        or offered.freshness < 0.02
        or focus.isdisjoint(words(offered.text(2000)))
    ):
        return offered
    return replace(offered, freshness=offered.freshness * _FOCUS)


def _stand_ins(facts: Facts, kept: Container[int]) -> Iterator[Offer]:
    """Every document has a goal and a next step. These say that code knows of none."""
    turn = facts.conversation.turns[-1]
    if not turn.request and facts.conversation.handoff:
        goal = "Go on with the work of the earlier handoff. The user has asked for nothing since."
    elif not turn.request:
        goal = "No request from the user is on record."
    elif turn.request.entry in kept:
        goal = "The user's newest request is in the messages that follow."
    else:
        answered = f", answered in e{turn.reply.entry}" if turn.reply else ""
        goal = (
            f"The user's newest request (e{turn.request.entry}{answered}): {inline(turn.request.text, 300)}"
        )
    source = turn.request.entry if turn.request else 0
    yield offer("guide", "goal", source, goal, keys=(f"request:{source}",))
    step = (
        "See what the last reply offers or asks, and wait for the user."
        if turn.reply
        else "Go on from where the conversation ends."
    )
    yield offer("guide", "next", 0, step, keys=(f"step:{source}",))


def _finished(offers: list[Offer], taken: dict[int, Item], brief: Brief) -> list[Item]:
    """With the conversation in order under its opening line, and with an id for each fact."""
    done = " ".join(item.text for item in taken.values() if item.section == "done" and item.author != "fact")
    items = [item for item in taken.values() if item.section != "conversation" and not _is_told(item, done)]
    quoted = [item for item in taken.values() if item.section == "conversation"]
    quoted.sort(key=lambda item: (item.sources[:1], item.author == "user"))
    folded = sorted(
        each.item.sources[0]
        for at, each in enumerate(offers)
        if each.item.kind == "words" and at not in taken
    )
    if (quoted or brief.folded or len(taken) < len(offers)) and "opening" not in brief.dismissed:
        text = _OPENING + (_WORDS_FOLDED.format(len(folded), folded[0], folded[-1]) if folded else "")
        items.append(
            Item(id="", section="conversation", text=text, author="fact", kind="guide", keys=("opening",))
        )
    return _numbered(items + quoted)


def _is_told(item: Item, done: str) -> bool:
    """Whether a model's finished items already name each file that this one lists as changed."""
    paths = [key.split(":", 2)[2] for key in item.keys if key.startswith("file:")]
    is_plain = item.text.count("`") == 2 * len(paths) and item.text.startswith("Changed `")
    return is_plain and all(f"`{path}`" in done for path in paths)


def _numbered(items: list[Item]) -> list[Item]:
    return [item if item.id else replace(item, id=f"f{at}") for at, item in enumerate(items, 1)]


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
