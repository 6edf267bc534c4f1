"""A handoff that only reads its session, which may be another agent's log.

This is what most runs of `baton handoff` do, so what only a model or an agent needs is imported when it is.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from baton_ls.brief.facts import Facts
from baton_ls.compaction.draft import Draft, NoGainError
from baton_ls.compaction.job import Job
from baton_ls.compaction.methods import extract
from baton_ls.errors import BatonError, GenerationError
from baton_ls.host.documents import drafts
from baton_ls.host.documents.saved import open_log, save_finished
from baton_ls.host.documents.targets import Target
from baton_ls.host.events import Report
from baton_ls.host.host import Host
from baton_ls.host.sessions.importing import session_from_document
from baton_ls.host.updates import Action, ActionableError
from baton_ls.providers.base import ToolSpec
from baton_ls.session.entries import Message, Note
from baton_ls.session.log import Log, Transcript
from baton_ls.session.stored import is_stored
from baton_ls.settings import Method
from baton_ls.waiting import finish

MIN_BUDGET = 200
MAX_BUDGET = 10_000_000  # beyond any window

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    focus: str = ""
    budget: int | None = None
    no_model: bool = False
    method: Method | None = None
    preview: bool = False
    new_session: bool = False
    read_only: bool = False  # leave a Baton session as it is, like another agent's log
    target: Target | None = None  # one more place to save the document
    printed: bool = False  # the caller hands the text on, and so can do without a saved copy

    def __post_init__(self) -> None:
        if self.budget is not None and not MIN_BUDGET <= self.budget <= MAX_BUDGET:
            raise BatonError(f"The budget must be at least {MIN_BUDGET} tokens, and at most {MAX_BUDGET:,}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    status: Literal["done", "preview", "discarded", "cancelled"] = "done"
    message: str
    text: str = ""
    document: Path | None = None
    session: str = ""  # the Baton session to go on in
    tokens: tuple[int, int] | None = None  # before and after
    notices: list[str] = field(default_factory=list)


async def hand_off_unchanged(host: Host, session: str, options: Options) -> Outcome:
    async def write(report: Report) -> Outcome:
        own_choice = "" if isinstance(log, Transcript) else log.context.model
        model = None if options.no_model else host.chat_model(own_choice)
        job = Job(
            log=log,
            facts=Facts(log.header),
            settings=host.settings.compaction,
            model=model,
            summariser=None if options.no_model else host.summariser(),
            tools=await asyncio.to_thread(tools_of, log) if model else (),
            focus=options.focus,
            budget=options.budget,
            on_progress=report,
        )
        return await finish(deliver(host, log, session, await _draft(job), options))

    with ExitStack() as stack:
        log = await asyncio.to_thread(stack.enter_context, open_log(session))
        await asyncio.to_thread(require_messages, log)
        return await stoppable(host, "Handoff", write, session, replace(options, read_only=True))


async def deliver(host: Host, log: Log, session: str, draft: Draft, options: Options) -> Outcome:
    outcome = Outcome(message="Handoff written", text=draft.text, notices=[*log.notices, *draft.notices])
    if options.preview:
        pending = drafts.Pending(draft, options.new_session, read_only=True)
        path = await asyncio.to_thread(drafts.save, log, session, pending, options.target)
        message = "Draft ready: edit it, then accept or discard it"
        return replace(outcome, status="preview", message=message, document=path)
    try:
        path = await asyncio.to_thread(save_finished, log, session, draft, options.target)
    except BatonError as error:
        if not options.printed:
            raise
        return replace(outcome, message="Handoff not saved", notices=[*outcome.notices, str(error)])
    if not options.new_session:
        return replace(outcome, document=path)
    child = host.adopt(await asyncio.to_thread(session_from_document, path, draft.text, host.workspace))
    return replace(
        outcome, message=f"Handed off to the new session {child.id}", document=path, session=child.id
    )


def require_messages(log: Log) -> None:
    """It blocks."""
    if len(list(islice((each for each in log.entries() if isinstance(each, Message | Note)), 2))) < 2:
        raise BatonError("Nothing to hand off (no messages yet)")


def tools_of(log: Log) -> list[ToolSpec]:
    """The tools in the session's own requests, so that a request for a handoff hits the same cache."""
    if isinstance(log, Transcript):
        return []
    from baton_ls.agent.tools import tool_specs

    return tool_specs()


async def stoppable(
    host: Host,
    what: Literal["Handoff", "Compaction"],
    write: Callable[[Report], Coroutine[Any, Any, Outcome]],
    session: str,
    options: Options,
) -> Outcome:
    """Run the writing under progress that can cancel it. Cancelled with a `BatonError`, it has failed."""
    title = "Generating handoff…" if what == "Handoff" else "Compacting…"
    with host.front.progress(title, lambda: task.cancel()) as report:
        # Stopping a session's reply must not stop a handoff that only reads that session.
        task = host.start(write(report), on="" if options.read_only and is_stored(session) else session)
        try:
            return await task
        except asyncio.CancelledError as stop:
            if task.done() and not task.cancelled() and not task.exception():
                return task.result()  # the stop came one step too late
            # A library that is interrupted may put its own text there, which is no reason of Baton's.
            if not (stop.args and isinstance(stop.args[0], BatonError)):
                return Outcome(status="cancelled", message=f"{what} cancelled")
            cause = stop.args[0]
        except BatonError as error:
            cause = error
    if isinstance(cause, GenerationError):
        cause = cause.reason  # or the message would say twice that it failed
    logger.error("%s failed: %s", what, cause)
    remedy = cause.__cause__.remedy if isinstance(cause.__cause__, BatonError) else None
    raise ActionableError(
        f"{what} failed: {cause}", cause.remedy or remedy, _other_tries(what, cause, session, options)
    )


def _other_tries(what: str, cause: BatonError, session: str, options: Options) -> list[Action]:
    if isinstance(cause, NoGainError) or options.no_model or options.method == "extract":
        return []
    same: dict[str, object] = {"session": session, "focus": options.focus, "preview": options.preview}
    if what == "Handoff":
        same |= {"newSession": options.new_session, "readOnly": options.read_only, "budget": options.budget}
        command, no_model = "baton.handoff", same | {"noModel": True}
    else:
        same |= {"method": options.method}
        command, no_model = "baton.compact", same | {"method": "extract"}
    return [
        {"label": "Retry", "command": command, "argument": same},
        {"label": "Write it without a model", "command": command, "argument": no_model},
    ]


async def _draft(job: Job) -> Draft:
    if not job.writer:
        return await extract.hand_off(job)
    from baton_ls.compaction.runner import hand_off

    return await hand_off(job)
