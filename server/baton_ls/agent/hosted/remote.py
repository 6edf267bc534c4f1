"""A running agent and its own sessions: opening them, their options, and prompting them."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import acp
from acp import schema
from acp.utils import validate_model
from pydantic import BaseModel, ValidationError

from baton_ls.agent.hosted.calls import call_report
from baton_ls.agent.hosted.catalog import AgentProgram, environment
from baton_ls.agent.hosted.connection import ANSWER_SECONDS, AgentError, Connection
from baton_ls.agent.hosted.pipes import nested
from baton_ls.agent.runner import AgentCommand, AgentOption, AgentStatus
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.session.actions import records_of, text_of
from baton_ls.session.entries import Allowance, Usage
from baton_ls.settings import Settings
from baton_ls.text import one_line
from baton_ls.waiting import finish

STOP_SECONDS = 3.0  # after which an agent that ignores a stop is ended
# The answers to an agent's questions when there is nobody to give one.
REFUSALS: dict[str, Json] = {
    "session/request_permission": {"outcome": {"outcome": "cancelled"}},
    "elicitation/create": {"action": "cancel"},
}
_REPLAY_GAP = 0.3  # seconds of silence after which a replay counts as over
_NEEDED = ("agent_message_chunk", "agent_thought_chunk", "plan", "compaction_update", "notice")
# Before config options, the mode and the model each had a method. Gemini CLI 0.72 still has only those.
_OLDER_METHODS = {"mode": ("session/set_mode", "modeId"), "model": ("session/set_model", "modelId")}


class Client(Protocol):
    """Takes what an agent sends in one of its sessions."""

    async def update(self, update: BaseModel) -> None: ...

    async def answer(self, method: str, params: Json) -> Json: ...


class Remote:
    """One process of an agent. Make one with `start`."""

    def __init__(self, program: AgentProgram, path: str, folder: Path, settings: Settings) -> None:
        self.connection = Connection(program, path, folder, environment(program, settings), self)
        self._sessions: dict[str, RemoteSession] = {}
        self._opening = 0  # how many requests for a new session are under way
        self._allowance: Allowance | None = None

    @classmethod
    async def start(cls, program: AgentProgram, folder: Path, settings: Settings) -> "Remote":
        remote = cls(program, await asyncio.to_thread(program.locate), folder, settings)
        try:
            await remote.connection.greet()
        except BaseException:
            await remote.connection.aclose()
            raise
        return remote

    async def new_session(self, folder: Path, servers: Sequence[Json] = ()) -> "RemoteSession":
        self._opening += 1
        try:
            result = await self.connection.request("session/new", {"cwd": str(folder), "mcpServers": servers})
        finally:
            self._opening -= 1
        session = self._session(self.connection.parse(result, schema.NewSessionResponse).session_id)
        session.take_options(result)
        return session

    async def resume(self, session_id: str, folder: Path, servers: Sequence[Json]) -> "RemoteSession | None":
        """Returns the agent's earlier session, or None if it cannot reopen it. A replay is dropped."""
        capabilities = self.connection.capabilities
        resumes = capabilities.session_capabilities and capabilities.session_capabilities.resume
        if not (resumes or capabilities.load_session):
            return None
        session, params = self._session(session_id), {"cwd": str(folder), "mcpServers": servers}
        method = "session/resume" if resumes else "session/load"
        try:
            session.take_options(await self.connection.request(method, {"sessionId": session_id, **params}))
        except (
            AgentError
        ):  # even for a lost login, since Gemini CLI asks more of a load than of a new session
            if not self.connection.is_alive:
                raise
            return None
        # Some agents answer first and replay afterwards, and nothing marks the end of that.
        heard, deadline = None, time.monotonic() + ANSWER_SECONDS
        while not resumes and heard != session.heard_at and time.monotonic() < deadline:
            heard = session.heard_at
            await asyncio.sleep(_REPLAY_GAP)
        return session

    async def notified(self, method: str, params: Json) -> None:
        if method == "quota/status_update":
            self._allowance = _allowance(params)
            for each in self._sessions.values():
                each.show(replace(each.status, allowance=self._allowance))
        elif method == "session/update" and (session := self._meant(params)):
            await session.take_update(params.get("update"))

    async def asked(self, method: str, params: Json) -> Json:
        if not ((session := self._meant(params)) and session.client):
            if method in REFUSALS:
                return REFUSALS[method]
            raise acp.RequestError.method_not_found(method)
        try:
            return await session.client.answer(method, params)
        except BatonError as error:
            raise acp.RequestError(-32603, str(error)) from error

    def logged(self, line: str) -> None:
        pattern = self.connection.quirks.retry_line
        if pattern and (found := re.search(pattern, line)) and found["session"] in self._sessions:
            self._sessions[found["session"]].retrying = found["said"]

    def _meant(self, params: Json) -> "RemoteSession | None":
        """Returns the session that a message is for. Some agents misname the one that they work in."""
        session_id = nested(params, "sessionId")
        prompted = [each for each in self._sessions.values() if each.is_prompted]
        if str(session_id) not in self._sessions and len(prompted) == 1 and not self._opening:
            return prompted[0]
        return self._session(session_id) if isinstance(session_id, str) else None

    def _session(self, session_id: str) -> "RemoteSession":
        """Returns the session, made at first mention, since updates can overtake its creation."""
        if session_id not in self._sessions:
            session = self._sessions[session_id] = RemoteSession(self.connection, session_id)
            session.status = replace(session.status, allowance=self._allowance)
        return self._sessions[session_id]


