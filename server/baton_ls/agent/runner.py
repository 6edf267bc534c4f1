"""The interface between the host and whoever runs a turn: Baton's own loop, or a hosted agent."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from baton_ls.agent.ports import Ask, DeltaKind, Diff, Editor, Inquire, Level
from baton_ls.errors import Remedy
from baton_ls.session.entries import Allowance, Entry, Part, StopReason, Task, ToolCall, UserMessage
from baton_ls.session.stored import Session
from baton_ls.settings import Settings


class BeforeChange(Protocol):
    def __call__(self, edit: Diff | None = None, /) -> Awaitable[None]:
        """Await it before anything that may change a file, so that the turn can be rewound.

        Given the edit, it notices text of the user's that the edit would take along.
        """


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """All that a runner is given. It stores each reply and result as it is complete, and returns an `Ending`.

    Cancelling its task stops it. However it ends, each stored call has a result.
    """

    session: Session
    request: Sequence[UserMessage]  # already stored; several if the user has added to it
    workspace: Path  # chosen by the host, never taken from a log
    settings: Settings
    editor: Editor
    ask: Ask
    inquire: Inquire
    listener: "TurnListener"
    # Stores and returns the messages that the user has sent since. Call it between steps, when every call
    # has its result. A message that no runner takes starts the next turn.
    take_steering: Callable[[], Awaitable[list[UserMessage]]]
    before_change: BeforeChange
    # Call it the moment that the request is answered. A stop or a change of agent then repeats nothing.
    conclude: Callable[["Ending"], None]

    async def store(self, *entries: Entry) -> None:
        """Appends the entries to the log and shows them, even if a stop comes during the write."""
        try:
            await self.session.append(*entries)
        finally:
            for entry in entries:
                if entry.id:
                    self.listener.stored(entry)


@dataclass(frozen=True, slots=True)
class Ending:
    reason: StopReason = "end"
    message: str = ""  # for the user; empty when the turn simply finished
    remedy: Remedy | None = None
    resets_at: float = 0.0  # when a spent quota is back, if that is known
    waits: bool = False  # the request goes on by itself then


class TurnListener(Protocol):
    """Shows a turn as it runs. Call it on the event loop."""

    def delta(self, kind: DeltaKind, text: str) -> None:
        """Takes streamed text, which the host keeps safe from a crash until the reply is stored."""

    def streamed(self) -> list[Part]:
        """Returns what has been streamed since the last reply was stored."""

    def stored(self, entry: Entry) -> None:
        """The runner has appended this entry to the session."""

    def running(self, call: ToolCall) -> None:
        """A stored call is approved and has started."""

    def output(self, call_id: str, text: str) -> None:
        """Takes more output of a running call, already cleaned of escapes and keys."""

    def plan(self, tasks: Sequence[Task]) -> None:
        """Takes the whole to-do list, as it now stands."""

    def notice(self, level: Level, text: str) -> None: ...


@dataclass(frozen=True, slots=True)
class AgentOption:
    id: str
    name: str
    category: str  # mode, model, or whatever else the agent calls it
    current: str
    values: Sequence[tuple[str, str]]  # each value with its name
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by value

    @property
    def label(self) -> str:
        return dict(self.values).get(self.current, self.current)


@dataclass(frozen=True, slots=True)
class AgentCommand:
    name: str
    description: str
    hint: str = ""  # what to type after it


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentStatus:
    """What a hosted agent says of itself."""

    name: str
    title: str
    used: int = 0
    window: int = 0
    options: Sequence[AgentOption] = ()
    commands: Sequence[AgentCommand] = ()
    allowance: Allowance | None = None

    @property
    def mode(self) -> AgentOption | None:
        return next((each for each in self.options if each.category == "mode"), None)
