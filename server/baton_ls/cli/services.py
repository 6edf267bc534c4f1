"""Commands that serve, or that examine the set-up."""

import logging
import signal
from argparse import Namespace
from pathlib import Path

from baton_ls.cli.output import LogLines, show
from baton_ls.errors import BatonError


def serve(_: Namespace) -> None:
    from baton_ls.lsp.startup import import_protocol_types

    import_protocol_types()
    from baton_ls.lsp.server import serve

    logging.basicConfig(handlers=[LogLines()], format="%(asctime)s %(levelname)s %(message)s")
    serve()


def mcp(_: Namespace) -> None:
    try:
        from baton_ls.mcp.server import serve
    except ModuleNotFoundError as error:
        raise BatonError(f"{error}: install Baton with its mcp extra, as in pip install '.[mcp]'") from error
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an orderly end would wait for one more line of input
    serve(Path.cwd())


def doctor(_: Namespace) -> int:
    import asyncio

    from baton_ls.host.doctor import examine
    from baton_ls.settings import load_settings

    report = asyncio.run(examine(load_settings()))
    show(report.text.rstrip())
    return int(not report.ok)
