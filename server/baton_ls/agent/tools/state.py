"""Tools on what the editor and the session know: diagnostics, the to-do list and recall."""

import asyncio
from pathlib import Path
from typing import Literal

from pydantic import Field

from baton_ls.agent.output import fitting
from baton_ls.agent.ports import Diagnostic
from baton_ls.agent.sensitive import holds_secrets
from baton_ls.agent.tools.base import Arguments, Invocation, Tool
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.session.entries import AssistantMessage, Entry, Task, entry_text
from baton_ls.session.recall import recall
from baton_ls.thread.thread import Thread

_SEVERITIES = {"error": 0, "warning": 1, "info": 2}
_HITS = 8
_FOUND = "Best matches first; read one in full with `entry`."


class Diagnostics(Tool):
    only_reads = True

    path: str = ""

    async def run(self, use: Invocation) -> None:
        path = await use.start_reading(self.path)
        # The editor may know the file under another name, so all are asked for and compared by real path.
        everything = await use.turn.editor.diagnostics(None)
        if everything is None:
            raise BatonError("No editor is attached: run the project's linter or type checker instead")
        lines = await asyncio.to_thread(_diagnostic_lines, everything, path, use.files.root)
        await use.say(
            "\n".join(lines) or "No problems reported. An editor may check only the files it has open."
        )


def _diagnostic_lines(diagnostics: list[Diagnostic], under: Path, root: Path) -> list[str]:
    lines = []
    for each in sorted(
        diagnostics, key=lambda each: (_SEVERITIES.get(each.severity, 3), each.path, each.line)
    ):
        if (path := each.path.resolve()).is_relative_to(under) and (path == under or not holds_secrets(path)):
            name = path.relative_to(root) if path.is_relative_to(root) else path
            source = f" ({each.source})" if each.source else ""
            lines.append(f"{name}:{each.line}: {each.severity}: {each.message}{source}")
    return lines


class Item(Arguments):
    text: str = Field(min_length=1)
    status: Literal["pending", "in_progress", "done"]


class Todo(Tool):
    items: list[Item]

    async def run(self, use: Invocation) -> None:
        """The call in the log is the list's only record, so it lasts as long as the session does."""
        await use.start()
        tasks = [Task(str(index), item.text, item.status) for index, item in enumerate(self.items, 1)]
        use.turn.listener.plan(tasks)
        marks = {"pending": "[ ]", "in_progress": "[~]", "done": "[x]"}
        await use.say(
            "\n".join(f"{marks[item.status]} {item.text}" for item in self.items) or "The list is empty."
        )


class Recall(Tool):
    only_reads = True

    query: str = ""
    entry: str = Field(default="", pattern=r"^([eE]?[0-9]{1,15})?$")
    offset: int = Field(default=0, ge=0)

    async def run(self, use: Invocation) -> None:
        if not (self.entry or self.query.strip()):
            raise BatonError("Give `query` to search, or `entry` to read one entry in full")
        await use.start()
        await use.say(await asyncio.to_thread(self._page if self.entry else self._search, use))

    def _search(self, use: Invocation) -> str:
        # Searches hold the words searched for, this one included, and would push out what was meant.
        (thread := Thread(use.turn.session)).history()
        hits = [hit for hit in recall(thread.by_id(), self.query, _HITS * 3) if not _is_search(hit.entry)]
        lines = [f"{_label(hit.entry)}: {hit.snippet}" for hit in hits[:_HITS]]
        opening = _FOUND if hits else "Nothing found. Try fewer or other words."
        return "\n".join([opening, *lines, *thread.notices])

    def _page(self, use: Invocation) -> str:
        found = [entry for _, entry in Thread(use.turn.session).find(int(self.entry.lstrip("eE")))]
        if not found:
            raise BatonError(f"There is no entry {self.entry}")
        text = hide_keys("\n\n".join(map(entry_text, found)))
        page = fitting(text[self.offset :], use.output.room)
        end = self.offset + len(page)
        more = f"\n[{end} of {len(text)} characters. Continue with offset {end}.]" if end < len(text) else ""
        return f"{_label(found[0])}:\n{page}{more}"


def _is_search(entry: Entry) -> bool:
    if isinstance(entry, AssistantMessage):
        return not entry.text and {call.name for call in entry.calls} == {"recall"}
    return entry_text(entry).startswith(_FOUND)


def _label(entry: Entry) -> str:
    return f"e{entry.id} ({'tool result' if entry.type == 'result' else entry.type})"
