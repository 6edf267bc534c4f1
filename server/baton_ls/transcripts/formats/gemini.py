"""Gemini CLI: one JSON document, or lines that are replayed into one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from baton_ls.session.actions import questions_of
from baton_ls.session.entries import Attachment, Part, Said, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.homes import gemini_folder, gemini_name
from baton_ls.transcripts.source import MALFORMED, Record
from baton_ls.transcripts.values import (
    between,
    blocks,
    string,
    text_of,
    tool_call,
)

_REFERENCED = "--- Content from referenced files ---"
_HARNESS = (
    "<session_context>",
    "This is the Gemini CLI. We are setting up",
    "System: Please continue.",
    "System: Potential loop detected.",
    "- **Workspace Directories:**",
)
_RULES = re.compile(r"^--- Context from: (.+) ---$", re.MULTILINE)
_STAND_INS = ("Got it. Thanks for the", "[The previous response was interrupted")
_RAN, _RAN_RESULT = (
    "I ran the following shell command:\n```sh\n",
    "\n```\n\nThis produced the following result:\n```\n",
)
_RAN_EXIT = re.compile(r"Command exited with code (-?\d{1,10})")
_ESCAPED = re.compile(r"\\([\\`])")
_UNTRUSTED = re.compile(r"<untrusted_context[^>\n]*>\n(.*)\n</untrusted_context>", re.DOTALL)
_EXIT = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)
_BACKGROUND = re.compile(r"Command (?:is running in|moved to) background\W+PID: (\d+)")
_STOPPED = ("Command was cancelled", "Command was automatically cancelled")
_BLOCKED = ("Tool execution denied by policy", "Tool execution blocked", "Tool execution for ")
_FOOTER = re.compile(
    r"(?:\n(?:Error: \(none\)|(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)){1,5}\Z"
)


def claims(record: Record) -> bool:
    """Returns whether the record is Gemini's. A message counts too, since the first line may be damaged."""
    return _is_header(record) or (
        record.get("type") in ("user", "gemini") and {"id", "content"} <= record.keys()
    )


def _is_header(record: Record) -> bool:
    return "sessionId" in record and ("projectHash" in record or "startTime" in record)


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent, build.shell = "gemini", ""
    history = _History(build)
    build.each(takewhile(lambda _: not (build.glancing and history.has_work()), records), history.replay)
    history.drop_undone()
    build.each(history.messages.values(), lambda message: _message(message, build))


class _History:
    """The messages that stand once every line has been replayed."""

    def __init__(self, build: Builder) -> None:
        self.build = build
        self.messages: dict[object, Record] = {}
        self.undone: list[Record] = []  # by a rewind that no message has followed yet
        self.snapshot: Record = {}  # of a compression that is still being written
        self.originals: dict[object, object] = {}  # the ids that a compression's copies stand for

    def replay(self, record: Record) -> None:
        if "$rewindTo" in record:
            self.drop_undone()
            self.undone = self._take_from(self.originals.get(record["$rewindTo"], record["$rewindTo"]))
        elif "$patch" in record:
            # It only trims what the model is sent, and the history keeps all of that.
            if self.snapshot and record["$patch"].get("removeIds"):
                self._fold_copies()
        elif "$set" in record or _is_header(record):
            update = record.get("$set", record)
            if "messages" in update:
                self._replace(update["messages"])
            _describe(update, self.build)
        else:
            if record["type"] == "error":  # it takes a failed request back by itself, but the user did ask
                for message in self.undone:
                    _keep(message, self.messages)
                self.undone.clear()
            self.drop_undone()
            self.snapshot = record if _snapshot(record) else self.snapshot
            _keep(record, self.messages)

    def has_work(self) -> bool:
        """Whether a listing has read enough. Some replies are only stand-ins, so it takes several."""
        return sum(message.get("type") == "gemini" for message in self.messages.values()) > 3

    def drop_undone(self) -> None:
        self.build.left_out += sum(message.get("type") in ("user", "gemini") for message in self.undone)
        self.undone.clear()

    def _replace(self, new: list[Record]) -> None:
        kept: dict[object, Record] = {}
        self.build.each(new, lambda message: _keep(message, kept))
        # The new list may have lost its start, to a compression or a faulty resume. The history keeps it.
        if not any(map(_snapshot, kept.values())):
            prompts = {_prompt(each) for each in kept.values()} - {""}
            restated = (
                key
                for key, old in self.messages.items()
                if (key in kept or _prompt(old) in prompts) and not _prompt(old).startswith(_HARNESS)
            )
            self._take_from(next(restated, None))
        for key in kept:
            self.messages.pop(key, None)
        self.messages.update(kept)
        self.snapshot = {}

    def _fold_copies(self) -> None:
        """Gemini logs the kept messages again after a snapshot. Drop those copies, and move it up."""
        snapshot, self.snapshot = self.snapshot, {}
        copies = self._take_from(snapshot["id"])[1:]
        earlier = (message for message in reversed(self.messages.values()) if _prompt(message))
        first = None
        for copy in filter(_prompt, reversed(copies)):
            if original := next((each for each in earlier if _prompt(each) == _prompt(copy)), None):
                first = self.originals[copy["id"]] = original["id"]
        for message in [snapshot, *self._take_from(first)]:
            _keep(message, self.messages)

    def _take_from(self, key: object) -> list[Record]:
        taken = []
        while key in self.messages:
            taken.append(self.messages.popitem()[1])
        return taken[::-1]


def _keep(message: Record, messages: dict[object, Record]) -> None:
    for tool in message.get("toolCalls") or []:
        tool.pop("resultDisplay", None)  # most of a log's bytes, and only for its interface
    messages[message.get("id", object())] = message  # a later copy takes the earlier one's place


