"""The brief: sections of items with stable ids. Summary and handoff are two layouts of it."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Section = Literal[
    "goal",
    "constraints",
    "done",
    "in_progress",
    "blocked",
    "pending",
    "decisions",
    "context",
    "next",
    "notes",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    # m3 for the third written item; u12 for the user's words in entry 12; other facts have ids of their own.
    id: str
    section: Section
    text: str  # Markdown, without its bullet or checkbox; it may run over lines and hold a fenced block
    author: Literal["fact", "model", "user"]  # "user": typed into a draft or a handoff file
    sources: tuple[int, ...] = ()  # the entries that it came from
    unverified: str = ""  # what the log and the workspace do not bear out


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    """What passes from one compaction to the next. Facts are not in it: they are read from the log again."""

    items: tuple[Item, ...] = ()
    superseded: dict[str, int] = field(default_factory=dict)  # item id: the later user entry that ended it
    dismissed: tuple[str, ...] = ()  # ids of facts that the user deleted from a draft
    folded: int = 0  # finished items that only recall still has
    next_number: int = 1  # ids are never used twice
    covers: int = 0  # the last entry that a model had seen when it wrote these items

    def dump(self) -> dict[str, Any]:
        dumped: dict[str, Any] = _codec().dump_python(self, mode="json")
        return dumped

    @staticmethod
    def load(dumped: dict[str, Any]) -> "Brief":
        return _codec().validate_python(dumped) if dumped else Brief()


@functools.cache
def _codec() -> "TypeAdapter[Brief]":
    from pydantic import TypeAdapter

    return TypeAdapter(Brief)
