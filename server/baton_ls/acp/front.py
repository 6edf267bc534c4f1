"""The host's way to an ACP editor: updates, permission questions and the editor's buffers."""

import asyncio
import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import acp
from acp import schema
from acp.connection import Connection as JsonRpc
from acp.utils import validate_model
from pydantic import ValidationError

from baton_ls.agent.hosted.pipes import nested
from baton_ls.agent.ports import Answer, Inquiry, NoEditor, Question, Response
from baton_ls.agent.textfiles import TextFile, TextFiles
from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.host.chat import slash, view
from baton_ls.host.chat.meter import meter
from baton_ls.host.events import Changed, ChatEvent, Notice, OnProgress, Stored, TurnEnded
from baton_ls.host.host import LiveSession
from baton_ls.host.sessions import control
from baton_ls.host.turn import agents
from baton_ls.host.updates import ChatUpdate, Page
from baton_ls.session.entries import Compaction, TurnEnd, UserMessage
from baton_ls.text import code_block


class AcpTransport:
    """The library's `Transport`. Writing never waits, so messages leave in the order of their events."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.on_result: Callable[[Json], None] = lambda _: None  # once it has been written
        self._reader, self._writer = reader, writer

    def write(self, message: Json) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def send(self, message: Json) -> None:
        self.write(message)
        self.on_result(message.get("result") or {})

    async def receive(self) -> Json | None:
        while line := await self._reader.readline():
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict):
                    return message
            if line.strip():
                self.write({"id": None, "error": acp.RequestError.parse_error().to_error_obj()})
        return None

    async def close(self) -> None:
        self._writer.close()


class AcpFront:
    def __init__(self, connection: JsonRpc, wire: AcpTransport) -> None:
        self.capabilities = schema.ClientCapabilities()
        self.choices: list[agents.AgentChoice] = []
        self.endings: dict[str, TurnEnd] = {}  # the newest of each session
        self._connection, self._wire = connection, wire
        self._told: WeakKeyDictionary[LiveSession, list[Json]] = WeakKeyDictionary()  # its last status
        self._compacting: dict[str, str] = {}  # the id of the compaction that a session is making

    @property
    def editor(self) -> "_Buffers":
        return _Buffers(self._connection, self.capabilities.fs, [live for live in self._told if live.is_open])

    def emit(self, live: LiveSession, event: ChatEvent) -> None:
        match event:
            case TurnEnded(end):
                self.endings[live.id] = end
                if end.message and not end.failed:  # a failure is the answer to the prompt
                    self._send(live, self._notice("warning", end.message))
            case Stored(UserMessage()):
                pass  # the editor shows what it has sent
            case Stored(Compaction() as compaction) if self._shows("compaction"):
                self._end_compaction(live, compaction)
            case _:
                self._send(live, *self._translated(view.updates_for(live, event)))
        if isinstance(event, Stored | Changed) and live in self._told:
            self._follow_compaction(live)
            self._send_status(live)

    def announce(self, live: LiveSession) -> None:
        """Starts sending the session's status. Call it once the editor knows the session."""
        self._told[live] = [self._options_update(live)]
        self._send_status(live)

    async def replay(self, live: LiveSession, notices: Sequence[Notice]) -> None:
        pages: list[Page] = [newest := await view.view(live, notices)]
        before = newest.get("before")
        while before:
            pages.append(older := await asyncio.to_thread(view.page, live, before))
            before = older.get("before")
        for page in reversed(pages):
            self._send(live, *self._translated(page["updates"]))

    def say(self, live: LiveSession, text: str) -> None:
        self._send(live, _message(text))

    def options(self, live: LiveSession) -> list[Json]:
        """Returns the editor's pickers: the agent, then its own options or the models of Baton's loop."""
        current = live.agent
        ready = [(each.name, each.title) for each in self.choices if each.ready or each.name == current]
        options = [_select("agent", "Agent", "_agent", current, ready)]
        if status := live.agent_status:
            own = (each for each in status.options if each.id != "agent")
            options += [_select(each.id, each.name, each.category, each.current, each.values) for each in own]
        elif models := control.models(live.host, live):
            chosen = next((each.name for each in models if each.current), models[0].name)
            options.append(_select("model", "Model", "model", chosen, [(e.name, e.name) for e in models]))
        return options

    async def ask(self, live: LiveSession, question: Question) -> Answer:
        content: list[Json] = [_text_content(code_block(question.detail))]
        if diff := question.diff:
            content.append({"type": "diff", "path": str(diff.path), "oldText": diff.old, "newText": diff.new})
        call = {"toolCallId": question.call_id or secrets.token_hex(6), "title": question.title}
        params = {
            "sessionId": live.id,
            "toolCall": call | {"kind": question.kind, "status": "pending", "content": content},
            "options": [{"optionId": e.id, "name": e.label, "kind": e.kind} for e in question.choices],
        }
        try:
            answer = await self._connection.send_request("session/request_permission", params)
            outcome = validate_model(answer, schema.RequestPermissionResponse).outcome
        except (acp.RequestError, ConnectionError, ValidationError):
            return Answer("unasked", "the editor gave no answer")
        picked = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
        option = next((each for each in question.choices if each.id == picked), None)
        return Answer.of(option) if option else Answer("unasked", "the question was cancelled")

    async def inquire(self, live: LiveSession, inquiry: Inquiry) -> Response | None:
        """Asks through a form that has the choice, and a field for other words."""
        if not ((able := self.capabilities.elicitation) and able.form is not None):
            self._send(live, self._notice("warning", f"This editor cannot show the question: {inquiry.text}"))
            return None
        options = [
            {"const": str(n), "title": label, "description": more}
            for n, (label, more) in enumerate(inquiry.choices)
        ]
        choice = (
            {"type": "array", "items": {"anyOf": options}}
            if inquiry.several
            else {"type": "string", "oneOf": options}
        )
        fields: Json = {"choice": choice} if options else {}
        if inquiry.takes_text:
            fields["choice_other"] = {"type": "string", "title": "Your own answer"}
        form = {"type": "object", "description": inquiry.detail, "properties": fields}
        params = {"sessionId": live.id, "mode": "form", "message": inquiry.text, "requestedSchema": form}
        with suppress(acp.RequestError, ConnectionError):
            answer = await self._connection.send_request("elicitation/create", params)
            if nested(answer, "action") == "accept":
                picked, text = (nested(answer, "content", key) for key in ("choice", "choice_other"))
                return inquiry.response(picked if isinstance(picked, list) else [picked], text)
        return None

    @contextmanager
    def progress(self, title: str, cancel: Callable[[], object]) -> Iterator[OnProgress]:
        """Reports nothing. The protocol shows only a compaction's progress, by the session's state."""
        yield lambda *_: None

    def _translated(self, updates: Sequence[ChatUpdate]) -> Iterator[Json]:
        for update in updates:
            each: Json = dict(update)
            match each["sessionUpdate"]:
                case "user_message_chunk":
                    yield {"sessionUpdate": "user_message_chunk", "content": each["content"]}
                case "agent_message_chunk" | "agent_thought_chunk" | "tool_call":
                    yield each
                case "tool_call_update":
                    blocks = [(each.get("diff"), "diff"), (each.get("output"), "")]
                    content = [_text_content(code_block(text, language)) for text, language in blocks if text]
                    kept = {key: each[key] for key in ("sessionUpdate", "toolCallId", "status")}
                    yield kept | ({"content": content} if content else {})
                case "plan":
                    yield each | {"entries": [entry | {"priority": "medium"} for entry in each["entries"]]}
                case "notice":
                    yield self._notice(each["level"], each["text"])
                case "compaction" if self._shows("compaction") and not each["undone"]:
                    yield _compaction(f"e{each['entry']}", "completed")
                case "compaction" | "agent_change" | "briefing" | "rewind":
                    yield self._notice("info", each["label"])

    def _notice(self, level: str, text: str) -> Json:
        if self._shows("notices"):
            return {"sessionUpdate": "notice", "severity": level, "title": text}
        return _message(f"\n\n> {' '.join(text.split())}\n\n")

    def _follow_compaction(self, live: LiveSession) -> None:
        if live.state != "compacting":
            if unfinished := self._compacting.pop(live.id, ""):
                self._send(live, _compaction(unfinished, "cancelled"))
        elif live.id not in self._compacting and self._shows("compaction"):
            self._compacting[live.id] = secrets.token_hex(6)
            self._send(live, _compaction(self._compacting[live.id], "in_progress"))

    def _end_compaction(self, live: LiveSession, compaction: Compaction) -> None:
        update = _compaction(self._compacting.get(live.id) or f"e{compaction.id}", "completed")
        self._compacting[live.id] = ""  # until the state changes
        summary = [{"type": "text", "text": compaction.document}] if compaction.document else None
        self._send(live, update | {"summary": summary})

    def _send_status(self, live: LiveSession) -> None:
        """Sends the options, commands, usage and title, each only if it has changed."""
        commands = [
            {"name": each.name, "description": each.description}
            | ({"input": {"hint": each.hint}} if each.hint else {})
            for each in slash.commands(live)
        ]
        status: list[Json] = [
            self._options_update(live),
            {"sessionUpdate": "available_commands_update", "availableCommands": commands},
        ]
        if (now := meter(live))["size"]:
            cost = {"cost": {"amount": live.spent.cost, "currency": "USD"}} if live.spent.cost else {}
            status.append({"sessionUpdate": "usage_update", "used": now["used"], "size": now["size"]} | cost)
        state: Json = dict(view.status_updates(live)[0])
        if state["title"]:
            status.append({"sessionUpdate": "session_info_update", "title": state["title"]})
        told, self._told[live] = self._told[live], status
        self._send(live, *(update for update in status if update not in told))

    def _options_update(self, live: LiveSession) -> Json:
        return {"sessionUpdate": "config_option_update", "configOptions": self.options(live)}

    def _shows(self, capability: str) -> bool:
        return getattr(self.capabilities.session, capability, None) is not None

    def _send(self, live: LiveSession, *updates: Json) -> None:
        for update in updates:
            self._wire.write({"method": "session/update", "params": {"sessionId": live.id, "update": update}})


