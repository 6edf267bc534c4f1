"""Reading a file, a page at a time."""

import asyncio

from pydantic import Field

from baton_ls.agent.output import CHARACTERS_PER_TOKEN, fitting
from baton_ls.agent.tools.base import Job, Tool
from baton_ls.agent.tools.files import after_lines, load, plain, remember
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys


class Read(Tool):
    only_reads = True

    path: str = Field(min_length=1)
    offset: int = Field(default=1, ge=0)
    limit: int = Field(default=0, ge=0)
    column: int = Field(default=1, ge=0)

    async def run(self, job: Job) -> None:
        path = await job.locate(self.path)
        await job.start(path)
        text = (await load(job.bench, path)).text
        if text is None:
            raise BatonError(f"There is no file {self.path}")

        def page() -> str:
            remember(job.bench, path, text)
            # Keys are hidden first, because the end of a page could split one.
            return self._page(hide_keys(plain(text)), job.output.room)

        await job.say(await asyncio.to_thread(page))

    def _page(self, text: str, tokens: int) -> str:
        if not text:
            return "(empty file)"
        total = text.count("\n") + (not text.endswith("\n"))
        first, column = max(self.offset, 1), max(self.column, 1)
        if first > total:
            raise BatonError(f"{self.path} has only {total} lines")
        start = after_lines(text, 0, first - 1)
        line_end = after_lines(text, start, 1)
        end = after_lines(text, start, self.limit) if 0 < self.limit <= total else len(text)
        # Columns count the line as it is shown, which is longer where it has hidden characters.
        reach = start + column + tokens * CHARACTERS_PER_TOKEN  # no page goes past this
        line = visible(text[start : min(line_end, reach)])
        if column > len(line):
            raise BatonError(f"Line {first} of {self.path} has only {len(line)} characters")
        rest = visible(text[line_end : min(end, reach)])
        wanted = line[column - 1 :] + rest
        shown = fitting(wanted, tokens)
        if shown != wanted and "\n" not in shown:
            onward = f"offset {first}, column {column + len(shown)}"
            return f"{shown}\n[Line {first} of {total} is cut. Continue with {onward}.]"
        if shown != wanted:
            shown = shown[: shown.rfind("\n") + 1]
        last = first - 1 + shown.count("\n") + (not shown.endswith("\n"))
        if last < total:
            return f"{shown}[Lines {first}-{last} of {total}. Continue with offset {last + 1}.]"
        return shown
