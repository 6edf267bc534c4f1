"""From a context to the messages of a request, valid whatever the log holds."""

from dataclasses import replace

from baton_ls.session.context import Context, Visible
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Instructions,
    Message,
    Note,
    Pin,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
    entry_text,
)
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags
from baton_ls.tokens import count_tokens

MESSAGE_TOKENS = 4  # role and framing
CALL_TOKENS = 12  # id and framing
IMAGE_TOKENS = 1600  # the most that the large providers charge for an image that they do not scale down


def messages_of(context: Context) -> list[Message]:
    """Returns a request's messages: the first is the user's, each call has one result, and none is empty."""
    opening: list[Visible] = [_wrapped(context.compaction)] if context.compaction else []
    messages: list[Message] = []
    answers = _answers(context.entries)
    answered = {result.id for results in answers.values() for result in results.values()}
    used_ids: set[str] = set()
    for entry in [*opening, *context.earlier_pins, *_as_seen(context.entries)]:
        if isinstance(entry, AssistantMessage):
            messages += _exchange(entry, answers.get(entry.id, {}), used_ids)
        elif not (isinstance(entry, ToolResult) and entry.id in answered):
            message = _as_user(entry)
            if message.text.strip() or message.images:
                messages.append(message)
    if messages and not isinstance(messages[0], UserMessage):
        messages.insert(0, UserMessage(text=render_prompt("context-opening")))
    return messages


def measure(entry: Entry) -> int:
    """Returns the tokens that an entry adds to a request."""
    match entry:
        case AssistantMessage():
            return count_tokens(entry_text(entry)) + MESSAGE_TOKENS + CALL_TOKENS * len(entry.calls)
        case ToolResult():
            return count_tokens(entry.text) + MESSAGE_TOKENS + CALL_TOKENS
        case UserMessage() | Note() | Pin() | Compaction():
            message = _wrapped(entry) if isinstance(entry, Compaction) else _as_user(entry)
            return count_tokens(message.text) + MESSAGE_TOKENS + IMAGE_TOKENS * len(message.images)
        case Instructions():
            return count_tokens(entry.text) + MESSAGE_TOKENS
        case _:
            return 0


def _as_seen(entries: list[Visible]) -> list[Visible]:
    """Returns the entries in the order that the model saw them.

    A pin made while a reply streamed goes after it, since signed thinking is bound to what came before.
    """
    ordered: list[Visible] = []
    for entry in entries:
        at = len(ordered)
        while at and isinstance(entry, AssistantMessage) and 0 < entry.saw < ordered[at - 1].id:
            at -= 1
        ordered.insert(at, entry)
    return ordered


def _answers(entries: list[Visible]) -> dict[int, dict[str, ToolResult]]:
    """Returns each reply's results by call id. Servers reuse ids, so a result answers the newest call."""
    answers: dict[int, dict[str, ToolResult]] = {}
    asked_in: dict[str, int] = {}
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            asked_in.update((call.id, entry.id) for call in entry.calls)
        elif isinstance(entry, ToolResult) and entry.call_id in asked_in:
            answers.setdefault(asked_in.pop(entry.call_id), {})[entry.call_id] = entry
    return answers


def _exchange(reply: AssistantMessage, answers: dict[str, ToolResult], used_ids: set[str]) -> list[Message]:
    if not reply.calls and not reply.text.strip():
        return []
    parts, results = [], []
    for index, part in enumerate(reply.parts):
        if isinstance(part, ToolCall):
            result = answers.get(part.id) or ToolResult(
                call_id=part.id, text=render_prompt("context-no-result"), outcome="not_run"
            )
            if not part.id or part.id in used_ids:
                part = replace(part, id=f"call_{reply.id}_{index}")
                result = replace(result, call_id=part.id)
            used_ids.add(part.id)
            results.append(result)
        if not isinstance(part, Text) or part.text.strip():
            parts.append(part)
    return [replace(reply, parts=parts), *results]


def _wrapped(compaction: Compaction) -> UserMessage:
    # Shaking a context that was never summarised leaves no document.
    text = compaction.document and render_prompt(
        f"context-{compaction.layout}",
        document=escape_tags(compaction.document),
        images=len(compaction.images),
    )
    if compaction.request_images:
        text += "\n\n" + render_prompt("context-request-images", count=len(compaction.request_images))
    return UserMessage(id=compaction.id, text=text, images=[*compaction.images, *compaction.request_images])


def _as_user(entry: UserMessage | Note | Pin | ToolResult) -> UserMessage:
    match entry:
        case UserMessage() if not entry.attachments:
            return entry
        case UserMessage():
            files = [(escape_tags(each.label), escape_tags(each.text)) for each in entry.attachments]
            text = render_prompt("context-attachments", text=entry.text, attachments=files)
            return replace(entry, text=text, attachments=[])
        case Pin():
            text = render_prompt("context-pin", text=escape_tags(entry.text))
        case Note(kind="handoff"):
            text = render_prompt("context-handoff", document=escape_tags(entry.text), images=0)
        case Note(kind="catch up"):
            text = entry.text  # it has its own frame, and what that holds is escaped
        case _:
            text = render_prompt("context-notice", text=escape_tags(entry.text))
    return UserMessage(id=entry.id, text=text)
