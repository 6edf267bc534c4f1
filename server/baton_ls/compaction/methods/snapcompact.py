"""Old history drawn as images of dense text, beside the facts. No model is called."""

import asyncio
from dataclasses import replace

from baton_ls.compaction.assemble import draft_of, measured
from baton_ls.compaction.conversation import DETAILS, Utterance, conversation
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.session.messages import IMAGE_TOKENS
from baton_ls.templates import render_prompt

_MOST_PAGES = 16  # providers scale images down, or refuse them, past about twenty


async def run(plan: Plan) -> Draft | None:
    model = plan.job.model
    if not model or not model.settings.snapcompact:
        return None
    plan.job.on_progress("Drawing the history", None)
    return await asyncio.to_thread(_draw, plan)


def _draw(plan: Plan) -> Draft | None:
    from baton_ls.compaction import pages  # loads Pillow

    base = plan.context.compaction
    freed = plan.cut.dropped_tokens + (base.tokens if base else 0)
    draft = draft_of(plan, "snapcompact", "summary", plan.brief)
    room = min(plan.room - plan.cut.kept_tokens, freed * 4 // 5) - draft.compaction.tokens
    most_lines = min(room // IMAGE_TOKENS, _MOST_PAGES) * pages.ROWS
    history = plan.history
    utterances = conversation(
        history, history.position(plan.brief.covers), history.reached(plan.cut.first_kept_id - 1)
    )
    if most_lines <= 0 or not utterances:
        return None
    if not pages.can_draw(
        " ".join(each.text[:500] for each in utterances if each.tag in ("user", "assistant"))
    ):
        plan.notices.append("The font for images lacks this session's script, so none were drawn.")
        return None

    near = utterances[-most_lines:]  # each takes a line at least
    for detail in DETAILS[2:]:
        drawn = _newest([pages.lines(_line(each, detail)) for each in near], most_lines)
        if len(drawn) == len(utterances):
            break
    if not drawn:
        return None
    first = utterances[-len(drawn)].entry_id
    left_out = render_prompt("compaction-images", first=first, missing=len(drawn) < len(utterances))
    compaction = replace(
        draft.compaction,
        document=f"{draft.compaction.document}\n{left_out}\n",
        images=pages.draw([line for lines in drawn for line in lines]),
    )
    return measured(plan, replace(draft, compaction=compaction))


def _line(utterance: Utterance, detail: int) -> str:
    return f"[{utterance.tag} e{utterance.entry_id}] {utterance.shortened(detail)}"


def _newest(wrapped: list[list[str]], lines: int) -> list[list[str]]:
    for count, each in enumerate(reversed(wrapped)):
        lines -= len(each)
        if lines < 0:
            return wrapped[len(wrapped) - count :]
    return wrapped
