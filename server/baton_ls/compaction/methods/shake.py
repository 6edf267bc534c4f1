"""Every entry stays, and bulk that can be had again gives way to a pointer."""

import asyncio
from dataclasses import replace

from baton_ls.compaction.assemble import measured
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.compaction.shorten import shortened
from baton_ls.session.entries import Compaction, Note, Pin

_BULKY = 150  # tokens
_LEFT = 200  # characters of each bulky text


async def run(plan: Plan) -> Draft | None:
    base, model = plan.context.compaction, plan.job.model
    if base and base.images and model and not model.settings.snapcompact:
        return None  # it would keep images that this model cannot read
    return await asyncio.to_thread(_shake, plan)


def _shake(plan: Plan) -> Draft | None:
    context, base = plan.context, plan.context.compaction
    stand_ins = {each.id: each for each in [*(base.replacements if base else []), *plan.cut.replacements]}
    changed = plan.cut.shortens
    for entry in context.entries:
        if entry.id >= plan.cut.first_kept_id:
            break
        # A handoff that the session starts from is its memory, not bulk.
        if isinstance(entry, Pin) or (isinstance(entry, Note) and entry.kind == "handoff"):
            continue
        if entry.tokens > _BULKY and (short := shortened(entry, _LEFT, prose=False)).tokens < entry.tokens:
            stand_ins[entry.id], changed = short, True
    if not changed:
        return None
    compaction = replace(
        base
        or Compaction(
            document="", first_kept_id=context.entries[0].id, method="shake", brief=plan.brief.dump()
        ),
        id=0,
        time=0.0,
        method="shake",
        short_summary="Long output gave way to pointers. Every message is still in the context.",
        replacements=list(stand_ins.values()),
    )
    draft = Draft(compaction=compaction, items=[], text=compaction.document)
    if base and base.native:  # its size is more than its document shows
        return measured(plan, draft, base.tokens - measured(plan, draft).compaction.tokens)
    return measured(plan, draft)
