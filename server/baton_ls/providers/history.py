"""Makes any history, whoever wrote it, into one that every API accepts.

A message's form depends on nothing after it, so each request extends the last and hits the prompt cache.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from baton_ls.session.entries import (
    AssistantMessage,
    Message,
    Part,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.templates import render_prompt

# The narrowest forms among the three APIs.
_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")


def portable(messages: Sequence[Message], is_own: Callable[[AssistantMessage], bool]) -> list[Message]:
    """Returns messages that every API accepts. Only replies that pass `is_own` keep thinking and `raw`."""
    result: list[Message] = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            _add_reply(result, replace(message, parts=_parts(message, is_own(message))))
        elif isinstance(message, ToolResult):
            text = message.text if message.text.strip() else render_prompt("provider-no-output")
            result.append(replace(message, call_id=_call_id(message.call_id), text=text))
        else:
            result.append(message)
    if not result or isinstance(result[-1], AssistantMessage):
        result.append(_continue_message())
    return result


def _add_reply(history: list[Message], reply: AssistantMessage) -> None:
    if not reply.parts:
        return
    last = history[-1] if history else None
    if not isinstance(last, AssistantMessage):
        history.append(reply)
    elif reply.origin:  # Baton asked for this reply, and its request ended in the same message
        history += [_continue_message(), reply]
    else:
        history[-1] = replace(last, parts=last.parts + reply.parts)


def _continue_message() -> UserMessage:
    """Returns a message to follow a last reply, which an API would refuse or try to finish."""
    return UserMessage(text=render_prompt("provider-continue"))


def _parts(reply: AssistantMessage, own: bool) -> list[Part]:
    parts: list[Part] = []
    for part in reply.parts:
        if isinstance(part, ToolCall):
            name = _NOT_IN_NAME.sub("_", part.name)[:64] or "unnamed"
            parts.append(replace(part, id=_call_id(part.id), name=name, raw=part.raw if own else None))
        elif (own and part.raw) if isinstance(part, Thinking) else part.text.strip():
            parts.append(part if own else replace(part, raw=None))
    # Thinking that led to nothing is refused by Anthropic and by OpenAI.
    while parts and isinstance(parts[-1], Thinking):
        parts.pop()
    return parts


def _call_id(given: str) -> str:
    if _ID.fullmatch(given):
        return given
    return f"call_{hashlib.sha256(given.encode(errors='replace')).hexdigest()[:24]}"
