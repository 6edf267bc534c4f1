"""A session as Markdown. Nothing that it quotes can break out of its place, run, or load an image."""

import json
import re
from collections.abc import Iterator

from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Note,
    Pin,
    Text,
    ToolCall,
    ToolResult,
    Undo,
    Unpin,
    UserMessage,
)
from baton_ls.session.log import Log
from baton_ls.text import code_block, one_line
from baton_ls.transcripts.export.cleaning import clean, clean_value

_ACTIVE_MARKUP = re.compile(r"<[A-Za-z/!?]|!\[|\][(:]\s{0,8}(?!https?://)[\w&#;\\]{1,40}(?::\D|&)")


def to_markdown(log: Log) -> Iterator[str]:
    header = log.header
    yield f"# {_label(header.title) or 'Session'}\n"
    details = {"Agent": header.agent, "Workspace": header.workspace, "Branch": header.branch}
    yield "\n" + "".join(f"- {name}: {_label(value)}\n" for name, value in details.items() if value)
    for entry in log.entries():
        yield from (f"\n{block}\n" for block in _blocks(entry))


def _blocks(entry: Entry) -> Iterator[str]:
    match entry:
        case UserMessage():
            yield from (f"## User (e{entry.id})", _prose(entry.text))
            for attachment in entry.attachments:
                yield from (f"Attached: {_label(attachment.label)}", code_block(clean(attachment.text)))
        case AssistantMessage():
            yield from _reply(entry)
        case ToolResult():
            yield from (f"**Result** (e{entry.id}{_outcome(entry)})", code_block(clean(entry.text)))
        case Note() | Pin():
            kind = "Pinned" if isinstance(entry, Pin) else "Handoff" if entry.kind == "handoff" else "Note"
            yield from (f"### {kind} (e{entry.id})", _prose(entry.text))
        case Compaction():
            yield f"## Compaction (e{entry.id}, {_label(entry.method)}, keeps e{entry.first_kept_id} onwards)"
            yield _prose(entry.document)
        case Undo():
            yield f"*Compaction e{entry.compaction_id} was undone.*"
        case Unpin():
            yield f"*Pin e{entry.pin_id} was removed.*"


def _reply(reply: AssistantMessage) -> Iterator[str]:
    yield f"### Assistant (e{reply.id})"
    for part in reply.parts:
        if isinstance(part, ToolCall):
            arguments = (
                f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
                for name, value in clean_value(part.arguments).items()
            )
            yield from (
                f"**Call** {_label(part.name)}",
                code_block("\n".join(arguments) or clean(part.malformed or "")),
            )
        elif part.text.strip():
            yield _prose(part.text) if isinstance(part, Text) else f"*Thinking*\n\n{_prose(part.text)}"
    if reply.stop in ("aborted", "error", "length"):
        yield f"*Stopped: {_label(reply.error or reply.stop)}*"


def _outcome(result: ToolResult) -> str:
    if result.outcome == "refused":
        return ", refused"
    if result.exit_code:
        return f", exit code {result.exit_code}"
    return ", failed" if result.is_error else ""


def _label(text: str) -> str:
    return re.sub(r"[\\`*<\[\]]", r"\\\g<0>", one_line(clean(text), 300))


def _prose(text: str) -> str:
    """A quotation ends whatever the text left open."""
    text = clean(text).strip()
    if _ACTIVE_MARKUP.search(text):
        return code_block(text)
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))
