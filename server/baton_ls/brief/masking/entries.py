"""Learning a session's secrets from its entries, before any part of it is shown."""

from collections.abc import Iterable, Iterator

from baton_ls.brief.masking import Masker
from baton_ls.session.entries import AssistantMessage, Entry, Note, Pin, ToolResult, UserMessage


def session_masker(entries: Iterable[Entry]) -> Masker:
    return Masker(text for entry in entries for text in entry_texts(entry))


def entry_texts(entry: Entry) -> Iterator[str]:
    """Every text in which a secret can enter a session."""
    match entry:
        case UserMessage():
            yield entry.text
            yield from (attachment.text for attachment in entry.attachments)
        case AssistantMessage():
            yield entry.text
            for call in entry.calls:
                yield from _argument_texts(call.arguments)
        case ToolResult() | Note() | Pin():
            yield entry.text


def _argument_texts(value: object, name: str = "") -> Iterator[str]:
    """Each string comes after its name, since one under "password" is a secret by that name alone."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _argument_texts(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _argument_texts(item, name)
    elif isinstance(value, str):
        yield f'{name}: "{value}"'
