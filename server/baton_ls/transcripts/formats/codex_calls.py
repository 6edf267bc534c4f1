"""Codex's tool calls with their outputs, and the commands, scripts and sub-agents that outlive a call."""

import json
import re
from itertools import islice

from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import AssistantMessage, Outcome, Part, Said, ToolCall, ToolResult
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.codex_store import log_beside
from baton_ls.transcripts.formats.codex_scripts import CodexScript, command_call, patch_call
from baton_ls.transcripts.formats.codex_wrappers import answers, outcome_of, unwrapped
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import integer, string, text_of

_KILLED = (-1, 137, 143)
_POLLED_WITHIN = 50  # commands, among which the one that a poll belongs to is looked for
_SCRIPTED = "exec-"  # starts the id of a call that a script made
_STATUSES: dict[object, Outcome] = {"failed": "failed", "declined": "refused"}
_SPAWNED = re.compile(r'\{"(?:agent_id|task_name)": ?"([^"]{1,200})"')
_AGENT_STATES: dict[str, Outcome] = {"completed": "ok", "errored": "failed", "shutdown": "stopped"}
_PRINTED_FILE = re.compile(r"""(?:cat|sed -n \S+|Get-Content(?: -\w+)*) ['"]?([^'"\s;&|]+)""")


class Calls:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.model = ""
        self.replying = False  # items belong to one response until an output or a prompt comes
        self.has_command_events = False
        self._unended: dict[str, ToolResult] = {}  # of commands with no exit code so far, by the call's id
        self._newest: dict[str, ToolResult] = {}  # the newest word of each process, by the id that polls give
        self._scripts: dict[
            str, CodexScript
        ] = {}  # those that still run, by the id of the call that awaits each
        self._failed: set[str] = set()  # MCP calls, whose outputs do not show it
        self._reports: set[tuple[str, str]] = set()

    def add(self, part: Part) -> AssistantMessage:
        """Add any part to the response that is being read."""
        extend, self.replying = self.replying, True
        return self.build.reply([part], self.model, extend=extend)

    def call(self, call: ToolCall) -> None:
        cell = call.arguments.get("cell_id") if call.name == "wait" else None
        if awaited := next((key for key, script in self._scripts.items() if script.cell == cell), None):
            self._scripts[call.id] = self._scripts.pop(awaited)
        elif call.name == "exec" and isinstance(call.arguments.get("input"), str):
            self._scripts[call.id] = CodexScript(call)
        else:
            self.add(call)

    def output(self, call_id: str, output: object) -> None:
        if script := self._scripts.get(call_id):
            script.answer(output)
            if not script.cell:
                self._end_script(self._scripts.pop(call_id))
        else:
            self._result(call_id, [text_of(output.get("content") if isinstance(output, dict) else output)])

    def event(self, event: Record, *, is_idle: bool) -> None:
        """Take what an event tells of a call. Other events are ignored."""
        match event["type"]:
            case "exec_command_end" | "CommandExecution":
                self._command_ended(string(event["call_id"]), event, is_idle=is_idle)
            case "patch_apply_end" | "FileChange" if event["call_id"].startswith(_SCRIPTED):
                output = string(event.get("stdout")) + string(event.get("stderr"))
                self._scripted(patch_call(event["call_id"], event), output, event)
            case "mcp_tool_call_end" | "McpToolCall":
                result = event.get("result") or {}
                if event.get("status") == "failed" or "Err" in result or result.get("Ok", {}).get("isError"):
                    self._failed.add(event["call_id"])
            case "sub_agent_activity" | "SubAgentActivity" if event["kind"] == "started":
                self._subagent(event["agent_thread_id"])

    def answered(self, call_id: str, said: list[Said]) -> None:
        self.build.result(call_id, "\n".join(f"{each.question}\n{each.words}" for each in said), said=said)

    def agent_state(self, agent: str, state: object) -> None:
        """Records a sub-agent's state: a word, or an object with one key whose value is its last message."""
        for name, words in (state if isinstance(state, dict) else {state: ""}).items():
            # A report comes as a notification, and again to whoever waits for it.
            if name in _AGENT_STATES and (agent, text := string(words)) not in self._reports:
                self._reports.add((agent, text))
                if agent:
                    self.build.job_ended(agent, _AGENT_STATES[name])
                self.build.note(text, "summary", self.build.jobs.get(agent, agent))

    def end_scripts(self) -> None:
        for call_id in list(self._scripts):
            self._end_script(self._scripts.pop(call_id))

    def _result(self, call_id: str, printed: list[str]) -> None:
        build, self.replying = self.build, False
        texts, codes, sessions = zip(*map(unwrapped, printed or [""]), strict=True)
        text, call = "\n".join(texts), build.calls.get(call_id) or ToolCall(call_id, "unknown", {})
        code = next((each for each in reversed(codes) if each is not None), None)
        session = next(filter(None, sessions), None) if code is None else None
        kind = kind_of(call)
        if (
            call.name == "exec" and kind == "shell"
        ):  # an exit code that a script printed is only one command's
            build.result(call_id, text, outcome_of(text) if text.startswith("aborted") else "unknown")
        elif kind == "poll" and (job := self._process_of(call)):
            self._polled(call, job, text, code, is_running=bool(session))
        elif session:
            result = build.result(call_id, text, "running", job=str(session))
            self._newest[result.job] = self._unended[call_id] = result
        elif kind == "agent" and (spawned := _SPAWNED.match(text)):
            self._subagent(spawned[1])
            build.result(call_id, text, "running", job=spawned[1])
        elif kind == "ask" and (said := answers(call, text)):
            self.answered(call_id, said)
        else:
            outcome = "failed" if call_id in self._failed else outcome_of(text) if code is None else None
            result = build.result(call_id, text, outcome, exit_code=code)
            if result.outcome == "ok":
                self._succeeded(call, text)
            elif result.outcome == "unknown":
                self._unended[call_id] = result

    def _process_of(self, poll: ToolCall) -> str:
        """Returns the process that a call polls.

        A script may print its id in any words, so outputs are searched.
        """
        job = str(integer(poll.arguments.get("session_id")) or "")
        if job and job not in self._newest:
            mention = re.compile(rf"\b{job}\b")
            for result in islice(reversed(self._unended.values()), _POLLED_WITHIN):
                if not result.job and mention.search(result.text[:200] + "\n" + result.text[-200:]):
                    result.job, self._newest[job] = job, result
                    break
        return job if job in self._newest else ""

    def _polled(self, poll: ToolCall, job: str, text: str, code: int | None, *, is_running: bool) -> None:
        if (earlier := self._newest[job]).outcome == "unknown":
            earlier.outcome = "running"  # since it is polled again
        outcome: Outcome | None = None if code is not None else "running" if is_running else "unknown"
        if "\x03" in string(poll.arguments.get("chars")) and code != 0 and not is_running:
            outcome, code = "stopped", None
        self._newest[job] = self.build.result(poll.id, text, outcome, exit_code=code, job=job)

    def _succeeded(self, call: ToolCall, text: str) -> None:
        if call.name in ("wait", "wait_agent") and text.startswith('{"status":{'):
            for agent, state in json.loads(text)["status"].items():
                self.agent_state(string(agent), state)
        elif call.name == "close_agent":
            agent = string(call.arguments.get("target") or call.arguments.get("id"))
            if agent and all(agent != reported for reported, _ in self._reports):
                self.build.job_ended(agent, "stopped")
        elif text.startswith("---") and (printed := _PRINTED_FILE.match(action_of(call).text)):
            self.build.skill_read(printed[1])  # a skill's file opens with front matter

    def _command_ended(self, call_id: str, event: Record, *, is_idle: bool) -> None:
        output, code = string(event.get("aggregated_output")), integer(event.get("exit_code"))
        killed = is_idle and code in _KILLED  # a server that Codex ended on its way out has not failed
        if (result := self._unended.pop(call_id, None)) and code is not None:
            if self._newest.get(result.job, result).outcome != "stopped":
                result.text, result.exit_code = output or result.text, None if killed else code
                result.outcome = "stopped" if killed else "failed" if code else "ok"
        elif call_id.startswith(_SCRIPTED) and not killed:
            self.has_command_events = True
            self._scripted(command_call(call_id, event), output, event)

    def _scripted(self, call: ToolCall, output: str, event: Record) -> None:
        for script in self._scripts.values():
            script.events += 1
        self.add(call)
        self.replying = False
        outcome = _STATUSES.get(event.get("status"))
        self.build.result(call.id, output, outcome, exit_code=event.get("exit_code"))

    def _end_script(self, script: CodexScript) -> None:
        for call, output in script.steps(has_command_events=self.has_command_events):
            self.add(call)
            if output is not None:
                self._result(call.id, output)

    def _subagent(self, thread: object) -> None:
        build = self.build
        if not (build.is_subagent or build.glancing) and (log := log_beside(build.path, thread)):
            build.subagent(log)
