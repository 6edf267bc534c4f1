"""Compaction on a real session, with the simulated model: its rounds, its time and its cost."""

import itertools
import statistics
import time
from collections import defaultdict

from baton_ls.tokens import count_tokens
from tests.bench.recording import recorded_turns
from tests.bench.report import SIMULATED
from tests.bench.simulation import SimulatedModel, critical_path

_SMALL_WINDOW = 32_768
_THRESHOLD = 80_000
_SUMMARIES = 5


async def rounds(rig):
    serial, committed = {}, {}
    for product in rig.products:
        with SimulatedModel(window=_SMALL_WINDOW) as model:
            async with product.started(rig, model, times=1, window=_SMALL_WINDOW) as agent:
                committed[product.name] = await agent.summarise()
            serial[product.name] = critical_path(model.calls, lambda _: 1)
    failed = "".join(f" ({name} then fails)" for name, done in committed.items() if not done)
    rig.report.compare(f"serial rounds for a summary on a 32k window{failed}", "", serial, most=4)


async def summaries(rig):
    """Both summarise by hand after the same turns."""
    turns, figures, alone = recorded_turns(rig.workspace), defaultdict(dict), {}
    for product in rig.products:
        with SimulatedModel(turns) as model:
            async with product.started(rig, model) as agent:
                times = []
                for part in _evenly(turns, _SUMMARIES):
                    for turn in part:
                        await model.replay(agent, turn)
                    times.append(await _summary_time(agent, model))
                await agent.turn("Where does the work stand?")
            waits, own, output = zip(*times, strict=True)
            summary = max(
                (text for _, text in model.requests[-1].messages), key=lambda text: len(model.notes_in(text))
            )
        figures["the first summary, time", "s", None][product.name] = waits[0]
        figures["the second summary, time", "s", 0.5][product.name] = waits[1]
        figures["the fifth summary, time", "s", 0.5][product.name] = waits[-1]
        figures["the second to fifth, mean time", "s", 0.5][product.name] = statistics.mean(waits[1:])
        alone[product.name] = statistics.mean(own[1:]) * 1000
        figures["tokens written for each", "", None][product.name] = statistics.mean(output[1:])
        figures["size of the fifth summary, tokens", "", None][product.name] = count_tokens(summary)
        share = 100 * len(model.notes_in(summary)) / len(model.written)
        figures["the model's notes that it still holds", "%", None][product.name] = share
    for (measure, unit, ratio), each in figures.items():
        rig.report.compare(measure, unit, each, ratio=ratio, table=SIMULATED)
    rig.report.compare("the product's own time in a later summary", "ms", alone, ratio=2)


async def cost(rig):
    """Both compact by themselves at the same threshold."""
    turns, figures, held = recorded_turns(rig.workspace), defaultdict(dict), {}
    for product in rig.products:
        with SimulatedModel(turns, slow_above=_THRESHOLD * 0.87) as model:
            async with product.started(rig, model, threshold=_THRESHOLD) as agent:
                for turn in turns:
                    await model.replay(agent, turn)
        assert not model.refused, model.refused[0].refusal
        steps = list(itertools.pairwise(call for call in model.calls if call.is_live))
        side = [call for call in model.calls if not call.is_live]
        total = sum(call.dollars for call in model.calls)
        figures[f"cost of the session, compacting at {_THRESHOLD:,}", "$", 1][product.name] = total
        figures["of which calls for summaries", "$", None][product.name] = sum(call.dollars for call in side)
        figures["automatic compactions", "", None][product.name] = sum(map(_is_compacted, steps))
        later = statistics.mean(call.seconds for call in side[1:])
        figures["model time for each after the first", "s", 0.5][product.name] = later
        held[product.name] = _held_up(steps, side)
    for (measure, unit, ratio), each in figures.items():
        rig.report.compare(measure, unit, each, ratio=ratio, table=SIMULATED)
    rig.report.compare("turn held up by a prepared compaction", "ms", held, most=50)


async def _summary_time(agent, model):
    """Seconds in all, seconds outside the model, and tokens written."""
    first, began = len(model.calls), time.monotonic()
    assert await agent.summarise(), f"{agent.name} committed no summary"
    calls = model.calls[first:]
    own = time.monotonic() - began - critical_path(calls, lambda call: call.seen.end - call.seen.start)
    written = sum(call.tokens["output"] for call in calls)
    return own + critical_path(calls, lambda call: call.seconds), own, written


def _evenly(turns, count):
    """Runs of turns with about as many steps each."""
    ends = list(itertools.accumulate(len(turn.steps) for turn in turns))
    parts = [[] for _ in range(count)]
    for turn, end in zip(turns, ends, strict=True):
        parts[min((end - len(turn.steps) // 2) * count // ends[-1], count - 1)].append(turn)
    return parts


def _is_compacted(step):
    before, after = step
    return after.seen.tokens < before.seen.tokens * 0.8


def _held_up(steps, side):
    """Milliseconds from a tool call to the next request with a commit between, over those without one."""
    usual, compacted = [], []
    for before, after in steps:
        if before.reply.calls and not any(
            call.seen.start < after.seen.start and call.seen.end > before.seen.end for call in side
        ):
            gaps = compacted if _is_compacted((before, after)) else usual
            gaps.append((after.seen.start - before.seen.end) * 1000)
    return statistics.median(compacted) - statistics.median(usual) if compacted else None
