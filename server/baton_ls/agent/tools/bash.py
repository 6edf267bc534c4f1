"""Running a shell command."""

import asyncio

from pydantic import Field

from baton_ls.agent.approvals import RunCommand
from baton_ls.agent.tools.base import Invocation, Tool
from baton_ls.errors import BatonError
from baton_ls.keys import keyless_environment
from baton_ls.process import run_process
from baton_ls.programs import find_shell

MAX_TIMEOUT = 3600  # seconds, unless the user's own setting is higher
# Nobody is there to page, edit a message or type a password.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "CDPATH": "",  # or `cd src` could lead out of the workspace
    "PYTHONUNBUFFERED": "1",  # or its output would show only at the end
}
# The command comes on standard input. As an argument, Git Bash would cut it at 8 kB and Linux refuse 128 kB.
_RUN_INPUT = 'eval " $(cat)" </dev/null'
_REFRESH = 0.1  # seconds between updates of the output on screen


class Bash(Tool):
    command: str = Field(min_length=1)
    timeout: float = Field(default=0, ge=0)

    async def run(self, use: Invocation) -> None:
        if "\0" in self.command:
            raise BatonError("A command cannot hold a NUL character: write it as an escape")
        if not (shell := await asyncio.to_thread(find_shell)):
            raise BatonError("Commands need bash or sh on PATH, or Git for Windows")
        await use.start(RunCommand(self.command))
        usual = use.turn.settings.agent.command_timeout
        timeout = min(self.timeout or usual, max(usual, MAX_TIMEOUT))
        showing = asyncio.create_task(_show_output(use))
        try:
            use.result.exit_code = code = await run_process(
                [shell, "-c", _RUN_INPUT],
                use.files.root,
                keyless_environment() | _UNATTENDED,
                timeout,
                use.output.write,
                given=self.command.encode(errors="replace"),
            )
        finally:
            showing.cancel()
        if code is None:
            raise BatonError(
                f"Timed out after {timeout:g} s, and was ended. Give a longer timeout if it needs one."
            )
        if code:
            raise BatonError(f"Exit code {code}")


async def _show_output(use: Invocation) -> None:
    while True:
        await asyncio.sleep(_REFRESH)
        if text := await asyncio.to_thread(use.output.take_new):
            use.turn.listener.output(use.call.id, text)
