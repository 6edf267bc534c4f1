"""What Claude Code's sub-agents changed, for the parent's transcript. The rest of their work stays out."""

import heapq
import math
import re
from collections import Counter
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.session.entries import ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record, records_of
from baton_ls.transcripts.values import blocks, seconds, string, text_of, tool_call

_EDITS = {
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}
_CHANGING = re.compile(
    r"(?:^|[;&|(]) {0,4}(?:rm|mv|cp|tee|touch|sed -i\S{0,8}|git (?:rm|mv|commit|push)|gh pr create) "
    r"|(?<![\d>=-])>>? ?(?!/dev/)[\w./]",
    re.MULTILINE,
)
_OUTPUT_KEPT = 300


class Subagents:
    """Their records are inline, inside progress records, or in files of their own, and often in two of these."""

    def __init__(self, build: Builder) -> None:
        self._build = build
        self._seen: set[str] = set()
        self._running: dict[str, ToolCall] = {}
        self._done: list[tuple[float, int, ToolCall, str]] = []
        self._finished = 0
        self._files: set[Path] = set()
        self._folder_read = False

    def record(self, record: Record) -> None:
        if record.get("type") not in ("user", "assistant"):
            return
        for block in blocks(record["message"]["content"]):
            if block.get("type") == "tool_use" and block["id"] not in self._seen:
                self._seen.add(block["id"])
                if call := _change(block):
                    self._running[call.id] = call
            elif (call := self._running.pop(block.get("tool_use_id", ""), None)) and not block.get(
                "is_error"
            ):
                output = text_of(block.get("content"))[:_OUTPUT_KEPT] if call.name == "Bash" else ""
                self._finished += 1
                heapq.heappush(self._done, (seconds(record.get("timestamp")), self._finished, call, output))

    def read_sibling(self, agent_id: str) -> None:
        if re.fullmatch(r"[\w-]{1,64}", agent_id):
            self._read(self._build.path.with_name(f"agent-{agent_id}.jsonl"))

    def report(self, until: float = math.inf) -> None:
        """Add the changes made by that time, as one reply."""
        if not self._folder_read and self._build.position:
            self._folder_read = True
            for path in sorted((self._build.path.with_suffix("") / "subagents").glob("**/agent-*.jsonl")):
                self._read(path)
        changes: dict[str, tuple[ToolCall, str]] = {}
        while self._done and self._done[0][0] <= until:
            *_, call, output = heapq.heappop(self._done)
            key = call.name + call.arguments_json
            changes.pop(key, None)
            changes[key] = call, output
        if changes:
            self._build.reply([call for call, _ in changes.values()])
            for call, output in changes.values():
                self._build.result(call.id, f"[done by a sub-agent]\n{output}".strip())

    def _read(self, path: Path) -> None:
        if path not in self._files and path.is_file():
            self._files.add(path)
            try:
                self._build.each(records_of(path, Counter()), self.record)
            except BatonError:
                self._build.skipped["in an unreadable sub-agent file"] += 1


def _change(block: Record) -> ToolCall | None:
    name, arguments = block["name"], block["input"]
    if name in _EDITS:
        return tool_call(block["id"], name, {_EDITS[name]: arguments.get(_EDITS[name])})
    if name == "Bash" and _CHANGING.search(command := string(arguments.get("command"))):
        return tool_call(block["id"], name, {"command": command})
    return None
