"""A running agent and its own sessions: opening them, their options, and prompting them."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import acp
from acp import schema
from acp.utils import validate_model
from pydantic import BaseModel, ValidationError

from baton_ls.agent.hosted.catalog import AgentProgram, environment
from baton_ls.agent.hosted.connection import AgentError, Connection, Json, nested
from baton_ls.agent.runner import AgentCommand, AgentOption, AgentStatus
from baton_ls.errors import BatonError
from baton_ls.session.actions import records_of, text_of
from baton_ls.session.entries import Usage
from baton_ls.settings import Settings
from baton_ls.text import one_line
from baton_ls.waiting import finish

STOP_SECONDS = 3.0  # after which an agent that ignores a stop is ended
CANCELLED: Json = {"outcome": {"outcome": "cancelled"}}
# Before config options, the mode and the model each had a method. Gemini CLI 0.72 still has only those.
_OLDER_METHODS = {"mode": ("session/set_mode", "modeId"), "model": ("session/set_model", "modelId")}


class Client(Protocol):
    """Takes what an agent sends in one of its sessions."""

    async def update(self, update: BaseModel) -> None: ...

    async def answer(self, method: str, params: Json) -> Json: ...


class Remote:
    """One process of an agent. Make one with `start`."""

    connection: Connection

    def __init__(self) -> None:
        self._sessions: dict[str, RemoteSession] = {}

    @classmethod
    async def start(cls, program: AgentProgram, folder: Path, settings: Settings) -> "Remote":
        remote = cls()
        remote.connection = await Connection.open(
            program, folder, environment(program, settings), remote._receive
        )
        return remote

    async def new_session(self, folder: Path, servers: Sequence[Json] = ()) -> "RemoteSession":
        result = await self.connection.request("session/new", {"cwd": str(folder), "mcpServers": servers})
        session = self._session(self.connection.parse(result, schema.NewSessionResponse).session_id)
        session.take_options(result)
        return session

    async def resume(self, session_id: str, folder: Path, servers: Sequence[Json]) -> "RemoteSession | None":
        """None when the agent cannot. What a load replays has no client yet, and so is dropped."""
        capabilities = self.connection.capabilities
        resumes = capabilities.session_capabilities and capabilities.session_capabilities.resume
        if not (resumes or capabilities.load_session):
            return None
        params = {"sessionId": session_id, "cwd": str(folder), "mcpServers": servers}
        try:
            result = await self.connection.request("session/resume" if resumes else "session/load", params)
        except AgentError as error:
            if error.reason != "error":  # a fresh session would fare no better
                raise
            return None
        session = self._session(session_id)
        session.take_options(result)
        return session

    def _session(self, session_id: str) -> "RemoteSession":
        """It is made at first mention, since updates can overtake the answer that names a new session."""
        if session_id not in self._sessions:
            self._sessions[session_id] = RemoteSession(self.connection, session_id)
        return self._sessions[session_id]

    async def _receive(self, method: str, params: Json) -> Json | None:
        if not isinstance(session_id := nested(params, "sessionId"), str):
            if method.endswith("status_update"):
                return None
            raise acp.RequestError.method_not_found(method)
        session = self._session(session_id)
        if method == "session/update":
            await session.take_update(params)
            return None
        if not session.client:
            if method == "session/request_permission":
                return CANCELLED
            raise acp.RequestError.method_not_found(method)
        try:
            return await session.client.answer(method, params)
        except BatonError as error:
            raise acp.RequestError(-32603, str(error)) from error


class RemoteSession:
    def __init__(self, connection: Connection, session_id: str) -> None:
        self.connection, self.id = connection, session_id
        self.client: Client | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.status = AgentStatus(name=connection.program.name, title=connection.program.title)
        self.cost: float | None = None  # so far, in US dollars
        self.has_commands = asyncio.Event()
        self._has_config = False

    async def prompt(self, blocks: Sequence[Json]) -> tuple[str, Usage | None]:
        """The stop reason, and the tokens that it took. If this is cancelled, the agent is stopped first."""
        params = {"sessionId": self.id, "prompt": blocks}
        asking = asyncio.create_task(self.connection.request("session/prompt", params, patient=True))
        try:
            result = await asyncio.shield(asking)
        except asyncio.CancelledError:
            await finish(self._stop(asking))
            raise
        return str(result.get("stopReason")), _usage(result)

    async def interrupt(self) -> None:
        await self.connection.notify("session/cancel", {"sessionId": self.id})

    async def steer(self, blocks: Sequence[Json]) -> bool:
        """Add to the running prompt, and say whether the agent took it."""
        if not self.connection.can_steer:
            return False
        idle = {"steering": {"idleBehavior": "promptRequired"}}  # or it would start a turn that nobody awaits
        try:
            params = {"sessionId": self.id, "prompt": blocks, "_meta": idle}
            result = await self.connection.request("_session/steering", params, patient=True)
        except AgentError:
            return False
        return result.get("outcome") == "injected"

    async def set_option(self, option_id: str, value: str) -> None:
        if self._has_config:
            params = {"sessionId": self.id, "configId": option_id, "value": value}
            result = await self.connection.request("session/set_config_option", params)
        else:
            method, name = _OLDER_METHODS[option_id]
            result = await self.connection.request(method, {"sessionId": self.id, name: value})
        self._choose(option_id, value)
        self.take_options(result)

    async def close(self, *, delete: bool = False) -> None:
        """Let the agent free it, if the agent has a way to."""
        self.client, self.on_change = None, lambda: None
        able = self.connection.capabilities.session_capabilities or schema.SessionCapabilities()
        method = "session/delete" if delete and able.delete else "session/close" if able.close else ""
        if method:
            with suppress(AgentError):
                await self.connection.request(method, {"sessionId": self.id})

    async def take_update(self, params: Json) -> None:
        try:
            update = validate_model(params, schema.SessionNotification).update
        except ValidationError:  # a kind that is newer than the library, or a broken one
            return
        match update:
            case schema.ConfigOptionUpdate():
                self.take_options(params["update"])
            case schema.CurrentModeUpdate():
                modes = (each.id for each in self.status.options if each.category == "mode")
                self._choose(next(modes, ""), update.current_mode_id)
            case schema.AvailableCommandsUpdate():
                self._show(replace(self.status, commands=tuple(map(_command, update.available_commands))))
                self.has_commands.set()
            case schema.UsageUpdate():
                if update.cost and update.cost.currency == "USD":
                    self.cost = update.cost.amount
                self._show(replace(self.status, used=update.used, window=update.size))
        if self.client:
            await self.client.update(update)

    def take_options(self, result: Json) -> None:
        state = self.connection.parse(result, schema.LoadSessionResponse)
        if state.config_options:
            self._has_config = True
            selects = (each for each in state.config_options if each.type == "select")
            self._show(replace(self.status, options=tuple(map(_config_option, selects))))
        elif older := _older_options(state.modes, result.get("models")):
            self._show(replace(self.status, options=older))

    def _choose(self, option_id: str, value: str) -> None:
        options = (
            replace(each, current=value) if each.id == option_id else each for each in self.status.options
        )
        self._show(replace(self.status, options=tuple(options)))

    def _show(self, status: AgentStatus) -> None:
        if status != self.status:
            self.status = status
            self.on_change()

    async def _stop(self, asking: asyncio.Task[Json]) -> None:
        await self.interrupt()
        if not (await asyncio.wait([asking], timeout=STOP_SECONDS))[0]:
            await self.connection.aclose()
        with suppress(AgentError):
            await asking


def _usage(result: Json) -> Usage | None:
    try:
        usage = validate_model(result.get("usage"), schema.Usage)
    except ValidationError:
        return None
    output = usage.output_tokens or 0
    return Usage(usage.total_tokens - output, output, usage.cached_read_tokens or 0)


def _command(command: schema.AvailableCommand) -> AgentCommand:
    hint = command.input.root.hint if command.input else ""
    return AgentCommand(one_line(command.name, 100), one_line(command.description, 200), one_line(hint, 100))


def _config_option(option: schema.SessionConfigOptionSelect) -> AgentOption:
    values = [
        (each.value, each.name, each.description)
        for item in option.options
        for each in (item.options if isinstance(item, schema.SessionConfigSelectGroup) else [item])
    ]
    return _option(option.id, option.name, option.category or "", option.current_value, values)


def _older_options(modes: schema.SessionModeState | None, models: object) -> tuple[AgentOption, ...]:
    options = []
    if modes:
        values = [(each.id, each.name, each.description) for each in modes.available_modes]
        options.append(_option("mode", "Mode", "mode", modes.current_mode_id, values))
    if isinstance(models, dict):  # the library no longer has types for these
        values = [
            (text_of(each, "modelId"), text_of(each, "name"), text_of(each, "description"))
            for each in records_of(models, "availableModels")
        ]
        options.append(_option("model", "Model", "model", text_of(models, "currentModelId"), values))
    return tuple(options)


def _option(
    key: str, name: str, category: str, current: str, values: Sequence[tuple[str, str, str | None]]
) -> AgentOption:
    named = tuple((value, one_line(label, 100)) for value, label, _ in values)
    descriptions = {value: one_line(text, 200) for value, _, text in values if text}
    return AgentOption(key, one_line(name, 100), category, current, named, descriptions)
