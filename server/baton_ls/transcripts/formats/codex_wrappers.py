"""The text that Codex puts around a user's words and a command's output."""

import json
import re
from contextlib import suppress

from baton_ls.session.entries import Attachment, Outcome, Said, ToolCall
from baton_ls.text import one_line
from baton_ls.transcripts.source import MALFORMED
from baton_ls.transcripts.values import answer, between, integer, string

_TAG = re.compile(r"</?([a-z_-]+)[ >]")
_HARNESS = (
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested",
    "Warning: The maximum number of",
    "The next image shows ",
    "The next image is untrusted page evidence",
)
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
# The app's headings, among which each comment on a diff or a page has one.
_SECTION = re.compile(
    r"^(?:## (?:User Comment|Comment|Requested annotation) \d+$"
    r"|# [A-Z][\w ]{1,40}:$|<[a-z-]{1,30}-context\b)",
    re.MULTILINE,
)
_PLACE = re.compile(r"^(?:File|Lines|Page URL|Target): (.+)", re.MULTILINE)
_ENVELOPE = ("Chunk ID: ", "Command: ", "Exit code: ", "Wall time: ")
_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,10})|Process running with session ID (\d{1,15}))$",
    re.MULTILINE,
)
_REFUSAL = re.compile(
    r"(?:(?:exec command |patch )?rejected(?= by|:)"
    r"|exec_command failed.{0,2000}?Rejected\(\W{1,4}(?:rejected)?)( by user)?"
)
_ABORTED = re.compile(r"Wall time: .*\naborted by user")
_NOT_RUN = (
    "unsupported call",
    "failed to parse",
    "approval policy is",
    "Command blocked by",
    "Tool call blocked by",
)
_FAILURES = ("apply_patch verification failed", "failed ", "exec_command failed", "write_stdin failed")
_ANSWERS = "send_user_message_question_reply"


def is_harness(text: str) -> bool:
    tag = _TAG.match(text)
    return text.startswith(_HARNESS) or bool(tag and (tag[1] == "image" or text.endswith(f"</{tag[1]}>")))


def typed(text: str) -> tuple[str, list[Attachment]]:
    """Returns the user's own words in a prompt, and what came with them."""
    if not (heading := _REQUEST.search(text)):
        return text, []
    context = text[: heading.start()].strip()
    comments = (
        f"> {one_line(about, 100)}\n\n" * bool(about) + words.strip() for about, words in _comments(context)
    )
    words = "\n\n".join([*comments, text[heading.end() :].strip()]).strip()
    return (words, [Attachment("editor", context)]) if words else (text, [])


def _comments(context: str) -> list[tuple[str, str]]:
    """Returns the user's comments on a reply, a diff or a page, each after what it is about."""
    sections = (
        _SECTION.split(context) if "# Diff comments:" in context or "# Browser comments:" in context else []
    )
    parts = (section.partition("\nComment:") for section in sections)
    comments = [(", ".join(_PLACE.findall(place)), words) for place, _, words in parts]
    with suppress(*MALFORMED):
        notes = json.loads(between(context, "response-annotations"))
        comments[:0] = [(string(each.get("text")), string(each.get("annotation"))) for each in notes]
    return [(about, words) for about, words in comments if words.strip()]


def late_answers(prompt: str) -> list[Said]:
    """Answers to questions that did not hold the turn up. They come as a prompt."""
    with suppress(*MALFORMED):
        if prompt.startswith(f"<{_ANSWERS}>"):
            given = json.loads(between(prompt, _ANSWERS))
            return [Said(string(each["answer"]), string(each["question"])) for each in given]
    return []


def answers(call: ToolCall, output: str) -> list[Said]:
    """Returns what the user chose or wrote. The output names each question by its id."""
    with suppress(*MALFORMED):
        asked = {each["id"]: string(each["question"]) for each in call.arguments["questions"]}
        return [
            answer(asked[key], *(string(each).removeprefix("user_note: ") for each in given["answers"]))
            for key, given in json.loads(output)["answers"].items()
        ]
    return []


def outcome_of(output: str) -> Outcome | None:
    """Returns the outcome of an output with no exit code.

    Codex has no error flag, so only its wording tells.
    """
    if refusal := _REFUSAL.match(output):
        return "refused" if refusal[1] else "not_run"
    if output.startswith("aborted") or _ABORTED.match(output):
        return "stopped"
    if output.startswith(_NOT_RUN):
        return "not_run"
    return "failed" if output.startswith(_FAILURES) or "\nScript error:\n" in f"\n{output}" else None


def unwrapped(output: str) -> tuple[str, int | None, int | None]:
    """Returns a command's own output, its exit code, and the id of its session while it still runs."""
    if output.startswith('{"output":'):
        with suppress(*MALFORMED):
            envelope = json.loads(output)
            return string(envelope["output"]), integer(envelope["metadata"]["exit_code"]), None
    if output.startswith(('{"chunk_id":', '{"wall_time_seconds":')):  # a script printed the whole result
        with suppress(*MALFORMED):
            result = json.loads(output)
            return (
                string(result["output"]),
                integer(result.get("exit_code")),
                integer(result.get("session_id")),
            )
    if output.startswith(_ENVELOPE):
        head, found, body = output.partition("\nOutput:")
        if found and (status := _STATUS.search(head)):
            code, session = (int(number) if number else None for number in status.groups())
            return body.removeprefix("\n"), code, session
    return output, None, None
