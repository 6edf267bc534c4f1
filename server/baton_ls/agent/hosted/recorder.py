"""Showing what a hosted agent sends as it comes, and storing it as typed entries."""

import asyncio
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from acp import schema
from pydantic import BaseModel

from baton_ls.agent.calls import ending_text
from baton_ls.agent.hosted.calls import CallReport, ReportedCall, text_of_blocks
from baton_ls.agent.hosted.remote import RemoteSession
from baton_ls.agent.output import MAX_RESULT_TOKENS, Output
from baton_ls.agent.ports import Answer, Level
from baton_ls.agent.runner import Turn
from baton_ls.agent.textfiles import unified
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder
from baton_ls.keys import hide_keys
from baton_ls.session.actions import task
from baton_ls.session.entries import (
    Action,
    AssistantMessage,
    Compaction,
    Entry,
    Part,
    Said,
    Stop,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from baton_ls.templates import render_prompt
from baton_ls.text import one_line
from baton_ls.waiting import uninterrupted

_T = TypeVar("_T")
_LEVELS: dict[str, Level] = {"warning": "warning", "error": "error"}


@dataclass(slots=True)
class RecordedCall:
    reported: ReportedCall
    stored: ToolCall | None = None
    output: Output | None = None
    is_asking: bool = False
    answer: Answer | None = None
    said: list[Said] = field(default_factory=list)  # the user's answers to what it asked
    is_reported: bool = False  # by an update, and not only in a question
    has_result: bool = False

    @property
    def runs_command(self) -> bool:
        is_allowed = self.answer.choice in ("once", "always") if self.answer else not self.is_asking
        return bool(self.stored) and self.reported.kind == "execute" and is_allowed


class Recorder:
    """Stores an agent's updates one at a time, though they come beside questions and the prompt's end."""

    def __init__(self, turn: Turn, remote: RemoteSession) -> None:
        self.calls: dict[str, RecordedCall] = {}
        self.last_id = 0  # the newest entry that it has stored
        self.failure: BatonError | None = None  # why an update could not be stored
        self.is_stopping = False
        self.has_replied = self.has_compacted = False
        self._turn, self.remote = turn, remote
        self._in_order = asyncio.Lock()
        self._message_id: str | None = None
        self._summaries: dict[str, str | None] = {}  # by compaction; None once it is over
        self._prompt_is_over = False

    @property
    def open_calls(self) -> list[RecordedCall]:
        return list({id(call): call for call in self.calls.values() if not call.has_result}.values())

    async def update(self, update: BaseModel) -> None:
        try:
            await self._whole(self._take(update))
        except BatonError as error:
            self.failure = error

    async def announce(self, report: CallReport) -> RecordedCall:
        """Returns the stored call that a permission question is about."""
        return await self._whole(self._call(report, store=True))

    def begin(self) -> None:
        self.is_stopping = self._prompt_is_over = False

    async def finish(self, stop: Stop, usage: Usage | None = None, error: str = "") -> None:
        """Store the rest of the reply, and a result for each call that has none."""
        async with self._in_order:
            self._prompt_is_over = True
            for call in self.open_calls:
                if call.stored:
                    await self._end(call, cut_short=stop in ("aborted", "error"))
                call.has_result = True
            parts = self._parts()
            # Claude Code and Codex stream an error's text before they fail with it.
            if error and parts and isinstance(parts[-1], Text) and parts[-1].text.strip() in error:
                await self._reply(parts[:-1], stop, error=error)
            elif parts or usage:
                await self._reply(parts, stop, usage, error)

    async def _whole(self, work: Awaitable[_T]) -> _T:
        """Runs the work in order and to its end, so that what an agent sent before it exited is stored."""

        async def in_order() -> _T:
            async with self._in_order:
                return await work

        return await uninterrupted(in_order())

    async def _take(self, update: BaseModel) -> None:
        match update:
            case schema.AgentMessageChunk() | schema.AgentThoughtChunk():
                await self._chunk(update)
            case schema.ToolCall() | schema.ToolCallUpdate():
                await self._call(update)
            case schema.AgentPlanUpdate():
                await self._plan(update)
            case schema.CompactionUpdate():
                await self._compaction(update)
            case schema.CompactionSummaryChunk():
                if (summary := self._summaries.get(update.compaction_id, "")) is not None:
                    self._summaries[update.compaction_id] = summary + text_of_blocks([update.content])
            case schema.Notice():
                text = one_line(": ".join(filter(None, [update.title, update.description])), 400)
                self._notice(_LEVELS.get(update.severity, "info"), text)
            case schema.UsageUpdate() if self._prompt_is_over:
                # An agent may speak by itself, as when a background job ends. Nothing else marks the end.
                await self._flush()

    async def _chunk(self, chunk: schema.AgentMessageChunk | schema.AgentThoughtChunk) -> None:
        if chunk.message_id != self._message_id and any(isinstance(e, Text) for e in self._parts()[-1:]):
            await self._flush()
        self._message_id = chunk.message_id
        content = chunk.content
        text = content.uri if isinstance(content, schema.ResourceLink) else text_of_blocks([content])
        if text:
            self._turn.listener.delta(
                "text" if isinstance(chunk, schema.AgentMessageChunk) else "thinking", text
            )

    async def _call(self, report: CallReport, *, store: bool = False) -> RecordedCall:
        call = self.calls.get(report.tool_call_id)
        if not call or (call.has_result and (store or isinstance(report, schema.ToolCall))):  # an id reused
            call = self.calls[report.tool_call_id] = self._new_call(report, is_question=store)
        call.is_reported |= not store
        if call.has_result:
            return call
        more = call.reported.apply(report)
        if not call.stored and (store or more or call.reported.is_described):
            typed = call.reported.typed()
            reply = await self._reply([*self._parts(), typed], "tools")
            path = artifacts_folder(self._turn.session.id) / f"output-e{reply.id}-1.txt"
            call.stored, call.output = typed, Output(path, MAX_RESULT_TOKENS)
            self._turn.listener.running(call.stored)
        if more and call.output:
            await asyncio.to_thread(call.output.write, more)
            self._turn.listener.output(call.reported.id, call.output.take_new())
        if call.reported.is_over:
            # Some agents call a command that they were told to stop completed, though with no exit code.
            is_whole = call.reported.status == "completed" and not (
                call.runs_command and call.reported.exit_code is None
            )
            await self._end(call, cut_short=self.is_stopping and not is_whole)
        return call

    def _new_call(self, report: CallReport, *, is_question: bool) -> RecordedCall:
        """Returns the record for a report.

        Some agents ask about a call under one id and report it under another.
        """
        quirks = self.remote.connection.quirks
        (described := ReportedCall("", quirks)).apply(report)
        action = described.typed().action
        for call in self.open_calls if action and (action.text or action.paths) else ():
            lacks_this_half = not (call.answer or call.is_asking) if is_question else not call.is_reported
            if lacks_this_half and call.reported.typed().action == action:
                return call
        return RecordedCall(ReportedCall(report.tool_call_id, quirks))

    async def _end(self, call: RecordedCall, *, cut_short: bool) -> None:
        call.has_result = True
        await self._store(await asyncio.to_thread(_result, call, cut_short))

    async def _plan(self, plan: schema.AgentPlanUpdate) -> None:
        """Stores the agent's plan as a call of Baton's own to-do tool, which is how documents know of it."""
        tasks = tuple(task(str(n), each.content, each.status) for n, each in enumerate(plan.entries, 1))
        items = [{"text": each.text, "status": each.status} for each in tasks]
        call = ToolCall(
            f"plan_{secrets.token_hex(6)}", "todo", {"items": items}, action=Action("todo", tasks=tasks)
        )
        await self._reply([*self._parts(), call], "tools")
        await self._store(ToolResult(call_id=call.id, text=""))
        self._turn.listener.plan(tasks)

    async def _compaction(self, update: schema.CompactionUpdate) -> None:
        if (summary := self._summaries.get(update.compaction_id, "")) is None:
            return
        if update.status == "in_progress" and update.compaction_id not in self._summaries:
            self._notice("info", "Compacting its context…")
        summary = text_of_blocks(update.summary or []) or summary
        is_over = update.status in ("completed", "failed", "cancelled")
        self._summaries[update.compaction_id] = None if is_over else summary
        if update.status == "failed":
            self._notice("warning", one_line(f"Its compaction failed. {update.error or ''}", 400))
        elif update.status == "completed":
            await self._flush()
            before = self._turn.session.context.compaction
            await self._store(
                Compaction(
                    document=summary,
                    first_kept_id=max(self._turn.request[0].id, before.first_kept_id if before else 0),
                    by="hosted agent",
                    tokens_before=self.remote.status.used,
                    brief=before.brief if before else {},  # for the next handoff to build on
                    automatic=True,
                )
            )
            self.has_compacted = True

    def _parts(self) -> list[Part]:
        return self._turn.listener.streamed()

    async def _flush(self) -> None:
        if parts := self._parts():
            await self._reply(parts, "end")

    async def _reply(
        self, parts: list[Part], stop: Stop, usage: Usage | None = None, error: str = ""
    ) -> AssistantMessage:
        status = self.remote.status
        model = next((each.current for each in status.options if each.category == "model"), "")
        reply = AssistantMessage(parts=parts, stop=stop, usage=usage, error=error, model=model or status.name)
        await self._store(reply)
        self.has_replied |= bool(parts) and stop != "error"
        return reply

    async def _store(self, entry: Entry) -> None:
        try:
            await self._turn.store(entry)
        finally:  # a stop does not undo the write
            self.last_id = entry.id or self.last_id

    def _notice(self, level: Level, text: str) -> None:
        self._turn.listener.notice(level, f"{self.remote.status.title}: {hide_keys(text)}")


def _result(call: RecordedCall, cut_short: bool) -> ToolResult:
    """Returns the result to store for a call. It blocks."""
    reported, answer = call.reported, call.answer
    result = ToolResult(
        call_id=reported.id, text="", outcome=reported.outcome(), exit_code=reported.exit_code, said=call.said
    )
    if result.outcome != "ok":
        if answer and answer.choice == "refuse":
            reason = answer.reason.strip()
            said = [Said(reason)] if reason else []
            return replace(result, outcome="refused", text=ending_text("refused", reason), said=said)
        if answer and answer.choice == "unasked":
            return replace(result, outcome="not_run", text=ending_text("unasked", answer.reason))
        if call.is_asking:
            return replace(result, outcome="not_run", text=ending_text("not_run"))
    assert call.output
    call.output.write(reported.rest_of_output())
    if cut_short:
        result.outcome = "stopped"
    result.text = call.output.finish(render_prompt("hosted-cut-short") if cut_short else "")
    result.saved_output = call.output.saved
    if result.outcome == "ok":
        result.diff = "".join(map(unified, reported.changes()))
    return result
