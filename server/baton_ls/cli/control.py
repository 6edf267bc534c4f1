"""Commands on what one session's context holds."""

import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeVar

from baton_ls.brief.masking import mask
from baton_ls.cli import output
from baton_ls.cli.arguments import Commands
from baton_ls.cli.terminal import with_host
from baton_ls.errors import BatonError
from baton_ls.host import control
from baton_ls.host.documents import open_log
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.opening import open_session
from baton_ls.host.sources import entry_markdown
from baton_ls.session.stored import Session
from baton_ls.text import one_line

_T = TypeVar("_T")


def compactions(arguments: Namespace) -> None:
    with Session(arguments.session, write=False) as session:
        for listed in control.compactions(session):
            done = listed.compaction
            when = time.strftime("%Y-%m-%d %H:%M  ", time.localtime(done.time)) if done.time else ""
            output.show(
                f"e{done.id}  {when}{listed.label}\n    {one_line(mask(done.short_summary), 400)}".rstrip()
            )


def diff(arguments: Namespace) -> None:
    with Session(arguments.session, write=False) as session:
        output.show(mask(control.difference(session, arguments.entry, arguments.against)), end="")


def undo(arguments: Namespace) -> None:
    output.show(_writing(arguments, lambda live: control.undo(live, arguments.entry)))


def pin(arguments: Namespace) -> None:
    output.show(f"e{_writing(arguments, lambda live: control.pin(live, arguments.text)).id}")


def pins(arguments: Namespace) -> None:
    with Session(arguments.session, write=False) as session:
        for each in session.context.pins:
            output.show(f"e{each.id}  {each.text}")


def unpin(arguments: Namespace) -> None:
    _writing(arguments, lambda live: control.unpin(live, arguments.entry))


def recall(arguments: Namespace) -> None:
    with open_log(arguments.session) as log:
        found = control.search(log, " ".join(arguments.query))
        output.tell(*log.notices)
    for each in found:
        output.show(f"{each.label}\n    {each.snippet}")
    output.tell(f"`baton show {arguments.session} ENTRY` prints one in full" if found else "Nothing matches")


def show(arguments: Namespace) -> None:
    with open_log(arguments.session) as log:
        if not (entry := log.entry(arguments.entry)):
            output.tell(*log.notices)
            raise BatonError(f"The session has no entry e{arguments.entry}")
        output.show(entry_markdown(log, entry), end="")


def _writing(arguments: Namespace, work: Callable[[LiveSession], Awaitable[_T]]) -> _T:
    async def run(host: Host) -> _T:
        return await work(await open_session(host, arguments.session))

    return with_host(run)


COMMANDS: Commands = {
    "compactions": compactions,
    "diff": diff,
    "undo": undo,
    "pin": pin,
    "pins": pins,
    "unpin": unpin,
    "recall": recall,
    "show": show,
}
