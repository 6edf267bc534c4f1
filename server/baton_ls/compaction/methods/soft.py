"""A summary of what leaves the context, written by a model."""

from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.compaction.waves import write_in_waves


async def run(plan: Plan) -> Draft | None:
    writer = plan.job.writer
    return await write_in_waves(plan, writer, "soft", "summary") if writer else None
