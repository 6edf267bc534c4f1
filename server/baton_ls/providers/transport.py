"""HTTP for every API: streams, limits, retries and failures. Import it through `Address.open`."""

import asyncio
import contextlib
import email.utils
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol, TypeVar

import anyio
import httpx
import httpx_sse
import tenacity

from baton_ls import __version__
from baton_ls.providers.base import OnDelta
from baton_ls.providers.endpoint import Address
from baton_ls.providers.errors import ProviderError, TransientError
from baton_ls.providers.failures import failure
from baton_ls.providers.fields import Fields
from baton_ls.text import one_line

RETRIES = 3
LONGEST_WAIT = 120  # seconds; a server that asks for more is reported instead
MAX_STREAM_MIB = 128  # 128,000 tokens, one to an event, come to about 40
MAX_BODY_MIB = 16
CONNECT_SECONDS = 10
SILENT_SECONDS = 600
SILENT_SECONDS_LOCAL = 3600  # a CPU can take this long over a full window

_T = TypeVar("_T")
_backoff = tenacity.wait_exponential(multiplier=1) + tenacity.wait_random(0, 0.25)


class Listener(Protocol):
    whole: bool  # the reply is complete, though its usage may follow
    over: bool  # the last event has come

    def take(self, event: Fields) -> None: ...


class Transport:
    def __init__(self, address: Address, headers: dict[str, str]) -> None:
        """Blocks, so build it in a thread."""
        # httpx would load its network backend at the first request, on the event loop.
        anyio.run(anyio.sleep, 0)
        self._address = address
        local, secure = address.is_local, address.url.scheme == "https"
        try:
            self._client = httpx.AsyncClient(
                headers={"user-agent": f"baton/{__version__}", "content-type": "application/json"} | headers,
                timeout=httpx.Timeout(
                    SILENT_SECONDS_LOCAL if local else SILENT_SECONDS, connect=CONNECT_SECONDS
                ),
                follow_redirects=False,  # a redirect would take the key and the session elsewhere
                trust_env=not local,  # a proxy's loopback is not ours
                verify=httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                # llama-server often drops a connection that is used again straight after a stream.
                limits=httpx.Limits(max_keepalive_connections=0 if local else 8),
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise ProviderError(
                f"Cannot set up HTTP ({type(error).__name__}). Check the proxy and SSL_CERT_FILE variables"
            ) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def retrying(self, attempt: Callable[[], Awaitable[_T]], on_delta: OnDelta | None = None) -> _T:
        def announce(state: tenacity.RetryCallState) -> None:
            cause = str(_error_of(state)).removesuffix(". Try again later")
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

    async def fetch(self, path: str, body: bytes | None = None) -> Fields:
        """GET, or POST when there is a body."""
        async with self._response(path, body, {}) as response:
            return await self._document(response)

    async def stream(self, path: str, body: bytes, headers: dict[str, str], listener: Listener) -> None:
        """Returns only if the listener has had a whole reply."""
        try:
            async with self._response(path, body, headers) as response:
                if "json" in response.headers.get("content-type", ""):
                    listener.take(await self._document(response))
                else:
                    await self._listen(response, listener)
                if not listener.whole:
                    raise self._broken("ended its stream before the reply was complete")
        except TransientError:
            if not listener.whole:
                raise

    async def _listen(self, response: httpx.Response, listener: Listener) -> None:
        if "html" in response.headers.get("content-type", ""):
            raise ProviderError(f"{self._address.shown} sent a web page, not a reply. Check baseUrl")
        # The parser has no limit of its own, so it reads a stand-in that has.
        limited = httpx.Response(
            200,
            headers={"content-type": "text/event-stream"},
            content=self._bytes(response, MAX_STREAM_MIB, ending=b"\n\n"),
            default_encoding="utf-8-sig",
        )
        async with contextlib.aclosing(httpx_sse.EventSource(limited).aiter_sse()) as events:
            async for event in events:
                if event.data.strip() == "[DONE]":
                    listener.take(Fields({"type": "[DONE]"}))
                elif event.data.strip():
                    listener.take(self._checked(Fields.parse(event.data)))
                if listener.over:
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
        self, path: str, body: bytes | None, headers: dict[str, str]
    ) -> AsyncIterator[httpx.Response]:
        method, asked = "GET" if body is None else "POST", None
        try:
            async with self._client.stream(
                method, self._address.at(path), content=body, headers=headers
            ) as response:
                asked = _asked_wait(response.headers)
                if not response.is_success:
                    raise await self._refusal(response)
                yield response
        except TransientError as error:
            raise _with_wait(error, asked) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise _with_wait(self._unreachable(error), asked) from None

    async def _refusal(self, response: httpx.Response) -> ProviderError:
        address = self._address
        if response.is_redirect:
            target = one_line(address.scrubbed(response.headers.get("location", "").partition("?")[0]), 200)
            return ProviderError(
                f"{address.shown} redirects to {target}, and Baton follows no redirect. "
                f"If you trust that address, put it in {address.setting}"
            )
        data = await self._body(response)
        text = response.reason_phrase if data.lstrip().startswith(b"<") else data.decode(errors="replace")
        error = failure(address, response.status_code, Fields.parse(data) or Fields(None), text)
        final = isinstance(error, TransientError) and response.headers.get("x-should-retry") == "false"
        return ProviderError(str(error)) if final else error

    def _unreachable(self, error: Exception) -> ProviderError:
        address = self._address
        cause = one_line(address.scrubbed(str(error)), 200).rstrip(".") or type(error).__name__
        if isinstance(error, httpx.ReadTimeout):
            return ProviderError(
                f"{address.host} stayed silent for too long. Check the server, and try again"
            )
        if isinstance(
            error, httpx.RemoteProtocolError | httpx.ReadError | httpx.WriteError | httpx.DecodingError
        ):
            return self._broken("closed the connection before the reply was complete")
        if "[SSL" in cause:
            return ProviderError(
                f"No secure connection to {address.host}: {cause}. Check {address.setting} and SSL_CERT_FILE"
            )
        if address.is_local:  # waiting does not start a server
            return ProviderError(
                f"Cannot connect to {address.shown}. Start the server, or fix {address.setting}"
            )
        return TransientError(
            f"Cannot connect to {address.shown} ({cause}). Check the network and {address.setting}"
        )

    def _broken(self, problem: str) -> TransientError:
        return TransientError(f"{self._address.host} {problem}. Try again later")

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


def _worth_retrying(error: BaseException) -> bool:
    return isinstance(error, TransientError) and not error.after_output and (error.wait or 0) <= LONGEST_WAIT


def _error_of(state: tenacity.RetryCallState) -> TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    return error


def _with_wait(error: ProviderError, seconds: float | None) -> ProviderError:
    if isinstance(error, TransientError):
        error.wait = seconds
        if seconds and seconds > LONGEST_WAIT:
            error.args = (f"{str(error).removesuffix(' later')} in {seconds / 60:.0f} minutes",)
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
