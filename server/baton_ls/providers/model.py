"""A model behind one of the wire APIs."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from baton_ls.codec import Json
from baton_ls.providers import anthropic, responses
from baton_ls.providers.adapter import RequestAdapter
from baton_ls.providers.base import Limits, OnDelta, Request
from baton_ls.providers.chat import CHAT
from baton_ls.providers.client import open_endpoint
from baton_ls.providers.endpoint import ROUTES, endpoint_of
from baton_ls.providers.errors import ProviderError
from baton_ls.providers.limits import ServerLimits, ask_server
from baton_ls.providers.windows import listed_window, remembered_window
from baton_ls.providers.wire import PreparedRequest, ReplyReader, encoded, storable
from baton_ls.session.entries import AssistantMessage, Native
from baton_ls.settings import ModelSettings

if TYPE_CHECKING:
    from baton_ls.providers.transport import Transport

_T = TypeVar("_T")
_R = TypeVar("_R", bound=ReplyReader)
_WIRES = {"openai-chat": CHAT, "openai-responses": responses.RESPONSES, "anthropic": anthropic.MESSAGES}
_MOST_CORRECTIONS = 5


class HttpModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.endpoint = endpoint_of(settings)
        self.origin = f"{self.endpoint.api} {self.endpoint.address.host} {settings.name}"
        self._path = self.endpoint.path + ROUTES[self.endpoint.api]
        self._adapter = RequestAdapter(settings, self.endpoint, self.origin)
        if self.endpoint.vendor and settings.context_window and settings.max_output_tokens:
            self._adapter.stated = ServerLimits(
                settled=True
            )  # a vendor could add nothing, so it is not asked
        self._transport: Transport | None = None
        self._has_replied = False
        self._opening, self._asking = asyncio.Lock(), asyncio.Lock()

    def known_limits(self) -> Limits:
        return self._adapter.limits

    async def limits(self) -> Limits:
        async with self._asking:
            if not (stated := self._adapter.stated).settled:
                with contextlib.suppress(ProviderError):  # the first request will give the cause
                    stated = await ask_server(await self._open(), self.endpoint, self.settings.name, stated)
                # Once it has replied to a request it has finished starting, so its answer is final.
                final = self._has_replied and not stated.truncates
                window = await asyncio.to_thread(remembered_window, self.origin, stated.window)
                self._adapter.stated = replace(stated, window=window, settled=stated.settled or final)
            if (
                not (self.settings.context_window or self._adapter.stated.window)
                and self._adapter.listed_window is None
            ):
                self._adapter.listed_window = await asyncio.to_thread(
                    listed_window, self.endpoint.address, self.settings.name
                )
        return self.known_limits()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> AssistantMessage:
        if self.endpoint.api == "anthropic" and request.tool_choice == "none" and request.tools:
            # Here another tool choice loses the cached messages, so it is the second resort.
            reply = await self._complete(replace(request, tool_choice="auto"), on_delta)
            if reply.text.strip():
                return reply
        return await self._complete(request, on_delta)

    async def compact(self, request: Request) -> tuple[Native, str] | None:
        if not self.settings.native_compaction or self.endpoint.api == "openai-chat":
            return None
        send = self._compact_messages if self.endpoint.api == "anthropic" else self._compact_responses
        items, text = await self._send(replace(request, tool_choice="auto"), send)
        return (Native(self.origin, items), text) if items else None

    async def aclose(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.aclose()

    async def _complete(self, request: Request, on_delta: OnDelta | None) -> AssistantMessage:
        wire = _WIRES[self.endpoint.api]

        async def send(prepared: PreparedRequest) -> AssistantMessage:
            reply = (await self._stream(prepared, wire.body, wire.reader, on_delta)).reply()
            self._adapter.note_usage(prepared, reply.usage)
            # llama-server's Responses API calls a reply complete when it has run out of output.
            ran_out = reply.usage and reply.usage.output == prepared.request.max_output
            return replace(reply, stop="length") if ran_out else reply

        reply = await self._send(request, send, on_delta)
        self._has_replied = True
        return replace(reply, model=self.settings.name, origin=self.origin, epoch=request.epoch)

    async def _compact_messages(self, prepared: PreparedRequest) -> tuple[list[Json], str]:
        reader = await self._stream(prepared, anthropic.compaction_body, anthropic.AnthropicReader, None)
        block = storable(reader.compaction)
        text = block.get("content")
        return ([block], text) if isinstance(text, str) and text.strip() else ([], "")

    async def _compact_responses(self, prepared: PreparedRequest) -> tuple[list[Json], str]:
        transport = await self._open()
        body = await asyncio.to_thread(lambda: encoded(responses.compaction_body(prepared)))
        answer = await transport.retrying(lambda: transport.fetch(f"{self._path}/compact", body))
        items = answer.each("output")
        made = any(item.text("encrypted_content") for item in items)
        return [storable(item.raw) for item in items if made], ""

    async def _send(
        self,
        request: Request,
        send: Callable[[PreparedRequest], Awaitable[_T]],
        on_delta: OnDelta | None = None,
    ) -> _T:
        """Sends again for as long as a refusal says what to change."""
        await self.limits()
        corrections = 0
        while True:
            prepared = await asyncio.to_thread(self._adapter.prepare, request)
            try:
                return await send(prepared)
            except ProviderError as error:
                corrected = self._adapter.corrected(request, prepared, error, on_delta)
                if corrected is None or error.after_output or corrections == _MOST_CORRECTIONS:
                    raise
                request, corrections = corrected, corrections + 1

    async def _stream(
        self,
        prepared: PreparedRequest,
        body_of: Callable[[PreparedRequest], Json],
        reader_of: Callable[[OnDelta | None], _R],
        on_delta: OnDelta | None,
    ) -> _R:
        transport = await self._open()
        fields = {
            name: value for name, value in body_of(prepared).items() if name not in prepared.quirks.unsent
        }
        compacted = self.endpoint.api == "anthropic" and ("compaction" in fields or prepared.request.native)
        body, headers = (
            await asyncio.to_thread(encoded, fields),
            anthropic.COMPACTION_HEADERS if compacted else {},
        )

        async def attempt() -> _R:
            reader = reader_of(on_delta)
            try:
                await transport.stream(self._path, body, headers, reader)
            except ProviderError as error:
                error.after_output = reader.delivered
                raise
            return reader

        return await transport.retrying(attempt, on_delta)

    async def _open(self) -> "Transport":
        async with self._opening:
            self._transport = self._transport or await open_endpoint(self.endpoint)
            return self._transport
