"""`baton mcp`. It stands apart from the other services, because Codex gives it one second to start."""

import signal
from argparse import Namespace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.mcp.server import serve


def mcp(arguments: Namespace) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an orderly end would wait for one more line of input
    serve(Path.cwd(), arguments.session)


COMMANDS: Commands = {"mcp": mcp}
