"""What a caller gives the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from baton_ls.providers.base import Model, ToolSpec
from baton_ls.session.log import Log
from baton_ls.settings import CompactionSettings
from baton_ls.thread.thread import Thread

BUDGET = 8000  # tokens
_LARGE_WINDOW = 128_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    thread: Thread
    settings: CompactionSettings
    model: Model | None = None  # the chat model: its window is the target, and its cached prefix is shared
    summariser: Model | None = None  # writes in the chat model's place
    tools: Sequence[ToolSpec] = ()
    focus: str = ""
    task: str = ""  # a side task, which becomes the document's only goal
    agent: str = ""  # who is to read the document, if that is known
    budget: int | None = None  # tokens of document; by default `budgetTokens`, which may stretch
    only_reads: bool = False  # the handoff is for another session, so this one's window sets no limit
    keeps_messages: bool = False  # a handoff is committed in place, so the newest messages follow it
    additional_context: Sequence[str] = ()  # more for the writer to know
    on_progress: Callable[[str, float | None], None] = lambda message, fraction: None
    on_text: Callable[[str], None] = lambda chunk: None

    @property
    def stretch(self) -> int:
        """How many times its size the user's words may make the document. A budget that they gave is kept."""
        return 1 if self.budget or self.settings.budget_tokens else 2

    def budget_for(self, window: int = _LARGE_WINDOW) -> int:
        """Returns the document's budget in tokens. The default is halved for a small window."""
        return (
            self.budget or self.settings.budget_tokens or (BUDGET if window >= _LARGE_WINDOW else BUDGET // 2)
        )

    @property
    def log(self) -> Log:
        return self.thread.log

    @property
    def writer(self) -> Model | None:
        return self.summariser or self.model
