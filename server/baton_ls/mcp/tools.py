"""The MCP tools. A caller is a model, so it can only read, and only this project's sessions and files."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from baton_ls.agent.ports import Answer, Inquiry, NoEditor, Question, Response
from baton_ls.brief.masking import safe_text
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import check_file
from baton_ls.host.documents.sources import entry_markdown
from baton_ls.host.events import ChatEvent, OnProgress
from baton_ls.host.handoff.handoffs import Options, hand_off
from baton_ls.host.host import Host, LiveSession
from baton_ls.recall.entries import OutsideThreadError, open_entry
from baton_ls.recall.hits import parse_id
from baton_ls.recall.info import SessionInfo
from baton_ls.recall.listing import every_session, likeliest, list_sessions, resolve
from baton_ls.recall.scope import patience
from baton_ls.recall.search import search
from baton_ls.recall.turns import changes_to
from baton_ls.transcripts.project import Project

_PATIENCE = 15  # seconds of indexing in one call; clients give up after a minute
_PAGE = 30_000  # characters; clients cut or refuse a longer result
_PREVIOUS, _ALL = "previous", "all"


@dataclass(frozen=True, slots=True)
class Caller:
    workspace: Path
    name: str  # its session's id or the path of its log; empty when unknown
    hosted: str  # the Baton session whose turns it runs; briefings cite that one's entry ids

    def owns(self, session: SessionInfo) -> bool:
        """Returns whether that session is the caller's. Each agent names a log after its session's id."""
        name = Path(self.name).name
        return session.session == self.hosted or (bool(name) and name in Path(session.session).name)


def call(caller: Caller, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """Runs a tool. Returns its masked result, and whether that tells of a failure."""
    if name not in _TOOLS:
        return f"There is no such tool: use one of {', '.join(_TOOLS)}", True
    given = {key: value for key, value in arguments.items() if value is not None}
    try:
        return safe_text(_TOOLS[name](caller, **given)), False
    except BatonError as error:
        return safe_text(str(error)), True
    except ValidationError as error:
        return safe_text("; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())), True


def _list(caller: Caller, /, limit: int = 20) -> str:
    found = list_sessions(caller.workspace)
    lines = [
        f"{each.name}\n  {'your own · ' if caller.owns(each) else ''}{each.detail} · {each.title}"
        for each in found[: max(limit, 1)]
    ]
    if more := len(found) - len(lines):
        lines.append(f"({more} older)")
    return "\n".join(lines) or f"No session was found for {caller.workspace}"


def _handoff(
    caller: Caller, /, session: str = "", focus: str = "", task: str = "", budget: int | None = None
) -> str:
    found = None
    # A caller knows its own session, so what it lacks is another's.
    if not (session or task or caller.hosted) and caller.name:
        found = list_sessions(caller.workspace)
        session = "" if all(map(caller.owns, found)) else _PREVIOUS
    chosen = _chosen(caller, session, found)

    async def write() -> str:
        options = Options(read_only=True, focus=focus, task=task, budget=budget, no_model=True, printed=True)
        async with aclosing(Host(caller.workspace, _Unattended())) as host:
            outcome = await hand_off(host, chosen, options)
        notices = [*outcome.notices, *([f"This is session {chosen}"] if session == _PREVIOUS else [])]
        return "\n".join([outcome.text or outcome.message, *(f"({notice})" for notice in notices)])

    return asyncio.run(write())


def _recall(
    caller: Caller, /, session: str = "", query: str = "", file: str = "", entry: str = "", offset: int = 0
) -> str:
    here = caller.workspace
    if not entry:
        thread = "" if session == _ALL else _chosen(caller, session)
        pace = None if thread else patience(_PATIENCE)
        if file:
            return changes_to(here, Path(file.replace("\0", "")), thread, pace=pace).reply
        return search(here, query, thread, pace=pace).reply
    if session == _ALL and not (session := parse_id(entry)[0]):
        raise BatonError("Give the whole id as a search printed it, such as 3f66afa6:e12")
    try:
        with open_entry(here, entry, _chosen(caller, session)) as (log, entries):
            # It is masked whole, so that no page starts inside a secret.
            text = "\n".join(entry_markdown(log, each) for each in entries)
    except OutsideThreadError as error:
        raise BatonError(f'{error}: to read it, give "{_ALL}" as `session`') from error
    start = max(offset, 0)
    end = start + _PAGE
    return text[start:end] + (f"\n(continues at offset {end})" if end < len(text) else "")


def _check(caller: Caller, /, path: str) -> str:
    document = caller.workspace / path.replace("\0", "")
    if not Project(caller.workspace).holds(str(document)) or not os.path.isfile(document):  # noqa: PTH113
        raise BatonError(f"{path} is no file of this project")
    lines = (
        f"{each.range.start.line + 1}:{each.range.start.column + 1}: {each.severity}: {each.message}"
        for each in check_file(document, caller.workspace)
    )
    return "\n".join(lines) or "No problems found"


_TOOLS: dict[str, Callable[..., str]] = {
    "list_sessions": validate_call(_list),
    "handoff": validate_call(_handoff),
    "recall": validate_call(_recall),
    "check": validate_call(_check),
}


def _chosen(caller: Caller, session: str, found: list[SessionInfo] | None = None) -> str:
    if caller.hosted and session in ("", caller.hosted):
        return caller.hosted
    found = list_sessions(caller.workspace) if found is None else found
    if session == _PREVIOUS:
        if not caller.name:
            raise BatonError("Baton cannot tell which session is yours: choose one from list_sessions")
        if not (others := [each for each in found if not caller.owns(each)]):
            raise BatonError("This project has no other session")
        return likeliest(caller.workspace, others)[0].session
    if session:
        try:
            return resolve(caller.workspace, session, every_session(caller.workspace))
        except BatonError as error:
            raise BatonError(f"{error}: name one as list_sessions shows it") from error
    if not caller.name:  # its own new session has no work in it yet
        return likeliest(caller.workspace, [each for each in found if each.has_work] or found)[0].session
    if not (own := next(filter(caller.owns, found), None)):
        raise BatonError("Your own session has no log in this project")
    return own.session


class _Unattended:
    """No turn runs here, so there is nothing to show and no one to ask."""

    editor = NoEditor()

    def emit(self, live: LiveSession, event: ChatEvent) -> None:
        pass

    async def ask(self, live: LiveSession, question: Question) -> Answer:
        raise BatonError("No one can approve that over MCP")

    async def inquire(self, live: LiveSession, inquiry: Inquiry) -> Response | None:
        return None

    @contextmanager
    def progress(self, title: str, cancel: Callable[[], object]) -> Iterator[OnProgress]:
        yield lambda *_: None
