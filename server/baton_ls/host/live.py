"""An open session: its log, what it is doing now, and who may use it next."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from baton_ls.errors import BatonError
from baton_ls.host.events import Changed, Delta, Event, Notice, Stored
from baton_ls.host.host import Host
from baton_ls.providers.base import Model
from baton_ls.session.entries import Entry, Queued
from baton_ls.session.stored import Session

if TYPE_CHECKING:
    from baton_ls.host.compacting import Compacting

State = Literal["idle", "replying", "compacting"]


class LiveSession:
    def __init__(self, host: Host, session: Session) -> None:
        self.host = host
        self.session = session
        self.workspace = _workspace(session, host.workspace)
        self.state: State = "idle"
        self.streamed: list[Delta] = []  # the reply so far, for a view that opens in the middle of it
        self.work: set[asyncio.Task[Any]] = set()
        self.worker: asyncio.Task[None] | None = None  # runs the queued prompts
        self.compacting: Compacting | None = (
            None  # made at first need: resuming must not wait for its imports
        )
        self._warned: set[str] = set()
        self._floor = asyncio.Lock()
        self._prompt_id = 0  # the one that has the floor

    @property
    def id(self) -> str:
        return self.session.id

    @property
    def model(self) -> Model | None:
        return self.host.chat_model(self.session.context.model)

    @property
    def usable_model(self) -> Model | None:
        """For showing the state, which a mistake in the settings must not break."""
        with suppress(BatonError):
            return self.model
        return None

    @property
    def is_open(self) -> bool:
        return self.host.sessions.get(self.id) is self

    @property
    def waiting(self) -> list[Queued]:
        return [each for each in self.session.context.queued if each.id != self._prompt_id]

    def emit(self, event: Event) -> None:
        self.host.front.emit(self, event)

    def warn_once(self, *texts: str) -> None:
        for notice in self.warnings(*(text for text in texts if text not in self._warned)):
            self.emit(notice)

    def warnings(self, *texts: str) -> list[Notice]:
        """For the caller to show, after which they count as given."""
        self._warned.update(texts)
        return [Notice("warning", text) for text in texts]

    async def append(self, *entries: Entry) -> None:
        try:
            await self.session.append(*entries)
        finally:  # a stop does not undo the write
            for entry in entries:
                if entry.id:
                    self.emit(Stored(entry))

    def set_state(self, state: State) -> None:
        self.state = state
        self.emit(Changed())

    @asynccontextmanager
    async def floor(self, state: State, prompt_id: int = 0) -> AsyncIterator[None]:
        """Turns and compactions take the session one at a time, in the order that they asked."""
        async with self._floor:
            self._prompt_id = prompt_id
            self.set_state(state)
            try:
                yield
            finally:
                self._prompt_id = 0
                self.streamed.clear()
                self.warn_once(*self.session.notices)
                self.set_state("idle")

    def require_idle(self, action: str) -> None:
        if self.state == "compacting":
            raise BatonError(f"Cannot {action} while a compaction is running: wait for it, or cancel it")
        if self.worker:
            raise BatonError(f"Cannot {action} while a reply is still streaming: wait for it, or stop it")

    def stop(self) -> None:
        """Prompts that wait were accepted, so they still run."""
        for task in self.work:
            task.cancel()

    async def aclose(self) -> None:
        if self.is_open:
            del self.host.sessions[self.id]
        tasks = [task for task in (self.worker, *self.work) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        async with self._floor:
            if self.compacting:
                await self.compacting.compactor.aclose()
            # A chat makes a session as it opens, and many are never written in.
            await asyncio.to_thread(self.session.close, drop_if_empty=True)


def _workspace(session: Session, project: Path) -> Path:
    """Reads in this folder are free, so another agent's log cannot choose one outside the project."""
    recorded = Path(session.header.workspace)
    if not (recorded.is_absolute() and os.path.isdir(recorded)):  # noqa: PTH112 (Path.is_dir can raise)
        return project
    trusted = session.header.agent == "baton" or recorded.resolve().is_relative_to(project.resolve())
    return recorded if trusted else project
