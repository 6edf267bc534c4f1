"""Every message under `baton/` and every command's argument, as docs/protocol.md describes them.

Parameters are dataclasses, checked on arrival, whose fields are camelCase on the wire. What the server sends
is typed as it is spelled there. Nothing compares or prints a parameter, and leaving those methods out speeds
start-up.
"""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

SESSION_BUSY = -32001

UPDATE = "baton/session/update"
REQUEST_PERMISSION = "baton/session/requestPermission"
EDITOR_READ = "baton/editor/read"
EDITOR_SAVE = "baton/editor/save"
EDITOR_DIAGNOSTICS = "baton/editor/diagnostics"


@dataclass(eq=False, repr=False)
class NoParams:
    pass


@dataclass(eq=False, repr=False)
class AnySession:
    session: str = ""


@dataclass(eq=False, repr=False)
class InSession:
    session: str


@dataclass(eq=False, repr=False)
class HandoffParams(AnySession):
    focus: str = ""
    preview: bool = False
    new_session: bool = False
    no_model: bool = False
    budget: int | None = None


@dataclass(eq=False, repr=False)
class CompactParams(InSession):
    focus: str = ""
    preview: bool = False
    method: Literal["remote", "snapcompact", "handoff", "shake", "soft", "extract"] | None = None


@dataclass(eq=False, repr=False)
class DocumentParams:
    uri: str


@dataclass(eq=False, repr=False)
class LoadParams(InSession):
    mode: Literal["write", "read", "fork"] = "write"


@dataclass(eq=False, repr=False)
class HistoryParams(InSession):
    before: int


@dataclass(eq=False, repr=False)
class AttachedFile:
    path: str
    text: str | None = None
    start_line: int | None = None
    end_line: int | None = None


@dataclass(eq=False, repr=False)
class PromptParams(InSession):
    text: str
    attachments: list[AttachedFile] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class ModelParams(InSession):
    model: str


@dataclass(eq=False, repr=False)
class UndoParams(InSession):
    entry: int | None = None


@dataclass(eq=False, repr=False)
class DiffParams(UndoParams):
    against: int | None = None


@dataclass(eq=False, repr=False)
class PinParams(InSession):
    text: str


@dataclass(eq=False, repr=False)
class EntryParams(InSession):
    entry: int


@dataclass(eq=False, repr=False)
class RecallParams(InSession):
    query: str


COMMANDS: dict[str, type] = {
    "baton.handoff": HandoffParams,
    "baton.compact": CompactParams,
    "baton.accept": DocumentParams,
    "baton.discard": DocumentParams,
    "baton.continue": DocumentParams,
}
REQUESTS: dict[str, type] = {
    "baton/session/list": NoParams,
    "baton/session/new": NoParams,
    "baton/session/load": LoadParams,
    "baton/session/history": HistoryParams,
    "baton/session/close": InSession,
    "baton/session/delete": InSession,
    "baton/session/prompt": PromptParams,
    "baton/session/cancel": AnySession,
    "baton/session/models": AnySession,
    "baton/session/setModel": ModelParams,
    "baton/session/compactions": InSession,
    "baton/session/undo": UndoParams,
    "baton/session/diff": DiffParams,
    "baton/session/pin": PinParams,
    "baton/session/pins": InSession,
    "baton/session/unpin": EntryParams,
    "baton/session/recall": RecallParams,
    "baton/session/open": EntryParams,
    "baton/session/export": InSession,
    "baton/doctor": NoParams,
    "baton/settings/open": NoParams,
}


class CommandResult(TypedDict):
    status: Literal["done", "preview", "discarded", "cancelled"]
    message: str
    uri: NotRequired[str]
    session: NotRequired[str]
    tokensBefore: NotRequired[int]
    tokensAfter: NotRequired[int]


class Content(TypedDict):
    type: Literal["text"]
    text: str


class UserChunk(TypedDict):
    sessionUpdate: Literal["user_message_chunk"]
    content: Content
    attachments: list[str]


class AgentChunk(TypedDict):
    sessionUpdate: Literal["agent_message_chunk", "agent_thought_chunk"]
    messageId: str
    content: Content


class ToolCallStart(TypedDict):
    sessionUpdate: Literal["tool_call"]
    toolCallId: str
    title: str
    kind: str
    status: Literal["pending"]


class ToolCallUpdate(TypedDict):
    sessionUpdate: Literal["tool_call_update"]
    toolCallId: str
    status: Literal["in_progress", "completed", "failed"]
    output: NotRequired[str]
    entry: NotRequired[int]


class Divider(TypedDict):
    sessionUpdate: Literal["compaction"]
    entry: int
    method: str
    tokensBefore: int
    tokensAfter: int
    shortSummary: str
    label: str
    undone: bool


class DocumentChunk(TypedDict):
    sessionUpdate: Literal["document_chunk"]
    content: Content


class NoticeUpdate(TypedDict):
    sessionUpdate: Literal["notice"]
    level: str
    text: str


class Share(TypedDict):
    name: str
    tokens: int


class UsageUpdate(TypedDict):
    sessionUpdate: Literal["usage_update"]
    used: int
    size: int
    threshold: int
    percent: int
    estimated: bool
    label: str
    breakdown: list[Share]


class StateUpdate(TypedDict):
    sessionUpdate: Literal["state_update"]
    state: Literal["idle", "replying", "compacting"]
    title: str
    model: str
    queued: list[str]
    readOnly: bool


Update = (
    UserChunk
    | AgentChunk
    | ToolCallStart
    | ToolCallUpdate
    | Divider
    | DocumentChunk
    | NoticeUpdate
    | UsageUpdate
    | StateUpdate
)


class Page(TypedDict):
    updates: list[Update]
    before: NotRequired[int]


class View(Page):
    session: str
