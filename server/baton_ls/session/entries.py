"""The entries of a session's log. These types are the stored format (docs/storage.md)."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from baton_ls.errors import Remedy


@dataclass(slots=True, kw_only=True)
class Header:
    id: str
    workspace: str
    title: str = ""
    created: float = 0.0
    agent: str = "baton"  # who recorded the session
    branch: str = ""  # as the recording agent reported it
    imported_in: str = ""  # the project that it was copied into, which may not be where it was recorded
    source: str = ""  # the log that it was imported from
    source_stamp: str = ""  # of that log at the time, to tell whether it has grown since
    forked_from: str = ""
    parent: str = ""  # formats 1 and 2: the session that it continues, and numbers on from
    first_id: int = 1
    scripted: bool = False  # a program started it for one job, and no person has taken it up since
    rule_files: list[str] = field(default_factory=list)  # such as AGENTS.md, where the log names them


@dataclass(slots=True, kw_only=True)
class _Entry:
    id: int = 0  # given by the log; shown as e12
    time: float = 0.0  # seconds since the epoch; 0 when unknown
    tokens: int = 0  # what it adds to a request


@dataclass(slots=True)
class Text:
    text: str
    raw: dict[str, Any] | None = None  # what its provider wants back unchanged
    type: Literal["text"] = "text"


@dataclass(slots=True)
class Thinking:
    text: str
    raw: dict[str, Any] | None = None
    type: Literal["thinking"] = "thinking"


ActionKind = Literal[
    "read",
    "change",
    "shell",
    "poll",
    "search",
    "fetch",
    "todo",
    "ask",
    "plan",
    "agent",
    "finish",
    "think",
    "other",
]


@dataclass(frozen=True, slots=True)
class Change:
    how: Literal["write", "edit", "delete"]
    path: str
    moved_to: str = ""


@dataclass(frozen=True, slots=True)
class Task:
    """An item of the agent's to-do list."""

    key: str
    text: str  # empty when an update leaves it as it was
    status: Literal["pending", "in_progress", "blocked", "done", "dropped"] | None = None


@dataclass(frozen=True, slots=True)
class Action:
    """What a call does, whichever agent made it and whatever it calls its tools."""

    kind: ActionKind
    paths: tuple[str, ...] = ()  # read or changed, as the call spelled them
    changes: tuple[Change, ...] = ()
    text: str = ""  # the command, pattern, address, question, plan, task or closing words
    folder: str = ""  # where a command starts, if the log says
    keeps_folder: bool = False  # a `cd` in it lasts until the next command
    posix: bool = True  # false for a shell that Baton does not parse, such as PowerShell
    tasks: tuple[Task, ...] = ()
    replaces_tasks: bool = True  # false when `tasks` holds only those that are added or changed
    by: Literal["agent", "user", "subagent"] = "agent"


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None  # the argument text, when it was no JSON object
    raw: dict[str, Any] | None = None
    action: Action | None = None  # set where the name and arguments do not tell; see `action_of`
    type: Literal["call"] = "call"

    @property
    def arguments_json(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False, separators=(",", ":"))


Part = Text | Thinking | ToolCall
Stop = Literal["end", "tools", "length", "refusal", "aborted", "error"]
# Why a turn ended. limit: of steps or of output. quota and login: waiting a moment will not help, so another
# agent may take over. unavailable: a passing failure, such as a rate limit or the network. interrupted: Baton
# itself was killed, or the session closed.
StopReason = Literal[
    "end", "stopped", "limit", "refusal", "quota", "login", "unavailable", "error", "interrupted"
]


@dataclass(slots=True)
class Usage:
    input: int  # the whole prompt, cached part included
    output: int
    cached: int = 0
    cost: float | None = None  # in US dollars, where the provider or agent reports it


@dataclass(frozen=True, slots=True)
class Quota:
    """An agent's allowance has run out. A passing rate limit is not one."""

    resets: float = 0.0  # seconds since the epoch; 0 when unknown


@dataclass(frozen=True, slots=True)
class Allowance:
    """The most used of a hosted agent's limits, such as that of five hours or of a week."""

    label: str
    percent: float
    resets: float = 0.0


@dataclass(slots=True)
class Attachment:
    label: str  # a path, with its lines when it is a selection
    text: str


