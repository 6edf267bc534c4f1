"""The state machine of a session's turns, which docs/architecture.md draws.

It owns the open request, the messages that wait and the way in which a turn ends. What a step does is left to
`Steps`, so a session can be shown before any agent has been imported.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Protocol

from baton_ls.agent.runner import Ending
from baton_ls.errors import BatonError
from baton_ls.host.events import Activity, Changed, ChatEvent, Returned, TurnEnded
from baton_ls.session.entries import Entry, Queued, TurnEnd, UserMessage, Withdrawn
from baton_ls.session.stored import Session
from baton_ls.waiting import finish

# Seconds between looks at the clock. One long sleep would not count the time for which the machine slept.
LOOK_SECONDS = 5.0
MARGIN_SECONDS = 20.0  # after a quota's reset, since the vendor's clock is not this machine's
_STOPPED = Ending("stopped")
_CLOSED = Ending("interrupted", "The last turn did not finish, because the session was closed", "retry")

log = logging.getLogger(__name__)


class Steps(Protocol):
    """The work of one turn, in the order in which it is asked for."""

    async def begin(self, messages: Sequence[UserMessage]) -> None:
        """Store the messages with which the turn begins."""

    def recording(self, request: int) -> AbstractAsyncContextManager[None]:
        """Returns the context in which all attempts run, so that their output and changes are kept."""

    async def attempt(self, first: int) -> Ending | None:
        """Has the session's agent answer the messages from that id on.

        Returns None if a fallback took over.
        """

    async def end(self, request: int, ending: Ending) -> TurnEnd:
        """Store the ending. It never fails."""

    async def follow_up(self) -> None:
        """Does work that is no part of the request, such as a compaction. It never fails."""


class Owner(Protocol):
    """The open session that the machine belongs to."""

    session: Session

    def emit(self, event: ChatEvent) -> None: ...

    async def append(self, *entries: Entry) -> None: ...

    def hold(self, state: Activity) -> AbstractAsyncContextManager[None]: ...

    def set_state(self, state: Activity) -> None: ...


@dataclass(slots=True)
class _Running:
    request: int = 0  # the id of the request's first message, once that is stored
    attempt: asyncio.Task[Ending | None] | None = None
    answered: Ending | None = None  # the agent has finished, so nothing can cut the request short any more
    cut: Ending | None = None  # by a stop, or by closing the session


@dataclass(slots=True)
class _Waiting:
    end: TurnEnd  # of the turn whose quota ran out
    steps: Callable[[], Steps]
    timer: asyncio.Task[None]


class TurnMachine:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._state: _Running | _Waiting | None = None  # None: idle, or `unfinished`
        self._in_order = asyncio.Lock()  # the user's messages and changes of agent take effect as they came
        self._moving: list[Queued] = []  # on their way into or out of the queue, and so nobody else's to take
        self._stops = 0
        self._is_closed = False
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_running(self) -> bool:
        return isinstance(self._state, _Running)

    @property
    def is_settled(self) -> bool:
        """Whether nothing more will happen unless the user acts."""
        return not self._tasks

    @property
    def unfinished(self) -> TurnEnd | None:
        """The failure that has left a request open. The log holds it, so it outlasts a restart."""
        context = self._owner.session.context
        end = context.turn_end
        return end if end and end.failed and end.id > context.rewound_at and not self.is_running else None

    @property
    def awaited(self) -> TurnEnd | None:
        """The failure whose quota is being waited for."""
        state = self._state
        return state.end if isinstance(state, _Waiting) and state.end == self.unfinished else None

    @property
    def waiting(self) -> list[Queued]:
        moving = {each.id for each in self._moving}
        return [each for each in self._owner.session.context.queued if each.id not in moving]

    async def send(self, compose: Callable[[], Awaitable[Queued]], steps: Callable[[], Steps]) -> Queued:
        """Returns once the message is stored. It joins the running turn, or else starts one."""
        stops = self._stops
        async with self._in_order:
            queued = await compose()
            with self._move([queued]):
                await finish(self._owner.session.append(queued))
            if stops != self._stops:  # the stop came after the message was sent, so it is meant for that too
                self._give_back([queued])
            elif self.is_running or self.awaited:
                self._owner.emit(Changed())
            else:
                self._start(steps)
        return queued

    async def retry(self, prepare: Callable[[], Awaitable[None]], steps: Callable[[], Steps]) -> None:
        """Go on with the request that was cut short, and with the messages that wait, after `prepare`."""
        stops = self._stops
        async with self._in_order:
            request = await asyncio.to_thread(_open_request, self._owner.session)
            if self.is_running:
                raise BatonError("There is nothing to retry: a turn is running")
            if not (request or self.waiting):
                raise BatonError("There is nothing to retry: the last turn finished")
            await prepare()
            if stops == self._stops:
                self._start(steps, request)

    def wait(self, steps: Callable[[], Steps]) -> None:
        """Send nothing until the quota is back, and then go on with the unfinished request."""
        if not (end := self.unfinished) or not end.resets_at:
            raise BatonError("There is nothing to wait for: no agent has said when its quota is back")

        async def sleep() -> None:
            while self.awaited and (left := end.resets_at + MARGIN_SECONDS - time.time()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(min(left, LOOK_SECONDS))
            async with self._in_order:
                self._wake()

        self._enter(_Waiting(end, steps, self._spawn(sleep())))

    def drop(self, steps: Callable[[], Steps]) -> None:
        """Give the unfinished request up, as a stop gives up a running one."""
        if not (end := self.unfinished):
            raise BatonError("There is no unfinished request to drop")
        self._start(steps, end.prompt_id)
        self.stop()

    async def change_agent(self, take_over: Callable[[], Awaitable[None]]) -> None:
        """Stops the agent and runs `take_over`. A running or awaited request then goes on."""
        async with self._in_order:
            if isinstance(turn := self._state, _Running) and turn.attempt:
                turn.attempt.cancel()
                await asyncio.wait([turn.attempt])
            await take_over()
            self._wake()

    async def withdraw(self, entry_id: int) -> Queued:
        if not (queued := next((each for each in self.waiting if each.id == entry_id), None)):
            raise BatonError("That message is no longer waiting")
        with self._move([queued]):
            await self._owner.append(Withdrawn(queued_id=entry_id))
        return queued

    async def take_steering(self) -> list[UserMessage]:
        with self._move(batch := self._plain()):
            if messages := list(map(_as_message, batch)):
                await self._owner.append(*messages)
        return messages

    def conclude(self, ending: Ending) -> None:
        if isinstance(self._state, _Running):
            self._state.answered = ending

    def stop(self) -> None:
        """Ends the turn or the wait, and gives the messages that wait back to the user."""
        self._stops += 1
        self._cut(_STOPPED)
        self._give_back(self.waiting)

    def close(self) -> None:
        """Ends the turn for a session that closes. Its request stays open, and its messages go on waiting."""
        self._is_closed = True
        self._cut(_CLOSED)

    async def settled(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _start(self, steps: Callable[[], Steps], request: int = 0) -> None:
        if not self._is_closed:
            joined = self.unfinished.prompt_id if self.unfinished else 0
            self._enter(turn := _Running(request))
            self._spawn(self._run(turn, joined, steps))

    async def _run(self, turn: _Running, joined: int, make_steps: Callable[[], Steps]) -> None:
        """Runs a turn. `joined` is the unfinished request that a new message adds to."""
        steps = make_steps()
        async with self._owner.hold("idle"):  # a compaction may have the session first
            if not turn.request and (turn.cut or not self.waiting):  # it has been taken back meanwhile
                return self._leave(make_steps, goes_on=True)
            try:
                ending = await self._answer(turn, joined, steps)
            except BatonError as error:
                ending = Ending("error", str(error), error.remedy)
            except Exception as error:  # a bug in one turn must not strand the session
                log.exception("A turn failed")
                ending = Ending("error", f"The turn failed unexpectedly: {error!r}")
            end = await steps.end(turn.request or joined or self._owner.session.context.last_id, ending)
            self._leave(make_steps, goes_on=not end.failed)
            if ending.waits and self.unfinished and not turn.cut:
                self.wait(make_steps)
            self._owner.emit(TurnEnded(end))
            if not (end.failed or turn.cut):
                await steps.follow_up()
        return None

    async def _answer(self, turn: _Running, joined: int, steps: Steps) -> Ending:
        batch = self._plain() or ([] if turn.request else self.waiting[:1])
        with self._move(batch):
            self._owner.set_state("replying")
            await steps.begin(messages := list(map(_as_message, batch)))
        first = turn.request or messages[0].id
        turn.request = turn.request or joined or first
        async with steps.recording(turn.request):
            while not turn.cut:
                turn.attempt = asyncio.create_task(self._attempt(steps, first, bool(turn.attempt)))
                await asyncio.wait([turn.attempt])
                if ending := turn.answered if turn.attempt.cancelled() else turn.attempt.result():
                    return ending
                first = turn.request  # whoever takes over is given all of the request
            return turn.cut

    async def _attempt(self, steps: Steps, first: int, takes_over: bool) -> Ending | None:
        async with self._in_order:  # a change of agent is finished first
            if takes_over:
                await self.take_steering()
        return await steps.attempt(first)

    def _leave(self, steps: Callable[[], Steps], *, goes_on: bool) -> None:
        self._state = None
        if goes_on and self.waiting:
            self._start(steps)

    def _cut(self, ending: Ending) -> None:
        if isinstance(turn := self._state, _Running):
            turn.cut = turn.cut or ending
            if turn.attempt:
                turn.attempt.cancel()
        elif self._state:
            self._enter(None)

    def _wake(self) -> None:
        if isinstance(state := self._state, _Waiting) and self.awaited:
            self._start(state.steps, state.end.prompt_id)

    def _enter(self, state: _Running | _Waiting | None) -> None:
        left, self._state = self._state, state
        if isinstance(left, _Waiting):
            left.timer.cancel()
        if isinstance(left, _Waiting) or isinstance(state, _Waiting):
            self._owner.emit(Changed())

    def _give_back(self, messages: list[Queued]) -> None:
        async def give_back() -> None:
            with suppress(BatonError), self._move(messages):  # if that cannot be stored, they go on waiting
                await self._owner.append(
                    *(Withdrawn(queued_id=each.id, by_stop=True, text=each.text) for each in messages)
                )
                for queued in reversed(messages):  # a front puts each before what the input holds
                    self._owner.emit(Returned(queued))

        if messages:
            self._moving += messages
            self._spawn(give_back())

    def _plain(self) -> list[Queued]:
        """Returns the messages that can go together.

        An agent knows a slash command only as a prompt of its own.
        """
        return list(takewhile(lambda each: not each.text.startswith("/"), self.waiting))

    @contextmanager
    def _move(self, messages: list[Queued]) -> Iterator[None]:
        self._moving += messages
        try:
            yield
        finally:
            self._moving = [each for each in self._moving if all(each is not one for one in messages)]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._owner.emit(Changed()))
        return task


def _open_request(session: Session) -> int:
    """Returns the id of the first message that a retry goes on with, or 0. It blocks."""
    context, end = session.context, session.context.turn_end
    newest = max((each.id for each in session.store.of_type(UserMessage, 1)), default=0)
    if end and end.id > max(newest, context.rewound_at):
        is_open = end.failed or end.reason == "stopped" or (end.reason != "end" and context.is_unanswered)
        return end.prompt_id if is_open and end.prompt_id <= newest else 0
    return newest if context.is_unanswered else 0  # it was imported or rewound, or its end is not stored


def _as_message(queued: Queued) -> UserMessage:
    return UserMessage(
        text=queued.text, attachments=queued.attachments, images=queued.images, queued_id=queued.id
    )
