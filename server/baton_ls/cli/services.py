"""Commands that serve, or that examine the set-up. Each needs libraries that the others do not."""

import asyncio
import logging
import signal
from argparse import Namespace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import LogLines, show


def serve(_: Namespace) -> None:
    from baton_ls.lsp.server import serve

    logging.basicConfig(handlers=[LogLines()], format="%(asctime)s %(levelname)s %(message)s")
    serve()


def mcp(_: Namespace) -> None:
    from baton_ls.mcp.server import serve

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an orderly end would wait for one more line of input
    serve(Path.cwd())


def acp(_: Namespace) -> None:
    from baton_ls.acp.server import serve

    logging.basicConfig(handlers=[LogLines()], format="%(asctime)s %(levelname)s %(message)s")
    serve()


def doctor(_: Namespace) -> int:
    from baton_ls.host.doctor import examine
    from baton_ls.settings import load_settings

    report = asyncio.run(examine(load_settings()))
    show(report.text.rstrip())
    return int(not report.ok)


COMMANDS: Commands = {"serve": serve, "mcp": mcp, "acp": acp, "doctor": doctor}
