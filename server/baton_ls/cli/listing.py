"""`baton sessions`."""

import json
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import show, tell
from baton_ls.errors import BatonError
from baton_ls.recall.info import SessionInfo
from baton_ls.recall.listing import likeliest, list_sessions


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
    if session.is_earlier:
        return f"{'*' if session.current else ' '} earlier: {session.detail}"
    return f"{'*' if session.current else '-'} {session.title}\n  {session.detail}"


COMMANDS: Commands = {"sessions": sessions}
