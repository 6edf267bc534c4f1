"""The commands and the requests under `baton/`, each a few lines over the host."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import ParamSpec

from pygls.uris import to_fs_path

from baton_ls.agent.ports import Diff
from baton_ls.agent.tools import tool_specs
from baton_ls.errors import BatonError
from baton_ls.host.chat import slash, view
from baton_ls.host.chat.attachments import Attached, Extras
from baton_ls.host.chat.completion import complete
from baton_ls.host.documents.saved import entry_file, read_document
from baton_ls.host.events import Notice
from baton_ls.host.handoff import handoffs
from baton_ls.host.handoff.continuing import session_from_document
from baton_ls.host.handoff.handoffs import ActionResult, Options
from baton_ls.host.handoff.launching import ways_on
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions import control, opening, recalling
from baton_ls.host.sessions.compactions import compactions, difference
from baton_ls.host.sessions.deleting import delete_session, require_unneeded
from baton_ls.host.setup import plugins, reports
from baton_ls.host.setup.doctor import examine
from baton_ls.host.turn import agents, rewind
from baton_ls.host.turn.briefings import LiveThread
from baton_ls.host.updates import Page
from baton_ls.lsp import protocol as p
from baton_ls.lsp.front import EditorFront
from baton_ls.providers.catalog import served_models
from baton_ls.recall.entries import cited_in
from baton_ls.recall.hits import match_in
from baton_ls.recall.listing import list_sessions
from baton_ls.session.entries import AgentChange, Briefing, Queued
from baton_ls.settings import parse_settings
from baton_ls.text import one_line

_Result = dict[str, object]
_P = ParamSpec("_P")


class Requests:
    def __init__(self, host: Host, front: EditorFront) -> None:
        """It blocks."""
        self._host, self._front = host, front
        tool_specs()  # made once, and slow enough to stall the event loop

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
        return self._result(ActionResult(message=f"Started a session from {path.name}", session=live.id))

    async def session_list(self, params: p.AnySession) -> _Result:
        def listed() -> _Result:
            found = list_sessions(self._host.workspace, params.session)
            return {"sessions": [each.as_json() for each in found]}

        return await asyncio.to_thread(listed)

    async def session_history(self, params: p.HistoryParams) -> Page:
        return await asyncio.to_thread(view.page, await self._reader(params), params.before)

    async def session_delete(self, params: p.DeleteParams) -> _Result:
        if params.dry_run:
            await asyncio.to_thread(require_unneeded, params.session)
            return {"message": "No later session needs it"}
        return {"message": await delete_session(self._host, params.session)}

    async def session_prompt(self, params: p.PromptParams) -> _Result | p.CommandResult:
        attached = [
            Attached(each.path, each.text, each.start_line, each.end_line) for each in params.attachments
        ]
        match await slash.send(
            await self._writer(params), params.text, Extras(attached, params.images, params.rewords)
        ):
            case Queued(id=entry):
                return {"entry": entry}
            case ActionResult() as outcome:
                return self._result(outcome)
            case slash.Choice(screen, message, query):
                return {"status": "done", "message": message, "screen": screen, "query": query}
            case _:
                return {}

    async def session_withdraw(self, params: p.EntryParams) -> _Result:
        return {**view.returned(await (await self._writer(params)).turns.withdraw(params.entry))}

    async def session_cancel(self, params: p.AnySession) -> None:
        self._host.stop(params.session)

    async def session_models(self, params: p.AnySession) -> _Result:
        models = await agents.models(self._host, self._host.sessions.get(params.session))
        return {"models": [asdict(each) for each in models]}

    async def session_set_model(self, params: p.ModelParams) -> _Result:
        return {"message": await agents.set_model(await self._writer(params), params.model)}

    async def session_modes(self, params: p.InSession) -> _Result:
        return {"modes": [asdict(each) for each in await agents.values(await self._writer(params), "mode")]}

    async def session_set_mode(self, params: p.ModeParams) -> _Result:
        return {"message": await agents.set_option(await self._writer(params), "mode", params.mode)}

    async def session_agents(self, params: p.AnySession) -> _Result:
        live = self._host.sessions.get(params.session)
        current = live.agent if live else ""
        listed = await asyncio.to_thread(agents.choices, self._host.settings)
        return {
            "agents": [asdict(each) | {"current": each.ready and each.name == current} for each in listed]
        }

    async def session_preview_agent(self, params: p.AgentParams) -> _Result:
        return {"uri": self._front.show(await agents.briefing_file(await self._reader(params), params.agent))}

    async def session_set_agent(self, params: p.AgentParams) -> _Result:
        return {"message": await agents.pick(await self._writer(params), params.agent)}

    async def session_compactions(self, params: p.InSession) -> _Result:
        listed = await asyncio.to_thread(compactions, (await self._reader(params)).session)
        details = (" · ".join(filter(None, [f"#{n}", each.when])) for n, each in enumerate(listed, 1))
        return {"compactions": [{**view.divider(each), "detail": next(details)} for each in listed]}

    async def session_undo(self, params: p.UndoParams) -> _Result:
        return {"message": await control.undo(await self._writer(params), params.entry)}

    async def session_diff(self, params: p.DiffParams) -> _Result:
        live = await self._reader(params)
        text = await asyncio.to_thread(difference, live.session, params.entry, params.against)
        return await self._show(reports.report_file, "compactions.diff", text, live.id)

    async def session_complete(self, params: p.TextParams) -> _Result:
        replaced, items = await complete(await self._reader(params), params.text)
        return {"replace": replaced, "items": [asdict(each) for each in items]}

    async def session_grants(self, params: p.InSession) -> _Result:
        grants = control.grants((await self._reader(params)).session)
        return {"grants": [{"entry": entry, "label": label} for entry, label in grants]}

    async def session_revoke(self, params: p.EntryParams) -> _Result:
        return {"message": await control.revoke(await self._writer(params), params.entry)}

    async def session_file_diff(self, params: p.FileDiffParams) -> _Result:
        return _sides(await rewind.turn_diff(await self._reader(params), params.entry, params.path))

    async def session_prompts(self, params: p.InSession) -> _Result:
        prompts = reversed(await asyncio.to_thread(rewind.prompts, await self._reader(params)))
        return {"prompts": [{"entry": e.id, "text": one_line(e.text, 200), "time": e.time} for e in prompts]}

    async def session_rewind(self, params: p.RewindParams) -> _Result:
        live = await self._writer(params)
        choice = rewind.RewindChoice(
            params.entry, params.files, params.conversation, params.undo, params.overwrite
        )
        plan = await (
            rewind.preview(live, choice) if params.preview else rewind.apply(live, choice, params.plan)
        )
        prompt = {"entry": plan.prompt.id, "text": plan.prompt.text, "attachments": view.labels(plan.prompt)}
        return {
            "message": plan.text.partition("\n")[0],
            "text": plan.text,
            "plan": plan.digest,
            "redo": plan.is_redo,
            "turns": plan.turns,
            "dropped": [{"entry": each.id, "text": one_line(each.text, 200)} for each in plan.dropped],
            "prompt": prompt if plan.conversation and not plan.undoes else None,
            "changes": [{"path": c.path, "action": c.action, "conflict": c.conflict} for c in plan.changes],
            "unrestorable": [{"path": path, "reason": reason} for path, reason in plan.unrestorable],
        }

    async def session_rewind_diff(self, params: p.RewindDiffParams) -> _Result:
        choice = rewind.RewindChoice(params.entry, undo=params.undo)
        return _sides(await rewind.diff(await self._writer(params), choice, params.path))

    async def session_pin(self, params: p.TextParams) -> _Result:
        return {"message": "Pinned", "entry": (await control.pin(await self._writer(params), params.text)).id}

    async def session_pins(self, params: p.InSession) -> _Result:
        pins = (await self._reader(params)).session.context.pins
        return {"pins": [{"entry": pin.id, "text": pin.text} for pin in pins]}

    async def session_unpin(self, params: p.EntryParams) -> _Result:
        await control.unpin(await self._writer(params), params.entry)
        return {"message": "Unpinned"}

    async def session_recall(self, params: p.RecallParams) -> _Result:
        found = await recalling.recall(self._host, params.query, params.path, params.session)
        hits = [each.as_json(params.query) for each in found.hits]
        return {"hits": hits, "notices": found.remarks, "waiting": found.waiting}

    async def session_open_hit(self, params: p.HitParams) -> _Result:
        hit = params.id, params.text, params.query
        place = await asyncio.to_thread(recalling.hit_file, self._host.workspace, *hit)
        return {"uri": self._front.show(*place)}

    async def session_open(self, params: p.OpenParams) -> _Result:
        live = await self._reader(params)
        thread = live.part(LiveThread)
        await asyncio.to_thread(thread.history)
        live.warn_once(*thread.notices)
        log, _ = await asyncio.to_thread(cited_in, thread, params.entry)
        if isinstance(await asyncio.to_thread(log.entry, params.entry), AgentChange | Briefing):
            path = await agents.briefing_file(live, entry_id=params.entry)
        else:
            path = await asyncio.to_thread(entry_file, log, params.entry)
        line = await asyncio.to_thread(_line_of, params.query, path) if params.query else 0
        return {"uri": self._front.show(path, line)}

    async def session_export(self, params: p.ExportParams) -> _Result:
        live = await self._reader(params)
        return await self._show(reports.export_file, live.session, params.path, params.overwrite)

    async def launch(self, params: p.DocumentParams) -> _Result:
        return asdict(
            await asyncio.to_thread(ways_on, *await self._document(params.uri), self._host.workspace)
        )

    async def plugins_list(self, _: p.NoParams) -> _Result:
        return {"plugins": [asdict(each) for each in await asyncio.to_thread(plugins.plugins)]}

    async def plugins_install(self, params: p.InstallParams) -> _Result:
        changes = await asyncio.to_thread(plugins.install, params.agents, dry_run=params.dry_run)
        return {"changes": [asdict(each) for each in changes]}

    async def plugins_uninstall(self, params: p.InstallParams) -> _Result:
        changes = await asyncio.to_thread(plugins.uninstall, params.agents, dry_run=params.dry_run)
        return {"changes": [asdict(each) for each in changes]}

    async def models_served(self, params: p.ServerParams) -> _Result:
        given = parse_settings({"model": params.model}, "the request").model
        served = await served_models(given if params.model else self._host.settings.model)
        return {
            "models": [
                {"name": each.name, "detail": f"retires {each.retires}" if each.retires else ""}
                for each in served
                if not each.retired
            ]
        }

    async def doctor(self, _: p.NoParams) -> _Result:
        return await self._show(reports.report_file, "doctor.md", (await examine(self._host.settings)).text)

    async def settings_open(self, _: p.NoParams) -> _Result:
        return await self._show(reports.config_file)

    async def _show(self, write: Callable[_P, Path], *args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return {"uri": self._front.show(await asyncio.to_thread(write, *args, **kwargs))}

    async def _reader(self, params: p.InSession) -> LiveSession:
        return await opening.session_to_read(self._host, params.session)

    async def _writer(self, params: p.InSession) -> LiveSession:
        return await opening.open_session(self._host, params.session)

    async def _document(self, uri: str) -> tuple[Path, str]:
        """Returns a document's path, and its text as it stands in the editor, saved or not."""
        try:
            name = to_fs_path(uri)
        except ValueError:
            name = None
        if not name:
            raise BatonError(f"{uri} is no file: save the document first")
        text = await self._front.editor.read(Path(name))
        return Path(name), text if text is not None else await asyncio.to_thread(read_document, Path(name))

    def _result(self, outcome: ActionResult) -> p.CommandResult:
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


def _sides(diff: Diff) -> _Result:
    return {"path": str(diff.path), "oldText": diff.old, "newText": diff.new}


def _line_of(query: str, path: Path) -> int:
    text = path.read_text(encoding="utf-8")
    return text.count("\n", 0, match_in(text, query))
