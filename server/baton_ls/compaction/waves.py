"""Writing a document from history as text: windows in waves, merged in order, then settled."""

import asyncio
from dataclasses import dataclass, replace

from baton_ls.brief.merge import merge
from baton_ls.brief.model import Brief
from baton_ls.brief.update import read_update
from baton_ls.compaction.conversation import conversation
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.finished import FinishedWindows
from baton_ls.compaction.plan import Plan, scale_of
from baton_ls.compaction.prompting import Assignment, Known, Prompt, known_so_far, prompt_for, starting_brief
from baton_ls.compaction.windows import Material, Window, needs_settling, split
from baton_ls.compaction.writer import Writer, WriterReply, ask, checked_draft, output_tokens
from baton_ls.errors import BatonError
from baton_ls.providers.base import Limits, Request
from baton_ls.providers.errors import ContextOverflowError
from baton_ls.session.entries import Layout, UserMessage
from baton_ls.settings import Method
from baton_ls.templates import render_prompt
from baton_ls.tokens import count_tokens

_PARALLEL = 4
_MARGIN = 1.15  # other tokenizers count more than ours
_SPARE = 150  # tokens for the tags, and for a request to repair
_FOR_FACTS = 4800  # tokens for the user's words and the open facts, beside a model's own items
_LEAST_ROOM = 200
_ENDING = 1500  # tokens of conversation that the settling call sees


async def write_in_waves(plan: Plan, writer: Writer, method: Method, layout: Layout) -> Draft:
    """Has the writer draft a handoff of the whole session, or a summary of what leaves the context."""
    last = plan.last_position if layout == "handoff" else plan.history.reached(plan.cut.first_kept_id - 1)
    plan.job.on_progress("Reading the session", None)
    material = await asyncio.to_thread(_unwritten, plan, layout, last)
    brief = await asyncio.to_thread(starting_brief, plan, last)
    waves = _Waves(plan, writer, layout, await writer.limits(), brief)
    if material:
        await waves.write(material)
    return await asyncio.to_thread(checked_draft, plan, method, layout, waves.brief, waves.short_summary)


def _unwritten(plan: Plan, layout: Layout, last: int) -> Material | None:
    """Returns the history up to `last` that no model has written about, or None if there is none."""
    history, live = plan.history, plan.context.entries
    utterances = conversation(history, history.position(plan.brief.covers), last)
    if not utterances and live and plan.job.focus:  # a new focus is worth a second look
        utterances = conversation(history, history.reached(live[0].id - 1), last)
    starts = [
        index
        for index, each in enumerate(utterances)
        if each.tag == "user" and isinstance(history.log.entry(history.position(each.entry_id)), UserMessage)
    ]
    at = starts[-1] if starts and layout == "summary" and plan.cut.inside_turn else len(utterances)
    return Material(utterances[:at], utterances[at:]) if utterances else None


@dataclass(slots=True)
class _Part:
    window: Window
    answer: WriterReply | None = None
    known: Known | None = None  # what its writer was shown


