"""When to compact, and how much room the result may take."""

from dataclasses import dataclass

from baton_ls.settings import CompactionSettings

_RESERVE = 16_384
_KEEP_RECENT = 20_000


@dataclass(frozen=True, slots=True)
class Thresholds:
    """In tokens of context."""

    window: int
    fit: int  # the largest request that leaves room for a reply
    trigger: int  # past this, compact
    prepare: int  # past this, draft in the background
    keep_recent: int

    def room(self, fixed: int, share: float) -> int:
        """Returns that share of the tokens between `fixed`, which no compaction removes, and the trigger."""
        return max(round((self.trigger - fixed) * share), 0)


def thresholds(window: int, settings: CompactionSettings) -> Thresholds:
    fit = window - min(window // 16, 4096)
    if settings.threshold_tokens:
        trigger = settings.threshold_tokens
    elif settings.threshold_percent:
        trigger = int(window * settings.threshold_percent / 100)
    elif settings.reserve_tokens is not None:
        trigger = max(window - settings.reserve_tokens, window // 4)
    else:
        trigger = window - min(max(window * 15 // 100, _RESERVE), window // 4)
    trigger = min(trigger, fit)
    if settings.keep_recent_tokens is None:
        keep_recent = min(_KEEP_RECENT, window // 4, trigger // 3)
    else:
        keep_recent = min(settings.keep_recent_tokens, trigger // 2)
    return Thresholds(window, fit, trigger, trigger - min(trigger // 8, 32_000), keep_recent)
