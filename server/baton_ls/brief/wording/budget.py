"""Spending the budget: every form of every offer competes by rank, and what never folds goes first."""

import itertools
from dataclasses import replace

from baton_ls.brief.facts.excerpt import clean
from baton_ls.brief.model import Item
from baton_ls.brief.render import render
from baton_ls.brief.wording.offer import KEPT, Offer
from baton_ls.session.entries import Layout
from baton_ls.tokens import count_tokens

_LEFT_OUT = "Older detail was left out for room. Search the whole session with `recall` or `baton recall`."
_FRAME = 60  # tokens of headings and of that line
_MARKER = 5  # tokens of a bullet and its box


def fit(offers: list[Offer], layout: Layout, budget: int, folded: int) -> list[Item]:
    """In the order of the offers. `folded` counts what earlier documents left out."""
    taken = _take(offers, budget - _FRAME)
    while True:
        texts = dict(taken)  # a later, longer form replaces an earlier one
        items = [replace(each.item, text=texts[at]) for at, each in enumerate(offers) if at in texts]
        if folded or len(items) < len(offers):
            items.append(Item(id="z0", section="context", text=_LEFT_OUT, author="fact"))
        at, _ = taken[-1]
        is_last_kept = offers[at].forms[0][0] == KEPT and sum(index == at for index, _ in taken) == 1
        # The costs were estimates, so the rendered text has the last word.
        if is_last_kept or count_tokens(render(items, layout)) <= budget:
            return items
        taken.pop()


def _take(offers: list[Offer], room: int) -> list[tuple[int, str]]:
    """The index of an offer and its text, for each form that fits, best first."""
    queue = []
    for at, each in enumerate(offers):
        ranks = itertools.accumulate((rank for rank, _ in each.forms), max)
        queue += [(rank, at, step) for step, rank in enumerate(ranks)]
    taken: list[tuple[int, str]] = []
    costs: dict[int, int] = {}
    stopped: set[int] = set()
    for rank, at, step in sorted(queue):
        if rank > KEPT and (room < _MARKER or at in stopped):
            continue
        text = clean(offers[at].forms[step][1])
        cost = count_tokens(text.replace("\n", "\n  ")) + _MARKER
        if rank > KEPT and cost - costs.get(at, 0) > room:
            stopped.add(at)
            continue
        room -= cost - costs.get(at, 0)
        costs[at] = cost
        taken.append((at, text))
    return taken
