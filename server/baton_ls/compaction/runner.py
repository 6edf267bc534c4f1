"""Drafting: try the methods in order. Nothing here writes to the log, and any await can be cancelled."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from baton_ls.brief.model import Brief
from baton_ls.compaction.draft import Draft, Verdict
from baton_ls.compaction.job import Job
from baton_ls.compaction.methods import extract, handoff, remote, shake, snapcompact, soft
from baton_ls.compaction.plan import LANDING, Plan, fixed_tokens, handoff_plan, make_plan, scale_of
from baton_ls.compaction.thresholds import thresholds
from baton_ls.errors import BatonError
from baton_ls.providers.errors import AuthError, QuotaError, SetupError, TransientError
from baton_ls.session.context import Context
from baton_ls.session.entries import Compaction
from baton_ls.settings import CompactionSettings, Method

__all__ = ["Job", "compact", "compact_automatically", "hand_off", "lands"]

_WORTH_A_CALL = 300  # tokens of history
_METHODS: dict[Method, Callable[[Plan], Awaitable[Draft | None]]] = {
    "remote": remote.run,
    "snapcompact": snapcompact.run,
    "handoff": handoff.run,
    "shake": shake.run,
    "soft": soft.run,
    "extract": extract.run,
}
_NEEDS: dict[Method, str] = {
    "remote": "set compaction.remoteEndpoint, or nativeCompaction for a model that has it",
    "snapcompact": "it needs snapcompact switched on for the model, and room for an image",
    "handoff": "name a model",
    "shake": "there is no long output to shorten",
    "soft": "name a model",
}


async def hand_off(job: Job) -> Draft:
    """Drafts a handoff of the whole session. If a model is set and fails, it raises."""
    if job.task or not job.writer:
        return await extract.hand_off(job)
    plan = await handoff_plan(job)
    return await _finished(plan, await handoff.run(plan) or await extract.run(plan, "handoff"), [])


async def compact(job: Job, method: Method | None = None) -> Draft:
    """Drafts a compaction by hand. If every method that applies fails, it raises and does not fall back."""
    plan = await make_plan(job)
    by_hand = [each for each in job.settings.method_order if each not in ("handoff", "shake")]
    draft, failures = await _first_of([method] if method else by_hand, plan)
    if not draft and failures:
        raise BatonError(" ".join(failures), remedy="extract")
    if not draft and method:
        raise BatonError(f"The method {method} does not apply: {_NEEDS[method]}")
    return await _finished(plan, draft or await extract.run(plan), failures)


async def compact_automatically(job: Job, *, refused: int = 0, brief: Brief | None = None) -> Draft:
    """Returns a draft by the first method that works, and `extract` always does.

    `brief` is that of an unused draft, to build on.
    """
    plan = await make_plan(job, automatic=True, refused=refused, brief=brief)
    order: Sequence[Method] = job.settings.method_order
    if plan.cut.shortens and plan.cut.dropped_tokens < _WORTH_A_CALL:
        order = ["shake", *order]  # all the bulk is in the last exchange
    draft, failures = await _first_of(order, plan)
    return await _finished(plan, draft or await extract.run(plan), failures)


def lands(compaction: Compaction, context: Context, window: int, settings: CompactionSettings) -> bool:
    """Returns whether the compaction would leave this context well under the threshold."""
    fixed = fixed_tokens(context)
    after = context.compacted(compaction).counted_tokens * scale_of(context)
    return after <= fixed + thresholds(window, settings).room(fixed, LANDING)


async def _first_of(order: Sequence[Method], plan: Plan) -> tuple[Draft | None, list[str]]:
    failures, locked_out = [], False
    for method in dict.fromkeys(order):
        if locked_out and method in ("handoff", "soft"):
            continue
        try:
            draft = await _METHODS[method](plan)
        except BatonError as error:
            failures.append(f"The {method} method failed: {str(error).rstrip('.')}.")
            cause = None if method == "remote" else error.__cause__ or error
            locked_out |= isinstance(cause, AuthError | QuotaError)
            plan.unreachable = isinstance(cause, AuthError | QuotaError | SetupError | TransientError)
            continue
        if draft and (not plan.automatic or _frees_enough(draft.compaction, plan)):
            return draft, failures
    return None, failures


def _frees_enough(compaction: Compaction, plan: Plan) -> bool:
    """Returns whether the result fits the plan. Only `shake` and a provider's own compaction may not."""
    if compaction.method != "shake" and not compaction.native:
        return True
    return compaction.tokens_after - fixed_tokens(plan.context) <= plan.room + plan.budget // 2


async def _finished(plan: Plan, draft: Draft, failures: list[str]) -> Draft:
    job = plan.job
    outcome: Verdict = "fell back" if failures else "repaired" if plan.repaired else "passed"
    notices = [*failures, *plan.notices]
    refused = 0 if job.summariser else plan.refused
    if plan.in_place and job.model and (refused or job.model.known_limits().window < plan.window):
        # The window turned out smaller than was planned for, so cut again for the real one.
        brief = Brief.load(draft.compaction.brief)
        again = await make_plan(job, automatic=plan.automatic, refused=refused, brief=brief)
        if draft.compaction.tokens_after - fixed_tokens(plan.context) > again.room:
            draft = await _recut(again, draft)
    unreachable = plan.unreachable and draft.compaction.method in ("shake", "extract")
    return replace(draft, notices=list(dict.fromkeys(notices)), outcome=outcome, unreachable=unreachable)


async def _recut(plan: Plan, draft: Draft) -> Draft:
    old = draft.compaction
    summary = (await _first_of(["soft"], plan))[0] if old.method == "soft" else None
    new = summary or await extract.run(plan, old.layout)
    if old.method == "handoff":  # it covers the whole session already
        new.compaction.method, new.compaction.short_summary = old.method, old.short_summary
    return new
