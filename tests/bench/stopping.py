"""How soon work ends when the user cancels it."""

import asyncio
import statistics
import threading

from tests.bench.rig import milliseconds
from tests.support.provider import Reply, ScriptedProvider

_WORK = {"a streaming reply": "Go on", "a summary": "/compact"}
_TRIES = 3


async def cancel(rig):
    async def measure(product):
        with ScriptedProvider(window=1_000_000) as provider:
            provider.respond = lambda _: Reply("## Goal\n- This reply never ends", hold=threading.Event())
            async with product.started(rig, provider, times=1, window=provider.window) as agent:
                return {
                    name: statistics.median([await _cancelled(agent, provider, text) for _ in range(_TRIES)])
                    for name, text in _WORK.items()
                }

    for name, figures in (await rig.side_by_side(measure)).items():
        rig.report.compare(f"cancel {name}", "ms", figures, most=10)


async def _cancelled(agent, provider, text):
    provider.requests.clear()
    await agent.begin(text)
    await provider.until(lambda: provider.requests)
    await asyncio.sleep(0.3)
    taken = await milliseconds(agent.cancel())
    await provider.until(lambda: all(each.closed for each in provider.requests))
    return taken
