"""Tools on what the editor and the session know: diagnostics, the to-do list and recall."""

import asyncio
from pathlib import Path
from typing import Literal

from pydantic import Field

from baton_ls.agent.output import fitting
from baton_ls.agent.ports import Diagnostic
from baton_ls.agent.sensitive import holds_secrets
from baton_ls.agent.tools.base import Arguments, Invocation, Tool
from baton_ls.brief.masking.entries import masker_for
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.session.entries import Task, entry_text

_SEVERITIES = {"error": 0, "warning": 1, "info": 2}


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


class TodoItem(Arguments):
    text: str = Field(min_length=1)
    status: Literal["pending", "in_progress", "done"]


class Todo(Tool):
    items: list[TodoItem]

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
    entry: str = ""
    offset: int = Field(default=0, ge=0)

    async def run(self, use: Invocation) -> None:
        if not (self.entry or self.query.strip()):
            raise BatonError("Give `query` to search, or `entry` to read one entry in full")
        await use.start()
        await use.say(await asyncio.to_thread(self._page if self.entry else self._search, use))

    def _search(self, use: Invocation) -> str:
        from baton_ls.recall.search import search  # most turns never recall

        return search(use.files.root, self.query, use.turn.session.id).reply

    def _page(self, use: Invocation) -> str:
        from baton_ls.recall.entries import open_entry

        with open_entry(use.files.root, self.entry, use.turn.session.id) as (log, found):
            text = "\n\n".join(map(entry_text, found))
            # This model has seen its own session's secrets, but not those that another agent met.
            is_own = all(use.turn.session.entry(each.id) == each for each in found)
            text = hide_keys(text) if is_own else masker_for(text, log).mask(text)
        page = fitting(text[self.offset :], use.output.room)
        end = self.offset + len(page)
        more = f"\n[{end} of {len(text)} characters. Continue with offset {end}.]" if end < len(text) else ""
        return (
            f"{self.entry} ({'tool result' if found[0].type == 'result' else found[0].type}):\n{page}{more}"
        )