@dataclass(slots=True, kw_only=True)
class UserMessage(_Entry):
    """Words that the user typed, and nothing that a harness added."""

    text: str
    attachments: list[Attachment] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # PNG, JPEG, GIF or WebP, in base64
    queued_id: int = 0
    type: Literal["user"] = "user"


@dataclass(slots=True, kw_only=True)
class AssistantMessage(_Entry):
    parts: list[Part]
    stop: Stop = "end"
    error: str = ""
    quota: Quota | None = None  # set when that is the error's cause
    model: str = ""
    origin: str = ""  # `raw` parts go back only to the model whose `Model.origin` this is
    usage: Usage | None = None
    epoch: int = -1  # `Context.epoch` when Baton asked for it
    saw: int = 0  # where the log ended then; 0 when unknown
    type: Literal["assistant"] = "assistant"

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text) and part.text)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


# stopped: it began, and was interrupted. refused: the user said no. not_run: it never began, for any other
# reason. running: it goes on in the background. unknown: the log does not tell how it ended.
Outcome = Literal["ok", "failed", "stopped", "refused", "not_run", "running", "unknown"]


@dataclass(frozen=True, slots=True)
class Said:
    """The user's own words inside a tool's result: an answer, or the reason for a refusal."""

    words: str
    question: str = ""


@dataclass(frozen=True, slots=True)
class Seen:
    """Lines of a file that the model has been shown, or wrote itself."""

    path: str  # real
    digest: str  # of the whole text at that time
    first: int
    last: int


# The text of a result that its agent did not record. It is for a model to read, and is no output.
NOT_LOGGED = "[output not logged]"


@dataclass(slots=True, kw_only=True)
class ToolResult(_Entry):
    call_id: str
    text: str
    outcome: Outcome = "ok"
    exit_code: int | None = None  # of a shell command, when known
    said: list[Said] = field(default_factory=list)
    job: str = ""  # the id of the background work that it started, or that it reports on
    output_file: str = ""  # where that work writes
    saved_output: str = ""  # the file that holds all of the output, when `text` was shortened
    diff: str = ""  # what it changed, as a unified diff; for the user only
    seen: Seen | None = None
    type: Literal["result"] = "result"

    @property
    def is_error(self) -> bool:
        return self.outcome in ("failed", "stopped", "refused", "not_run")


@dataclass(slots=True, kw_only=True)
class Note(_Entry):
    """Text that the model sees and the user did not type, so it is never read as an order."""

    text: str
    # handoff: a document that the session starts from. summary: another agent's account of a branch or a
    # sub-agent's work. command: what a slash command or ticket that the user named was expanded to.
    # context: anything else that a harness told the model. drift: how the workspace moved.
    # catch up: Baton's block about what the model has not seen.
    kind: Literal["handoff", "summary", "command", "context", "drift", "catch up"] = "context"
    label: str = ""  # the sub-agent's task, or the command's name
    mark: str = ""  # of a handoff, as FOLDER/NAME. It leads to the session that the handoff came from
    # Formats 1 and 2 had no mark, but the items that the parent's log gives again, and the handoff's brief.
    facts: list[str] = field(default_factory=list)
    brief: dict[str, Any] = field(default_factory=dict)
    type: Literal["note"] = "note"


@dataclass(slots=True, kw_only=True)
class Queued(_Entry):
    """An accepted prompt. It waits until a `UserMessage` names it, which makes it run once."""

    text: str
    attachments: list[Attachment] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    type: Literal["queued"] = "queued"


@dataclass(slots=True, kw_only=True)
class Withdrawn(_Entry):
    """A waiting prompt was taken back, and will never run."""

    queued_id: int
    by_stop: bool = False  # the user stopped the turn that it was waiting for
    text: str = ""  # then its words, since the user has not seen them go
    type: Literal["withdrawn"] = "withdrawn"


