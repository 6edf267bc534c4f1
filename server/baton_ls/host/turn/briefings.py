"""What a hosted agent is sent beside a prompt: a handoff, what it has missed, or the user's words again.

No model is asked, so it is ready at once, and also when a quota has run out.
"""

import asyncio
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from baton_ls.brief.compose import repeats
from baton_ls.brief.facts import Facts
from baton_ls.brief.masking.entries import masker_for
from baton_ls.brief.model import Brief
from baton_ls.brief.reminder import reminder
from baton_ls.brief.render import render
from baton_ls.compaction.conversation import passages_of
from baton_ls.compaction.job import Job
from baton_ls.compaction.runner import hand_off
from baton_ls.host.host import LiveSession
from baton_ls.plugins.block import framed
from baton_ls.session.context import Context, Visible
from baton_ls.session.entries import AgentSession, Briefing, Entry, Header, Message, Note, Pin, ToolResult
from baton_ls.session.log import Log
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags

_NEWEST = 32_000  # characters of the newest turns
_DETAIL = 1500  # characters of one tool's output among them
_REMINDER = 12_000  # characters
_ALL_KEPT = 30_000  # tokens; more than a compaction keeps, so a context that was just compacted goes whole
_REMINDER_LABEL = "reminder"


async def briefing(live: LiveSession, facts: Facts, state: AgentSession, before: int) -> Briefing | None:
    """What the agent's session does not know of the entries before that id."""
    log = _Before(live.session, before)
    context = log.context
    has_history = context.compaction or any(_is_history(each) for each in context.entries)
    if state.seen or not has_history:
        return await asyncio.to_thread(_catch_up, log, state)
    compaction = context.compaction
    is_readable = (
        compaction and compaction.method != "imported" and not (compaction.native or compaction.images)
    )
    if compaction and compaction.document and is_readable and context.counted_tokens <= _ALL_KEPT:
        document = compaction.document
        newest, _ = await asyncio.to_thread(_newest, context.entries, None)
    else:
        # The new document holds the one that the session started from.
        entries = [each for each in context.entries if isinstance(each, Message) or not _is_history(each)]
        newest, first_id = await asyncio.to_thread(_newest, entries, _NEWEST)
        draft = await hand_off(Job(log=log, facts=facts, settings=live.host.settings.compaction))
        shown = range(first_id or before, before)
        own = (item for item in draft.items if item.kind != "pin")
        document = render((i for i in own if i.section == "goal" or not repeats(i, shown)), "handoff")
    text = await asyncio.to_thread(_written, log, document=document, newest=newest, pins=context.pins)
    return Briefing(agent=state.agent, kind="handoff", text=text)


def restoring_note(log: Log) -> Note | None:
    """The user's words for Baton's own loop, if a hosted agent has compacted them away. It blocks."""
    context = log.context
    compaction = context.compaction
    if not (compaction and compaction.method == "imported" and compaction.automatic):
        return None
    if any(_is_reminder(each) and each.id > compaction.id for each in context.entries):
        return None
    text = _reminder(log, range(compaction.first_kept_id, context.last_id + 1), compaction.document)
    return Note(text=text, label=_REMINDER_LABEL) if text else None


def _catch_up(log: Log, state: AgentSession) -> Briefing | None:
    context = log.context
    compaction = context.compaction
    missed = [each for each in context.entries if each.id > state.seen]
    newest, first_id = _newest(missed, _NEWEST)
    shown = range(first_id or context.last_id + 1, context.last_id + 1)
    restored = earlier = ""
    if compaction and compaction.method == "imported" and state.base < compaction.id <= state.seen:
        restored = framed(log, shown, compaction.document, dismissed=_dismissed(log))
    elif (missed and missed[0].id not in shown) or (compaction and compaction.first_kept_id > state.seen):
        earlier = _reminder(log, {*range(state.seen + 1), *shown}, "")
    in_force = {pin.id for pin in context.pins}
    unpinned = (log.entry(each) for each in state.pins if each not in in_force)
    news = _written(
        log,
        earlier=earlier,
        newest=newest,
        pins=[pin for pin in context.pins if pin.id not in state.pins or restored],
        unpinned=[each for each in unpinned if isinstance(each, Pin)],
    )
    if not (restored or news):
        return None
    text = "\n\n".join(filter(None, [restored, news]))
    return Briefing(agent=state.agent, kind="reminder" if restored else "catch_up", text=text)


def _written(
    log: Log,
    *,
    newest: str,
    pins: Sequence[Pin],
    document: str = "",
    earlier: str = "",
    unpinned: Sequence[Pin] = (),
) -> str:
    if not (document or earlier or newest or pins or unpinned):
        return ""
    text = render_prompt(
        "hosted-briefing",
        document=escape_tags(document.strip()),
        earlier=escape_tags(earlier),
        newest=newest,
        pins=[escape_tags(pin.text) for pin in pins],
        unpinned=[escape_tags(pin.text) for pin in unpinned],
    )
    return masker_for(text, log.entries()).mask(text)


def _newest(entries: Sequence[Visible], room: int | None) -> tuple[str, int]:
    """As many of the last entries as fit, word for word but for long output, and the id of the first."""
    taken: list[tuple[Visible, str]] = []
    size = 0
    for entry in reversed(entries):
        passages = [] if _is_reminder(entry) else passages_of(entry)
        text = "".join(f"{each.tagged(each.shortened(_DETAIL))}\n" for each in passages if each.text)
        size += len(text)
        if room and size > room:
            while taken and isinstance(taken[-1][0], ToolResult):  # its call did not fit
                taken.pop()
            break
        taken.append((entry, text))
    return "".join(text for _, text in reversed(taken)).strip(), taken[-1][0].id if taken else 0


def _reminder(log: Log, kept: Container[int], summary: str) -> str:
    return reminder(log, kept=kept, summary=summary, limit=_REMINDER, size=len, dismissed=_dismissed(log))


def _dismissed(log: Log) -> frozenset[str]:
    return frozenset(Brief.load(log.context.brief).dismissed)


def _is_history(entry: Visible) -> bool:
    return isinstance(entry, Message) or (isinstance(entry, Note) and entry.kind == "handoff")


def _is_reminder(entry: Visible) -> bool:
    return isinstance(entry, Note) and entry.label == _REMINDER_LABEL


@dataclass(frozen=True)
class _Before:
    """The log without the prompt that is being sent, so that a preview shows the same text."""

    log: Log
    end: int

    @property
    def header(self) -> Header:
        return self.log.header

    @property
    def notices(self) -> list[str]:
        return self.log.notices

    @property
    def context(self) -> Context:
        whole = self.log.context
        return replace(whole, entries=[e for e in whole.entries if e.id < self.end], last_id=self.end - 1)

    def entries(self, after: int = 0) -> Iterator[Entry]:
        return takewhile(lambda entry: entry.id < self.end, self.log.entries(after))

    def entry(self, entry_id: int) -> Entry | None:
        return self.log.entry(entry_id)
