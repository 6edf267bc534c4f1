"""Commands on whole sessions."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import show, tell
from baton_ls.cli.terminal import with_host
from baton_ls.errors import BatonError
from baton_ls.host.deleting import delete_session
from baton_ls.host.documents import open_log
from baton_ls.host.importing import import_session
from baton_ls.host.listing import list_sessions, newest_session
from baton_ls.host.opening import fork_session
from baton_ls.transcripts.export import to_markdown, to_pi


def sessions(arguments: Namespace) -> None:
    found = list_sessions(Path.cwd())
    if arguments.json:
        show(json.dumps([asdict(each) for each in found], indent=2))
    elif found:
        width = max(len(each.detail) for each in found)
        show(
            "\n".join(f"{each.detail:{width}}  {each.title}\n{'':{width}}  {each.session}" for each in found)
        )
    else:
        tell(f"No session of any agent was found for {Path.cwd()}")


def import_log(arguments: Namespace) -> None:
    session, notices = import_session(arguments.file, Path.cwd())
    with session:
        tell(*notices)
        show(session.id)


def export(arguments: Namespace) -> None:
    session, output = arguments.session or newest_session(Path.cwd()), arguments.output
    if output and output.resolve() == Path(session).resolve():
        raise BatonError(f"{output} is the session's own log: choose another file")
    with open_log(session) as log:
        pieces = to_pi(log) if arguments.format == "pi" else to_markdown(log)
        if output:
            with output.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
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
