"""Events and stored entries as the updates that a chat renders. Live and replayed history look alike."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile

from baton_ls.agent.describe import describe
from baton_ls.agent.hosted.catalog import WAIT, title_of
from baton_ls.brief.masking import mask
from baton_ls.errors import Remedy
from baton_ls.host import updates as u
from baton_ls.host.chat.meter import meter
from baton_ls.host.events import (
    CallPrinted,
    ChatEvent,
    Delta,
    Listed,
    Notice,
    PlanChanged,
    Returned,
    Running,
    Stored,
    TurnEnded,
    Undone,
    with_reset,
)
from baton_ls.host.host import LiveSession
from baton_ls.host.sessions.streaming import Stream
from baton_ls.session.actions import action_of
from baton_ls.session.entries import (
    AgentChange,
    AssistantMessage,
    Briefing,
    Compaction,
    Entry,
    ModelChange,
    Note,
    Pin,
    Queued,
    Rewind,
    Snapshot,
    Task,
    Text,
    Thinking,
    ToolResult,
    TurnEnd,
    UserMessage,
    Withdrawn,
)
from baton_ls.text import one_line, strip_escapes, when

_PAGE = 200  # entries
_OUTPUT = 1500  # characters from each end
_DIFF = 10_000
_BRIEFINGS = {"handoff": "a handoff", "catch_up": "what it had missed", "reminder": "your earlier words"}


async def view(live: LiveSession, notices: Sequence[Notice] = ()) -> u.View:
    """Returns what a chat shows as it opens: the newest page, the turn so far, the state and meter."""
    while True:  # until nothing was stored meanwhile, so that the view holds every update sent before it
        last_id = live.session.context.last_id
        newest = await asyncio.to_thread(page, live, last_id + 1)
        plan = await asyncio.to_thread(_newest_plan, live)
        if last_id == live.session.context.last_id:
            break
    events: list[ChatEvent] = [*plan, *live.part(Stream).so_far(), *notices]
    newest["updates"] += [update for event in events for update in updates_for(live, event)]
    newest["updates"] += status_updates(live)
    return {"session": live.id, **newest}


def updates_for(live: LiveSession, event: ChatEvent) -> list[u.ChatUpdate]:
    """Returns what a chat shows for the event. A front adds those `status_updates` that have changed."""
    match event:
        case Stored(AssistantMessage() as reply):
            return list(_calls(live, reply))  # its words have streamed already
        case Stored(TurnEnd()):
            return []  # `TurnEnded` follows
        case Stored(Rewind(first_id=first_id)) if first_id:
            return [{"sessionUpdate": "reload"}]
        case Stored(AgentChange()) if not (live.session.context.entries or live.session.context.compaction):
            return []  # there is nothing to take over yet
        case Stored(entry):
            return list(_replay(live, entry, set()))
        case Delta("document", text):
            return [{"sessionUpdate": "document_chunk", "content": _content(text)}]
        case Delta(kind, text, after):
            return [_chunk(kind == "thinking", f"after-{after}", text)]
        case Running(call):
            return [{"sessionUpdate": "tool_call_update", "toolCallId": call.id, "status": "in_progress"}]
        case CallPrinted(call_id, tail):
            output = strip_escapes(tail)
            return [
                {
                    "sessionUpdate": "tool_call_update",
                    "toolCallId": call_id,
                    "status": "in_progress",
                    "output": output,
                }
            ]
        case PlanChanged(tasks):
            return [_plan(tasks)]
        case TurnEnded(end):
            return [*_ending(live, end, offers=True), {"sessionUpdate": "turn_end", "reason": end.reason}]
        case Returned(queued):
            return [returned(queued)]
        case Undone(compaction):
            return [divider(Listed(compaction, undone=True))]
        case Notice(level, text, remedy):
            return [_notice(level, mask(text), remedy)]
        case _:
            return []


def status_updates(live: LiveSession) -> list[u.ChatUpdate]:
    hosted, model = live.agent_status, live.usable_model
    options = hosted.options if hosted else ()
    chosen = {each.category: each.label for each in options}
    waiting: list[u.Waiting] = [
        {"entry": each.id, "text": strip_escapes(each.text) or ", ".join(labels(each))}
        for each in live.turns.waiting
    ]
    return [
        {
            "sessionUpdate": "state_update",
            "state": live.state,
            "title": one_line(mask(live.session.header.title), 80),
            "agent": one_line(hosted.title, 80) if hosted else "",
            "model": one_line(chosen.get("model", ""), 80) if hosted or not model else model.settings.name,
            "mode": one_line(chosen.get("mode", ""), 80),
            "queued": [each["text"] for each in waiting],
            "waiting": waiting,
            "paused": pause_text(live),
            "stored": live.session.context.last_id >= live.session.header.first_id,
            "readOnly": not live.session.writable,
        },
        meter(live),
    ]


def pause_text(live: LiveSession) -> str:
    awaited = live.turns.awaited
    return f"Goes on {when(awaited.resets_at)}, when the quota is back" if awaited else ""


def page(live: LiveSession, before: int) -> u.Page:
    """Returns the updates for one page of the history before that entry. It blocks."""
    entries = live.session.store.entries_before(before, _PAGE)
    more = len(entries) == _PAGE and entries[0].id > live.session.header.first_id
    if more:  # results belong on the page that has their calls
        start = next(
            (index for index, each in enumerate(entries) if isinstance(each, UserMessage | AssistantMessage)),
            0,
        )
        entries = entries[start:]
    undone = {each.id for each in entries if isinstance(each, Compaction)} - {*live.session.store.in_force()}
    if not more:  # an agent that was chosen before anything was said took nothing over
        opening = list(takewhile(lambda each: not isinstance(each, UserMessage | Note | Compaction), entries))
        entries = [each for each in opening if not isinstance(each, AgentChange)] + entries[len(opening) :]
    updates = [update for entry in entries for update in _replay(live, entry, undone)]
    return {"updates": updates, "before": entries[0].id} if more else {"updates": updates}


def returned(queued: Queued) -> u.WithdrawnUpdate:
    return {
        "sessionUpdate": "withdrawn",
        "entry": queued.id,
        "text": queued.text,
        "attachments": labels(queued),
    }


def divider(listed: Listed) -> u.Divider:
    compaction = listed.compaction
    return {
        "sessionUpdate": "compaction",
        "entry": compaction.id,
        "method": compaction.method or "imported",
        "tokensBefore": compaction.tokens_before,
        "tokensAfter": compaction.tokens_after,
        "shortSummary": one_line(compaction.short_summary, 600),
        "label": listed.label,
        "undone": listed.undone,
        "undoable": compaction.by == "baton" and not listed.undone,
    }


def _replay(live: LiveSession, entry: Entry, undone: set[int]) -> Iterator[u.ChatUpdate]:
    match entry:
        case UserMessage():
            yield {
                "sessionUpdate": "user_message_chunk",
                "entry": entry.id,
                "content": _content(entry.text),
                "attachments": labels(entry),
            }
        case AssistantMessage():
            for index, part in enumerate(entry.parts):
                if isinstance(part, Text | Thinking) and part.text.strip():
                    yield _chunk(isinstance(part, Thinking), f"e{entry.id}-{index}", part.text)
            yield from _calls(live, entry)
            if (entry.error or entry.stop == "aborted") and not _has_turn_end(live, entry):
                yield _notice("info", "Stopped") if entry.stop == "aborted" else _notice("error", entry.error)
        case ToolResult():
            yield _result(entry)
            for said in (each for each in entry.said if each.question):
                yield _notice("info", f"{one_line(said.question, 200)} → {one_line(said.words, 600)}")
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
            yield _notice("info", f"Model: {entry.model or 'the default'}")
        case TurnEnd():
            context = live.session.context
            is_newest = entry == context.turn_end and entry.id > context.rewound_at
            yield from _ending(live, entry, offers=is_newest and not live.turns.is_running)
        case Withdrawn(by_stop=True):
            yield _notice("info", f"Not sent: {one_line(entry.text, 200)}")
        case Snapshot() if entry.since and entry.files:
            yield {"sessionUpdate": "changed_files", "entry": entry.id, "files": entry.files}
        case AgentChange(by_default=False):
            if entry.message:
                yield _notice("warning", entry.message)
            label = " · ".join(
                filter(None, [f"{title_of(entry.agent)} takes over", one_line(entry.reason, 200)])
            )
            yield {"sessionUpdate": "agent_change", "entry": entry.id, "agent": entry.agent, "label": label}
        case Briefing():
            label = f"{title_of(entry.agent)} was sent {_BRIEFINGS[entry.kind]}"
            yield {"sessionUpdate": "briefing", "entry": entry.id, "agent": entry.agent, "label": label}
        case Rewind():
            what = " and ".join(["the conversation"] * bool(entry.first_id) + ["files"] * entry.files)
            label = "Rewind undone" if entry.undoes else f"Rewound {what}"
            yield {"sessionUpdate": "rewind", "entry": entry.id, "label": label, "undoable": True}


def _has_turn_end(live: LiveSession, reply: AssistantMessage) -> bool:
    """Returns whether the reply's turn has a stored ending.

    Imported turns and those of format 1 have none.
    """
    end = live.session.store.next_of_type(TurnEnd, reply.id)
    return end is not None and end.prompt_id < reply.id


def _ending(live: LiveSession, end: TurnEnd, *, offers: bool) -> Iterator[u.ChatUpdate]:
    """Yields the notice that says how a turn ended, with buttons to go on if it `offers` them."""
    if end.message or end.reason == "stopped":
        level = "error" if end.failed else "info" if end.reason == "stopped" else "warning"
        notice = _notice(level, ending_text(end))
        if offers and (actions := ways_on(live, end)):
            notice["actions"] = actions
        yield notice


def ending_text(end: TurnEnd) -> str:
    return with_reset(end.message, end.resets_at) or "Stopped"


def ways_on(live: LiveSession, end: TurnEnd) -> list[u.Button]:
    """Returns what the user can do with a request that was cut short."""
    if not end.failed:
        return [u.REMEDIES["retry"]] if end.reason == "stopped" else []
    actions = [u.Button(label=f"Go on with {title_of(n)}", prompt=f"/retry {n}") for n in end.agents]
    if end.resets_at > time.time() and not live.turns.awaited:
        actions.append({"label": "Wait for it", "prompt": f"/retry {WAIT}"})
    actions += [action for name, action in u.REMEDIES.items() if name in (end.remedy, "retry")]
    return [*actions, {"label": "Drop the request", "prompt": "/drop"}] if live.turns.waiting else actions


def _newest_plan(live: LiveSession) -> list[PlanChanged]:
    replies = (each for each in reversed(live.session.context.entries) if isinstance(each, AssistantMessage))
    actions = (action_of(call) for reply in replies for call in reversed(reply.calls))
    newest = next((action for action in actions if action.kind == "todo"), None)
    return [PlanChanged(newest.tasks)] if newest and newest.replaces_tasks else []


def _plan(tasks: Sequence[Task]) -> u.PlanUpdate:
    entries: list[u.PlanEntry] = [
        {
            "content": one_line(task.text, 300),
            "status": "completed"
            if task.status == "done"
            else "in_progress"
            if task.status == "in_progress"
            else "pending",
        }
        for task in tasks
        if task.status != "dropped"
    ]
    return {"sessionUpdate": "plan", "entries": entries}


def labels(prompt: UserMessage | Queued) -> list[str]:
    images = [f"image {number}" for number in range(1, len(prompt.images) + 1)]
    return [*(one_line(each.label, 200) for each in prompt.attachments), *images]


def _calls(live: LiveSession, reply: AssistantMessage) -> Iterator[u.ChatUpdate]:
    for call in reply.calls:
        title, kind = describe(call, live.session.header.workspace)
        yield {
            "sessionUpdate": "tool_call",
            "toolCallId": call.id,
            "title": title,
            "kind": kind,
            "status": "pending",
        }


def _result(result: ToolResult) -> u.ToolCallUpdate:
    update: u.ToolCallUpdate = {
        "sessionUpdate": "tool_call_update",
        "toolCallId": result.call_id,
        "status": "failed" if result.is_error else "completed",
        "outcome": result.outcome,
        "output": _ends(result.text, _OUTPUT),
        "entry": result.id,
    }
    if result.diff:
        update["diff"] = _ends(result.diff, _DIFF)
    return update


def _ends(text: str, size: int) -> str:
    return strip_escapes(text if len(text) <= 2 * size else f"{text[:size]}\n…\n{text[-size:]}")


def _chunk(thinking: bool, message_id: str, text: str) -> u.AgentChunk:
    return {
        "sessionUpdate": "agent_thought_chunk" if thinking else "agent_message_chunk",
        "messageId": message_id,
        "content": _content(text),
    }


def _notice(level: str, text: str, remedy: Remedy | None = None) -> u.NoticeUpdate:
    notice: u.NoticeUpdate = {"sessionUpdate": "notice", "level": level, "text": strip_escapes(text)}
    if remedy in u.REMEDIES:
        notice["actions"] = [u.REMEDIES[remedy]]
    return notice


def _content(text: str) -> u.Content:
    return {"type": "text", "text": strip_escapes(text)}
