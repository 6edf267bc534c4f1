"""A document that stands in for a log, such as one that a person wrote, as items of the next document."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from baton_ls.brief.excerpt import clean, inert, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Item, ItemKind, Section
from baton_ls.brief.parse import parse
from baton_ls.brief.render import render
from baton_ls.brief.wording.conversation import excerpts
from baton_ls.brief.wording.quotations import WORKSPACE, read_quotation
from baton_ls.brief.wording.room import Offer, offer
from baton_ls.session.entries import Note

_LASTING: tuple[Section, ...] = ("constraints", "decisions", "done")
_EARLIER = "From an earlier handoff"


def carried(facts: Facts, after: int) -> Iterator[Offer]:
    """Yields the items of the documents that were given after that entry, each once."""
    seen: set[str] = set()
    for note in (note for note in facts.conversation.handoffs if note.id > after):
        items = [item for item in items_of(note) if item.text not in seen]
        seen.update(item.text for item in items)
        yield from _offers(facts, note, items)


def _offers(facts: Facts, note: Note, items: list[Item]) -> Iterator[Offer]:
    """Offers a given handoff's items.

    Once work has gone on, its open items may be stale, so they are only quoted.
    """
    requests, reply = facts.conversation.requests_since(note.id), facts.conversation.turns[-1].reply
    has_gone_on = requests or max(facts.files.last_change, reply.entry if reply else 0) > note.id
    overtaken, quotations = [], []
    for item in items:
        if item.text.startswith(_EARLIER):  # quoted as it is, or each hop would wrap it once more
            quotations.append(read_quotation(item.text).text)
        elif _is_history(item) or (has_gone_on and item.section not in _LASTING):
            overtaken.append(item)
        else:
            kind: ItemKind = "finished" if item.section == "done" else "standing"
            made = offer(kind, item.section, note.id, item.text, keys=item.keys)
            yield replace(made, item=replace(made.item, heading=item.heading, unverified=item.unverified))
    quotations += [render(overtaken, "handoff")] if overtaken else []
    for at, text in enumerate(quotations):
        worded = excerpts(partial(str, text), f"{_EARLIER} ({facts.cite(note.id)})", own_lines=0)
        keys = (f"summary:{note.id}:{at}",)
        made = offer("summary", "conversation", note.id, worded, size=size_of(text), keys=keys)
        yield replace(made, freshness=max(1 / (1 + requests) ** 0.8, 0.4), about=text)


def _is_history(item: Item) -> bool:
    return item.section == "conversation" or item.text.startswith(WORKSPACE)


def items_of(note: Note) -> list[Item]:
    return [
        Item(
            id="",
            section=parsed.section or "context",
            text=inert(parsed.text),
            author="model",
            sources=(note.id,),
            keys=(f"carried:{note.id}:{index}",),
            heading=inert(parsed.own_heading),
            unverified=parsed.unverified,
        )
        for index, parsed in enumerate(parse(clean(note.text)).items)
    ]
