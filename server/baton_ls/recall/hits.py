"""What recall finds, and how every front shows it."""

import re
import time
from dataclasses import dataclass, field
from typing import Literal

from baton_ls.errors import BatonError
from baton_ls.text import one_line

# thought: an agent's reasoning. summary: its own account of earlier work, or a sub-agent's report.
# note: what a harness told it.
Speaker = Literal["user", "agent", "thought", "summary", "attachment", "note", "call", "tool"]
SAID: tuple[Speaker, ...] = ("user", "agent", "thought", "summary")

_ID = re.compile(r"(?:(.+):)?[eE]?([0-9]{1,15})", re.DOTALL)
_SPEAKERS = {"thought": "agent, thinking", "call": "tool call", "tool": "tool output"}
_NOTICES = 3
_LEAD, _SNIPPET, _TITLE = 20, 320, 40  # characters


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    session: str  # a Baton id, or the path of another agent's log
    name: str  # the session's, as the list prints it
    agent: str
    title: str
    entry: int  # in that session's own log
    seat: int = 0  # the session's, in the thread that was searched
    speaker: Speaker
    time: float
    text: str  # a whole passage, masked
    outcome: str = ""  # for a request that changed a file: what came of it

    @property
    def id(self) -> str:
        """It opens the entry from anywhere in the project."""
        return f"{self.name}:e{self.entry}"

    @property
    def label(self) -> str:
        date = time.strftime("%Y-%m-%d", time.localtime(self.time))
        return " · ".join([self.id, _SPEAKERS.get(self.speaker, self.speaker), self.agent, date])

    def snippet(self, query: str) -> str:
        """One line for a picker. That shows only its start, so the match stands near it."""
        line = " ".join(self.text.split())
        start = line.rfind(" ", 0, max(match_in(line, query) - _LEAD, 0))
        return one_line(line if start < 0 else f"…{line[start + 1 :]}", _SNIPPET)


@dataclass(slots=True)
class Recalled:
    hits: list[Hit] = field(default_factory=list)  # the best first
    notices: list[str] = field(default_factory=list)
    waiting: int = 0  # older sessions that are not indexed yet, and were not searched

    @property
    def remarks(self) -> list[str]:
        """All that a reader must know about what was not searched."""
        waiting = (
            f"Not searched yet: {self.waiting} older session{'s' * (self.waiting > 1)}, still being indexed"
        )
        more = f"And {len(self.notices) - _NOTICES} more such notices"
        return (
            [waiting] * bool(self.waiting) + self.notices[:_NOTICES] + [more] * (len(self.notices) > _NOTICES)
        )

    @property
    def text(self) -> str:
        """The hits. A passage is indented, so that nothing in it can pass for another hit."""
        blocks, titled = [], set()
        for hit in self.hits:
            title = f' · in "{one_line(hit.title, _TITLE)}"' * (hit.session not in titled and bool(hit.title))
            titled.add(hit.session)
            lines = [*hit.text.splitlines(), *(f"→ {hit.outcome}".splitlines() if hit.outcome else ())]
            blocks.append(
                "\n  ".join([hit.label + title, *(" ".join(x.split()) for x in lines if x.strip())])
            )
        return "\n\n".join(blocks)

    @property
    def reply(self) -> str:
        """With the notices, for a reader that has only one channel."""
        return "\n".join([*(f"({notice})" for notice in self.remarks), self.text or "Nothing matches"])


def parse_id(typed: str) -> tuple[str, int]:
    """The session and the entry in an id such as 3f66afa6:e12. The session is empty in a plain e12."""
    if not (found := _ID.fullmatch(typed.strip())):
        raise BatonError(f"{typed} is no entry's id, such as e12 or 3f66afa6:e12")
    return found[1] or "", int(found[2])


def match_in(text: str, query: str) -> int:
    """Where the query stands, or else its longest word that does. 0 if none does."""
    words = query.split()[:24]
    wanted = [" ".join(words), *sorted(words, key=len, reverse=True)]
    return next((at.start() for word in wanted if (at := re.search(re.escape(word), text, re.IGNORECASE))), 0)
