"""What every format's reader writes to. It pairs results with calls and drops dead branches."""

import errno
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal, TypeVar

from baton_ls.brief.masking import mask
from baton_ls.providers.errors import is_spent, stated_wait
from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import (
    Action,
    AssistantMessage,
    Attachment,
    Compaction,
    Entry,
    Goal,
    Header,
    JobEnded,
    Moved,
    Note,
    Outcome,
    Part,
    Quota,
    Said,
    Skill,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.log import Transcript
from baton_ls.text import one_line, strip_escapes
from baton_ls.transcripts.source import MALFORMED, Record
from baton_ls.transcripts.values import integer, seconds, string, tool_call

_Run = TypeVar("_Run")
_TITLE_LENGTH = 80
_SKILL_FILE = re.compile(r"([^/\\]{1,200})[/\\]SKILL\.md$")
# What Baton sends ahead of a prompt when it hosts the agent that wrote this log.
_OWN_BLOCKS = re.compile(r"(?:\s*<(baton-briefing|baton-reminder)>.*?</\1>)+", re.DOTALL)
_WINDOWS_FOLDER = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")


def as_title(text: str) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    return one_line(mask(strip_escapes(text.strip()[: _TITLE_LENGTH * 4])), _TITLE_LENGTH)


def _is_by_user(part: Part) -> bool:
    return isinstance(part, ToolCall) and part.action is not None and part.action.by == "user"


@dataclass
class AgentLog(Transcript):
    """Another agent's session, as it was read."""

    # The ids of the entries that the agent no longer sees, since it last compacted.
    forgotten: set[int] = field(default_factory=set)


@dataclass(slots=True)
class _Step:
    """An entry. A reply is followed by its results, whatever the log put between them."""

    entries: list[Entry]
    branch: int


class Builder:
    def __init__(self, path: Path, *, is_subagent: bool = False) -> None:
        self.path = path
        self.is_subagent = is_subagent
        self.glancing = False  # a listing wants the header alone
        self.header = Header(id="", workspace="")
        self.skipped: Counter[str] = Counter()
        self.notices: list[str] = []
        self.time = 0.0
        self.left_out = 0  # rewound, or on another branch
        self.first_prompt = ""
        self.replies = 0  # with words or calls of the model's
        self.branch = 0  # what is added belongs to this branch; see `fork`
        self.calls: dict[str, ToolCall] = {}
        self.folder = ""  # where the session has moved to, if it has
        self.shell = "bash"  # that runs the commands; empty for whichever the system has
        self.keeps_folder = False  # one shell runs all commands, so a `cd` lasts
        self.plan: ToolCall | None = None  # proposed, and answered by the next prompt
        self.jobs: dict[str, str] = {}  # the command or task of each background job, by its id
        self.subagent_logs: dict[Path, int] = {}  # with the position at which each was named
        self._parents = [0]
        self._kept_branches: set[int] = set()
        self._keys: set[object] = set()
        self._steps: list[_Step] = []
        self._waiting: dict[str, _Step] = {}
        self._kept_from: list[tuple[Compaction, int]] = []
        self._delegated: dict[str, tuple[int, ToolCall, ToolResult]] = {}
        self._forgotten: list[tuple[int, int, set[str]]] = []  # branch, position, and the prompts that stay
        self._goal = ""
        self._has_used_tools = False
        self._made_calls = 0
        self._retracted: set[str] = set()

    def each(self, records: Iterable[Record], read: Callable[[Record], object]) -> None:
        """Read the records one by one. One of the wrong shape is counted and skipped."""
        for record in records:
            try:
                read(record)
            except MALFORMED:
                self.skipped["malformed"] += 1

    def newest_run(self, runs: Iterable[_Run], started: Callable[[_Run], float] = lambda _: 0) -> list[_Run]:
        """Returns a list with the run that started last, or is last in the file.

        It is empty if there is none.
        """
        newest: list[_Run] = []
        count = 0
        for run in runs:
            count += 1
            newest = [max([run, *newest], key=started)]
        if count > 1:
            self.notices.append(f"The file holds {count} runs: read the newest")
        return newest

    def is_repeat(self, key: object) -> bool:
        """Returns whether a record with this id has been read.

        Agents write old records again when they resume.
        """
        is_known = key in self._keys
        self._keys.add(key)
        return is_known and key is not None

    def unknown(self, kind: object) -> None:
        self.skipped[f"of unknown type {one_line(string(kind), 40)!r}"] += 1

    def at(self, time: object) -> None:
        """Set the time of what is added next."""
        self.time = seconds(time) or self.time
        self.header.created = self.header.created or self.time

    def user(self, text: str, attachments: Sequence[Attachment] = ()) -> None:
        if block := _OWN_BLOCKS.match(text):
            self.note(block[0])
            text = text[block.end() :]
        if text.strip():
            self.first_prompt = self.first_prompt or text
            self._add(UserMessage(text=text.strip(), attachments=list(attachments), time=self.time))

    def note(
        self,
        text: str,
        kind: Literal["handoff", "summary", "command", "context"] = "context",
        label: str = "",
    ) -> None:
        if text.strip():
            self._add(Note(text=text.strip(), kind=kind, label=label, time=self.time))

    def goal(self, text: str) -> None:
        """Set the standing goal. Empty text ends it."""
        if text != self._goal:
            self._goal = text
            self._add(Goal(text=text, time=self.time))

    def skill(self, name: str, path: str = "") -> Skill:
        self._add(skill := Skill(name=name, path=path, time=self.time))
        return skill

    def skill_read(self, path: str) -> None:
        """For agents that load a skill by reading its file. Any other path is ignored."""
        if skill := _SKILL_FILE.search(path):
            self.skill(skill[1], path)

    def job_ended(self, job: str, outcome: Outcome = "unknown", exit_code: int | None = None) -> None:
        """Records the end of a background job, or with no id of every job."""
        if job or self.jobs:
            self._add(JobEnded(job=job, outcome=outcome, exit_code=exit_code, time=self.time))

    def located(self, folder: str = "", branch: str = "") -> None:
        """Say where the session is. The first place goes in the header, and each change is an entry."""
        header = self.header
        header.workspace = header.workspace or folder
        new_folder = folder if folder != (self.folder or header.workspace) else ""
        new_branch = branch if header.branch and branch != header.branch else ""
        self.folder, header.branch = new_folder or self.folder, branch or header.branch
        if new_folder or new_branch:
            self._add(Moved(folder=new_folder, branch=new_branch, time=self.time))

    def reply(self, parts: Iterable[Part], model: object = "", *, extend: bool = False) -> AssistantMessage:
        """Adds a reply. With `extend`, the parts join the newest entry if that is a reply."""
        reply = self.last if extend else None
        if not isinstance(reply, AssistantMessage):
            reply = AssistantMessage(parts=[], model=string(model), time=self.time)
            self._add(reply)
        for part in parts:
            if isinstance(part, ToolCall):
                self._made_calls += not part.id
                part.id = part.id or f"imported_{self._made_calls}"
                self.calls[part.id], self._waiting[part.id] = part, self._steps[-1]
                reply.stop = "tools"
                self._place(part)
            elif not part.text.strip():
                continue
            self.replies += not reply.parts and not _is_by_user(part)
            reply.parts.append(part)
        return reply

    def result(
        self,
        call_id: object,
        text: str,
        outcome: Outcome | None = None,
        *,
        exit_code: object = None,
        said: Iterable[Said] = (),
        job: str = "",
    ) -> ToolResult:
        """Adds a call's result. With no `outcome` the exit code decides, and without that it is unknown."""
        key, code = string(call_id), integer(exit_code)
        call = self.calls.get(key)
        if not outcome:
            is_unknown = code is None and call and kind_of(call) == "shell"
            outcome = "unknown" if is_unknown else "failed" if code else "ok"
        words = [each for each in said if each.words.strip()]
        result = ToolResult(
            call_id=key, text=text, outcome=outcome, exit_code=code, said=words, job=job, time=self.time
        )
        if job and call:
            self.jobs.setdefault(job, action_of(call).text)
        if step := self._waiting.pop(key, None):
            step.entries.append(result)
        else:
            self._add(result)
        if call and not _is_by_user(call) and not ("baton" in call.name and call.name.endswith("handoff")):
            self._has_used_tools = True
        return result

    def command(
        self, command: str, output: str, exit_code: object = None, *, by: Literal["agent", "user"] = "user"
    ) -> ToolResult:
        """Adds a shell command that no model called: the user's own, or one that the harness ran."""
        action = Action("shell", text=command, by=by)
        self.reply([call := ToolCall("", "bash", {"command": command}, action=action)])
        return self.result(call.id, output, exit_code=exit_code)

    def tasks(self, listed: object) -> None:
        """Set the to-do list, where a harness keeps it without a tool of its own."""
        self.reply([call := tool_call("", "update_todo_list", {"todos": listed})])
        self.result(call.id, "")

    def settle_plan(self, *, approved: bool) -> ToolCall | None:
        """Returns the plan that was waiting. If no button approved it, only the user's words tell."""
        plan, self.plan = self.plan, None
        if plan:
            self.result(plan.id, "", "ok" if approved else "unknown")
        return plan

    def failure(self, error: str, codes: str = "", *, of: AssistantMessage | None = None) -> AssistantMessage:
        """A request to the model failed, perhaps part of the way through the reply `of`.

        The error's words and `codes` tell whether a quota has run out. A format that says so sets `quota`.
        """
        reply, wait = of or self.reply([]), stated_wait(error)
        reply.stop, reply.error = "error", error
        if is_spent(f"{error} {codes}", wait):
            reply.quota = Quota(self.time + wait if wait and self.time else 0)
        return reply

    def rules(self, *paths: str) -> None:
        """The agent was given these files of standing instructions."""
        self.header.rule_files = list(dict.fromkeys([*self.header.rule_files, *filter(None, paths)]))

    def subagent(self, log: Path) -> None:
        """Name a sub-agent's own log, which is read after this one."""
        self.subagent_logs.setdefault(log, self.position)

    def subagents_in(self, folder: Path, pattern: str) -> None:
        for log in [] if self.glancing else sorted(folder.glob(pattern)):
            if log.is_file():
                self.subagent(log)

    def delegated(self, call: ToolCall, result: ToolResult, position: int) -> None:
        """Adds a sub-agent's change where its time belongs, but not before `position`."""
        self._delegated.setdefault(call.id, (position, call, result))

    def interrupt(self) -> None:
        """The user stopped the turn, perhaps before the model had said anything."""
        reply = self.last
        if not isinstance(reply, AssistantMessage) or any(map(_is_by_user, reply.parts)):
            reply = self.reply([])
        if not reply.error:
            reply.stop = "aborted"

    def compaction(self, document: str, kept_from: int | None = None, tokens_before: object = 0) -> None:
        """Adds the agent's own summary. `kept_from` is the `position` from which it kept the conversation."""
        if document.strip():
            self._cut(document.strip(), kept_from).tokens_before = integer(tokens_before) or 0

    def forget(self, before: int, but_prompts: Iterable[str] = ()) -> None:
        """The agent no longer sees what came before this position, except for these prompts."""
        self._forgotten.append((self.branch, before, set(but_prompts)))

    def retract(self, result: ToolResult) -> None:
        """Remove a `command` and its result, because the user undid it."""
        self._retracted.add(result.call_id)

    def clear(self) -> None:
        """The user emptied the context. The history stays."""
        self._cut("", None)

    def return_to_last_entry(self) -> None:
        """Make the newest entry's branch the live one. A log can end in a branch with no entries."""
        self.branch = self._steps[-1].branch if self._steps else 0

    @property
    def has_work(self) -> bool:
        return self._has_used_tools or self.replies > 1

    @property
    def has_shown_enough(self) -> bool:
        """Whether a listing can stop reading here."""
        return self.glancing and self.has_work and bool(self.first_prompt)

    @property
    def position(self) -> int:
        return len(self._steps)

    @property
    def last(self) -> Entry | None:
        """The newest entry, results aside."""
        return self._steps[-1].entries[0] if self._steps else None

    def fork(self, parent: int) -> None:
        """Start a branch under `parent`, where 0 is the root. Only the last and its ancestors are kept."""
        self.branch = len(self._parents)
        self._parents.append(parent)

    def keep(self, branch: int) -> None:
        """Keep another branch beside the live one, since the work on it went on too."""
        self._kept_branches.add(branch)

    def ancestry(self, branch: int) -> Iterator[int]:
        while branch:
            yield branch
            branch = self._parents[branch]

    def finish(self) -> AgentLog:
        live = {0}
        for tip in (self.branch, *self._kept_branches):
            live.update(takewhile(lambda branch: branch not in live, self.ancestry(tip)))
        entries: list[Entry] = []
        first_ids = []
        delegated = dict(self._delegated_steps())
        for position, step in enumerate(self._steps):
            first_ids.append(len(entries) + 1)
            first, last = step.entries[0], step.entries[-1]
            if step.branch not in live or (isinstance(last, ToolResult) and last.call_id in self._retracted):
                self.left_out += len(step.entries)
                continue
            if not isinstance(first, AssistantMessage) or first.parts or first.stop in ("error", "aborted"):
                entries += step.entries
            entries += delegated.get(position, ())
        first_ids.append(len(entries) + 1)
        for number, entry in enumerate(entries, 1):
            entry.id, entry.time = number, entry.time or self.header.created
        for compaction, position in self._kept_from:
            compaction.first_kept_id = first_ids[position]
        log = AgentLog(self._finished_header(entries), entries, self._finished_notices())
        if cuts := [(position, kept) for branch, position, kept in self._forgotten if branch in live]:
            position, kept = cuts[-1]
            earlier = entries[: first_ids[position] - 1]
            log.forgotten = {e.id for e in earlier if not (isinstance(e, UserMessage) and e.text in kept)}
        return log

    def _add(self, entry: Entry) -> None:
        self._steps.append(_Step([entry], self.branch))

    def _place(self, call: ToolCall) -> None:
        """Note on a command what kind of shell ran it."""
        is_posix = not (
            self.shell.lower().startswith(("powershell", "pwsh", "cmd"))
            or (not self.shell and _WINDOWS_FOLDER.match(self.header.workspace))
        )
        if (self.keeps_folder or not is_posix) and kind_of(call) == "shell":
            action = action_of(call)
            keeps_folder = self.keeps_folder and action.by == "agent"
            call.action = replace(action, posix=action.posix and is_posix, keeps_folder=keeps_folder)

    def _delegated_steps(self) -> Iterator[tuple[int, list[Entry]]]:
        """Yields sub-agents' changes as replies with results, each with the position that it follows."""
        groups: defaultdict[int, dict[Action, tuple[ToolCall, ToolResult]]] = defaultdict(dict)
        passed = 0
        for named, call, result in sorted(self._delegated.values(), key=lambda each: each[2].time):
            while passed < len(self._steps) and self._steps[passed].entries[0].time <= result.time:
                passed += 1
            group = groups[max(passed, named, 1) - 1]
            group.pop(action_of(call), None)  # ten edits of one file say no more than the last
            group[action_of(call)] = call, result
        for position, group in groups.items():
            results = [result for _, result in group.values()]
            calls: list[Part] = [call for call, _ in group.values()]
            yield position, [AssistantMessage(parts=calls, stop="tools", time=results[-1].time), *results]

    def _cut(self, document: str, kept_from: int | None) -> Compaction:
        entry = Compaction(document=document, first_kept_id=0, by="agent", time=self.time)
        self._add(entry)
        position = self.position - 1 if kept_from is None else kept_from
        self._kept_from.append((entry, position))
        self.forget(position)
        return entry

    def _finished_header(self, entries: list[Entry]) -> Header:
        header = self.header
        # The id names a folder, so a log may choose only a harmless one.
        if not _SAFE_ID.fullmatch(header.id):
            seed = ascii(header.id or str(self.path.resolve()))
            header.id = hashlib.sha256(seed.encode()).hexdigest()[:16]
        header.id = f"{header.agent}-{header.id}"
        prompt = next((entry.text for entry in entries if isinstance(entry, UserMessage)), "")
        header.title = as_title(header.title or prompt)
        header.workspace = header.workspace.replace("\0", "")
        try:
            Path(header.workspace).exists()
        except OSError as error:  # others are for whoever uses the folder to report
            header.workspace = "" if error.errno == errno.ENAMETOOLONG else header.workspace
        return header

    def _finished_notices(self) -> list[str]:
        notices = list(self.notices)
        if self.left_out:
            notices.append(f"Left out {self.left_out} entries that were rewound or lie on another branch")
        if total := self.skipped.total():
            kinds = ", ".join(f"{count} {kind}" for kind, count in self.skipped.most_common(5))
            notices.append(f"Skipped {total} record{'s' * (total > 1)}: {kinds}")
        return notices