class _Buffers(NoEditor):
    """The protocol does not say which files are open, so every file of a workspace is asked for."""

    def __init__(
        self,
        connection: JsonRpc,
        able: schema.FileSystemCapabilities | None,
        sessions: list[LiveSession],
    ) -> None:
        self._connection, self._sessions = connection, sessions
        self._able = able or schema.FileSystemCapabilities()

    async def read(self, path: Path) -> str | None:
        if self._able.read_text_file and (params := self._naming(path)):
            with suppress(acp.RequestError, ConnectionError, ValidationError):  # such as for a new file
                answer = await self._connection.send_request("fs/read_text_file", params)
                return validate_model(answer, schema.ReadTextFileResponse).content
        return None

    async def write(self, path: Path, old: str, new: str) -> bool:
        if not self._able.write_text_file:  # then the disk has to be as the editor showed it
            files = await asyncio.to_thread(TextFiles, path.parent, NoEditor())
            return await files.save(TextFile(await files.locate(str(path)), old), new)
        try:
            await self._connection.send_request("fs/write_text_file", self._naming(path) | {"content": new})
        except (acp.RequestError, ConnectionError) as error:
            raise BatonError(f"The editor did not write {path}: {error}") from error
        return True

    def _naming(self, path: Path) -> Json:
        """Returns the session and path for a request about a file.

        A session in mid-turn is the one that asks.
        """
        holding = [live for live in self._sessions if path.is_relative_to(live.workspace)]
        live = min(holding, key=lambda each: each.state == "idle", default=None)
        return {"sessionId": live.id, "path": str(path)} if live else {}


def _select(key: str, name: str, category: str, current: str, values: Sequence[tuple[str, str]]) -> Json:
    options = [{"value": value, "name": label} for value, label in values]
    select = {"id": key, "name": name, "type": "select", "currentValue": current, "options": options}
    return select | ({"category": category} if category else {})


def _compaction(key: str, status: str) -> Json:
    return {"sessionUpdate": "compaction_update", "compactionId": key, "status": status}


def _message(text: str) -> Json:
    content = {"type": "text", "text": text}
    return {"sessionUpdate": "agent_message_chunk", "messageId": secrets.token_hex(6), "content": content}


def _text_content(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": text}}
