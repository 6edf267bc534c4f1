"""A stop between any two steps of the event loop. TRUST_FULL=1 tries every stop on all kinds of work."""

import asyncio
import itertools
import shutil
from contextlib import suppress

import pytest
from pygls.exceptions import JsonRpcException

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.providers.base import Limits
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Pin,
    Queued,
    Text,
    ToolCall,
    ToolResult,
    Undo,
    UserMessage,
    Withdrawn,
    entry_text,
)
from baton_ls.session.stored import Session, is_stored
from tests.support.hosted import DOCUMENT, stored, worked_session
from tests.support.lsp import path_of
from tests.trust.rig import FULL, files_in, long_log
from tests.trust.stepping import Editor, SteppingLoop, settled

COMMAND = "workspace/executeCommand"


class Model:
    """In this process, since a server's thread would make the order of steps vary."""

    origin, asked = "stepped", 0

    def __init__(self, settings):
        self.settings = settings

    def known_limits(self):
        return Limits(200_000, 8000, "settings")

    async def limits(self):
        return self.known_limits()

    async def complete(self, request, on_delta=None):
        Model.asked += 1
        writing = not request.tools or request.tool_choice == "none"
        parts = [Text(DOCUMENT if writing else "Done.")]
        if not writing and entry_text(request.messages[-1]) == "Take a note":
            parts.append(ToolCall("reading", "read", {"path": "importer.py"}))
            parts.append(ToolCall("writing", "write", {"path": "note.txt", "content": "Noted\n"}))
        if on_delta:
            on_delta("text", parts[0].text)
        await asyncio.sleep(0)
        return AssistantMessage(parts=parts, stop="tools" if parts[1:] else "end")

    async def aclose(self):
        pass


