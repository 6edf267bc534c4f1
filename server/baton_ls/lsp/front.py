"""The host's way to the editor: updates, questions, progress and documents."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from weakref import WeakKeyDictionary

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from baton_ls.agent.ports import Answer, Inquiry, Option, Question, Response
from baton_ls.host.chat.view import status_updates, updates_for
from baton_ls.host.events import Changed, ChatEvent, Notice, OnProgress, Stored
from baton_ls.host.host import LiveSession
from baton_ls.host.updates import ChatUpdate
from baton_ls.lsp.editor import LspEditor
from baton_ls.lsp.progress import progress
from baton_ls.lsp.protocol import ASK, REQUEST_PERMISSION, UPDATE


class EditorFront:
    def __init__(self, server: LanguageServer, *, answers: bool) -> None:
        self.server = server
        self.editor = LspEditor(server, answers)
        self._answers = answers
        self._told: WeakKeyDictionary[LiveSession, list[ChatUpdate]] = (
            WeakKeyDictionary()
        )  # its state and meter

    def emit(self, live: LiveSession, event: ChatEvent) -> None:
        updates = updates_for(live, event)
        if isinstance(event, Stored | Changed):
            told, self._told[live] = self._told.get(live, []), status_updates(live)
            updates += [update for update in self._told[live] if update not in told]
        for update in updates:
            self.server.protocol.notify(UPDATE, {"sessionId": live.id, "update": update})

    def progress(self, title: str, cancel: Callable[[], object]) -> AbstractContextManager[OnProgress]:
        return progress(self.server, title, cancel)

    def show(self, path: Path, line: int = 0) -> str:
        """Open a file, without waiting for it. Returns its URI."""
        window = self.server.client_capabilities.window
        if window and window.show_document and window.show_document.support:
            place = types.Range(types.Position(line, 0), types.Position(line, 0)) if line else None
            shown = types.ShowDocumentParams(path.as_uri(), take_focus=True, selection=place)
            self.server.window_show_document(shown)
        return path.as_uri()

    def refresh_lenses(self) -> None:
        workspace = self.server.client_capabilities.workspace
        if workspace and workspace.code_lens and workspace.code_lens.refresh_support:
            self.server.workspace_code_lens_refresh(None)

    def warn(self, text: str) -> None:
        self.server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, text))

    async def ask(self, live: LiveSession, question: Question) -> Answer:
        # Baton's own options are known to clients by their kinds.
        options = {each.id if question.options else each.kind: each for each in question.choices}
        ask = self._ask_baton if self._answers else self._ask_any
        try:
            chosen, reason = await ask(live, question, options)
        except JsonRpcException as error:
            return Answer("unasked", f"the editor could not ask the user: {error.message}")
        return Answer.of(options[chosen], reason) if chosen in options else Answer("refuse", reason)

    async def inquire(self, live: LiveSession, inquiry: Inquiry) -> Response | None:
        try:
            if not self._answers:
                labels = [label for label, _ in inquiry.choices]
                return inquiry.response([await self._show_choices(inquiry.text, inquiry.detail, labels)], "")
            params = {
                "sessionId": live.id,
                "questionId": secrets.token_hex(8),
                "toolCallId": inquiry.call_id,
                "text": inquiry.text,
                "detail": inquiry.detail,
                "choices": [{"label": label, "detail": detail} for label, detail in inquiry.choices],
                "several": inquiry.several,
                "takesText": inquiry.takes_text,
            }
            answer = await self.server.protocol.send_request_async(ASK, params) or {}
        except JsonRpcException:
            self.emit(live, Notice("warning", f"This editor cannot show the question: {inquiry.text}"))
            return None
        return inquiry.response(answer.get("picked") or [], answer.get("text"))

    async def _ask_baton(
        self, live: LiveSession, question: Question, options: dict[str, Option]
    ) -> tuple[str, str]:
        call: dict[str, object] = {
            "toolCallId": question.call_id,
            "title": question.title,
            "kind": question.kind,
            "detail": question.detail,
        }
        if diff := question.diff:
            call["diff"] = {"path": str(diff.path), "oldText": diff.old, "newText": diff.new}
        offered = [{"optionId": key, "name": each.label, "kind": each.kind} for key, each in options.items()]
        params = {
            "sessionId": live.id,
            "questionId": secrets.token_hex(8),
            "toolCall": call,
            "options": offered,
        }
        answer = await self.server.protocol.send_request_async(REQUEST_PERMISSION, params)
        outcome = (answer or {}).get("outcome") or {}
        chosen = outcome.get("optionId", "") if outcome.get("outcome") == "selected" else ""
        return chosen, outcome.get("reason") or ""

    async def _ask_any(
        self, _: LiveSession, question: Question, options: dict[str, Option]
    ) -> tuple[str, str]:
        labels = [each.label for each in options.values()]
        index = await self._show_choices(question.title, question.detail, labels)
        return "" if index is None else list(options)[index], ""

    async def _show_choices(self, title: str, detail: str, labels: list[str]) -> int | None:
        actions = [types.MessageActionItem(each) for each in labels]
        params = types.ShowMessageRequestParams(types.MessageType.Info, f"{title}\n{detail}", actions)
        answer = await self.server.window_show_message_request_async(params)
        return labels.index(answer.title) if answer and answer.title in labels else None
