"""What Baton adds to a hosted agent's chunks, to a change of agent, and to a compaction by hand."""

import statistics
import time
import zlib
from pathlib import Path

from tests.bench.rig import SIZES
from tests.bench.simulation import SimulatedModel
from tests.support.acp_agent import ScriptedAgent, clock
from tests.support.lsp import editor

_CHUNKS = 150
_BY_HAND = {"compaction": {"enabled": False}, "model": {"contextWindow": 200_000}}


async def hosting(rig):
    """The scripted agent writes the time into each chunk, and the editor compares that with its own."""
    agent, delays = ScriptedAgent(Path(rig.env["BATON_HOME"]), "first"), []
    async with editor(rig.workspace, rig.env) as client:
        session = await client.new()
        await client.call("setAgent", session, agent=agent.name)
        for _ in range(rig.runs):
            agent.will(*[clock()] * _CHUNKS)
            since = len(client.received)
            await client.call("prompt", session, text="Go on")
            times = [(await _chunk(client, since, number), time.time()) for number in range(_CHUNKS)]
            delays += [(shown - sent) * 1000 for sent, shown in times]
            await client.idle(since)
    rig.report.alone("hosted agent's chunk to the editor, median", "ms", statistics.median(delays), most=5)
    slow = statistics.quantiles(delays, n=20)[-1]
    rig.report.alone("hosted agent's chunk to the editor, 95th percentile", "ms", slow, most=5)


async def growth(rig):
    """The first in a process reads the whole log. A later one follows the same new work at either size."""
    for name, measure in {"change of agent": _changes, "compaction by hand": _compactions}.items():
        later = {}
        for times in SIZES:
            first, *rest = await measure(rig, rig.copy(times))
            later[times] = statistics.median(rest)
            rig.report.alone(f"{name} on {rig.size(times)}, the first in a process", "s", first)
            rig.report.alone("a later one", "s", later[times])
        ratio = later[SIZES[-1]] / later[1]
        rig.report.alone(f"that one, against {rig.size(1)}", "x", ratio, most=2)


async def _changes(rig, session):
    """Seconds until each new agent answers its handoff."""
    agents = [ScriptedAgent(Path(rig.env["BATON_HOME"]), f"{session}-{at}") for at in range(rig.runs + 1)]
    taken = []
    async with editor(rig.workspace, rig.env) as client:
        await client.call("load", session)
        for agent in agents:
            # Asking for its modes starts an agent and loads the ACP library, neither of which is counted.
            await client.call("setAgent", session, agent=agent.name)
            await client.call("modes", session)
            agent.will(clock())
            since, began = len(client.received), time.time()
            await client.call("prompt", session, text=_new_work(len(taken)))
            taken.append(await _chunk(client, since, 0) - began)
            await client.idle(since)
            assert "## Goal" in agent.prompts[-1]
    return taken


async def _compactions(rig, session):
    """Seconds for each summary, by a model that answers at once."""
    taken = []
    with SimulatedModel(overlap=0) as model:
        async with editor(rig.workspace, rig.env | model.env(), settings=_BY_HAND) as client:
            await client.call("load", session)
            for _ in range(rig.runs + 1):
                began = time.monotonic()
                assert "tokensAfter" in await client.command("baton.compact", session=session, method="soft")
                taken.append(time.monotonic() - began)
                for part in range(10):
                    await client.turn(session, _new_work(len(taken) * 10 + part))
    return taken


def _new_work(number):
    """A request of about 2,000 tokens. It names a commit, which Baton has to tell from a secret."""
    lines = (
        f"Case {number}.{line}: the total of order {line * 37} is off by one cent." for line in range(120)
    )
    return f"Fix these, starting from commit {zlib.crc32(bytes(number + 1)):08x}a1.\n" + "\n".join(lines)


async def _chunk(client, since, number):
    (chunk, *_) = await client.until(lambda: client.updates("agent_message_chunk", since)[number:])
    return float(chunk["content"]["text"])
