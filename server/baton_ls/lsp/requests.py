"""The commands and the requests under `baton/`, each a few lines over the host."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import ParamSpec

from pygls.uris import to_fs_path

from baton_ls.agent.tools import tool_specs
from baton_ls.errors import BatonError
from baton_ls.host import control, handoffs, opening, reports, slash, turns, view
from baton_ls.host.attachments import Attached
from baton_ls.host.deleting import delete_session
from baton_ls.host.doctor import examine
from baton_ls.host.documents import entry_file, read_document
from baton_ls.host.events import Notice
from baton_ls.host.handoffs import Options, Outcome
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.importing import session_from_document
from baton_ls.host.listing import list_sessions
from baton_ls.host.updates import Page
from baton_ls.lsp import protocol as p
from baton_ls.lsp.front import EditorFront
from baton_ls.session.entries import Queued

Json = dict[str, object]
_P = ParamSpec("_P")


class Requests:
    def __init__(self, host: Host, front: EditorFront) -> None:
        """It blocks."""
        self._host, self._front = host, front
        tool_specs()  # made once, and slow enough to stall the event loop

    def resume(self, live: LiveSession) -> None:
        turns.run_queue(live)

    async def baton_handoff(self, params: p.HandoffParams) -> p.CommandResult:
        options = asdict(params)
        return self._result(await handoffs.hand_off(self._host, options.pop("session"), Options(**options)))

    async def baton_compact(self, params: p.CompactParams) -> p.CommandResult:
        options = asdict(params)
        return self._result(await handoffs.compact(self._host, options.pop("session"), Options(**options)))

    async def baton_accept(self, params: p.DocumentParams) -> p.CommandResult:
        outcome = await handoffs.accept(self._host, *await self._document(params.uri))
        self._front.refresh_lenses()
        return self._result(outcome)

    async def baton_discard(self, params: p.DocumentParams) -> p.CommandResult:
        outcome = await handoffs.discard(*await self._document(params.uri))
        self._front.refresh_lenses()
        return self._result(outcome)

    async def baton_continue(self, params: p.DocumentParams) -> p.CommandResult:
        path, text = await self._document(params.uri)
        session = await asyncio.to_thread(session_from_document, path, text, self._host.workspace)
        live = self._host.adopt(session)
        return self._result(Outcome(message=f"Started a session from {path.name}", session=live.id))

    async def session_list(self, _: p.AnySession) -> Json:
        found = await asyncio.to_thread(
            lambda: [{**asdict(each), "detail": each.detail} for each in list_sessions(self._host.workspace)]
        )
        return {"sessions": found}

    async def session_history(self, params: p.HistoryParams) -> Page:
        return await asyncio.to_thread(view.page, await self._reader(params), params.before)

    async def session_delete(self, params: p.InSession) -> Json:
        return {"message": await delete_session(self._host, params.session)}

    async def session_prompt(self, params: p.PromptParams) -> Json | p.CommandResult:
        attached = [
            Attached(each.path, each.text, each.start_line, each.end_line) for each in params.attachments
        ]
        match await slash.send(await self._writer(params), params.text, attached, params.images):
            case Queued(id=entry):
                return {"entry": entry}
            case Outcome() as outcome:
                return self._result(outcome)
            case slash.Choice(screen, message):
                return {"status": "done", "message": message, "screen": screen}
            case _:
                return {}

    async def session_withdraw(self, params: p.EntryParams) -> Json:
        return {**view.returned(await turns.withdraw(await self._writer(params), params.entry))}

    async def session_cancel(self, params: p.AnySession) -> None:
        self._host.stop(params.session)

    async def session_models(self, params: p.AnySession) -> Json:
        models = control.models(self._host, self._host.sessions.get(params.session))
        return {"models": [asdict(each) for each in models]}

    async def session_set_model(self, params: p.ModelParams) -> Json:
        return {"message": await control.set_model(await self._writer(params), params.model)}

    async def session_compactions(self, params: p.InSession) -> Json:
        listed = await asyncio.to_thread(control.compactions, (await self._reader(params)).session)
        return {"compactions": [view.divider(each) for each in listed]}

    async def session_undo(self, params: p.UndoParams) -> Json:
        return {"message": await control.undo(await self._writer(params), params.entry)}

    async def session_diff(self, params: p.DiffParams) -> Json:
        live = await self._reader(params)
        text = await asyncio.to_thread(control.difference, live.session, params.entry, params.against)
        return await self._show(reports.report_file, "compactions.diff", text, live.id)

    async def session_pin(self, params: p.TextParams) -> Json:
        return {"message": "Pinned", "entry": (await control.pin(await self._writer(params), params.text)).id}

    async def session_pins(self, params: p.InSession) -> Json:
        pins = (await self._reader(params)).session.context.pins
        return {"pins": [{"entry": pin.id, "text": pin.text} for pin in pins]}

    async def session_unpin(self, params: p.EntryParams) -> Json:
        await control.unpin(await self._writer(params), params.entry)
        return {"message": "Unpinned"}

    async def session_recall(self, params: p.RecallParams) -> Json:
        live = await self._reader(params)
        found = await asyncio.to_thread(control.search, live.session, params.query)
        live.warn_once(*live.session.notices)
        return {
            "hits": [{"entry": each.entry, "label": each.label, "snippet": each.snippet} for each in found]
        }

    async def session_open(self, params: p.EntryParams) -> Json:
        return await self._show(entry_file, (await self._reader(params)).session, params.entry)

    async def session_export(self, params: p.InSession) -> Json:
        return await self._show(reports.export_file, (await self._reader(params)).session)

    async def doctor(self, _: p.NoParams) -> Json:
        return await self._show(reports.report_file, "doctor.md", (await examine(self._host.settings)).text)

    async def settings_open(self, _: p.NoParams) -> Json:
        return await self._show(reports.config_file)

    async def _show(self, write: Callable[_P, Path], *args: _P.args, **kwargs: _P.kwargs) -> Json:
        return {"uri": self._front.show(await asyncio.to_thread(write, *args, **kwargs))}

    async def _reader(self, params: p.InSession) -> LiveSession:
        return await opening.session_to_read(self._host, params.session)

    async def _writer(self, params: p.InSession) -> LiveSession:
        return await opening.open_session(self._host, params.session)

    async def _document(self, uri: str) -> tuple[Path, str]:
        """As it stands in the editor, saved or not."""
        try:
            name = to_fs_path(uri)
        except ValueError:
            name = None
        if not name:
            raise BatonError(f"{uri} is no file: save the document first")
        text = await self._front.editor.read(Path(name))
        return Path(name), text if text is not None else await asyncio.to_thread(read_document, Path(name))

    def _result(self, outcome: Outcome) -> p.CommandResult:
        result: p.CommandResult = {"status": outcome.status, "message": outcome.message}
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
