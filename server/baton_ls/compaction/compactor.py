"""Keeping one open session inside its window, and the one way in which a draft is committed."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from baton_ls.brief.model import Brief
from baton_ls.compaction.draft import Draft, NoGainError
from baton_ls.compaction.job import Job
from baton_ls.compaction.plan import scale_of
from baton_ls.compaction.runner import compact_automatically, lands
from baton_ls.compaction.thresholds import Thresholds, thresholds
from baton_ls.errors import BatonError
from baton_ls.session.context import Context
from baton_ls.session.edits import edited
from baton_ls.session.entries import Compaction, Instructions, Message, Note
from baton_ls.session.messages import measure
from baton_ls.session.stored import Session

_NO_LIMIT = 10**9  # tokens


class CompactionListener(Protocol):
    """Hears of an automatic compaction from the moment that it holds up the session."""

    def started(self) -> None: ...

    def progressed(self, message: str, fraction: float | None) -> None: ...

    def wrote(self, chunk: str) -> None: ...

    def put_off(self, causes: list[str]) -> None:
        """No model could write the document, and the request still fits, so nothing is compacted."""

    def ended(self, committed: Draft | None) -> None:
        """It is called once for each `started`. `committed` is None if the context is as it was."""


class Compactor:
    def __init__(
        self,
        session: Session,
        make_job: Callable[[], Job],
        instructions: Callable[[], Instructions],
        listener: CompactionListener,
    ) -> None:
        self._session, self._make_job = session, make_job
        self._instructions, self._listener = instructions, listener
        self._making_room, self._committing = asyncio.Lock(), asyncio.Lock()
        self._prepared: asyncio.Task[Draft] | None = None
        self._prepared_on = 0  # the compaction that was in force
        self._holding_up = False
        self._stuck_at = (0, 0)  # the epoch and size at which compacting last left the context too large

    async def make_room(self, overflow: bool = False) -> Draft | None:
        """Compacts if that is due, and returns what was committed.

        Call it before each request and after each turn. `overflow` says that a request was refused as too
        long.
        """
        async with self._making_room:
            job = self._make_job()
            if not job.model:
                return None
            limits = await job.model.limits()
            # Where the window is unknown, only the server's refusal or the user's threshold calls for a cut.
            marks = thresholds(limits.window if overflow else limits.known_window or _NO_LIMIT, job.settings)
            context = self._session.context
            if self._prepared_on != _base_id(context):
                self._drop_prepared()
            unreadable = (
                context.compaction and context.compaction.images and not job.model.settings.snapcompact
            )
            needed = bool(overflow or unreadable or context.tokens > marks.fit)
            if needed or self._is_due(job, marks):
                return await self._compact(job, marks, overflow, needed)
            wanted = job.settings.enabled and job.settings.async_enabled and not _is_held(context, marks)
            if wanted and not self._prepared and marks.prepare < context.tokens <= marks.trigger:
                self._prepared_on = _base_id(context)
                self._prepared = asyncio.create_task(compact_automatically(self._reporting(job)))
            return None

    async def commit(self, draft: Draft, *, must_shrink: bool = True) -> Compaction:
        """Stores the draft and the current rules in one write, and returns the compaction.

        Entries that have arrived since it was drafted are kept.
        """
        async with self._committing:
            rules = await asyncio.to_thread(self._instructions)
            context = self._session.context
            if draft.base_id != _base_id(context):
                raise BatonError("The session was compacted or undone after this draft was made: draft again")
            compaction = replace(draft.compaction, id=0, time=0.0)
            compaction.replacements = await asyncio.to_thread(self._with_edits, compaction)
            if must_shrink:
                require_gain(compaction, context)
            compaction.tokens_before, compaction.tokens_after = context.shown_sizes(compaction)
            if context.instructions and context.instructions.text == rules.text:
                await self._session.append(compaction)
            else:
                await self._session.append(compaction, rules)
            self._drop_prepared()
            return compaction

    async def aclose(self) -> None:
        if prepared := self._prepared:
            self._drop_prepared()
            await asyncio.wait([prepared])

    def _with_edits(self, compaction: Compaction) -> list[Message | Note]:
        """Returns the stand-ins for kept entries, with one for each message that the user edited."""
        stand_ins = {each.id: each for each in compaction.replacements}
        edits = Brief.load(compaction.brief).edits
        for entry in self._session.entries(compaction.first_kept_id - 1) if edits else ():
            if isinstance(entry, Message) and (new := edited(entry, edits)) is not entry:
                stand_ins[entry.id] = replace(new, tokens=measure(new))
        return list(stand_ins.values())

    def _is_due(self, job: Job, marks: Thresholds) -> bool:
        context, (epoch, size) = self._session.context, self._stuck_at
        # When what must stay is itself past the trigger, wait until there is something new to remove.
        least = size + max(size // 4, 1000) if epoch == context.epoch and size else 0
        is_over = context.tokens > max(marks.trigger, least)
        return job.settings.enabled and is_over and not _is_held(context, marks)

    async def _compact(self, job: Job, marks: Thresholds, overflow: bool, needed: bool) -> Draft | None:
        committed = None
        self._holding_up = True
        self._listener.started()
        try:
            draft = await self._draft(self._reporting(job), marks, overflow)
            if draft.unreachable and not needed:
                self._listener.put_off(draft.notices)
                if not job.summariser:
                    return None  # the chat's own request fails next, and a retry should compact at once
            else:
                committed = replace(draft, compaction=await self.commit(draft))
        except NoGainError:
            if overflow:
                raise _too_large(self._session.context, marks) from None
        finally:
            self._holding_up = False
            self._listener.ended(committed)
        context = self._session.context
        if context.tokens > marks.trigger:
            self._stuck_at = context.epoch, context.tokens
        if context.tokens > marks.fit:
            raise _too_large(context, marks)
        return committed

    async def _draft(self, job: Job, marks: Thresholds, overflow: bool) -> Draft:
        prepared, self._prepared = self._prepared, None
        brief = None
        if prepared:
            was_ready = prepared.done()
            draft = await prepared
            # A model that failed a while ago gets another chance.
            usable = not overflow and not (was_ready and draft.outcome == "fell back")
            if usable and lands(draft.compaction, self._session.context, marks.window, job.settings):
                return draft
            brief = Brief.load(draft.compaction.brief)
        refused = self._session.context.tokens if overflow else 0
        return await compact_automatically(job, refused=refused, brief=brief)

    def _reporting(self, job: Job) -> Job:
        """Returns the job with progress that the listener hears only while it holds up the session."""

        def on_progress(message: str, fraction: float | None) -> None:
            if self._holding_up:
                self._listener.progressed(message, fraction)

        def on_text(chunk: str) -> None:
            if self._holding_up:
                self._listener.wrote(chunk)

        return replace(job, on_progress=on_progress, on_text=on_text)

    def _drop_prepared(self) -> None:
        if self._prepared:
            self._prepared.cancel()
        self._prepared = None


def require_gain(compaction: Compaction, context: Context) -> None:
    if context.compacted(compaction).counted_tokens * scale_of(context) >= context.tokens:
        raise NoGainError(
            f"Nothing was compacted: the context would not shrink from {context.tokens:,} tokens"
        )


def _is_held(context: Context, marks: Thresholds) -> bool:
    """Returns whether the user undid a compaction to get this large context back. It stays while it fits."""
    if context.undone_at <= _base_id(context):
        return False
    since = sum(entry.tokens for entry in context.entries if entry.id > context.undone_at)
    return context.tokens - since * scale_of(context) > marks.prepare


def _base_id(context: Context) -> int:
    return context.compaction.id if context.compaction else 0


def _too_large(context: Context, marks: Thresholds) -> BatonError:
    return BatonError(
        f"The request is too long for the model, and nothing more can be cut from its {context.tokens:,} "
        f"tokens (the window is taken as {marks.window:,}): check contextWindow, shorten the rule files and "
        "pins, or choose a model with a larger window"
    )
