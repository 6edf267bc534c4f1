"""`baton acp`: the requests of an ACP editor, as the host's use cases."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import acp
from acp import schema
from acp.connection import Connection as JsonRpc
from acp.utils import validate_model

from baton_ls import __version__
from baton_ls.acp.front import AcpFront, AcpTransport
from baton_ls.brief.masking import mask
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder, unlisted_marker
from baton_ls.host.chat import slash, view
from baton_ls.host.chat.attachments import Attached, Extras
from baton_ls.host.handoff.handoffs import ActionResult
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions import opening
from baton_ls.host.turn import agents
from baton_ls.host.updates import actions_for
from baton_ls.recall.listing import list_sessions, stored_file
from baton_ls.session.entries import TurnEnd
from baton_ls.session.store import Store
from baton_ls.session.stored import is_stored
from baton_ls.signals import run_stoppable
from baton_ls.text import one_line

_LONGEST_LINE = 64 * 2**20
_STOP_REASONS = {
    "end": "end_turn",
    "stopped": "cancelled",
    "limit": "max_turn_requests",
    "refusal": "refusal",
}
_CODES = {"login": -32000, "quota": -32003, "unavailable": -32004}
_FAILED = -32603
_LOG_IN = {
    "id": "login",
    "name": "Log in to an agent",
    "description": "Run `baton acp --login` in a terminal",
}
_LINES = re.compile(r"L?([1-9]\d{0,8})(?:[-:]L?([1-9]\d{0,8}))?")  # as in Zed's #L5:9, or in #L5-L9


def serve() -> None:
    """Serves on standard input and output until the editor leaves."""
    run_stoppable(_serve())


async def _serve() -> None:
    server = Server(AcpTransport(*await acp.stdio_streams(_LONGEST_LINE)))
    try:
        await server.connection.main_loop()
    finally:
        await server.host.aclose()


class Server:
    def __init__(self, wire: AcpTransport) -> None:
        self.connection = JsonRpc(self._handle, wire, listening=False)
        self._front = AcpFront(self.connection, wire)
        self.host = Host(Path.cwd(), self._front)
        wire.on_result = self._announce_new
        self._methods: dict[str, tuple[type[Any], Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "authenticate": (schema.AuthenticateRequest, self._authenticate),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, self._load),
            "session/resume": (schema.ResumeSessionRequest, self._load),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/prompt": (schema.PromptRequest, self._prompt),
            "session/cancel": (schema.CancelNotification, self._cancel),
            "session/set_mode": (schema.SetSessionModeRequest, self._set_mode),
            "session/set_config_option": (schema.SetSessionConfigOptionSelectRequest, self._set_option),
        }

    async def _handle(self, method: str, params: object, is_notification: bool) -> Json | None:
        if method not in self._methods:
            if is_notification:
                return None
            raise acp.RequestError.method_not_found(method)
        model, handler = self._methods[method]
        try:
            if method != "initialize" and not is_notification:
                self.host.refresh_settings()
            return await handler(validate_model(params or {}, model))
        except BatonError as error:
            offers = [action["prompt"] for action in actions_for(error) if "prompt" in action]
            raise acp.RequestError(_FAILED, _with_offers(mask(str(error)), offers)) from error

    async def _initialize(self, request: schema.InitializeRequest) -> Json:
        self._front.capabilities = request.client_capabilities or schema.ClientCapabilities()
        in_terminal = (auth := self._front.capabilities.auth) and auth.terminal
        return {
            "protocolVersion": acp.PROTOCOL_VERSION,
            "agentInfo": {"name": "baton", "title": "Baton", "version": __version__},
            "agentCapabilities": {
                "loadSession": True,
                "promptCapabilities": {"image": True, "embeddedContext": True},
                "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
            },
            "authMethods": [_LOG_IN | ({"type": "terminal", "args": ["--login"]} if in_terminal else {})],
        }

    async def _authenticate(self, _: schema.AuthenticateRequest) -> Json:
        """Does nothing, since an agent keeps its own login and the next prompt shows whether it has one."""
        return {}

    async def _new(self, request: schema.NewSessionRequest) -> Json:
        live = await opening.new_session(self.host, await asyncio.to_thread(_folder, request.cwd))
        return {"sessionId": live.id, **await self._opened(live, request.mcp_servers)}

    def _announce_new(self, result: Json) -> None:
        """Announces a session once its id is sent, since an editor drops updates that come earlier."""
        if live := self.host.sessions.get(result.get("sessionId", "")):
            self._front.announce(live)

    async def _load(self, request: schema.LoadSessionRequest | schema.ResumeSessionRequest) -> Json:
        if not is_stored(request.session_id):
            raise acp.RequestError.session_not_found(request.session_id)
        live, notices = await opening.load(self.host, request.session_id)
        if isinstance(request, schema.LoadSessionRequest):
            await self._front.replay(live, notices)
        result = await self._opened(live, request.mcp_servers or [])
        self._front.announce(live)
        return result

    async def _opened(self, live: LiveSession, servers: list[Any]) -> Json:
        live.part(agents.Agents).servers[:] = [
            each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in servers
        ]
        self._front.choices = await asyncio.to_thread(agents.choices, self.host.settings)
        return {"configOptions": self._front.options(live)}

    async def _list(self, request: schema.ListSessionsRequest) -> Json:
        return {"sessions": await asyncio.to_thread(_sessions_in, request.cwd)}

    async def _close(self, request: schema.CloseSessionRequest) -> Json:
        await opening.close_session(self.host, request.session_id)
        return {}

    async def _prompt(self, request: schema.PromptRequest) -> Json:
        live = self._live(request.session_id)
        self._front.endings.pop(live.id, None)
        try:
            sent = await slash.send(live, *_read_prompt(request))
            if isinstance(sent, ActionResult):
                path = f": {sent.document}" if sent.document else ""
                self._front.say(live, "\n\n".join([*sent.notices, sent.message + path]))
                return {"stopReason": "cancelled" if sent.status == "cancelled" else "end_turn"}
            if isinstance(sent, slash.Choice):
                self._front.say(live, sent.message)
                return {"stopReason": "end_turn"}
            await live.turns.settled()
        except asyncio.CancelledError:
            live.stop()
            raise
        return _response(live, self._front.endings.get(live.id))

    async def _cancel(self, request: schema.CancelNotification) -> Json:
        if request.session_id in self.host.sessions:
            self.host.stop(request.session_id)
        return {}

    async def _set_mode(self, request: schema.SetSessionModeRequest) -> Json:
        await agents.set_option(self._live(request.session_id), "mode", request.mode_id)
        return {}

    async def _set_option(self, request: schema.SetSessionConfigOptionSelectRequest) -> Json:
        live = self._live(request.session_id)
        if request.config_id == "agent":
            await agents.pick(live, request.value)
            await agents.started(live)
        elif request.config_id == "model":
            await agents.set_model(live, request.value)
        else:
            await agents.set_option(live, request.config_id, request.value)
        return {"configOptions": self._front.options(live)}

    def _live(self, session_id: str) -> LiveSession:
        if session_id not in self.host.sessions:
            raise acp.RequestError.session_not_found(session_id)
        return self.host.sessions[session_id]


def _response(live: LiveSession, end: TurnEnd | None) -> Json:
    if end and end.failed:
        offers = [action["prompt"] for action in view.ways_on(live, end) if "prompt" in action]
        raise acp.RequestError(_CODES.get(end.reason, _FAILED), _with_offers(view.ending_text(end), offers))
    return {"stopReason": _STOP_REASONS[end.reason] if end else "cancelled"}


def _with_offers(message: str, commands: list[str]) -> str:
    return f"{message.rstrip('.')}. To go on, send {' or '.join(commands)}" if commands else message


def _sessions_in(name: str | None) -> list[Json]:
    """Returns the Baton sessions of that folder, or with none those of every project. It blocks."""
    if name:
        found = (each for each in list_sessions(_folder(name)) if each.agent == "baton")
        rows = [(each.updated, each.session, name, each.title) for each in found]
    else:
        rows = []
        for path in sessions_folder().glob("*.db"):
            with suppress(BatonError), closing(Store(path, to="peek")) as store:
                if (
                    (file := stored_file(path.stem))
                    and store.last_id()
                    and not unlisted_marker(path.stem).exists()
                ):
                    rows.append(
                        (file.updated, path.stem, store.header.workspace, one_line(mask(store.title()), 80))
                    )
    return [
        {
            "sessionId": key,
            "cwd": cwd,
            "title": title,
            "updatedAt": datetime.fromtimestamp(at, UTC).isoformat(),
        }
        for at, key, cwd, title in sorted(rows, reverse=True)
    ]


def _folder(name: str) -> Path:
    if not (Path(name).is_absolute() and Path(name).is_dir()):
        raise BatonError(f"{name} is not the full path of a folder")
    return Path(name)


def _read_prompt(request: schema.PromptRequest) -> tuple[str, Extras]:
    """Returns the prompt's text and attachments.

    A linked file becomes a mention, which the host attaches if it can.
    """
    pieces, attached, images = [], [], []
    for block in request.prompt:
        match block:
            case schema.TextContent():
                pieces.append(block.text)
            case schema.ImageContent():
                images.append(block.data)
            case schema.ResourceLink():
                pieces.append(f'@"{_mention(block.uri)}"' if block.uri.startswith("file:") else block.uri)
            case schema.EmbeddedResource(resource=schema.TextResourceContents() as resource):
                pieces.append(_mention(resource.uri))
                attached.append(replace(_named(resource.uri), text=resource.text))
            case _:
                raise BatonError("Baton takes text, images and text files in a prompt, and nothing else")
    text = ""
    for piece in pieces:
        text += (" " if text[-1:].strip() and piece[:1].strip() else "") + piece
    return text, Extras(attached, images)


def _named(uri: str) -> Attached:
    if not uri.startswith("file:"):
        return Attached(uri)
    path, lines = url2pathname(urlsplit(uri).path), _LINES.fullmatch(urlsplit(uri).fragment)
    return Attached(path, None, int(lines[1]), int(lines[2] or lines[1])) if lines else Attached(path)


def _mention(uri: str) -> str:
    named = _named(uri)
    return f"{named.path}:{named.first}-{named.last}" if named.first else named.path
