"""Events and stored entries as the updates that a chat renders. Live and replayed history look alike."""

from collections.abc import Iterator
from itertools import groupby

from baton_ls.agent.describe import describe
from baton_ls.brief.masking import mask
from baton_ls.host.control import Listed
from baton_ls.host.events import Delta, Event, Notice, Running, Stored, Undone
from baton_ls.host.live import LiveSession
from baton_ls.host.meter import meter
from baton_ls.lsp.protocol import AgentChunk, Content, Divider, NoticeUpdate, Page, ToolCallUpdate, Update
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    ModelChange,
    Note,
    Pin,
    Text,
    Thinking,
    ToolResult,
    UserMessage,
)
from baton_ls.text import one_line, strip_escapes

_PAGE = 200  # entries
_OUTPUT = 1500  # characters from each end


def updates_for(live: LiveSession, event: Event) -> list[Update]:
    match event:
        case Stored(AssistantMessage() as reply):
            return list(_calls(live, reply))  # its words have streamed already
        case Stored(entry):
            return list(_replay(live, entry, set()))
        case Delta("document", text):
            return [{"sessionUpdate": "document_chunk", "content": _content(text)}]
        case Delta(kind, text, after):
            return [_chunk(kind == "thinking", f"after-{after}", text)]
        case Running(call):
            return [{"sessionUpdate": "tool_call_update", "toolCallId": call.id, "status": "in_progress"}]
        case Undone(compaction):
            return [divider(Listed(compaction, undone=True))]
        case Notice(level, text):
            return [_notice(level, mask(text))]
        case _:
            return []


def status_updates(live: LiveSession) -> list[Update]:
    model, now = live.usable_model, meter(live)
    return [
        {
            "sessionUpdate": "state_update",
            "state": live.state,
            "title": one_line(mask(live.session.header.title), 80),
            "model": model.settings.name if model else "",
            "queued": [strip_escapes(each.text) for each in live.waiting],
            "readOnly": not live.session.writable,
        },
        {
            "sessionUpdate": "usage_update",
            "used": now.used,
            "size": now.window,
            "threshold": now.threshold,
            "percent": now.percent,
            "estimated": now.estimated,
            "label": now.label,
            "breakdown": [{"name": name, "tokens": tokens} for name, tokens in now.breakdown.items()],
        },
    ]


def streamed_updates(live: LiveSession) -> list[Update]:
    runs = groupby(live.streamed, key=lambda delta: (delta.kind, delta.after))
    whole = (Delta(kind, "".join(delta.text for delta in run), after) for (kind, after), run in runs)
    return [update for delta in whole for update in updates_for(live, delta)]


def page(live: LiveSession, before: int) -> Page:
    """It blocks."""
    entries = live.session.store.entries_before(before, _PAGE)
    more = bool(entries) and entries[0].id > live.session.header.first_id
    if more:  # results belong on the page that has their calls
        start = next(
            (index for index, each in enumerate(entries) if isinstance(each, UserMessage | AssistantMessage)),
            0,
        )
        entries = entries[start:]
    undone = {each.id for each in entries if isinstance(each, Compaction)} - {*live.session.store.in_force()}
    updates = [update for entry in entries for update in _replay(live, entry, undone)]
    return {"updates": updates, "before": entries[0].id} if more else {"updates": updates}


def divider(listed: Listed) -> Divider:
    compaction = listed.compaction
    return {
        "sessionUpdate": "compaction",
        "entry": compaction.id,
        "method": compaction.method,
        "tokensBefore": compaction.tokens_before,
        "tokensAfter": compaction.tokens_after,
        "shortSummary": one_line(compaction.short_summary, 600),
        "label": listed.label,
        "undone": listed.undone,
    }


def _replay(live: LiveSession, entry: Entry, undone: set[int]) -> Iterator[Update]:
    match entry:
        case UserMessage():
            labels = [one_line(each.label, 200) for each in entry.attachments]
            yield {
                "sessionUpdate": "user_message_chunk",
                "content": _content(entry.text),
                "attachments": labels,
            }
        case AssistantMessage():
            for index, part in enumerate(entry.parts):
                if isinstance(part, Text | Thinking) and part.text.strip():
                    yield _chunk(isinstance(part, Thinking), f"e{entry.id}-{index}", part.text)
            yield from _calls(live, entry)
            if entry.error or entry.stop == "aborted":
                yield _notice("info", "Stopped") if entry.stop == "aborted" else _notice("error", entry.error)
        case ToolResult():
            yield _result(entry)
        case Compaction():
            yield divider(Listed(entry, entry.id in undone))
        case Note(kind="handoff"):
            yield _notice("info", "Continuing from this handoff:")
            yield _chunk(False, f"e{entry.id}", entry.text)
        case Note(kind="drift"):
            yield _notice("info", entry.text)
        case Pin():
            yield _notice("info", f"Pinned: {one_line(entry.text, 200)}")
        case ModelChange():
            yield _notice("info", f"Model: {entry.model}")


def _calls(live: LiveSession, reply: AssistantMessage) -> Iterator[Update]:
    for call in reply.calls:
        title, kind = describe(call, live.session.header.workspace)
        yield {
            "sessionUpdate": "tool_call",
            "toolCallId": call.id,
            "title": title,
            "kind": kind,
            "status": "pending",
        }


def _result(result: ToolResult) -> ToolCallUpdate:
    text = result.text
    return {
        "sessionUpdate": "tool_call_update",
        "toolCallId": result.call_id,
        "status": "failed" if result.is_error else "completed",
        "output": strip_escapes(
            text if len(text) <= 2 * _OUTPUT else f"{text[:_OUTPUT]}\n…\n{text[-_OUTPUT:]}"
        ),
        "entry": result.id,
    }


def _chunk(thinking: bool, message_id: str, text: str) -> AgentChunk:
    return {
        "sessionUpdate": "agent_thought_chunk" if thinking else "agent_message_chunk",
        "messageId": message_id,
        "content": _content(text),
    }


def _notice(level: str, text: str) -> NoticeUpdate:
    return {"sessionUpdate": "notice", "level": level, "text": strip_escapes(text)}


def _content(text: str) -> Content:
    return {"type": "text", "text": strip_escapes(text)}
