"""The entries that a document's items came from: recording them, finding them again, and showing them."""

import functools
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from baton_ls.brief.excerpt import inert
from baton_ls.brief.likeness import closeness
from baton_ls.brief.masking import safe_text
from baton_ls.brief.model import Item
from baton_ls.session.entries import AssistantMessage, Compaction, Entry, ToolResult, entry_text
from baton_ls.session.log import Log
from baton_ls.text import code_block

_MAX_SOURCES = 4
_EXCERPT = 500
_MIN_LIKENESS = 0.5
_CALL_REACH = 200  # entries between a call and its result
_SPEAKERS = {"user": "User", "queued": "User", "assistant": "Agent", "result": "Tool result"}


@dataclass(frozen=True, slots=True)
class Source:
    entry: int
    label: str
    excerpt: str
    checksum: int  # another agent's log is numbered anew after a rewind


@dataclass(frozen=True, slots=True)
class SourcedItem:
    text: str
    sources: tuple[Source, ...]
    is_fact: bool


def sourced(log: Log, items: Iterable[Item]) -> list[SourcedItem]:
    """Items with no source are kept too, so that they are not taken for a similar one that has."""

    @functools.cache
    def read(entry_id: int) -> tuple[Entry, str] | None:
        entry = log.entry(entry_id)
        return (entry, safe_text(entry_text(entry))) if entry else None

    def sources(item: Item) -> tuple[Source, ...]:
        found = filter(None, map(read, list(dict.fromkeys(item.sources))[-_MAX_SOURCES:]))
        return tuple(Source(e.id, _label(e), _excerpt(text, item.text), _checksum(e)) for e, text in found)

    return [SourcedItem(safe_text(item.text), sources(item), item.author == "fact") for item in items]


def sources_of(text: str, items: Sequence[SourcedItem], shown: Iterable[str]) -> tuple[Source, ...]:
    """Those of the recorded item that is most like this one, which may have been moved or reworded.

    An item that is still `shown` as it was recorded has not become this one, however alike they are.
    """
    others = set(shown) - {text}

    def likeness(item: SourcedItem) -> tuple[float, bool]:
        return closeness(text, item.text), item.text == text

    best = max((item for item in items if item.text not in others), key=likeness, default=None)
    return best.sources if best and likeness(best)[0] > _MIN_LIKENESS else ()


def find_entry(log: Log, source: Source) -> Entry | None:
    entry = log.entry(source.entry)
    if entry and _checksum(entry) == source.checksum:
        return entry
    return next((each for each in log.entries() if _checksum(each) == source.checksum), None)


def entry_markdown(log: Log, entry: Entry) -> str:
    if isinstance(entry, Compaction):
        return inert(safe_text(entry.document)).rstrip() + "\n"
    blocks = [f"# {_label(entry)}"]
    if isinstance(entry, ToolResult) and (call := _call_of(log, entry)):
        failed = f"Failed with exit code {entry.exit_code}" if entry.exit_code else "Failed"
        outcome = (
            "Refused"
            if entry.outcome == "refused"
            else failed
            if entry.is_error or entry.exit_code
            else "Result"
        )
        blocks += ["## Call", code_block(safe_text(call), "text"), f"## {outcome}"]
    return "\n\n".join([*blocks, code_block(safe_text(entry_text(entry)), "text")]) + "\n"


def _call_of(log: Log, result: ToolResult) -> str:
    for entry in map(log.entry, range(result.id - 1, max(result.id - _CALL_REACH, 0), -1)):
        for call in entry.calls if isinstance(entry, AssistantMessage) else ():
            if call.id == result.call_id:
                return entry_text(AssistantMessage(parts=[call]))
    return ""


def _excerpt(text: str, about: str) -> str:
    """From the line that holds the most of the item's words."""
    start = 0
    if len(text) > _EXCERPT:
        telling = sorted(set(re.findall(r"\w{4,}", about)), key=lambda word: (-len(word), word))[:12]
        places = [at for word in telling if (at := text.find(word)) >= 0]
        best = max(places, key=lambda at: sum(0 <= each - at < _EXCERPT // 2 for each in places), default=0)
        start = max(text.rfind("\n", 0, best) + 1, best - _EXCERPT // 3)
    end = start + _EXCERPT
    return ("…" if start else "") + text[start:end].strip() + ("…" if end < len(text) else "")


def _label(entry: Entry) -> str:
    return f"{_SPEAKERS.get(entry.type, entry.type.capitalize())}, e{entry.id}"


def _checksum(entry: Entry) -> int:
    return zlib.crc32(f"{entry.type} {entry_text(entry)}".encode(errors="replace"))
