"""Codex: the items that its model saw, among events that mostly repeat them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from baton_ls.session.entries import Attachment, Part, Text, Thinking, ToolResult
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import MALFORMED, between, blocks, integer, string, text_of, tool_call

_ITEMS = {
    *("message", "reasoning", "function_call", "custom_tool_call", "local_shell_call", "web_search_call"),
    *("function_call_output", "custom_tool_call_output"),
}
_UNREAD = ("ghost_snapshot", "compaction", "compaction_summary", "tool_search_call", "tool_search_output")
_TAG = re.compile(r"</?([a-z_]+)[ >]")
_HARNESS = (
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested",
    "Warning: The maximum number of",
)
_REQUEST = "## My request for Codex:"
_ENVELOPE = ("Chunk ID: ", "Command: ", "Exit code: ", "Wall time: ")
_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,10})|Process running with session ID (\d{1,15}))$",
    re.MULTILINE,
)
_SPAWNED = re.compile(r'\{"agent_id": ?"([0-9a-f-]{36})"')
_REFUSALS = ("exec command rejected by user", "patch rejected by user", "rejected by user")
_FAILURES = (
    "apply_patch verification failed",
    "failed ",
    "exec_command failed",
    "write_stdin failed",
    "aborted",
)


def claims(record: Record) -> bool:
    if record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context"):
        return "payload" in record
    return "record_type" in record or {"id", "timestamp", "instructions"} <= record.keys()


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "codex"
    reader = _Reader(build)
    build.each(records, reader.record)
    for process in reader.processes.values():
        process.result.text = "".join(process.output)


@dataclass(slots=True)
class _Process:
    """A command that outlived its call. Later polls bring the rest of its output and its exit code."""

    result: ToolResult
    output: list[str]

    def end(self, code: int | None) -> None:
        if code is not None:
            self.result.exit_code, self.result.is_error = code, code != 0


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.model = ""
        self.replying = False  # items belong to one response until an output or a prompt comes
        self.said = ""
        self.turns: list[int] = []  # the branch before each prompt
        self.processes: dict[str, _Process] = {}  # by the id of the call that started it
        self.sessions: dict[object, _Process] = {}
        self.polls: dict[str, Record] = {}
        self.ended: set[str] = set()

    def record(self, record: Record) -> None:
        self.build.at(record.get("timestamp"))
        kind, payload = record.get("type"), record.get("payload", record)  # early versions have no envelope
        if kind == "response_item" or kind in _ITEMS:
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "session_meta" or (kind is None and "id" in record):
            self._describe(payload)
        elif kind == "turn_context":
            self.model = string(payload.get("model"))
        elif kind == "compacted":
            summary = string(payload.get("message"))
            opening, _, rest = summary.partition("\n")
            self.build.compaction(rest if opening.startswith("Another language model") else summary)
        elif "record_type" not in record:
            self.build.unknown(kind)

    def _describe(self, meta: Record) -> None:
        header, source = self.build.header, meta.get("source")
        self.build.is_subagent |= not header.id and isinstance(source, dict) and "subagent" in source
        header.id = header.id or string(meta.get("id"))  # a fork goes on to quote its parent's
        header.workspace = header.workspace or string(meta.get("cwd"))
        header.branch = string((meta.get("git") or {}).get("branch")) or header.branch

    def _event(self, event: Record) -> None:
        match event["type"]:
            case "user_message" if _is_harness(text := string(event["message"]).strip()):
                self._prompt(text)  # typed after all, though its item looked like the harness's
            case "agent_message":
                self._say(string(event["message"]))
            case "task_started" | "task_complete":
                self.replying = False
            case "turn_aborted":
                self.build.interrupt()
            case "error":
                self.build.failure(string(event["message"]))
                self.replying = False
            case "thread_name_updated":
                self.build.header.title = string(event.get("thread_name"))
            case "thread_rolled_back" if self.turns and (count := integer(event["num_turns"]) or 0) > 0:
                self.build.branch, self.replying = self.turns[-count:][0], False
                del self.turns[-count:]
            case "exec_command_end" if process := self.processes.get(event["call_id"]):
                process.end(integer(event.get("exit_code")))
                if output := string(event.get("aggregated_output")):
                    process.output = [output]
                    self.ended.add(event["call_id"])

    def _item(self, item: Record) -> None:
        call_id = item.get("call_id")
        match kind := item["type"]:
            case "message" if item["role"] == "assistant":
                self._say(text_of(item["content"]))
            case "message" if item["role"] == "user":
                self._user([text_of(block).strip() for block in blocks(item["content"])])
            case "reasoning":
                self._add(Thinking(text_of(item.get("content") or item.get("summary"))))
            case "function_call":
                call = tool_call(call_id, item["name"], item["arguments"])
                if call.name == "write_stdin":
                    self.polls[call.id] = call.arguments
                self._add(call)
            case "custom_tool_call":
                self._add(tool_call(call_id, item["name"], {"input": item["input"]}))
            case "local_shell_call":
                self._add(tool_call(call_id, "shell", item["action"]))
            case "web_search_call":
                self._add(call := tool_call("", "web_search", item.get("action")))
                self.build.result(call.id, "[results not logged]")
            case "function_call_output" | "custom_tool_call_output":
                self._output(string(call_id), item["output"])
            case _ if kind != "message" and kind not in _UNREAD:
                self.build.unknown(kind)

    def _say(self, text: str) -> None:
        """A fork holds its parent's words as events only; otherwise each comes as an event and as an item."""
        if text.strip() != self.said:
            self.said = text.strip()
            self._add(Text(text))

    def _add(self, part: Part) -> None:
        self.build.reply([part], self.model, extend=self.replying)
        self.replying = True

    def _user(self, texts: list[str]) -> None:
        self.replying = False
        for text in filter(_is_harness, texts):
            if text.startswith("<user_shell_command>"):
                output, code, _ = _unwrapped(between(text, "result"))
                self.build.command(between(text, "command"), output, code)
            elif text.startswith(("<skill>", "<subagent_notification>", "<user_action>")):
                self.build.note(text)
            elif text.startswith("<environment_context>") and not self.build.header.workspace:
                self.build.header.workspace = between(text, "cwd")
        self._prompt("\n".join(text for text in texts if not _is_harness(text)))

    def _prompt(self, text: str) -> None:
        if not text.strip():
            return
        self.said = ""
        self.turns.append(self.build.branch)
        self.build.fork(self.build.branch)
        context, found, request = text.partition(_REQUEST)
        if found and request.strip():
            self.build.user(request, [Attachment("editor", context.strip())])
        else:
            self.build.user(text)

    def _output(self, call_id: str, output: object) -> None:
        self.replying = False
        if isinstance(output, dict):
            output = output.get("content")
        text, code, session = _unwrapped(text_of(output))
        if (spawned := _SPAWNED.match(text)) and len(days := self.build.path.absolute().parents) > 3:
            self.build.subagents_in(days[3], f"[0-9]*/[0-9]*/[0-9]*/rollout-*-{spawned[1]}.jsonl")
        poll = self.polls.pop(call_id, {})
        if process := self.sessions.get(integer(poll.get("session_id"))):
            process.end(code)
            if not poll.get("chars"):
                if process.result.call_id not in self.ended:
                    process.output.append(text)
                text = "[see the result of the command]"
            self.build.result(call_id, text)
            return
        bare = code is None and session is None
        failed, refused = bare and text.startswith(_FAILURES), text.startswith(_REFUSALS)
        result = self.build.result(call_id, text, error=failed, exit_code=code, refused=refused)
        if session is not None:
            self.sessions[session] = self.processes[call_id] = _Process(result, [text])


def _is_harness(text: str) -> bool:
    tag = _TAG.match(text)
    return text.startswith(_HARNESS) or bool(tag and (tag[1] == "image" or text.endswith(f"</{tag[1]}>")))


def _unwrapped(output: str) -> tuple[str, int | None, int | None]:
    """A command's own output, its exit code, and the id of its session while it still runs."""
    if output.startswith('{"output":'):
        with suppress(*MALFORMED):
            envelope = json.loads(output)
            return string(envelope["output"]), integer(envelope["metadata"]["exit_code"]), None
    if output.startswith(_ENVELOPE):
        head, found, body = output.partition("\nOutput:")
        if found and (status := _STATUS.search(head)):
            code, session = (int(number) if number else None for number in status.groups())
            return body.removeprefix("\n"), code, session
    return output, None, None
