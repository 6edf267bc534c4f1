"""The requests under `baton/`, each a few lines over the host."""

import asyncio
import gc
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import ParamSpec

from baton_ls.brief.masking import mask
from baton_ls.host import control, files, opening, turns
from baton_ls.host.events import Notice
from baton_ls.host.host import Host
from baton_ls.host.live import LiveSession
from baton_ls.host.work import preload
from baton_ls.lsp import protocol as p
from baton_ls.lsp.commands import Commands
from baton_ls.lsp.front import EditorFront
from baton_ls.lsp.updates import divider, page, status_updates, streamed_updates, updates_for
from baton_ls.session.stored import is_stored
from baton_ls.settings import ModelSettings

Json = dict[str, object]
_P = ParamSpec("_P")
_SLASH = re.compile(r"/(handoff|compact)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)


class Requests:
    def __init__(self, host: Host, front: EditorFront, commands: Commands) -> None:
        self._host, self._front, self._commands = host, front, commands
        self._accepting = asyncio.Lock()  # prompts are stored in the order that they were sent

    async def session_list(self, _: p.NoParams) -> Json:
        await preload("host.listing")
        from baton_ls.host.listing import list_sessions

        found = await asyncio.to_thread(
            lambda: [{**asdict(each), "detail": each.detail} for each in list_sessions(self._host.workspace)]
        )
        return {"sessions": found}

    async def session_new(self, _: p.NoParams) -> p.View:
        return await _view(await opening.new_session(self._host))

    async def session_load(self, params: p.LoadParams) -> p.View:
        host, notices = self._host, list[str]()
        if params.mode == "fork" and is_stored(params.session):
            live = opening.adopt(host, await asyncio.to_thread(opening.fork_session, params.session))
        elif is_stored(params.session) or not opening.names_log(params.session):
            live = await opening.open_session(host, params.session, write=params.mode == "write")
        else:
            session, notices = await asyncio.to_thread(
                opening.import_session, Path(params.session), host.workspace
            )
            live = opening.adopt(host, session)
        if turns.is_cut_short(live):
            notices.append("The last turn did not finish: send a message to go on")
        view = await _view(live)
        told = [*(Notice("info", text) for text in notices), *live.warnings(*live.session.notices)]
        view["updates"] += [update for notice in told for update in updates_for(live, notice)]
        # After the view has been sent, or the client would take the first updates for part of it.
        asyncio.get_running_loop().call_later(0.01, turns.run_queue, live)
        return view

    async def session_history(self, params: p.HistoryParams) -> p.Page:
        return await asyncio.to_thread(page, await self._reader(params), params.before)

    async def session_close(self, params: p.InSession) -> None:
        await opening.close_session(self._host, params.session)
        gc.collect()  # the server hardly ever does this by itself, and a session's facts hang in cycles

    async def session_delete(self, params: p.InSession) -> Json:
        return {"message": await opening.delete_session(self._host, params.session)}

    async def session_prompt(self, params: p.PromptParams) -> Json | p.CommandResult:
        if slash := _SLASH.fullmatch(params.text.strip()):
            focus = slash[2] or ""
            if slash[1].lower() == "handoff":
                return await self._commands.baton_handoff(p.HandoffParams(params.session, focus))
            return await self._commands.baton_compact(p.CompactParams(params.session, focus))
        async with self._accepting:
            live = await self._writer(params)
            attachments = [
                await asyncio.to_thread(
                    files.attachment, live.workspace, each.path, each.text, each.start_line, each.end_line
                )
                for each in params.attachments
            ]
            return {"entry": (await turns.prompt(live, params.text, attachments)).id}

    async def session_cancel(self, params: p.AnySession) -> None:
        if live := self._host.sessions.get(params.session):
            live.stop()
        elif not is_stored(params.session):
            self._host.stop(sessions_too=not params.session)

    async def session_models(self, params: p.AnySession) -> Json:
        settings, live = self._host.settings, self._host.sessions.get(params.session)
        current = (live and live.session.context.model) or settings.model.name
        models = {
            name: settings.chat_model(name)
            for name in (settings.model.name, *settings.models, current)
            if name
        }
        return {
            "models": [
                {"name": name, "detail": _whereabouts(name, model), "current": name == current}
                for name, model in models.items()
            ]
        }

    async def session_set_model(self, params: p.ModelParams) -> Json:
        await turns.set_model(await self._writer(params), params.model)
        return {"message": f"The next turn uses {params.model}"}

    async def session_compactions(self, params: p.InSession) -> Json:
        listed = await asyncio.to_thread(control.compactions, (await self._reader(params)).session)
        return {"compactions": [divider(each) for each in listed]}

    async def session_undo(self, params: p.UndoParams) -> Json:
        return {"message": await control.undo(await self._writer(params), params.entry)}

    async def session_diff(self, params: p.DiffParams) -> Json:
        live = await self._reader(params)
        text = await asyncio.to_thread(control.difference, live.session, params.entry, params.against)
        return await self._show(files.report_file, "compactions.diff", text, live.id)

    async def session_pin(self, params: p.PinParams) -> Json:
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
        await preload("host.documents")
        from baton_ls.host.documents import entry_file

        return await self._show(entry_file, (await self._reader(params)).session, params.entry)

    async def session_export(self, params: p.InSession) -> Json:
        return await self._show(files.export_file, (await self._reader(params)).session)

    async def doctor(self, _: p.NoParams) -> Json:
        await preload("host.doctor")
        from baton_ls.host.doctor import examine

        return await self._show(files.report_file, "doctor.md", (await examine(self._host.settings)).text)

    async def settings_open(self, _: p.NoParams) -> Json:
        return await self._show(files.config_file)

    async def _show(self, write: Callable[_P, Path], *args: _P.args, **kwargs: _P.kwargs) -> Json:
        return {"uri": self._front.show(await asyncio.to_thread(write, *args, **kwargs))}

    async def _reader(self, params: p.InSession) -> LiveSession:
        live = self._host.sessions.get(params.session)
        return live or await opening.open_session(self._host, params.session, write=False)

    async def _writer(self, params: p.InSession) -> LiveSession:
        return await opening.open_session(self._host, params.session)


def _whereabouts(name: str, model: ModelSettings) -> str:
    return mask(f"{'' if model.name == name else model.name} {model.base_url}".strip())


async def _view(live: LiveSession) -> p.View:
    while True:  # until nothing was stored meanwhile, so that the view holds every update sent before it
        last_id = live.session.context.last_id
        newest = await asyncio.to_thread(page, live, last_id + 1)
        if last_id == live.session.context.last_id:
            break
    newest["updates"] += [*streamed_updates(live), *status_updates(live)]
    return {"session": live.id, **newest}
