"""A document in place of the log that it was made from, where that log is gone or on another machine."""

import re
from collections.abc import Collection

from baton_ls.brief.model import Item
from baton_ls.brief.parse import parse
from baton_ls.brief.render import render
from baton_ls.brief.wording.quotations import AGENT, USER, Quotation, read_quotation
from baton_ls.session.entries import AssistantMessage, Entry, Said, Text, ToolResult, UserMessage

_ASKED = re.compile(r"asked “(.*)”|(refused .*)", re.DOTALL)


def stand_in(document: str, stated: Collection[str] = ()) -> tuple[list[Entry], str]:
    """Its quotations as entries, under the ids that it cites, and the rest of it as a document.

    The `stated` items are left out, since a log gives them again.
    """
    known = {" ".join(text.split()) for text in stated}
    entries: list[Entry] = []
    rest: list[Item] = []
    for parsed in parse(document).items:
        quotation = read_quotation(parsed.text)
        if " ".join(parsed.text.split()) in known or parsed.text.startswith("Oldest first; "):
            continue
        if parsed.section == "conversation" and quotation.label.startswith((USER, AGENT)):
            entries.append(_entry(quotation))
        else:
            section, heading, doubt = parsed.section or "context", parsed.own_heading, parsed.unverified
            rest.append(
                Item(
                    id="",
                    section=section,
                    text=parsed.text,
                    author="model",
                    heading=heading,
                    unverified=doubt,
                )
            )
    return entries, render(rest, "handoff") if entries or known else document


def _entry(quotation: Quotation) -> Entry:
    label, entry_id, text = quotation
    if label.startswith(AGENT):
        return AssistantMessage(
            id=entry_id, parts=[Text(text)], stop="tools" if "working" in label else "end"
        )
    if asked := _ASKED.search(label):
        return ToolResult(id=entry_id, call_id="", text="", said=[Said(text, asked[1] or asked[2])])
    return UserMessage(id=entry_id, text=text)
