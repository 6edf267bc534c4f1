"""The language server. It answers `initialize` before the rest of Baton is imported."""

import asyncio
import gc
import logging
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdinAsyncReader, run_async
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from baton_ls import __version__
from baton_ls.lsp import language, wire
from baton_ls.lsp.protocol import COMMANDS, EDITOR_SAVED, REQUESTS
from baton_ls.signals import run_stoppable

if TYPE_CHECKING:
    from baton_ls.lsp.router import Router


def serve() -> None:
    # While a thread computes, the event loop gets its turn within a millisecond and not five.
    sys.setswitchinterval(0.001)
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    run_stoppable(BatonServer().run())


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Filters out the traceback that pygls logs for each refusal, since nothing is broken."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


def _router_class() -> "type[Router]":
    from baton_ls.lsp.router import Router

    return Router


def _note_save(uri: str) -> None:
    from baton_ls.host.turn.recording import note_save

    if path := to_fs_path(uri):
        note_save(path)


def collect_in_small_steps() -> None:
    """A collection stops the event loop, so keep each short, and skip what the imports have made."""
    gc.freeze()
    gc.set_threshold(10_000, 1, 2000)


class BatonServer(LanguageServer):
    def __init__(self) -> None:
        super().__init__("baton", __version__, protocol_cls=wire.Protocol, converter_factory=wire.converter)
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
            if isinstance(params.initialization_options, dict):
                self.options = params.initialization_options

        @self.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
        def configure(params: types.DidChangeConfigurationParams) -> None:
            if isinstance(params.settings, dict) and "baton" in params.settings:
                self.options = {**self.options, "settings": params.settings["baton"]}
                if self._router:
                    self._router.configure(self.options["settings"])

        @self.feature(EDITOR_SAVED)
        async def saved(params: dict[str, str]) -> None:
            await asyncio.to_thread(_note_save, params["uri"])

        @self.feature(types.SHUTDOWN)
        async def shutdown(_: None) -> None:
            await self.close_sessions()

    async def run(self) -> None:
        """Serves the editor. However it leaves, work is stopped and recorded as `shutdown` would have it."""
        self.protocol.set_writer(wire.MessageWriter(sys.stdout.buffer))
        asyncio.get_running_loop().call_later(1, collect_in_small_steps)  # if no request comes sooner
        try:
            reader = StdinAsyncReader(sys.stdin.buffer, self.thread_pool)
            await run_async(threading.Event(), reader, self.protocol)
        finally:
            await self.close_sessions()

    async def close_sessions(self) -> None:
        if self._router:
            await self._router.host.aclose()

    def _handler(self, name: str) -> Callable[..., Awaitable[object]]:
        async def handle(
            ls: LanguageServer, params: object, token: types.ProgressToken | None = None
        ) -> object:
            async with self._loading:
                if not self._router:
                    self._router = (await asyncio.to_thread(_router_class))(self, self.options)
                    collect_in_small_steps()
            return await self._router.handle(name, params, token)

        return handle
