"""The entries that a document's items came from: recording them, finding them again, and showing them."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from baton_ls.brief.excerpt import inert
from baton_ls.brief.likeness import closeness
from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.entries import masker_for, session_masker
from baton_ls.brief.model import Item
from baton_ls.home import artifacts_folder
from baton_ls.session.entries import AssistantMessage, Compaction, Entry, ToolResult, entry_text
from baton_ls.session.log import Log
from baton_ls.text import code_block

_MAX_SOURCES = 4
_EXCERPT = 500
_MIN_LIKENESS = 0.6
_CALL_REACH = 200  # entries between a call and its result
_WORD = re.compile(r"[A-Za-z0-9][\w!#$%^&*+?~.-]{4,200}[A-Za-z0-9]", re.ASCII)
_OUTCOMES = {"failed": "Failed", "stopped": "Stopped", "refused": "Refused", "not_run": "Not run"}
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


def sourced(log: Log, items: Sequence[Item], masker_of: Callable[[str], Masker]) -> list[SourcedItem]:
    """Returns the items with excerpts of their sources. `masker_of` knows the secrets of the whole log.

    An item with no source is kept too, so that it is not taken for a similar one that has.
    """
    cited = {at: entry for at in {at for item in items for at in _cited(item)} if (entry := log.entry(at))}
    masker = session_masker(cited.values())
    texts = {at: masker.safe_text(entry_text(entry)) for at, entry in cited.items()}

    pairs = ((item.text, at) for item in items for at in _cited(item) if at in cited)
    excerpts = {(about, at): _excerpt(texts[at], about) for about, at in pairs}
    # An entry that is not cited may name a secret. A word that the document shows has been looked up already.
    shown = {word for item in items for word in _WORD.findall(item.text)}
    unseen = {word for text in excerpts.values() for word in _WORD.findall(text)} - shown
    mask = masker_of(", ".join(sorted(unseen))).mask

    def sources(item: Item) -> tuple[Source, ...]:
        found = (cited[at] for at in _cited(item) if at in cited)
        return tuple(Source(e.id, _label(e), mask(excerpts[item.text, e.id]), _checksum(e)) for e in found)

    return [SourcedItem(masker.safe_text(item.text), sources(item), item.author == "fact") for item in items]


def _cited(item: Item) -> list[int]:
    return list(dict.fromkeys(item.sources))[-_MAX_SOURCES:]


def sources_of(text: str, items: Sequence[SourcedItem], shown: Iterable[str]) -> tuple[Source, ...]:
    """Returns those of the recorded item that is most like this one, which may have been moved or reworded.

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
    """Returns the whole entry, masked.

    For a tool's result that is its call, all of its output and its diff.
    """
    text = _whole_output(entry) if isinstance(entry, ToolResult) else entry_text(entry)
    call, diff = (_call_of(log, entry), entry.diff) if isinstance(entry, ToolResult) else ("", "")
    safe = masker_for("\n".join([call, text, diff]), log).safe_text
    if isinstance(entry, Compaction):
        return inert(safe(text)).rstrip() + "\n"
    blocks = [f"# {_label(entry)}"]
    if isinstance(entry, ToolResult) and call:
        failed = entry.exit_code and f"Failed with exit code {entry.exit_code}"
        blocks += [
            "## Call",
            code_block(safe(call), "text"),
            f"## {failed or _OUTCOMES.get(entry.outcome, 'Result')}",
        ]
    blocks.append(code_block(safe(text), "text"))
    return "\n\n".join([*blocks, *([code_block(safe(diff), "diff")] if diff else [])]) + "\n"


def _whole_output(result: ToolResult) -> str:
    saved = Path(result.saved_output)
    if saved.parent.parent == artifacts_folder(""):  # a log from elsewhere must not name a file to read
        with suppress(OSError):
            return saved.read_text(encoding="utf-8", errors="replace")
    return result.text


def _call_of(log: Log, result: ToolResult) -> str:
    for entry in map(log.entry, range(result.id - 1, max(result.id - _CALL_REACH, 0), -1)):
        for call in entry.calls if isinstance(entry, AssistantMessage) else ():
            if call.id == result.call_id:
                return entry_text(AssistantMessage(parts=[call]))
    return ""


def _excerpt(text: str, about: str) -> str:
    """Returns an excerpt that starts at the line with the most of the item's words."""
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
