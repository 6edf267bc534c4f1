"""Prompts: each is stored, then acknowledged, then run once, in order."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Literal

from baton_ls.agent.ports import Level
from baton_ls.errors import BatonError
from baton_ls.host.events import Changed, Delta, Notice, Running, Stored
from baton_ls.host.live import LiveSession
from baton_ls.host.work import finish, preload, start
from baton_ls.providers.base import Model
from baton_ls.session.entries import (
    AssistantMessage,
    Attachment,
    Entry,
    Message,
    ModelChange,
    Queued,
    ToolCall,
    UserMessage,
)
from baton_ls.settings import NoModelError
from baton_ls.waiting import uninterrupted

log = logging.getLogger(__name__)


async def prompt(live: LiveSession, text: str, attachments: Sequence[Attachment] = ()) -> Queued:
    if not text.strip():
        raise BatonError("The prompt is empty")
    require_model(live.model)
    queued = Queued(text=text, attachments=list(attachments))
    await finish(live.session.append(queued))
    if live.state != "idle":
        live.emit(Changed())
    run_queue(live)
    return queued


def run_queue(live: LiveSession) -> None:
    """Start on the prompts that wait, also those that a restart left behind."""
    ready = live.is_open and live.session.writable and not live.worker
    if ready and live.session.context.queued and live.usable_model:
        live.worker = asyncio.create_task(_work(live))


def is_cut_short(live: LiveSession) -> bool:
    """Whether the conversation ends where a reply was due. After a crash nothing else would say so."""
    context = live.session.context
    if live.worker or context.queued or not live.session.writable:
        return False
    last = next((each for each in reversed(context.entries) if isinstance(each, Message)), None)
    return bool(last.calls if isinstance(last, AssistantMessage) else last)


def require_model(model: Model | None) -> Model:
    if not model:
        raise NoModelError
    return model


async def set_model(live: LiveSession, name: str) -> None:
    """It takes effect at the next turn."""
    require_model(live.host.chat_model(name))
    await live.append(ModelChange(model=name))


async def _work(live: LiveSession) -> None:
    try:
        while live.is_open and (waiting := live.session.context.queued):
            async with live.floor("replying", prompt_id=waiting[0].id):
                stopped = await _attend(live, waiting[0])
            if not stopped and live.session.context.queued[:1] == waiting[:1]:
                break  # it could not even start, and would fail in the same way again
    finally:
        live.worker = None


async def _attend(live: LiveSession, queued: Queued) -> bool:
    """Run one turn and tell the user how it ended. Returns whether they stopped it."""
    try:
        await _stoppable_turn(live, queued)
    except asyncio.CancelledError:
        if live.worker and live.worker.cancelling():
            raise
        live.emit(Notice("info", "Stopped"))
        return True
    except BatonError as error:
        live.emit(Notice("error", str(error)))
    except Exception as error:  # a bug in one turn must not strand the prompts behind it
        log.exception("A turn failed")
        live.emit(Notice("error", f"The turn failed unexpectedly: {error!r}"))
    return False


async def _stoppable_turn(live: LiveSession, queued: Queued) -> None:
    model = require_model(live.model)
    try:
        await start(_turn(live, queued, model), live.work, live.host.work)
    except asyncio.CancelledError:
        if queued in live.session.context.queued:  # left waiting, it would run after all
            await finish(_begin(live, queued, model))
        raise


async def _turn(live: LiveSession, queued: Queued, model: Model) -> None:
    await _warn_of_guessed_window(live, model)
    await _begin(live, queued, model)

    from baton_ls.agent.loop import Turn, run_turn
    from baton_ls.host.compacting import compacting
    from baton_ls.host.drift import record

    make_room = partial((await compacting(live)).make_room, model)
    turn = Turn(
        session=live.session,
        workspace=live.workspace,
        model=model,
        settings=live.host.settings,
        editor=live.host.front.editor,
        ask=lambda question: live.host.front.ask(live, question),
        listener=_Listener(live),
        make_room=make_room,
    )
    try:
        await run_turn(turn)
    finally:
        await uninterrupted(asyncio.to_thread(record, live.session, live.workspace))
    await make_room(False)


async def _begin(live: LiveSession, queued: Queued, model: Model) -> None:
    """Put the prompt in the conversation."""
    await preload("agent.loop", "host.compacting", "host.drift")
    opening = await asyncio.to_thread(_opening, live, model.known_limits().window)
    await live.append(
        *opening, UserMessage(text=queued.text, attachments=queued.attachments, queued_id=queued.id)
    )


def _opening(live: LiveSession, window: int) -> list[Entry]:
    from baton_ls.agent.instructions import instructions
    from baton_ls.host.drift import drift

    context = live.session.context
    first = [] if context.instructions else [instructions(live.workspace, window)]
    return [*first, *drift(live.session, live.workspace)]


async def _warn_of_guessed_window(live: LiveSession, model: Model) -> None:
    limits = await model.limits()
    if limits.source == "guess":
        text = (
            f"The context window of {model.settings.name} is unknown, so {limits.window:,} tokens is assumed"
        )
        live.warn_once(f"{text}: set model.contextWindow to the real figure")


class _Listener:
    def __init__(self, live: LiveSession) -> None:
        self.live = live

    def delta(self, kind: Literal["text", "thinking", "retry"], text: str) -> None:
        if kind == "retry":
            return self.notice("warning", text)
        streamed = self.live.streamed
        streamed.append(
            Delta(kind, text, streamed[0].after if streamed else self.live.session.context.last_id)
        )
        return self.live.emit(streamed[-1])

    def stored(self, entry: Entry) -> None:
        if isinstance(entry, AssistantMessage):
            self.live.streamed.clear()
        self.live.emit(Stored(entry))

    def running(self, call: ToolCall) -> None:
        self.live.emit(Running(call))

    def notice(self, level: Level, text: str) -> None:
        self.live.emit(Notice(level, text))
