"""Sessions of several agents that hand work to each other, with logs where those agents keep them."""

import asyncio
import json
import re
import time
import uuid
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path

from baton_ls.host.handoff.continuing import session_from_document
from baton_ls.host.handoff.handoffs import Options, hand_off
from baton_ls.host.host import Host
from baton_ls.mcp.tools import _Unattended
from baton_ls.plugins.events import answer
from baton_ls.session.entries import AssistantMessage, Header, Rewind, Text, UserMessage
from baton_ls.session.stored import Session
from baton_ls.thread.thread import Thread
from baton_ls.transcripts.launch import launch_command
from tests.support.logs import write_lines


def tick():
    """Logs keep whole milliseconds, so two events must not fall in the same one."""
    time.sleep(0.002)
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def handoff(session, **options):
    """The saved document."""

    async def write():
        async with aclosing(Host(Path.cwd(), _Unattended())) as host:
            return await hand_off(host, session.ref, Options(no_model=True, read_only=True, **options))

    tick()
    return asyncio.run(write()).document


def conversation(text):
    return text.partition("### Conversation")[2].split("\n#")[0]


class Outside:
    """A session on its agent's own screen. Each record is written as it is added."""

    def __init__(self):
        self.id, self.records, self.starts = str(uuid.uuid4()), [], []

    @property
    def ref(self):
        return str(self.path)

    def turn(self, request, reply="Done."):
        self.starts.append(len(self.records))
        return self.user(request).says(reply)

    def rewind(self):
        del self.records[self.starts.pop() :]
        write_lines(self.path, self.records)

    def delete(self):
        self.path.unlink()

    def given(self, document, way="named"):
        text = document.read_text()
        self.starts.clear()
        if way == "pasted":
            return self.user(text).says("Taken over.")
        if way == "fetched":
            self.user("/baton:takeover").tool("mcp__baton__handoff", {"session": "previous"}, text)
            return self.says("Taken over.")
        self.user(launch_command("pi", document)[1])
        lines = text.split("\n")
        for page in [lines[: len(lines) // 2], lines[len(lines) // 2 :]] if way == "in pages" else [lines]:
            numbered = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(page, 1))
            self.tool("Read", {"file_path": str(document)}, numbered)
        return self.says("Taken over.")

    def hook(self, event="UserPromptSubmit", **fields):
        given = {"hook_event_name": event, "session_id": self.id, "transcript_path": self.ref, **fields}
        return answer(self.agent, given) or {}

    def told(self, event="UserPromptSubmit", **fields):
        return self.hook(event, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")

    def block(self):
        return self.told("SessionStart", source="compact")

    def _add(self, record):
        self.records.append({"timestamp": tick(), **record})
        write_lines(self.path, self.records)
        return self


class Claude(Outside):
    agent = "claude"

    @property
    def path(self):
        folder = re.sub(r"[^A-Za-z0-9]", "-", str(Path.cwd()))
        return Path.home() / ".claude/projects" / folder / f"{self.id}.jsonl"

    def user(self, content):
        return self._row("user", content)

    def says(self, text):
        return self._row("assistant", [{"type": "text", "text": text}])

    def tool(self, name, arguments, output):
        call = f"t{len(self.records)}"
        self._row("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        return self.user([{"type": "tool_result", "tool_use_id": call, "content": output}])

    def out_of_quota(self):
        limit = {"apiError": "usage_limit_reached", "quotaLimits": {"resetsAt": int(time.time()) + 3600}}
        said = [{"type": "text", "text": "You've hit your limit"}]
        return self._row("assistant", said, isApiErrorMessage=True, **limit)

    def _row(self, role, content, **more):
        parent, own = self.records[-1]["uuid"] if self.records else None, str(uuid.uuid4())
        message = {"id": own, "role": role, "content": content}
        message |= {"model": "<synthetic>"} if "isApiErrorMessage" in more else {}
        place = {"sessionId": self.id, "cwd": str(Path.cwd()), "uuid": own, "parentUuid": parent}
        return self._add({"type": role, "message": message, **place, **more})


class Codex(Outside):
    agent = "codex"

    def __init__(self):
        super().__init__()
        self._add({"type": "session_meta", "payload": {"id": self.id, "cwd": str(Path.cwd())}})

    @property
    def path(self):
        return Path.home() / f".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{self.id}.jsonl"

    def user(self, text):
        return self._item(type="message", role="user", content=[{"type": "input_text", "text": text}])

    def says(self, text):
        return self._item(type="message", role="assistant", content=[{"type": "output_text", "text": text}])

    def tool(self, name, arguments, output):
        call = f"t{len(self.records)}"
        self._item(type="function_call", name=name, arguments=json.dumps(arguments), call_id=call)
        return self._item(type="function_call_output", call_id=call, output=output)

    def _item(self, **payload):
        return self._add({"type": "response_item", "payload": payload})


class Own:
    """One of Baton's own sessions, with the same ways to go on."""

    agent = "baton"

    def __init__(self, document=None):
        here, self.starts = Path.cwd(), []
        tick()
        made = document and session_from_document(document, document.read_text(), here)
        with made or Session.create(Header(id="", workspace=str(here))) as session:
            self.ref = self.id = session.id

    def turn(self, request, reply="Done."):
        self.starts.append(
            self.add(prompt := UserMessage(text=request), AssistantMessage(parts=[Text(reply)])) and prompt.id
        )
        return self

    def given(self, document, way="pasted"):
        self.turn(document.read_text(), "Taken over.").starts.clear()
        return self

    def rewind(self):
        self.add(Rewind(first_id=self.starts.pop()))

    def delete(self):
        Session.delete(self.id)

    def add(self, *entries):
        tick()
        with Session(self.id) as session:
            session.write(*entries)
            Thread(session).history()  # as the host does at each turn
        return self
