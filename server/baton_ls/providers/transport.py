"""HTTP for every API: streams, limits, retries and failures. `client.py` imports it on first use."""

import asyncio
import contextlib
import email.utils
import os
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, TypeVar

import anyio
import httpx
import httpx_sse
import socksio
import tenacity
import truststore

from baton_ls import __version__
from baton_ls.providers.base import OnDelta
from baton_ls.providers.endpoint import Address
from baton_ls.providers.errors import NetworkError, ProviderError, SetupError, TransientError
from baton_ls.providers.failures import failure
from baton_ls.providers.fields import Fields
from baton_ls.providers.proxies import proxy_for
from baton_ls.providers.wire import ReplyReader
from baton_ls.text import one_line

RETRIES = 3
LONGEST_WAIT = 120  # seconds; a server that asks for more is reported instead
MAX_STREAM_MIB = 128  # 128,000 tokens, one to an event, come to about 40
MAX_BODY_MIB = 16
CONNECT_SECONDS = 20
SILENT_SECONDS = 600
SILENT_SECONDS_LOCAL = 3600  # a CPU can take this long over a full window

_T = TypeVar("_T")
_backoff = tenacity.wait_exponential(multiplier=1) + tenacity.wait_random(0, 0.25)


class Transport:
    def __init__(self, address: Address, logins: Sequence[dict[str, str]]) -> None:
        """Blocks, so build it in a thread. `logins` are sets of headers, tried in turn while one gets 401."""
        # The library would load its network backend at the first request, on the event loop.
        anyio.run(anyio.sleep, 0)
        self._address, self._logins, self._proxy = address, list(logins), proxy_for(address)
        local, secure = address.is_local, address.url.scheme == "https"
        try:
            proxy = None
            if self._proxy:
                is_secure = self._proxy.lower().startswith("https:")
                proxy = httpx.Proxy(self._proxy, ssl_context=_trusted() if is_secure else None)
            self._client = httpx.AsyncClient(
                headers={"user-agent": f"baton/{__version__}", "content-type": "application/json"},
                timeout=httpx.Timeout(SILENT_SECONDS_LOCAL if local else SILENT_SECONDS),
                follow_redirects=False,  # a redirect would take the key and the session elsewhere
                trust_env=False,
                transport=httpx.AsyncHTTPTransport(
                    proxy=proxy,
                    # Plain HTTP does without loading the certificates.
                    verify=_trusted() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                    # llama-server often drops a connection that is used again straight after a stream.
                    limits=httpx.Limits(max_keepalive_connections=0 if local else 8),
                ),
            )
        except OSError as error:
            raise NetworkError(
                f"Cannot load the certificates in SSL_CERT_FILE: {error.strerror}", retry=False
            ) from None
        except (ValueError, httpx.InvalidURL):  # its text would show the proxy's password
            raise NetworkError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be an http, https or socks5 URL",
                retry=False,
            ) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def retrying(self, attempt: Callable[[], Awaitable[_T]], on_delta: OnDelta | None = None) -> _T:
        def announce(state: tenacity.RetryCallState) -> None:
            cause = _error_of(state)
            if on_delta:
                on_delta(
                    "retry",
                    f"{cause}. Retry {state.attempt_number} of {RETRIES} in {state.upcoming_sleep:.1f} s",
                )

        async def awaited() -> _T:  # tenacity awaits only what is declared async
            return await attempt()

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_worth_retrying),
            stop=tenacity.stop_after_attempt(1 + RETRIES),
            wait=lambda state: _backoff(state) if (wait := _error_of(state).wait) is None else wait,
            before_sleep=announce,
            reraise=True,
        )
        return await retrying(awaited)

    async def fetch(self, path: str, body: bytes | None = None, query: str = "") -> Fields:
        """Returns the JSON that a GET brings, or a POST when there is a body."""
        async with self._response(self._address.at(path, query), body, {}) as response:
            return await self._document(response)

    async def stream(self, path: str, body: bytes, headers: dict[str, str], reader: ReplyReader) -> None:
        """Posts the body and feeds the events to the reader. It raises unless they make a whole reply."""
        try:
            async with self._response(self._address.at(path), body, headers) as response:
                if "json" in response.headers.get("content-type", ""):
                    reader.take(await self._document(response))
                else:
                    await self._read_events(response, reader)
                if not reader.whole:
                    raise self._broken("ended its stream before the reply was complete")
        except TransientError:
            if not reader.whole:
                raise

    async def _read_events(self, response: httpx.Response, reader: ReplyReader) -> None:
        if "html" in response.headers.get("content-type", ""):
            raise SetupError(
                f"{self._address.shown} sent a web page, not a reply. Check {self._address.setting}"
            )
        # The parser reads a stand-in, which limits the whole stream and ends its last event.
        limited = httpx.Response(
            200,
            headers={"content-type": "text/event-stream"},
            content=self._bytes(response, MAX_STREAM_MIB, ending=b"\n\n"),
            default_encoding="utf-8-sig",
            request=response.request,
        )
        async with contextlib.aclosing(httpx_sse.EventSource(limited).aiter_sse()) as events:
            async for event in events:
                if event.data.strip() == "[DONE]":
                    reader.take(Fields({"type": "[DONE]"}))
                elif event.data.strip():
                    reader.take(self._checked(Fields.parse(event.data)))
                if reader.over:
                    break
            # Only a connection that was read to its end can be used again.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    async for _ in events:
                        pass

    async def _document(self, response: httpx.Response) -> Fields:
        data = await self._body(response)
        if not data.strip():
            raise self._broken("sent an empty reply")
        return self._checked(Fields.parse(data))

    def _checked(self, event: Fields | None) -> Fields:
        if event is None:
            raise self._broken("sent a reply that is cut short or is not JSON")
        if event.raw.get("error") or event.text("type") in ("error", "response.failed"):
            raise failure(self._address, 200, event)
        return event

    @contextlib.asynccontextmanager
    async def _response(
        self, url: str, body: bytes | None, headers: dict[str, str]
    ) -> AsyncIterator[httpx.Response]:
        asked = None
        try:
            async with contextlib.aclosing(await self._send(url, body, headers)) as response:
                asked = _asked_wait(response.headers)
                if not response.is_success:
                    raise await self._refusal(response, asked)
                yield response
        except TransientError as error:
            raise _with_wait(error, asked) from None
        # httpx passes on a bad answer from a SOCKS proxy, and a TLS failure in mid-reply, as they are.
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, socksio.SOCKSError, ssl.SSLError) as error:
            raise _with_wait(self._unreachable(error), asked) from None

    async def _send(self, url: str, body: bytes | None, headers: dict[str, str]) -> httpx.Response:
        logins = self._logins
        for login in logins:
            request = self._client.build_request(
                "GET" if body is None else "POST", url, content=body, headers=login | headers
            )
            response = await self._start(request)
            if response.status_code != 401:
                self._logins = sorted(logins, key=lambda each: each is not login)
                break
            if login is not logins[-1]:
                await response.aclose()
        return response

    async def _start(self, request: httpx.Request) -> httpx.Response:
        """Sends under Baton's own timeout for connecting. That of httpx omits a proxy's handshake."""

        async def on_step(step: str, details: dict[str, Any]) -> None:
            if step.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
                connecting.reschedule(None)

        request.extensions["trace"] = on_step
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as connecting:
                return await self._client.send(request, stream=True)
        except TimeoutError:
            raise httpx.ConnectTimeout(f"no answer in {CONNECT_SECONDS} s") from None

    async def _refusal(self, response: httpx.Response, wait: float | None) -> ProviderError:
        address, status = self._address, response.status_code
        if response.is_redirect:
            target = one_line(address.scrubbed(response.headers.get("location", "").partition("?")[0]), 200)
            return SetupError(
                f"{address.shown} redirects to {target}, and Baton follows no redirect. "
                f"If you trust that address, put it in {address.setting}"
            )
        data = await self._body(response)
        is_page = data.lstrip().startswith(b"<")
        if is_page and status == 403:  # an API answers in JSON, so this says nothing about the key
            return NetworkError(f"A proxy or firewall blocks {address.host} (HTTP 403)", retry=False)
        text = response.reason_phrase if is_page else data.decode(errors="replace")
        error = failure(address, status, Fields.parse(data) or Fields(None), text, wait)
        if isinstance(error, TransientError) and response.headers.get("x-should-retry") == "false":
            error.retry = False
        return error

    def _unreachable(self, error: Exception) -> NetworkError:
        address = self._address
        cause = one_line(address.scrubbed(str(error)), 200).rstrip(".") or type(error).__name__
        if isinstance(error, httpx.ReadTimeout):
            return NetworkError(f"{address.host} stayed silent for too long", retry=False)
        if isinstance(
            error,
            httpx.RemoteProtocolError
            | httpx.ReadError
            | httpx.WriteError
            | httpx.DecodingError
            | ssl.SSLError,
        ):
            return self._broken("closed the connection before the reply was complete")
        if "[SSL" in cause or "certificate" in cause:
            return NetworkError(
                f"No secure connection to {address.host}: {cause}. Check {address.setting}, and that its "
                "certificate authority is in the system's store or in SSL_CERT_FILE",
                retry=False,
            )
        if address.is_local:  # waiting does not start a server
            return NetworkError(
                f"Cannot connect to {address.shown}. Start the server, or fix {address.setting}", retry=False
            )
        way = f" through the proxy at {self._proxy.rpartition('@')[2]}" if self._proxy else ""
        return NetworkError(
            f"Cannot connect to {address.shown}{way} ({cause}). Check the network and {address.setting}"
        )

    def _broken(self, problem: str) -> NetworkError:
        return NetworkError(f"{self._address.host} {problem}")

    async def _body(self, response: httpx.Response) -> bytes:
        return b"".join([chunk async for chunk in self._bytes(response, MAX_BODY_MIB)])

    async def _bytes(
        self, response: httpx.Response, limit_mib: int, ending: bytes = b""
    ) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > limit_mib * 2**20:
                raise ProviderError(f"{self._address.host} sent more than {limit_mib} MiB. Check the server")
            yield chunk
        yield ending


def _trusted() -> ssl.SSLContext:
    """Trusts the system's certificates, unless the environment names others. httpx would use certifi's."""
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _worth_retrying(error: BaseException) -> bool:
    return isinstance(error, TransientError) and error.retry and not error.after_output


def _error_of(state: tenacity.RetryCallState) -> TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    return error


def _with_wait(error: TransientError, asked: float | None) -> TransientError:
    error.wait = asked if error.wait is None else error.wait
    if error.wait and error.wait > LONGEST_WAIT:
        error.retry, error.args = False, (f"{error}. Try again in {error.wait / 60:.0f} minutes",)
    return error


def _asked_wait(headers: httpx.Headers) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) / scale)
    with contextlib.suppress(ValueError, OverflowError):
        return max(
            0.0, email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    return None
