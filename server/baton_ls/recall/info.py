"""What the list of sessions says about one of them."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from baton_ls.text import one_line
from baton_ls.transcripts.project import Relation

# How a log ends. finished includes a turn that the user stopped. mid_turn may still be running.
LogEnding = Literal["finished", "quota", "failed", "mid_turn"]
SessionState = Literal["", "out_of_quota", "cut_off", "handed_on"]

_PLACES: dict[Relation, str] = {"worktree": " (another worktree)", "nested": " (another repository)"}
_SILENCE = 300  # seconds after which a turn that has not ended is taken to be dead


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionInfo:
    session: str  # a Baton id, or the path of another agent's log
    agent: str
    title: str
    updated: float
    size: int
    request: str = ""  # the user's newest message, if the end of the log shows one
    spoke: float = 0.0  # the time of its newest message; an agent also writes to its log as it closes
    id: str = ""  # the agent's own
    name: str = ""  # the short id that is printed, and that every command accepts
    folder: str = ""  # empty when damage hides it
    branch: str = ""
    relation: Literal["", "fork", "import", "continuation"] = ""
    place: Relation = "here"
    answered: bool = True  # false when no model has replied, as after a quota error
    has_work: bool = True  # a tool has run, or the model has replied more than once
    scripted: bool = False  # a program started it for one job
    ending: LogEnding = "finished"
    resets: float = 0.0  # when a spent quota is back; 0 when unknown
    hosted: Sequence[str] = ()  # the ids of other agents' sessions that ran its turns
    thread: str = ""  # the newest of the sessions that handoffs join it to; empty if it stands alone
    handed_on: bool = False
    current: bool = False

    @property
    def is_earlier(self) -> bool:
        """Whether its work has gone on in another session."""
        return self.thread not in ("", self.session)

    @property
    def state(self) -> SessionState:
        if self.handed_on:
            return "handed_on"
        if self.ending == "quota":
            return "out_of_quota"
        is_dead = self.ending == "mid_turn" and time.time() - self.updated > _SILENCE
        return "cut_off" if is_dead or self.ending == "failed" else ""

    @property
    def mark(self) -> str:
        """The state in words."""
        return self.quota_mark if self.state == "out_of_quota" else self.state.replace("_", " ")

    @property
    def quota_mark(self) -> str:
        """How the limit at which it ended stands now."""
        if not self.resets:
            return "out of quota"
        if (wait := self.resets - time.time()) < 0:
            return "ran out of quota, which is back"
        layout = "%H:%M" if wait < 20 * 3600 else "%b %d %H:%M"
        return f"out of quota until {time.strftime(layout, time.localtime(self.resets))}"

    @property
    def age(self) -> str:
        seconds = time.time() - self.updated
        for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
            if seconds >= length:
                return f"{int(seconds // length)} {unit} ago"
        return "just now"

    @property
    def where(self) -> str:
        return _shown(self.folder) + _PLACES.get(self.place, "") if self.folder else "unknown folder"

    @property
    def detail(self) -> str:
        """All but the title, on one line. The folder is last, since a picker cuts a long line short."""
        kilobytes = max(1, round(self.size / 1000))
        size = f"{kilobytes} kB" if kilobytes < 1000 else f"{kilobytes / 1000:.1f} MB"
        marks = [
            "current" * self.current,
            self.agent,
            self.relation,
            self.mark,
            "no reply" * (not self.answered),
        ]
        return " · ".join(filter(None, [*marks, self.age, self.branch, self.name, size, self.where]))

    @property
    def label(self) -> str:
        return f'"{self.title}" · {self.detail}'

    def as_json(self) -> dict[str, object]:
        names = ("session", "agent", "title", "updated", "size", "folder", "branch", "relation", "current")
        shown = {
            name: getattr(self, name) for name in (*names, "name", "thread", "state", "resets", "detail")
        }
        return shown | {"earlier": self.is_earlier}


@functools.lru_cache(maxsize=64)
def _shown(folder: str) -> str:
    path = Path(folder)
    return one_line(
        str(Path("~", path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else path), 200
    )
