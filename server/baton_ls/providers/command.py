"""A summariser that is a program: the prompt on its standard input, the reply on its standard output."""

import asyncio
import io
import os
import tempfile
from pathlib import Path

from baton_ls.keys import keyless_environment
from baton_ls.process import run_process
from baton_ls.programs import find_program
from baton_ls.providers.base import Limits, OnDelta, Request
from baton_ls.providers.errors import ContextOverflowError, ProviderError, SetupError
from baton_ls.providers.failures import is_overflow
from baton_ls.providers.history import portable
from baton_ls.providers.limits import ServerLimits, limits_of
from baton_ls.providers.quirks import VENDORS
from baton_ls.session.entries import AssistantMessage, Message, Native, Text, ToolResult, entry_text
from baton_ls.settings import ModelSettings
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags, one_line, strip_escapes

TIMEOUT_SECONDS = 600
MAX_OUTPUT_MIB = 16
# Even with its tools off, `claude` attaches any file that the prompt mentions as @path.
_SWITCHES = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}


class CommandModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._program = Path(settings.command[0]).name
        self.origin = f"command {self._program} {settings.name}".rstrip()

    def known_limits(self) -> Limits:
        return limits_of(self.settings, ServerLimits(), ServerLimits())

    async def limits(self) -> Limits:
        return self.known_limits()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> AssistantMessage:
        if request.tools and request.tool_choice == "auto":
            raise ProviderError(
                "A command cannot call tools: move it to [summaryModel], and give [model] an API"
            )
        prompt = await asyncio.to_thread(_prompt, request)
        # An empty folder, so that the program reads no project's rules, hooks or files.
        with tempfile.TemporaryDirectory(prefix="baton-", ignore_cleanup_errors=True) as folder:
            text = await self._run(prompt.encode(errors="replace"), Path(folder))
        if on_delta and text:
            on_delta("text", text)
        name = self.settings.name or self._program
        return AssistantMessage(
            parts=[Text(text)] if text else [], model=name, origin=self.origin, epoch=request.epoch
        )

    async def compact(self, request: Request) -> tuple[Native, str] | None:
        return None

    async def aclose(self) -> None:
        pass

    async def _run(self, prompt: bytes, folder: Path) -> str:
        command = [await asyncio.to_thread(self._executable), *self.settings.command[1:]]
        output, errors = _Output(self._program), _Output(self._program)
        status = await run_process(
            command,
            folder,
            self._environment(),
            TIMEOUT_SECONDS,
            output.add,
            write_errors=errors.add,
            given=prompt,
            keep_jobs=False,
        )
        if status is None:
            raise ProviderError(
                f"{self._program} gave no reply in {TIMEOUT_SECONDS} s. It may be waiting for a login"
            )
        reply, log = (kept.getvalue().removeprefix("\ufeff").strip() for kept in (output, errors))
        if status == 0:
            return strip_escapes(reply)
        # `claude` reports a failure on standard output, and `codex` at the end of a long log.
        said = one_line(" ".join(text.rpartition("\n")[2] for text in (log, reply)), 400)
        kind = ContextOverflowError if is_overflow(said) else ProviderError
        raise kind(f"{self._program} exited with status {status}: {said or 'no message'}")

    def _executable(self) -> str:
        given = Path(self.settings.command[0]).expanduser()
        # A relative path would be looked up in the workspace, which may be anyone's.
        found = find_program(str(given)) if given.is_absolute() or len(given.parts) == 1 else None
        if not found:
            raise SetupError(
                f"Cannot find the program {given}. Install it, or give its full path first in `command`, "
                "with each argument as a string of its own"
            )
        return found

    def _environment(self) -> dict[str, str]:
        """Returns an environment with no keys, since `claude` would bill a key and not the subscription."""
        # A gateway's key stays with its address, or the program would send its own login to the gateway.
        gateways = [each for each in VENDORS if os.environ.get(each.url_variable)]
        names = [name for each in gateways for name in (each.key_variable, each.token_variable)]
        kept = {name: os.environ[name] for name in names if name in os.environ}
        return keyless_environment(keep=self.settings.api_key_env) | kept | _SWITCHES


class _Output(io.StringIO):
    def __init__(self, program: str) -> None:
        super().__init__()
        self._program = program

    def add(self, text: str) -> None:
        if self.tell() + len(text) > MAX_OUTPUT_MIB * 2**20:
            raise ProviderError(f"{self._program} wrote more than {MAX_OUTPUT_MIB} MiB. Check `command`")
        self.write(text)


def _prompt(request: Request) -> str:
    """Returns the request as one text. Its last message is the task, and stays as it is."""
    *earlier, task = portable(request.messages, is_own=lambda reply: False)
    turns = [(_tag(message), escape_tags(entry_text(message))) for message in earlier]
    return render_prompt("provider-command", system=request.system, turns=turns, task=entry_text(task))


def _tag(message: Message) -> str:
    return "tool-result" if isinstance(message, ToolResult) else message.type
