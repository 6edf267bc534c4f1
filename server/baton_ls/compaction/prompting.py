"""The text of a request for a summary or a handoff. Everything here blocks."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from baton_ls.brief.merge import can_be_cited
from baton_ls.brief.model import Brief, Item
from baton_ls.brief.render import render
from baton_ls.brief.wording.next_steps import is_stand_in
from baton_ls.compaction.assemble import composed, within
from baton_ls.compaction.language import language_of
from baton_ls.compaction.plan import Plan
from baton_ls.session.entries import Layout, UserMessage
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags

Task = Literal["write", "turn-prefix", "settle"]
_FIRST_ITEM = Item(id="m0", section="notes", text="…", author="model")
_LABEL = re.compile(r"^(\S+ (?:\[[ x]\] )?)\[(\w+)\] ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    instructions: str  # the part of it that no reply should repeat
    free_form: bool = False  # the user's own prompt may ask for any format
    may_be_empty: bool = False  # it is for one window of several


@dataclass(frozen=True, slots=True)
class Known:
    """What the document holds before this call."""

    items: list[Item]
    is_summary: bool  # otherwise only the facts


def starting_brief(plan: Plan, covers: int) -> Brief:
    """What a writer builds on. A handoff or summary from elsewhere becomes items that it can change."""
    brief, budget = plan.brief, plan.job.budget or plan.job.settings.budget_tokens
    carried = [
        item
        for item in composed(plan, brief, "summary", budget).items
        if item.id.startswith("h") and item.section != "constraints" and item.sources[0] <= covers
    ]
    numbered = enumerate(carried, brief.next_number)
    return replace(
        brief,
        items=(*brief.items, *(replace(item, id=f"m{number}", author="model") for number, item in numbered)),
        next_number=brief.next_number + len(carried),
        covers=max(brief.covers, covers),
    )


def known_so_far(plan: Plan, brief: Brief, layout: Layout, tokens: int) -> Known:
    # Some facts only stand in until a model has written. Shown as kept, they would be lost.
    written = replace(brief, items=brief.items or (_FIRST_ITEM,))
    items = composed(plan, written, layout, max(tokens * 5 // 6, 100)).items  # ids add about a sixth
    items = [item for item in items if item.id != _FIRST_ITEM.id and not is_stand_in(item)]
    items = within(items, layout, tokens)
    base = plan.context.compaction
    return Known(items, bool(brief.items or (base and base.document)))


def prompt_for(
    plan: Plan,
    layout: Layout,
    known: Known,
    *,
    conversation: str = "",
    task: Task = "write",
    last: bool = True,
    output: int,
) -> Prompt:
    """With no `conversation`, it is the one in the messages before this prompt."""
    settings = plan.job.settings
    override = settings.prompt_override.strip() if layout == "summary" and task != "settle" else ""
    requests = [each.text for each in plan.context.entries if isinstance(each, UserMessage)]
    # Output is the slow part of a call, and an update or one window of several has less to say.
    words = min(plan.budget, output) // (5 if known.is_summary or not last else 3)
    instructions = override or render_prompt(
        _template(layout, task, known),
        layout=layout,
        previous=known.is_summary,
        last=last,
        language=language_of(requests),
        words=max(words // 50 * 50, 100),
    )
    focus = [settings.custom_instructions, plan.job.focus]
    if plan.automatic and layout == "handoff":
        focus.append(render_prompt("handoff-automatic"))
    facts = [f"[{item.id}] {item.text}" for item in known.items if item.sources and can_be_cited(item)]
    text = render_prompt(
        "compaction-request",
        conversation=conversation,
        previous=escape_tags(_with_ids(known.items, layout)) if known.is_summary else "",
        additional=[
            escape_tags(each) for each in [*plan.job.additional_context, *([] if known.is_summary else facts)]
        ],
        instructions=instructions,
        focus=escape_tags(" ".join(filter(None, map(str.strip, focus)))),
    )
    return Prompt(text, instructions, free_form=bool(override))


def _with_ids(items: list[Item], layout: Layout) -> str:
    """An id that a reply can do nothing with only invites a copy of its item."""
    text = render(items, layout, ids=True).strip()
    idle = {item.id for item in items if not can_be_cited(item)}
    return _LABEL.sub(lambda found: found[1] if found[2] in idle else found[0], text)


def _template(layout: Layout, task: Task, known: Known) -> str:
    if task == "settle":
        return "compaction-settle"
    if layout == "handoff":
        return "handoff"
    if task == "turn-prefix":
        return "summary-turn-prefix"
    return "summary-update" if known.is_summary else "summary-initial"
