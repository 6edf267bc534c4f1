"""A handoff or a compaction that changes a Baton session: write it, then preview or commit it."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from baton_ls.compaction import runner
from baton_ls.compaction.compactor import require_gain
from baton_ls.compaction.draft import NoGainError, revise
from baton_ls.errors import BatonError
from baton_ls.host.documents import drafts
from baton_ls.host.documents.saved import open_log, save_finished
from baton_ls.host.documents.targets import Target
from baton_ls.host.events import Report
from baton_ls.host.handoff.read_only import (
    Options,
    Outcome,
    deliver,
    hand_off_unchanged,
    require_messages,
    stoppable,
)
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions.listing import likeliest
from baton_ls.host.sessions.opening import open_session
from baton_ls.host.turn import agents
from baton_ls.host.turn.compacting import Compacting
from baton_ls.session.entries import Message
from baton_ls.session.stored import Session, is_stored
from baton_ls.waiting import finish

__all__ = ["Options", "Outcome", "accept", "compact", "discard", "hand_off"]


async def hand_off(host: Host, session: str, options: Options) -> Outcome:
    """`session` is a Baton id, a log's path, or empty for the likeliest one. Only an id is changed."""
    if not session:
        meant, *_ = await asyncio.to_thread(likeliest, host.workspace)
        outcome = await hand_off_unchanged(host, meant.session, options)
        return replace(outcome, message=f"{outcome.message}. Session: {meant.label}")
    if options.read_only or not is_stored(session):
        return await hand_off_unchanged(host, session, options)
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
        return await stoppable(host, "Handoff", write, live.id, options)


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
        return await stoppable(host, "Compaction", write, live.id, options)


async def accept(host: Host, path: Path, text: str) -> Outcome:
    """Commit a preview as the user has edited it. Turns since it was drafted stay in the context."""
    origin, pending = await asyncio.to_thread(drafts.load, path, text)
    edited = replace(pending, draft=await asyncio.to_thread(revise, pending.draft, text))

    async def settle(committing: Coroutine[Any, Any, Outcome]) -> Outcome:
        outcome = await committing
        await asyncio.to_thread(drafts.forget, origin, outcome.document)
        return outcome

    if pending.read_only:
        with ExitStack() as stack:
            log = await asyncio.to_thread(stack.enter_context, open_log(origin.session))
            options = Options(new_session=pending.new_session)
            return await finish(settle(deliver(host, log, origin.session, edited.draft, options)))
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
        path = await asyncio.to_thread(save_finished, live.session, live.id, draft, target)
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
