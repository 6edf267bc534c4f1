"""Answering a hosted agent: its permission questions, and its reads and writes through the editor."""

import asyncio
import json
import secrets
from collections.abc import Coroutine
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import acp
from acp import schema
from acp.utils import validate_model
from pydantic import BaseModel

from baton_ls.agent.approvals import Approvals, Need, ReadAccess, RunCommand, WriteAccess
from baton_ls.agent.describe import describe
from baton_ls.agent.hosted.calls import CallReport, ReportedCall, call_report
from baton_ls.agent.hosted.forms import fill_in, questions_in
from baton_ls.agent.hosted.quirks import PLANS, freedom
from baton_ls.agent.hosted.recorder import Recorder
from baton_ls.agent.hosted.remote import REFUSALS
from baton_ls.agent.ports import Answer, Diff, Option, Question
from baton_ls.agent.runner import Turn
from baton_ls.agent.textfiles import TextFiles, for_showing, unified
from baton_ls.agent.visible import visible
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.session.actions import action_of, text_of
from baton_ls.session.entries import ToolCall

_T = TypeVar("_T")
CANCELLED = REFUSALS["session/request_permission"]
_KINDS = {"once": "allow_once", "always": "allow_always", "refuse": "reject_once", "unasked": "reject_once"}


class TurnClient:
    """The client of an agent's session during one turn. Making one blocks."""

    def __init__(self, turn: Turn, recorder: Recorder) -> None:
        self.reasons: list[str] = []  # given with refusals; the protocol's answer has no place for one
        self._turn, self._recorder = turn, recorder
        self._files = TextFiles(turn.workspace, turn.editor)
        root, settings = self._files.root, turn.settings.approvals
        self._approvals = Approvals(turn.session, root, settings, turn.ask)
        # Whether to edit in the workspace is the agent's own question, which it has settled by then.
        lenient = replace(settings, accept_edits=True)
        self._file_approvals = Approvals(turn.session, root, lenient, turn.ask)
        self._allowed: set[tuple[str, Path]] = set()  # the reads and writes that answers still cover
        self._served: dict[Path, int] = {}  # a hash of each file's text as the agent read it
        self._one_at_a_time = asyncio.Lock()
        self._questions: set[asyncio.Task[Any]] = set()

    async def update(self, update: BaseModel) -> None:
        await self._recorder.update(update)

    async def answer(self, method: str, params: Json) -> Json:
        match method:
            case "session/request_permission":
                named = params | {"toolCall": {"toolCallId": ""}}  # the call is taken for what is valid in it
                options = validate_model(named, schema.RequestPermissionRequest).options
                return await self._permission(call_report(dict(params["toolCall"])), options)
            case "elicitation/create":
                return await self._form(params)
            case "fs/read_text_file":
                return await self._read(validate_model(params, schema.ReadTextFileRequest))
            case "fs/write_text_file":
                return await self._write(validate_model(params, schema.WriteTextFileRequest))
        raise acp.RequestError.method_not_found(method)

    def withdraw_questions(self) -> None:
        for question in self._questions:
            question.cancel()

    async def _unless_withdrawn(self, asking: Coroutine[Any, Any, _T]) -> _T | None:
        self._questions.add(question := asyncio.create_task(asking))
        if self._recorder.is_stopping:
            question.cancel()
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            self._questions.discard(question)
        return None if question.cancelled() else question.result()

    async def _form(self, form: Json) -> Json:
        """Asks a form's questions, and stores the answers with the call that asked or a new one."""
        call_id = text_of(form, "toolCallId") or f"ask_{secrets.token_hex(6)}"
        is_reported = any(each.reported.id == call_id for each in self._recorder.open_calls)
        asked = {
            "name": "ask",
            "rawInput": {"questions": [{"question": each} for each in questions_in(form)]},
        }
        call = await self._recorder.announce(
            call_report({"toolCallId": call_id} | ({} if is_reported else asked))
        )
        secret_at = self._recorder.remote.connection.quirks.secret_at

        async def ask() -> Json:
            async with self._one_at_a_time:
                return await fill_in(form, call.reported.id, self._turn.inquire, secret_at, call.said)

        call.is_asking, answer = True, None
        try:
            answer = await self._unless_withdrawn(ask())
        finally:  # also when the agent has tired of waiting
            call.is_asking = not answer
            if not is_reported:
                ended = {"toolCallId": call_id, "status": "completed" if answer else "failed"}
                words = "\n".join(f"{each.question}\n{each.words}" for each in call.said) or "Not answered"
                await self._recorder.update(call_report(ended | {"rawOutput": words}))
        return answer or REFUSALS["elicitation/create"]

    async def _permission(self, report: CallReport, offered: list[schema.PermissionOption]) -> Json:
        call = await self._recorder.announce(report)
        options = tuple(Option(each.option_id, visible(each.name), each.kind) for each in offered)
        call.is_asking = True
        if not (options and (answer := await self._unless_withdrawn(self._decide(call.reported, options)))):
            return CANCELLED
        call.answer = answer
        call.is_asking = False
        if answer.choice in ("once", "always") and call.stored:
            self._turn.listener.running(call.stored)
        elif answer.choice == "refuse" and answer.reason.strip():
            self.reasons.append(answer.reason.strip())
        by_kind = next((each.id for each in options if each.kind == _KINDS[answer.choice]), "")
        chosen = answer.option if any(each.id == answer.option for each in options) else by_kind
        return {"outcome": {"outcome": "selected", "optionId": chosen}} if chosen else CANCELLED

    async def _decide(self, reported: ReportedCall, options: tuple[Option, ...]) -> Answer:
        call = reported.typed()
        paths = [await self._files.locate(path) for path in action_of(call).paths]
        async with self._one_at_a_time:
            # The protocol does not say where a move leads.
            is_plain = reported.kind != "move" and any(each.kind == "allow_once" for each in options)
            is_planning = freedom(self._recorder.remote.status.mode) == PLANS
            if is_plain and not is_planning and await self._settings_allow(call, paths):
                answer = Answer("once")
            else:
                question = await asyncio.to_thread(_question, reported, self._turn.workspace, options)
                answer = await self._turn.ask(question)
        if answer.choice in ("once", "always"):
            uses = ("read", "write") if action_of(call).kind == "change" else ("read",)
            self._allowed.update(product(uses, paths))
            await self._turn.before_change()
        return answer

    async def _settings_allow(self, call: ToolCall, paths: list[Path]) -> bool:
        action = action_of(call)
        needs: list[Need] = []
        if action.kind == "change":
            needs = [
                WriteAccess(Diff(path, "", ""), named)
                for path, named in zip(paths, action.paths, strict=True)
            ]
        elif action.kind == "shell" and action.posix:
            folder = await self._files.locate(action.folder)
            needs = [RunCommand(action.text)] if folder == self._files.root else []
        return bool(needs) and await asyncio.to_thread(all, map(self._approvals.allows, needs))

    async def _read(self, request: schema.ReadTextFileRequest) -> Json:
        path = await self._files.locate(request.path)
        await self._require("read", path, ReadAccess(path, request.path))
        if (text := (await self._files.load(path)).text) is None:
            if self._recorder.remote.connection.quirks.missing_is_empty:
                return {"content": ""}
            raise acp.RequestError.resource_not_found(request.path)
        self._served[path] = hash(text)
        if request.line or request.limit:
            lines = text.split("\n")[max(request.line or 1, 1) - 1 :]
            text = "\n".join(lines[: request.limit])
        return {"content": text}

    async def _write(self, request: schema.WriteTextFileRequest) -> Json:
        file = await self._files.load(await self._files.locate(request.path), to_change=True)
        served = self._served.get(file.path)
        if file.buffer and served != hash(file.text) and (served or await self._files.is_unsaved(file)):
            raise BatonError(f"{file.path} was changed in the editor, so nothing was written: read it again")
        diff = Diff(file.path, file.text or "", request.content)
        await self._require("write", file.path, WriteAccess(diff, request.path))
        await self._turn.before_change(diff)
        await self._files.save(file, request.content)
        self._allowed.discard(("write", file.path))
        self._served.pop(file.path, None)  # the editor may format it as it saves
        return {}

    async def _require(self, tool: str, path: Path, need: Need) -> None:
        if (tool, path) not in self._allowed:
            await self._file_approvals.require(ToolCall("", tool, {"path": str(path)}), need)


def _question(reported: ReportedCall, workspace: Path, options: tuple[Option, ...]) -> Question:
    """Returns the question for a call.

    It shows all that the call would do, since one answer allows it all.
    """
    call, changes = reported.typed(), reported.changes()
    action = action_of(call)
    title, kind = describe(call, workspace)
    if action.kind in ("shell", "plan"):
        elsewhere = action.folder and Path(action.folder) != workspace
        detail = f"{action.text}\n\nin {action.folder}" if elsewhere else action.text
    elif len(changes) > 1:
        detail = "".join(map(unified, changes))
    elif changes:
        path = changes[0].path
        detail = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
    else:
        arguments = json.dumps(reported.arguments, ensure_ascii=False, indent=2) if reported.arguments else ""
        detail = "\n".join(filter(None, [reported.title, reported.description, arguments]))
    diff = for_showing(changes[0]) if changes else None
    return Question(call.id, title, kind, visible(detail), diff, options=options)
