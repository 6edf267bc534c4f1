"""`baton run`: one turn, with whatever the user types while it runs."""

import asyncio
import base64
import mimetypes
import sys
from argparse import Namespace
from contextlib import nullcontext, suppress
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.documents import summary_of
from baton_ls.cli.output import with_advice
from baton_ls.cli.terminal import Terminal, with_host
from baton_ls.errors import BatonError
from baton_ls.host.chat import slash
from baton_ls.host.chat.attachments import MAX_IMAGE_BYTES, Attached, Extras
from baton_ls.host.chat.meter import meter
from baton_ls.host.events import TurnEnded
from baton_ls.host.handoff.handoffs import Outcome
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions.opening import new_session, open_session
from baton_ls.host.turn import agents
from baton_ls.session.entries import Queued

_EXIT_STATUS = {"refusal": 3, "limit": 4}


def run(arguments: Namespace) -> int:
    text = sys.stdin.read() if arguments.prompt == ["-"] else " ".join(arguments.prompt)
    extras, terminal = _extras(arguments.attach), Terminal()

    async def work(host: Host) -> int:
        live = await (open_session(host, arguments.session) if arguments.session else new_session(host))
        if arguments.agent:
            await agents.change(live, arguments.agent)
        if arguments.model:
            await agents.set_model(live, arguments.model)
        return await _Run(live, terminal).until_done(text, extras)

    return with_host(work, terminal)


class _Run:
    def __init__(self, live: LiveSession, terminal: Terminal) -> None:
        self._live, self._terminal = live, terminal
        self._status = 0
        self._in_turn = False
        self._taken_back: list[int] = []  # their attachments go with the next message
        # Lines to send, or None to take one back. An empty line only wakes the loop.
        self._input: asyncio.Queue[str | None] = asyncio.Queue()
        terminal.on_turn_end = self._turn_ended
        terminal.console.on_line = self._input.put_nowait
        terminal.console.on_up = lambda: self._input.put_nowait(None)

    async def until_done(self, text: str, extras: Extras) -> int:
        """Returns the exit status."""
        console = self._terminal.console
        await self._send(text, extras)
        try:
            with console.listening() if self._in_turn else nullcontext():
                # A line that is half typed is waited for, or the shell would get the rest of it.
                while self._in_turn or console.typed or not self._input.empty():
                    # Storing a prompt ignores a Ctrl-C, which must still stop the turn.
                    if (task := asyncio.current_task()) and task.cancelling():
                        asyncio.get_running_loop().call_soon(task.cancel)
                    await self._take(await self._input.get())
        finally:
            self._live.stop()  # or a message that is still waiting would run when the session is next opened
            await self._live.aclose()
            if self._live.session.context.last_id:  # an empty session is not kept
                now = meter(self._live)
                parts = [f"session {self._live.id}", now.label, now.spent]
                with suppress(OSError):
                    self._terminal.tell(" · ".join(filter(None, parts)), "dim")
        return self._status

    async def _take(self, line: str | None) -> None:
        try:
            if line:
                rewords, self._taken_back = self._taken_back, []
                await self._send(line, Extras(rewords=rewords), typed=True)
            elif line is None and self._live.turns.waiting:
                queued = await self._live.turns.withdraw(self._live.turns.waiting[-1].id)
                self._taken_back = [queued.id]
                self._terminal.console.set_typed(queued.text)
            elif not self._terminal.console.typed:
                self._taken_back = []
        except BatonError as error:
            self._terminal.tell(with_advice(str(error), error.remedy), "red")

    async def _send(self, text: str, extras: Extras, *, typed: bool = False) -> None:
        terminal = self._terminal
        match await slash.send(self._live, text, extras):
            case Queued() as queued:
                self._in_turn = True
                if typed:
                    terminal.typed_ids.add(queued.id)
                images = [f"image {number}" for number in range(1, len(queued.images) + 1)]
                if attached := [*(each.label for each in queued.attachments), *images]:
                    terminal.tell(f"Attached: {', '.join(attached)}", "dim")
            case slash.Started():
                self._in_turn = True
            case slash.Choice(message=message):
                terminal.tell(message)
            case Outcome() as outcome:
                terminal.console.reply(outcome.text)
                for line in (*outcome.notices, summary_of(outcome, outcome.document)):
                    terminal.tell(line)
                self._status = 130 if outcome.status == "cancelled" else self._status

    def _turn_ended(self, ended: TurnEnded) -> None:
        self._status = self._status or _EXIT_STATUS.get(ended.end.reason, int(ended.end.failed))
        self._settling = asyncio.ensure_future(self._live.turns.settled())
        self._settling.add_done_callback(self._settled)

    def _settled(self, _: object) -> None:
        self._in_turn = False
        self._input.put_nowait("")


def _extras(paths: list[Path]) -> Extras:
    files, images = [], []
    for path in paths:
        kind = mimetypes.guess_type(path.name)[0] or ""
        if path.suffix.lower() == ".webp" or (kind.startswith("image/") and "svg" not in kind):
            with path.open("rb") as file:
                images.append(base64.b64encode(file.read(MAX_IMAGE_BYTES + 1)).decode())
        else:
            files.append(Attached(str(path.absolute())))
    return Extras(files, images)


COMMANDS: Commands = {"run": run}
