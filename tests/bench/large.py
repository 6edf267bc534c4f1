"""Baton alone, on very large sessions and on very many."""

import asyncio
import statistics
import sys

from tests.bench.logs import named
from tests.bench.products import Baton
from tests.bench.rig import HUNDRED_MB, median_seconds, milliseconds
from tests.bench.simulation import SimulatedModel

_PARSE = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
_QUERIES = {
    "a rare name": "getUserMessagesForBranching",
    "a question": "why does the session manager fail to save the model",
    "common words": "the to a in",
}


async def handoff(rig):
    for log in _hundred_mb(rig):
        runs = [rig.baton("handoff", log, "--no-model") for _ in range(rig.runs)]
        taken = median_seconds(runs)
        _against_parsing(rig, f"no-model handoff of {named(log)}", log, taken, most=4)
        rig.report.alone("the same, memory", "MiB", max(run.peak_mib for run in runs), most=200)


async def export(rig):
    session, file = rig.imported(HUNDRED_MB).output, rig.folder / "export"
    for form in ("markdown", "pi"):
        done = rig.baton("export", session, "--format", form, "-o", file)
        rig.report.alone(
            f"`baton export` of {rig.size(HUNDRED_MB)} as {form}", "s", done.wall_seconds, most=7.7
        )
        file.unlink()


async def opening(rig):
    """Another agent's log, from the request to the first view. A fork is always a new copy."""
    for log in (*_hundred_mb(rig), rig.codex_log(72)):
        waits = []
        for _ in range(rig.runs):
            with SimulatedModel() as model:
                async with Baton.started(rig, model) as agent:
                    loading = agent.client.send("baton/session/load", session=str(log), mode="fork")
                    waits.append(await milliseconds(loading) / 1000)
                    await agent.client.call("delete", loading.result()["session"])
        _against_parsing(rig, f"open {named(log)} in the editor", log, statistics.median(waits), most=6)


async def stalls(rig):
    log, size = rig.log(HUNDRED_MB), rig.size(HUNDRED_MB)
    with SimulatedModel() as model:
        async with Baton.started(rig, model) as agent:
            client = agent.client
            await client.call("pins", agent.session)  # waits for the warm-up, which is no stall

            async def watch(name, work):
                taken, longest = await _pinged(client, agent.session, work)
                rig.report.alone(f"longest stall in {name} ({taken:.1f} s)", "ms", longest, most=50)
                return work.result()

            pinning = client.send("baton/session/pin", session=agent.session, text="Keep the names")
            await watch("a process's first token count", pinning)
            view = await watch(f"an import of {size}", client.send("baton/session/load", session=str(log)))
            await watch("its first summary", client.command("baton.compact", session=view["session"]))
            await watch("its export", client.send("baton/session/export", session=view["session"]))


async def recall(rig):
    with SimulatedModel() as model:
        async with Baton.started(rig, model, times=HUNDRED_MB, changes=False) as agent:

            async def search(query):
                assert (await agent.client.call("recall", agent.session, query=query))["hits"], query

            for name, query in _QUERIES.items():
                taken = statistics.median([await milliseconds(search(query)) for _ in range(rig.runs)])
                rig.report.alone(f"recall in {rig.size(HUNDRED_MB)}, {name}", "ms", taken, most=100)


def _hundred_mb(rig):
    return rig.log(HUNDRED_MB), rig.claude_log(HUNDRED_MB)


def _against_parsing(rig, measure, log, taken, most):
    runs = [rig.run(sys.executable, "-c", _PARSE, log) for _ in range(rig.runs)]
    parsing = median_seconds(runs)
    rig.report.alone(measure, "s", taken)
    rig.report.alone(f"the same, against parsing its JSON ({parsing:.2f} s)", "x", taken / parsing, most=most)


async def _pinged(client, session, work):
    """Seconds that the work takes, and the most milliseconds that a request for nothing waits meanwhile."""
    timing, waits = asyncio.create_task(milliseconds(work)), []
    while not timing.done():
        waits.append(await milliseconds(client.call("pins", session)))
        await asyncio.sleep(0.01)
    return timing.result() / 1000, max(waits)
