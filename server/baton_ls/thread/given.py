"""Finding the handoffs that the user gave a session, and taking Baton's own texts out of its entries.

A handoff is given when it is pasted, named in a prompt, or fetched with Baton's tool. One that the agent only
came across is left out, and links nothing. No path in a log is ever opened.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from baton_ls.brief.mark import FOLDER, NAME, Mark
from baton_ls.session.actions import kind_of
from baton_ls.session.entries import (
    AssistantMessage,
    Entry,
    Note,
    Skill,
    ToolCall,
    ToolResult,
    UserMessage,
    entry_text,
)
from baton_ls.transcripts.source import MALFORMED
from baton_ls.transcripts.values import text_of

# A text that holds one of Baton's own, or names a saved document, has one of these.
SIGNS = ("handoff-2", "### Conversation", "baton-reminder", "baton-briefing")
# Tools put line numbers before a mark, or escape its brackets. One that a document quotes has a backslash.
_MARK = re.compile(rf"(?<!\\)(?:<|&lt;|\\u003c)!-- baton: ({FOLDER})/({NAME}) --(?:>|&gt;|\\u003e)")
_SAVED = re.compile(r"(?:draft-)?handoff-\d{8}-\d{6}-[0-9a-f]{8}(?=\.md)")
_FILE = re.compile(r"[^\s/\\`\"'“”(@]{1,200}\.(?:md|markdown|txt)\b", re.IGNORECASE)
# A paste may lack the top of the document.
_START = re.compile(
    r"<!--\s+Draft: |## (?:Goal|Constraints & Preferences|Progress|Critical Context|Next Steps)\b"
    r"|### Conversation|- (?:User|Agent) \(e\d"
)
_UNMARKED = re.compile(
    r"^### Conversation\r?\n- Oldest first; .*?(?:^## Next Steps\r?\n(?:[^\r\n]+(?:\r?\n|\Z))+|\Z)",
    re.MULTILINE | re.DOTALL,
)
# Baton's own words in a prompt: around a pasted document, to start an agent, and to take over.
_OWN_WORDS = re.compile(
    r"Here is a handoff of earlier work in this project\.[^\n]*\s*<handoff>\s*(?:</handoff>)?"
    r"|Read the handoff in [`\"][^\n]*[`\"] and continue that work [^\n]*?as done\."
    r"|\A[/$]baton:takeover\s*\Z|\ATake over the previous session in this project\. Call [^\n]*"
)
_BLOCK = re.compile(r"(?:<|&lt;)(baton-(?:reminder|briefing))(?:>|&gt;).*?/\1(?:>|&gt;)", re.DOTALL)
_LINE_NUMBER = re.compile(r"^ {0,8}\d+(?:\t|→|: ?|\. )", re.MULTILINE)
_SHORTENED = re.compile(r"truncated|omitted", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class Given:
    """A handoff, in the place of the entry that gave it."""

    id: int
    time: float
    mark: Mark | None = None
    name: str = ""  # of the saved document, when a prompt names it
    pieces: list[str] = field(default_factory=list)  # what the log shows of it
    is_whole: bool = False  # then what the text lacks, the user has deleted
    note: Note | None = None  # as a Baton session stores it

    @property
    def text(self) -> str:
        text = "\n".join(self.pieces)
        start, mark = _START.search(text), _MARK.search(text)
        return text[start.start() if start and not self.note else 0 : mark.start() if mark else None].strip()


def own_entries(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yields the entries without Baton's own documents and blocks."""
    return (each for each in with_handoffs(entries) if not isinstance(each, Given))


def with_handoffs(entries: Iterable[Entry]) -> Sequence[Entry | Given]:
    """Returns the log's own entries, with each handoff that it was given in its place."""
    listed = list(entries)
    if not any(map(_may_hold_own_text, listed)):
        return listed
    reading = _Reading()
    for entry in listed:
        reading.add(entry)
    return reading.finished()


def _may_hold_own_text(entry: Entry) -> bool:
    match entry:
        case Note(kind="handoff"):
            return True
        case UserMessage() | Note() | ToolResult():
            text = entry_text(entry)
            return any(sign in text for sign in SIGNS)
        case _:
            return False


