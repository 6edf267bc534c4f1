"""Shorter stand-ins for bulky entries. Each says how to get the whole entry back."""

from dataclasses import replace
from typing import Any

from baton_ls.brief.facts.diagnostics import diagnostic_lines
from baton_ls.session.entries import (
    AssistantMessage,
    Attachment,
    Message,
    Note,
    Part,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.messages import measure
from baton_ls.templates import render_prompt

_ERROR_WIDTH = 240
_SHORTEST = 120  # characters


def shortened(entry: Message | Note, limit: int, *, prose: bool = True) -> Message | Note:
    """Returns the entry with each long text cut to about `limit` characters.

    Without `prose`, what the user and the agent said stays whole.
    """
    gap = render_prompt("compaction-gap", entry=entry.id)

    def cut(text: str) -> str:
        return without_middle(text, limit, gap)

    def cut_part(part: Part) -> Part:
        if isinstance(part, ToolCall):
            arguments = cut_strings(part.arguments, limit, gap)
            # `raw` can hold a signature that the provider requires with the call.
            return replace(part, arguments=arguments, malformed=part.malformed and cut(part.malformed))
        return Text(cut(part.text)) if prose and cut(part.text) != part.text else part

    match entry:
        case AssistantMessage():
            parts = [cut_part(part) for part in entry.parts if isinstance(part, Text | ToolCall)]
            entry = replace(entry, parts=parts)
        case UserMessage():
            attachments = [Attachment(each.label, cut(each.text)) for each in entry.attachments]
            entry = replace(entry, text=cut(entry.text) if prose else entry.text, attachments=attachments)
        case ToolResult():
            # What the model no longer sees whole, it has not seen when it comes to replace the file.
            entry = replace(entry, text=cut(entry.text), seen=None, diff="")
        case Note():
            entry = replace(entry, text=cut(entry.text))
    entry.tokens = measure(entry)
    return entry


def fitted(entry: Message | Note, tokens: int) -> Message | Note:
    """Returns the entry shortened to that many tokens, or as far as it can be."""
    limit = tokens * 4
    while True:
        short = shortened(entry, max(limit, _SHORTEST))
        if short.tokens <= tokens or limit <= _SHORTEST:
            return short
        limit = limit * tokens * 9 // (short.tokens * 10)


def without_middle(text: str, limit: int, gap: str) -> str:
    """Returns both ends of a long text, with `gap` and the error lines of the middle between them."""
    if len(text) <= limit + len(gap):
        return text
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    # Whole lines where that costs little.
    head = head[: end if (end := head.rfind("\n")) > len(head) // 2 else None]
    tail = tail[start + 1 if 0 <= (start := tail.find("\n")) < len(tail) // 2 else 0 :]
    errors = [
        line[:_ERROR_WIDTH]
        for line in diagnostic_lines(text, limit=min(3 + limit // 500, 12))
        if line not in head and line not in tail
    ]
    short = "\n".join(filter(None, [head, gap, *errors, "…" if errors and tail else "", tail]))
    return short if len(short) < len(text) else text


def cut_strings(value: Any, limit: int, gap: str) -> Any:
    """Returns a call's arguments in the same shape, with long strings shortened."""
    if isinstance(value, dict):
        return {name: cut_strings(each, limit, gap) for name, each in value.items()}
    if isinstance(value, list):
        return [cut_strings(each, limit, gap) for each in value]
    return without_middle(value, limit, gap) if isinstance(value, str) else value
