"""A hosted agent in the place of a model, so that it can write a handoff or a summary."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from acp import schema
from pydantic import BaseModel

from baton_ls.agent.hosted.calls import text_of_blocks
from baton_ls.agent.hosted.connection import AgentError
from baton_ls.agent.hosted.remote import REFUSALS, Remote, RemoteSession
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.home import make_private_folder
from baton_ls.providers.base import Limits, OnDelta, Request
from baton_ls.providers.errors import AuthError, ProviderError, QuotaError
from baton_ls.session.entries import AgentSession, AssistantMessage, Stop, Text, entry_text
from baton_ls.settings import ModelSettings
from baton_ls.waiting import uninterrupted

WRITING_SECONDS = 300.0
_LARGEST_WINDOW = 160_000  # every built-in agent's model has that much room beside its own prompt
_OUTPUT = 16_000
_STOPS: dict[str, Stop] = {"max_tokens": "length", "refusal": "refusal"}
_ERRORS = {"quota": QuotaError, "login": AuthError}


class HostedWriter:
    """Each request gets a throw-away session in an empty folder.

    The working session may be full, and a draft that the user discards must leave no trace in it.
    """

    def __init__(
        self, name: str, remote: Callable[[], Awaitable[Remote]], folder: Path, known: AgentSession | None
    ) -> None:
        self.settings = ModelSettings(name=name)
        self.origin = f"acp {name}"
        self._remote, self._folder = remote, folder
        self._options = known.options if known else {}
        window = min(known.window * 4 // 5, _LARGEST_WINDOW) if known and known.window else 100_000
        self._limits = Limits(window, min(_OUTPUT, window // 4), "server", slots=2)

    def known_limits(self) -> Limits:
        return self._limits

    async def limits(self) -> Limits:
        return self._limits

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> AssistantMessage:
        text = "\n\n".join([request.system, *map(entry_text, request.messages)])
        await asyncio.to_thread(make_private_folder, self._folder)
        try:
            async with asyncio.timeout(WRITING_SECONDS):
                return await self._ask(await (await self._remote()).new_session(self._folder), text, on_delta)
        except TimeoutError:
            raise ProviderError(f"No document came in {WRITING_SECONDS:.0f} seconds") from None
        except BatonError as error:
            kind = _ERRORS.get(error.reason if isinstance(error, AgentError) else "", ProviderError)
            raise kind(str(error), remedy=error.remedy) from None

    async def compact(self, request: Request) -> None:
        return None

    async def aclose(self) -> None:
        """Does nothing, since the process belongs to the agent's runner."""

    async def _ask(self, session: RemoteSession, text: str, on_delta: OnDelta | None) -> AssistantMessage:
        reply = session.client = _Reply(session, on_delta)
        try:
            for option in session.status.options:
                chosen = self._options.get(option.id, option.current)
                if option.category == "model" and chosen != option.current and chosen in dict(option.values):
                    await session.set_option(option.id, chosen)
            reason, _ = await session.prompt([{"type": "text", "text": text}])
        finally:
            await uninterrupted(session.close(delete=True))
        if session.has_failed:
            raise session.connection.failure("".join(reply.chunks))
        if reason == "cancelled":
            raise BatonError(f"{session.status.title} called a tool instead of writing")
        stop = _STOPS.get(reason, "end")
        return AssistantMessage(parts=[Text("".join(reply.chunks))], stop=stop, model=self.settings.name)


class _Reply:
    """The history in the request holds orders that were meant for another time, so no tool may run."""

    def __init__(self, session: RemoteSession, on_delta: OnDelta | None) -> None:
        self.chunks: list[str] = []
        self._session, self._on_delta = session, on_delta

    async def update(self, update: BaseModel) -> None:
        if isinstance(update, schema.AgentMessageChunk):
            self.chunks.append(text_of_blocks([update.content]))
            if self._on_delta:
                self._on_delta("text", self.chunks[-1])
        elif isinstance(update, schema.ToolCall):
            await self._session.interrupt()

    async def answer(self, method: str, params: Json) -> Json:
        if method not in REFUSALS:
            raise BatonError("No file can be read or written while a document is being written")
        return REFUSALS[method]
