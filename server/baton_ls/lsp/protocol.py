"""Every message under `baton/` and every command's argument, as docs/protocol.md describes them.

Parameters are dataclasses that are checked on arrival, and their fields are camelCase on the wire. The
updates that a chat renders are in host/updates.py.
"""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

SESSION_BUSY = -32001

UPDATE = "baton/session/update"
REQUEST_PERMISSION = "baton/session/requestPermission"
ASK = "baton/session/ask"
CONTINUE_ELSEWHERE = "baton.continueElsewhere"  # a code lens that the client carries out
EDITOR_READ = "baton/editor/read"
EDITOR_SAVE = "baton/editor/save"
EDITOR_REVERT = "baton/editor/revert"
EDITOR_SAVED = "baton/editor/saved"
EDITOR_DIAGNOSTICS = "baton/editor/diagnostics"


@dataclass
class NoParams:
    pass


@dataclass
class AnySession:
    session: str = ""


@dataclass
class InSession:
    session: str


@dataclass
class HandoffParams(AnySession):
    focus: str = ""
    task: str = ""
    preview: bool = False
    new_session: bool = False
    no_model: bool = False
    read_only: bool = False
    budget: int | None = None


@dataclass
class CompactParams(InSession):
    focus: str = ""
    preview: bool = False
    method: Literal["remote", "snapcompact", "handoff", "shake", "soft", "extract"] | None = None


@dataclass
class DocumentParams:
    uri: str


@dataclass
class NewParams:
    workspace: str = ""


@dataclass
class LoadParams(InSession):
    mode: Literal["write", "read", "fork"] = "write"


@dataclass
class HistoryParams(InSession):
    before: int


@dataclass
class DeleteParams(InSession):
    dry_run: bool = False


@dataclass
class AttachedFile:
    path: str
    text: str | None = None
    start_line: int | None = None
    end_line: int | None = None


@dataclass
class PromptParams(InSession):
    text: str
    attachments: list[AttachedFile] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    rewords: list[int | tuple[int, int]] = field(default_factory=list)


@dataclass
class ModelParams(InSession):
    model: str


@dataclass
class UndoParams(InSession):
    entry: int | None = None


@dataclass
class DiffParams(UndoParams):
    against: int | None = None


@dataclass
class TextParams(InSession):
    text: str


@dataclass
class EntryParams(InSession):
    entry: int


@dataclass
class RecallParams(AnySession):
    query: str = ""
    path: str = ""


@dataclass
class HitParams:
    id: str
    text: str = ""
    query: str = ""


@dataclass
class OpenParams(EntryParams):
    query: str = ""


@dataclass
class ModeParams(InSession):
    mode: str


@dataclass
class AgentParams(InSession):
    agent: str


@dataclass
class FileDiffParams(EntryParams):
    path: str


@dataclass
class RewindParams(InSession):
    entry: int = 0
    files: bool = True
    conversation: bool = True
    undo: bool = False
    preview: bool = False
    overwrite: bool = False
    plan: str = ""


@dataclass
class RewindDiffParams(InSession):
    path: str
    entry: int = 0
    undo: bool = False


@dataclass
class ExportParams(InSession):
    path: str = ""
    overwrite: bool = False


@dataclass
class ServerParams:
    model: dict[str, object] = field(default_factory=dict)


@dataclass
class InstallParams:
    agents: list[str] = field(default_factory=list)
    dry_run: bool = False


COMMANDS: dict[str, type] = {
    "baton.handoff": HandoffParams,
    "baton.compact": CompactParams,
    "baton.accept": DocumentParams,
    "baton.discard": DocumentParams,
    "baton.continue": DocumentParams,
}
REQUESTS: dict[str, type] = {
    "baton/session/list": AnySession,
    "baton/session/new": NewParams,
    "baton/session/load": LoadParams,
    "baton/session/history": HistoryParams,
    "baton/session/close": InSession,
    "baton/session/delete": DeleteParams,
    "baton/session/prompt": PromptParams,
    "baton/session/withdraw": EntryParams,
    "baton/session/complete": TextParams,
    "baton/session/cancel": AnySession,
    "baton/session/models": AnySession,
    "baton/session/setModel": ModelParams,
    "baton/session/modes": InSession,
    "baton/session/setMode": ModeParams,
    "baton/session/agents": AnySession,
    "baton/session/previewAgent": AgentParams,
    "baton/session/setAgent": AgentParams,
    "baton/session/grants": InSession,
    "baton/session/revoke": EntryParams,
    "baton/session/fileDiff": FileDiffParams,
    "baton/session/prompts": InSession,
    "baton/session/rewind": RewindParams,
    "baton/session/rewindDiff": RewindDiffParams,
    "baton/session/compactions": InSession,
    "baton/session/undo": UndoParams,
    "baton/session/diff": DiffParams,
    "baton/session/pin": TextParams,
    "baton/session/pins": InSession,
    "baton/session/unpin": EntryParams,
    "baton/session/recall": RecallParams,
    "baton/session/openHit": HitParams,
    "baton/session/open": OpenParams,
    "baton/session/export": ExportParams,
    "baton/launch": DocumentParams,
    "baton/plugins/list": NoParams,
    "baton/plugins/install": InstallParams,
    "baton/plugins/uninstall": InstallParams,
    "baton/models/served": ServerParams,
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
