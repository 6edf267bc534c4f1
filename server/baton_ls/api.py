"""Baton from Python: a handoff or a compaction of a plain message list. See docs/python.md."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from baton_ls.compaction import runner
from baton_ls.compaction.job import Job
from baton_ls.errors import BatonError
from baton_ls.host.handoff.handoffs import require_messages, tools_of
from baton_ls.providers.base import ToolSpec
from baton_ls.providers.connect import connect
from baton_ls.session.entries import Instructions, Note, UserMessage
from baton_ls.session.log import Transcript
from baton_ls.settings import parse_settings
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags
from baton_ls.thread.thread import Thread, open_thread
from baton_ls.tokens import count_tokens
from baton_ls.transcripts import transcript_of

__all__ = ["BatonError", "compact", "hand_off", "hand_off_session"]

_Object = Mapping[str, Any]


async def hand_off(
    messages: Sequence[_Object],
    *,
    system: str = "",
    tools: Sequence[_Object] = (),
    focus: str = "",
    budget: int | None = None,
    model: _Object | None = None,
) -> str:
    """Returns a handoff of OpenAI-style or Anthropic-style messages.

    With no `model`, nothing is contacted.
    """
    _require_objects(messages)
    log = await asyncio.to_thread(_transcript, messages, system)
    return await _document(Thread(log), [_tool(each) for each in tools], focus, budget, model)


async def hand_off_session(
    session: str | os.PathLike[str],
    *,
    focus: str = "",
    budget: int | None = None,
    model: _Object | None = None,
) -> str:
    """Returns a handoff of a Baton session's id or any agent's log, even one in use. The log is only read."""
    with ExitStack() as stack:
        thread = await asyncio.to_thread(stack.enter_context, open_thread(os.fspath(session)))
        return await _document(thread, await asyncio.to_thread(tools_of, thread.log), focus, budget, model)


async def compact(
    messages: Sequence[_Object],
    *,
    keep_tokens: int = 20_000,
    system: str = "",
    tools: Sequence[_Object] = (),
    focus: str = "",
    budget: int | None = None,
    model: _Object | None = None,
) -> list[_Object]:
    """Returns the system messages, a handoff, then the newest messages.

    The same list, if that is no shorter.
    """
    _require_objects(messages)
    sizes = await asyncio.to_thread(lambda: [_size(message) for message in messages])
    cut = _cut(messages, sizes, keep_tokens)
    staying = [message for message in messages[:cut] if _is_system(message)]
    if cut == len(staying):
        return list(messages)
    document = await hand_off(messages, system=system, tools=tools, focus=focus, budget=budget, model=model)
    opening = [
        *staying,
        {"role": "user", "content": render_prompt("context-listed", document=escape_tags(document))},
    ]
    return [*opening, *messages[cut:]] if sum(map(_size, opening)) < sum(sizes[:cut]) else list(messages)


async def _document(
    thread: Thread, tools: Sequence[ToolSpec], focus: str, budget: int | None, model: _Object | None
) -> str:
    settings = parse_settings({"model": model or {}, "compaction": {"budgetTokens": budget}}, "the arguments")
    await asyncio.to_thread(require_messages, thread)
    writer = connect(settings.model) if model else None
    try:
        job = Job(
            thread=thread,
            settings=settings.compaction,
            model=writer,
            tools=tools,
            focus=focus,
        )
        return (await runner.hand_off(job)).text
    finally:
        if writer:
            await writer.aclose()


def _require_objects(messages: Sequence[object]) -> None:
    for index, message in enumerate(messages):
        if not isinstance(message, Mapping):
            raise BatonError(f"Message {index} must be a dict, and is of type {type(message).__name__}")


def _transcript(messages: Sequence[_Object], system: str) -> Transcript:
    own = [each["content"] for each in messages if _is_system(each) and isinstance(each.get("content"), str)]
    transcript = transcript_of(
        each for each in messages if not (_is_system(each) and each.get("content") in own)
    )
    records = transcript.records
    # What an earlier `compact` put in is a handoff to build on, and not the user's words.
    before, after = render_prompt("context-listed", document="\0").split("\0")
    for index, entry in enumerate(records):
        if isinstance(entry, UserMessage) and entry.text.startswith(before):
            records[index] = Note(
                id=entry.id, kind="handoff", text=entry.text.removeprefix(before).removesuffix(after)
            )
    if text := "\n\n".join(filter(None, [system, *own])):
        records.append(Instructions(id=len(records) + 1, text=text))
    return transcript


def _is_system(message: _Object) -> bool:
    return message.get("role") in ("system", "developer")


def _tool(tool: _Object) -> ToolSpec:
    spec = tool.get("function", tool)
    schema = spec.get("parameters") or spec.get("input_schema") or {"type": "object"}
    return ToolSpec(spec["name"], spec.get("description", ""), schema)


def _size(message: _Object) -> int:
    return count_tokens(json.dumps(message, ensure_ascii=False, default=str))


def _cut(messages: Sequence[_Object], sizes: list[int], keep_tokens: int) -> int:
    """Returns the first message to keep.

    It never holds a tool's result, which would be parted from its call.
    """
    cut, kept = len(messages), 0
    for index in reversed(range(len(messages))):
        kept += sizes[index]
        if kept > keep_tokens and cut < len(messages):
            break
        content = messages[index].get("content")
        blocks = content if isinstance(content, list) else []
        if messages[index].get("role") != "tool" and all(
            each.get("type") != "tool_result" for each in blocks
        ):
            cut = index
    return cut
