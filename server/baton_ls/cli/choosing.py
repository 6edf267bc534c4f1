"""The session and the file that a command line means."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from baton_ls.cli.output import ask, can_ask, tell
from baton_ls.errors import BatonError
from baton_ls.host.documents.targets import OccupiedError, Target
from baton_ls.recall.info import SessionInfo
from baton_ls.recall.listing import likeliest, list_sessions

_OFFERED = 9


def session_of(arguments: Namespace) -> str:
    """Returns the session that was named, or else the likeliest. It asks when that is unclear."""
    if named := str(arguments.session):
        return named
    found = list_sessions(Path.cwd())
    offered = likeliest(Path.cwd(), found)[:_OFFERED]
    asks = len(offered) > 1 and can_ask()
    chosen = _pick(offered) if asks else offered[0]
    with suppress(BrokenPipeError):  # the result may still have a reader
        tell(f"Session: {chosen.label}")
        if found[0] not in offered:
            tell(f"Newer, but passed over: {found[0].label}")
        if len(offered) > 1 and not asks:
            tell(f"Not taken: {offered[1].label}. To take it, name it: {offered[1].name}")
    return chosen.session


def target_of(arguments: Namespace, session: str) -> Target | None:
    """Returns the file to write, if one was named. It is checked before work that may cost a model call."""
    if not arguments.output:
        return None
    target = Target(arguments.output, arguments.force)
    try:
        target.check(session)
    except OccupiedError as error:
        raise BatonError(f"{error}, or replace it with --force") from error
    return target


def _pick(offered: list[SessionInfo]) -> SessionInfo:
    numbered = {str(number): each for number, each in enumerate(offered, 1)}
    tell(*(f"{number}  {each.title}\n   {each.detail}" for number, each in numbered.items()))
    while (typed := ask(f"Which session? [1-{len(offered)}, Enter for 1] ")) is not None:
        if chosen := numbered.get(typed or "1"):
            return chosen
    raise BatonError("No session was chosen")
