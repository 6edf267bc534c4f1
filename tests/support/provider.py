"""A strict, scripted model server on loopback that speaks all three APIs.

    with ScriptedProvider(window=32_000) as p:
        p.script(Reply(calls=[("read", {"path": "a.py"})]), Fault(status=429), Reply("Done."))
        model = connect(p.settings("anthropic"))  # or start Baton with p.env("anthropic")
        ...
        assert "a.py" in p.requests[-1].text and not p.refused

Once the script is used up, `p.respond(received)` answers. A request that is refused uses up nothing.
"""

import asyncio
import collections
import functools
import json
import select
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from baton_ls.settings import ModelSettings
from baton_ls.tokens import count_tokens
from tests.support.provider_checks import READERS, require, seal
from tests.support.provider_script import Fault, Received, RefusalError, Reply
from tests.support.provider_streams import PIECE, STREAMS, error_body

__all__ = ["APIS", "Fault", "Received", "Reply", "ScriptedProvider"]

APIS = ["openai-chat", "openai-responses", "anthropic"]
ROUTES = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/responses/compact": "openai-responses",
    "/v1/messages": "anthropic",
    "/anthropic/v1/messages": "anthropic",
    "/summarise": "remote",
}
KEY_HEADERS = ["authorization", "x-api-key", "api-key"]
IMAGE_TOKENS = 1500
_count = functools.lru_cache(maxsize=4096)(count_tokens)


