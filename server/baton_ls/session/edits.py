"""The user's edits to what was said. The log keeps the original, and a thread's history has the edit."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from baton_ls.session.entries import AssistantMessage, Entry, Text, ToolCall, ToolResult, UserMessage

# The stamp of a text, and what now stands in its place, which is empty if it was deleted.
Rewording = tuple[str, str]
_Edited = TypeVar("_Edited", bound=Entry)


def stamp_of_text(time: float, text: str) -> str:
    """Returns a name for what was said. An id will not do: a rewind numbers another agent's log anew."""
    return f"{zlib.crc32(f'{time:.3f} {text}'.encode(errors='replace')):08x}"


def edited(entry: _Edited, edits: Sequence[Rewording]) -> _Edited:
    """Returns the entry as the edits leave it, which is the same object if none applies."""

    def changed(text: str) -> str:
        stamp = stamp_of_text(entry.time, text)
        for target, new in edits:
            if target == stamp:
                text, stamp = new, stamp_of_text(entry.time, new)
        return text

    if not edits:
        return entry
    if isinstance(entry, UserMessage) and (text := changed(entry.text)) != entry.text:
        return replace(entry, text=text)
    if isinstance(entry, AssistantMessage) and (text := changed(entry.text)) != entry.text:
        return replace(entry, parts=[Text(text), *(p for p in entry.parts if isinstance(p, ToolCall))])
    if isinstance(entry, ToolResult) and any(changed(each.words) != each.words for each in entry.said):
        said = [replace(each, words=words) for each in entry.said if (words := changed(each.words))]
        return replace(
            entry, said=said, text="\n".join(f"{each.question} {each.words}".strip() for each in said)
        )
    return entry