class RemoteSession:
    def __init__(self, connection: Connection, session_id: str) -> None:
        self.connection, self.id = connection, session_id
        self.client: Client | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.status = AgentStatus(name=connection.program.name, title=connection.program.title)
        self.cost: float | None = None  # so far, in US dollars
        self.has_commands = asyncio.Event()
        self.heard_at = 0.0
        self.is_prompted = False
        self.has_failed = False  # whatever the answer to the prompt says
        self.retrying = ""  # a failure of the running prompt that it has only logged
        self._has_config = self._plans_apart = False

    async def prompt(self, blocks: Sequence[Json]) -> tuple[str, Usage | None]:
        """Returns the stop reason, and the tokens that it took.

        If this is cancelled, the agent is stopped first.
        """
        params = {"sessionId": self.id, "prompt": blocks}
        self.heard_at, self.is_prompted, self.has_failed, self.retrying = time.monotonic(), True, False, ""
        asking = asyncio.create_task(self.connection.request("session/prompt", params, patient=True))
        try:
            result = await asyncio.shield(asking)
        except asyncio.CancelledError:
            await finish(self._stop(asking))
            raise
        finally:
            self.is_prompted = False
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
            wanted, mode = {option_id: value}, self.status.mode
            if self._plans_apart and mode and mode.id == option_id:
                plans = value == "plan"  # then it gets its strictest mode too, which it lists first
                wanted = {option_id: mode.values[0][0] if plans else value}
                wanted[self.connection.quirks.plans_by] = "plan" if plans else "default"
            for key, chosen in wanted.items():
                params = {"sessionId": self.id, "configId": key, "value": chosen}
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

    async def take_update(self, raw: object) -> None:
        self.heard_at = time.monotonic()
        if not (isinstance(raw, dict) and (update := self._validated(raw))):
            return
        match update:
            case schema.ConfigOptionUpdate():
                self.take_options(raw)
            case schema.CurrentModeUpdate():
                self._choose(self.status.mode.id if self.status.mode else "", update.current_mode_id)
            case schema.AvailableCommandsUpdate():
                self.show(replace(self.status, commands=tuple(map(_command, update.available_commands))))
                self.has_commands.set()
            case schema.SessionInfoUpdate():
                place, value = self.connection.quirks.failed_if
                if status := nested(raw.get("_meta"), *place):
                    self.has_failed = status == value
            case schema.UsageUpdate():
                if update.cost and update.cost.currency == "USD":
                    self.cost = update.cost.amount
                self.show(replace(self.status, used=update.used, window=update.size))
        if self.client:
            await self.client.update(update)

    def _validated(self, update: Json) -> BaseModel | None:
        """Returns the valid part of an update.

        A faulty report of a call is kept, since the call has happened.
        """
        if update.get("sessionUpdate") in ("tool_call", "tool_call_update"):
            return call_report(update)
        try:
            return validate_model({"sessionId": self.id, "update": update}, schema.SessionNotification).update
        except ValidationError:
            if update.get("sessionUpdate") in _NEEDED:  # any other kind may be newer than the library
                self.connection.reject(update)
            return None

    def take_options(self, result: Json) -> None:
        state = self.connection.parse(result, schema.LoadSessionResponse)
        if state.config_options:
            self._has_config = True
            options = {
                each.id: _config_option(each) for each in state.config_options if each.type == "select"
            }
            if "mode" in options and (planner := options.pop(self.connection.quirks.plans_by, None)):
                mode, self._plans_apart = options["mode"], True  # to the user, planning is one more mode
                current = "plan" if planner.current == "plan" else mode.current
                options["mode"] = replace(mode, current=current, values=(*mode.values, ("plan", "Plan")))
            self.show(replace(self.status, options=tuple(options.values())))
        elif older := _older_options(state.modes, result.get("models")):
            self.show(replace(self.status, options=older))

    def _choose(self, option_id: str, value: str) -> None:
        options = (
            replace(each, current=value) if each.id == option_id else each for each in self.status.options
        )
        self.show(replace(self.status, options=tuple(options)))

    def show(self, status: AgentStatus) -> None:
        if status != self.status:
            self.status = status
            self.on_change()

    async def _stop(self, asking: asyncio.Task[Json]) -> None:
        await self.interrupt()
        if not (await asyncio.wait([asking], timeout=STOP_SECONDS))[0]:
            await self.connection.aclose()
        with suppress(AgentError):
            await asking


def _allowance(params: Json) -> Allowance | None:
    """Returns the fullest of the reported quotas, and of several spent ones the last to be reset."""
    with suppress(ValidationError):
        meters = [
            Allowance(
                one_line(meter.label or pool.label or "Quota", 40),
                100 if meter.status == "exceeded" else min(meter.used_percent or 0, 100),
                meter.resets_at.timestamp() if meter.resets_at else 0,
            )
            for pool in validate_model(params, schema.QuotaStatusUpdateNotification).pools
            for meter in pool.meters
        ]
        return max(meters, key=lambda each: (each.percent, each.resets), default=None)
    return None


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