class Trial:
    """One piece of work in a fresh server, and what must hold however it is stopped."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.session = worked_session(workspace, turns=2)
        self.editor = None
        self.request = 0
        self.took_effect = None

    async def start(self, **compaction):
        settings = {"model": {"name": "stepped"}, "compaction": {"keepRecentTokens": 200} | compaction}
        # Snapshots start git several times a turn, and a trial is run once for each step.
        self.editor = Editor(self.workspace, settings | {"agent": {"snapshots": FULL}})
        await self.call("compactions")

    async def call(self, name, **params):
        return await self.editor.request(f"baton/session/{name}", session=self.session, **params)

    async def command(self, name, **argument):
        return await self.editor.request(COMMAND, command=name, arguments=[argument])

    def send(self, name, took_effect, **params):
        self.took_effect = took_effect
        if name.startswith("baton."):
            self.request = self.editor.send(COMMAND, command=name, arguments=[params])
        else:
            self.request = self.editor.send(f"baton/session/{name}", **params)

    def has(self, kind):
        return lambda: bool(stored(self.session, kind))

    def has_another(self):
        return len(list(sessions_folder().glob("*.db"))) > 1

    @property
    def is_busy(self):
        return [each["state"] != "idle" for each in self.editor.updates("state_update")][-1:] == [True]


async def turn(trial, **compaction):
    await trial.start(**compaction)
    trial.send("prompt", trial.has(Queued), session=trial.session, text="Take a note")


async def turn_that_compacts(trial):
    await turn(trial, thresholdTokens=3000)


async def compaction(trial):
    await trial.start()
    trial.send("baton.compact", trial.has(Compaction), session=trial.session)


async def handoff(trial):
    await trial.start()
    trial.send("baton.handoff", trial.has(Compaction), session=trial.session)


async def handoff_to_a_new_session(trial):
    await trial.start()
    trial.send("baton.handoff", trial.has_another, session=trial.session, newSession=True)


async def handoff_of_a_log(trial):
    await trial.start()
    log = long_log(trial.workspace / "log.jsonl", 2)
    trial.send("baton.handoff", trial.has_another, session=str(log), newSession=True)


async def preview(trial):
    await trial.start()
    drafts = lambda: any(sessions_folder().parent.rglob("*.pending"))  # noqa: E731
    trial.send("baton.handoff", drafts, session=trial.session, preview=True)


async def accepting(trial):
    await trial.start()
    uri = (await trial.command("baton.compact", session=trial.session, preview=True))["uri"]

    def took_effect():
        assert trial.has(Compaction)() != path_of(uri).with_suffix(".pending").exists()
        return trial.has(Compaction)()

    trial.send("baton.accept", took_effect, uri=uri)


async def continuing(trial):
    await trial.start()
    (document := trial.workspace / "handoff.md").write_text(DOCUMENT)
    trial.send("baton.continue", trial.has_another, uri=document.as_uri())


async def undoing(trial):
    await trial.start()
    await trial.command("baton.compact", session=trial.session)
    trial.send("undo", trial.has(Undo), session=trial.session)


async def pinning(trial):
    await trial.start()
    trial.send("pin", trial.has(Pin), session=trial.session, text="Keep the header")


async def importing(trial):
    await trial.start()
    trial.send("load", trial.has_another, session=str(long_log(trial.workspace / "log.jsonl", 2)))


async def forking(trial):
    await trial.start()
    trial.send("load", trial.has_another, session=trial.session, mode="fork")


async def closing(trial):
    await trial.start()
    await trial.call("pin", text="Keep the header")
    trial.send("close", lambda: is_free(trial.session), session=trial.session)


async def deleting(trial):
    await trial.start()
    trial.send("delete", lambda: not is_stored(trial.session), session=trial.session)


def cancel_request(trial):
    if trial.request not in trial.editor.responses:
        trial.editor.notify("$/cancelRequest", id=trial.request)


STOPS = {
    "cancelRequest": cancel_request,
    "cancel": lambda trial: trial.editor.send("baton/session/cancel", session=trial.session),
    "close": lambda trial: trial.editor.send("baton/session/close", session=trial.session),
    "shutdown": lambda trial: trial.editor.send("shutdown"),
}
WORK = [
    *(turn, turn_that_compacts, compaction, handoff, handoff_to_a_new_session, handoff_of_a_log, preview),
    *(accepting, continuing, undoing, pinning, importing, forking, closing, deleting),
]
SOME = [(turn, "cancel"), (handoff, "cancelRequest"), (accepting, "close"), (importing, "cancelRequest")]


@pytest.mark.parametrize(("work", "stop"), list(itertools.product(WORK, STOPS)) if FULL else SOME)
def test_work_that_is_stopped_has_one_outcome_and_leaves_nothing_behind(
    work, stop, workspace, baton_home, monkeypatch, caplog
):
    monkeypatch.setattr("baton_ls.lsp.server.collect_in_small_steps", lambda: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("baton_ls.host.host.connect", Model)
    for step in itertools.count():
        print("Stopping before step", step)
        for folder in (baton_home, workspace):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        with asyncio.Runner(loop_factory=SteppingLoop) as runner:
            was_stopped = runner.run(_stop_at(step, Trial(workspace), work, stop))
        assert not [each for each in caplog.records if _is_fault(each)]
        if not was_stopped:
            break
    assert step


def _is_fault(record):
    refusal = record.exc_info and isinstance(record.exc_info[1], JsonRpcException)
    return record.name == "asyncio" or (record.exc_info and not refusal)


async def _stop_at(step, trial, work, stop):
    """Says whether the work lasted that long."""
    loop, steps, stopped = asyncio.get_running_loop(), itertools.count(), asyncio.Future()
    stopping = asked = None

    def before_step():
        nonlocal stopping, asked
        if next(steps) == step:
            was_busy = trial.is_busy
            stopped.set_result(STOPS[stop](trial))
            stopping = was_busy and stopped.result()
        if asked is None and stopping in trial.editor.responses:
            asked = Model.asked

    await work(trial)
    loop.before_step = before_step
    await settled(unless=stopped if stop == "shutdown" else None)
    loop.before_step = lambda: None
    if stop == "shutdown" and stopped.done():
        await trial.editor.leave(stopped.result())
    else:
        await settled()
        _has_one_outcome(trial, stopped.done(), loop.abandoned)
        assert asked in (None, Model.asked), "the stop was lost"
    await trial.editor.server.close_sessions()
    assert all(is_free(path.stem) for path in sessions_folder().glob("*.db"))
    if is_stored(trial.session):
        await _goes_on(trial)
    return stopped.done()


def _has_one_outcome(trial, was_stopped, abandoned):
    response = trial.editor.responses[trial.request]
    cancelled = "error" in response or (response["result"] or {}).get("status") == "cancelled"
    assert response.get("error", {}).get("code") in (None, -32800, -32803), response
    assert was_stopped or not cancelled, response
    before = _contents(trial.workspace)
    for job in abandoned:
        with suppress(BatonError):
            job()
    assert _contents(trial.workspace) == before
    assert trial.took_effect() != cancelled, response
    bars = [each["value"]["kind"] for each in trial.editor.sent("$/progress")]
    assert bars.count("begin") == bars.count("end") and not trial.is_busy
    if {"sessionUpdate": "notice", "level": "info", "text": "Stopped"} in trial.editor.updates("notice"):
        assert trial.editor.updates("notice", "agent_message_chunk")[-1].get("text") == "Stopped"


async def _goes_on(trial):
    calls = [call.id for reply in stored(trial.session, AssistantMessage) for call in reply.calls]
    assert calls == [result.call_id for result in stored(trial.session, ToolResult)]
    await trial.start()
    await trial.call("prompt", text="Go on")
    await trial.editor.server.close_sessions()
    ran = [each.queued_id for each in stored(trial.session, UserMessage) if each.queued_id]
    withdrawn = [each.queued_id for each in stored(trial.session, Withdrawn)]
    assert sorted(ran + withdrawn) == [each.id for each in stored(trial.session, Queued)]
    assert stored(trial.session, AssistantMessage)[-1].text == "Done."


def is_free(session):
    with suppress(BatonError), Session(session):
        return True
    return False


def _contents(workspace):
    logs = {path.stem: stored(path.stem) for path in sessions_folder().glob("*.db")}
    documents = [path for path in files_in(sessions_folder().parent) if path.suffix in (".md", ".pending")]
    return logs, documents, files_in(workspace)
