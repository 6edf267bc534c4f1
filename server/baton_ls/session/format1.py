"""Reading the entries that format 1 stored. Their rows are never rewritten."""

from typing import Any

# Format 1 kept these outcomes only as the words that Baton gave the model.
_STOPPED = "Stopped by the user; it may have partly taken effect."
_NOT_RUN = "Not run: "
_REFUSED_WITH_REASON = "The user refused this: "


def is_format_1(body: str) -> bool:
    """Whether the row may need `upgraded`. Inside a JSON string the quotes would be escaped."""
    return '"is_error":' in body


def upgraded(entry: dict[str, Any]) -> dict[str, Any]:
    if entry["type"] == "compaction":
        return entry | {"replacements": [upgraded(each) for each in entry["replacements"]]}
    if entry["type"] != "result" or "is_error" not in entry:
        return entry
    text = entry["text"]
    if entry["is_error"] and text.startswith(_NOT_RUN):
        return entry | {"outcome": "not_run"}
    if entry["refused"]:
        reason = text.partition(_REFUSED_WITH_REASON)[2]
        return entry | {"outcome": "refused", "said": [{"words": reason}] if reason else []}
    if entry["is_error"] and text.endswith(_STOPPED):
        return entry | {"outcome": "stopped"}
    return entry | {"outcome": "failed" if entry["is_error"] or entry["exit_code"] else "ok"}
