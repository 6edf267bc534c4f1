"""Commands that change one session: its compactions, pins, history and approvals."""

from argparse import Namespace
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from baton_ls.brief.masking import mask
from baton_ls.cli import output
from baton_ls.cli.arguments import Commands
from baton_ls.cli.terminal import with_host
from baton_ls.errors import BatonError
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions import control
from baton_ls.host.sessions.opening import open_session
from baton_ls.host.turn import rewind
from baton_ls.session.stored import Session

_T = TypeVar("_T")


def undo(arguments: Namespace) -> None:
    output.show(_writing(arguments, lambda live: control.undo(live, arguments.entry)))


def pin(arguments: Namespace) -> None:
    output.show(f"e{_writing(arguments, lambda live: control.pin(live, arguments.text)).id}")


def unpin(arguments: Namespace) -> None:
    _writing(arguments, lambda live: control.unpin(live, arguments.entry))


def go_back(arguments: Namespace) -> int:
    if arguments.undo and (arguments.entry or arguments.files or arguments.conversation):
        raise BatonError("--undo takes back the whole of the newest rewind, so it goes with no other choice")

    async def work(live: LiveSession) -> int:
        files, conversation = not arguments.conversation, not arguments.files
        choice = rewind.RewindChoice(
            arguments.entry or 0, files, conversation, arguments.undo, arguments.overwrite
        )
        if arguments.dry_run:
            output.show((await rewind.preview(live, choice)).text)
            return 0
        shown = ""
        if output.can_ask() and not arguments.yes:
            plan = await rewind.preview(live, choice)
            output.tell(plan.text)
            if not await _agrees("Go ahead?"):
                output.tell("Nothing was changed")
                return 1
            shown = plan.digest
            if not choice.overwrite and any(each.conflict for each in plan.changes):
                choice = replace(
                    choice, overwrite=await _agrees("Overwrite the files that would be kept, too?")
                )
        output.show((await rewind.apply(live, choice, shown)).text)
        output.tell(f"To take this back: baton rewind {live.id} --undo")
        return 0

    return _writing(arguments, work)


async def _agrees(question: str) -> bool:
    return (await output.ask_in_thread(f"{question} [y/N]\n> ") or "").lower() in ("y", "yes")


def grants(arguments: Namespace) -> None:
    with Session(arguments.session, write=False) as session:
        found = control.grants(session)
    for entry_id, label in found:
        output.show(f"e{entry_id}  {mask(label)}")
    output.tell(f"`baton revoke {arguments.session} ENTRY` ends one" if found else "No approval is in force")


def revoke(arguments: Namespace) -> None:
    output.tell(_writing(arguments, lambda live: control.revoke(live, arguments.entry)))


def _writing(arguments: Namespace, work: Callable[[LiveSession], Awaitable[_T]]) -> _T:
    async def run(host: Host) -> _T:
        return await work(await open_session(host, arguments.session))

    return with_host(run)


COMMANDS: Commands = {
    "undo": undo,
    "pin": pin,
    "unpin": unpin,
    "rewind": go_back,
    "grants": grants,
    "revoke": revoke,
}
