"""Text from elsewhere that the work rests on: tickets and plans that the user pointed to, reports, searches."""

import posixpath
import re
from collections import deque
from dataclasses import dataclass

from baton_ls.brief.facts.excerpt import bounded
from baton_ls.brief.facts.steps import Step

_TEXT = 8000  # characters
_POINTER = re.compile(
    r"https?://[^\s)>\"']+|(?<=#)\d+|(?<=issue )\d+|[\w.-]+\.(?:md|txt|rst)\b|\b[A-Za-z]+-\w+"
)
_DOCUMENT = (".md", ".txt", ".rst")


@dataclass(frozen=True, slots=True)
class Source:
    id: int
    label: str  # a path, a command, a pattern or a sub-agent's task
    text: str


class Sources:
    def __init__(self) -> None:
        self.tasks: dict[str, Source] = {}  # oldest first
        self.reports: deque[Source] = deque(maxlen=6)
        self.searches: deque[Source] = deque(maxlen=8)
        self._pointers: set[str] = set()

    def hear(self, request: str) -> None:
        self._pointers.update(pointer.rstrip(".,") for pointer in _POINTER.findall(request[:1500]))

    def read(self, entry_id: int, path: str, text: str) -> None:
        if path.endswith(_DOCUMENT) and posixpath.basename(path) in self._pointers:
            self.add_task(
                entry_id, path, re.sub(r"(?m)^ *\d+(?:→|\t|\| ?|: )|^</?\w+>.*\n?", "", text[: _TEXT * 2])
            )

    def ran(self, entry_id: int, steps: list[Step], output: str) -> None:
        for step in steps:
            if step.program in ("cat", "sed") and step.operands and not step.command.redirects:
                self.read(entry_id, step.operands[-1], output)
            elif step.program != "git" and {"show", "view", "get"} & set(step.operands[:2]):
                if self._named_in(step.operands):
                    self.add_task(entry_id, " ".join([step.program, *step.operands]), output)
                    return

    def fetched(self, entry_id: int, arguments: list[object], output: str) -> None:
        if named := self._named_in([str(value) for value in arguments if isinstance(value, str | int)]):
            self.add_task(entry_id, named, output)

    def add_task(self, entry_id: int, label: str, text: str) -> None:
        self.tasks.pop(label, None)
        if text.strip():
            self.tasks[label] = Source(entry_id, label, bounded(text, _TEXT))
        if len(self.tasks) > 6:
            del self.tasks[next(iter(self.tasks))]

    def report(self, entry_id: int, task: str, text: str) -> None:
        self.reports.append(Source(entry_id, bounded(task, 400), bounded(text, _TEXT)))

    def searched(self, entry_id: int, pattern: str, output: str) -> None:
        self.searches.append(
            Source(entry_id, bounded(pattern, 400), output[:_TEXT].rpartition("\n")[0] or output[:400])
        )

    def _named_in(self, words: list[str]) -> str:
        """A ticket's sub-tasks count as the ticket: abc-12.3 for abc-12."""
        return next((word for word in words if {word, word.rpartition(".")[0]} & self._pointers), "")
