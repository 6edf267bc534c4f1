"""The facts alone, with whatever a model wrote earlier. It needs no model and always applies."""

import asyncio
from dataclasses import replace

from baton_ls.compaction.assemble import draft_of
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.job import Job
from baton_ls.compaction.plan import Plan, handoff_plan
from baton_ls.session.entries import Layout


async def run(plan: Plan, layout: Layout = "summary") -> Draft:
    plan.job.on_progress("Reading the session", None)
    return await asyncio.to_thread(draft_of, plan, "extract", layout, plan.brief)


async def hand_off(job: Job) -> Draft:
    """Drafts a handoff of the whole session, for a job that has no model."""
    plan = await handoff_plan(job)
    return replace(await run(plan, "handoff"), notices=plan.notices)
