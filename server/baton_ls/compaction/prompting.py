"""The text of a request for a summary or a handoff. Everything here blocks."""

from dataclasses import dataclass
from typing import Literal

from baton_ls.brief.model import Brief, Item
from baton_ls.brief.render import render
from baton_ls.compaction.assemble import composed, within
from baton_ls.compaction.language import language_of
from baton_ls.compaction.plan import Plan
from baton_ls.session.entries import Layout, UserMessage
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags

Task = Literal["write", "turn-prefix", "settle"]


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    instructions: str  # the part of it that no reply should repeat
    free_form: bool = False  # the user's own prompt may ask for any format
    may_be_empty: bool = False  # there is a document already, which may need no change


@dataclass(frozen=True, slots=True)
class Known:
    """What the document holds before this call."""

    items: list[Item]
    is_summary: bool  # otherwise only the facts


def known_so_far(plan: Plan, brief: Brief, layout: Layout, tokens: int) -> Known:
    # Ids add about a sixth.
    items = within(composed(plan, brief, layout, max(tokens * 5 // 6, 100)).items, layout, tokens)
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
    instructions = override or render_prompt(
        _template(layout, task, known),
        layout=layout,
        previous=known.is_summary,
        last=last,
        language=language_of(requests),
        words=max(min(plan.budget, output) // 3 // 50 * 50, 100),
    )
    focus = [settings.custom_instructions, plan.job.focus]
    if plan.automatic and layout == "handoff":
        focus.append(render_prompt("handoff-automatic"))
    facts = [] if known.is_summary else [f"[{item.id}] {item.text}" for item in known.items if item.sources]
    text = render_prompt(
        "compaction-request",
        conversation=conversation,
        previous=escape_tags(render(known.items, layout, ids=True).strip()) if known.is_summary else "",
        additional=[escape_tags(each) for each in [*plan.job.additional_context, *facts]],
        instructions=instructions,
        focus=escape_tags(" ".join(filter(None, map(str.strip, focus)))),
    )
    return Prompt(text, instructions, free_form=bool(override), may_be_empty=known.is_summary or not last)


def _template(layout: Layout, task: Task, known: Known) -> str:
    if task == "settle":
        return "compaction-settle"
    if layout == "handoff":
        return "handoff"
    if task == "turn-prefix":
        return "summary-turn-prefix"
    return "summary-update" if known.is_summary else "summary-initial"
