"""One pass over the log, which hands each entry to the part that keeps its kind of fact."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from baton_ls.brief.facts.checks import tool_of
from baton_ls.brief.facts.conversation import Call, Conversation
from baton_ls.brief.facts.effects import apply_steps
from baton_ls.brief.facts.files import Files
from baton_ls.brief.facts.git_activity import GitActivity
from baton_ls.brief.facts.runs import Runs
from baton_ls.brief.facts.steps import INCIDENTAL, Step, steps_of
from baton_ls.brief.masking import Masker
from baton_ls.brief.masking.entries import Secrets
from baton_ls.session.actions import action_of
from baton_ls.session.entries import (
    NOT_LOGGED,
    Action,
    AssistantMessage,
    Checkpoint,
    Entry,
    Goal,
    Header,
    JobEnded,
    Moved,
    Skill,
    Task,
    ToolCall,
    ToolResult,
)
from baton_ls.session.log import Log, Transcript

_OPAQUE = {"agent", "other"}  # calls that may run commands, which the log does not show


@dataclass(frozen=True, slots=True)
class Background:
    """A command or sub-agent that was left running."""

    call: Call
    receipt: ToolResult
    output: list[str] = field(default_factory=list)  # so far, from the receipt and from polls


class Facts:
    def __init__(self, header: Header) -> None:
        self._log: Log = Transcript(header, [])
        self.cited: Callable[[int], int] = int  # from an entry's position to the id that documents give it
        self._start(header)

    def _start(self, header: Header) -> None:
        self.header = header
        self.last_id = 0
        self.conversation = Conversation()
        self.files = Files(header.workspace)
        self.runs = Runs(self.files.root)
        self.git = GitActivity(header.branch)
        self.workspace = header.workspace  # where the session works now
        self.goal: Goal | None = None
        self.skills: dict[str, Skill] = {}  # oldest first
        self.background: dict[str, Background] = {}
        self._tasks: dict[str, Task] = {}
        self._tasks_set_at = 0
        self._secrets = Secrets()
        self._unanswered: dict[str, Call] = {}
        self._unclear = 0  # the newest entry whose commands, or their outcome, the log does not show
        self._shell_folder = ""  # where a `cd` has left a shell that lasts

    def update(self, log: Log, until: int | None = None) -> None:
        """Reads what is new, up to that entry. It blocks."""
        self._log, is_fresh = log, not self.last_id
        for entry in log.entries(after=self.last_id):
            if until is not None and entry.id > until:
                break
            if entry.type == "rewind" and not is_fresh:
                self._start(self.header)  # what was read before may have been taken back
                return self.update(log, until)
            if entry.id > self._secrets.last_id:  # they also know the entries after an earlier `until`
                self._secrets.add(entry)
            self.add(entry)
        return None

    def cite(self, position: int) -> str:
        return f"e{self.cited(position)}"

    def masker_for(self, text: str) -> Masker:
        """Returns a masker that knows this text's bare secrets by their names elsewhere in the log."""
        return self._secrets.masker_for(text, self._log)

    def changed_files(self) -> list[str]:
        """Returns the changed files that still exist by the log, relative to the workspace when inside it."""
        changed = (file for file in self.files.known.values() if file.changed and not file.deleted)
        return [file.path for file in changed if not file.path.endswith("/")]

    def todo(self) -> tuple[list[Task], int]:
        """Returns the agent's to-do list and the entry that set it.

        A call that gives the whole list counts before its result, since a log may end between the two.
        """
        for call in reversed(self._unanswered.values()):
            if call.action.kind == "todo" and call.action.replaces_tasks and call.entry > self._tasks_set_at:
                return list(_with_tasks({}, call.action).values()), call.entry
        return list(self._tasks.values()), self._tasks_set_at

    def is_all_known_after(self, entry_id: int) -> bool:
        """Returns whether the log shows how every later command ended, and so what did not happen."""
        unanswered = (
            call.entry for call in self._unanswered.values() if call.action.kind in {"shell", *_OPAQUE}
        )
        running = (each.receipt.id for each in self.background.values())
        return max([self._unclear, *unanswered, *running]) < entry_id

    def add(self, entry: Entry) -> None:
        self.last_id = max(self.last_id, entry.id)
        match entry:
            case ToolResult():
                call = self._unanswered.pop(entry.call_id, None)
                result = replace(entry, text="") if entry.text == NOT_LOGGED else entry
                self.conversation.add_result(call, result)
                if call:
                    self._result(call, result)
                if call and call.action.by != "subagent" and self.files.last_change == entry.id:
                    self.git.worked_on = self.git.branch
            case AssistantMessage():
                calls = {each.id: _call(entry.id, each) for each in entry.calls}
                self._unanswered |= calls
                self.conversation.add_reply(entry, list(calls.values()))
            case Goal():
                self.goal = entry if entry.text.strip() else None
            case Skill():
                self.skills.pop(entry.name, None)
                self.skills[entry.name] = entry
            case JobEnded():
                ending = ToolResult(
                    id=entry.id, call_id="", text="", outcome=entry.outcome, exit_code=entry.exit_code
                )
                for job in [entry.job] if entry.job else list(self.background):
                    self._job_ended(job, ending)
            case Moved():
                self.git.branch = entry.branch or self.git.branch
                if entry.folder:
                    self.workspace, self._shell_folder = entry.folder, ""
                    self.files.current = self.files.resolve(entry.folder)
                    self.files.workplaces.add(self.files.current)
            case _:
                if isinstance(entry, Checkpoint) and self.header.agent == "baton" and self.files.last_change:
                    self.git.worked_on = self.git.worked_on or entry.branch
                self.conversation.add(entry)

    def _result(self, call: Call, result: ToolResult) -> None:
        action = call.action
        if result.outcome in ("refused", "not_run"):
            return
        if action.kind in _OPAQUE:
            self._unclear = result.id
        if action.kind == "poll":
            self._polled(result)
        elif action.kind == "shell":
            self._command(call, result)
        elif action.kind in ("fetch", "other"):
            self.conversation.add_lookup(call, result, [action.text, *call.arguments])
            self.git.record_pull_request(" ".join([call.tool, *call.arguments]), result)
        elif result.outcome in ("ok", "unknown"):
            self._tool(action, result.id)
        if result.outcome == "running" and action.kind != "poll":
            if result.job:  # where the output goes to a file, the receipt only says so
                self.background[result.job] = Background(
                    call, result, [] if result.output_file else [result.text]
                )
            else:
                self._unclear = result.id

    def _tool(self, action: Action, entry_id: int) -> None:
        match action.kind:
            case "read":
                for path in action.paths:
                    self.files.read(entry_id, self.files.resolve(path))
            case "change":
                for change in action.changes:
                    self.files.apply(entry_id, self.files.resolved(change))
            case "todo" if action.tasks or action.replaces_tasks:
                self._tasks, self._tasks_set_at = _with_tasks(self._tasks, action), entry_id

    def _polled(self, poll: ToolResult) -> None:
        if poll.outcome != "running":
            self._job_ended(poll.job, poll)
        elif started := self.background.get(poll.job):
            started.output.append(poll.text)

    def _job_ended(self, job: str, ending: ToolResult) -> None:
        """Judges a background process once, with all of its output."""
        if not (started := self.background.pop(job, None)):
            return
        started.call.job_outcome = ending.outcome
        if started.call.action.kind == "shell":
            output = "\n".join(filter(None, [*started.output, ending.text]))
            output_file = ending.output_file or started.receipt.output_file
            self._command(started.call, replace(ending, text=output, output_file=output_file))
        else:
            self._unclear = ending.id

    def _command(self, call: Call, result: ToolResult) -> None:
        action = call.action
        folder = self.files.resolve(action.folder) if action.folder else self._shell_folder
        steps = (
            steps_of(action.text, folder or self.files.current, self.files, result) if action.posix else []
        )
        own = [step for step in steps if not step.only_looks and step.program not in INCIDENTAL]
        if steps and all(step.changes_nothing for step in steps):
            self.conversation.forget_effect(call)
        if not steps or (own and result.outcome in ("unknown", "stopped")):
            self._unclear = max(self._unclear, (call.result or result).id)
        if steps:
            self.git.record(action, steps, result, self.files)
        else:
            self.git.record_unparsed(action, result)
        is_script = any(step.program not in ("git", "gh", "glab", "curl") for step in own)
        if own or not steps:
            self.git.record_pull_request(action.text, result, is_script=is_script and result.outcome == "ok")
        if result.outcome in ("running", "stopped"):
            return  # what git has printed has happened, but nothing else can be judged
        # A tool can set the folder apart from the command, which would then read as the workspace's.
        if steps and folder not in ("", self.files.current) and steps[0].program != "cd":
            action = replace(action, text=f"cd {shlex.quote(self.files.shown(folder))} && {action.text}")
        if not self.runs.record((call.result or result).id, action, steps, result):
            named = [word for step in own if step.program != "git" for word in step.operands]
            self.conversation.add_lookup(call, result, named)
            for step in (step for step in own[-1:] if step.sets_status and not _is_script(step)):
                self.conversation.add_attempt(call, result, tool_of(step))
        reached = [step for step in steps if step.ran]
        apply_steps(self.files, result.id, reached, result.text, self.git.committed)
        if action.keeps_folder:
            folders = (step.folder for step in reversed(reached) if step.program == "cd")
            self._shell_folder = next(folders, self._shell_folder)


def _with_tasks(before: dict[str, Task], action: Action) -> dict[str, Task]:
    tasks = {} if action.replaces_tasks else dict(before)
    for task in action.tasks:
        old = tasks.get(task.key) or Task(task.key, "", "pending")
        tasks[task.key] = Task(task.key, task.text or old.text, task.status or old.status)
    return {key: task for key, task in tasks.items() if task.text and task.status != "dropped"}


def _is_script(step: Step) -> bool:
    """Returns whether the step is an inline script. Two of those are never two spellings of one command."""
    return bool(step.command.heredocs or {"-c", "-e"} & {*step.arguments})


def _call(entry_id: int, call: ToolCall) -> Call:
    action = action_of(call)
    values = call.arguments.values() if action.kind == "other" else ()
    return Call(
        entry_id, call.name, action, [str(each)[:300] for each in values if isinstance(each, str | int)]
    )
