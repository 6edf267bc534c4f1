"""How full the context is. It uses stored counts only, so it costs nothing to show."""

import time
from collections import Counter
from dataclasses import dataclass

from baton_ls.compaction.thresholds import thresholds
from baton_ls.host.host import LiveSession
from baton_ls.text import thousands, when

_QUOTA_WARNING = 90  # percent
_SHARES = {
    "instructions": "System prompt, rules and tools",
    "compaction": "Summary",
    "pin": "Pins",
    "user": "Your messages",
    "assistant": "Replies and tool calls",
    "result": "Tool output",
    "note": "Notes",
}


@dataclass(frozen=True, slots=True)
class Meter:
    used: int
    window: int  # 0 with no model, or when its window is unknown
    threshold: int  # 0 when nothing is compacted automatically
    estimated: bool  # no figure from the provider stands behind it
    breakdown: dict[str, int]
    spent: str  # tokens used so far, with the cost where it is reported
    quota: str = ""  # a warning, once most of a hosted agent's quota is used
    of_log: bool = False  # a hosted agent has given no count, and the log holds only a part of its context

    @property
    def percent(self) -> int:
        return round(100 * self.used / self.window) if self.window else 0

    @property
    def label(self) -> str:
        used = ("~" if self.estimated and self.used else "") + thousands(self.used)
        if not self.window:
            return f"{used} tokens" + " in the log" * bool(self.of_log and self.used)
        threshold = f" · compacts at {thousands(self.threshold)}" if self.threshold else ""
        return f"{used} / {thousands(self.window)} ({self.percent}%){threshold}"


def meter(live: LiveSession) -> Meter:
    if (hosted := live.agent_status) and hosted.used:
        return Meter(hosted.used, hosted.window, 0, False, {}, _spent(live), _quota(live))
    context, settings = live.session.context, live.host.settings.compaction
    window = 0 if hosted else _window(live)
    counts: Counter[str] = Counter()
    for part in filter(
        None, [context.instructions, context.compaction, *context.earlier_pins, *context.entries]
    ):
        counts[part.type] += part.tokens
    used = context.shown_tokens
    shares = {name: counts[kind] for kind, name in _SHARES.items()}
    shares["More, by the provider's count"] = used - counts.total()
    return Meter(
        used=used,
        window=window,
        threshold=thresholds(window, settings).trigger if window and settings.enabled else 0,
        estimated=context.reported_tokens is None,
        breakdown={name: tokens for name, tokens in shares.items() if tokens},
        spent=_spent(live),
        quota=_quota(live),
        of_log=bool(hosted),
    )


def _window(live: LiveSession) -> int:
    if not (model := live.usable_model):
        return 0
    limits, last = model.known_limits(), live.session.context.turn_end
    # The server is not asked until the next turn, so until then the last turn knows better.
    if (
        limits.source in ("guess", "table")
        and last
        and last.model == model.settings.name
        and live.state == "idle"
    ):
        return last.window
    return limits.known_window


def _quota(live: LiveSession) -> str:
    limit = hosted.allowance if (hosted := live.agent_status) else None
    if not limit or limit.percent < _QUOTA_WARNING or 0 < limit.resets < time.time():
        return ""
    resets = f" · resets {when(limit.resets)}" if limit.resets else ""
    return f"{limit.label}: {int(limit.percent)}% used{resets}"


def _spent(live: LiveSession) -> str:
    spent = live.spent
    tokens = f"{thousands(spent.input)} tokens in, {thousands(spent.output)} out" if spent.input else ""
    cost = f"${spent.cost:.{2 if spent.cost >= 0.1 else 4}f}" if spent.cost else ""
    return " · ".join(filter(None, [tokens, cost]))
