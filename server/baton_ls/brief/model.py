"""The brief: sections of items with stable ids. Summary and handoff are two layouts of it."""

from dataclasses import dataclass
from typing import Any, Literal

from baton_ls.codec import Codec

Section = Literal[
    "goal",
    "constraints",
    "done",
    "in_progress",
    "blocked",
    "pending",
    "decisions",
    "context",
    "conversation",
    "next",
    "notes",
]
OPEN_WORK: tuple[Section, ...] = ("in_progress", "blocked", "pending", "next")

# What an item is. `wording.room.ROOM` says which kinds get room first.
ItemKind = Literal[
    # Written by a model or typed by the user: what still holds, and what may fold away.
    "standing",
    "decision",
    "finished",
    # Stated by code.
    "pin",
    "guide",
    "request",
    "latest",
    "effects",
    "rule files",
    "failure",
    "job",
    "repository",
    "files",
    "older files",
    "todo",
    "skill",
    "check",
    "commit",
    "read",
    # Quoted from the log.
    "words",
    "arrival",
    "answered",
    "attachment",
    "command",
    "ticket",
    "reply",
    "remark",
    "aside",
    "plan",
    "question",
    "report",
    "summary",
    "dead end",
    "step",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    id: str  # what a model cites. A written item keeps its own; a fact's lasts for one document
    section: Section
    text: str  # Markdown, without its bullet or checkbox; it may run over lines and hold a fenced block
    author: Literal["fact", "model", "user"]  # "user": typed into a draft
    kind: ItemKind = "standing"
    sources: tuple[int, ...] = ()  # the entries that it came from
    keys: tuple[str, ...] = ()  # name the facts that it states, so that deleting it dismisses just those
    stamp: str = ""  # of the text that it quotes, so that an edit changes that text; see session/edits.py
    since: int = 0  # of an item that the user typed: the entry that it follows
    heading: str = ""  # one that the user put above it
    unverified: str = ""  # what the log and the workspace do not bear out

    @property
    def place(self) -> int:
        """The entry after which it stands in the conversation, and after which the user may take it back."""
        return self.since or min(self.sources, default=0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    """What passes from one compaction to the next. Facts are not in it: they are read from the log again."""

    items: tuple[Item, ...] = ()
    dismissed: tuple[str, ...] = ()  # keys of the facts that the user deleted or a model closed
    deleted: tuple[str, ...] = ()  # written items that the user deleted, which no model may write again
    edits: tuple[tuple[str, str], ...] = ()  # to what was said, oldest first; see session/edits.py
    folded: int = 0  # finished items that only recall still has
    next_number: int = 1  # ids are never used twice
    covers: int = 0  # the last entry that a model had seen when it wrote these items

    def dump(self) -> dict[str, Any]:
        return _CODEC.to_plain(self) if self != Brief() else {}

    @staticmethod
    def load(dumped: dict[str, Any]) -> "Brief":
        return _CODEC.from_plain(dumped) if dumped else Brief()


_CODEC = Codec(Brief)
