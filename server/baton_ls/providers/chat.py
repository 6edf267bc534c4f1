"""OpenAI's Chat Completions, and the many servers that imitate it."""

import json
from collections.abc import Sequence

from baton_ls.codec import Json
from baton_ls.providers.base import OnDelta
from baton_ls.providers.fields import Fields
from baton_ls.providers.quirks import Quirks
from baton_ls.providers.wire import Block, PreparedRequest, ReplyReader, Wire, data_url, storable
from baton_ls.session.entries import AssistantMessage, Message, Thinking, ToolResult, Usage, UserMessage

_REASONING_FIELDS = ("reasoning_content", "reasoning")


def _body(prepared: PreparedRequest) -> Json:
    request, quirks = prepared.request, prepared.quirks
    body: Json = {"model": prepared.settings.name, "stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in request.tools
        ]
    history = _alternating(request.messages) if quirks.alternating else request.messages
    body["messages"] = [{"role": "system", "content": request.system}] if request.system else []
    body["messages"] += [_message(message, quirks) for message in history]
    body[quirks.output_field] = request.max_output
    if request.tools:
        body["tool_choice"] = request.tool_choice
    if prepared.settings.reasoning:
        body["reasoning_effort"] = prepared.settings.reasoning
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key
        if "claude" in prepared.settings.name.lower() and "cache_control" not in quirks.unsent:
            _mark_for_caching(body["messages"])
    return body


def _mark_for_caching(messages: list[Json]) -> None:
    """Adds cache marks, since Claude caches only up to one. Gateways pass on those on parts of a message."""
    for message in [*(each for each in messages[:1] if each["role"] == "system"), messages[-1]]:
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}


def _alternating(messages: Sequence[Message]) -> list[Message]:
    merged: list[Message] = []
    for message in messages:
        if isinstance(message, UserMessage) and merged and isinstance(last := merged[-1], UserMessage):
            merged[-1] = UserMessage(
                text=f"{last.text}\n\n{message.text}", images=last.images + message.images
            )
        else:
            merged.append(message)
    return merged


def _message(message: Message, quirks: Quirks) -> Json:
    if isinstance(message, AssistantMessage):
        return _reply(message, quirks)
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not message.images:
        return {"role": "user", "content": message.text}
    words = [{"type": "text", "text": message.text}] if message.text.strip() else []
    images = [{"type": "image_url", "image_url": {"url": data_url(each)}} for each in message.images]
    return {"role": "user", "content": [*words, *images]}


def _reply(reply: AssistantMessage, quirks: Quirks) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None, **quirks.reply_defaults}
    for part in reply.parts:
        # Reasoning goes back in the field that it came in.
        if isinstance(part, Thinking) and part.raw:
            message |= {part.raw["field"]: part.raw.get("value", part.text)}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments_json},
            }
            | dict(call.raw or (quirks.call_defaults if index == 0 else {}))
            for index, call in enumerate(reply.calls)
        ]
    return message


class _ChatReader(ReplyReader):
    def __init__(self, on_delta: OnDelta | None) -> None:
        super().__init__(on_delta)
        self._calls: dict[int, Block] = {}  # the newest call at each index
        self._details: list[Json] = []

    def take(self, event: Fields) -> None:
        if event.text("type") == "[DONE]":
            self.whole, self.over = self.whole or bool(self.blocks), True
        if (usage := event["usage"]).count("prompt_tokens"):
            prompt = usage.count("prompt_tokens")
            # Gemini counts its thinking in the total only.
            output = max(usage.count("completion_tokens"), usage.count("total_tokens") - prompt)
            cached = usage["prompt_tokens_details"].count("cached_tokens")
            cached = cached or usage.count("prompt_cache_hit_tokens")
            self.usage = Usage(prompt, output, cached, usage.amount("cost"))
        for choice in event.each("choices")[:1]:
            self._take_delta(choice["delta"] or choice["message"])
            if reason := choice.text("finish_reason"):
                self.finish(reason)

    def reply(self) -> AssistantMessage:
        if self._details:
            self.block(0, "thinking").raw = {"field": "reasoning_details", "value": _rejoined(self._details)}
        return super().reply()

    def _take_delta(self, delta: Fields) -> None:
        if name := next(filter(delta.text, _REASONING_FIELDS), None):
            self.block(0, "thinking").raw = {"field": name}
            self.add(self.block(0, "thinking"), delta.text(name))
        for detail in delta.each("reasoning_details"):
            self.block(0, "thinking")  # takes its place before the text
            self._details.append(detail.raw)
        # Mistral sends a list of parts.
        listed = "".join(part.text("text") for part in delta.each("content"))
        if text := delta.text("content") or delta.text("refusal") or listed:
            self.add(self.block(0, "text"), text)
        if delta.text("refusal"):
            self.stop = "refusal"
        for fragment in delta.each("tool_calls"):
            self._take_call(fragment)

    def _take_call(self, fragment: Fields) -> None:
        index, call_id, function = fragment.count("index"), fragment.text("id"), fragment["function"]
        call, name = self._calls.get(index), function.text("name")
        # Gemini and Ollama send whole calls, all with one index or with none.
        another = (
            call
            and name
            and call.name
            and (call_id != call.call_id if call_id else "index" not in fragment.raw)
        )
        if call is None or another:
            call = self._calls[index] = self.block(len(self.blocks), "call")
        call.call_id, call.name = call.call_id or call_id, call.name or name
        call.raw |= fragment.only("extra_content")
        parsed = function["arguments"]
        self.add(call, json.dumps(storable(parsed.raw)) if parsed else function.text("arguments"))


def _rejoined(fragments: list[Json]) -> list[Json]:
    """Joins the fragments of a signed block of reasoning, which OpenRouter wants back whole."""
    runs: list[list[Fields]] = []
    for fragment in map(Fields, fragments):
        kind = fragment.only("type", "index")
        if runs and runs[-1][0].only("type", "index") == kind and "data" not in fragment.raw:
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    return [
        {name: value for each in run for name, value in each.raw.items() if value not in (None, "")}
        | {
            name: "".join(each.text(name) for each in run)
            for name in ("text", "summary")
            if name in run[0].raw
        }
        for run in runs
    ]


CHAT = Wire(_body, _ChatReader)
