"""Finding files and lines. The work is done in a process, because only that can stop a runaway pattern."""

import asyncio
import sys
from pathlib import Path

from pydantic import Field

from baton_ls.agent.tools.base import Invocation, Tool
from baton_ls.errors import BatonError
from baton_ls.keys import keyless_environment
from baton_ls.process import run_process

SEARCH_TIMEOUT = 20  # seconds
_PACKAGES = Path(__file__).parents[3]  # the folder that holds baton_ls


class Grep(Tool):
    only_reads = True

    pattern: str = Field(min_length=1)
    path: str = ""
    glob: str = ""

    async def run(self, use: Invocation) -> None:
        await _search(use, self.path, self.glob, self.pattern)


class Find(Tool):
    only_reads = True

    pattern: str
    path: str = ""

    async def run(self, use: Invocation) -> None:
        await _search(use, self.path, self.pattern)


async def _search(use: Invocation, where: str, glob: str, *pattern: str) -> None:
    path = await use.start_reading(where)
    if not await asyncio.to_thread(lambda: path.is_file() or path.is_dir()):
        raise BatonError(f"There is no file or folder {where}")
    # It starts outside the workspace, so that no PYTHONPATH makes it import the repository's code.
    command = [
        sys.executable,
        "-m",
        "baton_ls.agent.searcher",
        str(use.files.root),
        str(path),
        glob,
        *pattern,
    ]
    code = await run_process(command, _PACKAGES, keyless_environment(), SEARCH_TIMEOUT, use.output.write)
    if code is None:
        raise BatonError(
            f"The search was ended after {SEARCH_TIMEOUT} s: use a simpler pattern or a narrower path"
        )
    if code:
        raise BatonError("The search failed.")
