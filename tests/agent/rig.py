"""A stand-in for the host: a real session, real files and processes, and a scripted model over HTTP."""

import asyncio
import os
import subprocess

from baton_ls.agent.instructions import instructions
from baton_ls.agent.loop import Loop
from baton_ls.agent.ports import Answer, NoEditor
from baton_ls.agent.runner import Turn
from baton_ls.errors import BatonError
from baton_ls.providers.connect import connect
from baton_ls.session.entries import Compaction, Header, Text, ToolResult, UserMessage
from baton_ls.session.stored import Session
from baton_ls.settings import parse_settings
from tests.support.provider import Reply


class Rig:
    def __init__(self, workspace, provider):
        self.workspace, self.provider = workspace, provider
        self.session = Session.create(Header(id="", workspace=str(workspace)))
        self.api, self.settings, self.editor = "openai-chat", {}, NoEditor()
        self.answer = lambda question: Answer("once")  # None leaves the question open
        self.compacts = lambda overflowed: False
        self.questions, self.deltas, self.entries, self.started, self.notices = [], [], [], [], []
        self.waiting, self.shown, self.tasks, self.unstored = [], [], [], ""

    async def say(self, text="Go on."):
        if not self.session.context.instructions:
            await self.session.append(instructions(self.workspace))
        await self.session.append(prompt := UserMessage(text=text))
        settings = parse_settings({"model": self.provider.table(self.api)} | self.settings, "a test")
        model = connect(settings.model)
        try:
            self.ending = await Loop(model, self._make_room).run(self.turn(prompt, settings))
            self.notices += filter(None, [self.ending.message])
        finally:
            await model.aclose()

    def turn(self, prompt, settings):
        return Turn(
            session=self.session,
            request=[prompt],
            workspace=self.workspace,
            settings=settings,
            editor=self.editor,
            ask=self._ask,
            inquire=None,
            listener=self,
            take_steering=self._take_steering,
            before_change=lambda *_: asyncio.sleep(0),
            conclude=lambda _: None,
        )

    async def calls(self, *calls):
        """One reply with these calls; returns their results."""
        before = len(self.results)
        self.provider.script(Reply(calls=calls), Reply("Done."))
        await self.say()
        return self.results[before:]

    async def call(self, name, **arguments):
        (result,) = await self.calls((name, arguments))
        return result

    async def stop_when(self, condition):
        turn = asyncio.create_task(self.say())
        await self.provider.until(lambda: turn.done() or condition())
        turn.cancel()
        await asyncio.wait([turn])
        assert turn.cancelled(), turn.exception()

    async def compact(self, document="## Goal\nCarry on."):
        first_kept_id = self.session.context.last_id + 1
        await self.session.append(Compaction(document=document, first_kept_id=first_kept_id, method="soft"))

    def file(self, name, content=""):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    @property
    def results(self):
        return [entry for entry in self.session.entries() if isinstance(entry, ToolResult)]

    def delta(self, kind, text):
        self.deltas.append((kind, text))
        self.unstored = "" if kind == "retry" else self.unstored + text * (kind == "text")

    def streamed(self):
        return [Text(self.unstored)] if self.unstored else []

    def stored(self, entry):
        self.unstored = ""
        self.entries.append(entry)

    def running(self, call):
        self.started.append(call)

    def output(self, call_id, text):
        self.shown.append(text)

    def plan(self, tasks):
        self.tasks = tasks

    def notice(self, level, text):
        self.notices.append(text)

    async def _ask(self, question):
        self.questions.append(question)
        await asyncio.sleep(0)
        return self.answer(question) or await asyncio.Future()

    async def _take_steering(self):
        taken, self.waiting = [UserMessage(text=text) for text in self.waiting], []
        if taken:
            await self.session.append(*taken)
        return taken

    async def _make_room(self, overflowed):
        if compacted := self.compacts(overflowed):
            await self.compact()
        return compacted


class Buffers:
    """An editor with some files open."""

    def __init__(self, texts, saves=True, problems=()):
        self.texts, self.saves, self.problems = texts, saves, problems

    async def read(self, path):
        return self.texts.get(path)

    async def write(self, path, old, new):
        if self.texts[path] != old:
            raise BatonError("The buffer changed")
        self.texts[path] = new
        if self.saves:
            path.write_text(new)
        return self.saves

    async def diagnostics(self, path):
        return [each for each in self.problems if path in (None, each.path)]


def pids_in(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state
