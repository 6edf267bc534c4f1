"""What Baton adds to a hosted agent: to each streamed chunk, and to a change of agent."""

import statistics
import time
from pathlib import Path

from tests.support.acp_agent import ScriptedAgent, clock
from tests.support.lsp import editor

_CHUNKS = 300
_THREE_MB = 2  # copies of the session; the row gives its real size


async def hosting(rig):
    """The scripted agent writes the time into each chunk, and the editor compares it with its own."""
    home = Path(rig.env["BATON_HOME"])
    first, second = ScriptedAgent(home, "first"), ScriptedAgent(home, "second")
    delays, changes = [], []
    for _ in range(rig.runs):
        session = rig.copy(_THREE_MB)
        async with editor(rig.workspace, rig.env) as client:
            await client.call("load", session)
            # Asking for its modes starts an agent, which is its own time and not Baton's.
            for agent in (first, second):
                await client.call("setAgent", session, agent=agent.name)
                await client.call("modes", session)

            first.will(*[clock()] * _CHUNKS)
            since, began = len(client.received), time.time()
            await client.call("setAgent", session, agent=first.name)
            await client.call("prompt", session, text="Go on")
            for number in range(_CHUNKS):
                sent = await _chunk(client, since, number)
                delays.append((time.time() - sent) * 1000)
                if not number:
                    changes.append(sent - began)
            await client.idle(since)
            assert "## Goal" in first.prompts[-1]
    rig.report.alone("hosted agent's chunk to the editor, median", "ms", statistics.median(delays), most=5)
    slow = statistics.quantiles(delays, n=20)[-1]
    rig.report.alone("hosted agent's chunk to the editor, 95th percentile", "ms", slow, most=5)
    measure = f"change of agent on {rig.size(_THREE_MB)}, until the new one has its handoff"
    rig.report.alone(measure, "s", statistics.median(changes), most=0.5)


async def _chunk(client, since, number):
    (chunk, *_) = await client.until(lambda: client.updates("agent_message_chunk", since)[number:])
    return float(chunk["content"]["text"])
