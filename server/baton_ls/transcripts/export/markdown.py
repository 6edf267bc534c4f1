"""A session as Markdown. Nothing that it quotes can break out of its place, run, or load an image."""

import json
import re
from collections.abc import Iterator

from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.entries import session_masker
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Goal,
    JobEnded,
    Moved,
    Note,
    Pin,
    Skill,
    Text,
    ToolCall,
    ToolResult,
    Undo,
    Unpin,
    UserMessage,
)
from baton_ls.session.log import Log
from baton_ls.text import code_block, one_line
from baton_ls.transcripts.export.cleaning import clean_value

_NOTES = {"handoff": "Handoff", "summary": "Report", "command": "Command"}
_ACTIVE_MARKUP = re.compile(r"<[A-Za-z/!?]|!\[|\][(:]\s{0,8}(?!https?://)[\w&#;\\]{1,40}(?::\D|&)")


def to_markdown(log: Log) -> Iterator[str]:
    header, masker = log.header, session_masker(log.entries())
    yield f"# {_label(masker, header.title) or 'Session'}\n"
    details = {"Agent": header.agent, "Workspace": header.workspace, "Branch": header.branch}
    yield "\n" + "".join(f"- {name}: {_label(masker, value)}\n" for name, value in details.items() if value)
    for entry in log.entries():
        yield from (f"\n{block}\n" for block in _blocks(masker, entry))


def _blocks(masker: Masker, entry: Entry) -> Iterator[str]:
    match entry:
        case UserMessage():
            yield from (f"## User (e{entry.id})", _prose(masker, entry.text))
            for attachment in entry.attachments:
                yield from (
                    f"Attached: {_label(masker, attachment.label)}",
                    code_block(masker.safe_text(attachment.text)),
                )
        case AssistantMessage():
            yield from _reply(masker, entry)
        case ToolResult():
            yield from (
                f"**Result** (e{entry.id}{_outcome(entry)})",
                code_block(masker.safe_text(entry.text)),
            )
        case Note() | Pin():
            kind = "Pinned" if isinstance(entry, Pin) else _NOTES.get(entry.kind, "Note")
            yield from (f"### {kind} (e{entry.id})", _prose(masker, entry.text))
        case Goal() | Skill() | JobEnded() | Moved():
            yield f"*{_label(masker, _event(entry))} (e{entry.id})*"
        case Compaction():
            method = _label(masker, entry.method)
            yield f"## Compaction (e{entry.id}, {method}, keeps e{entry.first_kept_id} onwards)"
            yield _prose(masker, entry.document)
        case Undo():
            yield f"*Compaction e{entry.compaction_id} was undone.*"
        case Unpin():
            yield f"*Pin e{entry.pin_id} was removed.*"


def _reply(masker: Masker, reply: AssistantMessage) -> Iterator[str]:
    yield f"### Assistant (e{reply.id})"
    for part in reply.parts:
        if isinstance(part, ToolCall):
            arguments = (
                f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
                for name, value in clean_value(masker, part.arguments).items()
            )
            yield from (
                f"**Call** {_label(masker, part.name)}",
                code_block("\n".join(arguments) or masker.safe_text(part.malformed or "")),
            )
        elif part.text.strip():
            yield (
                _prose(masker, part.text)
                if isinstance(part, Text)
                else f"*Thinking*\n\n{_prose(masker, part.text)}"
            )
    if reply.stop in ("aborted", "error", "length"):
        yield f"*Stopped: {_label(masker, reply.error or reply.stop)}*"


def _outcome(result: ToolResult) -> str:
    if result.exit_code and result.outcome == "failed":
        return f", exit code {result.exit_code}"
    return "" if result.outcome in ("ok", "unknown") else f", {result.outcome.replace('_', ' ')}"


def _event(entry: Goal | Skill | JobEnded | Moved) -> str:
    match entry:
        case Goal():
            return f"Goal: {entry.text}" if entry.text else "The goal ended"
        case Skill():
            return f"Loaded the skill {entry.name}"
        case JobEnded():
            return f"Job {entry.job} ended: {entry.outcome}" if entry.job else "All background work ended"
        case Moved():
            return f"Moved to {', '.join(filter(None, [entry.folder, entry.branch]))}"


def _label(masker: Masker, text: str) -> str:
    return re.sub(r"[\\`*<\[\]]", r"\\\g<0>", one_line(masker.safe_text(text), 300))


def _prose(masker: Masker, text: str) -> str:
    """Returns the text as a block quotation, which ends any block that the text left open."""
    text = masker.safe_text(text).strip()
    if _ACTIVE_MARKUP.search(text):
        return code_block(text)
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))
