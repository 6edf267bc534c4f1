"""How soon a cancellation is answered, and how soon the work has ended."""

import asyncio
import statistics
import threading
import time

from tests.support.provider import Reply, ScriptedProvider

_WORK = {"a streaming reply": "Go on", "a summary": "/compact"}
_MOMENTS = {"answered": 10, "until the session is idle": None}
_TRIES = 3


async def cancel(rig):
    async def measure(product):
        figures = {}
        with ScriptedProvider(window=1_000_000) as provider:
            provider.respond = lambda _: Reply("## Goal\n- This reply never ends", hold=threading.Event())
            async with product.started(rig, provider, times=1, window=provider.window) as agent:
                for name, text in _WORK.items():
                    tries = [await _cancelled(agent, provider, text) for _ in range(_TRIES)]
                    for moment, waits in zip(_MOMENTS, zip(*tries, strict=True), strict=True):
                        figures[name, moment] = statistics.median(waits) * 1000
        return figures

    for (name, moment), figures in (await rig.side_by_side(measure)).items():
        rig.report.compare(f"cancel {name}, {moment}", "ms", figures, most=_MOMENTS[moment])


async def _cancelled(agent, provider, text):
    provider.requests.clear()
    await agent.begin(text)
    await provider.until(lambda: provider.requests)
    await asyncio.sleep(0.3)
    began = time.monotonic()
    waits = await agent.cancel() - began, time.monotonic() - began
    await provider.until(lambda: all(each.closed for each in provider.requests))
    return waits
