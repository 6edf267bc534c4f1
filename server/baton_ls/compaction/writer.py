"""One question to a model: ask, read the reply, and ask once more if it cannot be used."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from baton_ls.brief.check import check
from baton_ls.brief.model import Brief
from baton_ls.brief.update import UnusableReplyError, Update, read_update
from baton_ls.compaction.assemble import draft_of
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.plan import Plan
from baton_ls.compaction.prompting import Prompt
from baton_ls.providers.base import Limits, OnDelta, Request
from baton_ls.providers.errors import TransientError
from baton_ls.session.entries import AssistantMessage, Layout
from baton_ls.settings import Method
from baton_ls.templates import render_prompt

_MOST_OUTPUT = 16_384  # reasoning counts too


class Writer(Protocol):
    """The part of a `Model` that writing needs."""

    origin: str

    async def limits(self) -> Limits: ...

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> AssistantMessage: ...


@dataclass(frozen=True, slots=True)
class WriterReply:
    update: Update
    text: str
    prompt_tokens: int = 0  # as the provider counted them


async def ask(
    plan: Plan, writer: Writer, request_for: Callable[[str], Request], prompt: Prompt, *, stream: bool
) -> WriterReply:
    """Returns the writer's answer. Raises `UnusableReplyError` at a second bad reply, or `ProviderError`."""

    def on_delta(kind: str, chunk: str) -> None:
        if kind == "retry":
            plan.job.on_progress(chunk, None)
        elif kind == "text":
            plan.job.on_text(chunk)

    async def attempt(text: str) -> WriterReply:
        reply = await writer.complete(request_for(text), on_delta if stream else None)
        update = await asyncio.to_thread(_read, reply, prompt)
        return WriterReply(update, reply.text, reply.usage.input if reply.usage else 0)

    try:
        return await attempt(prompt.text)
    except UnusableReplyError as error:
        flaw = error.flaw
    except TransientError as error:
        if not error.after_output:  # it has been retried already
            raise
        flaw = "cut off"
    plan.repaired = True
    plan.job.on_progress(f"The reply was {flaw}: asking again", None)
    if stream:
        plan.job.on_text("\n\n---\n\n")
    return await attempt(f"{prompt.text}\n\n{render_prompt('compaction-repair', flaw=flaw)}")


def output_tokens(limits: Limits) -> int:
    """Returns how many tokens to leave for a writer's reply."""
    return min(limits.max_output, limits.window // 6, _MOST_OUTPUT)


def checked_draft(plan: Plan, method: Method, layout: Layout, brief: Brief, short_summary: str) -> Draft:
    """Holds a model's items against the log, and returns the draft that they make. It blocks."""
    checked = check(brief, plan.brief, plan.history)
    plan.notices += checked.notices
    # The focus was for the writer's prompt alone.
    unfocused = replace(plan, job=replace(plan.job, focus=""))
    return draft_of(unfocused, method, layout, checked.brief, short_summary)


def _read(reply: AssistantMessage, prompt: Prompt) -> Update:
    if reply.stop in ("length", "refusal"):
        raise UnusableReplyError("cut off" if reply.stop == "length" else "a refusal")
    update = read_update(reply.text, prompt=prompt.instructions, free_form=prompt.free_form)
    if not (update.items or update.closed or update.short_summary or prompt.may_be_empty):
        raise UnusableReplyError("not in the format")
    return update
