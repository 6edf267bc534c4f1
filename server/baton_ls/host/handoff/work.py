"""Where a project's work stands: who has it, whose quota is spent, and where it can go on. It all blocks.

It reads only the list of sessions, so that an editor can have it watched all day.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.plugins.packages import package_for
from baton_ls.programs import find_program, title_of
from baton_ls.recall.info import SessionInfo
from baton_ls.recall.listing import likeliest, list_sessions
from baton_ls.thread.members import stamp_of
from baton_ls.transcripts.launch import AGENTS, can_resume

_FRESH = 5 * 3600  # seconds for which a reset, or a limit that names no reset, is still news
_WATCHED = 8  # the newest logs, any change in which has the sessions listed again
_TICK, _TICKS = 2, 10  # seconds between looks at those, and looks after which a new session is noticed


@dataclass(frozen=True, slots=True)
class Way:
    """An installed agent in which the work can go on."""

    agent: str
    label: str
    note: str  # on its session and its quota
    is_spent: bool


@dataclass(frozen=True, slots=True)
class Alert:
    """What a status bar shows. `arguments` are those of the `baton` command that does its `action`."""

    text: str = ""
    action: str = ""
    request: str = ""
    warns: bool = False
    arguments: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Work:
    holder: SessionInfo  # the session that has it now
    sessions: Sequence[SessionInfo]  # all of the project's

    @classmethod
    def among(cls, sessions: Sequence[SessionInfo], workspace: Path, session: str = "") -> "Work":
        """Returns the work that this session is part of, or by default the one that a person here means."""
        by_ref = {each.session: each for each in sessions}
        if not (member := by_ref.get(session) if session else likeliest(workspace, sessions)[0]):
            raise BatonError(f"{session} is no session of this project", remedy="choose_session")
        return cls(by_ref.get(member.thread, member), sessions)

    @property
    def request(self) -> str:
        return next((each.request for each in self.thread if each.request), self.holder.title)

    @property
    def thread(self) -> list[SessionInfo]:
        """The sessions that the work has passed through, newest first."""
        return [each for each in self.sessions if each.thread == self.holder.session] or [self.holder]

    @property
    def standing(self) -> str:
        """Who has the work, and what stopped them."""
        agent, mark = self.holder.agent, self.holder.mark
        if self.holder.ending == "mid_turn" and not mark:
            return f"{title_of(agent)} may still be working on it: stop it there before you go on elsewhere"
        return self.quota_of(agent) or f"{title_of(agent)} has it{f' ({mark})' * bool(mark)}"

    @property
    def warning(self) -> str:
        """A sentence on Claude Code's timer, if no plugin would stop it once the work has gone elsewhere."""
        is_waiting = self.holder.agent == "claude" and self.holder.resets > time.time()
        if is_waiting and package_for("claude").state() != "installed":
            return "Close its window if you go on elsewhere, or it may start again by itself at the reset."
        return ""

    def session_of(self, agent: str) -> SessionInfo | None:
        """Returns the agent's newest session in the thread, if it can be resumed."""
        own = next((each for each in self.thread if each.agent == agent), None)
        return own if own and can_resume(agent, own.id, own.session) and Path(own.folder).is_dir() else None

    def is_spent(self, agent: str) -> bool:
        limit = self._limit(agent)
        return bool(limit and not 0 < limit.resets < time.time())

    def quota_of(self, agent: str) -> str:
        """Returns a sentence on the agent's quota, if it is spent or has just come back."""
        if not (limit := self._limit(agent)):
            return ""
        if not self.is_spent(agent):
            return f"{title_of(agent)}'s quota is back"
        return f"{title_of(agent)} is {limit.quota_mark}"

    def ways(self) -> list[Way]:
        """Lists the installed agents: one whose quota is back, one that had the work, then by use."""

        def rank(agent: str) -> tuple[bool, bool, bool, bool, float]:
            had_it = any(each.agent == agent for each in self.thread)
            used = max((each.updated for each in self.sessions if each.agent == agent), default=0)
            is_back = had_it and bool(self._limit(agent))
            return self.is_spent(agent), not is_back, agent == self.holder.agent, not had_it, -used

        return [self._way(agent) for agent in sorted(filter(find_program, AGENTS), key=rank)]

    def alert(self) -> Alert:
        """Returns a status bar's text, which is empty unless a limit holds or has just ended."""
        if self.holder.agent != "baton" and self._limit(self.holder.agent) in self.thread:
            agent = self.holder.agent
        elif (newest := self.sessions[0]) is self._limit(newest.agent) and newest not in self.thread:
            # Its first prompt met the limit, so only the user knows which work is meant.
            text, warns = self.quota_of(newest.agent), self.is_spent(newest.agent)
            return Alert(text, "Go on…", newest.title, warns, ["go"])
        else:
            back = (e.agent for e in self.thread if e is self._limit(e.agent) and not self.is_spent(e.agent))
            agent = next(back, "")
        if not agent:
            return Alert()
        is_spent = self.is_spent(agent)
        ways = (each for each in self.ways() if (not each.is_spent if is_spent else each.agent == agent))
        way = next(ways, None)
        arguments = ["go", *([way.agent] if way else []), "--session", self.holder.name]
        action = way.label if way else "Go on…"
        return Alert(self.quota_of(agent), action, self.request, is_spent, arguments)

    def _way(self, agent: str) -> Way:
        own, limit = self.session_of(agent), self._limit(agent)
        is_return = bool(own) and agent != self.holder.agent
        notes = [("its earlier session" if is_return else "the same session") * bool(own)]
        notes += [limit.quota_mark] if limit else []
        label = f"{'Go back to' if is_return else 'Go on in'} {title_of(agent)}"
        return Way(agent, label, ", ".join(filter(None, notes)), self.is_spent(agent))

    def _limit(self, agent: str) -> SessionInfo | None:
        """Returns the agent's newest session, if it ended at a limit that holds or has just ended."""
        own = (each for each in self.sessions if each.agent == agent != "baton")
        last = max(own, key=lambda each: each.spoke or each.updated, default=None)
        is_fresh = last and last.ending == "quota" and (last.resets or last.updated) + _FRESH > time.time()
        return last if is_fresh else None


def earlier_session(workspace: Path, source: str, agent: str) -> SessionInfo | None:
    """Returns the agent's own session in the thread of `source`, if that is another agent's."""
    sessions = list_sessions(workspace) if source else []
    if any(each.session == source and each.agent != agent for each in sessions):
        return Work.among(sessions, workspace, source).session_of(agent)
    return None


def alerts(workspace: Path) -> Iterator[Alert]:
    """Yields the project's alert, and then each change of it, for ever."""
    shown = None
    while True:
        started, alert, sessions = time.process_time(), Alert(), list[SessionInfo]()
        with suppress(BatonError):  # there is no session yet
            sessions = list_sessions(workspace)
            alert = Work.among(sessions, workspace).alert()
        if alert != shown:
            yield (shown := alert)
        watched = [each.session for each in sessions[:_WATCHED]]
        seen = list(map(stamp_of, watched))
        time.sleep(min(50 * (time.process_time() - started), 30))  # a long list takes 2% of a core at most
        for _ in range(_TICKS):
            time.sleep(_TICK)
            if list(map(stamp_of, watched)) != seen:
                break
