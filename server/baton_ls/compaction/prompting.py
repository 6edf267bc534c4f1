"""The text of a request for a summary or a handoff. Everything here blocks."""

from dataclasses import dataclass, replace
from typing import Literal

from baton_ls.brief.compose import for_writer
from baton_ls.brief.model import OPEN_WORK, Brief, Item
from baton_ls.brief.render import render
from baton_ls.brief.wording.carried import items_of
from baton_ls.compaction.assemble import within
from baton_ls.compaction.language import language_of
from baton_ls.compaction.plan import Plan
from baton_ls.session.entries import Layout
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags

Assignment = Literal["write", "turn-prefix", "settle"]
_UNSETTLED = ("goal", *OPEN_WORK, "context")  # the sections whose items later work can overtake


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    instructions: str  # the part of it that no reply should repeat
    free_form: bool = False  # the user's own prompt may ask for any format
    may_be_empty: bool = False  # it is for one window of several


@dataclass(frozen=True, slots=True)
class Known:
    """What the document holds before this call."""

    items: list[Item]  # which it may correct or close
    is_summary: bool  # otherwise only the facts
    words: tuple[str, ...] = ()  # of the user, each with the entry id to cite


def starting_brief(plan: Plan, last: int) -> Brief:
    """Returns what a writer builds on, if it reads up to that position."""
    brief, history = plan.brief, plan.history
    covers = history.position(brief.covers)
    with history.facts() as facts:
        notes = [note for note in facts.conversation.handoffs if covers < note.id <= last]
    adopted = [
        replace(item, sources=(history.cited(note.id),))
        for note in notes
        for at, item in enumerate(items_of(note))
        if item.section != "conversation" and f"carried:{history.cited(note.id)}:{at}" not in brief.dismissed
    ]
    numbered = (
        replace(item, id=f"m{number}", keys=()) for number, item in enumerate(adopted, brief.next_number)
    )
    return replace(
        brief,
        items=(*brief.items, *numbered),
        next_number=brief.next_number + len(adopted),
        covers=history.cited(max(covers, last)),
    )


def known_so_far(plan: Plan, brief: Brief, layout: Layout, tokens: int, words_until: int) -> Known:
    """Returns what a writer is shown of the document, in about so many tokens.

    The user's words after the entry `words_until` are left out, since the writer has them already.
    """
    items = for_writer(plan.history, brief, max(tokens * 5 // 6, 100), words_until)  # ids add about a sixth
    words = tuple(item.text for item in items if item.kind == "words")
    items = within([item for item in items if item.kind != "words"], layout, tokens)
    base = plan.context.compaction
    return Known(items, bool(brief.items or (base and base.document)), words)


def prompt_for(
    plan: Plan,
    layout: Layout,
    known: Known,
    *,
    conversation: str = "",
    task: Assignment = "write",
    last: bool = True,
    output: int,
) -> Prompt:
    """Returns the request to a writer. With no `conversation`, it is about the messages before it."""
    settings = plan.job.settings
    override = settings.prompt_override.strip() if layout == "summary" and task != "settle" else ""
    with plan.history.facts() as facts:
        requests = [turn.request.text for turn in facts.conversation.turns[-30:] if turn.request]
    # Output is the slow part of a call, and an update or one window of several has less to say.
    words = min(plan.budget, output) // (5 if known.is_summary or not last else 3)
    instructions = override or render_prompt(
        _template(layout, task, known),
        layout=layout,
        previous=known.is_summary,
        last=last,
        unsettled=[item.id for item in known.items if item.section in _UNSETTLED and item.author == "model"],
        language=language_of(requests),
        words=max(words // 50 * 50, 100),
    )
    focus = [settings.custom_instructions, plan.job.focus]
    if plan.automatic and layout == "handoff":
        focus.append(render_prompt("handoff-automatic"))
    stated = [] if known.is_summary else [f"[{item.id}] {item.text}" for item in known.items]
    previous = render(known.items, layout, ids=True).strip() or render_prompt("compaction-nothing")
    text = render_prompt(
        "compaction-request",
        conversation=conversation,
        previous=escape_tags(previous) if known.is_summary else "",
        additional=[escape_tags(each) for each in [*plan.job.additional_context, *known.words, *stated]],
        instructions=instructions,
        focus=escape_tags(" ".join(filter(None, map(str.strip, focus)))),
    )
    return Prompt(text, instructions, free_form=bool(override))


def _template(layout: Layout, task: Assignment, known: Known) -> str:
    if task == "settle":
        return "compaction-settle"
    if layout == "handoff":
        return "handoff"
    if task == "turn-prefix":
        return "summary-turn-prefix"
    return "summary-update" if known.is_summary else "summary-initial"
