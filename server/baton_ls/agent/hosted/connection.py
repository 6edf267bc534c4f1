"""The JSON-RPC connection to an agent. Each of its failures becomes an `AgentError`."""

import asyncio
import json
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Protocol, TypeVar

import acp
from acp import schema
from acp.connection import Connection as JsonRpc
from acp.utils import validate_model
from pydantic import BaseModel, ValidationError

from baton_ls import __version__
from baton_ls.agent.hosted.catalog import AgentProgram
from baton_ls.agent.hosted.pipes import Pipes, nested
from baton_ls.agent.hosted.quirks import QUIRKS, AgentQuirks, reason_for
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.providers.errors import stated_wait
from baton_ls.providers.failures import is_overflow
from baton_ls.session.entries import StopReason
from baton_ls.text import one_line
from baton_ls.waiting import uninterrupted

_Model = TypeVar("_Model", bound=BaseModel)

ANSWER_SECONDS = 60.0  # for any request but a prompt; a first start may have to unpack the agent
_CAPABILITIES = {
    "fs": {"readTextFile": True, "writeTextFile": True},
    "elicitation": {"form": {}},
    "session": {"compaction": {}, "notices": {}},
    # With this the adapters of Claude Code and Codex send a command's output as it comes, and its exit code.
    "_meta": {"terminal_output_delta": True},
}
_WHAT = {"quota": "has run out of quota", "login": "is not logged in", "unavailable": "is unavailable"}


class AgentError(BatonError):
    def __init__(self, message: str, reason: StopReason = "error", said: str = "") -> None:
        super().__init__(message, remedy="change_agent" if reason in ("quota", "login") else "retry")
        self.reason = reason
        self.said = said  # the agent's own words
        self.resets_at = 0.0


class Handler(Protocol):
    """Takes what an agent sends of its own accord."""

    async def notified(self, method: str, params: Json) -> None: ...

    async def asked(self, method: str, params: Json) -> Json: ...

    def logged(self, line: str) -> None: ...


class Connection:
    """The requests to one process of an agent. `greet` has to come before any other."""

    def __init__(
        self, program: AgentProgram, path: str, folder: Path, environment: dict[str, str], handler: Handler
    ) -> None:
        self.program = program
        command = [path, *program.command[1:]]
        self._pipes = Pipes(command, folder, environment, handler.notified, handler.logged)
        self._rpc = JsonRpc(lambda method, params, _: handler.asked(method, params or {}), self._pipes)
        self._hello = schema.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION)

    async def greet(self) -> None:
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
    def quirks(self) -> AgentQuirks:
        return QUIRKS.get(self._hello.agent_info.name if self._hello.agent_info else "", AgentQuirks())

    def reject(self, message: Json) -> None:
        self._pipes.junk = json.dumps(message, ensure_ascii=False)

    def take_junk(self) -> str:
        """Returns the agent's newest output that was no valid message, if any came since the last call."""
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
        await uninterrupted(self._rpc.close())

    def failure(self, said: str, reason: StopReason = "error", resets_at: object = None) -> AgentError:
        what = "has no room left in its context" if is_overflow(said) else _WHAT.get(reason, "failed")
        text = f"{self.program.title} {what}: {_quoted(said) or 'it gave no reason'}"
        if reason == "login" and self.program.login:
            text += f". Log in by running `{' '.join(self.program.login)}` in a terminal"
        error = AgentError(text, reason, said)
        if is_overflow(said):
            error.remedy = "hand_off"
        if reason == "quota" and (wait := stated_wait(said)):
            error.resets_at = time.time() + wait
        with suppress(ValueError):
            error.resets_at = datetime.fromisoformat(str(resets_at)).timestamp()
        return error

    def _refusal(self, error: acp.RequestError) -> AgentError:
        kind, details, resets_at = (nested(error.data, name) for name in ("errorKind", "details", "resetsAt"))
        said = details if isinstance(details, str) else str(error).removeprefix("Internal error: ")
        return self.failure(said, reason_for(self.quirks, (error.code, kind), said), resets_at)

    def _last_words(self) -> str:
        words = _quoted(self._pipes.errors.strip()[-300:]) or self.take_junk()
        return f": {words}" if words else ""


def _quoted(text: str) -> str:
    return one_line(hide_keys(text), 400).rstrip(".")
