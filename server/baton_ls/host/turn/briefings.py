"""What an agent is told beside the prompt: a handoff, what it has missed, or the user's words again.

No model is asked, so it is ready at once, and also when a quota has run out.
"""

import asyncio
from dataclasses import replace

from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.history import SEAT
from baton_ls.brief.masking import mask
from baton_ls.compaction.job import BUDGET
from baton_ls.host.events import Notice
from baton_ls.host.host import LiveSession
from baton_ls.plugins.block import framed
from baton_ls.plugins.coming_back import news_block, news_line
from baton_ls.session.entries import AgentSession, Briefing, Message, Note, Pin
from baton_ls.templates import read_prompt, render_prompt
from baton_ls.text import escape_tags
from baton_ls.thread.links import Links
from baton_ls.thread.news import news
from baton_ls.thread.thread import Thread, hosted_link


class LiveThread(Thread):
    """The open session's thread, as a `SessionPart` of it."""

    def __init__(self, live: LiveSession) -> None:
        super().__init__(live.session)

    async def aclose(self) -> None:
        pass


async def briefing(live: LiveSession, state: AgentSession, before: int) -> Briefing | None:
    """Returns what a hosted agent's session does not know of the entries before that id."""
    thread = live.part(LiveThread)
    made = await asyncio.to_thread(
        _briefing, thread, state, before, live.host.settings.compaction.budget_tokens
    )
    live.warn_once(*thread.notices)
    return made


async def catch_up(live: LiveSession) -> None:
    """Tell Baton's own loop what a hosted agent compacted away, and what happened in linked sessions."""
    thread = live.part(LiveThread)
    notes, line = await asyncio.to_thread(_missed, thread, live.host.settings.plugins.catch_up)
    live.warn_once(*thread.notices)
    if notes:
        await live.append(*notes)
    if line:
        live.emit(Notice("info", line))


def _briefing(thread: Thread, state: AgentSession, before: int, budget: int | None) -> Briefing | None:
    if state.remote_id:
        Links().add(hosted_link(state.remote_id, thread.ref))
    history, context = thread.history(), thread.log.context
    end = history.reached(before - 1) if before <= context.last_id else None
    # News from a linked session may be older than the prompt, and still stand after the entry before it.
    until = end if end is None or not history.ids else max(history.position(history.own(before)) - 1, end)
    reader = Reader(
        layout="handoff", budget=budget or BUDGET, limit=budget or 2 * BUDGET, until=until, agent=state.agent
    )
    if not state.seen and (
        context.compaction
        or any(map(_is_history, (e for e in context.entries if e.id < before)))
        or len(thread.seated) > 1
    ):
        text = render_prompt(
            "hosted-briefing",
            document=escape_tags(compose(history, reader).text.strip()),
            missed="",
            unpinned=[],
        )
        return Briefing(agent=state.agent, kind="handoff", text=text)
    seen, told_pins = history.reached(state.seen), set(map(history.own, state.pins))
    compaction = context.compaction
    has_forgotten = (
        compaction and compaction.by == "hosted agent" and state.base < compaction.id <= state.seen
    )
    if compaction and has_forgotten:
        kept = {history.own(each) for each in range(compaction.id, state.seen + 1)}
        text = framed(
            history,
            read_prompt("reminder"),
            state.agent,
            kept.__contains__,
            summary=compaction.document,
            until=until,
        )
        return Briefing(agent=state.agent, kind="reminder", text=text) if text else None
    pins = {pin.id for pin in history.pins}

    def holds(cited: int) -> bool:
        is_untold = cited in pins and cited not in told_pins and cited // SEAT == history.seat
        return history.position(cited) <= seen and not is_untold

    missed = compose(history, replace(reader, layout="block", holds=holds)).text.strip()
    in_force = {pin.id for pin in context.pins}
    ended = (thread.log.entry(each) for each in state.pins if each not in in_force)
    unpinned = [escape_tags(mask(each.text)) for each in ended if isinstance(each, Pin)]
    text = render_prompt("hosted-briefing", document="", missed=escape_tags(missed), unpinned=unpinned)
    return Briefing(agent=state.agent, kind="catch_up", text=text) if missed or unpinned else None


def _missed(thread: Thread, wants_news: bool) -> tuple[list[Note], str]:
    history, context = thread.history(), thread.log.context
    compaction = context.compaction
    notes = [each for each in context.entries if isinstance(each, Note) and each.kind == "catch up"]
    if compaction and compaction.by == "hosted agent" and not any(each.id > compaction.id for each in notes):
        kept = {history.own(each.id) for each in [*context.entries, *context.pins]}
        text = framed(
            history, read_prompt("reminder"), "baton", kept.__contains__, summary=compaction.document
        )
        return [Note(kind="catch up", text=text)] if text else [], ""
    told = max((each.time for each in [compaction, *notes] if each), default=0)
    if wants_news and (missed := news(thread, told)) and (text := news_block(history, missed, "baton")):
        return [Note(kind="catch up", text=text)], news_line(missed)
    return [], ""


def _is_history(entry: object) -> bool:
    return isinstance(entry, Message) or (isinstance(entry, Note) and entry.kind == "handoff")
