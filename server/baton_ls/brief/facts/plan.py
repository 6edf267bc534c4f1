"""The agent's to-do list. Most agents send it whole each time; some change it one task at a time."""

import re
from dataclasses import dataclass

from baton_ls.brief.facts.excerpt import bounded
from baton_ls.brief.model import Section
from baton_ls.session.actions import records_of, text_of
from baton_ls.session.entries import Change, ToolCall, ToolResult

_SECTIONS: dict[str, Section | None] = {
    **dict.fromkeys(["done", "completed", "complete"], "done"),
    **dict.fromkeys(["in_progress", "in-progress", "active"], "in_progress"),
    **dict.fromkeys(["cancelled", "canceled", "deleted", "abandoned"]),
    "blocked": "blocked",
}
_CHECKLIST = 100_000  # characters
_TEXT = ("text", "subject", "content", "step", "title", "description")


@dataclass(slots=True)
class Task:
    id: int  # the entry that last set it
    text: str
    section: Section


@dataclass(frozen=True, slots=True)
class Checklist:
    id: int
    path: str
    text: str

    def next_part(self, sections: int = 1) -> str:
        """From the heading above the first empty box that follows the ticked ones."""
        box = self.text.find("- [ ] ", max(self.text.rfind("- [x] "), 0))
        start = self.text.rfind("\n#", 0, box) + 1
        return self.text[start:box] + "\n#".join(self.text[box:].split("\n#")[:sections]) if box >= 0 else ""

    def open_boxes(self) -> list[str]:
        return re.findall(r"- \[ \] (.+)", self.next_part())


class Plan:
    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}
        self.checklist: Checklist | None = None

    def follow(self, entry_id: int, change: Change) -> None:
        """Some agents keep their plan in a file, and tick its boxes."""
        if change.how == "write" and change.path.endswith(".md") and change.new.count("- [ ] ") >= 3:
            self.checklist = Checklist(entry_id, change.path, bounded(change.new, _CHECKLIST))
        elif (kept := self.checklist) and kept.path == change.path:
            # After a change that cannot be replayed, the boxes are no longer known.
            known = change.old and change.old in kept.text and len(kept.text) <= _CHECKLIST
            text = kept.text.replace(change.old, change.new, 1)
            self.checklist = Checklist(entry_id, kept.path, text) if known else None

    def record(self, call: ToolCall, result: ToolResult) -> None:
        arguments = call.arguments
        lists = ("items", "todos", "plan", "task_list")
        if any(isinstance(arguments.get(name), list) for name in lists):
            self.tasks = {}
            for number, each in enumerate(records_of(arguments, *lists), 1):
                self._set(str(number), result.id, text_of(each, *_TEXT), text_of(each, "status"))
        elif task := self.tasks.get(key := str(arguments.get("taskId"))):
            text = text_of(arguments, "subject") or task.text
            self._set(key, result.id, text, text_of(arguments, "status") or task.section)
        elif created := re.search(r"#(\d+)", result.text):
            self._set(created[1], result.id, text_of(arguments, "subject"), "pending")

    def _set(self, key: str, entry_id: int, text: str, status: str) -> None:
        section = _SECTIONS.get(status.lower(), "pending")
        if section and text.strip():
            self.tasks[key] = Task(entry_id, bounded(text, 1000), section)
        else:
            self.tasks.pop(key, None)
