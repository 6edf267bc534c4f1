"""Seeing one turn through with a hosted agent: briefing, prompting, steering and stopping it."""

import asyncio
import shlex
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from baton_ls.agent.hosted.connection import AgentError
from baton_ls.agent.hosted.recorder import Recorder
from baton_ls.agent.hosted.remote import RemoteSession
from baton_ls.agent.hosted.requests import TurnClient
from baton_ls.agent.runner import Ending, Turn
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.providers.base import image_type
from baton_ls.providers.errors import is_spent, stated_wait
from baton_ls.session.context import Context
from baton_ls.session.entries import AgentSession, AssistantMessage, Briefing, Stop, Text, Usage, UserMessage
from baton_ls.session.messages import messages_of
from baton_ls.session.stored import Session
from baton_ls.templates import render_prompt
from baton_ls.text import one_line
from baton_ls.waiting import finish, uninterrupted

# Gives what an agent's session does not know of the entries before that id.
MakeBriefing = Callable[[AgentSession, int], Awaitable[Briefing | None]]

SILENCE_SECONDS = 120.0  # after which the user is told that the agent may hang
_TICK = 0.1  # seconds between looks at a running prompt
_ENDINGS: dict[str, tuple[Stop, Ending]] = {
    "max_tokens": ("length", Ending("limit", "reached its output limit. Send a message to go on.")),
    "max_turn_requests": ("end", Ending("limit", "reached its limit of steps. Send a message to go on.")),
    "refusal": ("refusal", Ending("refusal", "declined to answer. Try other words, or another agent.")),
    "cancelled": ("aborted", Ending("stopped", "has stopped. Send a message to go on.")),
}


