"""A document that stands in for a log, such as one that a person wrote, as items of the next document."""

from collections.abc import Iterator
from dataclasses import replace

from baton_ls.brief.excerpt import clean, inert, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Item, Section
from baton_ls.brief.parse import parse
from baton_ls.brief.render import render
from baton_ls.brief.wording.conversation import excerpts
from baton_ls.brief.wording.room import Offer, offer
from baton_ls.session.entries import Note

_LASTING: tuple[Section, ...] = ("constraints", "decisions")


def carried(facts: Facts, note: Note) -> Iterator[Offer]:
    """Once the work has gone on, nothing shows which of its items are still open, so most are only quoted."""
    requests = facts.conversation.requests_since(note.id)
    has_gone_on = requests or facts.files.last_change > note.id
    items = items_of(note)
    overtaken = [
        i for i in items if i.section == "conversation" or (has_gone_on and i.section not in _LASTING)
    ]
    for item in (item for item in items if item not in overtaken):
        made = offer(
            "finished" if item.section == "done" else "standing",
            item.section,
            note.id,
            item.text,
            keys=item.keys,
        )
        yield replace(made, item=replace(made.item, heading=item.heading, unverified=item.unverified))
    if overtaken:
        text, label = render(overtaken, "handoff"), f"From an earlier handoff ({facts.cite(note.id)})"
        made = offer("summary", "conversation", note.id, excerpts(lambda: text, label), size=size_of(text))
        yield replace(made, freshness=max(1 / (1 + requests) ** 0.8, 0.4), about=text)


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
