"""What the host tells a front, and what it needs from one."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from baton_ls.agent.ports import Answer, Editor, Level, Question
from baton_ls.session.entries import Compaction, Entry, ToolCall

if TYPE_CHECKING:
    from baton_ls.host.live import LiveSession


@dataclass(frozen=True, slots=True)
class Stored:
    entry: Entry


@dataclass(frozen=True, slots=True)
class Delta:
    kind: Literal["text", "thinking", "document"]
    text: str
    after: int = 0  # the entry that the reply follows, which tells one reply from the next


@dataclass(frozen=True, slots=True)
class Running:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class Undone:
    compaction: Compaction


@dataclass(frozen=True, slots=True)
class Notice:
    level: Level
    text: str


class Changed:
    """The state, the queue or the meter."""


Event = Stored | Delta | Running | Undone | Notice | Changed
Report = Callable[[str, float | None], None]  # what is being done, and the part that is finished


class Front(Protocol):
    @property
    def editor(self) -> Editor: ...

    def emit(self, live: "LiveSession", event: Event) -> None: ...

    async def ask(self, live: "LiveSession", question: Question) -> Answer: ...

    def progress(self, title: str, cancel: Callable[[], object]) -> AbstractContextManager[Report]: ...
