"""Finding the handoff that a session took over, so that it is carried on when that session is handed off.

The text is always what the agent read, so a log cannot make Baton open a file.
"""

import json
import re
from contextlib import suppress
from itertools import takewhile

from baton_ls.session.entries import AssistantMessage, Entry, Note, ToolCall, ToolResult, UserMessage
from baton_ls.transcripts.values import MALFORMED, text_of

_PROMPT = re.compile(r'Read the handoff in [`"](?:.*[/\\])?([^`"/\\]+)[`"] and continue that work .*')
_LINE_NUMBER = re.compile(r"^ {0,8}\d+(?:\t|→|: ?|\. )", re.MULTILINE)
_DOCUMENT = re.compile(r"^## Goal$.*?(?=^<!-- baton: |\Z)", re.MULTILINE | re.DOTALL)


def restore_handoff(entries: list[Entry]) -> None:
    """In a session that `launch` began, put the document in place of the prompt that names it."""
    at, first = next(
        ((n, each) for n, each in enumerate(entries) if isinstance(each, UserMessage)), (0, None)
    )
    if not first or not (named := _PROMPT.fullmatch(first.text)):
        return
    reads: set[str] = set()
    for entry in takewhile(lambda each: not isinstance(each, UserMessage), entries[at + 1 :]):
        if isinstance(entry, AssistantMessage):
            reads.update(call.id for call in entry.calls if named[1] in call.arguments_json)
        elif isinstance(entry, ToolResult) and entry.call_id in reads:
            numbered = "\n## Goal" not in f"\n{entry.text}"
            if document := _DOCUMENT.search(_LINE_NUMBER.sub("", entry.text) if numbered else entry.text):
                entries[at] = Note(id=first.id, time=first.time, kind="handoff", text=document[0].strip())
                return


def fetched_handoff(call: ToolCall, output: str) -> str:
    """Another session's document, if this call got one from Baton's MCP server."""
    if not (call.name.endswith("handoff") and "baton" in call.name and call.arguments.get("session")):
        return ""
    with suppress(*MALFORMED):  # some agents log the reply as the JSON that it came in
        reply = json.loads(output.partition("\nOutput:\n")[2] if output.startswith("Wall time") else output)
        output = text_of(reply.get("result") or reply["content"] if isinstance(reply, dict) else reply)
    return document[0].strip() if (document := _DOCUMENT.search(output)) else ""
