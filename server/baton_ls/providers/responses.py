"""OpenAI's Responses API, with nothing stored on the server."""

from baton_ls.codec import Json
from baton_ls.providers.fields import Fields
from baton_ls.providers.wire import Block, PreparedRequest, ReplyReader, Wire, data_url
from baton_ls.session.entries import AssistantMessage, Message, Part, Text, ToolCall, ToolResult, Usage


def compaction_body(prepared: PreparedRequest) -> Json:
    body = _body(prepared)
    return {
        name: body[name]
        for name in ("model", "instructions", "tools", "input", "prompt_cache_key")
        if name in body
    }


def _body(prepared: PreparedRequest) -> Json:
    request = prepared.request
    body: Json = {"model": prepared.settings.name, "stream": True, "store": False}
    if request.system:
        body["instructions"] = request.system
    if request.tools:
        # Strict mode, the default here, would make every optional parameter required.
        body["tools"] = [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.parameters,
                "strict": False,
            }
            for t in request.tools
        ]
    body["input"] = list(request.native.items) if request.native else []
    body["input"] += [item for message in request.messages for item in _items(message)]
    body["max_output_tokens"] = max(16, request.max_output)
    if request.tools:
        body["tool_choice"] = request.tool_choice
    if prepared.settings.reasoning:
        # An organisation that is not verified is refused summaries.
        summary = {} if "reasoning.summary" in prepared.quirks.unsent else {"summary": "auto"}
        body["reasoning"] = {"effort": prepared.settings.reasoning, **summary}
        body["include"] = ["reasoning.encrypted_content"]
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    return body


def _items(message: Message) -> list[Json]:
    if isinstance(message, AssistantMessage):
        return [_item(part) for part in message.parts]
    if isinstance(message, ToolResult):
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    words = [{"type": "input_text", "text": message.text}] if message.text.strip() else []
    images = [
        {"type": "input_image", "image_url": data_url(each), "detail": "high"} for each in message.images
    ]
    return [{"type": "message", "role": "user", "content": [*words, *images]}]


def _item(part: Part) -> Json:
    private = part.raw or {}
    if isinstance(part, ToolCall):
        call = {
            "type": "function_call",
            "call_id": part.id,
            "name": part.name,
            "arguments": part.arguments_json,
        }
        return call | private
    if isinstance(part, Text) and "id" not in private:
        return {"type": "message", "role": "assistant", "content": part.text} | private
    if isinstance(part, Text):
        content = [{"type": "output_text", "text": part.text, "annotations": []}]
        return {"type": "message", "role": "assistant", "status": "completed", "content": content} | private
    return private


class _ResponsesReader(ReplyReader):
    def take(self, event: Fields) -> None:
        key = event.count("output_index")
        match event.text("type").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.add(self.block(key, "text"), event.text("delta"))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.add(self.block(key, "thinking"), event.text("delta"))
            case "reasoning_summary_part.added" if event.count("summary_index"):
                self.add(self.block(key, "thinking"), "\n\n")
            case "output_item.done":
                self._take_item(key, event["item"])
            case "completed" | "incomplete":
                self._end(event["response"])

    def _take_item(self, key: int, item: Fields) -> None:
        match item.text("type"):
            case "function_call":
                call = self.block(len(self.blocks), "call")
                call.call_id, call.name, call.raw = item.text("call_id"), item.text("name"), item.only("id")
                self.add(call, item.text("arguments"))
            case "message":
                parts = item.each("content")
                self._settle(self.block(key, "text"), item.only("id", "phase"), parts)
                if any(part.text("refusal") for part in parts):
                    self.stop = "refusal"
            case "reasoning":
                # With nothing stored, an item that is only an id cannot be sent back.
                held = item.only("encrypted_content", "content")
                raw = held and {"type": "reasoning", "summary": []} | item.only("id", "summary") | held
                self._settle(self.block(key, "thinking"), raw, item.each("summary") or item.each("content"))

    def _settle(self, block: Block, raw: Json, parts: list[Fields]) -> None:
        block.raw = raw
        if not block.pieces:
            self.add(block, "".join(part.text("text") or part.text("refusal") for part in parts))

    def _end(self, response: Fields) -> None:
        if not self.blocks:
            for key, item in enumerate(response.each("output")):
                self._take_item(key, item)
        if (usage := response["usage"]).count("input_tokens"):
            cached = usage["input_tokens_details"].count("cached_tokens")
            self.usage = Usage(
                usage.count("input_tokens"), usage.count("output_tokens"), cached, usage.amount("cost")
            )
        incomplete = response.text("status") == "incomplete"
        self.finish(response["incomplete_details"].text("reason") or ("length" if incomplete else "end"))
        self.over = True


RESPONSES = Wire(_body, _ResponsesReader)