@dataclass(slots=True, kw_only=True)
class TurnEnd(_Entry):
    """How a turn that Baton hosted ended. It is for the user, and no model sees it."""

    prompt_id: int  # the first message of its request
    reason: StopReason = "end"
    message: str = ""
    remedy: Remedy | None = None
    agents: list[str] = field(default_factory=list)  # others that could finish the request
    resets_at: float = 0.0  # when the spent quota is back; 0 when unknown
    spent: Usage | None = None  # by the whole session so far, so that resuming need not add it up
    model: str = ""
    window: int = 0  # of that model, which a server tells only when it is asked
    type: Literal["turn_end"] = "turn_end"

    @property
    def failed(self) -> bool:
        return self.reason not in ("end", "stopped", "limit", "refusal")


@dataclass(slots=True, kw_only=True)
class Pin(_Entry):
    text: str
    type: Literal["pin"] = "pin"


@dataclass(slots=True, kw_only=True)
class Unpin(_Entry):
    pin_id: int
    type: Literal["unpin"] = "unpin"


@dataclass(slots=True, kw_only=True)
class Instructions(_Entry):
    """The system prompt with the rule files' text. Its `tokens` cover the tool schemas too."""

    text: str
    compaction_id: int = 0  # the compaction it was read again for, and is undone with
    type: Literal["instructions"] = "instructions"


@dataclass(slots=True, kw_only=True)
class ModelChange(_Entry):
    model: str
    type: Literal["model"] = "model"


@dataclass(slots=True, kw_only=True)
class Grant(_Entry):
    """An "always for this session" answer. Only the host writes one, and no importer."""

    scope: Literal["command", "script", "edit", "read"]
    value: str  # a command's words, a whole command line, or a folder
    type: Literal["grant"] = "grant"


@dataclass(slots=True, kw_only=True)
class Revoke(_Entry):
    grant_id: int
    type: Literal["revoke"] = "revoke"


@dataclass(slots=True, kw_only=True)
class AgentChange(_Entry):
    """Who runs the turns from here on."""

    agent: str
    reason: str = ""  # why it took over by itself; empty when the user chose it
    message: str = ""  # then the failure of the agent before it
    by_default: bool = False  # it only records who began the session, and is not shown
    type: Literal["agent"] = "agent"


@dataclass(slots=True, kw_only=True)
class Briefing(_Entry):
    """Exactly what a hosted agent was sent beside a prompt."""

    agent: str
    text: str
    kind: Literal["handoff", "catch_up", "reminder"]
    type: Literal["briefing"] = "briefing"


@dataclass(slots=True, kw_only=True)
class AgentSession(_Entry):
    """A hosted agent's own session, as a turn left it."""

    agent: str
    remote_id: str
    seen: int  # the newest entry that it knows of
    base: int = 0  # the newest compaction that it has been told of
    used: int = 0
    window: int = 0
    cost: float = 0
    pins: list[int] = field(default_factory=list)  # those that it has been told
    options: dict[str, str] = field(default_factory=dict)  # the mode and model that the user picked
    labels: dict[str, tuple[str, str]] = field(default_factory=dict)  # each one's category and value's name
    allowance: Allowance | None = None
    type: Literal["agent_session"] = "agent_session"


@dataclass(slots=True, kw_only=True)
class Checkpoint(_Entry):
    """The workspace as a turn left it, to tell on resume what has moved."""

    branch: str = ""
    head: str = ""
    files: dict[str, str] = field(default_factory=dict)  # path: a stamp of its content, empty when gone
    type: Literal["checkpoint"] = "checkpoint"


@dataclass(slots=True, kw_only=True)
class Snapshot(_Entry):
    """The workspace's files, as a commit in the private store (agent/snapshots/)."""

    commit: str
    since: str = ""  # the commit before the changes that this one closes; empty when it opens them
    files: list[str] = field(default_factory=list)  # changed since then, relative to the workspace
    mixed: list[str] = field(default_factory=list)  # those of `files` that the user also changed
    others: dict[str, str] = field(default_factory=dict)  # path: why its change may not be the agent's
    # A rewind stores one before it touches a file, with the mode and blob that each is to get, or "".
    restoring: dict[str, str] = field(default_factory=dict)
    prompt_id: int = 0  # then as in `Rewind`
    undoes: int = 0
    type: Literal["snapshot"] = "snapshot"


@dataclass(slots=True, kw_only=True)
class Goal(_Entry):
    """A standing goal, which a harness keeps outside its messages. Empty text ends it."""

    text: str
    type: Literal["goal"] = "goal"


