"""A handoff or a compaction that the user asks for: write it, then preview or commit it."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from baton_ls.agent.tools import tool_specs
from baton_ls.brief.facts import Facts
from baton_ls.compaction import runner
from baton_ls.compaction.compactor import NoGainError, require_gain
from baton_ls.compaction.draft import Draft, revise
from baton_ls.compaction.job import Job
from baton_ls.errors import BatonError
from baton_ls.host import agents, drafts
from baton_ls.host.compacting import Compacting
from baton_ls.host.documents import open_log, save_document
from baton_ls.host.events import Report
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.importing import session_from_document
from baton_ls.host.listing import likeliest
from baton_ls.host.opening import open_session
from baton_ls.host.targets import Target
from baton_ls.host.updates import Action, ActionableError
from baton_ls.providers.base import ToolSpec
from baton_ls.session.entries import Message, Note
from baton_ls.session.log import Log, Transcript
from baton_ls.session.stored import Session, is_stored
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


async def hand_off(host: Host, session: str, options: Options) -> Outcome:
    """`session` is a Baton id, a log's path, or empty for the likeliest one. Only an id is changed."""
    if not session:
        meant, *_ = await asyncio.to_thread(likeliest, host.workspace)
        outcome = await _hand_off_unchanged(host, meant.session, options)
        return replace(outcome, message=f"{outcome.message}. Session: {meant.label}")
    if options.read_only or not is_stored(session):
        return await _hand_off_unchanged(host, session, options)
    live = await open_session(host, session)

    async def write(report: Report) -> Outcome:
        job = live.part(Compacting).job_by_hand(options.focus, options.budget, report)
        job = replace(job, keeps_messages=not options.new_session)
        if options.no_model:
            draft = await runner.hand_off(replace(job, model=None, summariser=None))
        else:
            draft = await agents.draft(live, job, runner.hand_off)
        return await finish(_conclude(live, drafts.Pending(draft, options.new_session), options))

    live.require_idle("hand off")
    await asyncio.to_thread(require_messages, live.session)  # before it shows as work that can be stopped
    live.require_idle("hand off")
    async with live.hold("compacting"):
        return await _stoppable(host, "Handoff", write, live.id, options)


async def compact(host: Host, session: str, options: Options) -> Outcome:
    live = await open_session(host, session)

    async def write(report: Report) -> Outcome:
        job = live.part(Compacting).job_by_hand(options.focus, options.budget, report)
        draft = await agents.draft(live, job, partial(runner.compact, method=options.method))
        return await finish(_conclude(live, drafts.Pending(draft), options))

    live.require_idle("compact")
    if not live.session.context.entries:
        raise BatonError("Nothing to compact (no messages yet)")
    async with live.hold("compacting"):
        return await _stoppable(host, "Compaction", write, live.id, options)


async def accept(host: Host, path: Path, text: str) -> Outcome:
    """Commit a preview as the user has edited it. Turns since it was drafted stay in the context."""
    origin, pending = await asyncio.to_thread(drafts.load, path, text)
    edited = replace(pending, draft=await asyncio.to_thread(revise, pending.draft, text))

    async def settle(committing: Coroutine[Any, Any, Outcome]) -> Outcome:
        outcome = await committing
        await asyncio.to_thread(drafts.forget, origin)
        return outcome

    if pending.read_only:
        with ExitStack() as stack:
            log = await asyncio.to_thread(stack.enter_context, open_log(origin.session))
            options = Options(new_session=pending.new_session)
            return await finish(settle(_deliver(host, log, origin.session, edited.draft, options)))
    live = await open_session(host, origin.session)
    live.require_idle("accept a draft")
    if live.session.context.rewound_at > pending.last_id:
        raise BatonError("The session was rewound after this draft was made: preview again")
    async with live.hold("compacting"):
        return await finish(settle(_commit(live, edited, None)))


async def discard(path: Path, text: str) -> Outcome:
    origin, _ = await asyncio.to_thread(drafts.load, path, text)
    await asyncio.to_thread(drafts.forget, origin)
    return Outcome(status="discarded", message="Draft discarded: nothing has changed")


