"""A configured compaction endpoint, or else the provider's own compaction."""

import asyncio
import json
from dataclasses import dataclass, replace

from baton_ls.brief.update import read_update
from baton_ls.compaction.assemble import draft_of, measured
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.compaction.waves import write_in_waves
from baton_ls.compaction.writer import output_tokens
from baton_ls.providers.base import Limits, Model, OnDelta, Request, live_request
from baton_ls.providers.remote import summarise_remotely
from baton_ls.session.entries import AssistantMessage, Native, Text, entry_text
from baton_ls.tokens import count_tokens

_SEALED_CHARACTERS = 5  # of encrypted content, for each token that it stands for


async def run(plan: Plan) -> Draft | None:
    job = plan.job
    if url := job.settings.remote_endpoint:
        # An endpoint does not tell its window, so it gets what a local call would.
        limits = await job.writer.limits() if job.writer else Limits(plan.window, plan.window // 4, "guess")
        own = replace(plan, refused=0)  # what it refuses says nothing of the chat model
        draft = await write_in_waves(own, _Endpoint(url, replace(limits, slots=None)), "remote", "summary")
        plan.repaired = own.repaired
        return draft
    if job.model and job.model.settings.native_compaction and plan.cut.dropped_tokens and not plan.refused:
        return await _native(plan, job.model)
    return None


@dataclass(slots=True)
class _Endpoint:
    origin: str
    assumed: Limits

    async def limits(self) -> Limits:
        return self.assumed

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> AssistantMessage:
        prompt = entry_text(request.messages[-1])
        summary = await summarise_remotely(self.origin, request.system, prompt, request.max_output)
        return AssistantMessage(parts=[Text(summary)])


async def _native(plan: Plan, model: Model) -> Draft | None:
    job, limits = plan.job, await model.limits()
    leaving = replace(
        plan.context, entries=[e for e in plan.context.entries if e.id < plan.cut.first_kept_id]
    )
    if leaving.counted_tokens + output_tokens(limits) > limits.window:
        return None
    output = min(output_tokens(limits), limits.output_room(leaving.counted_tokens))
    job.on_progress("The provider is compacting", None)
    # Pins stay out of what Baton cannot edit, so that unpinning still works.
    pins = {pin.id for pin in leaving.pins}
    leaving = replace(leaving, pins=[], entries=[entry for entry in leaving.entries if entry.id not in pins])
    request = await asyncio.to_thread(live_request, leaving, job.tools, job.log.header.id, output)
    result = await model.compact(request)
    return await asyncio.to_thread(_with_facts, plan, *result) if result else None


def _with_facts(plan: Plan, native: Native, text: str) -> Draft:
    """Returns a draft that holds the provider's compaction beside the facts.

    The brief's `covers` stays, so a later summary by any other model reads this history from the log.
    """
    if text:
        read_update(text, free_form=True)  # raises for junk
    draft = draft_of(plan, "remote", "summary", plan.brief)
    draft.compaction.native = native
    unseen = count_tokens(text) if text else len(json.dumps(native.items)) // _SEALED_CHARACTERS
    return measured(plan, draft, unseen)
