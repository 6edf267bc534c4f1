"""Baton alone, on very large sessions and on very many."""

import asyncio
import json
import shutil
import statistics
import sys
from unittest import mock

from baton_ls.session.entries import AssistantMessage, Header, Text, UserMessage
from baton_ls.session.stored import Session, session_path
from tests.bench.products import Baton
from tests.bench.rig import SESSION, milliseconds
from tests.bench.simulation import SimulatedModel
from tests.support.needs import corpus

_HUNDRED_MB = 42  # copies of the session
_PARSE = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
_QUERIES = {
    "a rare name": "getUserMessagesForBranching",
    "a question": "why does the session manager fail to save the model",
    "common words": "the to a in",
}
_SESSIONS = 2000


async def handoff(rig):
    for name in ("claude-code/cc-01.jsonl", SESSION):
        log = corpus(name)
        taken = statistics.median(
            rig.baton("handoff", log, "--no-model").wall_seconds for _ in range(rig.runs)
        )
        size = f"{log.stat().st_size / 1e6:.1f} MB"
        rig.report.alone(f"no-model handoff of {log.stem} ({size}), whole process", "s", taken, most=0.7)
    log = rig.log(_HUNDRED_MB)
    runs = [
        (rig.baton("handoff", log, "--no-model"), rig.run(sys.executable, "-c", _PARSE, log))
        for _ in range(rig.runs)
    ]
    taken, parsing = (statistics.median(run.wall_seconds for run in each) for each in zip(*runs, strict=True))
    rig.report.alone(f"no-model handoff of {rig.size(_HUNDRED_MB)}", "s", taken)
    rig.report.alone(f"the same, against parsing its JSON ({parsing:.2f} s)", "x", taken / parsing, most=6)
    rig.report.alone("the same, memory", "MiB", max(run.peak_mib for run, _ in runs), most=300)


async def stalls(rig):
    log, size = rig.log(_HUNDRED_MB), rig.size(_HUNDRED_MB)
    with SimulatedModel() as model:
        async with Baton.started(rig, model) as agent:
            client = agent.client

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
        async with Baton.started(rig, model, times=50, changes=False) as agent:

            async def search(query):
                assert (await agent.client.call("recall", agent.session, query=query))["hits"], query

            for name, query in _QUERIES.items():
                taken = statistics.median([await milliseconds(search(query)) for _ in range(rig.runs)])
                rig.report.alone(f"recall in {rig.size(50)}, {name}", "ms", taken, most=100)


async def listing(rig):
    for agent, store in {"Baton": _store_ours, "pi": _store_theirs}.items():
        env = {"HOME": str(rig.folder / agent), "BATON_HOME": str(rig.folder / agent / "baton")}
        with mock.patch.dict("os.environ", env):
            store(rig)
        runs = [rig.baton("sessions", "--json", env=env) for _ in range(rig.runs)]
        assert len(json.loads(runs[0].output)) == _SESSIONS
        taken = statistics.median(run.wall_seconds for run in runs)
        rig.report.alone(
            f"`baton sessions` with {_SESSIONS:,} of {agent}'s, whole process", "s", taken, most=1
        )


async def _pinged(client, session, work):
    """Seconds that the work takes, and the most milliseconds that a request for nothing waits meanwhile."""
    timing, waits = asyncio.create_task(milliseconds(work)), []
    while not timing.done():
        waits.append(await milliseconds(client.call("pins", session)))
        await asyncio.sleep(0.01)
    return timing.result() / 1000, max(waits)


def _store_ours(rig):
    entries = [UserMessage(text="Fix the cart total"), AssistantMessage(parts=[Text("Fixed.")])]
    with Session.create(Header(id="", workspace=str(rig.workspace)), entries) as session:
        first = session_path(session.id)
    for number in range(1, _SESSIONS):
        shutil.copy(first, session_path(f"{number:012x}"))


def _store_theirs(rig):
    name = str(rig.workspace).strip("/").replace("/", "-")
    folder = rig.folder / "pi" / ".pi" / "agent" / "sessions" / f"--{name}--"
    folder.mkdir(parents=True)
    for number in range(_SESSIONS):
        (folder / f"{number}.jsonl").hardlink_to(rig.log(1))
