"""The agent's view of the editor: unsaved buffers, edits to them, and other servers' diagnostics."""

import asyncio
import os
import re
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from baton_ls.agent.ports import Diagnostic
from baton_ls.errors import BatonError
from baton_ls.lsp.protocol import EDITOR_DIAGNOSTICS, EDITOR_READ, EDITOR_REVERT, EDITOR_SAVE

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # as LSP counts lines; str.splitlines knows more ends


class LspEditor:
    def __init__(self, server: LanguageServer, answers: bool) -> None:
        self._server = server
        self._answers = answers  # whether the client knows the baton/editor requests

    async def read(self, path: Path) -> str | None:
        buffer = await self._buffer(path)
        return buffer[1] if buffer else None

    async def write(self, path: Path, old: str, new: str) -> bool:
        buffer = await self._buffer(path)
        if not buffer or buffer[1] != old:
            raise BatonError(f"{path.name} has changed in the editor since it was read: read it again")
        document = buffer[0]
        change = types.TextDocumentEdit(document, [self._smallest_edit(old, new)])
        params = types.ApplyWorkspaceEditParams(types.WorkspaceEdit(document_changes=[change]), "Baton")
        answer = await self._request(types.WORKSPACE_APPLY_EDIT, params)
        if not answer.applied:
            raise BatonError(
                f"The editor did not apply the edit: {answer.failure_reason or 'no reason given'}"
            )
        if not self._answers:
            return False
        try:
            await self._request(EDITOR_SAVE, {"uri": document.uri})
        except BatonError:
            return False
        return True

    async def revert(self, path: Path, text: str) -> None:
        if await self.read(path) not in (text, None):
            raise BatonError("it has been edited since")
        await self._request(EDITOR_REVERT, {"uri": path.as_uri()})

    async def diagnostics(self, path: Path | None) -> list[Diagnostic] | None:
        if not self._answers:
            return None
        answer = await self._request(EDITOR_DIAGNOSTICS, {"uri": path.as_uri()} if path else {})
        return [
            Diagnostic(
                Path(to_fs_path(each["uri"]) or each["uri"]),
                each["line"],
                each["severity"],
                each["message"],
                each.get("source") or "",
            )
            for each in answer["diagnostics"]
        ]

    async def _buffer(self, path: Path) -> tuple[types.OptionalVersionedTextDocumentIdentifier, str] | None:
        identify = types.OptionalVersionedTextDocumentIdentifier
        if self._answers:
            answer = await self._request(EDITOR_READ, {"uri": path.as_uri()})
            return (identify(path.as_uri(), answer.get("version")), answer["text"]) if answer else None
        synced = list(self._server.workspace.text_documents.values())
        same = await asyncio.to_thread(
            lambda: [each for each in synced if os.path.realpath(each.path) == os.path.realpath(path)]
        )
        return (identify(same[0].uri, same[0].version), same[0].source) if same else None

    def _smallest_edit(self, old: str, new: str) -> types.TextEdit:
        """Returns an edit of only the lines that differ, so that cursors and marks elsewhere stay."""
        before, after = _LINE.findall(old), _LINE.findall(new)
        head = _shared(before, after)
        tail = _shared(before[head:][::-1], after[head:][::-1])

        def start_of(line: int) -> types.Position:
            if line == len(before) and old and old[-1] not in "\r\n":  # there is no such line to start
                return types.Position(
                    line - 1, self._server.workspace.position_codec.client_num_units(before[-1])
                )
            return types.Position(line, 0)

        replaced = types.Range(start_of(head), start_of(len(before) - tail))
        return types.TextEdit(replaced, "".join(after[head : len(after) - tail]))

    async def _request(self, method: str, params: object) -> Any:
        try:
            return await self._server.protocol.send_request_async(method, params)
        except JsonRpcException as error:
            raise BatonError(f"The editor failed at {method}: {error.message}") from error


def _shared(left: list[str], right: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differing, min(len(left), len(right)))
