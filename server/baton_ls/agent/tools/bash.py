"""Running a shell command."""

import asyncio
import shutil

from pydantic import Field

from baton_ls.agent.tools.base import Job, Tool
from baton_ls.errors import BatonError
from baton_ls.keys import keyless_environment
from baton_ls.process import run_process

MAX_TIMEOUT = 3600  # seconds, unless the user's own setting is higher
# Nobody is there to page, edit a message or type a password.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


class Bash(Tool):
    command: str = Field(min_length=1)
    timeout: float = Field(default=0, ge=0)

    async def run(self, job: Job) -> None:
        bench = job.bench
        shell = await asyncio.to_thread(lambda: shutil.which("bash") or shutil.which("sh"))
        if not shell:
            raise BatonError("Commands need bash or sh on PATH")
        await job.start(self.command)
        usual = bench.settings.agent.command_timeout
        timeout = min(self.timeout or usual, max(usual, MAX_TIMEOUT))
        environment = keyless_environment() | _UNATTENDED
        command = [shell, "-c", "--", self.command]
        job.exit_code = await run_process(command, bench.root, environment, timeout, job.output.write)
        if job.exit_code is None:
            raise BatonError(
                f"Timed out after {timeout:g} s, and was ended. Give a longer timeout if it needs one."
            )
        if job.exit_code:
            raise BatonError(f"Exit code {job.exit_code}")
