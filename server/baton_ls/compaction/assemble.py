"""From a plan and a brief to a draft. Everything here blocks."""

from dataclasses import replace

from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.render import render
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.compaction.shorten import without_middle
from baton_ls.session.entries import Compaction, Layout, UserMessage
from baton_ls.session.messages import measure
from baton_ls.settings import Method
from baton_ls.tokens import count_tokens

_LEAST_NEEDED: tuple[Section, ...] = ("notes", "conversation", "done", "decisions", "pending", "context")


def draft_of(plan: Plan, method: Method, layout: Layout, brief: Brief, short_summary: str = "") -> Draft:
    job, history = plan.job, plan.history
    follows = plan.in_place and (layout == "summary" or plan.automatic or job.keeps_messages)
    kept = kept_entries(plan) if follows else set()
    # The session's own pins stand beside the document in its context, so that unpinning works at once.
    pins = {history.own(pin.id) for pin in plan.context.pins}
    limit = min(plan.budget * job.stretch, plan.limit)
    outside = Reader(
        layout=layout, budget=plan.budget, limit=limit, focus=job.focus, task=job.task, agent=job.agent
    )
    inside = replace(outside, holds=(kept | pins).__contains__, agent="baton" if plan.in_place else job.agent)
    if layout == "summary":
        outside = replace(inside, holds=kept.__contains__)
    elif follows:  # outside this session a handoff stands alone, and the window sets no limit
        outside = replace(outside, budget=job.budget_for(), limit=job.budget_for() * job.stretch)
    whole = compose(history, outside, brief)
    inner = compose(history, inside, brief) if pins or (follows and layout == "handoff") else whole
    document = inner.text
    if inner.over_budget:
        items = within(inner.items, layout, plan.limit)
        document = render(items, layout)
        plan.notices.append(
            f"Goals, constraints and open items alone exceed the budget of {plan.budget:,} tokens, "
            + ("so the document is longer." if items == inner.items else "and the window holds only a part.")
        )
    compaction = Compaction(
        document=document,
        first_kept_id=plan.cut.first_kept_id,
        method=method,
        layout=layout,
        short_summary=short_summary or whole.short_summary,
        brief=max(whole.brief, inner.brief, key=lambda each: len(each.items)).dump(),
        replacements=plan.cut.replacements,
        request_images=plan.cut.request_images,
    )
    draft = Draft(compaction=compaction, items=whole.items, text=whole.text, kept=sorted(kept), task=job.task)
    draft = replace(draft, last_id=plan.context.last_id, time=plan.time)
    return measured(plan, draft)


def measured(plan: Plan, draft: Draft, unseen_tokens: int = 0) -> Draft:
    """Returns the draft with its token counts and the compaction that it builds on.

    `unseen_tokens` stand for what only the provider can read.
    """
    compaction, context = replace(draft.compaction, automatic=plan.automatic), plan.context
    if plan.in_place:
        compaction.tokens = measure(compaction) + unseen_tokens
        compaction.tokens_before = context.tokens
        compaction.tokens_after = context.compacted(compaction).counted_tokens
    return replace(draft, compaction=compaction, base_id=context.compaction.id if context.compaction else 0)


def kept_entries(plan: Plan) -> set[int]:
    """Returns the cited ids of the entries that stay in the context, a user's message only if whole."""
    cut_short = {each.id for each in plan.cut.replacements if isinstance(each, UserMessage)}
    last_id = plan.job.log.context.last_id  # turns may have gone on while a model was writing
    return {
        plan.history.own(each) for each in range(plan.cut.first_kept_id, last_id + 1) if each not in cut_short
    }


def within(items: list[Item], layout: Layout, tokens: int) -> list[Item]:
    """Returns items that fit in so many tokens: long ones are cut, then the least needed are left out."""
    if count_tokens(render(items, layout, ids=True)) <= tokens:
        return items
    width = max(tokens // 2, 160)
    items = [replace(item, text=without_middle(item.text, width, "…")) for item in items]
    newest = {item.section: item for item in items}

    def need(item: Item) -> int:
        if item.section in _LEAST_NEEDED and item.author != "user":
            return _LEAST_NEEDED.index(item.section)
        standing = item.section in ("goal", "constraints")
        return len(_LEAST_NEEDED) + standing + 2 * (newest[item.section] is item)

    chosen, left = set(), tokens - 60  # for the headings
    for item in sorted(items, key=need)[::-1]:  # among equals, the newest first
        if (cost := count_tokens(f"- [ ] [{item.id}] {item.text} {item.unverified}\n")) <= left:
            chosen.add(item.id)
            left -= cost
    return [item for item in items if item.id in chosen]
