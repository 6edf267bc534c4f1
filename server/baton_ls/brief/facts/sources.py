"""Other text that the work rests on: tickets and plans that the user pointed to, reports and searches."""

import posixpath
import re
from collections import deque
from dataclasses import dataclass

from baton_ls.brief.facts.effects import read_by
from baton_ls.brief.facts.excerpt import bounded, first_lines
from baton_ls.brief.facts.steps import Step
from baton_ls.session.entries import UserMessage

_TEXT = 8000  # characters
_POINTER = re.compile(
    r"https?://[^\s)>\"']+|(?<=#)\d+|(?<=issue )\d+"
    r"|(?<![\w.-])[\w.-]+\.(?:md|txt|rst)\b|\b[A-Za-z]++-\w+"
)
_GENERAL = re.compile(r"readme|agents|claude|gemini|changelog|contributing|requirements", re.IGNORECASE)
_SHOWS = {"show", "view", "get"}  # as in: gh issue view 12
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
        self.searches: deque[Source] = deque(maxlen=12)
        self._pointers: set[str] = set()

    def hear(self, message: UserMessage) -> None:
        self._pointers.update(pointer.rstrip(".,") for pointer in _POINTER.findall(message.text[:1500]))
        for each in message.attachments:
            if each.label == "plan" or each.label.endswith(_DOCUMENT):
                self.add_task(message.id, each.label, each.text)

    def read(self, entry_id: int, path: str, text: str) -> None:
        name = posixpath.basename(path)
        if name.endswith(_DOCUMENT) and name in self._pointers and not _GENERAL.match(name):
            self.add_task(entry_id, path, text)

    def ran(self, entry_id: int, steps: list[Step], output: str) -> None:
        if search := next((step for step in steps if _lists_files(step)), None):
            self.searched(entry_id, "".join(search.operands[:1]) * (search.program in ("grep", "rg")), output)
        for step in steps:
            if step.program in ("cat", "sed") and len(steps) <= 2 and len(read_by(step)) == 1:
                self.read(entry_id, read_by(step)[0], output)
            elif step.program != "git" and _SHOWS & set(step.operands[:2]) and self._named_in(step.operands):
                self.add_task(entry_id, " ".join([step.program, *step.operands]), output)
                return

    def fetched(self, entry_id: int, arguments: list[object], output: str) -> None:
        if named := self._named_in([str(value) for value in arguments if isinstance(value, str | int)]):
            self.add_task(entry_id, named, output)

    def add_task(self, entry_id: int, label: str, text: str) -> None:
        self.tasks.pop(label, None)
        if text.strip():
            self.tasks[label] = Source(entry_id, label, first_lines(text, _TEXT))
        if len(self.tasks) > 6:
            del self.tasks[next(iter(self.tasks))]

    def report(self, entry_id: int, task: str, text: str) -> None:
        self.reports.append(Source(entry_id, bounded(task, 400), first_lines(text, _TEXT)))

    def searched(self, entry_id: int, pattern: str, output: str) -> None:
        self.searches.append(Source(entry_id, bounded(pattern, 400), first_lines(output, _TEXT)))

    def _named_in(self, words: list[str]) -> str:
        """A ticket's sub-tasks count as the ticket: abc-12.3 for abc-12."""
        return next((word for word in words if {word, word.rpartition(".")[0]} & self._pointers), "")


def _lists_files(step: Step) -> bool:
    if step.program == "git":
        return bool({"--stat", "--name-only", "--name-status", "ls-files", "grep"} & set(step.arguments))
    return step.program in ("grep", "rg", "find", "fd", "ls") and step.command.joiner != "|"