class _Waves:
    def __init__(self, plan: Plan, writer: Writer, layout: Layout, limits: Limits, brief: Brief) -> None:
        self.plan, self.writer, self.layout, self.limits = plan, writer, layout, limits
        self.brief, self.short_summary = brief, ""
        self.parallel = plan.job.settings.parallel_windows or limits.slots or _PARALLEL
        self.scale = scale_of(plan.context) if plan.in_place and writer is plan.job.model else 1.0
        self.finished = FinishedWindows(plan.job.log.header, writer.origin)
        self.done: list[Window] = []
        self.waiting: list[_Part] = []
        self.system = ""

    async def write(self, material: Material) -> None:
        refused = bool(self.plan.refused)
        while self.waiting or not self.done:
            self.limits = await self.writer.limits()
            await asyncio.to_thread(self._lay_out, material)
            # After a refusal one window tries the new size first.
            refused = await self._wave(1 if refused else self.parallel)
            await asyncio.to_thread(self._merge_finished)
        if needs_settling(self.done, self.parallel):
            await self._settle()
        if len(self.done) > 1:
            await asyncio.to_thread(self.finished.clear)

    @property
    def total(self) -> int:
        return len(self.done) + len(self.waiting)

    @property
    def output(self) -> int:
        planned = output_tokens(self.limits)
        return min(planned, self.plan.refused // 4) if self.plan.refused else planned

    @property
    def capacity(self) -> int:
        """The most tokens that a whole prompt may have, in Baton's count."""
        stated = int((self.limits.window - self.output) / (self.scale * _MARGIN))
        return min(stated, self.plan.refused // 2) if self.plan.refused else stated

    @property
    def known_tokens(self) -> int:
        written = sum(len(item.text) for item in self.brief.items) // 3
        return min(self.plan.budget * 6 // 5, self.capacity // 4, written + _FOR_FACTS)

    def _lay_out(self, material: Material) -> None:
        """Plans the windows that are not written yet, for the room as it is now known."""
        self.system = render_prompt("compaction-system")
        bare = prompt_for(self.plan, self.layout, Known([], True), output=self.output)
        room = self.capacity - self.known_tokens - count_tokens(self.system + bare.text) - _SPARE
        if room < _LEAST_ROOM:
            problem = (
                "refuses even short requests as too long" if self.plan.refused else "has too small a window"
            )
            raise BatonError(f"the model {problem}: check its contextWindow")
        if not self.done and not any(part.answer for part in self.waiting):
            self.waiting = [_Part(each) for each in material.windows(room, self.parallel)]
            return
        self.waiting = [
            piece
            for part in self.waiting
            for piece in ([part] if part.answer else map(_Part, split(part.window, room)))
        ]

    async def _wave(self, size: int) -> bool:
        """Writes that many windows at once, and returns whether one was refused as too long.

        Other failures are raised once the wave is over.
        """
        known = await asyncio.to_thread(
            known_so_far, self.plan, self.brief, self.layout, self.known_tokens, self.plan.brief.covers
        )
        parts = [part for part in self.waiting if not part.answer][:size]
        self._report()
        results = await asyncio.gather(*(self._write(part, known) for part in parts), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException) and not isinstance(result, ContextOverflowError):
                raise result
        return any(results)

    async def _write(self, part: _Part, known: Known) -> None:
        last, alone = part is self.waiting[-1], self.total == 1
        task: Assignment = "turn-prefix" if part.window.opens_turn else "write"
        prompt = await self._prompt(part.window, known, task, last)
        if not alone and (text := await asyncio.to_thread(self.finished.reply_to, prompt.text)):
            update = await asyncio.to_thread(read_update, text, prompt=prompt.instructions, free_form=True)
            answer = WriterReply(update, text)
        else:
            answer = await self._ask(prompt, stream=last)
            if not alone:
                await asyncio.to_thread(self.finished.keep, prompt.text, answer.text)
        part.answer, part.known = answer, known
        self._report()

    async def _settle(self) -> None:
        """Asks once more, to settle statuses across windows. A failure here is only reported."""
        self.plan.job.on_progress(
            "Settling what is done and what is open", len(self.done) / (len(self.done) + 1)
        )
        known = await asyncio.to_thread(
            known_so_far, self.plan, self.brief, self.layout, self.capacity // 2, self.brief.covers
        )
        room = min(_ENDING, self.capacity // 8)
        slices = await asyncio.to_thread(split, self.done[-1], room // 4)
        ending = Window([piece for window in slices[-4:] for piece in window.pieces])
        try:
            answer = await self._ask(await self._prompt(ending, known, "settle", True), stream=False)
        except BatonError as error:
            self.plan.notices.append(f"Some items may be out of date, for the last check failed: {error}")
        else:
            await asyncio.to_thread(self._merge, answer, known)

    async def _prompt(self, window: Window, known: Known, task: Assignment, last: bool) -> Prompt:
        def build() -> Prompt:
            plan, text = self.plan, window.text
            prompt = prompt_for(
                plan, self.layout, known, conversation=text, task=task, last=last, output=self.output
            )
            # An endpoint is no model of ours to instruct, and answers in a format of its own.
            free_form = prompt.free_form or self.writer is not plan.job.writer
            return replace(prompt, free_form=free_form, may_be_empty=self.total > 1)

        return await asyncio.to_thread(build)

    async def _ask(self, prompt: Prompt, *, stream: bool) -> WriterReply:
        tokens = await asyncio.to_thread(count_tokens, self.system + prompt.text)
        output = min(self.output, self.limits.output_room(round(tokens * self.scale) + _SPARE))

        def request_for(text: str) -> Request:
            return Request(system=self.system, messages=[UserMessage(text=text)], max_output=output)

        try:
            answer = await ask(self.plan, self.writer, request_for, prompt, stream=stream)
        except ContextOverflowError:
            self.plan.refused = min(self.plan.refused or tokens, tokens)
            raise
        self.scale = max(self.scale, min(answer.prompt_tokens / tokens, 2.0))
        return answer

    def _merge_finished(self) -> None:
        while self.waiting and (part := self.waiting[0]).answer and part.known:
            self._merge(part.answer, part.known)
            self.done.append(self.waiting.pop(0).window)

    def _merge(self, answer: WriterReply, known: Known) -> None:
        self.brief = merge(self.brief, answer.update, known.items, self.plan.history)
        self.short_summary = answer.update.short_summary or self.short_summary

    def _report(self) -> None:
        total = self.total
        written = len(self.done) + sum(bool(part.answer) for part in self.waiting)
        if total == 1 and not written:
            self.plan.job.on_progress("Waiting for the model", None)
        elif written < total:
            self.plan.job.on_progress(f"Window {written + 1} of {total}", written / (total + 1))
