"""How full the context is. It uses stored counts only, so it costs nothing to show."""

from collections import Counter
from dataclasses import dataclass

from baton_ls.compaction.thresholds import thresholds
from baton_ls.host.live import LiveSession
from baton_ls.text import thousands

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
    window: int  # 0 with no model
    threshold: int  # 0 when nothing is compacted automatically
    estimated: bool  # no figure from the provider stands behind it
    breakdown: dict[str, int]

    @property
    def percent(self) -> int:
        return round(100 * self.used / self.window) if self.window else 0

    @property
    def label(self) -> str:
        used = ("~" if self.estimated and self.used else "") + thousands(self.used)
        if not self.window:
            return f"{used} tokens"
        threshold = f" · compacts at {thousands(self.threshold)}" if self.threshold else ""
        return f"{used} / {thousands(self.window)} ({self.percent}%){threshold}"


def meter(live: LiveSession) -> Meter:
    context, model, settings = live.session.context, live.usable_model, live.host.settings.compaction
    window = model.known_limits().window if model else 0
    counts: Counter[str] = Counter()
    for part in filter(
        None, [context.instructions, context.compaction, *context.earlier_pins, *context.entries]
    ):
        counts[part.type] += part.tokens
    used = context.tokens
    shares = {name: counts[kind] for kind, name in _SHARES.items()}
    shares["More, by the provider's count"] = used - counts.total()
    return Meter(
        used=used,
        window=window,
        threshold=thresholds(window, settings).trigger if window and settings.enabled else 0,
        estimated=context.reported_tokens is None,
        breakdown={name: tokens for name, tokens in shares.items() if tokens},
    )
