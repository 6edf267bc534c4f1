"""A document in place of the log that it was made from, where that log is gone or on another machine."""

import re
from collections.abc import Collection

from baton_ls.brief.model import Item
from baton_ls.brief.parse import ParsedItem, parse
from baton_ls.brief.render import render
from baton_ls.brief.wording.quotations import AGENT, ARRIVAL, OPENING, USER, Quotation, read_quotation
from baton_ls.session.entries import AssistantMessage, Entry, Said, Text, ToolResult, UserMessage

_ASKED = re.compile(r"asked “(.*)”|(refused .*)", re.DOTALL)
_CITED = re.compile(r"\(e(\d{1,15})\b")


def stand_in(document: str, stated: Collection[str] = ()) -> tuple[list[Entry], str]:
    """Return its quotations as entries, under the ids that it cites, and the rest of it as a document.

    The rest lacks what the next document says again by itself: the `stated` items, and those that only
    point to a quotation, as the request under Goal does.
    """
    known = {" ".join(text.split()) for text in stated}
    items = [each for each in parse(document).items if " ".join(each.text.split()) not in known]
    entries = [_entry(read_quotation(each.text)) for each in items if _is_said(each)]
    quoted = {entry.id for entry in entries}
    rest = [
        Item(
            id="",
            section=each.section or "context",
            text=each.text,
            author="model",
            heading=each.own_heading,
            unverified=each.unverified,
        )
        for each in items
        if not (_is_said(each) or _is_signpost(each, quoted))
    ]
    return entries, render(rest, "handoff") if entries or known else document


def _is_said(item: ParsedItem) -> bool:
    return item.section == "conversation" and read_quotation(item.text).label.startswith((USER, AGENT))


def _is_signpost(item: ParsedItem, quoted: set[int]) -> bool:
    if item.section == "conversation":
        return item.text.startswith((OPENING, ARRIVAL))
    cited = _CITED.search(item.text)
    return item.section in ("goal", "in_progress", "next") and bool(cited and int(cited[1]) in quoted)


def _entry(quotation: Quotation) -> Entry:
    label, entry_id, text = quotation
    if label.startswith(AGENT):
        return AssistantMessage(
            id=entry_id, parts=[Text(text)], stop="tools" if "working" in label else "end"
        )
    if asked := _ASKED.search(label):
        return ToolResult(id=entry_id, call_id="", text="", said=[Said(text, asked[1] or asked[2])])
    return UserMessage(id=entry_id, text=text)
