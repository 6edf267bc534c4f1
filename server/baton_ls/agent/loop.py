"""Baton's own agent: ask the model, run its calls, and repeat until a reply has none."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from baton_ls.agent.calls import ToolRunner
from baton_ls.agent.runner import Ending, Turn
from baton_ls.agent.tools import tool_specs
from baton_ls.errors import BatonError
from baton_ls.providers.base import Model, Request, live_request
from baton_ls.providers.errors import AuthError, ContextOverflowError, QuotaError, TransientError, stated_wait
from baton_ls.session.entries import AssistantMessage, Stop, ToolCall
from baton_ls.session.stored import Session
from baton_ls.waiting import wait_out

_CUT_OFF = "The reply was cut off at the model's output limit"
_EMPTY = "The model's reply was empty. Send a message to try again."
_CIRCLING = (
    "Stopped: after each compaction the agent only repeats calls that it has already made, so this work"
    " does not fit the context window. Ask for a smaller step, or use a model with a larger window."
)


class Loop:
    """The runner that talks to a model directly, and uses Baton's tools."""

    def __init__(self, model: Model, make_room: Callable[[bool], Awaitable[bool]]) -> None:
        """`make_room` is called before each request, and with True after one has overflowed the window.

        It returns whether it compacted.
        """
        self._model, self._make_room = model, make_room

    async def run(self, turn: Turn) -> Ending:
        steps = asyncio.create_task(self._steps(turn))
        try:
            return await asyncio.shield(steps)
        except asyncio.CancelledError:
            steps.cancel()
            await wait_out(steps)  # a second stop must not interrupt the recording of the first
            raise
        except QuotaError as error:
            wait = stated_wait(error.said)
            return Ending("quota", str(error), error.remedy, time.time() + wait if wait else 0)
        except AuthError as error:  # a firewall answers with 403 too, and must not move the conversation
            return Ending("error" if error.status == 403 else "login", str(error), error.remedy)
        except TransientError as error:
            return Ending("unavailable", str(error), error.remedy)

    async def _steps(self, turn: Turn) -> Ending:
        tools = await asyncio.to_thread(ToolRunner, turn)
        circling = _Circling()
        was_cut_off = False
        for _ in range(steps := turn.settings.agent.max_steps):
            await turn.take_steering()
            await self._make_room(False)
            if circling.detected(turn.session):
                return Ending("limit", _CIRCLING)
            reply = await self._reply(turn)
            if reply.stop == "end" and reply.text.strip() and not reply.calls:
                turn.conclude(Ending())
            await tools.store_and_run(reply, self._model.known_limits().window)
            circling.saw(reply.calls)

            if reply.stop == "refusal":
                why = f" ({reply.error})" if reply.error else ""
                return Ending("refusal", f"The model declined to answer{why}. Try other words or models.")
            if reply.stop == "length":
                if was_cut_off or not reply.calls:
                    remedy = "Ask it to go on in smaller steps, or raise model.maxOutputTokens."
                    return Ending("limit", f"{_CUT_OFF}. {remedy}")
                turn.listener.notice("info", f"{_CUT_OFF}, so its calls were not run. Asking again.")
            if not reply.calls:
                return Ending() if reply.text.strip() else Ending("error", _EMPTY, "retry")
            was_cut_off = reply.stop == "length"
        return Ending("limit", f"Stopped after {steps} steps (agent.maxSteps). Send a message to go on.")

    async def _reply(self, turn: Turn) -> AssistantMessage:
        limits = await self._model.limits()
        try:
            return await self._stream(turn)
        except ContextOverflowError:
            # If the refusal revealed the real window, asking for less output may be enough.
            if not await self._make_room(True) and self._model.known_limits() == limits:
                raise
        return await self._stream(turn)

    async def _stream(self, turn: Turn) -> AssistantMessage:
        """When a reply fails or is stopped, what the user has seen of it is stored."""
        context, limits = turn.session.context, self._model.known_limits()

        def build() -> Request:
            return live_request(context, tool_specs(), turn.session.id, limits.output_room(context.tokens))

        try:
            reply = await self._model.complete(await asyncio.to_thread(build), turn.listener.delta)
        except asyncio.CancelledError:
            await self._store_partial(turn, "aborted")
            raise
        except BatonError as error:
            await self._store_partial(turn, "error", str(error))
            raise
        reply.epoch, reply.saw = context.epoch, context.last_id
        return reply

    async def _store_partial(self, turn: Turn, stop: Stop, error: str = "") -> None:
        if parts := turn.listener.streamed():
            model = self._model.settings.name
            await turn.store(AssistantMessage(parts=parts, stop=stop, error=error, model=model))


@dataclass(slots=True)
class _Circling:
    """Notices an agent that only repeats earlier calls, because each compaction drops their results."""

    made: set[str] = field(default_factory=set)
    compaction_id: int | None = None
    compactions: int = 0  # since the last new call

    def saw(self, calls: list[ToolCall]) -> None:
        # Looking things up and rewording the plan are what a circling agent does, so they are no progress.
        new = {
            f"{call.name} {sorted(call.arguments.items())}"
            for call in calls
            if call.name not in ("todo", "recall")
        } - self.made
        if new:
            self.made |= new
            self.compactions = 0

    def detected(self, session: Session) -> bool:
        now = session.context.compaction.id if session.context.compaction else 0
        if self.compaction_id not in (None, now):
            self.compactions += 1
        self.compaction_id = now
        return self.compactions > 2
