"""What sub-agents changed, for their parent's transcript. The rest of their work stays out."""

import re
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.session.actions import DELEGATED, action_of
from baton_ls.session.entries import AssistantMessage, ToolCall, ToolResult
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.reading import read_log

_CONTENT = {
    *("content", "old_string", "new_string", "oldString", "newString", "oldText", "newText"),
    *("edits", "new_source", "instruction", "description"),
}
_CHANGING = re.compile(
    r"(?:^|[;&|(]) {0,4}(?:rm|mv|cp|tee|touch|sed -i\S{0,8}|gh pr create"
    r"""|git(?: -[Cc] (?:"[^"\n]{0,300}"|'[^'\n]{0,300}'|\S{1,300})){0,4} (?:rm|mv|commit|push)) """
    r"|(?<![\d>=-])>>? ?(?!/dev/)[\w./]",
    re.MULTILINE,
)
_PATCH_LINE = re.compile(r"^[-+ @].*\n", re.MULTILINE)
_OUTPUT_KEPT = 300


def add_subagent(build: Builder, log: Path) -> None:
    if build.is_subagent:  # one level is read, so logs that name each other cannot loop
        return
    child = Builder(log, is_subagent=True)
    try:
        read_log(child)
    except BatonError:
        build.skipped["in a sub-agent's unreadable log"] += 1
    calls: dict[str, ToolCall] = {}
    for entry in child.finish().records:
        if isinstance(entry, AssistantMessage):
            # A forked agent's log starts with a copy of its parent's.
            calls = {call.id: call for call in entry.calls if call != build.calls.get(call.id)}
        elif isinstance(entry, ToolResult) and entry.call_id in calls and not entry.is_error:
            add_change(build, calls[entry.call_id], entry.text, entry.time)


def add_change(build: Builder, call: ToolCall, output: str, time: float) -> None:
    """Keep a call that succeeded if it changed something, without the text that it wrote."""
    action = action_of(call)
    if action.kind == "change":
        output = ""
        call.arguments = {
            name: _PATCH_LINE.sub("", value) if isinstance(value, str) else value
            for name, value in call.arguments.items()
            if name not in _CONTENT
        }
    elif action.kind != "shell" or not _CHANGING.search(action.text):
        return
    build.delegated(call, f"{DELEGATED}\n{output[:_OUTPUT_KEPT]}".strip(), time)
