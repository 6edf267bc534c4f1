"""Commands on whole sessions."""

import json
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.choosing import session_of, target_of
from baton_ls.cli.output import show, tell
from baton_ls.cli.terminal import with_host
from baton_ls.errors import BatonError
from baton_ls.host.deleting import delete_session
from baton_ls.host.documents import open_log
from baton_ls.host.importing import Import
from baton_ls.host.listing import SessionInfo, likeliest, list_sessions
from baton_ls.host.opening import fork_session
from baton_ls.transcripts.export import to_markdown, to_pi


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


def import_log(arguments: Namespace) -> None:
    log = Import(arguments.file, Path.cwd())
    with log.store() as session:
        tell(*log.notices)
        show(session.id)


def export(arguments: Namespace) -> None:
    session = session_of(arguments)
    target = target_of(arguments, session)
    with open_log(session) as log:
        pieces = to_pi(log) if arguments.format == "pi" else to_markdown(log)
        if target:
            target.write(pieces, session)
        else:
            sys.stdout.writelines(pieces)
        tell(*log.notices)


def fork(arguments: Namespace) -> None:
    with fork_session(arguments.session) as session:
        show(session.id)


def delete(arguments: Namespace) -> None:
    tell(with_host(lambda host: delete_session(host, arguments.session)))


COMMANDS: Commands = {
    "sessions": sessions,
    "import": import_log,
    "export": export,
    "fork": fork,
    "delete": delete,
}
