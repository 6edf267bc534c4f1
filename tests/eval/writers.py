"""The documents that are compared. Each takes a cut and a budget in tokens."""

import asyncio
from dataclasses import replace

from baton_ls.brief.compose import compose
from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Brief
from baton_ls.compaction import runner
from baton_ls.providers.connect import connect
from baton_ls.session.entries import AssistantMessage, Compaction, Message, entry_text
from baton_ls.session.messages import measure
from baton_ls.session.stored import Session
from baton_ls.settings import CompactionSettings, load_settings
from baton_ls.tokens import count_tokens


def no_model(cut, budget):
    facts = Facts(cut.transcript.header)
    facts.update(cut.before)
    return compose(facts, Brief(), layout="handoff", budget=budget).text


def newest(cut, budget):
    """The newest tokens of the conversation."""
    text = ""
    for entry in reversed(cut.before.records):
        if isinstance(entry, Message):
            text = f"{entry_text(entry)}\n{text}"
            if len(text) > budget * 8:
                break
    return _longest(lambda size: text[len(text) - size :], len(text), budget)


def own_summary(cut, budget):
    text = cut.transcript.records[cut.at].document
    return _longest(lambda size: text[:size], len(text), budget)


def with_model(cut, budget):
    """A handoff by the model that the user's settings name."""

    async def write():
        settings = load_settings()
        model = connect(settings.summariser() or settings.chat_model())
        job = runner.Job(
            log=cut.before,
            facts=Facts(cut.transcript.header),
            settings=settings.compaction,
            model=model,
            budget=budget,
        )
        try:
            return (await runner.hand_off(job)).text
        finally:
            await model.aclose()

    return asyncio.run(write())


def after_compactions(count):
    """The document in the context once the engine has compacted a stored copy this often, with no model."""

    async def write(cut, budget):
        entries = [entry for entry in cut.before.records if not isinstance(entry, Compaction)]
        starts = [at for at, entry in enumerate(entries) if isinstance(entry, AssistantMessage)]
        ends = [*(starts[len(starts) * step // count] for step in range(1, count)), len(entries)]
        settings = CompactionSettings(budget_tokens=budget, keep_recent_tokens=1)
        with Session.create(replace(cut.transcript.header, id="")) as session:
            job = runner.Job(log=session, facts=Facts(session.header), settings=settings)
            for start, end in zip([0, *ends], ends, strict=False):
                session.write(*(replace(e, id=0, tokens=measure(e)) for e in entries[start:end]))
                session.write((await runner.compact(job, "extract")).compaction)
            return session.context.compaction.document

    return lambda cut, budget: asyncio.run(write(cut, budget))


def _longest(piece, limit, budget):
    low, high = 0, limit
    while high - low > 16:
        middle = (low + high) // 2
        low, high = (middle, high) if count_tokens(piece(middle)) <= budget else (low, middle)
    return piece(limit if count_tokens(piece(limit)) <= budget else low)
