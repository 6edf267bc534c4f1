"""How full the context is. It uses stored counts only, so it costs nothing to show."""

import time

from baton_ls.compaction.thresholds import thresholds
from baton_ls.host.host import LiveSession
from baton_ls.host.updates import UsageUpdate
from baton_ls.text import thousands, when

_QUOTA_WARNING = 90  # percent
_SHARES: dict[str, str] = {
    "instructions": "System prompt, rules and tools",
    "compaction": "Summary",
    "pin": "Pins",
    "user": "Your messages",
    "assistant": "Replies and tool calls",
    "result": "Tool output",
    "note": "Notes",
}


def meter(live: LiveSession) -> UsageUpdate:
    """Returns a hosted agent's own count if it has given one, and else the log's with its parts."""
    context, settings, hosted = live.session.context, live.host.settings.compaction, live.agent_status
    shares: dict[str, int] = {}
    if hosted and hosted.used:
        used, window, threshold, estimated = hosted.used, hosted.window, 0, False
    else:
        used, estimated = context.shown_tokens, context.reported_tokens is None
        window = 0 if hosted else _window(live)
        threshold = thresholds(window, settings).trigger if window and settings.enabled else 0
        parts = [context.instructions, context.compaction, *context.earlier_pins, *context.entries]
        shares = dict.fromkeys(_SHARES.values(), 0)
        for part in filter(None, parts):
            shares[_SHARES[part.type]] += part.tokens
        shares["More, by the provider's count"] = used - sum(shares.values())
    percent = round(100 * used / window) if window else 0
    label = "~" * bool(estimated and used) + thousands(used)
    if window:
        label += f" / {thousands(window)} ({percent}%)"
        label += f" · compacts at {thousands(threshold)}" * bool(threshold)
    else:  # the log holds only a part of a hosted agent's context
        label += " tokens in the log" if hosted and used and not hosted.used else " tokens"
    return {
        "sessionUpdate": "usage_update",
        "used": used,
        "size": window,
        "threshold": threshold,
        "percent": percent,
        "estimated": estimated,
        "label": label,
        "breakdown": [{"name": name, "tokens": tokens} for name, tokens in shares.items() if tokens],
        "spent": _spent(live),
        "quota": _quota(live),
    }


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
