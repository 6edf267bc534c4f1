"""A compaction that is not committed yet, and the user's edits to it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from baton_ls.brief.compose import repeats
from baton_ls.brief.edits import revised
from baton_ls.brief.model import Brief, Item
from baton_ls.brief.render import render
from baton_ls.errors import BatonError
from baton_ls.session.entries import Compaction
from baton_ls.session.messages import measure

# repaired: a reply was asked for again. fell back: a method failed, and a later one stood in.
Verdict = Literal["passed", "repaired", "fell back"]


class NoGainError(BatonError):
    """The context would not shrink, so nothing was committed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    compaction: Compaction
    items: list[Item]
    text: str  # the document for a reader, with the pins
    base_id: int = 0  # the compaction that was in force when it was drafted
    last_id: int = 0  # where the log ended then
    time: float = 0  # when that was
    task: str = ""  # of a side task
    kept: list[int] = field(default_factory=list)  # entries that follow it, which it need not quote
    notices: list[str] = field(default_factory=list)
    outcome: Verdict = "passed"
    unreachable: bool = False  # it fell back because the writer was down, refused the key or had no quota


def revise(draft: Draft, edited_text: str) -> Draft:
    """Returns the draft as the user edited it. Their edits outlast later compactions. It blocks."""
    old = draft.compaction
    brief, items = revised(Brief.load(old.brief), draft.items, old.layout, edited_text)
    if set(items) == set(draft.items):
        return draft
    if not items:
        raise BatonError("The draft is empty: write in it, or discard it")
    holds = set(draft.kept).__contains__
    inner = (item for item in items if item.kind != "pin" and not repeats(item, holds))
    new = replace(old, document=render(inner, old.layout), brief=brief.dump())
    new.tokens = old.tokens + measure(new) - measure(old)
    new.tokens_after += new.tokens - old.tokens
    lost_pin = any(item.kind == "pin" and item not in items for item in draft.items)
    notices = [*draft.notices, *["A pin stays until it is unpinned."] * lost_pin]
    return replace(draft, compaction=new, items=items, text=render(items, old.layout), notices=notices)
