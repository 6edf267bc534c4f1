"""Reads a request into `Received`, and refuses what the real API would refuse."""

import base64
import hashlib
import json
import re

from tests.support.provider_script import RefusalError

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
IMAGE_STARTS = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}
CHAT_KEYS = {"role", "content", "tool_calls", "tool_call_id", "reasoning_content"}


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def seal(secret, text):
    """Stands in for encryption: only the server that made it can check it."""
    return f"{digest(secret, text)}.{text.encode().hex()}"


def unseal(secret, sealed):
    mark, _, hidden = str(sealed).partition(".")
    text = bytes.fromhex(hidden).decode() if re.fullmatch("(?:[0-9a-f]{2})*", hidden) else ""
    require(mark == digest(secret, text), "The encrypted content could not be verified.")
    return text


def require(condition, message, code=""):
    if not condition:
        raise RefusalError(message, code)


def read_remote(seen, secret):
    require(set(seen.body) == {"systemPrompt", "prompt", "maxTokens"}, "Unexpected fields.")
    seen.system, seen.max_output = seen.body["systemPrompt"], seen.body["maxTokens"]
    seen.messages = [("user", seen.body["prompt"])]


def read_chat(seen, secret):
    body, calls = seen.body, _Calls(longest_id=40)
    seen.tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    seen.max_output = body.get("max_completion_tokens") or body.get("max_tokens") or 0
    _read_openai_tool_choice(seen)
    unanswered = (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
        "'tool_call_id'."
    )
    for message in body["messages"]:
        role, text = message["role"], _content(seen, message.get("content"))
        require(not set(message) - CHAT_KEYS, f"Unknown parameter in 'messages': {sorted(message)}.")
        if role == "tool":
            calls.answer(
                message["tool_call_id"],
                "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
            )
        else:
            require(not calls.open, unanswered)
            require(message.get("content") or message.get("tool_calls"), "Message content cannot be empty.")
            require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
        for call in message.get("tool_calls", []):
            text += calls.ask(call["id"], call["function"]["name"], call["function"]["arguments"])
        if role == "system":
            seen.system += text
        else:
            seen.messages.append((role, message.get("reasoning_content", "") + text))
    require(not calls.open, unanswered)
    _require_ending(seen)


def read_responses(seen, secret):
    body, calls = seen.body, _Calls(longest_id=64)
    seen.system, seen.tools = body.get("instructions", ""), [tool["name"] for tool in body.get("tools", [])]
    seen.max_output, seen.compacting = body.get("max_output_tokens", 0), seen.path.endswith("/compact")
    require(seen.compacting or seen.max_output >= 16, "Invalid 'max_output_tokens': below minimum value.")
    _read_openai_tool_choice(seen)
    for item, following in zip(body["input"], [*body["input"][1:], {"role": "user"}], strict=True):
        match item.get("type", "message"):
            case "message":
                require(item["content"], "Invalid 'input': empty content.")
                require(item["role"] != "user" or not calls.open, "No tool output found for function call.")
                seen.messages.append((item["role"], _content(seen, item["content"])))
            case "function_call":
                text = calls.ask(item["call_id"], item["name"], item["arguments"])
                seen.messages.append(("assistant", text))
            case "function_call_output":
                calls.answer(item["call_id"], "No tool call found for function call output.")
                seen.messages.append(("tool", item["output"]))
            case "reasoning":
                require(
                    following.get("role") != "user",
                    "Item of type 'reasoning' was provided without its required following item.",
                )
                seen.messages.append(("assistant", unseal(secret, item.get("encrypted_content"))))
            case "compaction":
                seen.messages.append(("user", unseal(secret, item["encrypted_content"])))
            case other:
                raise RefusalError(f"Invalid value: '{other}'.")
    require(not calls.open, "No tool output found for function call.")
    _require_ending(seen)


def read_anthropic(seen, secret):
    body, calls = seen.body, _Calls(longest_id=64)
    require("anthropic-version" in seen.headers, "anthropic-version: header is required")
    seen.system, seen.max_output = _content(seen, body.get("system")), body["max_tokens"]
    seen.tools = [tool["name"] for tool in body.get("tools", [])]
    seen.tool_choice, seen.compacting = body.get("tool_choice", {}).get("type", "auto"), "compaction" in body
    budget = body.get("thinking", {}).get("budget_tokens")
    require(budget is None or 1024 <= budget < seen.max_output, "`max_tokens` must exceed `budget_tokens`.")
    unanswered = "`tool_use` ids were found without `tool_result` blocks immediately after."
    for message, prefix in zip(body["messages"], prefixes(body), strict=False):
        require(message["content"], "messages: all messages must have non-empty content")
        require(message["role"] == "user" or not calls.open, unanswered)
        for block in message["content"]:
            is_result = block["type"] == "tool_result"
            require(is_result or message["role"] == "assistant" or not calls.open, unanswered)
            text = _anthropic_block(seen, block, calls, secret, prefix)
            seen.messages.append(("tool" if is_result else message["role"], text))
    require(not calls.open, unanswered)
    _require_ending(seen)
    if budget:
        _require_thinking_in_open_round(body["messages"])


