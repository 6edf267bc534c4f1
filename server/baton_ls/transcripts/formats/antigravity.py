"""Antigravity and its `agy`: numbered steps, where the steps after a reply answer its calls in order."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from baton_ls.session.actions import action_of, checklist, kind_of, questions_of
from baton_ls.session.entries import Action, Outcome, Quota, Text, Thinking, ToolCall, ToolResult
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.homes import antigravity_folders
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import answer, between, integer, string, text_of, tool_call

_TIMES = re.compile(r"(?:(?:Created|Completed) At: .*\n?)*")
_EXIT = re.compile(
    r"\s*(?:The command completed successfully"
    r"|(?:The c|C)ommand (?:exited with|failed with exit) code:? (-?\d{1,10}))"
    r"\.?\s*(?:(?:Command output|Output|Stdout):\s?)?"
)
_STARTED = re.compile(r"Tool is running as a background task with task id: (\S*\w)")
_ENDED = re.compile(r'content=Task id "([^"\n]+)" (finished|was cancell?ed)(?: with result:)?')
_ANSWER = re.compile(r"^A\d+: ", re.MULTILINE)
_ARTIFACT = re.compile(
    r"[/\\]antigravity[\w-]*[/\\]brain[/\\].*?([^/\\]+)$"
)  # its notes, outside the project
_ADDED = re.compile(
    r"<(ADDITIONAL_METADATA|USER_SETTINGS_CHANGE)>.*?(?:</\1>|\Z)|</?USER_REQUEST>", re.DOTALL
)
_APPROVED = "The user has approved this document."
_SYSTEM_STEPS = (
    "SYSTEM_MESSAGE",
    "CHECKPOINT",
    "CONVERSATION_HISTORY",
    "EPHEMERAL_MESSAGE",
    "KNOWLEDGE_ARTIFACTS",
)


def claims(record: Record) -> bool:
    return "step_index" in record and "type" in record


def read(records: Iterator[Record], build: Builder) -> None:
    header, folders = build.header, build.path.absolute().parents
    header.agent, build.shell = "antigravity", ""
    if len(folders) > 4 and folders[3].name == "brain":
        header.id = folders[2].name
        if not build.glancing:
            header.workspace = antigravity_folders(folders[4]).get(header.id, "")
    build.each(records if build.glancing else _standing(records, build), _Reader(build).step)


def _standing(records: Iterator[Record], build: Builder) -> list[Record]:
    """Steps are logged out of order, and again when their state changes. A rewind uses its numbers again."""
    earlier: list[Record] = []
    steps: dict[int, Record] = {}

    def add(step: Record) -> None:
        index = integer(step["step_index"]) or 0
        if (old := steps.get(index)) and step["type"] == "USER_INPUT" and step != old:
            taken = [steps.pop(each) for each in sorted(steps) if each >= index]
            if index:
                build.left_out += len(taken)
            else:  # it also counts from 0 again when it resumes
                earlier.extend(taken)
        steps[index] = step

    build.each(records, add)
    return [*earlier, *(steps[index] for index in sorted(steps))]


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.waiting: dict[int, ToolCall] = {}  # by the number of the step that should answer each
        self.receipts: dict[str, ToolResult] = {}  # of the tasks in the background
        self.plan: ToolResult | None = None
        self.task_list = ""

    def step(self, step: Record) -> None:
        build, kind, index = self.build, step["type"], integer(step["step_index"]) or 0
        build.at(step.get("created_at"))
        text = _TIMES.sub("", text_of(step.get("content")), count=1)
        error = string(step.get("error")) or text
        if kind == "USER_INPUT":
            self.waiting.clear()
            build.user(words := _ADDED.sub("", text))  # comments on a plan stand outside the tags
            if self.plan and _APPROVED in words:
                self.plan.outcome = "ok"
        elif kind == "PLANNER_RESPONSE":
            calls = [self._call(each) for each in step.get("tool_calls") or []]
            self.waiting = dict(enumerate(calls, index + 1))
            build.reply([Thinking(string(step.get("thinking"))), Text(text), *calls], step.get("model"))
            if step.get("status") == "CANCELED":
                build.interrupt()
        elif kind in _SYSTEM_STEPS or step.get("source") == "USER_EXPLICIT":
            self.waiting = {at + (at >= index): call for at, call in self.waiting.items()}
            self._system(kind, text)
        elif self.waiting and (kind != "ERROR_MESSAGE" or "tool call" in error):
            self._result(self.waiting.pop(index if index in self.waiting else min(self.waiting)), step, text)
        elif kind == "ERROR_MESSAGE":
            reply = build.failure(error)
            reply.quota = reply.quota or (Quota() if "quota reached" in error else None)
        else:
            build.note(text)

    def _call(self, made: Record) -> ToolCall:
        call = tool_call("", made["name"], made.get("args"))
        if self.build.path.name != "transcript_full.jsonl":  # the shorter log has each value as JSON text
            call = tool_call("", call.name, {name: _decoded(value) for name, value in call.arguments.items()})
        action, header = action_of(call), self.build.header
        if artifact := _ARTIFACT.search("".join(action.paths[:1])[:500]):
            call.action = self._artifact(artifact[1], call.arguments) if action.changes else Action("think")
        elif not header.workspace:
            header.workspace = _workspace(
                action.folder or string(call.arguments.get("DirectoryPath")), action
            )
        return call

    def _artifact(self, name: str, arguments: Record) -> Action:
        """Returns the action of a write to the files in which the agent keeps its plan and its to-do list."""
        content = string(arguments.get("CodeContent"))
        if name == "task.md":
            self.task_list = content or self.task_list
            for edit in arguments.get("ReplacementChunks") or [arguments]:
                if isinstance(edit, dict) and (old := string(edit.get("TargetContent"))):
                    self.task_list = self.task_list.replace(old, string(edit.get("ReplacementContent")), 1)
            return Action(
                "todo",
                tasks=checklist(self.task_list.replace("`[", "[").replace("]`", "]").replace("[/]", "[~]")),
            )
        return (
            Action("plan", text=content) if name == "implementation_plan.md" and content else Action("think")
        )

    def _result(self, call: ToolCall, step: Record, text: str) -> None:
        build, kind, error = self.build, kind_of(call), string(step.get("error"))
        if started := _STARTED.match(text):
            self.receipts[started[1]] = build.result(call.id, text, "running", job=started[1])
        elif step.get("status") in ("CANCELED", "RUNNING"):
            build.result(call.id, text, "stopped" if step["status"] == "CANCELED" else "unknown")
        elif step["type"] == "ERROR_MESSAGE" or step.get("status") == "ERROR":
            never_ran = step["type"] == "ERROR_MESSAGE" or error.startswith("permission check failed")
            outcome: Outcome = (
                "refused" if "user denied" in error.lower() else "not_run" if never_ran else "failed"
            )
            build.result(call.id, text or error, outcome)
        elif kind == "shell":
            output, code = _ending(text)
            build.result(call.id, output, exit_code=step.get("exit_code", code))
        elif kind == "ask":
            build.result(call.id, text, said=map(answer, questions_of(call), _ANSWER.split(text)[1:]))
        elif kind == "plan":
            self.plan = build.result(call.id, text, "unknown")
        else:
            build.result(call.id, text)

    def _system(self, kind: str, text: str) -> None:
        build = self.build
        if kind == "CHECKPOINT" and not text.startswith(
            "{{ CHECKPOINT 0 }}"
        ):  # that one only titles the session
            build.compaction(text)
        elif kind == "SYSTEM_MESSAGE":
            message = between(text[text.rfind("<SYSTEM_MESSAGE>", 0, 400) :], "SYSTEM_MESSAGE") or text
            if (ended := _ENDED.search(message, 0, 400)) and (receipt := self.receipts.pop(ended[1], None)):
                receipt.text, code = _ending(message[ended.end() :])
                outcome: Outcome = "unknown" if code is None else "failed" if code else "ok"
                build.job_ended(ended[1], outcome if ended[2] == "finished" else "stopped", code)
            else:
                build.note(message)


def _ending(text: str) -> tuple[str, int | None]:
    """Returns a command's output and its exit code."""
    status = _EXIT.match(text)
    return (text[status.end() :], int(status[1] or 0)) if status else (text, None)


def _decoded(value: object) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) and value.startswith(('"', "[")) else value
    return value


def _workspace(folder: str, action: Action) -> str:
    """Returns the first tool's repository or else its folder, since the log names no workspace."""
    start = Path(folder or "".join(action.paths[:1]))
    if ".gemini" in start.parts or not start.is_absolute():
        return folder if folder[1:2] == ":" and ".gemini" not in folder else ""
    return next((str(each) for each in [start, *start.parents] if os.path.lexists(each / ".git")), folder)
