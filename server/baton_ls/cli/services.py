"""Commands that serve, or that examine the set-up. Each needs libraries that the others do not."""

import asyncio
import logging
from argparse import Namespace
from contextlib import suppress

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import ask, show, tell
from baton_ls.errors import BatonError


def serve(_: Namespace) -> None:
    from baton_ls.lsp.server import serve

    _log_to_standard_error()
    serve()


def acp(arguments: Namespace) -> int:
    if arguments.login:
        return _log_in()
    from baton_ls.acp.server import serve

    _log_to_standard_error()
    serve()
    return 0


def _log_in() -> int:
    """Runs an agent's own login, since Baton has none."""
    import subprocess

    from baton_ls.agent.hosted.catalog import agent_programs
    from baton_ls.programs import find_program
    from baton_ls.settings import load_settings

    programs = agent_programs(load_settings()).values()
    found = [(each, path) for each in programs if each.login and (path := find_program(each.login[0]))]
    if not found:
        raise BatonError("No agent is installed that one logs in to", remedy="set_up_model")
    offered = {str(number): each for number, each in enumerate(found, 1)}
    tell(*(f"{key}  {program.title}" for key, (program, _) in offered.items()))
    if not (chosen := offered.get(ask("Log in to: ") or "")):
        raise BatonError("No agent was chosen")
    return subprocess.run([chosen[1], *chosen[0].login[1:]], check=False).returncode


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
