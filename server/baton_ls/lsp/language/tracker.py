"""The open Markdown documents, each with its latest analysis and diagnostics."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from baton_ls.lsp.language.buffer import Buffer

if TYPE_CHECKING:
    from baton_ls.lsp.language.handoff import Analysis


@dataclass(slots=True)
class _Open:
    buffer: Buffer
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    analysed: tuple[int | None, str] | None = None  # the version and text that `handoff` stands for
    handoff: "Analysis | None" = None
    shown: bool = False  # the editor holds diagnostics of ours
    opening: "asyncio.Task[Analysis | None] | None" = None


class Tracker:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._open: dict[str, _Open] = {}

    def opened(self, item: types.TextDocumentItem) -> None:
        """Stores the buffer. It is no coroutine, since that must be done before the next change is read."""
        workspace = self._server.workspace
        buffer = Buffer(
            item.uri, item.text, item.version, item.language_id, position_codec=workspace.position_codec
        )
        workspace.text_documents[unquote(item.uri)] = buffer
        is_markdown = item.language_id == "markdown" or item.uri.lower().endswith(".md")
        if is_markdown and item.uri.startswith(("file:", "untitled:")):
            document = self._open[unquote(item.uri)] = _Open(buffer)
            document.opening = asyncio.create_task(self.current(item.uri))

    def closed(self, uri: str) -> None:
        if document := self._open.pop(unquote(uri), None):
            self._publish(document, None)

    async def look_again(self) -> None:
        """Files may have come or gone."""
        for uri, document in list(self._open.items()):
            if document.handoff:
                await self._analyse(uri, document, afresh=True)

    async def current(self, uri: str) -> "Analysis | None":
        """Returns the analysis of the document as it stands now, whose diagnostics the editor then has."""
        document = self._open.get(unquote(uri))
        # A cancelled hover must not take the diagnostics with it.
        return await asyncio.shield(self._analyse(unquote(uri), document)) if document else None

    async def _analyse(self, key: str, document: _Open, *, afresh: bool = False) -> "Analysis | None":
        buffer = document.buffer
        # One at a time, so that a burst of keystrokes costs two analyses.
        async with document.lock:
            if afresh:
                document.analysed = document.handoff = None
            while self._open.get(key) is document and document.analysed != (buffer.version, buffer.source):
                state = buffer.version, buffer.source
                document.handoff = await asyncio.to_thread(self._read, buffer.uri, *state, document.handoff)
                document.analysed = state
                if self._open.get(key) is document and state == (buffer.version, buffer.source):
                    self._publish(document, document.handoff)
            return document.handoff

    def _read(
        self, uri: str, version: int | None, text: str, earlier: "Analysis | None"
    ) -> "Analysis | None":
        from baton_ls.lsp.language.handoff import read_handoff  # with the rules: not needed at start-up

        return read_handoff(self._server, uri, version, text, earlier)

    def _publish(self, document: _Open, handoff: "Analysis | None") -> None:
        if handoff or document.shown:
            uri, version = document.buffer.uri, document.buffer.version
            self._server.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(uri, handoff.diagnostics if handoff else [], version)
            )
        document.shown = bool(handoff)
