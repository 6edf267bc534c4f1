"""A handoff document. Where the context allows, it is one side request on the live, cached prefix."""

import asyncio
from dataclasses import replace

from baton_ls.brief.merge import merge
from baton_ls.brief.model import Brief
from baton_ls.brief.update import UnusableReplyError
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan, scale_of
from baton_ls.compaction.prompting import Known, Prompt, known_so_far, prompt_for, starting_brief
from baton_ls.compaction.waves import write_in_waves
from baton_ls.compaction.writer import ask, checked_draft, output_tokens
from baton_ls.errors import BatonError, GenerationError
from baton_ls.providers.base import Limits, Model, Request, live_request
from baton_ls.providers.errors import ContextOverflowError
from baton_ls.session.entries import UserMessage
from baton_ls.session.messages import measure
from baton_ls.tokens import count_tokens

_LEAST_OUTPUT = 1200  # tokens
_REPAIR_TOKENS = 100


async def run(plan: Plan) -> Draft | None:
    job = plan.job
    if not job.writer:
        return None
    try:
        # With another writer, or no system prompt, there is no cached prefix to share.
        shares_prefix = job.model and not job.summariser and plan.context.instructions and not plan.refused
        draft = await _on_live_prefix(plan, job.writer) if shares_prefix else None
        return draft or await write_in_waves(plan, job.writer, "handoff", "handoff")
    except BatonError as error:
        if plan.automatic and isinstance(error, UnusableReplyError) and error.flaw == "empty":
            plan.notices.append("The model wrote an empty handoff, so the next method ran.")
            return None
        raise GenerationError(error) from error


async def _on_live_prefix(plan: Plan, model: Model) -> Draft | None:
    """Asks for the handoff after the live context. Returns None when that does not fit the window."""
    limits = await model.limits()
    brief = await asyncio.to_thread(starting_brief, plan, plan.last_position)
    prepared = await asyncio.to_thread(_prepare, plan, brief, limits)
    if not prepared:
        return None
    live, known, prompt, tokens = prepared

    def request_for(text: str) -> Request:
        return replace(live, messages=[*live.messages, UserMessage(text=text)], tool_choice="none")

    plan.job.on_progress("Waiting for the model", None)
    try:
        answer = await ask(plan, model, request_for, prompt, stream=True)
    except ContextOverflowError:
        plan.refused = tokens
        return None
    brief = await asyncio.to_thread(merge, brief, answer.update, known.items, plan.history)
    return await asyncio.to_thread(
        checked_draft, plan, "handoff", "handoff", brief, answer.update.short_summary
    )


def _prepare(plan: Plan, brief: Brief, limits: Limits) -> tuple[Request, Known, Prompt, int] | None:
    job = plan.job
    context = plan.context if plan.in_place else job.log.context
    rules = context.instructions
    used = context.tokens + (measure(rules) if rules and not rules.tokens else 0)
    wanted = output_tokens(limits)
    least = min(wanted, _LEAST_OUTPUT)
    if min(limits.output_room(used), limits.window - used) < least:
        return None
    known = known_so_far(
        plan, brief, "handoff", min(plan.budget * 6 // 5, (limits.window - used) // 3), brief.covers
    )
    prompt = prompt_for(plan, "handoff", known, output=min(wanted, (limits.window - used) // 3))
    tokens = used + round(count_tokens(prompt.text) * scale_of(context)) + _REPAIR_TOKENS
    output = min(wanted, limits.output_room(tokens))
    if output < least:
        return None
    return live_request(context, job.tools, job.log.header.id, output), known, prompt, tokens
