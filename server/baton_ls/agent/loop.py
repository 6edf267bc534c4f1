"""One turn: ask the model, run its calls, and go round until it has no more."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from baton_ls.agent.approvals import Approvals
from baton_ls.agent.calls import Calls
from baton_ls.agent.ports import Ask, DeltaKind, Editor, Listener
from baton_ls.agent.tools import tool_specs
from baton_ls.agent.tools.base import Bench
from baton_ls.errors import BatonError
from baton_ls.providers.base import Model, Request, live_request
from baton_ls.providers.errors import ContextOverflowError
from baton_ls.session.entries import AssistantMessage, Part, Stop, Text, Thinking, ToolCall
from baton_ls.session.stored import Session
from baton_ls.settings import Settings
from baton_ls.text import well_formed
from baton_ls.waiting import wait_out

_CUT_OFF = "The reply was cut off at the model's output limit"
_CIRCLING = (
    "Stopped: after each compaction the agent only repeats calls that it has already made, so this work"
    " does not fit the context window. Ask for a smaller step, or use a model with a larger window."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    session: Session  # its instructions and the user's message are already stored
    workspace: Path  # the host's own, never the one that a log names
    model: Model
    settings: Settings
    editor: Editor
    ask: Ask
    listener: Listener
    # Called before each request, and with True after one overflowed. Says whether it compacted.
    make_room: Callable[[bool], Awaitable[bool]]


async def run_turn(turn: Turn) -> None:
    """Cancel the task to stop it. However it ends, each call has a result and the session can go on."""
    steps = asyncio.create_task(_steps(turn))
    try:
        unfinished = await asyncio.shield(steps)
    except asyncio.CancelledError:
        steps.cancel()
        # A second stop must not interrupt the recording of the first, and a failure to record it comes first.
        await wait_out(steps)
        raise
    if unfinished:
        turn.listener.notice("warning", unfinished)


async def _steps(turn: Turn) -> str:
    """Why the turn ended early, if it did."""
    bench = await asyncio.to_thread(_bench, turn)
    circling = _Circling()
    was_cut_off = False
    for _ in range(turn.settings.agent.max_steps):
        await turn.make_room(False)
        if circling.detected(turn.session):
            return _CIRCLING
        reply = await _reply(turn)
        await Calls(reply, bench, turn.listener, turn.model.known_limits().window).store_and_run()
        circling.saw(reply.calls)

        if reply.stop == "refusal":
            return "The model declined to answer. Try other words, or another model."
        if reply.stop == "length":
            if was_cut_off or not reply.calls:
                return f"{_CUT_OFF}. Ask it to go on in smaller steps, or raise model.maxOutputTokens."
            turn.listener.notice("info", f"{_CUT_OFF}, so its calls were not run. Asking again.")
        if not reply.calls:
            return "" if reply.text.strip() else "The model's reply was empty. Send a message to try again."
        was_cut_off = reply.stop == "length"
    return f"Stopped after {turn.settings.agent.max_steps} steps (agent.maxSteps). Send a message to go on."


def _bench(turn: Turn) -> Bench:
    root = turn.workspace.resolve()
    approvals = Approvals(turn.session, root, turn.settings.approvals, turn.ask)
    return Bench(turn.session, turn.workspace, root, turn.settings, turn.editor, approvals)


async def _reply(turn: Turn) -> AssistantMessage:
    limits = await turn.model.limits()
    try:
        return await _stream(turn)
    except ContextOverflowError:
        # A refusal that taught the real window may need only a smaller allowance for output.
        if not await turn.make_room(True) and turn.model.known_limits() == limits:
            raise
    return await _stream(turn)


async def _stream(turn: Turn) -> AssistantMessage:
    """Whatever the user has already seen of a reply that fails is stored."""
    context, limits = turn.session.context, turn.model.known_limits()
    arrived: list[tuple[DeltaKind, str]] = []

    def build() -> Request:
        return live_request(context, tool_specs(), turn.session.id, limits.output_room(context.tokens))

    def on_delta(kind: DeltaKind, text: str) -> None:
        if kind != "retry":
            arrived.append((kind, text))
        turn.listener.delta(kind, text)

    try:
        reply = await turn.model.complete(await asyncio.to_thread(build), on_delta)
    except asyncio.CancelledError:
        await _store_partial(turn, arrived, "aborted")
        raise
    except BatonError as error:
        await _store_partial(turn, arrived, "error", str(error))
        raise
    reply.epoch, reply.saw = context.epoch, context.last_id
    return reply


async def _store_partial(
    turn: Turn, arrived: list[tuple[DeltaKind, str]], stop: Stop, error: str = ""
) -> None:
    parts: list[Part] = []
    for kind, deltas in groupby(arrived, key=lambda delta: delta[0]):
        text = well_formed("".join(text for _, text in deltas))
        parts.append(Text(text) if kind == "text" else Thinking(text))
    if parts:
        partial = AssistantMessage(parts=parts, stop=stop, error=error, model=turn.model.settings.name)
        await turn.session.append(partial)
        turn.listener.stored(partial)


@dataclass(slots=True)
class _Circling:
    """Two stretches in a row, each from one compaction to the next, in which no call was new."""

    made: set[str] = field(default_factory=set)
    compaction_id: int | None = None
    stretches: int = 0  # begun since the last new call

    def saw(self, calls: list[ToolCall]) -> None:
        # Looking things up and rewording the plan are what a circling agent does, so they are no progress.
        new = {
            f"{call.name} {sorted(call.arguments.items())}"
            for call in calls
            if call.name not in ("todo", "recall")
        } - self.made
        if new:
            self.made |= new
            self.stretches = 0

    def detected(self, session: Session) -> bool:
        now = session.context.compaction.id if session.context.compaction else 0
        if self.compaction_id not in (None, now):
            self.stretches += 1
        self.compaction_id = now
        return self.stretches > 2
