"""A long session under seeded random faults and interruptions."""

import random
from pathlib import Path

import pytest

from baton_ls.session.entries import Compaction, Queued, UserMessage, Withdrawn
from tests.support.hosted import context_of, stored
from tests.support.lsp import RequestError, editor
from tests.support.provider import APIS, Fault, Reply, ScriptedProvider
from tests.trust.rig import FULL, is_side_request, plainly, some_news

TURNS = 2000 if FULL else 40
FAULTS = [
    Fault(429),
    Fault(500),
    Fault(401),
    Fault(empty=True),
    Fault(cut=Reply("Half a", thinking="Let me", calls=[("read", {"path": "ledger.txt"})])),
    Fault(200, after=Reply("So far, so")),
    Fault(400, "prompt is too long", "context_length_exceeded"),
    Fault(200, body=b"<html>Gateway</html>"),
    Reply("OK"),
    Reply(""),
    Reply("I cannot", stop="refusal"),
    Reply("It was cut", calls=[("read", '{"pa')], stop="length"),
    Reply(calls=[("read", "not json"), ("no_such_tool", {})]),
]


@pytest.mark.timeout(3600 if FULL else 300)
async def test_a_long_session_loses_no_prompt_sends_nothing_invalid_and_hardly_grows(workspace):
    (workspace / "ledger.txt").write_text("".join(f"row {row} of the ledger\n" for row in range(2000)))
    chance = random.Random(9)
    with ScriptedProvider(16_000) as a, ScriptedProvider(24_000) as b, ScriptedProvider(32_000) as c:
        providers = dict(zip(APIS, (a, b, c), strict=True))
        models = {}
        for api, provider in providers.items():
            provider.respond = _unreliable(random.Random(api))
            models[api] = provider.table(api)
        async with editor(workspace, settings={"model": models[APIS[0]], "models": models}) as client:
            session, sent, samples = await client.new(), [], []
            while len(sent) < TURNS:
                client.received.clear()
                for _ in range(chance.choice([1, 1, 1, 2, 3])):
                    sent.append(f"Do task-{len(sent)} on the ledger")
                    await client.call("prompt", session, text=sent[-1])
                await _meddle(client, session, chance, busy=True)
                await _answer_all(client, session)
                await _meddle(client, session, chance, busy=False)
                assert not [text for text in client.notices() if "unexpectedly" in text]
                samples.append(_resources(client.process.pid))
                for provider in providers.values():
                    assert not [seen.refusal for seen in provider.refused], sent[-1]
                    provider.requests.clear()
    assert "Traceback" not in client.log, client.log
    returned = [entry.text for entry in stored(session, Withdrawn)]
    assert [entry.text for entry in stored(session, UserMessage)] == [t for t in sent if t not in returned]
    assert len(stored(session, Queued)) == len(sent)
    assert stored(session, Compaction)
    quarters = [samples[len(samples) * each // 4 - 1] for each in (1, 2, 3, 4)]
    print(len(stored(session)), "entries;", len(stored(session, Compaction)), "compactions;", quarters)
    (memory, threads, files), (last_memory, last_threads, last_files) = quarters[1], quarters[-1]
    assert last_memory < memory * 1.2 and last_threads <= threads + 4 and last_files <= files + 4


def _unreliable(chance):
    def respond(seen):
        if chance.random() < 0.15:
            return chance.choice(FAULTS)
        if is_side_request(seen) or chance.random() < 0.5:
            return plainly(seen)
        calls = [
            ("read", {"path": "ledger.txt", "offset": chance.randrange(1, 1800), "limit": 120}),
            ("read", {"path": f"missing{chance.randrange(50)}.txt"}),
            ("write", {"path": f"note{chance.randrange(20)}.txt", "content": f"{chance.random()}\n"}),
            ("recall", {"query": "ledger"}),
            ("bash", {"command": "seq 300; exit 1"}),
        ]
        chosen = chance.choices(calls, [10, 2, 2, 1, 1], k=chance.randrange(1, 4))
        return Reply("Looking.", chosen, chance.choice(["", "Rows first."]), usage=chance.random() < 0.9)

    return respond


async def _answer_all(client, session):
    """A failed turn leaves the waiting messages waiting, so the user retries until none is left."""
    since = 0
    while await client.idle(since, may_wait=lambda: context_of(session).turn_end.failed):
        since = len(client.received)
        try:
            await client.call("prompt", session, text="/retry")
        except RequestError as error:  # a newer message has started a turn meanwhile
            assert error.code == -32803, error


async def _meddle(client, session, chance, *, busy):
    """Baton may refuse any of these, but only with a reason."""
    action = chance.randrange(30)
    if busy and action < 12:
        await some_news(client, chance.randrange(12))
    try:
        if action < 3:
            await client.call("cancel", session)
        elif action < 5:
            await client.call("setModel", session, model=chance.choice(APIS))
        elif action == 5:
            await client.call("load", session)
        elif action == 6:
            await client.call("pin", session, text=f"Keep column {chance.randrange(8)}")
        elif action == 7 and (pins := (await client.call("pins", session))["pins"]):
            await client.call("unpin", session, entry=pins[0]["entry"])
        elif action == 8:
            await client.call("undo", session)
        elif action in (9, 10, 11) and not busy:
            work = client.command(chance.choice(["baton.handoff", "baton.compact"]), session=session)
            if action == 11:
                await some_news(client, chance.randrange(4))
                await client.call("cancel", session)
            await work
        elif action == 12 and not busy:
            await client.call("close", session)
            await client.call("load", session)
    except RequestError as error:
        assert error.code == -32803, error


def _resources(pid):
    """Resident MiB, threads and file descriptors."""
    process = Path("/proc", str(pid))
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) >> 10, int(status["Threads"]), len(list(process.glob("fd/*")))