class Exchange:
    """The prompts of one turn. There are several when the user's words could not join a running one.

    Making one blocks.
    """

    def __init__(self, turn: Turn, remote: RemoteSession, state: AgentSession, brief: MakeBriefing) -> None:
        self._turn, self._remote, self._state, self._brief = turn, remote, state, brief
        self._recorder = Recorder(turn, remote)
        self._client = TurnClient(turn, self._recorder)
        # The log as it stood at the last briefing, until the agent is known to have taken that in.
        self._told: Context | None = None
        self._waiting: list[UserMessage] = []  # for the next prompt
        self._calls_seen = 0
        self._warned: set[str] = set()
        self._ended_at = 0

    async def run(self) -> Ending:
        try:
            ending = await self._prompt(await self._first_prompt())
            while self._waiting:
                waiting, self._waiting = self._waiting, []
                ending = await self._prompt(self._blocks(*waiting))
            return ending
        finally:
            self._ended_at = self._recorder.last_id
            await uninterrupted(save_state(self._turn.session, self._state, self._remote))

    async def detach(self) -> None:
        self._remote.client = None
        self._client.withdraw_questions()
        await self._recorder.finish("end")
        if self._state.seen and self._recorder.last_id > self._ended_at and not self._waiting:
            self._state.seen = self._recorder.last_id  # so that its own words are not told back to it

    async def _first_prompt(self) -> list[Json]:
        request, context = self._turn.request, self._turn.session.context
        replies = (each for each in context.entries if isinstance(each, AssistantMessage) and each.parts)
        is_begun = request[0] not in context.entries or any(each.id > request[0].id for each in replies)
        briefing = await self._brief(self._state, context.last_id + 1 if is_begun else request[0].id)
        self._told = context
        briefed = [await self._sending(briefing)] if briefing else []
        if is_begun:
            return [*briefed, _text(render_prompt("hosted-continue")), *self._blocks(*request)]
        if briefed and request[0].text.startswith("/"):  # a command counts only at the start of a prompt
            await self._remote.prompt([*briefed, _text(render_prompt("hosted-wait"))])
            briefed = []
        return [*briefed, *self._blocks(*request)]

    async def _prompt(self, blocks: list[Json]) -> Ending:
        self._recorder.begin()
        known_id = self._recorder.last_id
        self._remote.client = self._client
        asking = asyncio.create_task(self._remote.prompt(blocks))
        try:
            while not (await asyncio.wait([asking], timeout=_TICK))[0]:
                await self._attend()
            reason, usage = asking.result()
            self._require_answer(
                reason, self._recorder.last_id > known_id or blocks[0].get("text", "")[:1] == "/"
            )
        except BaseException as error:
            await finish(self._abandon(asking, error))
            raise
        self._client.withdraw_questions()
        stop, ending = _ENDINGS.get(reason, ("end", Ending()))
        ending = replace(ending, message=ending.message and f"{self._remote.status.title} {ending.message}")
        self._take_reasons()
        if not self._waiting:
            self._turn.conclude(ending)
        try:
            await uninterrupted(self._recorder.finish(stop, self._with_cost(usage)))
        finally:
            self._note_what_it_knows()
        self._check()
        return ending

    def _require_answer(self, reason: str, has_worked: bool) -> None:
        """Agents report some failures as if the prompt had ended in the usual way."""
        connection, parts = self._remote.connection, self._turn.listener.streamed()
        words = parts[-1].text.strip() if parts and isinstance(parts[-1], Text) else ""
        if self._remote.has_failed:
            raise connection.failure(words)
        if reason == "max_tokens" and connection.quirks.limit_is_context:
            raise connection.failure("the request would exceed its context window")
        if reason not in _ENDINGS and not (words or has_worked):
            raise connection.failure("it ended the turn with no reply")

    async def _abandon(self, asking: asyncio.Task[tuple[str, Usage | None]], error: BaseException) -> None:
        self._recorder.is_stopping = True
        self._client.withdraw_questions()
        asking.cancel()
        await asyncio.gather(asking, return_exceptions=True)
        if any(call.runs_command for call in self._recorder.open_calls):  # it has not said that they ended
            await self._remote.connection.aclose()
        if isinstance(error, asyncio.CancelledError):
            await self._recorder.finish("aborted", self._with_cost(None))
        else:
            said = error.said if isinstance(error, AgentError) else ""
            await self._recorder.finish("error", self._with_cost(None), said or str(error))
        # With no reply it may never have taken the prompt in, and so it will be briefed again.
        if self._recorder.has_replied:
            self._note_what_it_knows()

    async def _attend(self) -> None:
        """Runs between looks at a prompt: it passes on steering and reminders, and warns of silence."""
        recorder = self._recorder
        self._check()
        if self._told and recorder.has_replied:  # from here on its session outlasts a crash of Baton's
            self._note_what_it_knows()
            await save_state(self._turn.session, self._state, self._remote)
        if said := self._remote.retrying:
            if is_spent(said, stated_wait(said)):
                raise self._remote.connection.failure(said, "quota")
            self._warn("is trying again after a failure", f": {one_line(said, 400)}")
        if self._take_reasons():
            recorder.is_stopping = True
            await self._remote.interrupt()
        if not recorder.open_calls and time.monotonic() - self._remote.heard_at > SILENCE_SECONDS:
            self._warn(f"has sent nothing for {SILENCE_SECONDS:.0f} seconds. If it hangs, Stop will end it")
        # Only after a call is the agent sure to take another step, at which it reads what was added.
        has_called, self._calls_seen = len(recorder.calls) > self._calls_seen, len(recorder.calls)
        is_working = (has_called or recorder.open_calls) and not any(c.is_asking for c in recorder.open_calls)
        if self._remote.connection.can_steer and not recorder.is_stopping:
            if recorder.has_compacted:
                await self._remind()
            if is_working:
                await self._steer()

    async def _steer(self) -> None:
        async def take() -> list[UserMessage]:  # once stored, they must count as unsent even after a stop
            self._waiting += (taken := await self._turn.take_steering())
            return taken

        if not (messages := await uninterrupted(take())):
            return
        await self._turn.before_change()  # the user can rewind to these messages too
        if self._waiting == messages and await self._remote.steer(self._blocks(*messages)):
            self._waiting = []

    async def _remind(self) -> None:
        """Sends the user's words again after the agent's own compaction, or else the next briefing does."""
        self._recorder.has_compacted = False
        context = self._turn.session.context
        briefing = await self._brief(replace(self._state, seen=context.last_id), context.last_id + 1)
        if briefing and await self._remote.steer([_text(briefing.text)]):
            self._told = context
            await self._sending(briefing)

    def _take_reasons(self) -> bool:
        reasons, self._client.reasons = self._client.reasons, []
        self._waiting += [UserMessage(text=render_prompt("hosted-refused", reason=each)) for each in reasons]
        return bool(reasons)

    def _note_what_it_knows(self) -> None:
        unsent = [each.id - 1 for each in self._waiting if each.id]
        self._state.seen = min([self._turn.session.context.last_id, *unsent])
        if told := self._told:
            self._state.base = told.compaction.id if told.compaction else 0
            self._state.pins = [pin.id for pin in told.pins]
        self._told = None

    def _check(self) -> None:
        if self._recorder.failure:
            raise BatonError(self._recorder.failure)
        if junk := self._remote.connection.take_junk():
            self._warn("printed something that is not ACP, which was left out", f": {junk}")

    def _warn(self, what: str, detail: str = "") -> None:
        if what not in self._warned:
            self._warned.add(what)
            self._turn.listener.notice("warning", f"{self._remote.status.title} {what}{detail}")

    def _with_cost(self, usage: Usage | None) -> Usage | None:
        """Adds this turn's cost to the usage. The agent reports a total, which a restart may reset."""
        total, before = self._remote.cost, self._state.cost
        if total is None or total == before:
            return usage
        self._state.cost = total
        return replace(usage or Usage(0, 0), cost=total - before if total > before else total)

    async def _sending(self, briefing: Briefing) -> Json:
        if self._remote.connection.quirks.may_lack_servers and briefing.kind == "handoff":
            command = shlex.join([sys.executable, "-P", "-m", "baton_ls", "recall", self._turn.session.id])
            briefing.text += "\n\n" + render_prompt("hosted-recall", command=command)
        await self._turn.store(briefing)
        return _text(briefing.text)

    def _blocks(self, *messages: UserMessage) -> list[Json]:
        blocks = [_text(each.text) for each in messages_of(Context(entries=list(messages))) if each.text]
        images = [image for message in messages for image in message.images]
        able = self._remote.connection.capabilities.prompt_capabilities
        if able and able.image:
            return blocks + [{"type": "image", "data": each, "mimeType": image_type(each)} for each in images]
        if images and not blocks:
            raise BatonError(f"{self._remote.status.title} takes no images, and the message has nothing else")
        if images:
            self._warn("takes no images, so the message went without them")
        return blocks


async def save_state(session: Session, state: AgentSession, remote: RemoteSession) -> None:
    status = remote.status
    state.used, state.window, state.allowance = status.used, status.window, status.allowance
    state.options = {each.id: each.current for each in status.options}
    state.labels = {each.id: (each.category, each.label) for each in status.options}
    await session.append(replace(state, id=0, time=0.0))
    remote.on_change()  # the meter shows the agent's count only for a session that the log knows


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
