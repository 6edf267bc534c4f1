"""From a message's name and JSON to its handler, and from a failure to a JSON-RPC error."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel, to_snake
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.uris import to_fs_path

from baton_ls.brief.masking import mask
from baton_ls.errors import BatonError
from baton_ls.host.events import Changed
from baton_ls.host.host import Host
from baton_ls.lsp.commands import Commands
from baton_ls.lsp.front import EditorFront
from baton_ls.lsp.progress import offered_token
from baton_ls.lsp.protocol import COMMANDS, REQUESTS, SESSION_BUSY
from baton_ls.lsp.requests import Requests
from baton_ls.session.stored import SessionBusyError

if TYPE_CHECKING:
    from baton_ls.lsp.server import BatonServer


class Router:
    def __init__(self, server: "BatonServer") -> None:
        front = EditorFront(server, answers=bool(server.options.get("editor")))
        self.host = Host(_workspace(server), front, server.options.get("settings"))
        self._commands = Commands(self.host, front)
        self._requests = Requests(self.host, front, self._commands)

    async def handle(self, name: str, raw: object, token: types.ProgressToken | None) -> object:
        # baton/session/setModel is Requests.session_set_model, and baton.handoff is Commands.baton_handoff.
        if name in COMMANDS:
            handler = getattr(self._commands, name.replace(".", "_"))
        else:
            handler = getattr(self._requests, to_snake(name.removeprefix("baton/")).replace("/", "_"))
        params = _checked(name, raw)
        offered_token.set(token)
        try:
            # These two must work while the settings are broken.
            if name not in ("baton/session/cancel", "baton/settings/open"):
                self.host.refresh_settings()
            return await handler(params)
        except BatonError as error:
            code = SESSION_BUSY if isinstance(error, SessionBusyError) else types.LSPErrorCodes.RequestFailed
            raise JsonRpcException(mask(str(error)), int(code)) from None

    def configure(self, settings: dict[str, Any] | None) -> None:
        self.host.override_settings(settings)
        self.host.refresh_settings()
        for live in self.host.sessions.values():
            live.emit(Changed())


def _checked(name: str, raw: object) -> object:
    # Lua sends an empty table as a list, and editors send null for a field that was left out.
    given = raw or {}
    if isinstance(given, dict):
        given = _snake_keys(given)
    try:
        return _adapter((COMMANDS | REQUESTS)[name]).validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(to_camel(str(part)) for part in first["loc"]) or "the argument"
        raise JsonRpcInvalidParams(f"{name}: {field}: {first['msg']}") from None


def _snake_keys(value: object) -> object:
    if isinstance(value, list):
        return [_snake_keys(each) for each in value]
    if isinstance(value, dict):
        return {to_snake(key): _snake_keys(each) for key, each in value.items() if each is not None}
    return value


@functools.cache
def _adapter(kind: type) -> TypeAdapter[object]:
    return TypeAdapter(kind)


def _workspace(server: "BatonServer") -> Path:
    first = next(iter(server.workspace.folders), None) or server.workspace.root_uri
    return Path((first and to_fs_path(first)) or Path.cwd())
