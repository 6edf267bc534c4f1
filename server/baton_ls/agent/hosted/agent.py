"""A hosted agent as a runner: starting it, and finding or opening the session in which it goes on."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.agent.hosted.catalog import AgentProgram
from baton_ls.agent.hosted.connection import AgentError
from baton_ls.agent.hosted.exchange import Exchange, MakeBriefing, save_state
from baton_ls.agent.hosted.remote import Remote, RemoteSession
from baton_ls.agent.hosted.standing import resumable
from baton_ls.agent.hosted.writer import HostedWriter
from baton_ls.agent.runner import AgentStatus, Ending, Turn
from baton_ls.codec import Json
from baton_ls.home import artifacts_folder, home
from baton_ls.session.entries import AgentSession
from baton_ls.session.stored import Session
from baton_ls.settings import Settings
from baton_ls.waiting import uninterrupted

_SNAPSHOT_SECONDS = 0.5
_COMMANDS_SECONDS = 2.0


class HostedAgent:
    """An ACP agent that runs turns. Its process starts at first need, and again after a crash."""

    def __init__(
        self,
        program: AgentProgram,
        session: Session,
        workspace: Path,
        brief: MakeBriefing,
        on_status: Callable[[AgentStatus], None],
        servers: Sequence[Json],
    ) -> None:
        self.program, self._servers = program, servers
        self._session, self._workspace, self._brief, self._on_status = session, workspace, brief, on_status
        self._remote: Remote | None = None
        self._open: RemoteSession | None = None
        self._is_unused = False  # no prompt has gone to the open session
        self.is_in_turn = False
        self._state = AgentSession(agent=program.name, remote_id="", seen=0)
        self._exchange: Exchange | None = None
        self._opening = asyncio.Lock()

    async def run(self, turn: Turn) -> Ending:
        snapshot = asyncio.ensure_future(turn.before_change())
        try:
            await self.detach()
            remote = await self.open(turn.settings)
            self._is_unused, self.is_in_turn = False, True
            # The agent may change files without asking. Still, a huge workspace must not hold up the turn.
            await asyncio.wait([snapshot], timeout=_SNAPSHOT_SECONDS)
            self._exchange = await asyncio.to_thread(Exchange, turn, remote, self._state, self._brief)
            return await self._exchange.run()
        except AgentError as error:
            if error.reason == "login":  # it may read its login only as it starts
                await self.aclose()
            spent = self._open.status.allowance if self._open and error.reason == "quota" else None
            resets_at = error.resets_at or (spent.resets if spent and spent.percent >= 100 else 0)
            return Ending(error.reason, str(error), error.remedy, resets_at)
        finally:
            self.is_in_turn = False
            snapshot.cancel()

    async def detach(self) -> None:
        """Store what it has said by itself since its turn, and record no more."""
        exchange, self._exchange = self._exchange, None
        if exchange:
            await uninterrupted(exchange.detach())

    async def open(self, settings: Settings) -> RemoteSession:
        """Returns the agent's session for the log as it now is: the open one, a resumed one, or a new one."""
        async with self._opening:
            if self._open and self.is_in_turn:
                return self._open
            remote, known = await self._running(settings), resumable(self._session.context, self.program.name)
            if not (self._open and (self._is_unused or (known and known.remote_id == self._open.id))):
                if self._open:
                    await self._open.close()
                self._open = None
                try:
                    self._open = await self._reopen(remote, known)
                except asyncio.CancelledError:  # it may hang, and the next turn must not find it so
                    await self.aclose()
                    raise
            opened = self._open
            opened.on_change = lambda: self._on_status(opened.status)
            opened.on_change()
            return opened

    async def await_commands(self, settings: Settings) -> None:
        """Waits briefly for the agent's commands, which it lists just after opening a session, or never."""
        opened = await self.open(settings)
        with suppress(TimeoutError):
            await asyncio.wait_for(opened.has_commands.wait(), _COMMANDS_SECONDS)
        opened.has_commands.set()

    async def set_option(self, settings: Settings, option_id: str, value: str) -> None:
        opened = await self.open(settings)
        await opened.set_option(option_id, value)
        await save_state(self._session, self._state, opened)

    def writer(self, settings: Settings) -> HostedWriter:
        async def remote() -> Remote:
            async with self._opening:
                return await self._running(settings)

        name, folder = self.program.name, artifacts_folder(self._session.id) / "writer"
        return HostedWriter(name, remote, folder, resumable(self._session.context, name))

    async def aclose(self) -> None:
        remote, self._remote, self._open = self._remote, None, None
        if remote:
            await remote.connection.aclose()

    async def _running(self, settings: Settings) -> Remote:
        if not (self._remote and self._remote.connection.is_alive):
            await self.aclose()
            self._remote = await Remote.start(self.program, self._workspace, settings)
        return self._remote

    async def _reopen(self, remote: Remote, known: AgentSession | None) -> RemoteSession:
        context, servers = self._session.context, [_recall_server(self._session.id), *self._servers]
        # The user's choice of mode and model outlasts a rewind, which the context's list does not.
        stored = await asyncio.to_thread(self._session.store.of_type, AgentSession, rewound=True)
        earlier = [each for each in stored if each.agent == self.program.name]
        options = earlier[-1].options if earlier else self._state.options
        opened = known and known.seen and await remote.resume(known.remote_id, self._workspace, servers)
        self._is_unused = not opened
        if known and opened:
            self._state = replace(known)
            allowance = opened.status.allowance or known.allowance
            opened.status = replace(opened.status, used=known.used, window=known.window, allowance=allowance)
        else:
            opened = await remote.new_session(self._workspace, servers)
            base = context.compaction.id if context.compaction else 0
            self._state = AgentSession(agent=self.program.name, remote_id=opened.id, seen=0, base=base)
        for option_id, value in options.items():
            option = next((each for each in opened.status.options if each.id == option_id), None)
            if option and option.current != value and value in dict(option.values):
                await opened.set_option(option_id, value)
        return opened


def _recall_server(session_id: str) -> Json:
    """Returns the MCP server to give the agent. With -P, the workspace cannot supply it a module."""
    return {
        "name": "baton-session",
        "command": sys.executable,
        "args": ["-P", "-m", "baton_ls", "mcp", "--session", session_id],
        "env": [{"name": "BATON_HOME", "value": str(home())}],
    }
