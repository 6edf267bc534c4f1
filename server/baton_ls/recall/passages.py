"""From a session's log to its passages in the index, masked. Everything here blocks."""

import json
import re
import sqlite3
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field

from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.entries import argument_texts
from baton_ls.brief.masking.files import SecretFiles
from baton_ls.ranking import searchable
from baton_ls.recall.hits import SAID, Voice
from baton_ls.recall.index import LOG, TIER, TIERS, drop_passages, scrub, writing
from baton_ls.session.actions import action_of
from baton_ls.session.entries import (
    NOT_LOGGED,
    AssistantMessage,
    Compaction,
    Entry,
    Goal,
    Header,
    Note,
    Pin,
    Rewind,
    Thinking,
    ToolCall,
    ToolResult,
    Unpin,
    UserMessage,
    entry_text,
)
from baton_ls.session.log import Log, Transcript
from baton_ls.text import strip_escapes, well_formed
from baton_ls.thread.given import Given, with_handoffs
from baton_ls.thread.members import handoff_of

_LONGEST, _SHORTEST = 500, 180  # characters in a passage
_COMMAND = 160
_BREAKS = ("\n\n", "\n", ". ", "。", " ", "")  # the best first
# A search holds the words that were searched for, and its results are copies.
_OWN_TOOL = re.compile(r"recall|.*baton.*(?:recall|list_sessions)")
_OWN_COMMAND = re.compile(r"(?:^|[\s/;&|(])baton(?:_ls)? (?:recall|show|sessions)\b")

_Text = tuple[Entry, Voice, str]


@dataclass(slots=True)
class Reading:
    """How far a log has been indexed, so that only its new end need be."""

    agent: str = ""
    title: str = ""
    reply: int = 0  # the newest reply, which may still have been growing
    digest: int = 0  # of all before it; another agent's log can change anywhere
    telling: list[int] = field(default_factory=list)  # the entries that give a secret away


def index_log(db: sqlite3.Connection, key: int, stamp: str, log: Log) -> None:
    """Brings one log's passages up to date. It reads and masks first, so that others wait for little."""
    query = "SELECT reading FROM texts WHERE log = ?"
    stored = db.execute(query, [key]).fetchone()
    before = Reading(**json.loads(stored[0])) if stored else Reading()
    read = _read(log, before)
    if is_anew := not read:
        before = Reading()
        read = _read(log, before)
    assert read
    reading, texts = read
    rows = [
        (entry.id, speaker, entry.time, passage, searchable(passage))
        for entry, speaker, text in texts
        for passage in _passages(text)
    ]
    with writing(db):
        is_current = db.execute(query, [key]).fetchone() == stored  # or another process was faster
        if not is_current or not db.execute("SELECT 1 FROM logs WHERE id = ?", [key]).fetchone():
            return
        drop_passages(db, key, before.reply)
        count = sum(
            _add(db, tier + key * LOG, [r for r in rows if (r[1] not in SAID) == (tier == TIER)])
            for tier in TIERS
        )
        values = [key, stamp, count, json.dumps(asdict(reading))]
        db.execute("INSERT OR REPLACE INTO texts VALUES (?, ?, ?, ?, NULL)", values)
        if is_anew and reading.telling:
            scrub(db)


def _add(db: sqlite3.Connection, start: int, rows: Sequence[tuple[int, Voice, float, str, str]]) -> int:
    """Appends passages to the range of ids from `start`, and returns how many that then holds."""
    query = "SELECT coalesce(max(id) + 1, ?1) FROM passages WHERE id >= ?1 AND id < ?2"
    first: int = db.execute(query, [start, start + LOG]).fetchone()[0]
    numbered = list(enumerate(rows, first))
    db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", ((key, *row[:4]) for key, row in numbered))
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", ((key, row[4]) for key, row in numbered))
    return first + len(rows) - start


