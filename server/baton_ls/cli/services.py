"""Commands that serve, or that examine the set-up. Each needs libraries that the others do not."""

import asyncio
import logging
from argparse import Namespace
from contextlib import suppress

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import show, tell


def serve(_: Namespace) -> None:
    from baton_ls.lsp.server import serve

    _log_to_standard_error()
    serve()


def acp(_: Namespace) -> None:
    from baton_ls.acp.server import serve

    _log_to_standard_error()
    serve()


def doctor(_: Namespace) -> int:
    from baton_ls.host.setup.doctor import examine
    from baton_ls.settings import load_settings

    report = asyncio.run(examine(load_settings()))
    show(report.text.rstrip())
    return int(not report.ok)


def _log_to_standard_error() -> None:
    logging.basicConfig(handlers=[_MaskedLines()], format="%(asctime)s %(levelname)s %(message)s")


class _MaskedLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # nobody is left to read it
            tell(self.format(record))


COMMANDS: Commands = {"serve": serve, "acp": acp, "doctor": doctor}
