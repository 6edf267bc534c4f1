"""What the rest of Baton knows of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from baton_ls.session.context import Context
from baton_ls.session.entries import AssistantMessage, Message, Native
from baton_ls.session.messages import messages_of
from baton_ls.settings import ModelSettings


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    system: str
    messages: Sequence[Message]
    max_output: int
    tools: Sequence[ToolSpec] = ()
    # "none" asks for text in whichever way keeps the provider's prompt cache.
    tool_choice: Literal["auto", "none"] = "auto"
    cache_key: str = ""  # empty for a one-off request, which is not worth a cache write
    epoch: int = 0  # changes when the history is rewritten, which voids Claude's earlier thinking
    native: Native | None = None


def live_request(context: Context, tools: Sequence[ToolSpec], cache_key: str, max_output: int) -> Request:
    """Returns the agent's next request. Side requests start from it too, to share its cached prefix."""
    return Request(
        system=context.instructions.text if context.instructions else "",
        messages=messages_of(context),
        max_output=max_output,
        tools=tools,
        cache_key=cache_key,
        epoch=context.epoch,
        native=context.compaction.native if context.compaction else None,
    )


# How each format's first bytes look in base64.
_IMAGE_STARTS = {"iVBORw0K": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


def image_type(image: str) -> str | None:
    """Returns the media type of an image in base64, if it is one that every API takes."""
    return next((kind for start, kind in _IMAGE_STARTS.items() if image.startswith(start)), None)


@dataclass(frozen=True, slots=True)
class Limits:
    window: int
    max_output: int
    source: Literal["settings", "server", "table", "guess"]
    slots: int | None = None  # requests that a local server runs at once

    @property
    def known_window(self) -> int:
        """The window, or zero if it is a guess. A guess sizes what Baton writes, and never causes a cut."""
        return 0 if self.source == "guess" else self.window

    def output_room(self, prompt_tokens: int) -> int:
        """Returns the most output to ask for, with a margin because other tokenizers count more than ours."""
        if not self.known_window:
            return self.max_output
        free = self.window - prompt_tokens
        return max(16, min(self.max_output, free - min(prompt_tokens // 8, free // 2)))


# "retry" announces another attempt. Thinking that came before it is void.
OnDelta = Callable[[Literal["text", "thinking", "retry"], str], None]


class Model(Protocol):
    settings: ModelSettings
    origin: str  # API, host and model name

    def known_limits(self) -> Limits:
        """Returns the best figures so far. It returns at once and sends no request."""

    async def limits(self) -> Limits:
        """Returns the figures after asking the server and the table of windows. Never fails."""

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> AssistantMessage:
        """Returns one reply, with `stop` saying how it ended. Raises `ProviderError`."""

    async def compact(self, request: Request) -> tuple[Native, str] | None:
        """Returns the provider's own compaction of the messages, with its text if that is readable."""

    async def aclose(self) -> None: ...
