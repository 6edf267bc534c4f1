"""Prompts. Each is stored, then acknowledged, and then run once, in order, unless it is withdrawn.

A prompt that is sent during a turn joins that turn at its next step, or else starts the next one.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from baton_ls.agent.instructions import instructions
from baton_ls.agent.loop import Loop
from baton_ls.agent.runner import Ending, Turn
from baton_ls.brief.masking import mask
from baton_ls.errors import BatonError
from baton_ls.host.events import Changed, Returned, TurnEnded
from baton_ls.host.host import LiveSession
from baton_ls.host.sessions import drift
from baton_ls.host.sessions.streaming import Stream
from baton_ls.host.turn import agents, rewind
from baton_ls.host.turn.compacting import Compacting
from baton_ls.providers.base import Model
from baton_ls.session.entries import Attachment, Queued, TurnEnd, UserMessage, Withdrawn
from baton_ls.settings import NoModelError
from baton_ls.waiting import finish, uninterrupted

log = logging.getLogger(__name__)


async def prompt(
    live: LiveSession, text: str, attachments: Sequence[Attachment] = (), images: Sequence[str] = ()
) -> Queued:
    """Returns once the prompt is stored. A `TurnEnded` event follows when it has been answered."""
    if not text.strip() and not images:
        raise BatonError("The prompt is empty")
    agents.require_runner(live)
    queued = Queued(text=text, attachments=list(attachments), images=list(images))
    await finish(live.session.append(queued))
    if live.state != "idle":
        live.emit(Changed())
    run_queue(live)
    return queued


def run_queue(live: LiveSession) -> None:
    """Start on the prompts that wait, also those that a restart left behind."""
    if live.is_open and live.session.writable and live.session.context.queued and not live.worker:
        with suppress(BatonError):  # they wait until there is someone to run them
            agents.require_runner(live)
            live.worker = asyncio.create_task(_work(live, None))


async def retry(live: LiveSession) -> None:
    """Go on with the newest prompt from where its turn broke off, without sending it again."""
    prompts = await asyncio.to_thread(live.session.store.of_type, UserMessage, 1)
    live.require_idle("retry")
    live.session.require_writable()
    agents.require_runner(live)
    if live.session.context.queued:  # its turn could not even start
        return run_queue(live)
    if not prompts or not live.session.context.is_unanswered:
        raise BatonError("There is nothing to retry: the last turn finished")
    live.worker = asyncio.create_task(_work(live, prompts[0]))
    return None


async def withdraw(live: LiveSession, entry_id: int) -> Queued:
    async with live.queue_lock:
        queued = next((each for each in live.waiting if each.id == entry_id), None)
        if not queued:
            raise BatonError("That message is no longer waiting")
        await live.append(Withdrawn(queued_id=entry_id))
    return queued


def _require_model(live: LiveSession) -> Model:
    if not live.model:
        raise NoModelError
    return live.model


async def _work(live: LiveSession, retried: UserMessage | None) -> None:
    try:
        more = True
        while more and live.is_open and (retried or live.session.context.queued):
            prompt, retried = retried or live.session.context.queued[0], None
            async with live.hold("replying", prompt.id):
                if isinstance(prompt, UserMessage) or _is_queued(live, prompt):
                    more = await _attend(live, prompt)
    finally:
        live.worker = None


async def _attend(live: LiveSession, prompt: Queued | UserMessage) -> bool:
    """Run one turn, and record how it ended. Returns whether another should follow."""
    ending = Ending("stopped")
    try:
        if not (isinstance(prompt, Queued) and prompt.id <= live.stopped_at):
            ending = await live.host.start(_turn(live, prompt), on=live.id)
    except asyncio.CancelledError:
        if live.worker and live.worker.cancelling():
            raise
    except BatonError as error:
        ending = Ending("error", str(error), error.remedy)
    except Exception as error:  # a bug in one turn must not strand the prompts behind it
        log.exception("A turn failed")
        ending = Ending("error", f"The turn failed unexpectedly: {error!r}")
    finally:
        end = await finish(_end(live, prompt.id, ending))
        # A prompt that could not even start would fail in the same way again.
        queue = live.session.context.queued
        more = bool(queue) and queue[0].id != prompt.id and live.is_open
        live.emit(TurnEnded(end, more))
    return more


async def _turn(live: LiveSession, prompt: Queued | UserMessage) -> Ending:
    if isinstance(prompt, Queued):
        moved = await asyncio.to_thread(drift.drift, live.session, live.workspace)
        async with live.queue_lock:
            if not _is_queued(live, prompt):
                return Ending("stopped")  # it was withdrawn at the last moment
            await agents.detach(live)
            await live.append(*moved, prompt := _as_message(prompt))
    stream = live.part(Stream)
    await stream.begin(prompt.id)
    try:
        async with rewind.recording(live) as before_change:
            turn = Turn(
                session=live.session,
                prompt=prompt,
                workspace=live.workspace,
                settings=live.host.settings,
                editor=live.host.front.editor,
                ask=partial(live.host.front.ask, live),
                listener=stream,
                take_steering=partial(_take_steering, live),
                before_change=before_change,
            )
            return await agents.run(live, turn, _OwnRunner(live))
    finally:
        await uninterrupted(asyncio.to_thread(drift.record, live.session, live.workspace))


async def _take_steering(live: LiveSession) -> list[UserMessage]:
    async with live.queue_lock:
        messages = [_as_message(each) for each in live.waiting]
        if messages:
            await live.append(*messages)
    return messages


async def _end(live: LiveSession, prompt_id: int, ending: Ending) -> TurnEnd:
    """Prompts that were waiting when the user stopped the turn go back to the user, unsent."""
    end = TurnEnd(
        prompt_id=prompt_id,
        reason=ending.reason,
        message=mask(ending.message),
        remedy=ending.remedy,
        agents=list(ending.agents),
        spent=live.spent,
    )
    if model := live.usable_model:
        end.model, end.window = model.settings.name, model.known_limits().known_window
    try:
        async with live.queue_lock:
            stopped = [each for each in live.session.context.queued if each.id <= live.stopped_at]
            await live.append(end, *(Withdrawn(queued_id=q.id, by_stop=True, text=q.text) for q in stopped))
        for queued in reversed(stopped):  # a front puts each before what the input holds
            live.emit(Returned(queued))
    except BatonError as error:
        end = end if end.message else replace(end, reason="error", message=str(error))
    await live.part(Stream).aclose()
    return end


def _is_queued(live: LiveSession, prompt: Queued) -> bool:
    return any(each.id == prompt.id for each in live.session.context.queued)


def _as_message(queued: Queued) -> UserMessage:
    return UserMessage(
        text=queued.text, attachments=queued.attachments, images=queued.images, queued_id=queued.id
    )


class _OwnRunner:
    """Baton's loop, with the session's model, its rule files and automatic compaction."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live

    async def run(self, turn: Turn) -> Ending:
        live, model = self._live, _require_model(self._live)
        limits = await model.limits()
        if not limits.known_window:
            live.warn_once(
                f"The context window of {model.settings.name} is unknown, so Baton compacts only when the"
                " server refuses a request as too long: set model.contextWindow to compact in good time"
            )
        if not live.session.context.instructions:
            await live.append(await asyncio.to_thread(instructions, live.workspace, limits.window))
        make_room = partial(live.part(Compacting).make_room, model)
        ending = await Loop(model, make_room).run(turn)
        if ending.reason in ("end", "limit"):
            await make_room(False)
        return ending
