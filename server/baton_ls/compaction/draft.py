"""A compaction that is not committed yet, and the user's edits to it."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

from baton_ls.brief.masking import mask
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.parse import ParsedItem, parse
from baton_ls.brief.render import render
from baton_ls.errors import BatonError
from baton_ls.session.entries import Compaction
from baton_ls.session.messages import measure
from baton_ls.text import strip_escapes

# repaired: a reply was asked for again. fell back: a method failed, and a later one stood in.
Outcome = Literal["passed", "repaired", "fell back"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    compaction: Compaction
    items: list[Item]
    text: str  # the document for a reader, with the pins
    base_id: int = 0  # the compaction that was in force when it was drafted
    notices: list[str] = field(default_factory=list)
    outcome: Outcome = "passed"


def revise(draft: Draft, edited_text: str) -> Draft:
    """The draft as the user left it. Their items and deletions outlast later compactions. It blocks."""
    before, after = _read(draft.text), _read(mask(strip_escapes(edited_text)))
    if list(map(_key, before)) == list(map(_key, after)):
        return draft
    if not after:
        raise BatonError("The draft is empty: write in it, or discard it")
    old = draft.compaction
    brief = Brief.load(old.brief)
    unclaimed: dict[tuple[Section | None, str], list[Item]] = defaultdict(list)
    for item in draft.items:
        unclaimed[_key(parse(render([item], old.layout)).items[0])].append(item)

    items, number = [], brief.next_number
    for parsed in after:
        if same := unclaimed[_key(parsed)]:
            items.append(replace(same.pop(0), unverified=parsed.unverified))
        else:
            section = parsed.section or "context"
            items.append(Item(id=f"m{number}", section=section, text=parsed.text, author="user"))
            number += 1

    deleted = [item for same in unclaimed.values() for item in same]
    shown = {item.id for item in draft.items}
    stored = {item.id: item for item in brief.items}  # whole, where the document had room for a part only
    written = [
        replace(stored.get(item.id, item), unverified=item.unverified)
        for item in items
        if item.author != "fact"
    ]
    brief = replace(
        brief,
        items=(*(item for item in brief.items if item.id not in shown), *written),
        dismissed=(*brief.dismissed, *(i.id for i in deleted if i.author == "fact" and not _is_pin(i))),
        next_number=number,
    )
    document = render((item for item in items if not _is_pin(item)), old.layout)
    new = replace(old, document=document, brief=brief.dump())
    new.tokens = old.tokens + measure(new) - measure(old)
    new.tokens_after += new.tokens - old.tokens
    notices = ["A pin stays until it is unpinned."] if any(map(_is_pin, deleted)) else []
    text = render(items, old.layout)
    return replace(draft, compaction=new, items=items, text=text, notices=[*draft.notices, *notices])


def _read(text: str) -> list[ParsedItem]:
    items = parse(text).items
    # An id is cited by models only. In a person's text the brackets are their own.
    return [replace(item, text=f"[{item.id}] {item.text}") if item.id else item for item in items]


def _key(item: ParsedItem) -> tuple[Section | None, str]:
    return item.section, " ".join(item.text.split())


def _is_pin(item: Item) -> bool:
    return item.author == "fact" and bool(item.sources) and item.id == f"p{item.sources[0]}"
