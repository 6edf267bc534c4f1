"""What every method starts from: a snapshot of the context, the cut, and the room for a document."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from baton_ls.brief.history import History
from baton_ls.brief.model import Brief
from baton_ls.compaction.cut import Cut, find_cut, last_turn_tokens
from baton_ls.compaction.job import Job
from baton_ls.compaction.thresholds import thresholds
from baton_ls.session.context import Context
from baton_ls.session.log import Transcript

# Shares of the space below the trigger: what a compaction aims to fill, and the most that it may.
TARGET, LANDING = 0.6, 0.85
WRAPPER_TOKENS = 130  # the prompt around a document
_UNKNOWN_WINDOW = 200_000
_LEAST_BUDGET = 200


@dataclass(slots=True, kw_only=True)
class Plan:
    """Sizes are in Baton's own count, but for `window`."""

    job: Job
    context: Context
    history: History
    brief: Brief  # to build on
    cut: Cut
    budget: int  # for the document
    limit: int  # how far the budget may give way
    room: int = 0  # for the document and the kept entries together
    window: int = 0
    in_place: bool = True  # otherwise only the document is wanted, and the context's tokens are not counted
    automatic: bool = False
    time: float = field(default_factory=time.time)  # the document tells of nothing later
    # Learnt while drafting.
    refused: int = 0  # the smallest request that the writer refused as too long
    repaired: bool = False
    unreachable: bool = False  # the writer's last failure says nothing about what it was asked
    notices: list[str] = field(default_factory=list)

    @property
    def last_position(self) -> int:
        """The position of the history's last entry."""
        return len(self.history.ids) or self.context.last_id


async def make_plan(
    job: Job, *, automatic: bool = False, refused: int = 0, brief: Brief | None = None
) -> Plan:
    """Plans a compaction in place.

    `refused` is the size of a request that the chat model would not take, whatever its stated window.
    """
    window = (await job.model.limits()).window if job.model else _UNKNOWN_WINDOW
    plan = await asyncio.to_thread(_plan, job, window, refused)
    return replace(
        plan, automatic=automatic, brief=brief or plan.brief, refused=0 if job.summariser else refused
    )


async def handoff_plan(job: Job) -> Plan:
    if job.only_reads or isinstance(job.log, Transcript):
        return await asyncio.to_thread(_standalone_plan, job)
    return await make_plan(job)


def _standalone_plan(job: Job) -> Plan:
    """Plans a document about a log that stays as it is. It blocks."""
    log, history = job.log, job.thread.history()
    context = Context.of(log.entries()) if isinstance(log, Transcript) else log.context
    return Plan(
        job=job,
        context=context,
        history=history,
        brief=history.brief,
        cut=Cut(context.last_id + 1),
        budget=job.budget_for(),
        limit=_UNKNOWN_WINDOW,
        in_place=False,
    )


def scale_of(context: Context) -> float:
    """Returns how many tokens the provider counts for one of ours."""
    return min(context.tokens / max(context.counted_tokens, 1), 2.0) or 1.0


def fixed_tokens(context: Context) -> int:
    """Returns the size of the rules and pins, which no compaction removes, in the provider's count."""
    parts = [context.instructions, *context.pins]
    return round(sum(part.tokens for part in parts if part) * scale_of(context))


def _plan(job: Job, window: int, refused: int) -> Plan:
    context, history = job.log.context, job.thread.history()
    unexplained = 0 < refused < window
    marks = thresholds(refused if unexplained else window, job.settings)
    scale, fixed = scale_of(context), fixed_tokens(context)
    room, most = (int(marks.room(fixed, share) / scale) - WRAPPER_TOKENS for share in (TARGET, LANDING))
    budget = max(min(job.budget_for(window), room * 9 // 20), _LEAST_BUDGET)

    total = sum(entry.tokens for entry in context.entries)
    keep = min(int(marks.keep_recent / scale), room - budget)
    if total <= keep or unexplained:  # a small session, or a real limit that may lie far lower
        keep = min(keep, last_turn_tokens(context), total // 2)
    cut = find_cut(job.log, context, min(keep, total * 2 // 3), room - budget)

    leaving = total - cut.kept_tokens + (context.compaction.tokens if context.compaction else 0)
    budget = min(budget, max(leaving * 3 // 4, 1000))
    return Plan(
        job=job,
        context=context,
        history=history,
        brief=history.brief,
        cut=cut,
        budget=budget,
        limit=max(most - cut.kept_tokens, budget),
        room=room,
        window=window,
    )
