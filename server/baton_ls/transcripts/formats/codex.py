"""Codex: the items that its model saw, among events that mostly repeat them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import (
    AssistantMessage,
    Outcome,
    Part,
    Said,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.codex_scripts import Script, command_call, patch_call
from baton_ls.transcripts.codex_store import inherited, log_beside
from baton_ls.transcripts.codex_wrappers import (
    answers,
    is_harness,
    late_answers,
    outcome_of,
    typed,
    unwrapped,
)
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import between, blocks, integer, is_windows_path, string, text_of, tool_call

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
_SPAWNED = re.compile(r'\{"(?:agent_id|task_name)": ?"([^"]{1,200})"')
_AGENT_STATES: dict[str, Outcome] = {"completed": "ok", "errored": "failed", "shutdown": "stopped"}
_PRINTED_FILE = re.compile(r"""(?:cat|sed -n \S+|Get-Content(?: -\w+)*) ['"]?([^'"\s;&|]+)""")
# The prompts that the buttons under a plan send. The desktop app's is followed by the plan.
_APPROVALS = ("Implement the plan.", "PLEASE IMPLEMENT THIS PLAN:")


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

    def end(self, code: int | None, *, stopped: bool = False) -> None:
        if code is not None and self.result.outcome != "stopped":
            self.result.exit_code = None if stopped else code
            self.result.outcome = "stopped" if stopped else "failed" if code else "ok"


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.has_begun = self.is_idle = False
        self.model = ""
        self.replying = False  # items belong to one response until an output or a prompt comes
        self.said = ""
        self.objective = ""
        self.plan: ToolCall | None = None  # proposed, and not answered yet
        self.shell = ""
        self.turns: list[int] = []  # the branch before each prompt
        self.processes: dict[str, _Process] = {}  # by the id of the call that started it
        self.sessions: dict[object, _Process] = {}
        self.polls: dict[str, Record] = {}
        self.ended: set[str] = set()
        self.reports: set[tuple[str, str]] = set()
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
            self.build.located(string(payload.get("cwd")))
        elif kind == "compacted":
            self._compacted(string(payload.get("message")), payload.get("replacement_history"))
        elif "record_type" not in record and kind not in _UNREAD:
            self.build.unknown(kind)

    def _describe(self, meta: Record) -> None:
        header, source = self.build.header, meta.get("source")
        self.build.is_subagent |= not header.id and isinstance(source, dict) and "subagent" in source
        header.id = header.id or string(meta.get("id"))  # a fork goes on to quote its parent's
        header.workspace = header.workspace or string(meta.get("cwd"))
        self.build.located(branch=string((meta.get("git") or {}).get("branch")))
        self.has_command_events |= meta.get("history_mode") == "paginated"
        if not self.has_begun:
            self._inherit(meta)

    def _inherit(self, meta: Record) -> None:
        build, self.has_begun = self.build, True
        earlier = inherited(build.path, meta, build.skipped, build.notices)
        build.each(takewhile(lambda _: not build.has_shown_enough, earlier), self.record)

    def _compacted(self, summary: str, history: list[Record] | None) -> None:
        """The summary may be encrypted. Beside it, Codex keeps the user's newest messages."""
        opening, _, rest = summary.partition("\n")
        summary = rest if opening.startswith("Another language model") else summary
        if isinstance(reply := self.build.last, AssistantMessage) and summary.strip() == self.said:
            reply.parts = [part for part in reply.parts if isinstance(part, ToolCall)]  # it was no answer
        position = self.build.position
        self.build.compaction(summary)
        kept = (_texts(item) for item in history or [] if item.get("role") == "user")
        self.build.forget(position, (typed(_own_words(texts))[0].strip() for texts in kept))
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
                self._say(string(event["message"]), event.get("phase"))
            case "AgentMessage" if event.get("delivery") == "async":
                self._say("\n".join(string(block["text"]) for block in event["content"]), "commentary")
            case "task_started" | "task_complete":
                self.end_scripts()
                self.replying, self.is_idle = False, event["type"] == "task_complete"
                if self.is_idle and isinstance(last := self.build.last, AssistantMessage) and not last.calls:
                    last.stop = "end" if last.stop == "tools" else last.stop
                if error := event.get("error"):
                    self.build.failure(string(error["message"]))
            case "turn_aborted":
                self.end_scripts()
                self.build.interrupt()
                self.replying = False
            case "error":
                self.build.failure(string(event["message"]))
                self.replying = False
            case "thread_goal_updated":
                self._goal(event["goal"], by_user=not event.get("turnId"))
            case "thread_goal_cleared":
                self.build.goal("")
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

    def _goal(self, goal: Record, *, by_user: bool) -> None:
        objective = string(goal["objective"])
        if by_user and objective != self.objective:
            self.build.user(f"/goal {objective}")
        self.objective = objective
        self.build.goal("" if goal.get("status") in ("complete", "paused") else objective)

    def _command_ended(self, call_id: str, event: Record) -> None:
        output, code = string(event.get("aggregated_output")), integer(event.get("exit_code"))
        # A server that Codex ended on its way out has not failed.
        killed = self.is_idle and code in _KILLED
        if process := self.processes.get(call_id):
            process.end(code, stopped=killed)
            if output:
                process.output = [output]
                self.ended.add(call_id)
        elif call_id.startswith(_SCRIPTED) and not killed:
            self.has_command_events = True
            self._scripted(command_call(call_id, event), output, event)

    def _scripted(self, call: ToolCall, output: str, event: Record) -> None:
        for script in self.scripts.values():
            script.events += 1
        self._add(call)
        self.replying = False
        outcomes: dict[object, Outcome] = {"failed": "failed", "declined": "refused"}
        self.build.result(
            call.id, output, outcomes.get(event.get("status")), exit_code=event.get("exit_code")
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
                self._say(text_of(item["content"]), item.get("phase"))
            case "message" if item["role"] == "user":
                self._user(_texts(item))
            case "reasoning":
                self._add(Thinking(text_of(item.get("content") or item.get("summary"))))
            case "function_call":
                server = string(item.get("namespace")).rstrip("_")
                name = f"{server}__{item['name']}" if server.startswith("mcp__") else item["name"]
                self._call(tool_call(call_id, name, item["arguments"]))
            case "custom_tool_call":
                call = tool_call(call_id, item["name"], {"input": string(item["input"])})
                if call.name == "exec":
                    self.scripts[call.id] = Script(call)
                else:
                    self._add(call)
            case "agent_message":  # from another agent
                self._agent_message(string(item.get("author")), text_of(item["content"]))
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

    def _agent_message(self, author: str, text: str) -> None:
        if text.startswith("Message Type: FINAL_ANSWER"):
            self._report(author, "ok", text.partition("\nPayload:")[2] or text)
        else:
            self.build.note(text)

    def _agent_state(self, agent: str, state: object) -> None:
        """A state is a word, or an object with one key whose value is the agent's last message."""
        for name, text in (state if isinstance(state, dict) else {state: ""}).items():
            if name in _AGENT_STATES:
                self._report(agent, _AGENT_STATES[name], string(text))

    def _report(self, agent: str, outcome: Outcome, text: str) -> None:
        if (agent, text) not in self.reports:  # it comes as a notification, and again to whoever waits
            self.reports.add((agent, text))
            if agent:
                self.build.job_ended(agent, outcome)
            self.build.note(text, "summary", self.build.jobs.get(agent, agent))

    def _say(self, text: str, phase: object) -> None:
        """A fork holds its parent's words as events only; otherwise each comes as an event and as an item."""
        # Only the item has its sources in Codex's memory.
        text, _, rest = text.partition("<oai-mem-citation>")[0].partition("<proposed_plan>\n")
        plan, _, after = rest.partition("</proposed_plan>")
        if (words := (text + after).strip()) and words != self.said:
            self.said = words
            self.replying &= phase != "final_answer"  # the closing words stand alone
            reply = self._add(Text(words))
            reply.stop = "tools" if phase == "commentary" else reply.stop
        if plan and not (self.plan and self.plan.arguments["plan"] == plan.strip()):
            self.plan = tool_call("", "plan", {"plan": plan.strip()})
            self._add(self.plan)

    @property
    def posix(self) -> bool:
        if self.shell:
            return not self.shell.lower().startswith(("powershell", "pwsh", "cmd"))
        return not is_windows_path(self.build.header.workspace)

    def _add(self, part: Part) -> AssistantMessage:
        if isinstance(part, ToolCall) and kind_of(part) == "shell" and not self.posix:
            part.action = replace(action_of(part), posix=False)
        extend, self.replying = self.replying, True
        return self.build.reply([part], self.model, extend=extend)

    def _user(self, texts: list[str]) -> None:
        self.replying = False
        for text in filter(is_harness, texts):
            if text.startswith("<user_shell_command>"):
                output, code, _ = unwrapped(between(text, "result"))
                self.build.command(between(text, "command"), output, code, posix=self.posix)
            elif text.startswith("<subagent_notification>"):
                notice = json.loads(between(text, "subagent_notification"))
                self._agent_state(
                    string(notice.get("agent_id") or notice.get("agent_path")), notice["status"]
                )
            elif text.startswith("<environment_context>"):
                self.build.located(between(text, "cwd"))
                self.shell = between(text, "shell") or self.shell
            elif text.startswith(_NOTES):
                if text.startswith("<skill>"):
                    self.build.skill(between(text, "name"), between(text, "path"))
                self.build.note(text)
        self._prompt(_own_words(texts))

    def _prompt(self, text: str) -> None:
        if not text.strip():
            return
        build = self.build
        self.end_scripts()
        self.said, self.replying = "", False
        if said := late_answers(text):
            build.reply(
                [call := tool_call("", "ask", {"question": " ".join(each.question for each in said)})]
            )
            self._answered(call.id, said)
            return
        button, _, plan = text.partition("\n")
        approves = button in _APPROVALS
        proposed, self.plan = self.plan, None
        if proposed:  # after any other prompt, only the user's words tell what became of it
            build.result(proposed.id, "", "ok" if approves else "unknown")
        self.turns.append(build.branch)
        build.fork(build.branch)
        if button != _APPROVALS[1]:
            build.user(*typed(text))
            return
        build.user(_APPROVALS[0])
        if not proposed or proposed.arguments["plan"] != plan.strip():
            build.note(plan, "command", "plan")

    def _output(self, call_id: str, output: object) -> None:
        build, self.replying = self.build, False
        if isinstance(output, dict):
            output = output.get("content")
        text, code, session = unwrapped(text_of(output))
        call, poll = build.calls.get(call_id), self.polls.pop(call_id, {})
        if process := self.sessions.get(integer(poll.get("session_id"))):
            self._polled(call_id, process, string(poll.get("chars")), text, code)
        elif session is not None:
            result = build.result(call_id, text, "running", job=str(session))
            self.sessions[session] = self.processes[call_id] = _Process(result, [text])
        elif spawned := _SPAWNED.match(text):
            self._subagent(spawned[1])
            build.result(call_id, text, "running", job=spawned[1])
        elif call and kind_of(call) == "ask" and (said := answers(call, text)):
            self._answered(call_id, said)
        else:
            result = build.result(call_id, text, outcome_of(text) if code is None else None, exit_code=code)
            if call and result.outcome == "ok":
                self._succeeded(call, text)

    def _answered(self, call_id: str, said: list[Said]) -> None:
        self.build.result(call_id, "\n".join(f"{each.question}\n{each.words}" for each in said), said=said)

    def _polled(self, call_id: str, process: _Process, keys: str, text: str, code: int | None) -> None:
        """The output goes to the command's own result, so that it can be read in one piece."""
        process.end(code, stopped="\x03" in keys and code != 0)
        if not keys:
            if process.result.call_id not in self.ended:
                process.output.append(text)
            text = "[see the result of the command]"
        started = process.result
        self.build.result(call_id, text, started.outcome, exit_code=started.exit_code, job=started.job)

    def _succeeded(self, call: ToolCall, text: str) -> None:
        if call.name in ("wait", "wait_agent") and text.startswith('{"status":{'):
            for agent, state in json.loads(text)["status"].items():
                self._agent_state(agent, state)
        elif call.name == "close_agent":
            agent = string(call.arguments.get("target") or call.arguments.get("id"))
            if agent and all(agent != reported for reported, _ in self.reports):
                self.build.job_ended(agent, "stopped")
        elif text.startswith("---") and (printed := _PRINTED_FILE.match(action_of(call).text)):
            self.build.skill_read(printed[1])


def _texts(message: Record) -> list[str]:
    return [text_of(block).strip() for block in blocks(message["content"])]


def _own_words(texts: list[str]) -> str:
    return "\n".join(text for text in texts if not is_harness(text))
