"""A session in this process, with a front that records what it is told."""

import asyncio
from contextlib import asynccontextmanager, nullcontext

from baton_ls.agent.ports import Answer, NoEditor
from baton_ls.host.chat import slash, view
from baton_ls.host.chat.attachments import Extras
from baton_ls.host.events import Delta, Notice, TurnEnded
from baton_ls.host.host import Host
from baton_ls.host.sessions import opening
from tests.support.lsp import PATIENCE


class Buffers(NoEditor):
    def __init__(self):
        self.open = {}

    async def read(self, path):
        return self.open.get(path)

    async def write(self, path, old, new):
        self.open[path] = new
        path.write_text(new)
        return True


class Chat:
    def __init__(self, workspace, settings):
        self.editor = Buffers()
        self.events, self.questions = [], []
        self.answer = Answer("once")  # None leaves a question open
        self.responses = []  # to the agent's own questions; past the last, one stays open
        self.settings = settings
        self.host = Host(workspace, self, settings)
        self.live = None

    def emit(self, live, event):
        self.events.append(event)

    async def ask(self, live, question):
        self.questions.append(question)
        return self.answer or await asyncio.Future()

    async def inquire(self, live, inquiry):
        self.questions.append(inquiry)
        return self.responses.pop(0) if self.responses else await asyncio.Future()

    def progress(self, title, cancel):
        return nullcontext(lambda *_: None)

    async def send(self, text, *attached, images=()):
        return await slash.send(self.live, text, Extras(attached, images))

    async def turn(self, text, *attached, images=()):
        await self.send(text, *attached, images=images)
        return await self.ended()

    async def ended(self):
        """How the newest turn ended, once none is running."""
        await asyncio.wait_for(self.live.turns.settled(), PATIENCE)
        return self.heard(TurnEnded)[-1].end

    async def restart(self):
        await self.host.aclose()
        self.host = Host(self.host.workspace, self, self.settings)
        self.live, _ = await opening.load(self.host, self.live.id)

    async def buttons(self):
        """The prompt that each of the chat's buttons sends, by its label."""
        updates = (await view.view(self.live))["updates"]
        return {
            action["label"]: action.get("prompt") for each in updates for action in each.get("actions", [])
        }

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def stored(self, kind):
        return [entry for entry in self.live.session.entries() if isinstance(entry, kind)]

    @property
    def streamed(self):
        return "".join(delta.text for delta in self.heard(Delta) if delta.kind == "text")

    @property
    def notices(self):
        return "\n".join(notice.text for notice in self.heard(Notice))


@asynccontextmanager
async def chat_with(workspace, default="", fallback=(), **settings):
    chat = Chat(workspace, {"agent": {"default": default, "fallback": list(fallback)}, **settings})
    chat.live = await opening.new_session(chat.host)
    try:
        yield chat
    finally:
        await chat.host.aclose()


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found
