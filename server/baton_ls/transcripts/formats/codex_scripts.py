"""Codex's newer models have one tool, `exec`, whose JavaScript calls the others. This finds those calls.

Nothing is evaluated. Events tell of each patch and, in newer logs, of each command; the rest is read from the
script where its arguments are literals.
"""

import json
import re
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from baton_ls.session.actions import action_of
from baton_ls.session.entries import Action, ToolCall
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import blocks, string, text_of, tool_call

_COMMANDS = ("exec_command", "write_stdin")
_UNDERSTOOD = {*_COMMANDS, "apply_patch", "update_plan"}
_STATE = re.compile(r"Script (completed|failed|terminated|running with cell ID (\S+))\n.*\nOutput:\n?")
_WORD = re.compile(
    r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?s:[^`\\]|\\.)*+`?"""
    r"|tools\.\w+\(|[\w$]+|\S)"
)
_ESCAPE = re.compile(r'\\(.)|"', re.DOTALL)
_HUNK = re.compile(r"^@@ .*", re.MULTILINE)


@dataclass(slots=True)
class CodexScript:
    call: ToolCall
    state: str = ""  # empty until it answers, and after an interrupt
    cell: str = ""  # while it runs on after its call has returned
    printed: list[str] = field(default_factory=list)
    events: int = 0  # its calls that events told of

    def answer(self, output: object) -> None:
        first, *rest = [text_of(block) for block in blocks(output)] or [""]
        state = _STATE.match(first)
        self.state, self.cell = (state[1], state[2] or "") if state else ("", "")
        self.printed += [*filter(None, [first[state.end() :] if state else first]), *rest]

    def steps(self, *, has_command_events: bool) -> list[tuple[ToolCall, list[str] | None]]:
        """Returns the calls that no event reported with their output, and the script if any is missing."""
        found = _calls(self.call)
        # A poll whose id is computed follows a command of this script, and has no output of its own.
        calls = [call for call in found if call.name != "write_stdin" or call.arguments.get("session_id")]
        calls = calls if any(call.name == "exec_command" for call in calls) else found
        commands = [call for call in calls if call.name in _COMMANDS]
        steps: list[tuple[ToolCall, list[str] | None]] = []
        if self.state == "completed":
            steps += [
                (call, ["Plan updated"]) for call in calls if call.name == "update_plan" and call.arguments
            ]
            steps += [] if has_command_events else self._commands(commands)
        understood = self.state == "completed" and all(call.name in _UNDERSTOOD for call in calls)
        if not (understood and 0 < len(calls) <= len(steps) + self.events):
            if commands and not has_command_events and not any(call in commands for call, _ in steps):
                self.call.action = _unfolded(commands, self.call)
            steps.append((self.call, self.printed if self.printed or self.state else None))
        return steps

    def _commands(self, calls: list[ToolCall]) -> list[tuple[ToolCall, list[str]]]:
        printed = [text for text in self.printed if text != "{}"]  # what a patch or a plan returns
        outputs = [printed] if len(calls) == 1 else [[text] for text in printed]
        literal = all(call.arguments.get("cmd") or call.arguments.get("session_id") for call in calls)
        return list(zip(calls, outputs, strict=True)) if literal and len(calls) == len(outputs) else []


def _unfolded(commands: list[ToolCall], script: ToolCall) -> Action:
    """Commands whose outputs cannot be told apart count as one. Computed ones are not parsed."""
    actions = [action_of(call) for call in commands]
    if all(action.text and action.folder == actions[0].folder for action in actions):
        return replace(actions[0], text="\n".join(action.text for action in actions))
    return Action("shell", text=script.arguments["input"], posix=False)


def command_call(call_id: str, event: Record) -> ToolCall:
    folder = re.sub(r"^file://(/(?=[A-Za-z]:))?", "", string(event.get("cwd")))
    return tool_call(call_id, "exec_command", {"cmd": event["command"][-1], "workdir": unquote(folder)})


def patch_call(call_id: str, event: Record) -> ToolCall:
    """Returns the patch that an event reports, as the model would have sent it."""
    lines = []
    for path, change in sorted(event["changes"].items()):
        lines.append(f"*** {change['type'].title()} File: {path}")
        if moved_to := change.get("move_path"):
            lines.append(f"*** Move to: {moved_to}")
        if change["type"] == "add":
            lines += [f"+{line}" for line in change["content"].removesuffix("\n").split("\n")]
        elif change["type"] == "update":
            lines.append(_HUNK.sub("@@", change["unified_diff"]).removesuffix("\n"))
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return tool_call(call_id, "apply_patch", {"input": patch})


def _calls(script: ToolCall) -> list[ToolCall]:
    """Returns the calls in a script. One whose argument is not a literal object gets no arguments."""
    found: list[tuple[str, list[str]]] = []
    is_open = False
    for word in filter(None, _WORD.findall(script.arguments["input"])):
        if word.startswith("tools."):
            found.append((word[len("tools.") : -1], []))
            is_open = True
        elif word == ")":
            is_open = False
        elif is_open:
            found[-1][1].append(word)
    return [
        tool_call(f"{script.id}_{n}", name, "".join(map(_as_json, words, [*words[1:], ""])))
        for n, (name, words) in enumerate(found)
    ]


def _as_json(word: str, following: str) -> str:
    if word[0] in "\"'`":
        if word[0] == "`" and "${" in word:
            return "null"
        return f'"{_ESCAPE.sub(_json_escape, word[1:-1])}"'
    if word == "," and following in ("]", "}", ""):
        return ""
    if word.isidentifier() and word not in ("true", "false"):
        return json.dumps(word) if following == ":" else "null"
    return word


def _json_escape(escape: re.Match[str]) -> str:
    character = escape[1] or '"'
    return f"\\{character}" if character in '"\\bfnrtu' else character
