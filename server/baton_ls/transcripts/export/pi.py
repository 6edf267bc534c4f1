"""A session as a version 3 log of pi and oh-my-pi."""

import json
import time
import uuid
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime

from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.entries import session_masker
from baton_ls.session.context import standing
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Note,
    Part,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.log import Log
from baton_ls.transcripts.export.cleaning import clean_value
from baton_ls.transcripts.source import Record

_COSTS = ("input", "output", "cacheRead", "cacheWrite")
_NO_USAGE = {**dict.fromkeys(_COSTS, 0), "totalTokens": 0, "cost": dict.fromkeys([*_COSTS, "total"], 0)}
_STOPS = {"length": "length", "aborted": "aborted", "error": "error"}


def to_pi(log: Log) -> Iterator[str]:
    header, masker = log.header, session_masker(log.entries())
    moment = header.created or time.time()
    opening = {"type": "session", "version": 3, "id": str(uuid.uuid4()), "timestamp": _iso(moment)}
    yield _line(
        opening | {"cwd": masker.safe_text(header.workspace), "title": masker.safe_text(header.title)}
    )
    writer = _Writer(masker, {compaction.id for compaction in standing(log.entries())})
    for entry in log.entries():
        moment = entry.time or moment
        yield from (writer.line(record, entry.id, moment) for record in writer.records(entry))
    # pi has no pins, so those in force go last, where no compaction hides them.
    for pin in log.context.pins:
        yield writer.line(_custom(masker, "pinned", pin.text), log.context.last_id, moment)


class _Writer:
    def __init__(self, masker: Masker, compactions: set[int]) -> None:
        self.masker = masker
        self.compactions = compactions
        self.sources: list[int] = []  # for each line written, the id of its entry
        self.tools: dict[str, str] = {}  # the names of the calls that await a result

    def line(self, record: Record, source: int, moment: float) -> str:
        index = len(self.sources)
        self.sources.append(source)
        if "message" in record:
            record["message"]["timestamp"] = int(moment * 1000)
        links = {"id": _id(index), "parentId": _id(index - 1) if index else None, "timestamp": _iso(moment)}
        return _line({"type": "message"} | links | record)

    def records(self, entry: Entry) -> Iterator[Record]:
        match entry:
            case UserMessage():
                images = [{"type": "image", "data": data, "mimeType": "image/png"} for data in entry.images]
                yield {
                    "message": {"role": "user", "content": [_block(self.masker, Text(entry.text)), *images]}
                }
                yield from (
                    _custom(self.masker, "attachment", f"{each.label}\n{each.text}")
                    for each in entry.attachments
                )
            case AssistantMessage():
                self.tools.update((call.id, call.name) for call in entry.calls)
                yield {"message": _reply(self.masker, entry)}
            case ToolResult() if entry.call_id in self.tools:
                yield {"message": _result(self.masker, entry, self.tools.pop(entry.call_id))}
            case Note(kind="handoff"):
                yield _custom(self.masker, "handoff", f"<handoff-context>\n{entry.text}\n</handoff-context>")
            case Note() | ToolResult():
                yield _custom(self.masker, "note", entry.text)
            case Compaction() if entry.id in self.compactions and entry.document:
                yield {
                    "type": "compaction",
                    "summary": self.masker.safe_text(entry.document),
                    "firstKeptEntryId": _id(bisect_left(self.sources, entry.first_kept_id)),
                    "tokensBefore": entry.tokens_before,
                }
            case Compaction(by="agent" | "hosted agent") if entry.id in self.compactions:
                yield {"type": "reset_boundary"}


def _reply(masker: Masker, reply: AssistantMessage) -> Record:
    return {
        "role": "assistant",
        "content": [_block(masker, part) for part in reply.parts],
        # With a provider that it does not know, pi does not send these blocks back as signed ones.
        "api": "openai-completions",
        "provider": "baton",
        "model": masker.safe_text(reply.model) or "unknown",
        "usage": _NO_USAGE,
        # pi leaves a stopped reply out of its requests, which would orphan the results.
        "stopReason": "toolUse" if reply.calls else _STOPS.get(reply.stop, "stop"),
        **({"errorMessage": masker.safe_text(reply.error)} if reply.error else {}),
    }


def _result(masker: Masker, result: ToolResult, tool: str) -> Record:
    text, status = result.text, f"Command exited with code {result.exit_code}"
    if result.exit_code and status not in text[-200:]:
        text += f"\n\n{status}"
    return {
        "role": "toolResult",
        "toolCallId": result.call_id,
        "toolName": masker.safe_text(tool),
        "content": [_block(masker, Text(text))],
        "isError": result.is_error,
    }


def _block(masker: Masker, part: Part) -> Record:
    if isinstance(part, ToolCall):
        return {
            "type": "toolCall",
            "id": part.id,
            "name": masker.safe_text(part.name),
            "arguments": clean_value(masker, part.arguments),
        }
    return {"type": part.type, part.type: masker.safe_text(part.text)}


def _custom(masker: Masker, kind: str, text: str) -> Record:
    return {"type": "custom_message", "customType": kind, "content": masker.safe_text(text), "display": True}


def _id(index: int) -> str:
    return f"{index + 1:08x}"


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _line(record: Record) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"
