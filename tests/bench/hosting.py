"""What Baton adds to a hosted agent: to each streamed chunk, and to a change of agent."""

import statistics
import time
from pathlib import Path

from tests.bench.rig import SIZES
from tests.support.acp_agent import ScriptedAgent, clock
from tests.support.lsp import editor

_CHUNKS = 150


async def hosting(rig):
    home = Path(rig.env["BATON_HOME"])
    agents = ScriptedAgent(home, "first"), ScriptedAgent(home, "second")
    delays = []
    for times in SIZES:
        runs = [await _run(rig, rig.copy(times), *agents) for _ in range(rig.runs)]
        delays += [delay for _, each in runs for delay in each]
        measure = f"change of agent on {rig.size(times)}, until the new one answers its handoff"
        taken = statistics.median(change for change, _ in runs)
        rig.report.alone(measure, "s", taken, most=0.5 if times == 1 else None)
    rig.report.alone("hosted agent's chunk to the editor, median", "ms", statistics.median(delays), most=5)
    slow = statistics.quantiles(delays, n=20)[-1]
    rig.report.alone("hosted agent's chunk to the editor, 95th percentile", "ms", slow, most=5)


async def _run(rig, session, first, second):
    """The scripted agent writes the time into each chunk, and the editor compares that with its own."""
    async with editor(rig.workspace, rig.env) as client:
        await client.call("load", session)
        # Asking for its modes starts an agent and loads the ACP library, neither of which is counted.
        for agent in (first, second):
            await client.call("setAgent", session, agent=agent.name)
            await client.call("modes", session)

        first.will(*[clock()] * _CHUNKS)
        since, began = len(client.received), time.time()
        await client.call("setAgent", session, agent=first.name)
        await client.call("prompt", session, text="Go on")
        times = [(await _chunk(client, since, number), time.time()) for number in range(_CHUNKS)]
        await client.idle(since)
    assert "## Goal" in first.prompts[-1]
    return times[0][0] - began, [(shown - sent) * 1000 for sent, shown in times]


async def _chunk(client, since, number):
    (chunk, *_) = await client.until(lambda: client.updates("agent_message_chunk", since)[number:])
    return float(chunk["content"]["text"])
