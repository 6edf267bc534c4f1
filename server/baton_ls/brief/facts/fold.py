"""One pass over the log, which hands each entry to the part that keeps its kind of fact."""

import re
from collections import deque
from dataclasses import dataclass, replace

from baton_ls.brief.facts.background import Ending, ending_in, is_receipt, still_running, with_exit_code
from baton_ls.brief.facts.dialogue import Dialogue
from baton_ls.brief.facts.effects import apply_steps
from baton_ls.brief.facts.excerpt import bounded
from baton_ls.brief.facts.files import Files, is_outside
from baton_ls.brief.facts.history import History
from baton_ls.brief.facts.jobs import job_of
from baton_ls.brief.facts.plan import Plan
from baton_ls.brief.facts.replies import is_lead_in
from baton_ls.brief.facts.runs import Runs
from baton_ls.brief.facts.sources import Source, Sources
from baton_ls.brief.facts.steps import Step, steps_of
from baton_ls.session.actions import action_of
from baton_ls.session.entries import (
    Action,
    AssistantMessage,
    Compaction,
    Entry,
    Header,
    Note,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.log import Log

_DOCUMENT = 200_000  # characters of a handoff or summary that are carried forward
_WAITING = 200  # calls with no result yet
_ONE_SHELL = ("claude", "openhands", "swe")  # agents whose `cd` lasts until the next command
_ONE_REPLY = "aider"  # its edits and its closing words are one message
_ANSWERS = re.compile(r'"="([^"]+)"')  # "question"="answer"


@dataclass(slots=True)
class Call:
    """A tool call, reduced to what a reader needs to know of it."""

    id: int
    name: str
    kind: str
    subject: str  # its path, command or question
    outcome: str = "waiting"  # or: ok, failed, refused, stopped, running, started
    detail: str = ""  # the error, the reason for a refusal, or the answer to a question
    ended: int = 0  # the entry of its result
    output: str = ""  # of a search, of a command that is no check, or the lines around an edit


class Facts:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.last_id = 0
        self.dialogue = Dialogue()
        self.files = Files(header.workspace)
        self.runs = Runs(self.files.root)
        self.history = History(header.branch)
        self.plan = Plan()
        self.sources = Sources()
        self.calls: deque[Call] = deque(maxlen=30)
        self.refusals: deque[Call] = deque(maxlen=8)
        self.answers: deque[Call] = deque(maxlen=8)
        self.handoff: Note | None = None  # the document that the session started from
        self.summary: Source | None = None  # the newest that another agent wrote
        self.broke_off = ""  # the provider's error, when the last reply ended in one
        self._waiting: dict[str, tuple[ToolCall, Action, Call]] = {}
        self._background: dict[str, tuple[Action, Call]] = {}
        self._folder = "."

    def update(self, log: Log) -> None:
        for entry in log.entries(after=self.last_id):
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.last_id = max(self.last_id, entry.id)
        match entry:
            case ToolResult() if entry.call_id in self._waiting:
                self._result(*self._waiting.pop(entry.call_id), entry)
            case AssistantMessage():
                self._reply(entry)
            case UserMessage():
                self.dialogue.hear(entry)
                self.sources.hear(entry)
            case Note(kind="handoff"):
                self.handoff = replace(entry, text=bounded(entry.text, _DOCUMENT))
            case Note(kind="context") if ending := ending_in(entry.text):
                self._ended(entry.id, ending)
            case Note(kind="summary"):
                self.sources.report(entry.id, "", entry.text)
            case Compaction(method="imported") if entry.document.strip():
                self.summary = Source(entry.id, "summary", bounded(entry.document, _DOCUMENT))

    def changed_files(self) -> list[str]:
        """Those that the log leaves in place, relative to the workspace when inside it."""
        changed = (file for file in self.files.known.values() if file.changed and not file.deleted)
        return [file.path for file in changed if not file.path.endswith("/")]

    def _reply(self, reply: AssistantMessage) -> None:
        calls = reply.calls
        text, closes = (
            reply.text,
            reply.stop in ("end", "tools") and (not calls or self.header.agent == _ONE_REPLY),
        )
        self.broke_off = bounded(reply.error, 1000) if reply.stop == "error" else ""
        if not calls and is_lead_in(text):
            closes = False  # it announced a step that never came
        for call in calls:
            action = action_of(call)
            if action.kind == "finish":
                text, closes = action.text or text, True
            elif action.kind != "think":
                subject = ", ".join(map(self.files.resolve, action.paths)) or bounded(action.text, 2000)
                self.calls.append(Call(reply.id, call.name, action.kind, subject))
                self._waiting[call.id] = (call, action, self.calls[-1])
        while len(self._waiting) > max(_WAITING, len(calls)):
            del self._waiting[next(iter(self._waiting))]
        # A command that the user ran is recorded as a call that no model made. It does not open a turn.
        by_user = not text and not reply.model and self.dialogue.closing and self.header.agent != "baton"
        if (text or calls) and not by_user:
            self.dialogue.say(reply.id, text, closes=closes, left_open=closes and self._has_loose_ends())

    def _has_loose_ends(self) -> bool:
        asked = self.dialogue.requests[-1].id if self.dialogue.requests else 0
        failing = any(
            run.id > asked and job.is_check for run in self.runs.open_failures() for job in run.jobs
        )
        return failing or any(task.id > asked and task.section != "done" for task in self.plan.tasks.values())

    def _result(self, call: ToolCall, action: Action, noted: Call, result: ToolResult) -> None:
        noted.outcome = "refused" if result.outcome == "refused" else "failed" if result.is_error else "ok"
        noted.ended = result.id
        if result.outcome == "refused":
            noted.detail = bounded(result.text, 1000)
            self.refusals.append(noted)
        elif action.kind == "shell":
            noted.outcome = self._shell(action, noted, result)
            run = self.runs.newest
            if noted.outcome == "ok" and run and not any(job.is_check for job in run.jobs):
                noted.output = result.text
        elif action.kind == "poll":
            key = next((str(value) for name, value in call.arguments.items() if name.endswith("_id")), "")
            if key in self._background and not still_running(result):
                self._collect(key, with_exit_code(result))
        elif result.is_error or result.exit_code:
            noted.outcome, noted.detail = "failed", bounded(result.text, 1000)
        else:
            self._succeeded(call, action, noted, result)
        if self.files.last_change == result.id and self.dialogue.requests:
            self.dialogue.requests[-1].led_to_changes = True
        if noted.outcome == "ok" and self.refusals:  # the user allowed it after all
            refused = (
                each for each in self.refusals if (each.kind, each.subject) != (noted.kind, noted.subject)
            )
            self.refusals = deque(refused, self.refusals.maxlen)

    def _succeeded(self, call: ToolCall, action: Action, noted: Call, result: ToolResult) -> None:
        match action.kind:
            case "read":
                for path in map(self.files.resolve, action.paths):
                    self.files.read(result.id, path, result.text)
                    self.sources.read(result.id, path, result.text)
            case "change":
                for change in map(self.files.resolved, action.changes):
                    self.files.apply(result.id, change)
                    self.plan.follow(result.id, change)
                noted.output = result.text if "`cat -n`" in result.text[:400] else ""
            case "todo":
                self.plan.record(call, result)
            case "search":
                self.sources.searched(result.id, action.text, result.text)
                noted.output = result.text
            case "agent" if is_receipt(result):
                noted.outcome = "started"
            case "agent":
                self.sources.report(result.id, action.text, result.text)
            case "plan":
                self.sources.add_task(result.id, call.name, action.text)
            case "ask":
                noted.detail = bounded("; ".join(_ANSWERS.findall(result.text)) or result.text, 1000)
                self.answers.append(noted)
            case _:
                self.sources.fetched(result.id, list(call.arguments.values()), result.text)

    def _ended(self, entry_id: int, ending: Ending) -> None:
        if ending.report:
            task = ending.summary.partition('"')[2].rpartition('"')[0]
            self.sources.report(entry_id, task, ending.report)
        elif ending.task in self._background and ending.exit_code is not None:
            text = f"Its output is in {ending.output_file}"
            self._collect(
                ending.task, ToolResult(id=entry_id, call_id="", text=text, exit_code=ending.exit_code)
            )

    def _collect(self, key: str, result: ToolResult) -> None:
        action, noted = self._background.pop(key)
        noted.outcome = self._shell(action, noted, result)

    def _shell(self, action: Action, noted: Call, result: ToolResult) -> str:
        if (started := still_running(result)) and started[1]:
            self._background[started[1]] = action, noted
            return "running"
        folder = self.files.resolve(action.folder) if action.folder else self._folder
        steps = steps_of(action.text, folder, self.files)
        run = self.runs.record(action.text, steps, result)
        if not run:
            return "stopped"
        self.history.record(result.id, steps, result.text, failed=run.failed)
        if run.failed and re.search(r"\bcd:", result.text[:400]):
            return "failed"
        reached = self._reached(steps) if result.is_error or result.exit_code else steps
        apply_steps(self.files, result.id, reached, result.text, self.history.committed)
        if self.header.agent.startswith(_ONE_SHELL):
            for step in (step for step in reached if step.program == "cd"):
                self._folder = "." if is_outside(step.folder) and self.files.root else step.folder
        if not run.failed:
            self.sources.ran(result.id, steps, result.text)
        return "failed" if run.failed else "ok"

    def _reached(self, steps: list[Step]) -> list[Step]:
        """Of a command that failed: the steps up to the first job that an && made others wait for."""
        for at, step in enumerate(steps[:-1]):
            if job_of(step, self.files.root) and steps[at + 1].command.joiner == "&&":
                return steps[: at + 1]
        return steps