def _describe(session: Record, build: Builder) -> None:
    header = build.header
    header.id = string(session.get("sessionId")) or header.id
    header.title = string(session.get("summary")) or header.title
    build.at(session.get("startTime"))
    build.is_subagent |= session.get("kind") == "subagent"
    if "sessionId" not in session:
        return
    header.workspace = header.workspace or gemini_folder(build.path.absolute().parent.parent)
    if not header.workspace:
        here = Path.cwd()
        hashed = (
            str(each) for each in [here, *here.parents] if gemini_name(each) == session.get("projectHash")
        )
        header.workspace = next(hashed, "")
    if re.fullmatch(r"[\w-]{1,80}", header.id):
        build.subagents_in(build.path.parent / header.id, "*.json*")


def _opening(message: Record) -> str:
    content = blocks(message.get("content"))
    return string(content[0].get("text")).lstrip() if content else ""


def _prompt(message: Record) -> str:
    return _opening(message) if message.get("type") == "user" else ""


def _snapshot(message: Record) -> str:
    text = _opening(message)
    return between(text, "state_snapshot") if text.startswith(("<state_snapshot>", "<scratchpad>")) else ""


def _message(message: Record, build: Builder) -> None:
    build.at(message.get("timestamp"))
    content = [part for part in blocks(message.get("content")) if "text" in part or "inlineData" in part]
    text = text_of([part for part in content if not part.get("thought")])
    match kind := message["type"]:
        case "user" | "gemini" if snapshot := _snapshot(message):
            build.compaction(snapshot)
        case "user" if text.startswith(_RAN):
            command, _, output = text[len(_RAN) :].removesuffix("\n```").partition(_RAN_RESULT)
            status = _RAN_EXIT.match(output)
            command, output = _ESCAPED.sub(r"\1", command), _ESCAPED.sub(r"\1", output)
            build.command(command, output, status and status[1])
        case "user" if not text.startswith(_HARNESS):
            text, _, added = text.partition("<hook_context>")
            typed, _, files = text.partition(_REFERENCED)
            build.user(typed, [Attachment("referenced files", files.strip())] if files else [])
            build.note(added.strip().removesuffix("</hook_context>"))
        case "user":
            build.rules(*_RULES.findall(text))
        case "gemini" if not text.startswith(_STAND_INS):
            _reply(message, text, build)
        case "info" if text.startswith("Request cancelled"):
            build.interrupt()
        case "error":
            build.failure(text)
        case _ if kind not in ("gemini", "info", "warning"):
            build.unknown(kind)


def _reply(message: Record, text: str, build: Builder) -> None:
    parts: list[Part] = [
        Thinking(f"{string(thought.get('subject'))}\n{string(thought.get('description'))}")
        for thought in message.get("thoughts") or []
    ]
    build.reply([*parts, Text(text)], message.get("model"))
    build.each(message.get("toolCalls") or [], lambda tool: _tool(tool, build))


def _tool(tool: Record, build: Builder) -> None:
    call = tool_call(tool.get("id"), tool["name"], tool.get("args"))
    build.reply([call], extend=True)
    build.at(tool.get("timestamp"))
    responses = [
        part["functionResponse"]["response"]
        for part in blocks(tool.get("result"))
        if "functionResponse" in part
    ]
    if not responses and tool.get("status") not in ("success", "error", "cancelled"):
        return
    text = "\n".join(text_of(response.get("output") or response.get("error")) for response in responses)
    text = text.partition("\n\n<hook_context>")[0]
    if wrapped := _UNTRUSTED.match(text):
        text = wrapped[1] + text[wrapped.end() :]
    failed = tool.get("status") == "error" or any("error" in response for response in responses)
    if tool.get("status") == "cancelled":
        refused = "User denied" in text or "did not allow" in text
        build.result(call.id, text, "refused" if refused else "stopped")
    elif failed:
        build.result(call.id, text, "not_run" if text.startswith(_BLOCKED) else "failed")
    elif call.name == "run_shell_command":
        if started := _BACKGROUND.match(text):
            build.result(call.id, text, "running", job=started[1])
        else:
            text, code = _shell_output(text)
            build.result(call.id, text, "stopped" if text.startswith(_STOPPED) else None, exit_code=code)
    elif call.name == "ask_user":
        build.result(call.id, text, said=_answers(call, text))
    elif call.name == "exit_plan_mode" and text.startswith("Plan rejected"):
        feedback = text.partition("User feedback: ")[2].partition("\n\nThe plan is stored at")[0]
        build.result(call.id, text, "refused", said=[Said(feedback)])
    else:
        build.result(call.id, text)
        if call.name == "activate_skill":
            build.skill(string(call.arguments.get("name")))


def _answers(call: ToolCall, output: str) -> list[Said]:
    """Returns the user's answers. The output names each question by its place in the call."""
    with suppress(*MALFORMED):
        asked = questions_of(call)
        return [Said(string(words), asked[int(n)]) for n, words in json.loads(output)["answers"].items()]
    return []


def _shell_output(text: str) -> tuple[str, int | None]:
    """Returns a command's output and exit code. Newer versions give the code only when it is not 0."""
    if text.startswith("Command: "):
        text = text[text.find("\nOutput: ") + 1 :]
    if not text.startswith("Output: "):
        return text, None
    footer = _FOOTER.search(text, max(0, len(text) - 300))
    status = _EXIT.search(footer[0]) if footer else None
    code = int(status[1]) if status else None if footer and "Signal" in footer[0] else 0
    return text[len("Output: ") : footer.start() if footer else None], code
