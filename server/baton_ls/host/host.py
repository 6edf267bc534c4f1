"""What one process holds: its front, its settings and models, and its open sessions.

The use cases are functions over these, in the files beside this one.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from baton_ls.agent.hosted.catalog import OWN, with_known_agents
from baton_ls.agent.hosted.standing import agent_of, choice_path, default_agent, status_of
from baton_ls.agent.ports import Answer, Editor, Inquiry, Question, Response
from baton_ls.agent.runner import AgentStatus
from baton_ls.errors import BatonError
from baton_ls.home import config_path
from baton_ls.host.events import Activity, Changed, ChatEvent, Notice, OnProgress, Stored
from baton_ls.host.machine import TurnMachine
from baton_ls.providers.base import Model
from baton_ls.providers.connect import connect
from baton_ls.session.entries import Entry, Usage
from baton_ls.session.stored import Session
from baton_ls.settings import ModelSettings, Settings, load_settings


class Front(Protocol):
    """The way to the user: an editor, a terminal or another program."""

    @property
    def editor(self) -> Editor: ...

    def emit(self, live: "LiveSession", event: ChatEvent) -> None: ...

    async def ask(self, live: "LiveSession", question: Question) -> Answer: ...

    async def inquire(self, live: "LiveSession", inquiry: Inquiry) -> Response | None:
        """Asks the user a question. Returns None when they skip it, or there is nobody to ask."""

    def progress(self, title: str, cancel: Callable[[], object]) -> AbstractContextManager[OnProgress]: ...


class SessionPart(Protocol):
    """State that a use case keeps for as long as a session is open."""

    def __init__(self, live: "LiveSession") -> None: ...

    async def aclose(self) -> None: ...


_T = TypeVar("_T")
_Part = TypeVar("_Part", bound=SessionPart)


class Host:
    def __init__(self, workspace: Path, front: Front, overrides: object = None) -> None:
        self.workspace = workspace  # where sessions are listed, and new ones work unless told otherwise
        self.front = front
        self.sessions: dict[str, LiveSession] = {}
        self.opening = asyncio.Lock()  # two requests for one session must not race for its file
        self._default_agent = OWN
        self._work: dict[asyncio.Task[Any], str] = {}
        self._overrides = overrides
        self._settings: Settings | None = None
        self._saved_at: list[int] = []
        self._models: list[Model] = []

    @property
    def settings(self) -> Settings:
        """The settings as last loaded, so that a typo saved in mid-turn does not end the turn."""
        return self._settings or self.refresh_settings()

    @property
    def default_agent(self) -> str:
        if not self._settings:
            self.refresh_settings()
        return self._default_agent

    def refresh_settings(self) -> Settings:
        """Take up a config.toml that was saved since."""
        saved_at = [
            path.stat().st_mtime_ns if path.exists() else 0 for path in (config_path(), choice_path())
        ]
        if not self._settings or saved_at != self._saved_at:
            self._settings = with_known_agents(load_settings(self._overrides))
            self._default_agent, self._saved_at = default_agent(self._settings), saved_at
        return self._settings

    def override_settings(self, overrides: object) -> None:
        self._overrides, self._saved_at = overrides, []

    def chat_model(self, choice: str = "") -> Model | None:
        return self._connect(self.settings.chat_model(choice))

    def summariser(self) -> Model | None:
        return self._connect(self.settings.summariser())

    def _connect(self, wanted: ModelSettings | None) -> Model | None:
        """Models are reused, since each remembers what its server has said about its limits."""
        if not wanted or not wanted.is_set:
            return None
        model = next((model for model in self._models if model.settings == wanted), None)
        if not model:
            self._models.append(model := connect(wanted))
        return model

    def adopt(self, session: Session) -> "LiveSession":
        live = self.sessions[session.id] = LiveSession(self, session)
        return live

    def start(self, work: Coroutine[Any, Any, _T], on: str) -> asyncio.Task[_T]:
        """Starts work that `stop` can cancel.

        `on` is the id of the session that it changes, or a log's path.
        """
        task = asyncio.create_task(work)
        self._work[task] = on
        task.add_done_callback(self._work.pop)
        return task

    def work_on(self, session: str) -> list[asyncio.Task[Any]]:
        return [task for task, on in self._work.items() if on == session]

    def stop(self, session: str = "") -> None:
        """Stop the work on one session or log, or with no name all work."""
        for name in [session] if session else {*self.sessions, *self._work.values()}:
            if live := self.sessions.get(name):
                live.turns.stop()
            for task in self.work_on(name):
                task.cancel()

    async def aclose(self) -> None:
        async with self.opening:  # a session that is being opened or closed is not among them
            for live in list(self.sessions.values()):
                await live.aclose()
        self.stop()
        await asyncio.gather(*self._work, *(model.aclose() for model in self._models), return_exceptions=True)


class LiveSession:
    """An open session: its log, and what it is doing now."""

    def __init__(self, host: Host, session: Session) -> None:
        self.host = host
        self.session = session
        self.workspace = _workspace(session, host.workspace)
        self.state: Activity = "idle"
        self.turns = TurnMachine(self)
        self.reported: AgentStatus | None = None  # what a hosted agent last said of itself
        last_turn = session.context.turn_end
        self.spent = (last_turn and last_turn.spent) or Usage(0, 0)
        self._parts: dict[type, Any] = {}
        self._warned: set[str] = set()
        self._held = asyncio.Lock()

    @property
    def id(self) -> str:
        return self.session.id

    @property
    def model(self) -> Model | None:
        return self.host.chat_model(self.session.context.model)

    @property
    def usable_model(self) -> Model | None:
        """The model, or None if its settings are wrong, which must not keep the state from being shown."""
        with suppress(BatonError):
            return self.model
        return None

    @property
    def agent(self) -> str:
        return agent_of(self.session, self.host.default_agent)

    @property
    def agent_status(self) -> AgentStatus | None:
        """What the hosted agent says of itself, or None while Baton's own loop runs the turns."""
        return status_of(self.session, self.agent, self.reported)

    @property
    def is_open(self) -> bool:
        return self.host.sessions.get(self.id) is self

    def part(self, kind: type[_Part]) -> _Part:
        """Returns the session's one instance of that class, which is made at first use and closed with it."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        part: _Part = self._parts[kind]
        return part

    def emit(self, event: ChatEvent) -> None:
        self.host.front.emit(self, event)

    def warn_once(self, *texts: str) -> None:
        for notice in self.warnings(*(text for text in texts if text not in self._warned)):
            self.emit(notice)

    def warnings(self, *texts: str) -> list[Notice]:
        """Returns the texts as notices for the caller to show, and counts them as given."""
        self._warned.update(texts)
        return [Notice("warning", text) for text in texts]

    async def append(self, *entries: Entry) -> None:
        try:
            await self.session.append(*entries)
        finally:  # a stop does not undo the write
            for entry in entries:
                if entry.id:
                    self.emit(Stored(entry))

    def set_state(self, state: Activity) -> None:
        self.state = state
        self.emit(Changed())

    @asynccontextmanager
    async def hold(self, state: Activity) -> AsyncIterator[None]:
        """Turns and compactions hold the session one at a time, in the order that they asked."""
        async with self._held:
            if state != self.state:
                self.set_state(state)
            try:
                yield
            finally:
                self.warn_once(*self.session.notices)
                self.set_state("idle")
                if state == "compacting" and self.turns.unfinished:  # the failure's buttons have lapsed
                    self.emit(Notice("info", "The last request is still unfinished", "retry"))

    def require_idle(self, action: str) -> None:
        if self.state == "compacting":
            raise BatonError(f"Cannot {action} while a compaction is running: wait for it, or cancel it")
        if self.state == "replying" or self.turns.is_running:
            raise BatonError(f"Cannot {action} while a reply is still streaming: wait for it, or stop it")

    def stop(self) -> None:
        self.host.stop(self.id)

    async def aclose(self) -> None:
        if self.is_open:
            del self.host.sessions[self.id]
        self.turns.close()
        for task in (tasks := self.host.work_on(self.id)):
            task.cancel()
        await asyncio.gather(self.turns.settled(), *tasks, return_exceptions=True)
        async with self._held:
            for part in self._parts.values():
                await part.aclose()
            # A chat makes a session as it opens, and many are never written in.
            await asyncio.to_thread(self.session.close, drop_if_empty=True)


def _workspace(session: Session, project: Path) -> Path:
    """Reads in this folder are free, so another agent's log cannot choose one outside the project."""
    recorded = Path(session.header.workspace)
    if not (recorded.is_absolute() and os.path.isdir(recorded)):  # noqa: PTH112 (Path.is_dir can raise)
        return project
    trusted = session.header.agent == "baton" or recorded.resolve().is_relative_to(project.resolve())
    return recorded if trusted else project
