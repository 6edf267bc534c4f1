"""What the host tells a front about an open session."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from baton_ls.agent.ports import Level
from baton_ls.errors import Remedy
from baton_ls.session.entries import Compaction, Entry, Queued, Task, ToolCall, TurnEnd
from baton_ls.text import thousands, when

Activity = Literal["idle", "replying", "compacting"]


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
class CallPrinted:
    call_id: str
    tail: str  # the end of all that the running call has printed so far


@dataclass(frozen=True, slots=True)
class PlanChanged:
    tasks: Sequence[Task]


@dataclass(frozen=True, slots=True)
class TurnEnded:
    """Sent once for each turn, even when `end` could not be stored."""

    end: TurnEnd


@dataclass(frozen=True, slots=True)
class Returned:
    """A stop has withdrawn this waiting prompt, so the front gives it back to the user."""

    queued: Queued


@dataclass(frozen=True, slots=True)
class Undone:
    compaction: Compaction


@dataclass(frozen=True, slots=True)
class Notice:
    level: Level
    text: str
    remedy: Remedy | None = None


class Changed:
    """The state, the queue, the meter or the agent's status has changed."""


ChatEvent = (
    Stored | Delta | Running | CallPrinted | PlanChanged | TurnEnded | Returned | Undone | Notice | Changed
)
OnProgress = Callable[[str, float | None], None]  # takes what is being done, and the part that is finished


def with_reset(failure: str, resets_at: float) -> str:
    return f"{failure.rstrip('.')}. The quota is back {when(resets_at)}" if resets_at else failure


@dataclass(frozen=True, slots=True)
class Listed:
    """A compaction as lists and dividers show it."""

    compaction: Compaction
    undone: bool

    @property
    def when(self) -> str:
        return (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(self.compaction.time))
            if self.compaction.time
            else ""
        )

    @property
    def label(self) -> str:
        done = self.compaction
        what = "Handed off" if done.method == "handoff" else f"Compacted ({done.method})"
        what = what if done.by == "baton" else "Compacted by the other agent"
        before, after = thousands(done.tokens_before), thousands(done.tokens_after)
        sizes = f"{before} → {after} tokens" if done.tokens_after else f"from {before} tokens"
        return " · ".join([what, *[sizes] * bool(done.tokens_before), *["undone"] * self.undone])
