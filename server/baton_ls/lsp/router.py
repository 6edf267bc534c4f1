"""From a message's name and JSON to its handler, and from a failure to a JSON-RPC error."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from lsprotocol import types
from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel, to_snake
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.uris import to_fs_path

from baton_ls.brief.masking import mask
from baton_ls.errors import BatonError
from baton_ls.host.events import Changed
from baton_ls.host.host import Host
from baton_ls.host.work import finish
from baton_ls.lsp.commands import Commands
from baton_ls.lsp.front import EditorFront
from baton_ls.lsp.progress import offered_token
from baton_ls.lsp.protocol import COMMANDS, REQUESTS, SESSION_BUSY
from baton_ls.lsp.requests import Requests
from baton_ls.session.stored import SessionBusyError
from baton_ls.text import well_formed

if TYPE_CHECKING:
    from baton_ls.lsp.server import BatonServer

_WITHOUT_SETTINGS = ("baton/session/cancel", "baton/session/close", "baton/settings/open")
# These may wait for a model. Any other is carried out, since "cancelled" must mean that nothing has changed.
_CANCELLABLE = ("baton.handoff", "baton.compact", "baton/session/prompt", "baton/doctor")
_MAX_INTEGER = 2**53  # as JSON is commonly read


class Router:
    def __init__(self, server: "BatonServer") -> None:
        self._front = front = EditorFront(server, answers=bool(server.options.get("editor")))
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
            if name not in _WITHOUT_SETTINGS:
                self.host.refresh_settings()
            return await (handler(params) if name in _CANCELLABLE else finish(handler(params)))
        except (BatonError, OSError) as error:
            code = SESSION_BUSY if isinstance(error, SessionBusyError) else types.LSPErrorCodes.RequestFailed
            raise JsonRpcException(mask(str(error)), int(code)) from None

    def configure(self, settings: object) -> None:
        self.host.override_settings(settings)
        try:
            self.host.refresh_settings()
        except BatonError as error:
            self._front.warn(mask(str(error)))
            return
        for live in self.host.sessions.values():
            live.emit(Changed())


def _checked(name: str, raw: object) -> object:
    # Lua sends an empty table as a list, and editors send null for a field that was left out.
    try:
        params = _adapter((COMMANDS | REQUESTS)[name]).validate_python(_plain(raw or {}))
    except RecursionError:
        raise JsonRpcInvalidParams(f"{name}: the argument is nested too deeply") from None
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(to_camel(str(part)) for part in first["loc"]) or "the argument"
        raise JsonRpcInvalidParams(f"{name}: {field}: {first['msg']}") from None
    for field, value in vars(params).items():
        if isinstance(value, int) and abs(value) > _MAX_INTEGER:
            raise JsonRpcInvalidParams(f"{name}: {to_camel(field)}: the number is too large")
        if field in ("session", "uri") and "\0" in unquote(value):
            raise JsonRpcInvalidParams(f"{name}: {field}: no file's name has a NUL character")
    return params


def _plain(value: object) -> object:
    """With snake_case keys, and text that UTF-8 can carry."""
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {to_snake(well_formed(key)): _plain(each) for key, each in value.items() if each is not None}
    return well_formed(value) if isinstance(value, str) else value


@functools.cache
def _adapter(kind: type) -> TypeAdapter[object]:
    return TypeAdapter(kind)


def _workspace(server: "BatonServer") -> Path:
    first = next(iter(server.workspace.folders), None) or server.workspace.root_uri
    return Path((first and to_fs_path(first)) or Path.cwd())
