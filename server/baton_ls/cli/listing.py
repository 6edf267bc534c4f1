"""`baton sessions`."""

import json
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import show, tell
from baton_ls.errors import BatonError
from baton_ls.host.sessions.listing import SessionInfo, likeliest, list_sessions


def sessions(arguments: Namespace) -> None:
    found = list_sessions(Path.cwd())
    with suppress(BatonError):  # none of them would be taken
        default = likeliest(Path.cwd(), found)[0]
        found = [replace(each, current=each is default) for each in found]
    if arguments.json:
        show(json.dumps([each.as_json() for each in found], indent=2))
    elif found:
        show("\n".join(_listed(each) for each in found))
    else:
        tell(f"No session of any agent was found for {Path.cwd()}")


def _listed(session: SessionInfo) -> str:
    """A Baton session's id is in its detail. Another agent's is named by its path."""
    path = [session.session] if session.session != session.id else []
    return "\n  ".join([f"{'*' if session.current else '-'} {session.title}", session.detail, *path])


COMMANDS: Commands = {"sessions": sessions}