def require_messages(log: Log) -> None:
    """It blocks."""
    if len(list(islice((each for each in log.entries() if isinstance(each, Message | Note)), 2))) < 2:
        raise BatonError("Nothing to hand off (no messages yet)")


def tools_of(log: Log) -> list[ToolSpec]:
    """The tools in the session's own requests, so that a request for a handoff hits the same cache."""
    return [] if isinstance(log, Transcript) else tool_specs()


async def _stoppable(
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


async def _conclude(live: LiveSession, pending: drafts.Pending, options: Options) -> Outcome:
    draft = pending.draft
    if not options.preview:
        return await _commit(live, pending, options.target)
    before, after = live.session.context.tokens, draft.compaction.tokens_after
    effect = f"{before:,} → {after:,} tokens"
    try:
        if not (pending.new_session or live.agent_status):
            require_gain(draft.compaction, live.session.context)
    except NoGainError:
        if draft.compaction.layout == "summary":
            raise
        pending, after = replace(pending, gains=False), before  # a handoff is still worth saving
        effect = "accepting it saves the document, and compacts nothing"
    return Outcome(
        status="preview",
        message=f"Draft ready ({effect}): edit it, then accept or discard it",
        text=draft.text,
        document=await asyncio.to_thread(drafts.save, live.session, live.id, pending, options.target),
        session=live.id,
        tokens=(before, after),
        notices=draft.notices,
    )


async def _commit(live: LiveSession, pending: drafts.Pending, target: Target | None) -> Outcome:
    draft, path = pending.draft, None
    is_handoff = draft.compaction.layout == "handoff"
    # Saved first: a document that cannot be written must not leave the context changed behind an error.
    if is_handoff or target:
        path = await asyncio.to_thread(
            save_document, live.session, live.id, draft.text, draft.items, target=target
        )
    outcome = Outcome(message="", text=draft.text, document=path, session=live.id, notices=draft.notices)
    if pending.new_session:
        child = live.host.adopt(await asyncio.to_thread(_linked_session, live.session, pending))
        tokens = live.session.context.tokens, child.session.context.tokens
        message = f"Handed off to the new session {child.id}"
        return replace(outcome, message=message, session=child.id, tokens=tokens)
    try:
        committed = await live.part(Compacting).commit(draft)
    except NoGainError as error:
        return replace(outcome, message=f"Handoff written. {error}" if is_handoff else str(error))
    message = "Context handed off and compacted in place" if is_handoff else "Context compacted"
    return replace(outcome, message=message, tokens=(committed.tokens_before, committed.tokens_after))


def _linked_session(parent: Session, pending: drafts.Pending) -> Session:
    """The parent is left as it is, and recall reaches into it. It blocks."""
    if pending.last_id and any(isinstance(entry, Message) for entry in parent.entries(pending.last_id)):
        raise BatonError(
            "The session has gone on since this draft, and a new session would miss that: preview again"
        )
    header, carried = parent.continuation()
    opening = replace(pending.draft.compaction, id=0, time=time.time(), replacements=[], tokens_before=0)
    opening.first_kept_id, opening.tokens_after = header.first_id + len(carried), opening.tokens
    return Session.create(header, [*carried, opening])


async def _hand_off_unchanged(host: Host, session: str, options: Options) -> Outcome:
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
        return await finish(_deliver(host, log, session, await runner.hand_off(job), options))

    with ExitStack() as stack:
        log = await asyncio.to_thread(stack.enter_context, open_log(session))
        await asyncio.to_thread(require_messages, log)
        return await _stoppable(host, "Handoff", write, session, replace(options, read_only=True))


async def _deliver(host: Host, log: Log, session: str, draft: Draft, options: Options) -> Outcome:
    outcome = Outcome(message="Handoff written", text=draft.text, notices=[*log.notices, *draft.notices])
    if options.preview:
        pending = drafts.Pending(draft, options.new_session, read_only=True)
        path = await asyncio.to_thread(drafts.save, log, session, pending, options.target)
        message = "Draft ready: edit it, then accept or discard it"
        return replace(outcome, status="preview", message=message, document=path)
    try:
        path = await asyncio.to_thread(
            save_document, log, session, draft.text, draft.items, target=options.target
        )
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