class ScriptedProvider:
    def __init__(
        self, window=200_000, max_output=32_000, key="scripted-key-0123456789", token_ratio=1.0, tls=None
    ):
        """`token_ratio` stands for a tokenizer that counts more than Baton's. `tls` is an SSL context."""
        self.window, self.max_output, self.key, self.token_ratio = window, max_output, key, token_ratio
        self.respond = lambda received: Reply("Done.")
        self.key_header = ""  # when set, the only header that the key is read from
        self.affordable = None  # output tokens that the credit covers, as on OpenRouter
        self.takes_images = True
        self.requests = []  # every model request, the refused ones too
        self.pages = {}  # path -> JSON, or a function that returns it: what the server tells of itself
        self.lookups = []  # the paths asked for that are no model request
        self._steps = collections.deque()
        self._prefixes = set()
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_port
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        self.remote_endpoint = f"{self.url}/summarise"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._ended.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps):
        for step in steps:
            self._steps.extend([step] * (step.times if isinstance(step, Fault) else 1))

    def settings(self, api="openai-chat", **changes):
        return ModelSettings(**self.table(api, **changes))

    def table(self, api="openai-chat", **changes):
        """Its settings as an editor would send them."""
        values = {"name": "scripted", "api": api, "base_url": f"{self.url}/v1", "api_key": self.key}
        limits = {"context_window": self.window, "max_output_tokens": self.max_output}
        return values | limits | changes

    def env(self, api="openai-chat"):
        return {
            "BATON_API": api,
            "BATON_BASE_URL": f"{self.url}/v1",
            "BATON_MODEL": "scripted",
            "BATON_API_KEY": self.key,
            "BATON_CONTEXT_WINDOW": str(self.window),
        }

    @property
    def refused(self):
        return [seen for seen in self.requests if seen.refusal]

    async def until(self, condition, timeout=30):
        """For example `await p.until(lambda: p.requests and p.requests[0].closed)`."""
        async with asyncio.timeout(timeout):
            while not condition():
                await asyncio.sleep(0.01)

    def _step(self, seen):
        try:
            self._check(seen)
        except RefusalError as refusal:
            fault = refusal.fault
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            fault = RefusalError(f"The request has the wrong shape: {error!r}").fault
        else:
            fault = None
        with self._lock:
            seen.refusal = fault.message if fault else ""
            self.requests.append(seen)
            step = fault or (self._steps.popleft() if self._steps else None)
        return step or self.respond(seen)

    def _check(self, seen):
        given = [name for name in KEY_HEADERS if name in seen.headers]
        require(len(given) <= 1, "Send the key in one header only.")
        sent = "".join(seen.headers[name] for name in given if self.key_header in ("", name)).removeprefix(
            "Bearer "
        )
        if seen.api != "remote" and self.key and sent != self.key:
            raise RefusalError(f"Incorrect API key provided: {sent}.", "invalid_api_key", status=401)
        json.dumps(seen.body, ensure_ascii=False, allow_nan=False).encode()  # no lone surrogate, no NaN
        READERS[seen.api](seen, self._secret(seen))
        require(
            seen.raw.count(b'"cache_control":') <= 4, "A maximum of 4 blocks with cache_control is allowed."
        )
        require(self.takes_images or not seen.images, "This model does not support image input.")
        if self.affordable is not None and seen.max_output > self.affordable:
            raise RefusalError(
                "This request requires more credits, or fewer max_tokens. "
                f"You requested up to {seen.max_output} tokens, but can only afford {self.affordable}.",
                status=402,
            )
        prefixes = self._measure(seen)
        asked, used, window, most = seen.max_output, seen.tokens, self.window, self.max_output
        if seen.api == "anthropic":
            too_much = f"max_tokens: {asked} > {most}, which is the maximum allowed number of output tokens"
            require(used <= window, f"prompt is too long: {used} tokens > {window} maximum")
            too_long = f"input length and `max_tokens` exceed context limit: {used} + {asked} > {window}"
        else:
            too_much = (
                f"max_tokens is too large: {asked}. This model supports at most {most} completion tokens, "
                f"whereas you provided {asked}."
            )
            too_long = (
                f"This model's maximum context length is {window} tokens. However, you requested "
                f"{used + asked} tokens ({used} in the messages, {asked} in the completion)."
            )
        require(asked <= most, too_much)
        require(
            used + asked <= window, too_long, "" if seen.api == "anthropic" else "context_length_exceeded"
        )
        self._prefixes.update(prefixes)

    def _measure(self, seen):
        """Counts the prompt, and how much of its start a prompt cache would hold."""
        anthropic = seen.api == "anthropic"
        needs_marks = anthropic or "claude" in seen.body.get("model", "")
        caching = not needs_marks or b'"cache_control":' in seen.raw
        pieces = [json.dumps(seen.body["tools"]) if seen.tools else "", seen.system]
        pieces += [text for _, text in seen.messages]
        prefix, prefixes = hash((seen.api, seen.body.get("model"))), []
        for index, piece in enumerate(pieces):
            # On Anthropic's API another tool choice loses the cached messages.
            prefix = hash((prefix, piece, anthropic and index > 1 and seen.tool_choice))
            prefixes.append(prefix)
            seen.tokens += round((_count(piece) + 3) * self.token_ratio)
            if caching and prefix in self._prefixes:
                seen.cached = seen.tokens
        seen.tokens += seen.images * IMAGE_TOKENS + 3
        return prefixes if caching else []

    def _secret(self, seen):
        return [self.url, seen.api, seen.body.get("model")]


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ssl.SSLError):  # a client that does not trust the certificate
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.provider.lookups.append(self.path)
        page = self.server.provider.pages.get(self.path.partition("?")[0])
        page = page() if callable(page) else page
        if isinstance(page, Fault) or page is None:
            fault = page or Fault(404, "Not found")
            self._send(fault.status, json.dumps({"error": fault.message}))
        else:
            self._send(200, json.dumps(page))

    def do_POST(self):
        provider, start = self.server.provider, time.monotonic()
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.path not in ROUTES:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.seen = Received(ROUTES[self.path], self.path, headers, raw, json.loads(raw), start)
        try:
            step = provider._step(self.seen)
            self._wait(step.delay)
            self._fail(step) if isinstance(step, Fault) else self._reply(step)
        except OSError:
            self.seen.closed = self.close_connection = True
        self.seen.end = self.seen.end or time.monotonic()
        return None

    def _reply(self, reply):
        if self.seen.api in STREAMS and self.path != "/v1/responses/compact":
            return self._stream(reply, self._events(reply))
        self._wait(hold=reply.hold)
        self.seen.end = time.monotonic()
        if self.seen.api == "remote":
            return self._send(200, json.dumps({"summary": reply.text}))
        sealed = seal(self.server.provider._secret(self.seen), reply.text)
        return self._send(200, json.dumps({"output": [{"type": "compaction", "encrypted_content": sealed}]}))

    def _fail(self, fault):
        error = error_body(self.seen.api, fault)
        if fault.body is not None or fault.empty:
            self._send(200 if fault.empty else fault.status, fault.body or b"", fault.headers)
        elif self.seen.api in STREAMS and (fault.cut or fault.status == 200):
            reply = fault.cut or fault.after or Reply()
            events = self._events(reply)
            # Stop inside the last block of output.
            pieces = [index for index, event in enumerate(events) if event is PIECE]
            events = events[: pieces[-2:][0] + 1] if pieces else events[:1]
            self._stream(reply, events if fault.cut else [*events, error], fault.headers, cut=bool(fault.cut))
        else:
            self._send(fault.status, json.dumps(error), fault.headers)

    def _events(self, reply):
        output = count_tokens(reply.thinking + reply.text + (json.dumps(reply.calls) if reply.calls else ""))
        secret = self.server.provider._secret(self.seen)
        return list(STREAMS[self.seen.api](reply, self.seen, secret, output))

    def _stream(self, reply, events, headers=None, cut=False):
        self._begin(
            200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | (headers or {})
        )
        for index, event in enumerate(events, 1):
            if event is PIECE:
                self._wait(reply.pause, reply.hold)
                continue
            if index >= len(events) - 2:
                self._wait(hold=reply.hold if PIECE not in events else None)
                self.seen.end = time.monotonic()  # before the client can see the end and ask again
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            ending = b"0\r\n\r\n" if index == len(events) and not cut else b""
            self.wfile.write(b"%x\r\n%s\r\n%s" % (len(data), data, ending))

    def _send(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else body.encode()
        kind = "text/event-stream" if data.startswith((b"data:", b"event:", b":")) else "application/json"
        self._begin(status, {"content-type": kind, "content-length": str(len(data))} | (headers or {}))
        self.wfile.write(data)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def _wait(self, seconds=0.0, hold=None):
        """Waits, and notices at once if the client hangs up."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 or (hold and not hold.is_set()):
            readable, _, _ = select.select([self.connection], [], [], min(left, 0.05) if left > 0 else 0.01)
            if self.server.provider._ended.is_set() or (
                readable and not self.connection.recv(1, socket.MSG_PEEK)
            ):
                raise ConnectionAbortedError
