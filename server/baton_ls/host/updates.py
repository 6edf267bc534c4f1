"""The updates that a chat renders, typed as they are spelled in docs/protocol.md.

Where the Agent Client Protocol has such a message, the update has its shape.
"""

from typing import Literal, NotRequired, TypedDict

from baton_ls.errors import BatonError, Remedy

# What a client opens by itself, because the user has to choose or type something there.
Screen = Literal[
    "setUpModel", "chooseModel", "chooseAgent", "chooseMode", "chooseSession", "rewind", "recall"
]


class Button(TypedDict):
    """A click on it sends a prompt, or else opens a screen or runs a command with the argument."""

    label: str
    screen: NotRequired[Screen]
    prompt: NotRequired[str]
    command: NotRequired[str]
    argument: NotRequired[dict[str, object]]


class Content(TypedDict):
    type: Literal["text"]
    text: str


class UserChunk(TypedDict):
    sessionUpdate: Literal["user_message_chunk"]
    entry: int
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
    outcome: NotRequired[str]
    output: NotRequired[str]
    diff: NotRequired[str]
    entry: NotRequired[int]


class PlanEntry(TypedDict):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class PlanUpdate(TypedDict):
    sessionUpdate: Literal["plan"]
    entries: list[PlanEntry]


class ChangedFiles(TypedDict):
    sessionUpdate: Literal["changed_files"]
    entry: int
    files: list[str]


class TurnEndUpdate(TypedDict):
    sessionUpdate: Literal["turn_end"]
    reason: str


class WithdrawnUpdate(TypedDict):
    sessionUpdate: Literal["withdrawn"]
    entry: int
    text: str
    attachments: list[str]


class Divider(TypedDict):
    sessionUpdate: Literal["compaction"]
    entry: int
    method: str
    tokensBefore: int
    tokensAfter: int
    shortSummary: str
    label: str
    undone: bool
    undoable: bool


class AgentDivider(TypedDict):
    sessionUpdate: Literal["agent_change", "briefing"]
    entry: int
    agent: str
    label: str


class RewindDivider(TypedDict):
    sessionUpdate: Literal["rewind"]
    entry: int
    label: str
    undoable: bool


class Reload(TypedDict):
    sessionUpdate: Literal["reload"]


class DocumentChunk(TypedDict):
    sessionUpdate: Literal["document_chunk"]
    content: Content


class NoticeUpdate(TypedDict):
    sessionUpdate: Literal["notice"]
    level: str
    text: str
    actions: NotRequired[list[Button]]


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
    spent: str
    quota: str


class Waiting(TypedDict):
    entry: int
    text: str


class StateUpdate(TypedDict):
    sessionUpdate: Literal["state_update"]
    state: Literal["idle", "replying", "compacting"]
    title: str
    agent: str
    model: str
    mode: str
    queued: list[str]
    waiting: list[Waiting]
    paused: str
    stored: bool
    readOnly: bool


ChatUpdate = (
    UserChunk
    | AgentChunk
    | ToolCallStart
    | ToolCallUpdate
    | PlanUpdate
    | ChangedFiles
    | TurnEndUpdate
    | WithdrawnUpdate
    | Divider
    | AgentDivider
    | RewindDivider
    | Reload
    | DocumentChunk
    | NoticeUpdate
    | UsageUpdate
    | StateUpdate
)


class Page(TypedDict):
    updates: list[ChatUpdate]
    before: NotRequired[int]


class View(Page):
    session: str


REMEDIES: dict[Remedy, Button] = {
    "set_up_model": {"label": "Set up a model", "screen": "setUpModel"},
    "set_key": {"label": "Set the key", "screen": "setUpModel", "argument": {"keyOnly": True}},
    "change_agent": {"label": "Choose an agent", "screen": "chooseAgent"},
    "choose_session": {"label": "Choose a session", "screen": "chooseSession"},
    "hand_off": {"label": "Hand off", "prompt": "/handoff"},
    "retry": {"label": "Retry", "prompt": "/retry"},
}


class ActionableError(BatonError):
    """A failure that comes with buttons of its own."""

    def __init__(self, message: str, remedy: Remedy | None, actions: list[Button]) -> None:
        super().__init__(message, remedy=remedy)
        self.actions = actions


def actions_for(error: BatonError) -> list[Button]:
    """Returns the buttons for a request that has failed. `/retry` is none, as it goes on with a turn."""
    usual = [REMEDIES[error.remedy]] if error.remedy in REMEDIES and error.remedy != "retry" else []
    return [*error.actions, *usual] if isinstance(error, ActionableError) else usual
