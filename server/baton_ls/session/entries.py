"""The entries of a session's log. These types are the stored format (docs/storage.md)."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(slots=True, kw_only=True)
class Header:
    id: str
    workspace: str
    title: str = ""
    created: float = 0.0
    agent: str = "baton"  # who recorded the session
    branch: str = ""  # as the recording agent reported it
    imported_in: str = ""  # the project that it was copied into, which may not be where it was recorded
    parent: str = ""
    # A linked session numbers on from its parent, so one id names one entry along the whole chain.
    first_id: int = 1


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


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None  # the argument text, when it was no JSON object
    raw: dict[str, Any] | None = None
    type: Literal["call"] = "call"

    @property
    def arguments_json(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False, separators=(",", ":"))


Part = Text | Thinking | ToolCall
Stop = Literal["end", "tools", "length", "refusal", "aborted", "error"]


@dataclass(slots=True)
class Usage:
    input: int  # the whole prompt, cached part included
    output: int
    cached: int = 0


@dataclass(slots=True)
class Attachment:
    label: str  # a path, with its lines when it is a selection
    text: str


@dataclass(slots=True, kw_only=True)
class UserMessage(_Entry):
    """Words that the user typed, and nothing that a harness added."""

    text: str
    attachments: list[Attachment] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # PNG, base64
    queued_id: int = 0
    type: Literal["user"] = "user"


@dataclass(slots=True, kw_only=True)
class AssistantMessage(_Entry):
    parts: list[Part]
    stop: Stop = "end"
    error: str = ""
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


@dataclass(slots=True, kw_only=True)
class ToolResult(_Entry):
    call_id: str
    text: str
    is_error: bool = False
    exit_code: int | None = None  # of a shell command, when known
    refused: bool = False  # the user did not let it run
    type: Literal["result"] = "result"


@dataclass(slots=True, kw_only=True)
class Note(_Entry):
    """Text that the model sees and the user did not type, so it is never read as an order."""

    text: str
    # handoff: a document that the session starts from. summary: another agent's account of a branch or a
    # sub-agent's work. context: anything else that a harness told the model. drift: how the workspace moved.
    kind: Literal["handoff", "summary", "context", "drift"] = "context"
    facts: list[str] = field(default_factory=list)  # a handoff's items that a linked parent's log gives again
    type: Literal["note"] = "note"


@dataclass(slots=True, kw_only=True)
class Queued(_Entry):
    """An accepted prompt. It waits until a `UserMessage` names it, which makes it run once."""

    text: str
    attachments: list[Attachment] = field(default_factory=list)
    type: Literal["queued"] = "queued"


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

    scope: Literal["command", "edit", "read"]
    value: str  # a command prefix, or a folder
    type: Literal["grant"] = "grant"


@dataclass(slots=True, kw_only=True)
class Checkpoint(_Entry):
    """The workspace as a turn left it, to tell on resume what has moved."""

    branch: str = ""
    head: str = ""
    files: dict[str, str] = field(default_factory=dict)  # path: a stamp of its content, empty when gone
    type: Literal["checkpoint"] = "checkpoint"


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
    method: str  # one of `settings.Method`, or "imported" for another agent's own
    layout: Layout = "summary"
    tokens_before: int = 0
    tokens_after: int = 0
    short_summary: str = ""
    brief: dict[str, Any] = field(default_factory=dict)  # `Brief.dump()`: what the next update builds on
    # Shorter stand-ins for kept entries, each with the id of the entry that it replaces.
    replacements: list[Message | Note] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # PNG, base64
    native: Native | None = None
    automatic: bool = False
    type: Literal["compaction"] = "compaction"

    @property
    def opens_session(self) -> bool:
        """Whether it is the handoff that a linked session starts from."""
        return self.method != "imported" and not self.tokens_before


@dataclass(slots=True, kw_only=True)
class Undo(_Entry):
    """Takes back a compaction, and with it the later ones that built on it."""

    compaction_id: int
    type: Literal["undo"] = "undo"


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
)


def entry_text(entry: Entry) -> str:
    """All that an entry says, for counting, searching and showing in full."""
    match entry:
        case UserMessage() | Queued():
            return "\n\n".join([entry.text, *(f"{each.label}\n{each.text}" for each in entry.attachments)])
        case AssistantMessage():
            return "\n".join(_call_text(p) if isinstance(p, ToolCall) else p.text for p in entry.parts)
        case ToolResult() | Note() | Pin() | Instructions():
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
