"""A compaction that is not committed yet, and the user's edits to it."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

from baton_ls.brief.compose import repeats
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
_Key = tuple[Section | None, str, str]  # where an item stands, and what it says


class NoGainError(BatonError):
    """The context would not shrink, so nothing was committed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    compaction: Compaction
    items: list[Item]
    text: str  # the document for a reader, with the pins
    base_id: int = 0  # the compaction that was in force when it was drafted
    last_id: int = 0  # where the log ended then
    kept: list[int] = field(default_factory=list)  # entries that follow it, which it need not quote
    notices: list[str] = field(default_factory=list)
    outcome: Outcome = "passed"
    unreachable: bool = False  # it fell back because the writer was down, refused the key or had no quota

    @property
    def deletions(self) -> dict[str, Any]:
        """A brief of only what was deleted or closed, for a session that continues from the document."""
        brief = Brief.load(self.compaction.brief)
        return Brief(dismissed=brief.dismissed, deleted=brief.deleted).dump()


def revise(draft: Draft, edited_text: str) -> Draft:
    """The draft as the user left it. Their items and deletions outlast later compactions. It blocks."""
    before, after = _read(draft.text), _read(mask(strip_escapes(edited_text)))
    if list(map(_key, before)) == list(map(_key, after)):
        return draft
    if not after:
        raise BatonError("The draft is empty: write in it, or discard it")
    old = draft.compaction
    brief = Brief.load(old.brief)
    items, deleted = _matched(draft, after, brief.next_number)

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
        dismissed=(*brief.dismissed, *(key for item in deleted if not _is_pin(item) for key in item.keys)),
        deleted=(*brief.deleted, *(item.text for item in deleted if item.author != "fact")),
        next_number=brief.next_number + len(after),
    )
    kept = set(draft.kept)
    inner = (item for item in items if not _is_pin(item) and not repeats(item, kept))
    new = replace(old, document=render(inner, old.layout), brief=brief.dump())
    new.tokens = old.tokens + measure(new) - measure(old)
    new.tokens_after += new.tokens - old.tokens
    notices = ["A pin stays until it is unpinned."] if any(map(_is_pin, deleted)) else []
    text = render(items, old.layout)
    return replace(draft, compaction=new, items=items, text=text, notices=[*draft.notices, *notices])


def _matched(draft: Draft, edited: list[ParsedItem], first_number: int) -> tuple[list[Item], list[Item]]:
    """The edited document's items, of which the new ones are the user's, and the items that are gone."""
    unclaimed: dict[_Key, list[Item]] = defaultdict(list)
    for item in draft.items:
        unclaimed[_key(_read(render([item], draft.compaction.layout))[0])].append(item)
    items: list[Item] = []
    for number, parsed in enumerate(edited, first_number):
        if same := unclaimed[_key(parsed)]:
            items.append(replace(same.pop(0), unverified=parsed.unverified))
            continue
        section, sources = parsed.section or "context", (draft.last_id,)
        if section == "conversation" and parsed.own_heading:
            section = "context"
        elif section == "conversation":  # it keeps its place among the turns
            sources = (
                items[-1].sources[0] if items and items[-1].section == section and items[-1].sources else 0,
            )
        items.append(
            Item(
                id=f"m{number}",
                section=section,
                text=parsed.text,
                author="user",
                sources=sources,
                heading=parsed.own_heading,
            )
        )
    return items, [item for same in unclaimed.values() for item in same]


def _read(text: str) -> list[ParsedItem]:
    parsed = parse(text)
    # An id is cited by models only. In a person's text the brackets are their own.
    items = [replace(item, text=f"[{item.id}] {item.text}") if item.id else item for item in parsed.items]
    # A heading of their own with nothing under it is a statement.
    used = {item.heading for item in items}
    for heading, following in zip_longest(parsed.headings, parsed.headings[1:]):
        if not (heading.section or heading in used or (following and following.level > heading.level)):
            items.append(ParsedItem(None, None, heading.title, heading.line, heading.line + 1))
    return items


def _key(item: ParsedItem) -> _Key:
    return item.section, item.own_heading, " ".join(item.text.split())


def _is_pin(item: Item) -> bool:
    """A draft of format 1 has no kinds, and tells a pin by its id."""
    return item.kind == "pin" or (
        item.author == "fact" and [item.id] == [f"p{each}" for each in item.sources]
    )
