"""What the log bears out: where a name occurs, who said a phrase, and what the user asked for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from baton_ls.brief.likeness import Words, words
from baton_ls.session.actions import action_of
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Note,
    ToolResult,
    UserMessage,
    entry_text,
)
from baton_ls.text import strip_escapes

_RULE_FILE = re.compile(r"\b(?:AGENTS|CLAUDE|GEMINI)\.md\b")
_SHORT_HASH = re.compile(r"[0-9a-f]{7,}")
# What a rule gains when it is put in other words.
_FRAMING = words(
    "only always after before until once when while if into each every both than rather instead keep use"
    " follow make ensure stay remain anywhere anything existing own per but they them there their"
)
_SHORT_ANSWER = 80  # characters
_PASSAGE = 400
_LONGEST = 60_000


@dataclass(slots=True)
class Evidence:
    """Give it what to look for, then entries to read. Phrases are as `plain` gives them."""

    wanted: set[str]  # names and messages, in exact letter case
    phrases: set[str]
    found: dict[str, int] = field(default_factory=dict)  # of `wanted`: an entry that has it
    in_output: set[str] = field(default_factory=set)  # of `phrases`
    from_user: set[str] = field(default_factory=set)
    from_agent: set[str] = field(default_factory=set)
    orders: list[tuple[int, Words]] = field(default_factory=list)  # passages with the user's authority
    refusals: list[tuple[int, Words]] = field(default_factory=list)  # each with the call that was refused
    remarks: list[tuple[int, Words]] = field(default_factory=list)  # the agent's passages

    def read(self, entries: Iterable[Entry]) -> None:
        question, asking, calls = "", set[str](), dict[str, str]()
        for entry in entries:
            # Baton's own documents would bear out whatever a model once invented.
            if isinstance(entry, Compaction) and entry.method != "imported":
                continue
            text = entry_text(entry)
            self._find(entry.id, text)
            if isinstance(entry, AssistantMessage):
                question = entry.text[-_PASSAGE:] or question
                actions = {call.id: action_of(call) for call in entry.calls}
                asking = {call_id for call_id, action in actions.items() if action.kind == "ask"}
                calls = {call_id: action.text[:_PASSAGE] for call_id, action in actions.items()}
                # Calls count too: tools echo the agent's own to-do list and plan.
                self.from_agent |= self._phrases_in(text)
                self.remarks += ((entry.id, each) for each in passages(entry.text))
            elif _has_authority(entry, asking):
                text = f"{question} {text}" if len(text) < _SHORT_ANSWER else text
                question = ""
                if isinstance(entry, ToolResult) and entry.outcome == "refused":
                    self.refusals.append((entry.id, words(f"not run {calls.get(entry.call_id, '')} {text}")))
                self.from_user |= self._phrases_in(text)
                self.orders += ((entry.id, each) for each in passages(text))
            elif isinstance(entry, ToolResult):
                self.in_output |= self._phrases_in(text)

    def order_behind(self, text: str) -> int | None:
        """The entry in which the user said so. A refused call bears out a ban, and nothing else."""
        is_ban = "not" in words(" ".join(text.split()[:3]))
        return source_of(text, self.orders) or (source_of(text, self.refusals) if is_ban else None)

    def _find(self, entry_id: int, text: str) -> None:
        if any(" " in each for each in self.wanted):
            text = " ".join(strip_escapes(text).split())
        for each in [each for each in self.wanted if each in text]:
            end = "" if _SHORT_HASH.fullmatch(each) else r"(?!\w)"
            if " " in each or re.search(rf"{re.escape(each)}(?<!\w{re.escape(each)}){end}", text):
                self.wanted.remove(each)
                self.found[each] = entry_id

    def _phrases_in(self, text: str) -> set[str]:
        text = plain(text) if self.phrases else ""
        return {phrase for phrase in self.phrases if phrase in text}


def source_of(text: str, among: Iterable[tuple[int, Words]]) -> int | None:
    """The newest entry with a passage that has the most of the text's words, if that is half of them."""
    mine = words(text) - _FRAMING or words(text)
    shared, entry_id = max(((len(mine & theirs), each) for each, theirs in among), default=(0, 0))
    return entry_id if shared * 2 >= len(mine) and shared >= min(len(mine), 2) > 0 else None


def passages(text: str) -> Iterator[Words]:
    """Overlapping stretches, since a long text holds almost any handful of words somewhere."""
    for start in range(0, min(len(text), _LONGEST), _PASSAGE // 2):
        yield words(text[start : start + _PASSAGE])


def plain(text: str) -> str:
    return " ".join(text.lower().replace("`", "").replace("*", "").split())


def _has_authority(entry: Entry, asking: set[str]) -> bool:
    match entry:
        case Note():
            return entry.kind == "handoff" or bool(_RULE_FILE.search(entry.text[:_PASSAGE]))
        case ToolResult():
            return entry.outcome == "refused" or entry.call_id in asking
        case _:
            return isinstance(entry, UserMessage)
