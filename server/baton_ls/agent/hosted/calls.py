"""One tool call of a hosted agent. It arrives as patches, and is stored as a typed call and result."""

import json
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from acp import schema
from acp.utils import validate_model
from pydantic import ValidationError

from baton_ls.agent.hosted.pipes import nested
from baton_ls.agent.hosted.quirks import AgentQuirks
from baton_ls.agent.ports import Diff
from baton_ls.codec import Json
from baton_ls.session.actions import action_of, changing
from baton_ls.session.entries import Action, ActionKind, Change, Outcome, ToolCall

CallReport = schema.ToolCall | schema.ToolCallUpdate
# For each of the protocol's kinds, the name of a tool that `action_of` reads in the same way.
_TOOLS = {"execute": "bash", "move": "edit", "switch_mode": "plan", "other": "tool"}
_EXACT: tuple[ActionKind, ...] = ("shell", "change")  # the protocol's kind outranks the tool's name
_FENCED = re.compile(r"(`{3,})\w*\n(.*)\n\1\s*", re.DOTALL)


@dataclass(slots=True)
class ReportedCall:
    id: str
    quirks: AgentQuirks
    name: str = ""
    title: str = ""
    kind: str = "other"
    status: str = "pending"
    arguments: dict[str, Any] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    diffs: list[schema.Diff] = field(default_factory=list)
    description: str = ""  # its text before it started
    text: str = ""  # and since
    raw_output: object = None
    has_terminal: bool = False  # its output comes in pieces, so `text` is not that
    streamed: str = ""  # the start of `text` that has been passed on, for one that has none
    exit_code: int | None = None
    harness_says: object = None  # why the agent did not run it

    def apply(self, report: CallReport) -> str:
        """Take in a patch, and return the output that it adds while the call runs."""
        self.name, self.title = report.name or self.name, report.title or self.title
        self.kind, self.status = report.kind or self.kind, report.status or self.status
        if isinstance(report.raw_input, dict):
            self.arguments = report.raw_input or self.arguments
        self.paths = [each.path for each in report.locations or []] or self.paths
        content = report.content or []
        self.diffs = [each for each in content if isinstance(each, schema.Diff)] or self.diffs
        self.raw_output = self.raw_output if report.raw_output is None else report.raw_output
        meta = report.field_meta
        self.harness_says = nested(meta, *self.quirks.not_run_at) or self.harness_says
        codes = (
            nested(meta, "terminal_exit", "exit_code"),
            nested(report.raw_output, *self.quirks.exit_code_at),
        )
        self.exit_code = next((code for code in codes if isinstance(code, int)), self.exit_code)

        text = text_of_blocks([each.content for each in content if isinstance(each, schema.Content)])
        if self.status == "pending":
            self.description = text or self.description
        else:
            self.text = text or self.text
        # opencode sends all of the output so far each time.
        if (
            self.status == "in_progress"
            and self.kind == "execute"
            and text
            and text.startswith(self.streamed)
        ):
            more, self.streamed = text.removeprefix(self.streamed), text
            return more
        piece = nested(meta, "terminal_output_delta", "data") or nested(meta, "terminal_output", "data")
        self.has_terminal |= isinstance(piece, str)
        return piece if isinstance(piece, str) else ""

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def is_described(self) -> bool:
        """Whether enough is known to store it. Agents announce a call while its arguments still stream."""
        if self.status != "pending":
            return True
        if self.kind == "execute":
            return "command" in self.arguments
        return bool(self.diffs if self.kind == "edit" else self.arguments)

    def typed(self) -> ToolCall:
        usual = _TOOLS.get(self.kind, self.kind)
        action = self._action(usual)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", self.name or usual)[:64]  # as providers require of a history
        named = {"command": action.text} if action.kind == "shell" else {"description": self.title}
        arguments = self.arguments or named | ({"path": ", ".join(action.paths)} if action.paths else {})
        return ToolCall(self.id, name, arguments, action=action)

    def changes(self) -> list[Diff]:
        return [Diff(Path(each.path), each.old_text or "", each.new_text) for each in self.diffs]

    def rest_of_output(self) -> str:
        """Returns the part of the call's output that `apply` has not passed on yet."""
        if self.has_terminal:
            return ""
        if self.streamed:
            return self.text.removeprefix(self.streamed)
        if isinstance(self.raw_output, str):
            return self.raw_output
        if self.text:
            return fenced[2] if (fenced := _FENCED.fullmatch(self.text)) else self.text
        if isinstance(blocks := nested(self.raw_output, "result", "content"), list):  # Codex, of an MCP tool
            return "\n".join(str(nested(block, "text") or "") for block in blocks)
        if isinstance(self.raw_output, dict) and self.kind in ("execute", "read"):
            # As JSON it would be one line, in which neither an error nor a file's secrets are recognised.
            texts = dict.fromkeys(each for each in self.raw_output.values() if isinstance(each, str) and each)
            if texts:
                return "\n".join(texts)
        return "" if self.raw_output is None else json.dumps(self.raw_output, ensure_ascii=False)

    def outcome(self) -> Outcome:
        if self.harness_says:
            return "stopped" if self.harness_says in ("interrupted", "cancelled") else "not_run"
        if self.status == "failed" or (self.kind == "execute" and self.exit_code):
            return "failed"
        # The protocol does not tell when a command in the background ends.
        hidden = self.arguments.get("run_in_background") or self.quirks.hides_exit_codes
        return "unknown" if not self.is_over or (self.kind == "execute" and hidden) else "ok"

    def _action(self, usual: str) -> Action:
        by_name, by_kind = (action_of(ToolCall("", name, self.arguments)) for name in (self.name, usual))
        action = by_kind if by_name.kind == "other" else by_name
        if by_kind.kind != action.kind and (by_kind.kind in _EXACT or action.kind in _EXACT):
            action = by_kind  # Codex names a read `exec_command`
        if self.diffs and action.kind != "shell":
            return changing(tuple(map(_change, self.diffs)))
        match action.kind:
            case "change" if not action.changes:
                deletes = self.kind == "delete"
                return changing(tuple(Change("delete" if deletes else "edit", path) for path in self.paths))
            case "read":
                return replace(action, paths=action.paths or tuple(self.paths))
            case "shell":
                return replace(action, text=action.text or self.title, keeps_folder=self.quirks.keeps_folder)
            case "plan" if not action.text:  # a change of mode that brings no plan
                return Action("other", text=self.title)
            case "other" | "search" | "fetch" if not action.text:
                return replace(action, text="" if self.title == self.name else self.title)
        return action


def call_report(update: Json) -> CallReport:
    """Returns the report, less any field that is not valid."""
    model: type[CallReport] = (
        schema.ToolCall if update.get("sessionUpdate") == "tool_call" else schema.ToolCallUpdate
    )
    with suppress(ValidationError):
        return validate_model(update, model)
    valid: Json = {"toolCallId": str(update.get("toolCallId", secrets.token_hex(6))), "title": ""}
    for name in update.keys() - {"toolCallId"}:
        with suppress(ValidationError):
            validate_model(valid | {name: update[name]}, model)
            valid[name] = update[name]
    return validate_model(valid, model)


def text_of_blocks(blocks: list[Any]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, schema.TextContent))


def _change(diff: schema.Diff) -> Change:
    if (kind := nested(diff.field_meta, "kind")) == "delete":
        return Change("delete", diff.path)
    return Change("write" if diff.old_text is None or kind == "add" else "edit", diff.path)
