"""A handoff or a compaction by hand: write it, then preview or commit it.

Most runs of `baton handoff` only read a log and ask no model, so the rest is imported when it is needed.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from baton_ls.compaction.draft import Draft, NoGainError, revise
from baton_ls.compaction.job import Job
from baton_ls.compaction.methods import extract
from baton_ls.errors import BatonError, GenerationError
from baton_ls.host.documents import drafts
from baton_ls.host.documents.saved import save_document
from baton_ls.host.documents.targets import Target
from baton_ls.host.events import OnProgress
from baton_ls.host.handoff.continuing import session_from_document
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions.opening import open_session
from baton_ls.host.updates import ActionableError, Button
from baton_ls.providers.base import ToolSpec
from baton_ls.recall.listing import likeliest
from baton_ls.session.entries import Message, Note
from baton_ls.session.log import Log, Transcript
from baton_ls.session.stored import is_stored
from baton_ls.settings import Method
from baton_ls.thread.thread import Thread, open_thread
from baton_ls.waiting import finish

MIN_BUDGET = 200
MAX_BUDGET = 10_000_000  # beyond any window

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    focus: str = ""
    task: str = ""  # a side task, for which the session is only read
    agent: str = ""  # who is to read the document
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
class ActionResult:
    """What a front shows after a handoff, a compaction or a slash command."""

    status: Literal["done", "preview", "discarded", "cancelled"] = "done"
    message: str
    text: str = ""  # with its mark, so that whoever is given it is linked
    document: Path | None = None
    session: str = ""  # the Baton session to go on in
    tokens: tuple[int, int] | None = None  # before and after
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Subject:
    """The session that a document is made of."""

    thread: Thread
    live: LiveSession | None  # None when it is only read


async def hand_off(host: Host, session: str, options: Options) -> ActionResult:
    """Hands off a Baton id, a log's path, or with no name the likeliest session.

    Only a Baton session changes.
    """
    if not session:
        meant, *_ = await asyncio.to_thread(likeliest, host.workspace)
        outcome = await hand_off(host, meant.session, replace(options, read_only=True))
        return replace(outcome, message=f"{outcome.message}. Session: {meant.label}")
    options = replace(options, read_only=options.read_only or bool(options.task) or not is_stored(session))

    async def write(report: OnProgress) -> ActionResult:
        draft = await _write_handoff(host, subject, options, report)
        return await finish(_conclude(host, subject, draft, options))

    async with _subject(host, session, options.read_only, "hand off") as subject:
        await asyncio.to_thread(
            require_messages, subject.thread
        )  # before it shows as work that can be stopped
        async with _holding(subject, "hand off"):
            return await _stoppable(host, "Handoff", write, session, options)


async def compact(host: Host, session: str, options: Options) -> ActionResult:
    from baton_ls.compaction import runner
    from baton_ls.host.turn import agents
    from baton_ls.host.turn.compacting import Compacting

    async def write(report: OnProgress) -> ActionResult:
        job = live.part(Compacting).job_by_hand(options.focus, options.budget, report)
        draft = await agents.draft(live, job, partial(runner.compact, method=options.method))
        return await finish(_conclude(host, subject, draft, options))

    live = await open_session(host, session)
    async with _subject(host, session, False, "compact") as subject:
        if not live.session.context.entries:
            raise BatonError("Nothing to compact (no messages yet)")
        async with _holding(subject, "compact"):
            return await _stoppable(host, "Compaction", write, session, options)


async def accept(host: Host, path: Path, text: str) -> ActionResult:
    """Commit a preview as the user has edited it. Turns since it was drafted stay in the context."""
    record, pending = await asyncio.to_thread(drafts.load, path, text)
    draft = await asyncio.to_thread(revise, pending.draft, text)

    async def settle() -> ActionResult:
        options = Options(new_session=pending.new_session)
        outcome = await _commit(host, subject, draft, options, accepted=True)
        await asyncio.to_thread(drafts.forget, record, outcome.document)
        return outcome

    async with _subject(host, record.session, pending.read_only, "accept a draft") as subject:
        if subject.live and subject.live.session.context.rewound_at > pending.last_id:
            raise BatonError("The session was rewound after this draft was made: preview again")
        async with _holding(subject, "accept a draft"):
            return await finish(settle())


async def discard(path: Path, text: str) -> ActionResult:
    record, _ = await asyncio.to_thread(drafts.load, path, text)
    await asyncio.to_thread(drafts.forget, record)
    return ActionResult(status="discarded", message="Draft discarded: nothing has changed")


@asynccontextmanager
async def _subject(host: Host, session: str, read_only: bool, action: str) -> AsyncIterator[_Subject]:
    if read_only:
        with ExitStack() as stack:
            yield _Subject(await asyncio.to_thread(stack.enter_context, open_thread(session)), None)
        return
    from baton_ls.host.turn.briefings import LiveThread

    live = await open_session(host, session)
    live.require_idle(action)
    yield _Subject(live.part(LiveThread), live)


def _holding(subject: _Subject, action: str) -> AbstractAsyncContextManager[None]:
    if not subject.live:
        return nullcontext()
    subject.live.require_idle(action)
    return subject.live.hold("compacting")


async def _write_handoff(host: Host, subject: _Subject, options: Options, report: OnProgress) -> Draft:
    thread, live = subject.thread, subject.live
    job = Job(thread=thread, settings=host.settings.compaction, on_progress=report, only_reads=not live)
    if live:
        from baton_ls.host.turn.compacting import Compacting

        job = replace(
            live.part(Compacting).job_by_hand("", None, report), keeps_messages=not options.new_session
        )
    job = replace(job, focus=options.focus, budget=options.budget, task=options.task, agent=options.agent)
    if options.no_model or options.task:
        return await extract.hand_off(replace(job, model=None, summariser=None))
    if not live:
        model = host.chat_model("" if isinstance(thread.log, Transcript) else thread.log.context.model)
        tools = await asyncio.to_thread(tools_of, thread.log) if model else ()
        job = replace(job, model=model, summariser=host.summariser(), tools=tools)
        if not job.writer:
            return await extract.hand_off(job)
    from baton_ls.compaction.runner import hand_off as with_model
    from baton_ls.host.turn import agents

    return await (agents.draft(live, job, with_model) if live else with_model(job))


async def _conclude(host: Host, subject: _Subject, draft: Draft, options: Options) -> ActionResult:
    if not options.preview:
        return await _commit(host, subject, draft, options)
    live, pending = subject.live, drafts.Pending(draft, options.new_session, read_only=not subject.live)
    outcome = ActionResult(
        status="preview", message="Draft ready", notices=[*subject.thread.notices, *draft.notices]
    )
    if live:
        from baton_ls.compaction.compactor import require_gain

        before, after = live.session.context.shown_sizes(draft.compaction)
        effect = f" ({before:,} → {after:,} tokens)" if after else ""
        try:
            if not (pending.new_session or live.agent_status):
                require_gain(draft.compaction, live.session.context)
        except NoGainError:
            if draft.compaction.layout == "summary":
                raise
            pending, after = replace(pending, gains=False), before  # a handoff is still worth saving
            effect = " (accepting it saves the document, and compacts nothing)"
        tokens = (before, after) if after else None
        outcome = replace(outcome, message=f"Draft ready{effect}", session=live.id, tokens=tokens)
    record = await asyncio.to_thread(drafts.save, subject.thread, pending, options.target)
    message = f"{outcome.message}: edit it, then accept or discard it"
    return replace(outcome, message=message, text=record.marked(draft.text), document=record.document)


async def _commit(
    host: Host, subject: _Subject, draft: Draft, options: Options, *, accepted: bool = False
) -> ActionResult:
    """Save the document, and then start a session from it, compact with it, or leave it at that."""
    thread, live, is_handoff = subject.thread, subject.live, draft.compaction.layout == "handoff"
    notices = [*thread.notices, *draft.notices]
    outcome = ActionResult(
        message="Handoff written", text=draft.text, session=live.id if live else "", notices=notices
    )
    # Saved first: a document that cannot be written must not leave the context changed behind an error.
    if is_handoff or options.target:
        try:
            record = await asyncio.to_thread(save_document, thread, draft, options.target, accepted=accepted)
        except BatonError as error:
            if live or not options.printed:
                raise
            return replace(outcome, message="Handoff not saved", notices=[*notices, str(error)])
        outcome = replace(outcome, text=record.marked(draft.text), document=record.document)
    if options.new_session and outcome.document:
        child = host.adopt(
            await asyncio.to_thread(session_from_document, outcome.document, outcome.text, host.workspace)
        )
        own = live.session.context if live and not live.agent_status else None  # an agent counts for itself
        tokens = (own.shown_tokens, child.session.context.tokens) if own else None
        return replace(
            outcome, message=f"Handed off to the new session {child.id}", session=child.id, tokens=tokens
        )
    if not live:
        return outcome
    from baton_ls.host.turn.compacting import Compacting

    try:
        committed = await live.part(Compacting).commit(draft)
    except NoGainError as error:
        return replace(outcome, message=f"Handoff written. {error}" if is_handoff else str(error))
    message = "Context handed off and compacted in place" if is_handoff else "Context compacted"
    tokens = (committed.tokens_before, committed.tokens_after) if committed.tokens_after else None
    return replace(outcome, message=message, tokens=tokens)


def require_messages(thread: Thread) -> None:
    """Raises if the thread has no messages. It blocks."""
    entries = thread.history().log.entries()
    if len(list(islice((each for each in entries if isinstance(each, Message | Note)), 2))) < 2:
        raise BatonError("Nothing to hand off (no messages yet)")


def tools_of(log: Log) -> list[ToolSpec]:
    """Returns the tools of the session's own requests, so that a handoff hits the same cache."""
    if isinstance(log, Transcript):
        return []
    from baton_ls.agent.tools import tool_specs

    return tool_specs()


async def _stoppable(
    host: Host,
    what: Literal["Handoff", "Compaction"],
    write: Callable[[OnProgress], Coroutine[Any, Any, ActionResult]],
    session: str,
    options: Options,
) -> ActionResult:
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
                return ActionResult(status="cancelled", message=f"{what} cancelled")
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


def _other_tries(what: str, cause: BatonError, session: str, options: Options) -> list[Button]:
    if isinstance(cause, NoGainError) or options.no_model or options.task or options.method == "extract":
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
