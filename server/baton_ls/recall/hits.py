"""What recall finds, and how every front shows it."""

import re
import time
from dataclasses import dataclass, field
from typing import Literal

from baton_ls.errors import BatonError
from baton_ls.ranking import terms
from baton_ls.text import one_line

# thought: an agent's reasoning. summary: its own account of earlier work, or a sub-agent's report.
# note: what a harness told it.
Voice = Literal["user", "agent", "thought", "summary", "attachment", "note", "call", "tool"]
SAID: tuple[Voice, ...] = ("user", "agent", "thought", "summary")

_ID = re.compile(r"(?:(.+):)?[eE]?([0-9]{1,15})", re.DOTALL)
_SPEAKERS = {"thought": "agent, thinking", "call": "tool call", "tool": "tool output"}
_NOTICES = 3
_LEAD, _SNIPPET, _TITLE = 20, 320, 40  # characters


@dataclass(frozen=True, slots=True, kw_only=True)
class RecallHit:
    session: str  # a Baton id, or the path of another agent's log
    name: str  # the session's, as the list prints it
    agent: str
    title: str
    entry: int  # in that session's own log
    cited: int  # as documents cite it, if a thread was searched
    speaker: Voice
    time: float
    text: str  # a whole passage, masked
    outcome: str = ""  # for a request that changed a file: what came of it

    @property
    def id(self) -> str:
        """The id that opens this entry from anywhere in the project."""
        return f"{self.name}:e{self.entry}"

    @property
    def label(self) -> str:
        return f"{self.id} · {self._origin}"

    @property
    def _origin(self) -> str:
        date = time.strftime("%Y-%m-%d", time.localtime(self.time))
        return " · ".join([_SPEAKERS.get(self.speaker, self.speaker), self.agent, date])

    def as_json(self, query: str) -> dict[str, object]:
        """Returns a picker's row. Only the start of its snippet may show, so the match stands near it."""
        line = " ".join(self.text.split())
        at = match_in(line, query)
        start = line.find(" ", at - _LEAD, at) + 1 or at - _LEAD // 2
        about = f" → {self.outcome}" if self.outcome else f" · {self.title}" * bool(self.title)
        return {
            "id": self.id,
            "entry": self.cited,
            "label": self.label,
            "snippet": one_line(f"…{line[start:]}" if at > 2 * _LEAD else line, _SNIPPET),
            "detail": self._origin + about,
            "text": self.text,
        }


@dataclass(slots=True)
class Recalled:
    hits: list[RecallHit] = field(default_factory=list)  # the best first
    notices: list[str] = field(default_factory=list)
    waiting: int = 0  # older sessions that are not indexed yet, and were not searched

    @property
    def remarks(self) -> list[str]:
        """The lines that tell a reader what was not searched."""
        waiting = f"Older sessions not indexed yet: {self.waiting}. A later search will reach them"
        more = f"And {len(self.notices) - _NOTICES} more such notices"
        return (
            [waiting] * bool(self.waiting) + self.notices[:_NOTICES] + [more] * (len(self.notices) > _NOTICES)
        )

    @property
    def text(self) -> str:
        """The hits as plain text. A passage is indented, so that nothing in it can pass for another hit."""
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
        """The remarks and the hits as one text, for a model or a chat."""
        return "\n".join([*(f"({notice})" for notice in self.remarks), self.text or "Nothing matches"])


def parse_id(typed: str) -> tuple[str, int]:
    """Returns the session and the entry in an id such as 3f66afa6:e12. A plain e12 has no session."""
    if not (found := _ID.fullmatch(typed.strip())):
        raise BatonError(f"{typed} is no entry's id, such as e12 or 3f66afa6:e12")
    return found[1] or "", int(found[2])


def match_in(text: str, query: str) -> int:
    """Returns where the query stands in the text, or else its longest word that does, or else 0."""
    words = [term.strip('"*') for term in terms(query)]
    wanted = [" ".join(query.split()), *sorted(words, key=len, reverse=True)]
    return next((at.start() for word in wanted if (at := re.search(re.escape(word), text, re.IGNORECASE))), 0)
