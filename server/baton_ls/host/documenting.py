"""A handoff document of any agent's session, which is only read."""

import asyncio
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path

from baton_ls.brief.facts import Facts
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.job import Job
from baton_ls.compaction.runner import hand_off
from baton_ls.errors import BatonError
from baton_ls.host.documents import open_log, save_document
from baton_ls.host.events import Report
from baton_ls.host.host import Host
from baton_ls.host.outcome import Outcome, attempt
from baton_ls.host.wishes import Wish
from baton_ls.host.work import finish, preload
from baton_ls.providers.base import ToolSpec
from baton_ls.session.entries import Message, Note
from baton_ls.session.log import Log, Transcript


async def write_handoff(host: Host, session: str, wish: Wish) -> Outcome:
    """`session` is a Baton id or a log's path; empty for the project's newest."""
    with ExitStack() as stack:
        # What cannot be read is no failed handoff: its own line says it all.
        session = session or await asyncio.to_thread(_newest, host.workspace)
        log = await asyncio.to_thread(stack.enter_context, open_log(session))
        await asyncio.to_thread(require_messages, log)
        return await attempt(host, "Handoff", lambda report: _write(host, log, session, wish, report))


def require_messages(log: Log) -> None:
    """It blocks."""
    if len(list(islice((each for each in log.entries() if isinstance(each, Message | Note)), 2))) < 2:
        raise BatonError("Nothing to hand off (no messages yet)")


async def _write(host: Host, log: Log, session: str, wish: Wish, report: Report) -> Outcome:
    is_own = not isinstance(log, Transcript)
    model = None if wish.no_model else host.chat_model(log.context.model if is_own else "")
    job = Job(
        log=log,
        facts=Facts(log.header),
        settings=host.settings.compaction,
        model=model,
        summariser=None if wish.no_model else host.summariser(),
        tools=await asyncio.to_thread(tools_of, log) if model else (),
        focus=wish.focus,
        budget=wish.budget,
        on_progress=report,
    )
    return await finish(_deliver(host, log, session, await hand_off(job), wish))


async def _deliver(host: Host, log: Log, session: str, draft: Draft, wish: Wish) -> Outcome:
    notices = [*log.notices, *draft.notices]
    try:
        path = await asyncio.to_thread(
            save_document, log, session, draft.text, draft.items, target=wish.target
        )
    except BatonError as error:
        if not wish.printed:
            raise
        return Outcome(message="Handoff not saved", text=draft.text, notices=[*notices, str(error)])
    outcome = Outcome(message="Handoff written", text=draft.text, document=path, notices=notices)
    if wish.preview or not wish.new_session:
        return outcome
    await preload("host.linking")
    from baton_ls.host.linking import session_from_document
    from baton_ls.host.opening import adopt

    child = adopt(host, await asyncio.to_thread(session_from_document, path, draft.text, host.workspace))
    return replace(outcome, message=f"Handed off to the new session {child.id}", session=child.id)


def _newest(workspace: Path) -> str:
    from baton_ls.host.listing import newest_session

    return newest_session(workspace)


def tools_of(log: Log) -> list[ToolSpec]:
    """Those that its live requests carry, if Baton makes them. It blocks."""
    if isinstance(log, Transcript):
        return []
    from baton_ls.agent.tools import tool_specs

    return tool_specs()
