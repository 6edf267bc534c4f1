"""An agent's process and the JSON-RPC connection to it. Each of its failures becomes an `AgentError`."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import acp
from acp import schema
from acp.connection import Connection as JsonRpc
from acp.utils import validate_model
from pydantic import BaseModel, ValidationError

from baton_ls import __version__
from baton_ls.agent.hosted.catalog import QUIRKS, AgentProgram, Quirks
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.process import Process
from baton_ls.session.entries import StopReason
from baton_ls.text import one_line, well_formed

Json = dict[str, Any]
Handler = Callable[[str, Json], Awaitable[Json | None]]
_Model = TypeVar("_Model", bound=BaseModel)

ANSWER_SECONDS = 60.0  # for any request but a prompt; a first start may have to unpack the agent
_LONGEST_LINE = 64 * 2**20
_KEPT_ERRORS = 2000  # characters
_CAPABILITIES = {
    "fs": {"readTextFile": True, "writeTextFile": True},
    "session": {"compaction": {}, "notices": {}},
    # With this the adapters of Claude Code and Codex send a command's output as it comes, and its exit code.
    "_meta": {"terminal_output_delta": True},
}
# By the protocol's error code, by the HTTP status that Gemini CLI passes on, or by Claude Code's `errorKind`.
# A bare 429 may be a passing limit, and so is never taken for a spent quota.
_REASONS: dict[int | str, StopReason] = {
    -32000: "login",
    401: "login",
    "authentication_failed": "login",
    -32003: "quota",
    "billing_error": "quota",
    "account_on_hold": "quota",
    -32004: "unavailable",
    429: "unavailable",
    "rate_limit": "unavailable",
    "overloaded": "unavailable",
    "server_error": "unavailable",
}


class AgentError(BatonError):
    def __init__(self, message: str, reason: StopReason = "error", said: str = "") -> None:
        super().__init__(message, remedy="change_agent" if reason in ("quota", "login") else "retry")
        self.reason = reason
        self.said = said  # the agent's own words
        self.resets_at = 0.0


class Connection:
    """Make one with `open`. `handler` gets the agent's requests and notifications."""

    def __init__(self, program: AgentProgram, pipes: "_Pipes", handler: Handler) -> None:
        self.program, self._pipes = program, pipes
        self._rpc = JsonRpc(lambda method, params, _: handler(method, params or {}), pipes)
        self._hello = schema.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION)

    @classmethod
    async def open(
        cls, program: AgentProgram, folder: Path, environment: dict[str, str], handler: Handler
    ) -> "Connection":
        command = [await asyncio.to_thread(program.locate), *program.command[1:]]
        connection = cls(program, _Pipes(command, folder, environment), handler)
        try:
            await connection._greet()
        except BaseException:
            await connection.aclose()
            raise
        return connection

    async def _greet(self) -> None:
        hello = {
            "protocolVersion": acp.PROTOCOL_VERSION,
            "clientCapabilities": _CAPABILITIES,
            "clientInfo": {"name": "baton", "title": "Baton", "version": __version__},
        }
        update = f"update it with `{self.program.install}`" if self.program.install else "update it"
        try:
            self._hello = self.parse(await self.request("initialize", hello), schema.InitializeResponse)
        except AgentError as error:
            raise AgentError(f"{error}. If it is too old to speak ACP, {update}", error.reason) from error
        if (version := self._hello.protocol_version) != acp.PROTOCOL_VERSION:
            cure = update if version < acp.PROTOCOL_VERSION else "update Baton"
            raise AgentError(
                f"{self.program.title} speaks version {version} of ACP, "
                f"and Baton version {acp.PROTOCOL_VERSION}: {cure}"
            )

    @property
    def is_alive(self) -> bool:
        return not self._pipes.ending

    @property
    def capabilities(self) -> schema.AgentCapabilities:
        return self._hello.agent_capabilities or schema.AgentCapabilities()

    @property
    def can_steer(self) -> bool:
        return bool(nested(self._hello.field_meta, "steering", "supported"))

    @property
    def quirks(self) -> Quirks:
        return QUIRKS.get(self._hello.agent_info.name if self._hello.agent_info else "", Quirks())

    def take_junk(self) -> str:
        """The newest line of its output that was no message, if there has been one since the last call."""
        junk, self._pipes.junk = self._pipes.junk, ""
        return _quoted(junk)

    async def request(self, method: str, params: Json, *, patient: bool = False) -> Json:
        title = self.program.title
        try:
            async with asyncio.timeout(None if patient else ANSWER_SECONDS):
                result = await self._rpc.send_request(method, params)
        except acp.RequestError as error:
            raise self._refusal(error) from error
        except ConnectionError:
            ending = self._pipes.ending or "sent a broken message, and was ended"
            await self.aclose()
            raise AgentError(f"{title} {ending}{self._last_words()}") from None
        except TimeoutError:
            await self.aclose()
            silence = f"{title} did not answer in {ANSWER_SECONDS:.0f} seconds, and was ended"
            raise AgentError(silence + self._last_words()) from None
        return result if isinstance(result, dict) else {}

    async def notify(self, method: str, params: Json) -> None:
        with suppress(ConnectionError):  # the request that is waiting reports that
            await self._rpc.send_notification(method, params)

    def parse(self, result: Json, model: type[_Model]) -> _Model:
        try:
            return validate_model(result, model)
        except ValidationError:
            shown = _quoted(json.dumps(result))
            raise AgentError(f"{self.program.title} gave an answer that is not valid ACP: {shown}") from None

    async def aclose(self) -> None:
        await self._rpc.close()

    def _refusal(self, error: acp.RequestError) -> AgentError:
        kind, details = (nested(error.data, name) for name in ("errorKind", "details"))
        reason = _REASONS.get(error.code) or _REASONS.get(str(kind), "error")
        said = details if isinstance(details, str) else str(error).removeprefix("Internal error: ")
        what = {"quota": "has run out of quota", "login": "is not logged in", "unavailable": "is unavailable"}
        text = f"{self.program.title} {what.get(reason, 'failed')}: {_quoted(said)}"
        if reason == "login" and self.program.login:
            text += f". Log in by running `{self.program.login}` in a terminal"
        failure = AgentError(text, reason, said)
        with suppress(ValueError):
            failure.resets_at = datetime.fromisoformat(str(nested(error.data, "resetsAt"))).timestamp()
        return failure

    def _last_words(self) -> str:
        words = _quoted(self._pipes.errors.strip()[-300:]) or self.take_junk()
        return f": {words}" if words else ""


