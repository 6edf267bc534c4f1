"""A scripted model for real agents. It accepts any request on the four APIs that they speak."""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    name: str
    arguments: dict
    namespace: str = ""  # the Responses API groups each MCP server's tools
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex}")


_OPTIONS = [{"label": "SQLite", "description": "One file"}, {"label": "Postgres", "description": "A server"}]
_QUESTION = {"header": "Database", "question": "Which database?", "options": _OPTIONS}
# The call with which each agent's model asks the user.
QUESTIONS = {
    "claude": Call("AskUserQuestion", {"questions": [_QUESTION | {"multiSelect": False}]}),
    "codex": Call("request_user_input", {"questions": [_QUESTION | {"id": "database"}]}),
}


@dataclass
class Refusal:
    status: int
    kind: str
    message: str


@dataclass
class Request:
    path: str
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []

    @property
    def text(self):
        return "\n".join(_strings(self.body))

    @property
    def last(self):
        return "\n".join(_strings(self.messages[-1:]))


class Model:
    """`respond(request)` returns text, a `Call` or a `Refusal`. Each reply reports `tokens` as its input."""

    def __init__(self):
        self.respond = lambda request: "Done."
        self.tokens = 1000
        self.headers = {}  # of each answer
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        model, path = self.server.model, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers["content-length"]))
        stream = next((each for ending, each in _STREAMS.items() if path.endswith(ending)), None)
        if not stream:
            return self.do_GET()
        model.requests.append(request := Request(path, json.loads(body)))
        reply = model.respond(request)
        if isinstance(reply, Refusal):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error))
        events = stream(reply, model.tokens)
        if path.endswith(":generateContent"):
            return self._send(200, "application/json", json.dumps(events[0]))
        names = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
        lines = (f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True))
        return self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("x-should-retry", "false")
        for name, value in self.server.model.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())


def _anthropic(reply, tokens):
    if calls := isinstance(reply, Call):
        block = {"type": "tool_use", "id": reply.id, "name": reply.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted"}
    usage = {"input_tokens": tokens, "output_tokens": 9}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if calls else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _responses(reply, tokens):
    if isinstance(reply, Call):
        item = {"type": "function_call", "call_id": reply.id, "name": reply.name}
        item |= {"arguments": json.dumps(reply.arguments), "namespace": reply.namespace or None}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    usage = {"input_tokens": tokens, "output_tokens": 9, "total_tokens": tokens + 9}
    name = uuid.uuid4().hex
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{name}"}},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


def _chat(reply, tokens):
    if calls := isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": reply.id, "type": "function", "function": function}]}
    else:
        delta = {"content": reply}
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
    return [
        {"id": "chat", "choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]},
        {"id": "chat", "choices": [end], "usage": usage},
    ]


def _gemini(reply, tokens):
    calls = isinstance(reply, Call)
    part = {"functionCall": {"name": reply.name, "args": reply.arguments}} if calls else {"text": reply}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 9, "totalTokenCount": tokens + 9}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_STREAMS = {"/messages": _anthropic, "/responses": _responses, "/completions": _chat, "Content": _gemini}


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