def prefixes(body):
    """For each message, and for the reply to come, a digest of all that stands before it."""
    prefix = digest(_uncached(body.get("system", [])), _uncached(body.get("tools", [])))
    yield prefix
    for message in body["messages"]:
        yield (prefix := digest(prefix, message["role"], _uncached(message["content"])))


def _uncached(blocks):
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]


def _anthropic_block(seen, block, calls, secret, prefix):
    match block["type"]:
        case "text":
            require(block["text"].strip(), "messages: text content blocks must contain non-whitespace text")
            return block["text"]
        case "image":
            return _content(seen, [block])
        case "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
            return calls.ask(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))
        case "tool_result":
            calls.answer(block["tool_use_id"], "unexpected `tool_use_id` found in `tool_result` blocks")
            require(
                block.get("content") or not block.get("is_error"), "content cannot be empty if `is_error`"
            )
            return _content(seen, block.get("content"))
        case "thinking":
            signed, _, bound_to = block["signature"].partition(".")
            require("cache_control" not in block, "thinking.cache_control: Extra inputs are not permitted")
            require(signed == digest(secret, block["thinking"]), "Invalid `signature` in `thinking` block")
            require(
                bound_to == prefix,
                "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
            )
            return block["thinking"]
        case "compaction":
            require("compact-2026-09-04" in seen.headers.get("anthropic-beta", ""), "Unknown block type.")
            require(not seen.messages, "A `compaction` block must come first.")
            require(block["signature"] == digest(secret, block["content"]), "Invalid `compaction` block")
            return block["content"]
    raise RefusalError(f"Input tag '{block['type']}' does not match any of the expected tags")


def _require_thinking_in_open_round(messages):
    opening = None
    for message in messages:
        if message["role"] == "assistant":
            opening = opening or message["content"][0]["type"]
        elif any(block["type"] != "tool_result" for block in message["content"]):
            opening = None
    require(
        opening in (None, "thinking"),
        f"Expected `thinking` or `redacted_thinking`, but found `{opening}`. When `thinking` is enabled, a "
        "final `assistant` message must start with a thinking block.",
    )


def _read_openai_tool_choice(seen):
    seen.tool_choice = seen.body.get("tool_choice", "auto")
    require(seen.body.get("tools") != [], "Invalid 'tools': empty array.")
    require(seen.tools or "tool_choice" not in seen.body, "'tool_choice' is only allowed with 'tools'.")
    require(len(seen.body.get("prompt_cache_key", "")) <= 64, "Invalid 'prompt_cache_key': string too long.")


def _require_ending(seen):
    require(seen.messages, "At least one message is required.")
    ends_well = seen.compacting or seen.messages[-1][0] != "assistant"
    require(ends_well, "The conversation must end with a user message.")


def _content(seen, content):
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if "image" in part["type"]:
            seen.images += 1
            _require_true_media_type(part)
    return "\n\n".join(part["text"] for part in content if "text" in part)


def _require_true_media_type(part):
    if source := part.get("source"):
        kind, data = source["media_type"], source["data"]
    else:
        url = part["image_url"]["url"] if part["type"] == "image_url" else part["image_url"]
        kind, data = url.removeprefix("data:").split(";base64,")
    require(base64.b64decode(data).startswith(IMAGE_STARTS[kind]), f"Image does not match media type {kind}")


class _Calls:
    def __init__(self, longest_id):
        self.longest_id, self.open, self.used = longest_id, set(), set()

    def ask(self, call_id, name, arguments):
        require(NAME.fullmatch(call_id), f"Invalid id {call_id!r}: should match pattern '^[a-zA-Z0-9_-]+$'")
        require(len(call_id) <= self.longest_id, f"Invalid id {call_id!r}: string too long.")
        require(call_id not in self.used, "Tool call ids must be unique.")
        require(NAME.fullmatch(name), f"Invalid name {name!r}: should match pattern '^[a-zA-Z0-9_-]+$'")
        require(isinstance(json.loads(arguments), dict), "Tool call arguments must be a JSON object.")
        self.open.add(call_id)
        self.used.add(call_id)
        return f"\n{name} {arguments}"

    def answer(self, call_id, complaint):
        require(call_id in self.open, complaint)
        self.open.remove(call_id)


READERS = {
    "openai-chat": read_chat,
    "openai-responses": read_responses,
    "anthropic": read_anthropic,
    "remote": read_remote,
}
