"""Checked values from the loose JSON of a log. A wrong type raises, and the record is then skipped."""

import json
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from baton_ls.session.entries import Part, Said, Text, Thinking, ToolCall
from baton_ls.text import well_formed
from baton_ls.transcripts.source import MAX_NESTING, Record

_TEXT_BLOCKS = ("text", "input_text", "output_text", "summary_text", "reasoning_text")
_INTEGER = re.compile(r"(-?[0-9]{1,15})(?:\.0)?")
_CLOCK = re.compile(r"([^(]{1,60})\([^)]{0,60}UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)")
_LAST_TIME = 32_503_680_000  # the year 3000; in milliseconds, 1971


def string(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else well_formed(value)
    if value is None:
        return ""
    raise TypeError("not a string")


def integer(value: object) -> int | None:
    """Returns the value as an integer, however a program that rewrote the log spells it: 1, 1.0 or "1"."""
    if value is None:
        return None
    number = _INTEGER.fullmatch(str(value)) if isinstance(value, int | float | str) else None
    return int(number[1]) if number else None


def seconds(value: object) -> float:
    """Returns seconds since the epoch, from ISO text or from seconds or milliseconds.

    It is 0 when unknown.
    """
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value).timestamp()
        except (ValueError, OverflowError, OSError):
            return 0.0
    if not isinstance(value, int | float) or not 0 < value < _LAST_TIME * 1000:
        return 0.0
    return value / 1000 if value > _LAST_TIME else float(value)


def clock_time(text: str, layout: str) -> float:
    """Returns the seconds for a time such as `9:05 PM (UTC-7)`, or 0 if it cannot be read."""
    if found := _CLOCK.match(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.strptime(" ".join(found[1].split()), layout).replace(tzinfo=UTC)
            offset = int(found[3] or 0) * 3600 + int(found[4] or 0) * 60
            return moment.timestamp() + (offset if found[2] == "-" else -offset)
    return 0.0


def blocks(content: Any) -> list[Record]:
    """Returns message content as a list of blocks, whether it is one, a string, or a list of either."""
    items = content if isinstance(content, list | tuple) else [content] if content else []
    return [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]


def text_of(content: Any) -> str:
    """Returns the text of message content. Pictures and other media leave a placeholder."""
    if isinstance(content, str):
        return well_formed(content)
    return "\n".join(filter(None, map(_block_text, blocks(content))))


def _block_text(block: Record) -> str:
    kind = string(block.get("type", "text" if "text" in block else "media"))
    if kind in _TEXT_BLOCKS:
        return string(block["text"])
    return "[image]" if "image" in kind else string(block.get("refusal")) or f"[{kind[:40]}]"


def parts_of(content: Any) -> list[Part]:
    """Returns a reply's blocks, as Anthropic, OpenAI and pi spell them. Signatures are left behind."""
    parts: list[Part] = []
    for block in blocks(content):
        match block.get("type"):
            case "tool_use" | "toolCall":
                parts.append(
                    tool_call(block.get("id"), block["name"], block.get("input", block.get("arguments")))
                )
            case "thinking":
                parts.append(Thinking(string(block.get("thinking"))))
            case "redacted_thinking" | "redactedThinking":
                pass
            case _:
                parts.append(Text(_block_text(block)))
    return parts


def tool_call(call_id: object, name: object, arguments: object) -> ToolCall:
    """Returns a call whose arguments may be an object, the JSON text of one, or a bare patch."""
    call = ToolCall(string(call_id), string(name) or "unknown", {})
    if isinstance(arguments, str) and arguments.lstrip().startswith("*** Begin Patch"):
        arguments = {"input": arguments}
    elif isinstance(arguments, str) and arguments.strip():
        call.malformed = well_formed(arguments)
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments, strict=False)
    if isinstance(arguments, dict):
        call.arguments, call.malformed = _storable(arguments, MAX_NESTING), None
    return call


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict | list) and not depth:
        return "[nested too deeply]"
    if isinstance(value, dict):
        return {string(key): _storable(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, depth - 1) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def answer(question: object, *pieces: object) -> Said:
    """Returns a choice with the user's note on it. Where the user typed the answer, agents log it as both."""
    words = dict.fromkeys(filter(None, (text_of(piece).strip() for piece in pieces)))
    return Said("\n".join(each for each in words if each != "(notes only)"), string(question))


def answers_in(text: str, questions: list[str]) -> list[Said]:
    """Returns the answers in a result that reads `"question"="answer" user notes: note, "question"="answer".`

    Either side may hold quotation marks, so the text is cut at the questions that were asked.
    """
    places = sorted((at, each) for each in questions if (at := text.find(f'"{each}"="')) >= 0)
    said = []
    for (at, question), end in zip(places, [*(at for at, _ in places[1:]), len(text)], strict=False):
        choice, has_note, note = text[at + len(question) + 4 : end].partition('" user notes: ')
        choice = choice if has_note else choice.rpartition('"')[0] or choice
        said.append(answer(question, choice, note.removesuffix(", ").partition(". You can now continue")[0]))
    return said


def between(text: str, tag: str) -> str:
    """Returns what stands inside the first such tag; empty when there is none."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
