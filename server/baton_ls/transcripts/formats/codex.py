"""Codex: the items that its model saw, among events that mostly repeat them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from baton_ls.session.entries import AssistantMessage, Part, Text, Thinking, ToolCall, ToolResult
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.codex_scripts import Script, command_call, patch_call
from baton_ls.transcripts.codex_store import inherited, log_beside
from baton_ls.transcripts.codex_wrappers import is_harness, typed, unwrapped
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import between, blocks, integer, string, text_of, tool_call

_ITEMS = {
    *("message", "reasoning", "function_call", "custom_tool_call", "local_shell_call", "web_search_call"),
    *("function_call_output", "custom_tool_call_output"),
}
_UNREAD = {
    *("ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "additional_tools"),
    *("tool_search_call", "tool_search_output", "image_generation_call", "configuration_update"),
    *("world_state", "token_usage_record", "inter_agent_communication_metadata", "retained_context"),
    *("security_risk_score", "id_allocation"),
}
_NOTES = ("<skill>", "<subagent_notification>", "<user_action>", "<heartbeat>", "<codex_delegation>")
_KILLED = (-1, 137, 143)
_SCRIPTED = "exec-"  # starts the id of a call that a script made
_SPAWNED = re.compile(r'\{"agent_id": ?"([0-9a-f-]{36})"')
_REFUSALS = ("exec command rejected by user", "patch rejected by user", "rejected by user")
_FAILURES = (
    "apply_patch verification failed",
    "failed ",
    "exec_command failed",
    "write_stdin failed",
    "aborted",
    "unsupported call",
)


def claims(record: Record) -> bool:
    if record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context"):
        return "payload" in record
    return "record_type" in record or {"id", "timestamp", "instructions"} <= record.keys()


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "codex"
    reader = _Reader(build)
    build.each(records, reader.record)
    reader.end_scripts()
    for process in reader.processes.values():
        process.result.text = "".join(process.output)


@dataclass(slots=True)
class _Process:
    """A command that outlived its call. Later polls bring the rest of its output and its exit code."""

    result: ToolResult
    output: list[str]

    def end(self, code: int | None) -> None:
        if code is not None:
            self.result.exit_code, self.result.outcome = code, "failed" if code else "ok"


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.has_begun = self.is_idle = False
        self.model = ""
        self.replying = False  # items belong to one response until an output or a prompt comes
        self.said = ""
        self.goal = ""
        self.turns: list[int] = []  # the branch before each prompt
        self.processes: dict[str, _Process] = {}  # by the id of the call that started it
        self.sessions: dict[object, _Process] = {}
        self.polls: dict[str, Record] = {}
        self.ended: set[str] = set()
        self.scripts: dict[str, Script] = {}  # those that still run, by the id of the call that awaits each
        self.has_command_events = False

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
            self._compacted(string(payload.get("message")))
        elif "record_type" not in record and kind not in _UNREAD:
            self.build.unknown(kind)

    def _describe(self, meta: Record) -> None:
        header, source = self.build.header, meta.get("source")
        self.build.is_subagent |= not header.id and isinstance(source, dict) and "subagent" in source
        header.id = header.id or string(meta.get("id"))  # a fork goes on to quote its parent's
        header.workspace = header.workspace or string(meta.get("cwd"))
        header.branch = string((meta.get("git") or {}).get("branch")) or header.branch
        self.has_command_events |= meta.get("history_mode") == "paginated"
        if not self.has_begun:
            self._inherit(meta)

    def _inherit(self, meta: Record) -> None:
        build, self.has_begun = self.build, True
        earlier = inherited(build.path, meta, build.skipped, build.notices)
        build.each(takewhile(lambda _: not (build.glancing and build.first_prompt), earlier), self.record)

    def _compacted(self, summary: str) -> None:
        opening, _, rest = summary.partition("\n")
        summary = rest if opening.startswith("Another language model") else summary
        if isinstance(reply := self.build.last, AssistantMessage) and summary.strip() == self.said:
            reply.parts = [part for part in reply.parts if isinstance(part, ToolCall)]  # it was no answer
        self.build.compaction(summary)
        self.replying = False

    def _event(self, event: Record) -> None:
        if event["type"] == "item_completed":  # how newer versions wrap their events
            event = event["item"] | {"call_id": event["item"].get("id")}
        match event["type"]:
            case "user_message" | "UserMessage":
                text = text_of(event.get("message") or event.get("content")).strip()
                if is_harness(text) and not text.startswith(_NOTES):
                    self._prompt(text)  # typed after all, though its item looked like the harness's
            case "agent_message":
                self._say(string(event["message"]))
            case "AgentMessage" if event.get("delivery") == "async":
                self._say("\n".join(string(block["text"]) for block in event["content"]))
            case "task_started" | "task_complete":
                self.end_scripts()
                self.replying, self.is_idle = False, event["type"] == "task_complete"
                if error := event.get("error"):
                    self.build.failure(string(error["message"]))
            case "turn_aborted":
                self.end_scripts()
                self.build.interrupt()
            case "error":
                self.build.failure(string(event["message"]))
                self.replying = False
            case "thread_goal_updated" if (goal := string(event["goal"]["objective"])) != self.goal:
                self.goal = goal
                if not event.get("turnId"):  # within a turn, it is the model that sets one
                    self.build.user(f"/goal {goal}")
            case "entered_review_mode" | "EnteredReviewMode":
                self.build.user(f"/review {string(event.get('user_facing_hint'))}")
            case "thread_name_updated":
                self.build.header.title = string(event.get("thread_name"))
            case "thread_rolled_back" if self.turns and (count := integer(event["num_turns"]) or 0) > 0:
                self.build.branch, self.replying = self.turns[-count:][0], False
                del self.turns[-count:]
            case "exec_command_end" | "CommandExecution":
                self._command_ended(string(event["call_id"]), event)
            case "patch_apply_end" | "FileChange" if event["call_id"].startswith(_SCRIPTED):
                output = string(event.get("stdout")) + string(event.get("stderr"))
                self._scripted(patch_call(event["call_id"], event), output, event)
            case "sub_agent_activity" | "SubAgentActivity" if event["kind"] == "started":
                self._subagent(event["agent_thread_id"])

    def _command_ended(self, call_id: str, event: Record) -> None:
        output, code = string(event.get("aggregated_output")), integer(event.get("exit_code"))
        if self.is_idle and code in _KILLED:  # a server that Codex ended on its way out has not failed
            return
        if process := self.processes.get(call_id):
            process.end(code)
            if output:
                process.output = [output]
                self.ended.add(call_id)
        elif call_id.startswith(_SCRIPTED):
            self.has_command_events = True
            self._scripted(command_call(call_id, event), output, event)

    def _scripted(self, call: ToolCall, output: str, event: Record) -> None:
        for script in self.scripts.values():
            script.events += 1
        self._add(call)
        self.replying = False
        status, code = event.get("status"), event.get("exit_code")
        self.build.result(
            call.id, output, error=status == "failed", exit_code=code, refused=status == "declined"
        )

    def end_scripts(self) -> None:
        for call_id in list(self.scripts):
            self._end_script(self.scripts.pop(call_id))

    def _end_script(self, script: Script) -> None:
        for call, output in script.steps(has_command_events=self.has_command_events):
            self._call(call)
            if output is not None:
                self._output(call.id, output)

    def _subagent(self, thread: object) -> None:
        if not self.build.is_subagent and (log := log_beside(self.build.path, thread)):
            self.build.subagent(log)

    def _item(self, item: Record) -> None:
        call_id = string(item.get("call_id"))
        match kind := item["type"]:
            case "message" if item["role"] == "assistant":
                self._say(text_of(item["content"]))
            case "message" if item["role"] == "user":
                self._user([text_of(block).strip() for block in blocks(item["content"])])
            case "reasoning":
                self._add(Thinking(text_of(item.get("content") or item.get("summary"))))
            case "function_call":
                self._call(tool_call(call_id, item["name"], item["arguments"]))
            case "custom_tool_call":
                call = tool_call(call_id, item["name"], {"input": string(item["input"])})
                if call.name == "exec":
                    self.scripts[call.id] = Script(call)
                else:
                    self._add(call)
            case "agent_message":  # from another agent
                text = text_of(item["content"])
                self.build.note(
                    text, "summary" if text.startswith("Message Type: FINAL_ANSWER") else "context"
                )
            case "local_shell_call":
                self._add(tool_call(call_id, "shell", item["action"]))
            case "web_search_call":
                self._add(call := tool_call("", "web_search", item.get("action")))
                self.build.result(call.id, "[results not logged]")
            case "function_call_output" if not call_id:  # the harness adds context this way
                self.build.note(text_of(item["output"]))
            case "function_call_output" | "custom_tool_call_output" if script := self.scripts.get(call_id):
                script.answer(item["output"])
                if not script.cell:
                    self._end_script(self.scripts.pop(call_id))
            case "function_call_output" | "custom_tool_call_output":
                self._output(call_id, item["output"])
            case _ if kind != "message" and kind not in _UNREAD:
                self.build.unknown(kind)

    def _call(self, call: ToolCall) -> None:
        cell = call.arguments.get("cell_id") if call.name == "wait" else None
        if awaited := next((key for key, script in self.scripts.items() if script.cell == cell), None):
            self.scripts[call.id] = self.scripts.pop(awaited)
            return
        if call.name == "write_stdin":
            self.polls[call.id] = call.arguments
        self._add(call)

    def _say(self, text: str) -> None:
        """A fork holds its parent's words as events only; otherwise each comes as an event and as an item."""
        # Only the item has its sources in Codex's memory.
        text = text.partition("<oai-mem-citation>")[0]
        if text.strip() != self.said:
            self.said = text.strip()
            self._add(Text(text))

    def _add(self, part: Part) -> None:
        self.build.reply([part], self.model, extend=self.replying)
        self.replying = True

    def _user(self, texts: list[str]) -> None:
        self.replying = False
        for text in filter(is_harness, texts):
            if text.startswith("<user_shell_command>"):
                output, code, _ = unwrapped(between(text, "result"))
                self.build.command(between(text, "command"), output, code)
            elif text.startswith(_NOTES):
                self.build.note(text)
            elif text.startswith("<environment_context>") and not self.build.header.workspace:
                self.build.header.workspace = between(text, "cwd")
        self._prompt("\n".join(text for text in texts if not is_harness(text)))

    def _prompt(self, text: str) -> None:
        if not text.strip():
            return
        self.end_scripts()
        self.said, self.replying = "", False
        self.turns.append(self.build.branch)
        self.build.fork(self.build.branch)
        self.build.user(*typed(text))

    def _output(self, call_id: str, output: object) -> None:
        self.replying = False
        if isinstance(output, dict):
            output = output.get("content")
        text, code, session = unwrapped(text_of(output))
        if spawned := _SPAWNED.match(text):
            self._subagent(spawned[1])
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
        failed = bare and (text.startswith(_FAILURES) or "\nScript error:\n" in f"\n{text}")
        refused = text.startswith(_REFUSALS)
        result = self.build.result(call_id, text, error=failed, exit_code=code, refused=refused)
        if session is not None:
            self.sessions[session] = self.processes[call_id] = _Process(result, [text])
