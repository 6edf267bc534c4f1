"""What it costs to start, to resume, and to send the first request."""

from functools import partial

from tests.bench.rig import HUNDRED_MB
from tests.support.provider import ScriptedProvider

_FIGURES = [("wall_seconds", "time", "s"), ("peak_mib", "memory", "MiB")]
_INITIALIZED, _READY = "start to the `initialize` reply", "start to a new session's view"
_REPLIED = "start to the end of a first turn"


async def start(rig):
    await _warm_up(rig)
    figures = await rig.side_by_side(partial(_moments, rig, 0))
    for moment in (_INITIALIZED, _READY, _REPLIED):
        for field, name, unit in _FIGURES:
            ratio = {_READY: 0.45, _REPLIED: 0.5}.get(moment)
            rig.report.compare(f"{moment}, {name}", unit, figures[moment, field], ratio=ratio)


async def resume(rig):
    await _warm_up(rig)
    small, large = [await rig.side_by_side(partial(_moments, rig, times)) for times in (1, HUNDRED_MB)]
    size = rig.size(HUNDRED_MB)
    for field, name, unit in _FIGURES:
        rig.report.compare(f"resume {size}, {name}", unit, large[_READY, field], ratio=0.25)
    for field, name, _ in _FIGURES:
        growth = {each: large[_READY, field][each] / base for each, base in small[_READY, field].items()}
        rig.report.compare(f"resume {size} against {rig.size(1)}, {name}", "x", growth, most=1.2)
    once = rig.imported(HUNDRED_MB)
    rig.report.alone(f"`baton import` of {size}, needed once before it resumes", "s", once.wall_seconds)
    rig.report.alone("the same, memory", "MiB", once.peak_mib)


async def prompt(rig):
    tokens = {}
    for product in rig.products:
        with ScriptedProvider() as provider:
            async with product.started(rig, provider) as agent:
                await agent.turn("Hello")
            tokens[product.name] = provider.requests[0].tokens
    rig.report.compare("system prompt and tools, tokens", "", tokens, most=2000)


async def _warm_up(rig):
    """The first start ever unpacks and caches things."""
    for product in rig.products:
        await _moments(rig, 0, product)


async def _moments(rig, times, product):
    with ScriptedProvider() as provider:
        async with product.started(rig, provider, times=times, changes=False) as agent:
            usage = {_INITIALIZED: agent.first_answer, _READY: agent.ready}
            if not times:
                await agent.turn("Hello")
                usage[_REPLIED] = agent.usage()
    return {(at, field): getattr(used, field) for at, used in usage.items() for field, _, _ in _FIGURES}
