"""Anthropic's Messages API."""

import json

from baton_ls.codec import Json
from baton_ls.providers.base import OnDelta
from baton_ls.providers.fields import Fields
from baton_ls.providers.quirks import BUDGETED_THINKING
from baton_ls.providers.wire import PreparedRequest, ReplyReader, Wire, media_type, storable
from baton_ls.session.entries import AssistantMessage, Message, Part, Text, ToolCall, ToolResult, Usage

VERSION, IMITATED_VERSION = "2026-10-21", "2023-06-01"
COMPACTION_HEADERS = {"anthropic-beta": "compact-2026-09-04"}
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384}
_SMALLEST_BUDGET = 1024


def compaction_body(prepared: PreparedRequest) -> Json:
    return _body(prepared) | {"compaction": {"type": "summarize"}}


def _body(prepared: PreparedRequest) -> Json:
    request = prepared.request
    caching = request.cache_key and "cache_control" not in prepared.quirks.unsent
    mark = {"cache_control": {"type": "ephemeral"}} if caching else {}
    body: Json = {"model": prepared.settings.name, "stream": True}
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    if request.system.strip():
        # Marked apart, so that the tools and the system prompt stay cached across a compaction.
        body["system"] = [{"type": "text", "text": request.system, **mark}]
    body["messages"] = _messages(prepared)
    body["max_tokens"] = request.max_output
    if request.tools and request.tool_choice == "none":
        body["tool_choice"] = {"type": "none"}
    # At the top level, the mark follows the end of the conversation without changing any message.
    return body | _thinking(prepared, body["messages"]) | mark


def _messages(prepared: PreparedRequest) -> list[Json]:
    native = prepared.request.native
    messages: list[Json] = [{"role": "assistant", "content": list(native.items)}] if native else []
    for message in prepared.request.messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(message)
    return messages


def _blocks(message: Message) -> list[Json]:
    if isinstance(message, AssistantMessage):
        return [_block(part) for part in message.parts]
    if isinstance(message, ToolResult):
        result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        return [{**result, "is_error": True} if message.is_error else result]
    words = [{"type": "text", "text": message.text}] if message.text.strip() else []
    sources = [{"type": "base64", "media_type": media_type(each), "data": each} for each in message.images]
    return [*words, *({"type": "image", "source": source} for source in sources)]


def _block(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    raw = part.raw or {}
    return raw if "data" in raw else {"type": "thinking", "thinking": part.text, **raw}


def _thinking(prepared: PreparedRequest, messages: list[Json]) -> Json:
    effort = prepared.settings.reasoning
    if not effort:
        return {}
    if not BUDGETED_THINKING.search(prepared.settings.name):
        return {
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": effort},
        }
    budget = min(_BUDGETS[effort], prepared.request.max_output * 3 // 4)
    if budget < _SMALLEST_BUDGET or _in_round_without_thinking(messages):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _in_round_without_thinking(messages: list[Json]) -> bool:
    """Returns whether a round of tool calls lacks the thinking that must open it, as after a compaction."""
    opening = "thinking"
    for message in reversed(messages):
        if message["role"] == "assistant":
            opening = message["content"][0].get("type", "")
        elif any(block["type"] != "tool_result" for block in message["content"]):
            break
    return not opening.endswith("thinking")


class AnthropicReader(ReplyReader):
    def __init__(self, on_delta: OnDelta | None) -> None:
        super().__init__(on_delta)
        self.compaction: Json = {}
        self._counts: Json = {}
        self._inputs: dict[int, Json] = {}

    def take(self, event: Fields) -> None:
        index = event.count("index")
        match event.text("type"):
            case "message_start":
                self._count(event["message"]["usage"])
            case "content_block_start":
                self._start(index, event["content_block"])
            case "content_block_delta":
                self._extend(index, event["delta"])
            case "message_delta":
                self._count(event["usage"])
                if reason := event["delta"].text("stop_reason"):
                    self.finish("end" if reason == "compaction" else reason)
                details = event["delta"]["stop_details"].only("category", "explanation")
                self.refusal = ": ".join(map(str, details.values())) or self.refusal
            case "message_stop":
                self.whole = self.over = True

    def reply(self) -> AssistantMessage:
        # Some gateways send a call's input whole, at its start.
        for index, given in self._inputs.items():
            call = self.block(index, "call")
            call.pieces = call.pieces or [json.dumps(storable(given))]
        return super().reply()

    def _start(self, index: int, block: Fields) -> None:
        match block.text("type"):
            case "tool_use":
                call = self.block(index, "call")
                call.call_id, call.name = block.text("id"), block.text("name")
                if block["input"]:
                    self._inputs[index] = block["input"].raw
            case "text":
                self.add(self.block(index, "text"), block.text("text"))
            case "thinking":
                self.block(index, "thinking").raw = block.only("signature")
                self.add(self.block(index, "thinking"), block.text("thinking"))
            case "redacted_thinking":
                self.block(index, "thinking").raw = {"type": "redacted_thinking", "data": block.text("data")}
            case "compaction":
                self.compaction = block.only(*block.raw)

    def _extend(self, index: int, delta: Fields) -> None:
        match delta.text("type"):
            case "text_delta":
                self.add(self.block(index, "text"), delta.text("text"))
            case "thinking_delta":
                self.add(self.block(index, "thinking"), delta.text("thinking"))
            case "signature_delta":
                self.block(index, "thinking").raw |= delta.only("signature")
            case "input_json_delta" if (index, "call") in self.blocks:
                self.add(self.block(index, "call"), delta.text("partial_json"))
            case "compaction_delta":
                self.compaction |= delta.only("content", "encrypted_content")

    def _count(self, usage: Fields) -> None:
        """Records usage.

        Later figures replace earlier ones, and `input_tokens` leaves out the cached tokens.
        """
        self._counts |= {name: count for name in usage.raw if (count := usage.count(name))}
        counts = Fields(self._counts)
        cached = counts.count("cache_read_input_tokens")
        if prompt := counts.count("input_tokens") + counts.count("cache_creation_input_tokens") + cached:
            self.usage = Usage(prompt, counts.count("output_tokens"), cached, usage.amount("cost"))


MESSAGES = Wire(_body, AnthropicReader)
