"""What sub-agents changed, for their parent's transcript. The rest of their work stays out."""

import re
from dataclasses import replace

from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import AssistantMessage, Entry, ToolCall, ToolResult
from baton_ls.transcripts.builder import Builder

_CHANGING = re.compile(
    r"(?:^|[;&|(]) {0,4}(?:rm|mv|cp|tee|touch|sed -i\S{0,8}|gh pr create"
    r"""|git(?: -[Cc] (?:"[^"\n]{0,300}"|'[^'\n]{0,300}'|\S{1,300})){0,4} (?:rm|mv|commit|push)) """
    r"|(?<![\d>=-])>>? ?(?!/dev/)[\w./]",
    re.MULTILINE,
)
_OUTPUT_KEPT = 300


class InlineCalls:
    """The calls of sub-agents whose records stand in their parent's log."""

    def __init__(self, build: Builder) -> None:
        self._build = build
        self._calls: dict[str, ToolCall] = {}

    def made(self, *calls: ToolCall) -> None:
        self._calls.update((call.id, call) for call in calls)

    def worked(self, call_id: str, text: str, time: float) -> None:
        if call := self._calls.pop(call_id, None):
            _add_change(
                self._build, call, ToolResult(call_id=call.id, text=text, time=time), self._build.position
            )


def add_changes(build: Builder, entries: list[Entry], position: int) -> None:
    """Adds the calls in a sub-agent's log that changed something."""
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            # A forked agent's log starts with a copy of its parent's.
            calls = {call.id: call for call in entry.calls if call != build.calls.get(call.id)}
        elif isinstance(entry, ToolResult) and entry.call_id in calls:
            _add_change(build, calls[entry.call_id], entry, position)


def _add_change(build: Builder, call: ToolCall, result: ToolResult, position: int) -> None:
    """Keep a call if it changed something, without the text that it wrote."""
    if result.outcome not in ("ok", "unknown") or kind_of(call) not in ("change", "shell"):
        return
    action = replace(action_of(call), by="subagent", keeps_folder=False)
    if action.changes:
        arguments, output = {"path": ", ".join(action.paths)}, ""
    elif _CHANGING.search(action.text):
        arguments, output = {"command": action.text}, result.text[:_OUTPUT_KEPT]
    else:
        return
    text = f"[done by a sub-agent]\n{output}".strip()
    build.delegated(
        ToolCall(call.id, call.name, arguments, action=action), replace(result, text=text), position
    )
