"""GitHub Copilot CLI: a list of events, with those of its sub-agents in between."""

import re
from collections.abc import Iterator
from dataclasses import replace

from baton_ls.session.actions import action_of, kind_of, questions_of
from baton_ls.session.entries import Outcome, Part, Quota, Said, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.subagents import InlineCalls
from baton_ls.transcripts.values import between, integer, string, tool_call

# Most events only drive the interface, and each version adds some. Only a new family is reported.
_FAMILIES = {"session", "assistant", "tool", "hook", "permission", "subagent", "system", "skill", "model"}
_EXIT = re.compile(r"\n?<(?:shellId: \S+ completed|(?:[^<>\n]* )?exited) with exit code (-?\d{1,10})>\s*\Z")
_RUNNING = re.compile(r"\n?<command [^<>\n]*?(?:shellId|sessionId): ([^\s>]+)[^<>]*>\s*\Z")
_AGENT = re.compile(r"agent_id: ([\w-]+)(?:.*?status: (\w+))?")
_AGENT_STATES: dict[str, Outcome] = {
    **dict.fromkeys(["idle", "completed"], "ok"),
    "running": "running",
    "failed": "failed",
    "cancelled": "stopped",
}
_ERRORS: dict[object, Outcome] = {"rejected": "refused", "denied": "not_run", "timeout": "stopped"}
_ANSWER = re.compile(r"User (?:selected|responded): (?!The user is not available to respond)")


def claims(record: Record) -> bool:
    kinds = ("session.start", "session.resume", "user.message", "assistant.message")
    return record.get("type") in kinds and isinstance(record.get("data"), dict)


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent, build.shell = "copilot", ""
    build.each(records, _Reader(build).event)


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.side_calls = InlineCalls(build)
        self.refusals: dict[object, str] = {}  # the reason, by the id of the call
        self.compacting_from: int | None = None  # it summarises in the background, while the work goes on

    def event(self, event: Record) -> None:
        build, kind, data = self.build, event["type"], event.get("data") or {}
        if build.is_repeat(event.get("id")):
            return
        build.at(event.get("timestamp"))
        if event.get("agentId") or data.get("parentToolCallId"):
            self._subagent_event(kind, data)
            return
        match kind:
            case "session.start" | "session.resume" | "session.context_changed":
                context = data.get("context") or data
                build.header.id = build.header.id or string(data.get("sessionId"))
                build.located(string(context.get("cwd")), string(context.get("branch")))
            case "session.shutdown":
                build.job_ended("")
            case "session.title_changed":
                build.header.title = string(data["title"])
            case "user.message" if data.get("source") in (None, "user"):
                build.user(string(data["content"]))
            case "user.message":
                build.note(string(data["content"]))
            case "assistant.message":
                self._reply(data)
            case "tool.user_requested":
                call = tool_call(data["toolCallId"], data["toolName"], data.get("arguments"))
                call.action = replace(action_of(call), by="user")
                build.reply([call])
            case "tool.execution_complete" if data["toolCallId"] in build.calls:
                self._result(build.calls[data["toolCallId"]], data)
            case "permission.completed" if data["result"]["kind"] == "denied-interactively-by-user":
                self.refusals[data.get("toolCallId")] = string(data["result"].get("feedback"))
            case "skill.invoked":
                build.skill(string(data["name"]), string(data.get("path")))
            case "system.notification":
                self._notification(data["kind"])
                build.note(between(string(data["content"]), "system_notification"))
            case "session.compaction_start":
                self.compacting_from = build.position
            case "session.compaction_complete" if data.get("success"):
                summary = string(data.get("summaryContent"))
                build.compaction(summary, self.compacting_from, data.get("preCompactionTokens"))
            case "session.error":
                reply = build.failure(string(data["message"]))
                reply.quota = reply.quota or (Quota() if data.get("errorType") == "quota" else None)
            case "abort":
                build.interrupt()
            case _ if kind.partition(".")[0] not in _FAMILIES:
                build.unknown(kind)

    def _reply(self, data: Record) -> None:
        parts: list[Part] = [Thinking(string(data.get("reasoningText"))), Text(string(data.get("content")))]
        reply = self.build.reply([*parts, *_calls(data)], data.get("model"))
        if data.get("phase") == "commentary":
            reply.stop = "tools"

    def _result(self, call: ToolCall, data: Record) -> None:
        build, kind = self.build, kind_of(call)
        text = string((data.get("result") or {}).get("content"))
        if not data.get("success"):
            error = data.get("error") or {}
            text, outcome = string(error.get("message")) or text, _ERRORS.get(error.get("code"), "failed")
            outcome = "refused" if call.id in self.refusals else outcome
            build.result(call.id, text, outcome, said=[Said(self.refusals.get(call.id, ""))])
        elif kind in ("agent", "poll") and text.startswith("Agent ") and (agent := _AGENT.search(text)):
            outcome = _AGENT_STATES.get(agent[2] or "running", "unknown")
            report = text.partition("\n\n")[2].removeprefix("[Turn 0]\n") if outcome == "ok" else ""
            build.result(call.id, text.partition("\n\n")[0] if report else text, outcome, job=agent[1])
            build.note(report, "summary", build.jobs.get(agent[1], ""))
        elif kind in ("shell", "poll"):
            job = string(call.arguments.get("shellId")) if kind == "poll" else ""
            if running := _RUNNING.search(text, max(0, len(text) - 400)):
                build.result(call.id, text[: running.start()] or text, "running", job=running[1])
            else:
                text, code = _without_exit_code(text)
                build.result(call.id, text, "unknown" if code is None else None, exit_code=code, job=job)
        elif kind == "ask" and (answer := _ANSWER.match(text)):
            build.result(call.id, text, said=[Said(text[answer.end() :], " ".join(questions_of(call)))])
        else:
            build.result(call.id, text)
            if call.name in ("stop_bash", "stop_powershell") and (stopped := call.arguments.get("shellId")):
                build.job_ended(string(stopped), "stopped")

    def _notification(self, about: Record) -> None:
        code = integer(about.get("exitCode"))
        if about["type"] in ("shell_completed", "shell_detached_completed"):
            outcome: Outcome = "unknown" if code is None else "failed" if code else "ok"
            self.build.job_ended(string(about["shellId"]), outcome, code)
        elif about["type"] in ("agent_completed", "agent_idle"):
            outcome = _AGENT_STATES.get(about.get("status", "idle"), "unknown")
            self.build.job_ended(string(about["agentId"]), outcome)

    def _subagent_event(self, kind: str, data: Record) -> None:
        if kind == "assistant.message":
            self.side_calls.made(*_calls(data))
        elif kind == "tool.execution_complete" and data.get("success"):
            text, code = _without_exit_code(string((data.get("result") or {}).get("content")))
            if not code:
                self.side_calls.worked(data["toolCallId"], text, self.build.time)


def _calls(message: Record) -> list[ToolCall]:
    return [
        tool_call(each["toolCallId"], each["name"], each.get("arguments"))
        for each in message.get("toolRequests") or []
    ]


def _without_exit_code(output: str) -> tuple[str, int | None]:
    status = _EXIT.search(output, max(0, len(output) - 200))
    return (output[: status.start()], int(status[1])) if status else (output, None)