def nested(value: object, *keys: str) -> object:
    """A field of an extension, which may have any shape or none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _quoted(text: str) -> str:
    return one_line(hide_keys(text), 400).rstrip(".")


class _Pipes:
    """The library's `Transport` over a guarded process. Lines are parsed on the threads that read them."""

    def __init__(self, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self.ending = ""  # how the process ended
        self.errors = self.junk = ""
        self._loop = asyncio.get_running_loop()
        self._messages: asyncio.Queue[Json | None] = asyncio.Queue()
        self._line: list[str] = []
        self._length = 0
        self._process = Process(command, folder, environment, None, [self._read, self._read_errors])
        self._exit = asyncio.create_task(self._await_exit())

    async def send(self, message: Json) -> None:
        self._process.send(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        return await self._messages.get()

    async def close(self) -> None:
        self.ending = self.ending or "was closed"
        self._process.end()
        await asyncio.to_thread(self._process.wait)
        await asyncio.wait([self._exit], timeout=1)

    async def _await_exit(self) -> None:
        try:
            code, _ = await asyncio.gather(*map(asyncio.wrap_future, self._process.streams))
            self.ending = self.ending or f"exited with code {code}"
        except BatonError as error:
            self.ending = str(error)
        finally:
            self._process.end()
            self._messages.put_nowait(None)

    def _read(self, text: str) -> None:
        *endings, rest = text.split("\n")
        for ending in endings:
            self._take("".join([*self._line, ending]).strip())
            self._line, self._length = [], 0
        self._line.append(rest)
        self._length += len(rest)
        if self._length > _LONGEST_LINE:
            raise BatonError(f"sent a message of over {_LONGEST_LINE >> 20} MiB, and was ended")

    def _take(self, line: str) -> None:
        message = None
        with suppress(ValueError, RecursionError):
            message = json.loads(line)
            if "\\ud" in line or "\\uD" in line:  # JSON can carry half a character, and the log cannot
                message = json.loads(well_formed(json.dumps(message, ensure_ascii=False)))
        if isinstance(message, dict) and "jsonrpc" in message:
            with suppress(RuntimeError):  # the event loop has closed
                self._loop.call_soon_threadsafe(self._messages.put_nowait, message)
        elif line:
            self.junk = line

    def _read_errors(self, text: str) -> None:
        self.errors = (self.errors + text)[-_KEPT_ERRORS:]
