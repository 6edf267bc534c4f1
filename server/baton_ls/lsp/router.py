"""From a message's name and JSON to its handler, and from a failure to a JSON-RPC error."""

import asyncio
import gc
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from baton_ls.brief.masking import mask
from baton_ls.codec import Codec, MismatchError, to_camel, to_snake
from baton_ls.errors import BatonError, StoppedError
from baton_ls.host.chat.view import view
from baton_ls.host.events import Changed
from baton_ls.host.host import Host
from baton_ls.host.sessions import opening
from baton_ls.host.updates import View, actions_for
from baton_ls.lsp import protocol as p
from baton_ls.lsp.front import EditorFront
from baton_ls.lsp.progress import offered_token
from baton_ls.session.stored import SessionBusyError
from baton_ls.text import well_formed
from baton_ls.waiting import finish

if TYPE_CHECKING:
    from baton_ls.lsp.requests import Requests

_WITHOUT_SETTINGS = ("baton/session/cancel", "baton/session/close", "baton/settings/open")
# These may wait for a model. Any other is carried out, since "cancelled" must mean that nothing has changed.
_CANCELLABLE = (
    "baton.handoff",
    "baton.compact",
    "baton/session/prompt",
    "baton/doctor",
    "baton/models/served",
)
_FAILED = int(types.LSPErrorCodes.RequestFailed)
_CODES = {SessionBusyError: p.SESSION_BUSY, StoppedError: int(types.LSPErrorCodes.RequestCancelled)}
_CODECS = {name: Codec[object](kind) for name, kind in (p.COMMANDS | p.REQUESTS).items()}
_MAX_INTEGER = 2**53  # as JSON is commonly read


class Router:
    """It opens sessions itself, so that a first view need not wait until the rest of Baton is imported."""

    def __init__(self, server: LanguageServer, options: dict[str, Any]) -> None:
        self._front = EditorFront(server, answers=bool(options.get("editor")))
        self.host = Host(_workspace(server), self._front, options.get("settings"))
        self._requests: Requests | None = None
        self._loading = asyncio.Lock()  # it is fair, so requests keep their order
        self._background: set[asyncio.Task[None]] = set()

    async def handle(self, name: str, raw: object, token: types.ProgressToken | None) -> object:
        method = handler_name(name)
        params = _checked(name, raw)
        async with self._loading:
            handler = getattr(self if hasattr(self, method) else await self._rest(), method)
        offered_token.set(raw.get("workDoneToken", token) if isinstance(raw, dict) else token)
        try:
            if name not in _WITHOUT_SETTINGS:
                self.host.refresh_settings()
            return await (handler(params) if name in _CANCELLABLE else finish(handler(params)))
        except (BatonError, OSError) as error:
            code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), _FAILED)
            actions = actions_for(error) if isinstance(error, BatonError) else []
            raise JsonRpcException(
                mask(str(error)), code, {"actions": actions} if actions else None
            ) from None

    def configure(self, settings: object) -> None:
        self.host.override_settings(settings)
        try:
            self.host.refresh_settings()
        except BatonError as error:
            self._front.warn(mask(str(error)))
            return
        for live in self.host.sessions.values():
            live.emit(Changed())

    async def session_new(self, params: p.NewParams) -> View:
        live = await opening.new_session(self.host, Path(params.workspace) if params.workspace else None)
        return self._opened(await view(live))

    async def session_load(self, params: p.LoadParams) -> View:
        live, notices = await opening.load(self.host, params.session, params.mode)
        return self._opened(await view(live, notices))

    async def session_close(self, params: p.InSession) -> None:
        await opening.close_session(self.host, params.session)
        gc.collect()  # the server hardly ever does this by itself, and a session's facts hang in cycles

    def _opened(self, shown: View) -> View:
        async def warm_up() -> None:
            await asyncio.sleep(0.01)  # the view is sent first
            async with self._loading:
                await self._rest()

        self._background.add(task := asyncio.create_task(warm_up()))
        task.add_done_callback(self._background.discard)
        return shown

    async def _rest(self) -> "Requests":
        """Returns the other handlers. The first view starts their import, so it is usually over by now."""
        if not self._requests:
            self._requests = await asyncio.to_thread(self._import_the_rest)
        return self._requests

    def _import_the_rest(self) -> "Requests":
        from baton_ls.lsp.requests import Requests

        gc.freeze()  # no collection need look at what the imports have made
        return Requests(self.host, self._front)


def handler_name(message: str) -> str:
    """Maps baton/session/setModel to session_set_model, and baton.handoff to baton_handoff."""
    return to_snake(message.removeprefix("baton/")).replace("/", "_").replace(".", "_")


def _checked(name: str, raw: object) -> object:
    # Lua sends an empty table as a list, and editors send null for a field that was left out.
    try:
        params = _CODECS[name].from_plain(_plain(raw or {}))
    except RecursionError:
        raise JsonRpcInvalidParams(f"{name}: the argument is nested too deeply") from None
    except MismatchError as error:
        raise JsonRpcInvalidParams(f"{name}: {error.path or 'the argument'}: {error.problem}") from None
    for field, value in vars(params).items():
        if isinstance(value, int) and abs(value) > _MAX_INTEGER:
            raise JsonRpcInvalidParams(f"{name}: {to_camel(field)}: the number is too large")
        if field in ("session", "uri", "path", "workspace") and "\0" in unquote(value):
            raise JsonRpcInvalidParams(f"{name}: {field}: no file's name has a NUL character")
    return params


def _plain(value: object) -> object:
    """Returns the JSON value with snake_case keys, no nulls, and only text that UTF-8 can carry."""
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {to_snake(well_formed(key)): _plain(each) for key, each in value.items() if each is not None}
    return well_formed(value) if isinstance(value, str) else value


def _workspace(server: LanguageServer) -> Path:
    first = next(iter(server.workspace.folders), None) or server.workspace.root_uri
    return Path((first and to_fs_path(first)) or Path.cwd())
