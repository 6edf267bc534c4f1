"""The language server. It answers `initialize` before the rest of Baton is imported."""

import asyncio
import importlib
import logging
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from cattrs import Converter
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    lsp_method,
)

from baton_ls import __version__
from baton_ls.lsp import language
from baton_ls.lsp.protocol import COMMANDS, REQUESTS

if TYPE_CHECKING:
    from baton_ls.lsp.router import Router


def serve() -> None:
    # While a thread computes, the event loop gets its turn within a millisecond and not five.
    sys.setswitchinterval(0.001)
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    BatonServer().start_io()


def _is_unexpected(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for every refusal, though the client is told and nothing is broken."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


class _Protocol(LanguageServerProtocol):
    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """In the request's own task. pygls would start a second, which `$/cancelRequest` never reaches."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command}")
        return await self.fm.commands[params.command](
            next(iter(params.arguments or []), None), params.work_done_token
        )


def _converter() -> Converter:
    """Leaves Baton's own messages as JSON, where pygls would make named tuples that lose some keys."""
    converter = converters.get_converter()
    for message in (JsonRPCRequestMessage, JsonRPCNotification):
        converter.register_structure_hook(message, lambda data, kind: kind(**{"params": None, **data}))
    converter.register_structure_hook(
        JsonRPCResponseMessage, lambda data, kind: kind(**{"result": None, **data})
    )
    return converter


class BatonServer(LanguageServer):
    def __init__(self) -> None:
        super().__init__("baton", __version__, protocol_cls=_Protocol, converter_factory=_converter)
        self.options: dict[str, Any] = {}
        self._router: Router | None = None
        self._loading = asyncio.Lock()  # it is fair, so requests keep their order

        language.register(self)
        for name in REQUESTS:
            self.feature(name)(self._handler(name))
        for name in COMMANDS:
            self.command(name)(self._handler(name))

        @self.feature(types.INITIALIZE)
        def initialize(params: types.InitializeParams) -> None:
            self.options = params.initialization_options or {}

        @self.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
        def configure(params: types.DidChangeConfigurationParams) -> None:
            if isinstance(params.settings, dict) and "baton" in params.settings:
                self.options = {**self.options, "settings": params.settings["baton"]}
                if self._router:
                    self._router.configure(self.options["settings"])

        @self.feature(types.SHUTDOWN)
        async def shutdown(_: None) -> None:
            if self._router:
                await self._router.host.aclose()

    def _handler(self, name: str) -> Callable[..., Awaitable[object]]:
        async def handle(
            ls: LanguageServer, params: object, token: types.ProgressToken | None = None
        ) -> object:
            async with self._loading:
                if not self._router:
                    module = await asyncio.to_thread(importlib.import_module, "baton_ls.lsp.router")
                    self._router = module.Router(self)
            return await self._router.handle(name, params, token)

        return handle
