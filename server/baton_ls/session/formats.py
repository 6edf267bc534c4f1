"""Reading the entries that formats 1 and 2 stored. Their rows are never rewritten."""

import json
import re
from contextlib import suppress
from typing import Any

from baton_ls.session.entries import Compaction, Entry, Note

# Format 1 kept outcomes only as the words that Baton, or the agent of an imported session, gave the model.
_STOPPED = re.compile(
    r"Stopped by the user; it may have partly taken effect\.\Z|\[Request interrupted by user"
    r"|(?:Command|Operation) (?:was )?(?:aborted|cancell?ed)|aborted by user"
)
_NOT_RUN = ("Not run: ", "PreToolUse:", "Permission to use ")
_UNKNOWN = ("[output not logged]", "Command running in background", "Async agent launched")
_REFUSED_WITH_REASON = "The user refused this: "
_ANSWERED = ("User has answered your question", "Your questions have been answered")
_ANSWER = re.compile(r'"(.*?)"="(.*?)"(?=, "|\. You can now| user notes|\.?\Z)', re.DOTALL)
_NOTIFICATION = "<task-notification>"
_EARLIER = (b'"method":"imported"', b'"is_error":', f'"text":"{_NOTIFICATION}'.encode())
_LONGEST_ANSWERS = 10_000  # characters; the pattern backtracks


# A linked session used to open with a compaction of nothing. As an SQL condition, this finds that row.
IS_OPENING = (
    "type = 'compaction' AND json_extract(body, '$.tokens_before') = 0"
    " AND json_extract(body, '$.by') IS NULL AND json_extract(body, '$.method') != 'imported'"
)


def as_opening(entry: Entry) -> Entry:
    if not isinstance(entry, Compaction):
        return entry
    return Note(id=entry.id, time=entry.time, kind="handoff", text=entry.document, brief=entry.brief)


def is_earlier_format(body: bytes) -> bool:
    """Returns whether the row may need `upgraded`. Inside a JSON string the quotes would be escaped."""
    return any(sign in body for sign in _EARLIER)


def upgraded_draft(draft: dict[str, Any]) -> dict[str, Any]:
    """Returns a stored draft in today's form. Format 1 had no kinds of item, and told a pin by its id."""
    items = [item | {"kind": "pin"} if re.fullmatch(r"p\d+", item["id"]) else item for item in draft["items"]]
    return draft | {"items": items, "compaction": upgraded(draft["compaction"])}


def upgraded(entry: dict[str, Any]) -> dict[str, Any]:
    if entry["type"] == "compaction" and entry["method"] == "imported":
        entry = entry | {"method": "", "by": "hosted agent" if entry["automatic"] else "agent"}
    if entry["type"] == "compaction":
        return entry | {"replacements": [upgraded(each) for each in entry["replacements"]]}
    if entry["type"] == "note" and entry["text"].startswith(_NOTIFICATION) and "<result>" in entry["text"]:
        head, _, report = entry["text"].partition("<result>")
        label = head.partition("<summary>")[2].partition("</summary>")[0]
        return entry | {
            "kind": "summary",
            "label": label,
            "text": report.rpartition("</result>")[0] or report,
        }
    if entry["type"] == "result" and "is_error" in entry:
        return entry | {"outcome": _outcome(entry), "said": _said(entry)}
    return entry


def _outcome(result: dict[str, Any]) -> str:
    text = result["text"]
    if result["is_error"] and text.startswith(_NOT_RUN):
        return "not_run"
    if result["refused"]:
        return "refused"
    if result["is_error"] and (_STOPPED.match(text) or _STOPPED.search(text[-200:])):
        return "stopped"
    if result["is_error"] or result["exit_code"]:
        return "failed"
    # One row cannot tell whether background work has ended since.
    return "unknown" if text.startswith(_UNKNOWN) else "ok"


def _said(result: dict[str, Any]) -> list[dict[str, str]]:
    """Returns the user's words in a result of format 1: a reason for a refusal, or answers."""
    text = result["text"]
    if result["refused"] and (reason := text.partition(_REFUSED_WITH_REASON)[2]):
        return [{"words": reason}]
    if text.startswith(_ANSWERED):
        pairs = _ANSWER.findall(text) if len(text) < _LONGEST_ANSWERS and text.count('"') < 200 else []
        return [{"words": words, "question": question} for question, words in pairs] or [{"words": text}]
    if text.startswith('{"answers":{'):
        with suppress(ValueError, LookupError, TypeError):
            return [{"words": "\n".join(each["answers"])} for each in json.loads(text)["answers"].values()]
    return []
