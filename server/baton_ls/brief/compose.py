"""From the facts and what a model wrote to one document within a budget."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.excerpt import inline, shorten
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.render import render
from baton_ls.brief.repo import RepoState
from baton_ls.brief.wording import files, remarks, requests, work
from baton_ls.brief.wording.at_hand import at_hand
from baton_ls.brief.wording.budget import fit
from baton_ls.brief.wording.carried import carried
from baton_ls.brief.wording.next_steps import next_steps, open_question
from baton_ls.brief.wording.offer import KEPT, NEEDED, WRITTEN, Offer, Scene, offer
from baton_ls.session.entries import Layout, Pin
from baton_ls.tokens import count_tokens

_FOLDING: list[Section] = ["decisions", "context", "notes", "done"]  # the last folds first
_BULK = 1500  # characters of a written item that never folds
_COMMON = {"about", "focus", "from", "into", "keep", "next", "only", "that", "them", "this", "what", "with"}
_DEFAULTS = [
    offer("g0", "goal", 0, (KEPT, "No request from the user is on record.")),
    offer("n0", "next", 0, (KEPT, "Check with the user what comes next.")),
]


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
    repo: RepoState | None = None,
    focus: str = "",
    pins: Iterable[Pin] = (),
    kept_from: int = 0,
) -> Composition:
    """It blocks. Entries from `kept_from` on follow the document word for word, so they need no excerpts."""
    scene = Scene(facts, brief, frozenset(re.findall(r"\w[\w./-]{2,}\w", focus.lower())) - _COMMON, repo)
    pinned = [offer(f"p{pin.id}", "constraints", pin.id, (KEPT, pin.text)) for pin in pins]
    offers = [_focused(scene, each) for each in _offers(scene, budget, focus, pinned, kept_from)]
    while True:
        items = fit(_distinct(offers, brief), layout, budget, brief.folded)
        shown = {item.id for item in items}
        folded = {item.id for item in brief.items if item.id not in shown and item.id not in brief.superseded}
        if not folded:
            break
        # A fact that gave way to a folded item has to come back, so fit again.
        kept = tuple(item for item in brief.items if item.id not in folded)
        brief = replace(brief, items=kept, folded=brief.folded + len(folded))
        offers = [each for each in offers if each.item.id not in folded]
    text = render(items, layout)
    return Composition(items, text, brief, count_tokens(text) > budget, _short_summary(scene))


def _offers(scene: Scene, budget: int, focus: str, pins: list[Offer], kept_from: int) -> Iterator[Offer]:
    """In the order that they have within each section."""
    yield from next_steps(scene)
    yield from pins
    yield from _written(scene.brief)
    yield from requests.goal(scene)
    if focus.strip():
        yield offer(
            "g1", "context", 0, (KEPT, f"This document was written with a focus on {inline(focus, 600)}")
        )
    yield from requests.rules(scene)
    yield from work.repository(scene)
    yield from work.plan(scene)
    yield from work.failures(scene)
    yield from work.checks(scene)
    yield from work.refusals(scene)
    yield from requests.history(scene)
    yield from work.commits(scene)
    yield from remarks.decisions(scene)
    yield from remarks.findings(scene)
    yield from remarks.left_off(scene)
    yield from remarks.last_reply(scene)
    yield from work.last_steps(scene)
    yield from work.checklist(scene)
    yield from remarks.reports(scene)
    yield from carried(scene)
    yield from files.files(scene, budget)
    yield from (each for each in at_hand(scene) if not 0 < kept_from <= max(each.item.sources, default=0))


def _written(brief: Brief) -> Iterator[Offer]:
    for age, item in zip(range(len(brief.items), 0, -1), brief.items, strict=True):
        folds = item.section == "done" or (item.section in _FOLDING and item.author == "model")
        rank = WRITTEN + _FOLDING.index(item.section) / 15 + age / (age + 40) * 2 / 3 if folds else KEPT
        short = shorten(item.text, _BULK) if item.author == "model" else item.text
        yield Offer(item, ((rank, short), (max(rank, NEEDED), item.text)))


def _focused(scene: Scene, each: Offer) -> Offer:
    if not scene.is_in_focus(each.forms[-1][1]):
        return each
    return replace(each, forms=tuple((min(rank, max(NEEDED, rank / 4)), form) for rank, form in each.forms))


def _distinct(offers: list[Offer], brief: Brief) -> list[Offer]:
    """Without what the user dismissed or took back, or what a written item or a pin says already."""
    # A superseded request stays, as history.
    gone = {*brief.dismissed, *(name for name in brief.superseded if not name.startswith("u"))}
    offers = [each for each in offers if each.item.id not in gone]
    written: dict[Section, str] = defaultdict(str)
    for each in offers:
        if each.item.author != "fact" or each.item.id.startswith("p"):
            written[each.item.section] += f" {each.forms[0][1]} "
    by_id: dict[str, Offer] = {}
    for each in offers:
        if not (each.said and all(_holds(written[each.item.section], words) for words in each.said)):
            by_id.setdefault(each.item.id, each)
    sections = {each.item.section for each in by_id.values() if each.forms[0][0] == KEPT}
    return [*by_id.values(), *(each for each in _DEFAULTS if each.item.section not in sections)]


def _holds(text: str, words: str) -> bool:
    """As whole words: `a.ts` is not said by `data.ts`, nor by `old/a.ts`."""
    return words in text and bool(re.search(rf"(?<![\w/.-]){re.escape(words)}(?![\w/-]|\.\w)", text))


def _short_summary(scene: Scene) -> str:
    facts = scene.facts
    asked = [request for request in requests.live_requests(scene) if request.stands_alone]
    changed, failures = (
        len(facts.changed_files()),
        [run for run in facts.runs.open_failures() if work.blocks(scene, run)],
    )
    parts = [
        f"{'Answered' if asked[-1].finished else 'Working on'}: {inline(asked[-1].text, 110)}"
        if asked
        else "No task has been asked for.",
        f"{changed or 'No'} file{'s' * (changed != 1)} changed so far.",
    ]
    if failures:
        parts.append(f"{work.command(scene, failures[-1].command)} last failed.")
    elif open_question(scene)[1]:
        parts.append("A question waits for the user.")
    return " ".join(parts)
