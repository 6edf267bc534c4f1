"""What the wire APIs share: the request that each encodes, and the reply that each decodes into."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import from_json

from baton_ls.codec import Json
from baton_ls.providers.base import OnDelta, Request, image_type
from baton_ls.providers.errors import ProviderError, TransientError
from baton_ls.providers.fields import Fields
from baton_ls.providers.quirks import Quirks, stop_of
from baton_ls.session.entries import AssistantMessage, Part, Stop, Text, Thinking, ToolCall, Usage
from baton_ls.settings import ModelSettings
from baton_ls.text import one_line, well_formed

MAX_DEPTH = 64  # of a tool call's arguments, and of anything else that is stored as it came


@dataclass(frozen=True, slots=True)
class PreparedRequest:
    """A request as this model can take it: output clamped, and no private data but the model's own."""

    request: Request
    settings: ModelSettings
    quirks: Quirks
    counted_tokens: int = 0  # only where the server would not refuse too many


@dataclass(slots=True)
class Block:
    """One part of a reply, while it streams."""

    kind: Literal["text", "thinking", "call"]
    pieces: list[str] = field(default_factory=list)
    raw: Json = field(default_factory=dict)
    call_id: str = ""
    name: str = ""


class ReplyReader(ABC):
    """Gathers the events of one stream into a reply."""

    def __init__(self, on_delta: OnDelta | None) -> None:
        self.whole = False  # the reply is complete, though its usage may follow
        self.over = False  # the last event has come
        self.delivered = False  # some of the answer has been shown; thinking does not count
        self.refusal = ""  # the reason, when the server gives one
        self.stop: Stop = "end"
        self.usage: Usage | None = None
        self.blocks: dict[Hashable, Block] = {}
        self._on_delta = on_delta

    @abstractmethod
    def take(self, event: Fields) -> None: ...

    def finish(self, reason: str) -> None:
        if (stop := stop_of(reason)) is None:
            raise TransientError(f"The model stopped in mid reply ({well_formed(one_line(reason, 100))})")
        self.whole, self.stop = True, self.stop if stop == "end" else stop

    def block(self, key: Hashable, kind: Literal["text", "thinking", "call"]) -> Block:
        return self.blocks.get((key, kind)) or self.blocks.setdefault((key, kind), Block(kind))

    def add(self, block: Block, piece: str) -> None:
        if piece:
            block.pieces.append(piece)
            if self._on_delta and block.kind != "call":
                self.delivered |= block.kind == "text"
                self._on_delta(block.kind, well_formed(piece))

    def reply(self) -> AssistantMessage:
        parts: list[Part] = []
        call_ids: set[str] = set()
        for block in self.blocks.values():
            text, raw = _joined(block.pieces), storable(block.raw) or None
            if block.kind == "call":
                parts.append(self._call(block, text, raw, call_ids))
            elif block.kind == "thinking" and (text or raw):
                parts.append(Thinking(text, raw))
            elif text:
                parts.append(Text(text, raw))
        # Gemini says "stop" after calls, so the calls decide.
        stop = "tools" if call_ids and self.stop == "end" else self.stop
        error = well_formed(one_line(self.refusal, 600))
        return AssistantMessage(parts=parts, stop=stop, error=error, usage=self.usage)

    def _call(self, block: Block, text: str, raw: Json | None, used_ids: set[str]) -> ToolCall:
        call_id = well_formed(block.call_id)
        if not call_id or call_id in used_ids:
            call_id = f"call_{uuid.uuid4().hex[:24]}"
        used_ids.add(call_id)
        # No text means no arguments, unless the reply ran out before they began.
        arguments = _object(text) if text.strip() or self.stop == "length" else {}
        malformed = text if arguments is None else None
        return ToolCall(call_id, well_formed(block.name), arguments or {}, malformed, raw)


@dataclass(frozen=True, slots=True)
class Wire:
    body: Callable[[PreparedRequest], Json]
    reader: Callable[[OnDelta | None], ReplyReader]


def encoded(body: Json) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def media_type(image: str) -> str:
    return image_type(image) or "image/png"


def data_url(image: str) -> str:
    return f"data:{media_type(image)};base64,{image}"


def storable(value: Json) -> Json:
    """Returns a copy that the log can hold: valid UTF-8, with finite numbers and bounded depth."""
    kept = _object(encoded(value)) if _shallow(value, MAX_DEPTH) else None
    if kept is None:
        raise ProviderError("The reply holds data that is not plain JSON. Check the server")
    return kept


def _object(text: str | bytes) -> Json | None:
    try:
        value = from_json(text, allow_inf_nan=False)
        json.dumps(value, allow_nan=False)  # 1e999 parses, as infinity
    except ValueError:
        return None
    return value if isinstance(value, dict) and _shallow(value, MAX_DEPTH) else None


def _shallow(value: object, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and all(_shallow(each, depth - 1) for each in inner)


def _joined(pieces: list[str]) -> str:
    """Joins the pieces. A server that counts in UTF-16 may send a character's halves in two events."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
