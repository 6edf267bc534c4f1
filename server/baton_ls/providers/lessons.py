"""What a server has said and refused so far, and the requests that follow from it."""

import json
import re
from dataclasses import replace

from baton_ls.providers.base import Limits, Request
from baton_ls.providers.endpoint import Endpoint
from baton_ls.providers.errors import ContextOverflowError, ProviderError
from baton_ls.providers.failures import output_limit
from baton_ls.providers.history import portable
from baton_ls.providers.limits import Told, limits_of
from baton_ls.providers.quirks import Quirks, learn
from baton_ls.providers.wire import Job
from baton_ls.session.entries import AssistantMessage, Usage
from baton_ls.session.messages import measure
from baton_ls.settings import ModelSettings
from baton_ls.tokens import count_tokens

_PRIVATE_DATA_REFUSED = re.compile(
    r"bound to a different conversation|invalid `?signature|blocks.{0,60}cannot be modified"
    r"|encrypted.content|thought.signature|required (following|'reasoning') item|item with id",
    re.I,
)
_CACHE_KEY_LENGTH = 64
_SMALLEST_REPLY = 64


class Lessons:
    def __init__(self, settings: ModelSettings, endpoint: Endpoint, origin: str) -> None:
        self.told = Told()
        self._settings, self._origin = settings, origin
        self._taught = Told()
        self._quirks = endpoint.vendor.quirks if endpoint.vendor else Quirks()
        # Claude's thinking is signed together with all that came before it, whichever API carries it.
        self._thinking_is_bound = endpoint.api == "anthropic" or "claude" in settings.name
        self._disowned: set[int] = set()
        self._token_ratio = 1.125  # the server's count to ours

    @property
    def limits(self) -> Limits:
        return limits_of(self._settings, self.told, self._taught)

    def job(self, request: Request) -> Job:
        """Blocks: it may count tokens and read prompts."""
        native = request.native
        request = replace(
            request,
            messages=portable(request.messages, lambda reply: self._is_own(reply, request.epoch)),
            max_output=min(request.max_output, self.limits.max_output),
            cache_key=request.cache_key[:_CACHE_KEY_LENGTH],
            native=native if native and native.origin == self._origin else None,
        )
        if not self.told.cuts_silently:
            return Job(request, self._settings, self._quirks)
        counted, window = _count(request), self.limits.window
        room = window - round(counted * self._token_ratio)
        if room < _SMALLEST_REPLY:
            raise ContextOverflowError(
                f"The request (about {window - room:,} tokens) is too long for the {window:,} that Ollama "
                f"gives {self._settings.name}. Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH"
            )
        return Job(
            replace(request, max_output=min(request.max_output, room)), self._settings, self._quirks, counted
        )

    def note_usage(self, job: Job, usage: Usage | None) -> None:
        # In a short prompt the chat template outweighs the tokenizer.
        if usage and job.counted_tokens > 1000:
            self._token_ratio = max(1.125, usage.input / job.counted_tokens)

    def corrected(self, request: Request, job: Job, error: ProviderError) -> Request | None:
        """Learns from a refusal. Returns the request to send again, if there is reason to."""
        said, asked = error.said, job.request.max_output
        if isinstance(error, ContextOverflowError):
            if error.window and error.window >= 256:
                self._taught = replace(self._taught, window=error.window)
            room = (error.window or 0) - (error.prompt_tokens or error.window or 0)
            # With this much room left, the output asked for is the trouble and the prompt is not.
            return replace(request, max_output=room) if self.limits.window // 4 <= room < asked else None
        refused_none = error.status == 400 and all(
            word in said.lower() for word in ("tool_choice", "auto", "supported")
        )
        if refused_none and request.tool_choice == "none":
            return replace(request, tool_choice="auto")
        if (quirks := learn(job.quirks, said)) != job.quirks:
            self._quirks = quirks
            return request
        if limit := output_limit(error, asked):
            known, self._taught = self._taught.max_output, replace(self._taught, max_output=limit)
            return request if not known or asked > known else None
        if error.status in (400, 404) and _PRIVATE_DATA_REFUSED.search(said):
            return request if self._disown(request) else None
        return None

    def _is_own(self, reply: AssistantMessage, epoch: int) -> bool:
        if reply.origin != self._origin or (self._thinking_is_bound and reply.epoch != epoch):
            return False
        return not self._disowned or _mark(reply) not in self._disowned

    def _disown(self, request: Request) -> bool:
        """For good, since thinking from now on is bound to a history without theirs."""
        marks = {
            _mark(message)
            for message in request.messages
            if isinstance(message, AssistantMessage)
            and self._is_own(message, request.epoch)
            and any(part.raw for part in message.parts)
        }
        self._disowned |= marks
        return bool(marks)


def _mark(reply: AssistantMessage) -> int:
    return hash(repr(reply.parts))


def _count(request: Request) -> int:
    tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    return count_tokens(request.system + tools) + sum(map(measure, request.messages))