class _Reading:
    def __init__(self) -> None:
        self._entries: list[Entry | Given] = []
        self._named: dict[str, Given | None] = {}  # the files that the user has named
        self._calls: dict[str, str] = {}  # by call id: the file that it reads, or nothing if it fetches
        self._pages: list[tuple[int, Given]] = []  # each result's index, with what it shows a part of

    def add(self, entry: Entry) -> None:
        match entry:
            case UserMessage():
                self._prompt(entry)
            case AssistantMessage():
                for call in entry.calls:
                    self._call(call)
                self._entries.append(entry)
            case ToolResult():
                self._result(entry)
            case Note(kind="handoff"):
                mark = Mark(*entry.mark.split("/")) if entry.mark else None
                self._give(entry, mark=mark, pieces=[entry.text], is_whole=True, note=entry)
            case Note() if _document_in(entry.text):  # some agents log an attached file like this
                if self._named and not _BLOCK.search(entry.text):
                    self._read(self._give(entry), entry.text)
            case Note() if "baton:takeover" in entry.label or _BLOCK.search(entry.text):
                pass
            case Skill(name="takeover" | "baton:takeover"):
                pass
            case _:
                self._entries.append(entry)

    def finished(self) -> list[Entry | Given]:
        for at, given in self._pages:
            if isinstance(page := self._entries[at], ToolResult) and _is_handoff(given):
                self._entries[at] = replace(page, text="")
        return [each for each in self._entries if not isinstance(each, Given) or _is_handoff(each)]

    def _prompt(self, entry: UserMessage) -> None:
        text = _BLOCK.sub("", entry.text)
        while span := _document_in(text):
            pasted = text[span[0] : span[1]]
            self._give(entry, mark=_mark_in(pasted), pieces=[pasted], is_whole=_has_both_ends(pasted))
            text = f"{text[: span[0]]}\n{text[span[1] :]}"
        for name in dict.fromkeys(_FILE.findall(text[:4000])):
            saved = _SAVED.match(name)
            self._named[name] = self._give(entry, name=saved[0]) if saved else None
        attachments = [each for each in entry.attachments if not _document_in(each.text)]
        for each in entry.attachments:
            if each not in attachments:
                self._read(self._give(entry), each.text)
        text = _OWN_WORDS.sub("", text)
        if text == entry.text and attachments == entry.attachments:
            self._entries.append(entry)
        elif text.strip("` \r\n") or attachments or entry.images:
            self._entries.append(replace(entry, text=text.strip(), attachments=attachments))

    def _call(self, call: ToolCall) -> None:
        self._calls.pop(call.id, None)  # some servers use an id again
        if call.name.endswith("handoff") and "baton" in call.name:
            self._calls[call.id] = ""
        elif self._named and kind_of(call) in ("read", "shell", "other"):
            arguments = call.arguments_json
            if name := next((name for name in self._named if name in arguments), None):
                self._calls[call.id] = name

    def _result(self, result: ToolResult) -> None:
        text, name = _BLOCK.sub("", result.text), self._calls.get(result.call_id)
        if name is not None:
            given = self._named.get(name)
            if not given or (given.mark and not given.name):  # the file may hold another document by now
                given = self._give(result)
            self._named |= {name: given} if name else {}
            self._read(given, text if name else _unwrapped(text))
            self._pages.append((len(self._entries), given))
        if span := _document_in(text):
            text = text[: span[0]] + text[span[1] :]
        self._entries.append(result if text == result.text else replace(result, text=text))

    def _read(self, given: Given, text: str) -> None:
        """Notes a read of a handoff.

        A tool may shorten a file or show one page, so missing text is no edit.
        """
        page = text if re.search(r"(?m)^(?:##|- )", text) else _LINE_NUMBER.sub("", text)
        given.pieces.append(page)
        given.mark = given.mark or _mark_in(page)
        is_all = _has_both_ends(page) and _mark_in(page) and not _SHORTENED.search(page)
        given.is_whole = len(given.pieces) == 1 and bool(is_all)

    def _give(self, entry: Entry, **fields: Any) -> Given:
        self._entries.append(given := Given(id=entry.id, time=entry.time, **fields))
        return given


def _is_handoff(given: Given) -> bool:
    return bool(given.mark or given.name or given.note or _document_in("\n".join(given.pieces)))


def _has_both_ends(text: str) -> bool:
    return "## Goal" in text and bool(_mark_in(text) or "\n## Next Steps" in text)


def _mark_in(text: str) -> Mark | None:
    return Mark(*found.groups()) if (found := _MARK.search(text)) else None


def _document_in(text: str) -> tuple[int, int] | None:
    """Returns where the first of Baton's documents starts and ends."""
    end = ("!-- baton: " in text and _MARK.search(text)) or ("### Conv" in text and _UNMARKED.search(text))
    if not end:
        return None
    start = _START.search(text, 0, end.start())
    return (start or end).start(), end.end()


def _unwrapped(output: str) -> str:
    """Returns a tool's reply without the JSON wrapper that some agents log around it."""
    with suppress(*MALFORMED):
        reply = json.loads(output.partition("\nOutput:\n")[2] if output.startswith("Wall time") else output)
        return text_of(reply.get("result") or reply["content"] if isinstance(reply, dict) else reply)
    return output
