"""`baton run`: one turn, with whatever the user types while it runs, or with no prompt a chat."""

import asyncio
import base64
import mimetypes
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.documents import summary_of
from baton_ls.cli.output import can_chat, tell, with_advice
from baton_ls.cli.terminal import Terminal, with_host
from baton_ls.errors import BatonError
from baton_ls.host.chat import slash
from baton_ls.host.chat.attachments import MAX_IMAGE_BYTES, Attached, Extras
from baton_ls.host.chat.meter import meter
from baton_ls.host.chat.view import labels
from baton_ls.host.events import TurnEnded
from baton_ls.host.handoff.handoffs import ActionResult
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions.opening import load, new_session, open_session
from baton_ls.host.turn import agents
from baton_ls.recall.listing import likeliest
from baton_ls.session.entries import Queued

_EXIT_STATUS = {"refusal": 3, "limit": 4}
_MISUSED, _INTERRUPTED = 2, 130


def run(arguments: Namespace) -> int:
    text = sys.stdin.read() if arguments.prompt == ["-"] else " ".join(arguments.prompt)
    extras, terminal = _extras(arguments.attach), Terminal()
    terminal.is_chat = not (arguments.prompt or arguments.attach)
    if terminal.is_chat and not can_chat():
        tell("baton: Give a prompt, or run this in a terminal to chat")
        return _MISUSED

    async def work(host: Host) -> int:
        live = await _session(host, arguments, terminal)
        if arguments.agent:
            await agents.change(live, arguments.agent)
        if arguments.model:
            await agents.set_model(live, arguments.model)
        if terminal.is_chat:
            await asyncio.to_thread(agents.require_runner, live)
            terminal.tell("/ lists the commands, @ attaches a file, and Ctrl-D leaves", "dim")
            if live.turns.unfinished:
                terminal.emit(live, TurnEnded(live.turns.unfinished))
        elif await _send(live, terminal, text, extras):
            return _INTERRUPTED
        try:
            return await _attend(live, terminal)
        finally:
            if live.turns.is_running:
                live.stop()
            await live.aclose()
            _sign_off(live, terminal)

    return with_host(work, terminal)


async def _session(host: Host, arguments: Namespace, terminal: Terminal) -> LiveSession:
    if not arguments.resume:
        return await (open_session(host, arguments.session) if arguments.session else new_session(host))
    meant, *_ = await asyncio.to_thread(likeliest, host.workspace)
    terminal.tell(f"Going on in {meant.label}", "dim")
    live, notices = await load(host, meant.session)
    for notice in notices:
        terminal.emit(live, notice)
    return live


async def _attend(live: LiveSession, terminal: Terminal) -> int:
    """Waits until the work or the chat is over, and returns the exit status."""

    async def send(line: str, extras: Extras) -> None:
        try:
            await _send(live, terminal, line, extras)
        except BatonError as error:
            terminal.tell(with_advice(str(error), error.remedy), "red")

    if (task := asyncio.current_task()) and task.cancelling():  # storing the prompt has ignored a Ctrl-C
        raise asyncio.CancelledError
    if can_chat() and (terminal.is_chat or not live.turns.is_settled):
        from baton_ls.cli.keyboard import Keyboard  # slow to import

        was_interrupted = await Keyboard(live, terminal).run(send)
        if was_interrupted or terminal.is_chat:
            return 0 if terminal.is_chat else _INTERRUPTED
    await live.turns.settled()
    end = terminal.last_end
    return _EXIT_STATUS.get(end.reason, int(end.failed)) if end else 0


async def _send(live: LiveSession, terminal: Terminal, text: str, extras: Extras) -> bool:
    """Returns whether the user cancelled it."""
    match await slash.send(live, text, extras):
        case Queued() as queued if attached := labels(queued):
            terminal.tell(f"Attached: {', '.join(attached)}", "dim")
        case slash.Choice(message=message):
            terminal.tell(message)
        case ActionResult() as outcome:
            terminal.reply(outcome.text)
            for line in (*outcome.notices, summary_of(outcome, outcome.document)):
                terminal.tell(line)
            return outcome.status == "cancelled"
    return False


def _sign_off(live: LiveSession, terminal: Terminal) -> None:
    if live.session.context.last_id:  # an empty session is not kept
        now = meter(live)
        with suppress(OSError):
            for queued in live.turns.waiting:
                terminal.tell(f"Still waiting: {queued.text}", "yellow")
            terminal.tell(" · ".join(filter(None, [f"session {live.id}", now["label"], now["spent"]])), "dim")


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