def _read(log: Log, before: Reading) -> tuple[Reading, list[_Text]] | None:
    """Returns the masked texts from `before.reply` on, or None if earlier ones must be indexed again."""
    # Baton's own log only grows, so its start need not be read again.
    skipped = 0 if isinstance(log, Transcript) else max(before.reply - 1, 0)
    entries = list(log.entries(after=skipped))
    texts = list(_texts(_without_copies(entries, log.header)))
    new = [each for each in texts if each[0].id >= before.reply]
    if before.reply and (
        any(isinstance(each, Rewind | Unpin) and each.id > before.reply for each in entries)
        or (not skipped and _digest(texts, before.reply) != before.digest)
    ):
        return None
    earlier = list(filter(None, map(log.entry, before.telling)))
    files = SecretFiles(masker := Masker(text for _, _, text in _texts(earlier)))
    deque(files.following(earlier), maxlen=0)
    known = masker.learned
    deque(files.following(entries), maxlen=0)
    new = [(entry, speaker, strip_escapes(well_formed(text))) for entry, speaker, text in new]
    telling = files.telling | {entry.id for entry, _, text in new if masker.find(text)}
    if before.reply and masker.learned > known:  # the new secret may stand bare in an earlier entry
        return None
    reply = max((each.id for each in entries if isinstance(each, AssistantMessage)), default=before.reply)
    header, ids = log.header, sorted(telling.union(before.telling))
    reading = Reading(header.agent, masker.mask(header.title), reply, _digest(texts, reply), ids)
    if not telling and not masker.learned:
        return reading, new
    return reading, [(entry, speaker, masker.mask(text)) for entry, speaker, text in new]


def _without_copies(entries: Sequence[Entry], header: Header) -> Iterator[Entry]:
    """Yields the entries without Baton's own texts, but with each handoff that has no log behind it."""
    for each in with_handoffs(entries):
        if not isinstance(each, Given):
            yield each
        elif not (header.parent or ((link := handoff_of(each, header, "").link) and link.source_ref)):
            start = each.text[:200].partition("\n")[0]
            shown_in = (e.id for e in entries if e.id >= each.id and start in entry_text(e))
            yield Note(id=next(shown_in, each.id), time=each.time, kind="summary", text=each.text)


def _digest(texts: Iterable[_Text], end: int) -> int:
    digest = 0
    for entry, _, text in texts:
        if entry.id < end:
            digest = zlib.crc32(f"{entry.id} {text}".encode(errors="replace"), digest)
    return digest


def _texts(entries: Iterable[Entry]) -> Iterator[_Text]:
    listed = list(entries)
    unpinned = {each.pin_id for each in listed if isinstance(each, Unpin)}
    calls: dict[str, ToolCall] = {}
    for entry in listed:
        match entry:
            case UserMessage():
                yield entry, "user", entry.text
                yield from ((entry, "attachment", f"{each.label}\n{each.text}") for each in entry.attachments)
            case AssistantMessage():
                calls |= {call.id: call for call in entry.calls}
                yield entry, "agent", entry.text or entry.error
                yield from (
                    (entry, "thought", each.text) for each in entry.parts if isinstance(each, Thinking)
                )
                yield from ((entry, *_call_text(call)) for call in entry.calls if not _is_search(call))
            case ToolResult() if entry.text != NOT_LOGGED:
                call = calls.pop(entry.call_id, None)
                yield from ((entry, "user", f"{each.question}\n{each.words}") for each in entry.said)
                if not (call and _is_search(call)):
                    yield entry, "tool", _heading(call, entry) + entry.text
            case Pin() | Goal() if entry.id not in unpinned:
                yield entry, "user", entry.text
            case Note(kind="summary"):
                yield entry, "summary", entry.text
            case Note(kind="command" | "context"):
                yield entry, "note", entry.text
            case Compaction() if entry.by != "baton":
                yield entry, "summary", entry.document


def _is_search(call: ToolCall) -> bool:
    action = action_of(call)
    return bool(
        _OWN_TOOL.fullmatch(call.name) or (action.kind == "shell" and _OWN_COMMAND.search(action.text))
    )


def _call_text(call: ToolCall) -> tuple[Voice, str]:
    """Returns a call's voice and text. A plan, a question and closing words are said to the user."""
    action = action_of(call)
    if action.kind in ("plan", "finish") and " " in action.text:
        return "agent", action.text
    return "agent" if action.kind == "ask" else "call", "\n".join(
        [call.name, *argument_texts(call.arguments)]
    )


def _heading(call: ToolCall | None, result: ToolResult) -> str:
    """Returns what goes before a tool's output: its command, and words that find a failure."""
    action = call and action_of(call)
    command = action.text if action and action.kind == "shell" and len(action.text) <= _COMMAND else ""
    return f"$ {command}\n" * bool(command) + "[failed with an error] " * (result.outcome == "failed")


def _passages(text: str) -> Iterator[str]:
    """Yields the whole text in pieces, which end with a paragraph, line or sentence where they can."""
    start = 0
    while len(text) - start > _LONGEST:
        low, high = start + _SHORTEST, min(start + _LONGEST, len(text) - _SHORTEST // 2)
        for mark in _BREAKS:
            if (end := text.rfind(mark, low, high) + len(mark)) >= low:
                break
        yield text[start:end]
        start = end
    if text[start:].strip():
        yield text[start:]
