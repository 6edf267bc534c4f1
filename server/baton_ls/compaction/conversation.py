"""History as text for a writer or an image. No reasoning is in it, and no secret."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from baton_ls.brief.history import History
from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.entries import session_masker
from baton_ls.compaction.shorten import without_middle
from baton_ls.session.context import standing
from baton_ls.session.entries import (
    AssistantMessage,
    Entry,
    Note,
    ToolResult,
    UserMessage,
    entry_text,
)
from baton_ls.text import escape_tags, one_line

Tag = Literal["user", "assistant", "attachment", "tool-call", "tool-result", "notice"]
GAP = "[…]"
# Characters kept of one tool result, from the most generous. The other texts are measured by it.
DETAILS = (6000, 3000, 1500, 700, 300, 120)
_LONGEST = 100_000  # characters of any one text, the user's included
_QUESTION = 300


@dataclass(frozen=True, slots=True)
class Utterance:
    entry_id: int
    tag: Tag
    text: str
    label: str = ""

    def limit(self, detail: int) -> int:
        prose = {"user": _LONGEST, "assistant": 6000 + detail * 4, "notice": 8000 + detail * 4}
        return prose.get(self.tag, detail)

    def shortened(self, detail: int) -> str:
        return without_middle(self.text, self.limit(detail), GAP)

    def tagged(self, text: str) -> str:
        label = f' id="e{self.entry_id}"' if self.tag == "user" else self.label
        return f"<{self.tag}{label}>\n{escape_tags(text)}\n</{self.tag}>"


def conversation(history: History, after: int, last: int) -> list[Utterance]:
    """Returns the entries after one position and up to another, as text under their cited ids.

    Of other sessions it has only what was said. A secret that is named anywhere is masked everywhere.
    """
    entries = list(history.log.entries(after))
    masker = session_masker(entries)
    return [
        _cleaned(replace(each, entry_id=history.cited(each.entry_id)), masker)
        for each in _utterances(entries, last + 1, masker)
        if history.is_own(each.entry_id) or each.tag in ("user", "assistant", "notice")
    ]


def _utterances(entries: list[Entry], before: int, masker: Masker) -> list[Utterance]:
    """Returns what was said. Where another agent compacted, its summary and the user's messages stand in."""
    # A hosted agent's own compaction does not count, since Baton's log still has every step.
    theirs = next((each for each in reversed(standing(entries)) if each.by == "agent"), None)
    entries = [entry for entry in entries if entry.id < before]
    if not theirs:
        return [utterance for entry in entries for utterance in _as_logged(entry)]
    utterances: list[Utterance] = []
    if theirs.document:  # with none, the user cleared the conversation
        utterances += _users_side((entry for entry in entries if entry.id < theirs.first_kept_id), masker)
        utterances.append(Utterance(theirs.first_kept_id - 1, "notice", theirs.document, ' kind="summary"'))
    return utterances + [
        each for entry in entries if entry.id >= theirs.first_kept_id for each in _as_logged(entry)
    ]


def _as_logged(entry: Entry) -> Iterator[Utterance]:
    match entry:
        case UserMessage():
            yield Utterance(entry.id, "user", entry.text)
            for each in entry.attachments:
                yield Utterance(entry.id, "attachment", f"{each.label}\n{each.text}")
        case AssistantMessage():
            if entry.text.strip():
                yield Utterance(entry.id, "assistant", entry.text)
            for call in entry.calls:
                # Short arguments first, so that the path outlasts the content.
                values = sorted(map(_argument, call.arguments.items()), key=len)
                yield Utterance(entry.id, "tool-call", " ".join([one_line(call.name, 80), *values]))
        case ToolResult():
            label = "" if entry.outcome in ("ok", "unknown") else f" {entry.outcome.replace('_', '-')}"
            yield Utterance(entry.id, "tool-result", entry.text, label)
            yield from _answers(entry)
        case Note():
            yield Utterance(entry.id, "attachment" if entry.kind == "context" else "notice", entry.text)


def _answers(result: ToolResult) -> Iterator[Utterance]:
    for said in result.said:
        if said.question:
            yield Utterance(result.id, "assistant", said.question)
        yield Utterance(result.id, "user", said.words)


def _users_side(entries: Iterable[Entry], masker: Masker) -> Iterator[Utterance]:
    """Yields each message of the user's. A short one comes after the end of the reply that it answers."""
    reply = None
    for entry in entries:
        if isinstance(entry, AssistantMessage) and entry.text.strip():
            reply = entry
        elif isinstance(entry, UserMessage):
            if reply and len(entry_text(entry)) < _QUESTION:
                yield Utterance(reply.id, "assistant", masker.safe_text(reply.text).strip()[-_QUESTION:])
            yield next(_as_logged(entry))
            reply = None
        elif isinstance(entry, ToolResult):
            yield from _answers(entry)


def _argument(argument: tuple[str, object]) -> str:
    name, value = argument
    return f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _cleaned(utterance: Utterance, masker: Masker) -> Utterance:
    return replace(utterance, text=masker.safe_text(without_middle(utterance.text, _LONGEST, GAP)).strip())
