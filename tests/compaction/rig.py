"""A stored session with a compactor, a scripted model, and ways to make history."""

import itertools
import re

from baton_ls.compaction.compactor import Compactor
from baton_ls.compaction.runner import Job, compact, hand_off
from baton_ls.providers.base import ToolSpec, live_request
from baton_ls.providers.connect import connect
from baton_ls.session.entries import (
    AssistantMessage,
    Header,
    Instructions,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
    entry_text,
)
from baton_ls.session.messages import measure, messages_of
from baton_ls.session.stored import Session
from baton_ls.settings import CompactionSettings
from baton_ls.thread.thread import Thread
from baton_ls.tokens import count_tokens
from tests.support.provider import Reply

TOOLS = [
    ToolSpec("bash", "Run a command.", {"type": "object", "properties": {"command": {"type": "string"}}})
]
DOCUMENT = """\
## Goal
- Make the importer reliable

## Progress
### Done
- [x] Traced the stall to the retry loop

## Next Steps
1. Bound the retry loop

## Short Summary
The stall is understood. The retry loop still needs a bound.
"""
_calls = itertools.count(1)


def filler(tokens, word="line"):
    def line(number):
        return f"{word} {number % 900} holds some plain and quite ordinary words\n"

    return "".join(map(line, range(tokens // count_tokens(line(1))))).strip()


def user(text):
    return UserMessage(text=text)


def said(text, **fields):
    return AssistantMessage(parts=[Text(text)], **fields)


def ran(*outputs, tool="bash", failed=False, **arguments):
    """One reply with a call for each output, and the results."""
    calls = [ToolCall(f"call_{next(_calls)}", tool, arguments or {"command": "cat log"}) for _ in outputs]
    results = [
        ToolResult(
            call_id=call.id,
            text=text,
            outcome="failed" if failed else "ok",
            exit_code=int(failed) if tool == "bash" else None,
        )
        for call, text in zip(calls, outputs, strict=True)
    ]
    return [AssistantMessage(parts=calls, stop="tools"), *results]


def edited(path):
    return ran("Edited.", tool="edit", path=path, old="a", new="b")


def turns(count, tokens=1000, start=0):
    """The bulk is the agent's prose, which neither shaking nor shortening removes."""
    return [
        entry
        for number in range(start, start + count)
        for entry in [
            user(f"Look into topic number {number} for me."),
            said(filler(tokens, f"topic{number}")),
        ]
    ]


def part(request, tag):
    found = re.search(rf"<{tag}>\n(.*?)\n</{tag}>", request.last, re.DOTALL)
    return found[1] if found else ""


def id_of(request, words):
    return re.search(rf"\[(\w+)\] [^\n]*{re.escape(words)}", request.last)[1]


def under(document, heading):
    found = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", document, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


class Rig:
    def __init__(self, provider, workspace, entries=(), *, api="openai-chat", model=None, **settings):
        self.provider, self.rules, self.heard = provider, "You are a coding agent.", []
        provider.respond = lambda request: Reply(DOCUMENT)
        self.settings = CompactionSettings(**{"async_enabled": False} | settings)
        self.model, self.summariser = connect(provider.settings(api, **(model or {}))), None
        header = Header(id="", workspace=str(workspace))
        self.session = Session.create(header, [Instructions(text=self.rules), *entries])
        self.thread = Thread(self.session)
        self.compactor = Compactor(self.session, self.job, self.instructions, self)

    def instructions(self):
        return Instructions(text=self.rules, tokens=measure(Instructions(text=self.rules)))

    def job(self, **changes):
        values = {"model": self.model, "summariser": self.summariser, "tools": TOOLS} | changes
        return Job(thread=self.thread, settings=self.settings, **values)

    async def compact(self, method=None, **changes):
        return await self.compactor.commit(await compact(self.job(**changes), method))

    async def hand_off(self, **changes):
        return await self.compactor.commit(await hand_off(self.job(**changes)))

    async def request(self):
        """Sends the agent's next request, which the provider refuses unless it is valid and fits."""
        context = self.session.context
        output = (await self.model.limits()).output_room(context.tokens)
        await self.model.complete(live_request(context, TOOLS, self.session.id, output))
        return self.provider.requests[-1]

    @property
    def seen(self):
        """All that the model would see."""
        return "\n".join(map(entry_text, messages_of(self.session.context)))

    async def aclose(self):
        await self.compactor.aclose()
        for model in filter(None, [self.model, self.summariser]):
            await model.aclose()
        self.session.close()

    def started(self):
        self.heard.append("started")

    def progressed(self, message, fraction):
        self.heard.append(message)

    def wrote(self, chunk):
        self.heard.append("wrote")

    def put_off(self, causes):
        self.heard.append("put off")

    def ended(self, committed):
        self.heard.append(committed)
