"""The commands of `workspace/executeCommand`."""

import asyncio
from pathlib import Path

from pygls.uris import to_fs_path

from baton_ls.errors import BatonError
from baton_ls.host.events import Notice
from baton_ls.host.host import Host
from baton_ls.host.opening import adopt
from baton_ls.host.outcome import Outcome
from baton_ls.host.wishes import Wish, compact, hand_off
from baton_ls.host.work import preload
from baton_ls.lsp.front import EditorFront
from baton_ls.lsp.protocol import CommandResult, CompactParams, DocumentParams, HandoffParams


class Commands:
    def __init__(self, host: Host, front: EditorFront) -> None:
        self._host, self._front = host, front

    async def baton_handoff(self, params: HandoffParams) -> CommandResult:
        wish = Wish(
            focus=params.focus,
            budget=params.budget,
            no_model=params.no_model,
            preview=params.preview,
            new_session=params.new_session,
        )
        return self._result(await hand_off(self._host, params.session, wish))

    async def baton_compact(self, params: CompactParams) -> CommandResult:
        wish = Wish(focus=params.focus, preview=params.preview, method=params.method)
        return self._result(await compact(self._host, params.session, wish))

    async def baton_accept(self, params: DocumentParams) -> CommandResult:
        await preload("host.handoffs")
        from baton_ls.host.handoffs import accept

        return self._draft_ended(await accept(self._host, *await self._document(params.uri)))

    async def baton_discard(self, params: DocumentParams) -> CommandResult:
        await preload("host.handoffs")
        from baton_ls.host.handoffs import discard

        return self._draft_ended(await discard(*await self._document(params.uri)))

    async def baton_continue(self, params: DocumentParams) -> CommandResult:
        await preload("host.linking")
        from baton_ls.host.linking import session_from_document

        path, text = await self._document(params.uri)
        live = adopt(
            self._host, await asyncio.to_thread(session_from_document, path, text, self._host.workspace)
        )
        return self._result(Outcome(message=f"Started a session from {path.name}", session=live.id))

    async def _document(self, uri: str) -> tuple[Path, str]:
        """As it stands in the editor, saved or not."""
        from baton_ls.host.documents import read_document

        try:
            name = to_fs_path(uri)
        except ValueError:
            name = None
        if not name:
            raise BatonError(f"{uri} is no file: save the document first")
        text = await self._front.editor.read(Path(name))
        return Path(name), text if text is not None else await asyncio.to_thread(read_document, Path(name))

    def _draft_ended(self, outcome: Outcome) -> CommandResult:
        self._front.refresh_lenses()
        return self._result(outcome)

    def _result(self, outcome: Outcome) -> CommandResult:
        result: CommandResult = {"status": outcome.status, "message": outcome.message}
        if outcome.document:
            result["uri"] = self._front.show(outcome.document)
        if outcome.session:
            result["session"] = outcome.session
        if outcome.tokens:
            result["tokensBefore"], result["tokensAfter"] = outcome.tokens
        live = self._host.sessions.get(outcome.session)
        for text in outcome.notices:
            if live:
                live.emit(Notice("warning", text))
            else:
                self._front.warn(text)
        return result
