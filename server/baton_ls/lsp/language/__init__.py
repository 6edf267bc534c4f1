"""Language features on handoff documents, and on no other Markdown."""

import asyncio
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from baton_ls.errors import BatonError
from baton_ls.lsp.language.tracker import Tracker

# Each request, and the method of `Handoff` that answers it.
_REQUESTS = {
    types.TEXT_DOCUMENT_CODE_ACTION: "code_actions",
    types.TEXT_DOCUMENT_CODE_LENS: "code_lenses",
    types.TEXT_DOCUMENT_DEFINITION: "definition",
    types.TEXT_DOCUMENT_DOCUMENT_LINK: "links",
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: "outline",
    types.TEXT_DOCUMENT_HOVER: "hover",
}


def register(server: LanguageServer) -> None:
    tracker = Tracker(server)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        tracker.opened(params.text_document)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    async def did_change(params: types.DidChangeTextDocumentParams) -> None:
        await tracker.current(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    async def did_save(_: types.DidSaveTextDocumentParams) -> None:
        await tracker.look_again()

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        tracker.closed(params.text_document.uri)

    for request, method in _REQUESTS.items():
        _answer(server, tracker, request, method)


def _answer(server: LanguageServer, tracker: Tracker, request: str, method: str) -> None:
    quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])

    @server.feature(request, quick_fixes if request == types.TEXT_DOCUMENT_CODE_ACTION else None)
    async def answer(params: Any) -> object:
        handoff = await tracker.current(params.text_document.uri)
        try:
            return await asyncio.to_thread(getattr(handoff, method), params) if handoff else None
        except BatonError as error:  # editors hide a failed hover or jump, or show it as a crash
            server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, str(error)))
            return None
