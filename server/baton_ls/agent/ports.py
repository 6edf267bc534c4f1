"""What a host gives an agent: an editor, and a user to ask."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from baton_ls.errors import BatonError
from baton_ls.text import well_formed

CallKind = Literal["read", "edit", "search", "execute", "other"]
DeltaKind = Literal["text", "thinking", "retry"]
Level = Literal["info", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    path: Path
    line: int  # from 1
    severity: str  # error, warning, info or hint
    message: str
    source: str = ""


class Editor(Protocol):
    async def read(self, path: Path) -> str | None:
        """Returns the open buffer's text, or None when the file is not open."""

    async def write(self, path: Path, old: str, new: str) -> bool:
        """Change an open buffer and save it; says whether the disk now has it.

        Raises `BatonError` when the buffer no longer equals `old`, or the editor refuses.
        """

    async def revert(self, path: Path, text: str) -> None:
        """Drop an open buffer's unsaved changes. Raises `BatonError` when it no longer equals `text`."""

    async def diagnostics(self, path: Path | None) -> list[Diagnostic] | None:
        """Returns the problems in one file or in all, or None when there is no editor to ask."""


class NoEditor:
    async def read(self, path: Path) -> str | None:
        return None

    async def write(self, path: Path, old: str, new: str) -> bool:
        raise BatonError(f"{path} is not open in an editor")

    async def revert(self, path: Path, text: str) -> None:
        raise BatonError("this editor cannot be asked to")

    async def diagnostics(self, path: Path | None) -> list[Diagnostic] | None:
        return None


@dataclass(frozen=True, slots=True)
class Diff:
    path: Path
    old: str  # empty for a new file
    new: str


@dataclass(frozen=True, slots=True)
class Option:
    id: str
    label: str
    kind: Literal["allow_once", "allow_always", "reject_once", "reject_always"]


@dataclass(frozen=True, slots=True)
class Question:
    """Its texts are for showing: hidden characters in them are spelled out."""

    call_id: str
    title: str
    kind: CallKind
    detail: str  # the whole command, or the real path and why it needs approval
    diff: Diff | None = None
    always: str = ""  # says exactly what "always" would allow; empty when that is not offered
    options: tuple[Option, ...] = ()  # a hosted agent's own, which replace the usual ones

    @property
    def choices(self) -> tuple[Option, ...]:
        """What the user may pick from."""
        always = [Option("always", self.always, "allow_always")] if self.always else []
        once, refuse = Option("once", "Allow once", "allow_once"), Option("refuse", "Refuse", "reject_once")
        return self.options or (once, *always, refuse)


@dataclass(frozen=True, slots=True)
class Answer:
    choice: Literal["once", "always", "refuse", "unasked"]  # unasked: the front had nobody to ask
    reason: str = ""  # the user's words with a refusal, or why nobody was asked
    option: str = ""  # the id of the option that was picked

    @classmethod
    def of(cls, option: Option, reason: str = "") -> "Answer":
        if option.kind.startswith("reject"):
            return cls("refuse", reason, option.id)
        return cls("once" if option.kind == "allow_once" else "always", reason, option.id)


@dataclass(frozen=True, slots=True)
class Response:
    picked: Sequence[int] = ()  # indexes of the choices
    text: str = ""


@dataclass(frozen=True, slots=True)
class Inquiry:
    """Something that a hosted agent wants to know. Unlike a `Question`, its answer allows nothing."""

    call_id: str
    text: str
    detail: str
    choices: Sequence[tuple[str, str]]  # each one's label and description
    several: bool
    takes_text: bool

    def response(self, picked: Sequence[object], text: object) -> Response | None:
        """Returns what an editor has sent, less whatever was not on offer. None when that leaves nothing."""
        known = [index for index in range(len(self.choices)) if str(index) in map(str, picked)]
        words = well_formed(text).strip() if self.takes_text and isinstance(text, str) else ""
        return Response(known if self.several else known[:1], words) if known or words else None


Ask = Callable[[Question], Awaitable[Answer]]
Inquire = Callable[[Inquiry], Awaitable[Response | None]]
