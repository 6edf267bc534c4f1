"""Commands on whole sessions."""

import sys
from argparse import Namespace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.choosing import session_of, target_of
from baton_ls.cli.output import show, tell
from baton_ls.cli.terminal import with_host
from baton_ls.host.sessions.deleting import delete_session
from baton_ls.host.sessions.importing import Import
from baton_ls.host.sessions.opening import fork_session
from baton_ls.thread.thread import open_thread
from baton_ls.transcripts.export import to_markdown, to_pi


def import_log(arguments: Namespace) -> None:
    log = Import(arguments.file, Path.cwd())
    with log.store() as session:
        tell(*log.notices)
        show(session.id)


def export(arguments: Namespace) -> None:
    session = session_of(arguments)
    target = target_of(arguments, session)
    with open_thread(session) as thread:
        log = thread.whole()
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
    "import": import_log,
    "export": export,
    "fork": fork,
    "delete": delete,
}
