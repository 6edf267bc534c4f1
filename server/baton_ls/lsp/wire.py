"""Where pygls departs from the specification, or from what a server that runs for days needs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cattrs import Converter
from lsprotocol import converters, types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidParams,
    JsonRpcInvalidRequest,
    JsonRpcServerNotInitialized,
)
from pygls.io_ import StdoutWriter
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    lsp_method,
)
from pygls.protocol.json_rpc import MsgId, RPCMessage, RPCRequest


class Protocol(LanguageServerProtocol):
    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """Runs the command in the request's task. pygls starts another, which cannot be cancelled."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command}")
        return await self.fm.commands[params.command](
            next(iter(params.arguments or []), None), params.work_done_token
        )

    def structure_message(self, data: dict[str, Any]) -> object:
        """A request with malformed parameters gets an answer, or its client would wait for ever."""
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "id" in data and "method" in data:
                self._refuse(data["id"], error)
            raise

    def handle_message(self, message: RPCMessage) -> None:
        """A request before `initialize` or after `shutdown` gets an error, where pygls would ignore it."""
        if self._shutdown and isinstance(message, RPCRequest):
            self._refuse(message.id, JsonRpcInvalidRequest("The server has shut down"))
        elif not self._workspace and isinstance(message, RPCRequest) and message.method != types.INITIALIZE:
            self._refuse(message.id, JsonRpcServerNotInitialized("Send initialize first"))
        else:
            super().handle_message(message)

    def _refuse(self, request: MsgId, error: JsonRpcException) -> None:
        self._send_response(request, error=error.to_response_error())

    def _execute_handler(self, msg_id: MsgId, handler: Callable[..., Any], *more: Any, **named: Any) -> None:
        """Runs a handler and drops a notification's future, which pygls would keep for every keystroke."""
        super()._execute_handler(msg_id, handler, *more, **named)
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))


class MessageWriter(StdoutWriter):
    """Ignores a closed pipe, so that the end of a turn is still stored after the editor has gone."""

    def write(self, data: bytes) -> None:
        with suppress(OSError, ValueError):
            super().write(data)


def converter() -> Converter:
    """Returns a converter that leaves Baton's messages as JSON. pygls's named tuples lose some keys."""
    made = converters.get_converter()
    for message in (JsonRPCRequestMessage, JsonRPCNotification):
        made.register_structure_hook(message, lambda data, kind: kind(**{"params": None, **data}))
    made.register_structure_hook(JsonRPCResponseMessage, lambda data, kind: kind(**{"result": None, **data}))
    return made
