"""From a plan and a brief to a draft. Everything here blocks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from baton_ls.brief.compose import compose
from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.render import render
from baton_ls.brief.repo import repo_state
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.compaction.shorten import without_middle
from baton_ls.session.entries import Compaction, Layout, UserMessage
from baton_ls.session.messages import measure
from baton_ls.settings import Method
from baton_ls.tokens import count_tokens

# A cancelled draft leaves its thread running, so the lock has to be one that threads hold.
_using_facts = threading.Lock()
_LEAST_NEEDED: tuple[Section, ...] = ("notes", "conversation", "done", "decisions", "pending", "context")


def draft_of(plan: Plan, method: Method, layout: Layout, brief: Brief, short_summary: str = "") -> Draft:
    job, pins = plan.job, plan.context.pins
    follows = plan.in_place and (layout == "summary" or plan.automatic or job.keeps_messages)
    with facts_of(plan) as facts:
        write = partial(
            compose, facts, brief, layout=layout, repo=repo_state(facts.workspace), focus=job.focus
        )
        for_context = partial(
            write,
            budget=plan.budget,
            limit=min(plan.budget * job.stretch, plan.limit),
            kept=kept_entries(plan) if follows else (),
        )
        inner = for_context()
        if layout == "handoff" and (plan.in_place or pins):
            # A handoff is also read outside this session, where it stands alone and the window sets no limit.
            budget = job.budget or job.settings.budget_tokens
            whole = write(budget=budget, limit=budget * job.stretch, pins=pins)
        else:
            whole = for_context(pins=pins) if pins else inner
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
    kept = sorted(kept_entries(plan)) if follows else []
    draft = Draft(
        compaction=compaction, items=whole.items, text=whole.text, kept=kept, last_id=plan.context.last_id
    )
    return measured(plan, draft)


def measured(plan: Plan, draft: Draft, unseen_tokens: int = 0) -> Draft:
    """With its sizes and its base. `unseen_tokens` stand for what only the provider can read."""
    compaction, context = replace(draft.compaction, automatic=plan.automatic), plan.context
    if plan.in_place:
        compaction.tokens = measure(compaction) + unseen_tokens
        compaction.tokens_before = context.tokens
        compaction.tokens_after = context.compacted(compaction).counted_tokens
    return replace(draft, compaction=compaction, base_id=context.compaction.id if context.compaction else 0)


@contextmanager
def facts_of(plan: Plan) -> Iterator[Facts]:
    """Up to date, and for one thread at a time."""
    with _using_facts:
        plan.job.facts.update(plan.job.log)
        yield plan.job.facts


def kept_entries(plan: Plan) -> set[int]:
    """Those that stay in the context. A message of the user's counts only if it stays whole."""
    cut_short = {each.id for each in plan.cut.replacements if isinstance(each, UserMessage)}
    last_id = max(plan.context.last_id, plan.job.facts.last_id)
    return set(range(plan.cut.first_kept_id, last_id + 1)) - cut_short


def within(items: list[Item], layout: Layout, tokens: int) -> list[Item]:
    """The last resort for a window that is too small: shorten long items, then leave out the least needed."""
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
