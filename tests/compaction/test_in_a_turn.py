"""The real agent loop, with the real compactor."""

from pathlib import Path

import pytest

from baton_ls.agent.instructions import instructions
from baton_ls.agent.loop import Loop
from baton_ls.agent.tools import tool_specs
from baton_ls.compaction.compactor import Compactor
from baton_ls.session.entries import Compaction, UserMessage
from baton_ls.settings import Settings
from tests.agent.rig import Rig as AgentHost
from tests.compaction.rig import DOCUMENT, filler, turns
from tests.support.provider import APIS, Reply


async def say(r, text):
    workspace = Path(r.session.header.workspace)
    compactor = Compactor(r.session, lambda: r.job(tools=tool_specs()), lambda: instructions(workspace), r)
    host = AgentHost(workspace, r.provider)
    host.session.close()
    prompt = UserMessage(text=text)
    await r.session.append(instructions(workspace), prompt)
    host.session = r.session
    try:
        await Loop(r.model, compactor.make_room).run(host.turn(prompt, Settings()))
    finally:
        await compactor.aclose()
    return list(r.session.entries())


def is_side_request(request):
    return "## Short Summary" in request.last


@pytest.mark.parametrize("api", APIS)
async def test_a_long_turn_is_compacted_between_its_calls_and_goes_on(rig, workspace, api):
    r = rig(window=16_000, api=api, async_enabled=True)
    for number in range(20):
        (workspace / f"{number}.txt").write_text(filler(1000, f"file{number}"))
    steps = (Reply(calls=[("read", {"path": f"{number}.txt"})], thinking="Next.") for number in range(20))
    r.provider.respond = lambda q: Reply(DOCUMENT) if is_side_request(q) else next(steps, Reply("All read."))
    log = await say(r, "Read all twenty files.")

    assert log[-1].text == "All read." and not r.provider.refused
    assert 1 <= sum(isinstance(entry, Compaction) for entry in log) <= 4
    assert "Read all twenty files." in r.seen


async def test_a_request_refused_as_too_long_is_compacted_once_and_sent_once_more(rig):
    r = rig(turns(20), window=8000, model={"context_window": 200_000, "max_output_tokens": 1000})
    r.provider.respond = lambda request: Reply(DOCUMENT if is_side_request(request) else "Answered.")
    log = await say(r, "One more thing.")

    assert [entry.type for entry in log[-3:]] == ["user", "compaction", "assistant"]
    assert [request.last for request in r.provider.requests].count("One more thing.") == 2
    assert len(r.provider.refused) == 1
