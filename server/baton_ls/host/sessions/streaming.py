"""A turn as it runs: passing it on to the front, and keeping what is not stored yet safe from a crash."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from baton_ls.agent.ports import DeltaKind, Level
from baton_ls.codec import Codec
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.host.events import CallPrinted, Delta, Notice, PlanChanged, Running, Stored
from baton_ls.host.host import LiveSession
from baton_ls.keys import hide_keys
from baton_ls.session.entries import (
    AssistantMessage,
    Entry,
    Part,
    Task,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
)
from baton_ls.session.stored import Session
from baton_ls.templates import render_prompt
from baton_ls.text import well_formed
from baton_ls.waiting import uninterrupted

_TAIL = 3000  # characters of a running call's output
_SHOW_EVERY = 0.1  # seconds; a command can print far faster than an editor can draw
_SAVE_EVERY = 0.5

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Unstored:
    """What the user has seen of the turn, and the log does not hold yet."""

    prompt_id: int = 0
    began: int = 0  # the first id that the turn could store
    deltas: list[Delta] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)  # of the running calls, by id

    def joined(self) -> "_Unstored":
        """Returns a copy for another thread. The deltas are joined in place too, so there are never many."""
        runs = groupby(self.deltas, key=lambda delta: (delta.kind, delta.after))
        self.deltas = [Delta(kind, well_formed("".join(d.text for d in run)), at) for (kind, at), run in runs]
        return _Unstored(self.prompt_id, self.began, list(self.deltas), dict(self.outputs))

    def parts(self) -> list[Part]:
        return [
            Text(each.text) if each.kind == "text" else Thinking(each.text) for each in self.joined().deltas
        ]


_CODEC = Codec(_Unstored)


class Stream:
    """The session's `TurnListener`."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._unstored = _Unstored()
        self._unshown: set[str] = set()  # calls whose output has grown since it was last shown
        self._dirty = asyncio.Event()
        self._saver: asyncio.Task[None] | None = None

    async def begin(self, prompt_id: int) -> None:
        self._unstored = _Unstored(prompt_id, self._live.session.context.last_id + 1)
        await self._save()
        self._saver = asyncio.create_task(self._keep_saving())

    async def aclose(self) -> None:
        """Stops saving the turn, and removes its file. Call it once the turn's end is stored."""
        if saver := self._saver:
            saver.cancel()
            await asyncio.wait([saver])
        if self._unstored.prompt_id:
            with suppress(OSError):  # `recover` ignores the file of a turn that has ended
                await asyncio.to_thread(_journal(self._live.id).unlink)
        # A hosted agent may have begun to speak by itself already.
        self._saver, self._unstored = None, _Unstored(deltas=self._unstored.deltas)

    def so_far(self) -> list[Delta | CallPrinted]:
        """Returns what has been shown and is not stored, for a view that opens in the middle of the turn."""
        now = self._unstored.joined()
        return [*now.deltas, *(CallPrinted(call_id, tail) for call_id, tail in now.outputs.items())]

    def delta(self, kind: DeltaKind, text: str) -> None:
        deltas = self._unstored.deltas
        if kind == "retry":
            deltas.clear()
            self.notice("warning", text)
        else:
            deltas.append(
                Delta(kind, text, deltas[0].after if deltas else self._live.session.context.last_id)
            )
            self._live.emit(deltas[-1])
        self._dirty.set()

    def streamed(self) -> list[Part]:
        return self._unstored.parts()

    def stored(self, entry: Entry) -> None:
        if isinstance(entry, AssistantMessage):
            self._unstored.deltas.clear()
            if entry.usage:
                self._live.spent = _sum(self._live.spent, entry.usage)
        elif isinstance(entry, ToolResult):
            self._unstored.outputs.pop(entry.call_id, None)
        self._live.emit(Stored(entry))

    def running(self, call: ToolCall) -> None:
        self._unstored.outputs[call.id] = ""
        self._live.emit(Running(call))

    def output(self, call_id: str, text: str) -> None:
        outputs = self._unstored.outputs
        if call_id not in outputs:  # it has ended
            return
        outputs[call_id] = (outputs[call_id] + text)[-_TAIL:]
        self._dirty.set()
        if not self._unshown:
            asyncio.get_running_loop().call_later(_SHOW_EVERY, self._show_output)
        self._unshown.add(call_id)

    def plan(self, tasks: Sequence[Task]) -> None:
        self._live.emit(PlanChanged(tasks))

    def notice(self, level: Level, text: str) -> None:
        self._live.emit(Notice(level, text))

    def _show_output(self) -> None:
        for call_id in self._unshown & self._unstored.outputs.keys():
            self._live.emit(CallPrinted(call_id, self._unstored.outputs[call_id]))
        self._unshown.clear()

    async def _keep_saving(self) -> None:
        while await self._dirty.wait():
            await asyncio.sleep(_SAVE_EVERY)
            await self._save()

    async def _save(self) -> None:
        self._dirty.clear()
        try:
            await uninterrupted(asyncio.to_thread(_write, self._live.id, self._unstored.joined()))
        except BatonError as error:
            log.warning("The running turn cannot be kept safe from a crash: %s", error)


def recover(session: Session) -> None:
    """If Baton was killed in mid-turn, store what the user had seen, and end that turn. It blocks."""
    journal = _journal(session.id)
    if not journal.exists():
        return
    with suppress(ValueError):  # a damaged file holds nothing to recover
        seen, ended = _CODEC.from_json(journal.read_bytes()), session.context.turn_end
        if not ended or ended.id < seen.began:
            session.write(*_closing(session, seen))
    journal.unlink()


def _closing(session: Session, seen: _Unstored) -> list[Entry]:
    entries, ended = session.context.entries, session.context.turn_end
    replies = [each for each in entries if isinstance(each, AssistantMessage) and each.id >= seen.began]
    closing: list[Entry] = []
    unanswered: dict[str, None] = {}
    for entry in (each for each in entries if each.id >= seen.began):
        if isinstance(entry, AssistantMessage):
            unanswered |= dict.fromkeys(call.id for call in entry.calls)
        elif isinstance(entry, ToolResult):
            unanswered.pop(entry.call_id, None)
    for call_id in unanswered:
        text = render_prompt("context-interrupted", output=seen.outputs.get(call_id, ""))
        closing.append(ToolResult(call_id=call_id, text=text, outcome="stopped"))
    # The file lags behind the log, so it may hold a reply that has been stored since.
    fresh = [delta for delta in seen.deltas if not replies or delta.after >= replies[-1].id]
    if parts := _Unstored(deltas=fresh).parts():
        closing.append(AssistantMessage(parts=parts, stop="aborted"))
    spent = (ended and ended.spent) or Usage(0, 0)
    for reply in replies:
        if reply.usage:
            spent = _sum(spent, reply.usage)
    message = "The last turn did not finish, because Baton was ended in the middle of it"
    end = TurnEnd(
        prompt_id=seen.prompt_id, reason="interrupted", message=message, remedy="retry", spent=spent
    )
    return [*closing, end]


def _sum(one: Usage, other: Usage) -> Usage:
    costs = [each.cost for each in (one, other) if each.cost is not None]
    cost = sum(costs) if costs else None
    return Usage(one.input + other.input, one.output + other.output, one.cached + other.cached, cost)


def _journal(session_id: str) -> Path:
    return artifacts_folder(session_id) / "turn.json"


def _write(session_id: str, unstored: _Unstored) -> None:
    write_private(_journal(session_id), hide_keys(_CODEC.to_json(unstored)))
