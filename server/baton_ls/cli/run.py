"""One agent turn in a terminal."""

import asyncio
import sys
from argparse import Namespace

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import tell
from baton_ls.cli.terminal import Terminal, with_host
from baton_ls.host import control, slash
from baton_ls.host.handoffs import Outcome
from baton_ls.host.host import Host
from baton_ls.host.meter import meter
from baton_ls.host.opening import new_session, open_session


def run(arguments: Namespace) -> int:
    text = sys.stdin.read() if arguments.prompt == ["-"] else " ".join(arguments.prompt)

    async def turn(host: Host) -> None:
        live = await (open_session(host, arguments.session) if arguments.session else new_session(host))
        if arguments.model:
            await control.set_model(live, arguments.model)
        sent = await slash.send(live, text)
        # Ctrl-C, while the prompt was being stored.
        if (task := asyncio.current_task()) and task.cancelling():
            asyncio.get_running_loop().call_soon(task.cancel)
        try:
            if isinstance(sent, Outcome):
                tell(*sent.notices, f"{sent.message}: {sent.document}" if sent.document else sent.message)
            elif isinstance(sent, slash.Choice):
                tell(sent.message)
            else:
                await terminal.turns_ended.wait()
        finally:
            now = meter(live)
            tell(" · ".join(filter(None, [f"session {live.id}", now.label, now.spent])))

    terminal = Terminal()
    with_host(turn, terminal)
    return int(terminal.failed)


COMMANDS: Commands = {"run": run}
