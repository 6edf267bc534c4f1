"""Fits each request to one server, and learns from its refusals what to send differently."""

import json
import re
from dataclasses import replace

from baton_ls.providers.base import Limits, OnDelta, Request
from baton_ls.providers.endpoint import Endpoint
from baton_ls.providers.errors import ContextOverflowError, ProviderError
from baton_ls.providers.failures import affordable_output, output_limit
from baton_ls.providers.history import portable
from baton_ls.providers.limits import ServerLimits, limits_of
from baton_ls.providers.quirks import learn
from baton_ls.providers.wire import PreparedRequest
from baton_ls.session.entries import AssistantMessage, Message, Usage, UserMessage
from baton_ls.session.messages import measure
from baton_ls.settings import ModelSettings
from baton_ls.templates import render_prompt
from baton_ls.tokens import count_tokens

_PRIVATE_DATA_REFUSED = re.compile(
    r"bound to a different conversation|invalid `?signature|blocks.{0,60}cannot be modified"
    r"|encrypted.content|thought.signature|required (following|'reasoning') item|item with id",
    re.I,
)
_IMAGE_STATUSES = (400, 404, 415, 422, 500)  # OpenRouter answers 404, and llama-server 500
_CACHE_KEY_LENGTH = 64
_SMALLEST_REPLY = 64


class RequestAdapter:
    def __init__(self, settings: ModelSettings, endpoint: Endpoint, origin: str) -> None:
        self.stated = ServerLimits()
        self.listed_window: int | None = None  # from the table, once it has been asked
        self._settings, self._origin = settings, origin
        self._learnt = ServerLimits()
        self._quirks = endpoint.quirks
        # Claude's thinking is signed together with all that came before it, whichever API carries it.
        self._thinking_is_bound = endpoint.api == "anthropic" or "claude" in settings.name
        self._refused_replies: set[int] = set()  # hashes of replies whose private data was refused
        self._refused_images: set[int] = set()
        self._taken = 0
        self._token_ratio = 1.125  # the server's count to ours

    @property
    def limits(self) -> Limits:
        return limits_of(self._settings, self.stated, self._learnt, self.listed_window or 0, self._taken)

    def prepare(self, request: Request) -> PreparedRequest:
        """Returns the request as this model can take it. It blocks, to count tokens and read prompts."""
        native = request.native
        messages = [self._without_refused_images(message) for message in request.messages]
        request = replace(
            request,
            messages=portable(messages, lambda reply: self._is_own(reply, request.epoch)),
            max_output=min(request.max_output, self.limits.max_output),
            cache_key=request.cache_key[:_CACHE_KEY_LENGTH],
            native=native if native and native.origin == self._origin else None,
        )
        if not self.stated.truncates:
            return PreparedRequest(request, self._settings, self._quirks)
        counted, window = _count(request), self.limits.window
        room = window - round(counted * self._token_ratio)
        if room < _SMALLEST_REPLY:
            raise ContextOverflowError(
                f"The request (about {window - room:,} tokens) is too long for the {window:,} that Ollama "
                f"gives {self._settings.name}. Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH"
            )
        return PreparedRequest(
            replace(request, max_output=min(request.max_output, room)), self._settings, self._quirks, counted
        )

    def note_usage(self, prepared: PreparedRequest, usage: Usage | None) -> None:
        if usage:
            self._taken = max(self._taken, usage.input + usage.output)
        # In a short prompt the chat template outweighs the tokenizer.
        if usage and prepared.counted_tokens > 1000:
            self._token_ratio = max(1.125, usage.input / prepared.counted_tokens)

    def corrected(
        self, request: Request, prepared: PreparedRequest, error: ProviderError, on_delta: OnDelta | None
    ) -> Request | None:
        """Learns from a refusal. Returns the request to send again, if there is reason to."""
        said, asked = error.said, prepared.request.max_output
        if isinstance(error, ContextOverflowError):
            if error.window and error.window >= 256:
                self._learnt = replace(self._learnt, window=error.window)
            room = (error.window or 0) - (error.prompt_tokens or error.window or 0)
            # With this much room left, the output asked for is the trouble and the prompt is not.
            return replace(request, max_output=room) if self.limits.window // 4 <= room < asked else None
        if affordable := affordable_output(error, asked):  # not remembered, since credit can be added
            return replace(request, max_output=affordable)
        refused_none = error.status == 400 and all(
            word in said.lower() for word in ("tool_choice", "auto", "supported")
        )
        if refused_none and request.tool_choice == "none":
            return replace(request, tool_choice="auto")
        if (quirks := learn(prepared.quirks, said)) != prepared.quirks:
            self._quirks = quirks
            return request
        if limit := output_limit(error, asked):
            known, self._learnt = self._learnt.max_output, replace(self._learnt, max_output=limit)
            return request if not known or asked > known else None
        if error.status in (400, 404) and _PRIVATE_DATA_REFUSED.search(said):
            return request if self._drop_private_data(request) else None
        # An image stays in the history, so one that the server refuses would fail every later turn.
        if (
            error.status in _IMAGE_STATUSES
            and "image" in said.lower()
            and self._drop_images(prepared.request)
        ):
            if on_delta:
                on_delta("retry", f"{error}. Asking again without the images")
            return request
        return None

    def _drop_images(self, sent: Request) -> bool:
        prompts = [message for message in sent.messages if isinstance(message, UserMessage)]
        hashes = {hash(image) for message in prompts for image in message.images}
        self._refused_images |= hashes
        return bool(hashes)

    def _without_refused_images(self, message: Message) -> Message:
        if not (self._refused_images and isinstance(message, UserMessage)):
            return message
        kept = [image for image in message.images if hash(image) not in self._refused_images]
        if len(kept) == len(message.images):
            return message
        return replace(message, text=f"{message.text}\n\n{render_prompt('provider-no-image')}", images=kept)

    def _is_own(self, reply: AssistantMessage, epoch: int) -> bool:
        if reply.origin != self._origin or (self._thinking_is_bound and reply.epoch != epoch):
            return False
        return not self._refused_replies or _reply_hash(reply) not in self._refused_replies

    def _drop_private_data(self, request: Request) -> bool:
        """Drops signed thinking for good, since new thinking is signed over a history without it."""
        hashes = {
            _reply_hash(message)
            for message in request.messages
            if isinstance(message, AssistantMessage)
            and self._is_own(message, request.epoch)
            and any(part.raw for part in message.parts)
        }
        self._refused_replies |= hashes
        return bool(hashes)


def _reply_hash(reply: AssistantMessage) -> int:
    return hash(repr(reply.parts))


def _count(request: Request) -> int:
    tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    return count_tokens(request.system + tools) + sum(map(measure, request.messages))
