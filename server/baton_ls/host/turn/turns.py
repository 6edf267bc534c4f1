"""Sending and retrying a request, and the steps through which `TurnMachine` takes its turn."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from baton_ls.agent.hosted.catalog import OWN, WAIT, title_of
from baton_ls.agent.instructions import instructions
from baton_ls.agent.loop import Loop
from baton_ls.agent.runner import Ending, Turn
from baton_ls.brief.masking import mask
from baton_ls.errors import BatonError
from baton_ls.host.events import Notice
from baton_ls.host.host import LiveSession
from baton_ls.host.sessions import drift
from baton_ls.host.sessions.streaming import Stream
from baton_ls.host.turn import agents, briefings
from baton_ls.host.turn.compacting import Compacting
from baton_ls.host.turn.recording import recording
from baton_ls.providers.base import Model
from baton_ls.session.entries import Attachment, Queued, TurnEnd, UserMessage
from baton_ls.settings import NoModelError

Attach = Callable[[], Awaitable[tuple[list[Attachment], list[str]]]]  # gives the attachments and the images

_RUN_OUT = {"quota": "ran out of quota", "login": "is not logged in"}
_LONGEST_REQUEST = 100  # messages


async def prompt(live: LiveSession, text: str, attach: Attach | None = None) -> Queued:
    """Returns once the prompt is stored."""

    async def compose() -> Queued:
        attachments, images = await attach() if attach else ([], [])
        if not (text.strip() or attachments or images):
            raise BatonError("The prompt is empty")
        await asyncio.to_thread(agents.require_runner, live)
        return Queued(text=text, attachments=attachments, images=images)

    return await live.turns.send(compose, partial(_Steps, live))


async def retry(live: LiveSession, agent: str = "") -> None:
    """Go on from where the request was cut short: now, with another agent, or once the quota is back."""
    live.session.require_writable()
    live.require_idle("retry")
    if agent.casefold() == WAIT:
        return live.turns.wait(partial(_Steps, live))

    async def prepare() -> None:
        if agent:
            await agents.choose(live, agent)
        await asyncio.to_thread(agents.require_runner, live)

    return await live.turns.retry(prepare, partial(_Steps, live))


def drop(live: LiveSession) -> None:
    live.session.require_writable()
    live.turns.drop(partial(_Steps, live))


class _Steps:
    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._spent: dict[str, float] = {}  # who cannot go on with this turn, and when its quota is back
        self._model: Model | None = None  # set while Baton's own loop has the turn

    async def begin(self, messages: Sequence[UserMessage]) -> None:
        live = self._live
        moved = await asyncio.to_thread(drift.drift, live.session, live.workspace)
        await agents.detach(live)
        if moved or messages:
            await live.append(*moved, *messages)

    @asynccontextmanager
    async def recording(self, request: int) -> AsyncIterator[None]:
        live = self._live
        await live.part(Stream).begin(request)
        try:
            async with recording(live) as self._before_change:
                yield
        finally:
            await asyncio.to_thread(drift.record, live.session, live.workspace)

    async def attempt(self, first: int) -> Ending | None:
        live, self._model = self._live, None
        messages = await asyncio.to_thread(live.session.store.of_type, UserMessage, _LONGEST_REQUEST)
        turn = Turn(
            session=live.session,
            request=[each for each in messages if each.id >= first],
            workspace=live.workspace,
            settings=live.host.settings,
            editor=live.host.front.editor,
            ask=partial(live.host.front.ask, live),
            inquire=partial(live.host.front.inquire, live),
            listener=live.part(Stream),
            take_steering=live.turns.take_steering,
            before_change=self._before_change,
            conclude=live.turns.conclude,
        )
        name = await agents.engage(live)
        run = self._loop if name == OWN else (await live.part(agents.Agents).hosted(name)).run
        ending = await run(turn)
        return await self._fall_back(name, ending) if ending.reason in _RUN_OUT else ending

    async def end(self, request: int, ending: Ending) -> TurnEnd:
        live = self._live
        end = TurnEnd(
            prompt_id=request,
            reason=ending.reason,
            message=mask(ending.message),
            remedy=ending.remedy,
            resets_at=ending.resets_at,
            spent=live.spent,
        )
        if model := live.usable_model:
            end.model, end.window = model.settings.name, model.known_limits().known_window
        if end.failed and end.reason != "interrupted":
            end.agents = [each for each in await self._ready() if each != live.agent]
        try:
            await live.append(end)
        except BatonError as error:
            end = end if end.failed else replace(end, reason="error", message=str(error))
        await live.part(Stream).aclose()
        return end

    async def follow_up(self) -> None:
        if self._model:
            live = self._live
            try:
                with suppress(asyncio.CancelledError):  # by a stop, since nothing else cancels a turn's task
                    await live.host.start(live.part(Compacting).make_room(self._model, False), on=live.id)
            except BatonError as error:
                live.emit(
                    Notice("warning", f"The reply is whole, but the compaction after it failed: {error}")
                )

    async def _loop(self, turn: Turn) -> Ending:
        """Runs Baton's own loop, with the session's model, its rule files and automatic compaction."""
        live = self._live
        if not (model := live.model):
            raise NoModelError
        limits = await model.limits()
        if not limits.known_window:
            live.warn_once(
                f"The context window of {model.settings.name} is unknown, so Baton compacts only when the"
                " server refuses a request as too long: set model.contextWindow to compact in good time"
            )
        if not live.session.context.instructions:
            await live.append(await asyncio.to_thread(instructions, live.workspace, limits.window))
        await briefings.catch_up(live)
        self._model = model
        return await Loop(model, partial(live.part(Compacting).make_room, model)).run(turn)

    async def _fall_back(self, name: str, ending: Ending) -> Ending | None:
        """Passes the request on after a spent quota or a lost login. Returns None if an agent took it."""
        live, why = self._live, f"{title_of(name)} {_RUN_OUT[ending.reason]}"
        self._spent[name] = ending.resets_at
        ready = await self._ready()
        for successor in live.host.settings.agent.fallback:
            resets = [(at, each) for each, at in self._spent.items() if at > time.time()]
            if successor == WAIT and resets:
                resets_at, first = min(resets)
                if first != name:
                    await agents.take_over(live, first, "its quota is back first")
                return replace(ending, resets_at=resets_at, waits=True)
            if successor == WAIT and ending.reason == "quota":
                live.emit(
                    Notice("warning", "Baton cannot wait, as it knows of no reset that is still to come")
                )
            if successor in ready:
                try:
                    await agents.restrict(live, successor)
                except BatonError as error:
                    self._spent[successor] = 0
                    live.emit(Notice("warning", f"{title_of(successor)} does not take over. {error}"))
                else:
                    await agents.take_over(live, successor, why, ending)
                    return None
        return ending

    async def _ready(self) -> list[str]:
        listed = await asyncio.to_thread(agents.choices, self._live.host.settings)
        return [each.name for each in listed if each.ready and each.name not in self._spent]
