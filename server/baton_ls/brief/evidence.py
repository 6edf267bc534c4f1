"""What the log bears out: where a name occurs, who first said a phrase, and which entry an item is like."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

from baton_ls.brief.likeness import Words, words
from baton_ls.brief.parse import parse
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Instructions,
    Note,
    Pin,
    ToolResult,
    UserMessage,
    entry_text,
)
from baton_ls.session.log import Log
from baton_ls.text import strip_escapes

Speaker = Literal["user", "agent", "tool", "ticket", "rules", "harness"]
_SHORT_HASH = re.compile(r"[0-9a-f]{7,}")
_PASSAGE = 400  # characters
_LONGEST = 60_000


@dataclass(slots=True)
class Evidence:
    """Give it what to look for, then entries to read. Phrases are as `plain` gives them."""

    wanted: set[str]  # names and messages, in exact letter case
    phrases: set[str]
    tickets: set[int]  # the results that show something which the user named
    found: dict[str, int] = field(default_factory=dict)  # of `wanted`: an entry that has it
    from_user: set[str] = field(default_factory=set)  # of `phrases`
    first_said: dict[str, tuple[int, Speaker]] = field(default_factory=dict)
    users_passages: list[tuple[int, Words]] = field(default_factory=list)
    agents_passages: list[tuple[int, Words]] = field(default_factory=list)

    def read(self, entries: Iterable[Entry]) -> None:
        for entry in _witnesses(entries):
            self._hear(entry)
            if isinstance(entry, AssistantMessage):
                self.agents_passages += _passages(entry.id, entry.text)

    def look_back(self, log: Log, until: int, phrases: set[str]) -> None:
        """Reads the entries up to that one, for these phrases and for what has not been found yet."""
        self.phrases = phrases
        # A message may be wrapped or coloured in the log, but its longest word is whole.
        clues = {max(re.findall(r"\w+", each), key=len, default="") for each in self.wanted}
        entries = log.entries(holding=() if any(map(self.origin, phrases)) else clues)
        for entry in _witnesses(takewhile(lambda entry: entry.id <= until, entries)):
            self._hear(entry)

    def _hear(self, entry: Entry) -> None:
        text = entry_text(entry)
        self._find(entry.id, text)
        if said := users_words(entry):
            self.from_user |= self._phrases_in(said)
            self.users_passages += _passages(entry.id, said)
        heard: tuple[int, Speaker] = entry.id, "ticket" if entry.id in self.tickets else _speaker(entry)
        for phrase in self._phrases_in(text):
            self.first_said[phrase] = min(self.first_said.get(phrase, heard), heard)

    def origin(self, phrase: str) -> Speaker | None:
        """Returns the user if they ever said the phrase, or else whoever said it first."""
        return "user" if phrase in self.from_user else self.first_said.get(phrase, (0, None))[1]

    def _find(self, entry_id: int, text: str) -> None:
        if any(" " in each for each in self.wanted):
            text = " ".join(strip_escapes(text).split())
        for each in [each for each in self.wanted if each in text]:
            end = "" if _SHORT_HASH.fullmatch(each) else r"(?![A-Za-z0-9_])"
            if " " in each or re.search(rf"(?<![A-Za-z0-9_]){re.escape(each)}{end}", text):
                self.wanted.remove(each)
                self.found[each] = entry_id

    def _phrases_in(self, text: str) -> set[str]:
        text = plain(text) if self.phrases else ""
        return {phrase for phrase in self.phrases if phrase in text}


def users_words(entry: Entry | None) -> str:
    """Returns what the user typed or chose in an entry, by whichever route."""
    match entry:
        case UserMessage() | Pin() | Note(kind="handoff" | "command"):
            return entry.text
        case ToolResult() if entry.said or entry.outcome == "refused":
            return "\n".join(f"{each.question} {each.words}" for each in entry.said) or entry.text
        case _:
            return ""


def source_of(text: str, among: Iterable[tuple[int, Words]]) -> int | None:
    """Returns the first entry whose passage best matches the text, if it has half of its words."""
    mine = words(text)
    shared, entry_id = max(((len(mine & theirs), -each) for each, theirs in among), default=(0, 0))
    return -entry_id if shared * 2 >= len(mine) and shared >= min(len(mine), 2) > 0 else None


def plain(text: str) -> str:
    return " ".join(text.lower().replace("`", "").replace("*", "").split())


def _witnesses(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yields the entries that can bear out a claim.

    Baton's own summaries could repeat a model's invention.
    """
    for entry in entries:
        if isinstance(entry, Note) and entry.kind == "handoff":
            trusted = (item.text for item in parse(entry.text).items if not item.unverified)
            yield replace(entry, text="\n".join(trusted))
        elif not (isinstance(entry, Compaction) and entry.by == "baton"):
            yield entry


def _passages(entry_id: int, text: str) -> list[tuple[int, Words]]:
    """Splits a text into overlapping passages, since a long one holds almost any few words somewhere."""
    starts = range(0, min(len(text), _LONGEST), _PASSAGE // 2)
    return [(entry_id, words(text[start : start + _PASSAGE])) for start in starts]


def _speaker(entry: Entry) -> Speaker:
    match entry:
        case ToolResult() | Note(kind="summary"):
            return "tool"
        case AssistantMessage():
            return "agent"
        case Instructions():
            return "rules"
        case _:
            return "harness"