@dataclass(slots=True, kw_only=True)
class Skill(_Entry):
    """A skill that the agent has loaded."""

    name: str
    path: str = ""
    type: Literal["skill"] = "skill"


@dataclass(slots=True, kw_only=True)
class JobEnded(_Entry):
    """Background work has ended, and the harness said so outside any tool's result."""

    job: str  # as in `ToolResult.job`; empty for all of them, as when the harness was restarted
    outcome: Outcome = "unknown"
    exit_code: int | None = None
    type: Literal["job_ended"] = "job_ended"


@dataclass(slots=True, kw_only=True)
class Moved(_Entry):
    """The session goes on in another folder, or on another branch. An empty field is unchanged."""

    folder: str = ""
    branch: str = ""
    type: Literal["moved"] = "moved"


@dataclass(slots=True, kw_only=True)
class Arrival(_Entry):
    """The work passes to another session. Only a thread's history has these, and no log."""

    agent: str = ""
    starts_afresh: bool = False  # a side task begins, to which nothing earlier is open
    type: Literal["arrival"] = "arrival"


Message = UserMessage | AssistantMessage | ToolResult
Layout = Literal["summary", "handoff"]


@dataclass(slots=True)
class Native:
    """What a provider's own compaction returned. Only the same origin can read it."""

    origin: str
    items: list[dict[str, Any]]


@dataclass(slots=True, kw_only=True)
class Compaction(_Entry):
    document: str  # without pins, which the context adds, so that unpinning works at once
    first_kept_id: int
    method: str = ""  # one of `settings.Method`, when Baton made it
    layout: Layout = "summary"
    tokens_before: int = 0
    tokens_after: int = 0
    short_summary: str = ""
    brief: dict[str, Any] = field(default_factory=dict)  # `Brief.dump()`: what the next update builds on
    # Shorter stand-ins for kept entries, each with the id of the entry that it replaces.
    replacements: list[Message | Note] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # PNG, base64
    request_images: list[str] = field(default_factory=list)  # the user's, for a request that was still open
    native: Native | None = None
    automatic: bool = False
    by: Literal["baton", "agent", "hosted agent"] = "baton"  # agent: the one whose log this was imported from
    type: Literal["compaction"] = "compaction"


@dataclass(slots=True, kw_only=True)
class Undo(_Entry):
    """Takes back a compaction, and with it the later ones that built on it."""

    compaction_id: int
    type: Literal["undo"] = "undo"


@dataclass(slots=True, kw_only=True)
class Rewind(_Entry):
    """The history leaves out everything from `first_id` up to this entry, except the `LASTING` types.

    To undo a rewind, name it as `first_id`: it is left out, so what it had left out is back.
    """

    first_id: int = 0  # 0 when only files were put back
    undoes: int = 0  # the rewind that this one takes back
    prompt_id: int = 0  # the prompt that it went back to
    files: bool = False  # whether files were put back
    type: Literal["rewind"] = "rewind"


# The user's standing choices and the queue of prompts, which are no part of the conversation.
LASTING = ("pin", "unpin", "grant", "revoke", "model", "agent", "queued", "withdrawn")

Entry = (
    Message
    | Note
    | Queued
    | Pin
    | Unpin
    | Instructions
    | ModelChange
    | Grant
    | Checkpoint
    | Compaction
    | Undo
    | Goal
    | Skill
    | JobEnded
    | Moved
    | Arrival
    | Withdrawn
    | TurnEnd
    | Revoke
    | AgentChange
    | Briefing
    | AgentSession
    | Snapshot
    | Rewind
)


def entry_text(entry: Entry) -> str:
    """Returns all that an entry says, for counting, searching and showing in full."""
    match entry:
        case UserMessage() | Queued():
            return "\n\n".join([entry.text, *(f"{each.label}\n{each.text}" for each in entry.attachments)])
        case AssistantMessage():
            return "\n".join(_call_text(p) if isinstance(p, ToolCall) else p.text for p in entry.parts)
        case ToolResult() | Note() | Pin() | Instructions() | Goal():
            return entry.text
        case Compaction():
            return entry.document
        case _:
            return ""


def _call_text(call: ToolCall) -> str:
    values = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.arguments.items()
    )
    return "\n".join([call.name, *values])
