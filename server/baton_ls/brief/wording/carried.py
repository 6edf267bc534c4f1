"""The handoff that a session started from, as items of the next document."""

import re
from collections.abc import Iterator
from dataclasses import replace

from baton_ls.brief.excerpt import clean, inert, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Item, Section
from baton_ls.brief.parse import ParsedItem, parse
from baton_ls.brief.render import render
from baton_ls.brief.wording.conversation import USER, excerpts
from baton_ls.brief.wording.room import Offer, offer
from baton_ls.session.entries import Note

_ENTRY_ID = re.compile(r" \((?:earlier session, )?e(?=\d)")
_LASTING: tuple[Section, ...] = ("constraints", "decisions")


def carried(facts: Facts, covers: int) -> Iterator[Offer]:
    """Its quotations go on as they are. So do its items, until a model has taken them over.

    Once the session has gone on, nothing shows what is still open, so then most are only quoted.
    """
    if not (note := facts.conversation.handoff):
        return
    items = items_of(note)
    has_gone_on = facts.conversation.requests_since(note.id) or facts.files.last_change > note.id
    freshness = 1 / (1 + facts.conversation.requests_since(note.id)) ** 0.8
    overtaken = []
    for index, item in enumerate(items):
        keys = item.keys
        if item.section == "conversation":
            is_users = item.text.startswith(USER)
            # Its entry ids are another session's.
            text = _ENTRY_ID.sub(" (earlier session, e", item.text, count=1)
            worth = freshness * (index + 1) / len(items) / 2
            yield offer(
                "words" if is_users else "summary", "conversation", note.id, text, freshness=worth, keys=keys
            )
        elif covers >= note.id:
            continue
        elif has_gone_on and item.section not in _LASTING:
            overtaken.append(item)
        else:
            made = offer(
                "finished" if item.section == "done" else "standing",
                item.section,
                note.id,
                item.text,
                keys=keys,
            )
            yield replace(made, item=replace(made.item, heading=item.heading, unverified=item.unverified))
    if overtaken:
        text = render(overtaken, "handoff")
        label = f"The handoff that this session started from (e{note.id})"
        made = offer("summary", "conversation", note.id, excerpts(lambda: text, label), size=size_of(text))
        yield replace(made, freshness=max(freshness, 0.4))


def items_of(note: Note) -> list[Item]:
    """Without those that the log of a linked parent gives again."""
    given = {" ".join(text.split()) for text in note.facts}
    parsed = (each for each in parse(clean(note.text)).items if " ".join(each.text.split()) not in given)
    return [_item(each, note.id, index) for index, each in enumerate(parsed)]


def _item(parsed: ParsedItem, entry_id: int, index: int) -> Item:
    return Item(
        id="",
        section=parsed.section or "context",
        text=inert(parsed.text),
        author="model",
        sources=(entry_id,),
        keys=(f"carried:{entry_id}:{index}",),
        heading=inert(parsed.own_heading),
        unverified=parsed.unverified,
    )
