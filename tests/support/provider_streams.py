"""Replies and errors in the form of each API. A stream yields `PIECE` after each piece of output."""

import json

from tests.support.provider_checks import digest, prefixes, seal

PIECE = object()
STATUS_WORDS = {
    200: ("overloaded_error", "Overloaded"),
    400: ("invalid_request_error", "The request is invalid."),
    401: ("authentication_error", "Incorrect API key provided."),
    403: ("permission_error", "You have no access to this model."),
    404: ("not_found_error", "The model does not exist."),
    429: ("rate_limit_error", "Rate limit reached. Please try again later."),
    529: ("overloaded_error", "Overloaded"),
}


def error_body(api, fault):
    kind, message = STATUS_WORDS.get(fault.status, ("api_error", "The server had an error."))
    error = {"type": kind, "message": fault.message or message, "code": fault.code or None}
    if api == "openai-responses" and fault.status == 200:
        return {"type": "error", "message": error["message"], "code": fault.code or "server_error"}
    return {"type": "error", "error": error} if api == "anthropic" else {"error": error}


def chat_events(reply, seen, secret, output):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"object": "chat.completion.chunk", "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    yield from _pieces(reply, reply.thinking, lambda piece: chunk({"reasoning_content": piece}))
    yield from _pieces(reply, reply.text, lambda piece: chunk({"content": piece}))
    for index, (call_id, name, arguments) in enumerate(_calls(reply, seen)):
        function = {"name": name, "arguments": ""}
        yield chunk(
            {"tool_calls": [{"index": index, "id": call_id, "type": "function", "function": function}]}
        )
        yield from _pieces(
            reply,
            arguments,
            lambda p, i=index: chunk({"tool_calls": [{"index": i, "function": {"arguments": p}}]}),
        )
    finish = {"length": "length", "refusal": "content_filter"}.get(reply.stop, reply.stop)
    yield chunk({}, finish or ("tool_calls" if reply.calls else "stop"))
    if reply.usage and seen.body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": seen.tokens, "completion_tokens": output} | _cost(reply)
        yield {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": seen.cached}}}
    yield "[DONE]"


def responses_events(reply, seen, secret, output):
    items = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        item = {"type": "reasoning", "summary": summary, "encrypted_content": seal(secret, reply.thinking)}
        items.append((item, "reasoning_summary_text", reply.thinking))
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
        items.append(
            (item | {"phase": "commentary" if reply.calls else "final_answer"}, "output_text", reply.text)
        )
    for call_id, name, arguments in _calls(reply, seen):
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        items.append((item, "function_call_arguments", arguments))
    yield {"type": "response.created", "response": {"status": "in_progress"}}
    for index, (item, kind, text) in enumerate(items):
        item["id"] = f"item_{digest(seen.start, index)}"
        place = {"output_index": index, "item_id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": index, "item": {"type": item["type"]}}
        yield from _pieces(
            reply, text, lambda p, k=kind, at=place: {"type": f"response.{k}.delta", "delta": p, **at}
        )
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop, reply.stop)
    response = {"status": "incomplete" if reason else "completed", "output": [item for item, *_ in items]}
    response |= {
        "id": f"resp_{digest(seen.start)}",
        "incomplete_details": {"reason": reason} if reason else None,
    }
    if reply.usage:
        usage = {"input_tokens": seen.tokens, "output_tokens": output, "total_tokens": seen.tokens + output}
        response["usage"] = usage | _cost(reply) | {"input_tokens_details": {"cached_tokens": seen.cached}}
    yield {"type": f"response.{response['status']}", "response": response}


def anthropic_events(reply, seen, secret, output):
    written = seen.tokens - seen.cached - 3 if b'"cache_control":' in seen.raw else 0
    usage = {"input_tokens": seen.tokens - seen.cached - written, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": seen.cached, "cache_creation_input_tokens": written}
    yield {
        "type": "message_start",
        "message": {"role": "assistant"} | ({"usage": usage} if reply.usage else {}),
    }
    yield {"type": "ping"}
    for index, (block, kind, field, text) in enumerate(_anthropic_blocks(reply, seen, secret)):

        def delta(piece, kind=kind, field=field, index=index):
            return {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}

        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from _pieces(reply, text, delta)
        if block["type"] == "thinking":
            *_, prefix = prefixes(seen.body)
            yield delta(f"{digest(secret, text)}.{prefix}", "signature_delta", "signature")
        yield {"type": "content_block_stop", "index": index}
    stop = {"length": "max_tokens", "refusal": "refusal"}.get(reply.stop, reply.stop)
    stop = stop or ("compaction" if seen.compacting else "tool_use" if reply.calls else "end_turn")
    ending = {"type": "message_delta", "delta": {"stop_reason": stop}}
    if reply.explanation:
        ending["delta"]["stop_details"] = {
            "type": "refusal",
            "category": "cyber",
            "explanation": reply.explanation,
        }
    yield ending | ({"usage": {"output_tokens": output} | _cost(reply)} if reply.usage else {})
    yield {"type": "message_stop"}


def _anthropic_blocks(reply, seen, secret):
    if seen.compacting:
        if reply.text:
            yield (
                {"type": "compaction", "content": reply.text, "signature": digest(secret, reply.text)},
                "",
                "",
                "",
            )
        return
    if reply.thinking:
        yield (
            {"type": "thinking", "thinking": "", "signature": ""},
            "thinking_delta",
            "thinking",
            reply.thinking,
        )
    if reply.text:
        yield {"type": "text", "text": ""}, "text_delta", "text", reply.text
    for call_id, name, arguments in _calls(reply, seen):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        yield block, "input_json_delta", "partial_json", arguments


def _cost(reply):
    return {"cost": reply.cost} if reply.cost else {}


def _calls(reply, seen):
    for index, (name, arguments) in enumerate(reply.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield f"call_{digest(seen.start, index)}", name, text


def _pieces(reply, text, event):
    size = max(1, -(-len(text) // reply.chunks))
    for start in range(0, len(text), size):
        yield event(text[start : start + size])
        yield PIECE


STREAMS = {"openai-chat": chat_events, "openai-responses": responses_events, "anthropic": anthropic_events}
