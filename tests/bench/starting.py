"""What it costs to start, to resume, and to send the first request."""

from functools import partial

from tests.support.provider import ScriptedProvider

_FIGURES = [("wall_seconds", "time", "s"), ("cpu_seconds", "CPU", "s"), ("peak_mib", "memory", "MiB")]


async def start(rig):
    for product in rig.products:  # the first start ever unpacks and caches things
        await _ready(rig, 0, product)
    figures = await rig.side_by_side(partial(_ready, rig, 0))
    moments = {"first_answer": "start to the `initialize` reply", "ready": "start to a new session's view"}
    for moment, measure in moments.items():
        for field, name, unit in _FIGURES:
            ratio = 0.3 if unit == "MiB" else 0.4
            rig.report.compare(f"{measure}, {name}", unit, figures[moment, field], ratio=ratio)


async def resume(rig):
    for product in rig.products:
        await _ready(rig, 0, product)
    small, large = [await rig.side_by_side(partial(_ready, rig, times)) for times in (1, 50)]
    for field, name, unit in _FIGURES:
        rig.report.compare(f"resume {rig.size(50)}, {name}", unit, large["ready", field], ratio=0.25)
    for field, name, _ in _FIGURES[1:]:
        growth = {each: large["ready", field][each] / base for each, base in small["ready", field].items()}
        rig.report.compare(f"resume {rig.size(50)} against {rig.size(1)}, {name}", "x", growth, most=1.2)
    once = rig.imported(50)
    rig.report.alone(
        f"`baton import` of {rig.size(50)}, needed once before it resumes", "s", once.wall_seconds
    )
    rig.report.alone("the same, memory", "MiB", once.peak_mib)


async def prompt(rig):
    tokens = {}
    for product in rig.products:
        with ScriptedProvider() as provider:
            async with product.started(rig, provider) as agent:
                await agent.turn("Hello")
            tokens[product.name] = provider.requests[0].tokens
    rig.report.compare("system prompt and tools, tokens", "", tokens, most=2000)


async def _ready(rig, times, product):
    with ScriptedProvider() as provider:
        async with product.started(rig, provider, times=times, changes=False) as agent:
            return {
                (moment, field): getattr(getattr(agent, moment), field)
                for moment in ("first_answer", "ready")
                for field, _, _ in _FIGURES
            }
