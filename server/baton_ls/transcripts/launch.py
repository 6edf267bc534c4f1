"""The command that starts another agent on a handoff document, and the way back from that agent's log."""

import re
from itertools import takewhile
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.session.entries import AssistantMessage, Entry, Note, ToolResult, UserMessage
from baton_ls.templates import render_prompt

AGENTS = ("claude", "codex", "gemini", "opencode", "pi")
_PLAIN_PATH = re.compile(r"/[\w./ @-]+")  # means itself in a permission rule
_PROMPT = re.compile(r'Read the handoff in "(?:.*[/\\])?([^"/\\]+)" and continue that work .*')
_LINE_NUMBER = re.compile(r"^ {0,8}\d+(?:\t|→|: ?)", re.MULTILINE)
_DOCUMENT = re.compile(r"^## Goal$.*?(?=^<!-- baton: |\Z)", re.MULTILINE | re.DOTALL)


def launch_command(agent: str, document: Path) -> list[str]:
    """An interactive session. Gemini is let into the document's folder, so give it one of its own."""
    document = document.absolute()
    prompt = render_prompt("launch", document=str(document)).strip()
    match agent:
        case "claude":  # --add-dir opens a dialog whose default is to exit. With no rule, it asks
            rule = ["--allowedTools", f"Read(/{document})"] if _PLAIN_PATH.fullmatch(str(document)) else []
            return ["claude", prompt, *rule]
        case "codex":  # its sandbox lets it read anywhere
            return ["codex", prompt]
        case "gemini":
            return ["gemini", "--include-directories", str(document.parent), "--prompt-interactive", prompt]
        case "opencode":  # it asks before it reads outside the project
            return ["opencode", "--prompt", prompt]
        case "pi":
            return ["pi", prompt]
    raise BatonError(f"Cannot start {agent!r}: choose one of {', '.join(AGENTS)}")


def restore_handoff(entries: list[Entry]) -> None:
    """In a session that began with that command, put the document in place of the prompt that names it.

    The text is what the agent read, so a log cannot make Baton open a file.
    """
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
