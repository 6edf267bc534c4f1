"""What a session has missed while its work went on elsewhere."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from baton_ls.session.entries import AssistantMessage, Message
from baton_ls.thread.thread import Thread
from baton_ls.thread.timeline import Placed, Seated

_SILENCE = 600  # seconds after which a turn with no end on record counts as abandoned


@dataclass(frozen=True, slots=True)
class News:
    agents: list[str]  # who did the work, in order
    until: float  # the time of the newest entry
    holds: Callable[[int], bool]  # whether the session already knows the entry with that cited id
    working: str  # an agent that is still in mid-turn


def news(thread: Thread, told: float) -> News | None:
    """Returns what others did after `told`, when the session last heard of them. Call `history` first."""
    own = thread.seated[0]
    told = max([told, *(each.time for each in own.member.handoffs if each.link)])
    missed = [each for each in thread.placed if each.when > told and _is_elsewhere(each, own)]
    said = [each for each in missed if isinstance(each.entry, Message)]
    if not said:
        return None
    agents = [each.owner.member.header.agent for each in said if each.owner]
    last, unknown = max(said, key=lambda each: each.when), {each.cited for each in missed}
    has_ended = isinstance(last.entry, AssistantMessage) and last.entry.stop != "tools"
    is_working = not has_ended and time.time() - last.when < _SILENCE
    until = max(each.when for each in missed)
    return News(
        list(dict.fromkeys(agents)), until, lambda cited: cited not in unknown, agents[-1] * is_working
    )


def holder(thread: Thread) -> Seated:
    """Returns the session in which the work last moved. Call `history` first."""
    said = (each for each in thread.placed if each.owner and isinstance(each.entry, Message))
    last = max(said, key=lambda each: each.when, default=None)
    return last.owner if last and last.owner else thread.seated[0]


def _is_elsewhere(placed: Placed, own: Seated) -> bool:
    """Returns whether the entry is news from another session.

    A side task or copy knew its origin from the start.
    """
    return placed.owner is not None and placed.owner is not own and placed.owner.until == own.until
