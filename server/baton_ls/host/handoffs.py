"""Handing off and compacting an open session by hand."""

import asyncio
from dataclasses import replace
from pathlib import Path

from baton_ls.compaction import runner
from baton_ls.compaction.compactor import NoGainError
from baton_ls.compaction.draft import Draft, revise
from baton_ls.errors import BatonError
from baton_ls.host import drafts
from baton_ls.host.compacting import compacting
from baton_ls.host.documenting import require_messages
from baton_ls.host.documents import Origin, save_document
from baton_ls.host.events import Report
from baton_ls.host.host import Host
from baton_ls.host.linking import linked_session
from baton_ls.host.live import LiveSession
from baton_ls.host.opening import adopt, open_session
from baton_ls.host.outcome import Outcome, attempt
from baton_ls.host.wishes import Wish
from baton_ls.host.work import finish


async def hand_off(live: LiveSession, wish: Wish) -> Outcome:
    async def work(report: Report) -> Outcome:
        job = (await compacting(live)).job_by_hand(wish.focus, wish.budget, report)
        draft = await runner.hand_off(replace(job, model=None, summariser=None) if wish.no_model else job)
        return await finish(_conclude(live, drafts.Pending(draft, wish.new_session), wish))

    live.require_idle("hand off")
    await asyncio.to_thread(require_messages, live.session)  # before it shows as work that can be stopped
    live.require_idle("hand off")
    async with live.floor("compacting"):
        return await attempt(live.host, "Handoff", work, live.work)


async def compact(live: LiveSession, wish: Wish) -> Outcome:
    async def work(report: Report) -> Outcome:
        draft = await runner.compact(
            (await compacting(live)).job_by_hand(wish.focus, wish.budget, report), wish.method
        )
        return await finish(_conclude(live, drafts.Pending(draft), wish))

    live.require_idle("compact")
    if not live.session.context.entries:
        raise BatonError("Nothing to compact (no messages yet)")
    async with live.floor("compacting"):
        return await attempt(live.host, "Compaction", work, live.work)


async def accept(host: Host, path: Path, text: str) -> Outcome:
    """Commit a preview as the user has edited it. Turns since it was drafted stay in the context."""
    origin, pending = await asyncio.to_thread(drafts.load, path, text)
    live = await open_session(host, origin.session)
    live.require_idle("accept a draft")
    async with live.floor("compacting"):
        edited = replace(pending, draft=await asyncio.to_thread(revise, pending.draft, text))
        return await finish(_accept(live, edited, origin))


async def _accept(live: LiveSession, pending: drafts.Pending, origin: Origin) -> Outcome:
    outcome = await _commit(live, pending, None)
    await asyncio.to_thread(drafts.forget, origin)
    return outcome


async def discard(path: Path, text: str) -> Outcome:
    origin, _ = await asyncio.to_thread(drafts.load, path, text)
    await asyncio.to_thread(drafts.forget, origin)
    return Outcome(status="discarded", message="Draft discarded: nothing has changed")


async def _conclude(live: LiveSession, pending: drafts.Pending, wish: Wish) -> Outcome:
    draft = pending.draft
    if not wish.preview:
        return await _commit(live, pending, wish.target)
    before, after = live.session.context.tokens, draft.compaction.tokens_after
    return Outcome(
        status="preview",
        message=f"Draft ready ({before:,} → {after:,} tokens): edit it, then accept or discard it",
        text=draft.text,
        document=await asyncio.to_thread(drafts.save, live.session, pending, wish.target),
        session=live.id,
        tokens=(before, after),
        notices=draft.notices,
    )


async def _commit(live: LiveSession, pending: drafts.Pending, target: Path | None) -> Outcome:
    draft = pending.draft
    is_handoff = draft.compaction.layout == "handoff"
    # Saved first: a document that cannot be written must not leave the context changed behind an error.
    path = await asyncio.to_thread(_save, live, draft, target) if is_handoff or target else None
    outcome = Outcome(message="", text=draft.text, document=path, session=live.id, notices=draft.notices)
    if pending.new_session:
        child = adopt(
            live.host, await asyncio.to_thread(linked_session, live.session, draft, pending.last_id)
        )
        tokens = live.session.context.tokens, child.session.context.tokens
        return replace(
            outcome, message=f"Handed off to the new session {child.id}", session=child.id, tokens=tokens
        )
    try:
        committed = await (await compacting(live)).commit(draft)
    except NoGainError as error:
        return replace(outcome, message=f"Handoff written. {error}" if is_handoff else str(error))
    message = "Context handed off and compacted in place" if is_handoff else "Context compacted"
    return replace(outcome, message=message, tokens=(committed.tokens_before, committed.tokens_after))


def _save(live: LiveSession, draft: Draft, target: Path | None) -> Path:
    return save_document(live.session, live.id, draft.text, draft.items, target=target)
