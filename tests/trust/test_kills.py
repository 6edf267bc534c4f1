"""SIGKILL at seeded random moments."""

import asyncio
import random
import sqlite3
import threading
from contextlib import closing

import pytest

from baton_ls.session.entries import Compaction, Pin, Queued, Snapshot, ToolResult, UserMessage
from baton_ls.session.stored import session_path
from tests.support.hosted import baton, stored, worked_session
from tests.support.lsp import editor
from tests.support.provider import APIS, Reply
from tests.trust.rig import (
    FULL,
    eventually,
    files_in,
    long_log,
    plainly,
    running_in,
    some_news,
    start,
    task_of,
)

pytestmark = pytest.mark.timeout(3600 if FULL else 300)
SETTINGS = {"compaction": {"thresholdTokens": 9000, "keepRecentTokens": 1500}}
SHOWN = {
    "tool_call_update": ToolResult,
    "compaction": Compaction,
    "user_message_chunk": UserMessage,
    "changed_files": Snapshot,
}


async def test_what_was_acknowledged_outlasts_a_kill_in_a_turn_or_a_compaction(workspace, provider):
    def respond(seen):
        if (task := task_of(seen)) and plainly(seen).text == "Done.":
            return Reply("On it.", calls=[("bash", {"command": f"echo {task} >> ran.txt; seq 900"})])
        return plainly(seen)

    provider.respond = respond
    chance, session = random.Random(9), worked_session(workspace)
    acknowledged, accepted, earlier, states = {}, [], [], []
    for kill in range(160 if FULL else 3):
        async with editor(workspace, provider.env(APIS[kill % 3]), settings=SETTINGS) as client:
            await client.call("load", session)
            await _drain(client, session)
            by_hand = chance.choice(["baton.handoff", "baton.compact", None])
            command = by_hand and client.command(by_hand, session=session)
            texts = [f"Do task-{kill * 2 + each}" for each in range(2)]
            prompts = [client.send("baton/session/prompt", session=session, text=text) for text in texts]
            pin = client.send("baton/session/pin", session=session, text=f"Rule {kill}")
            await some_news(client, chance.randrange(1, 45), patience=3)
            await asyncio.sleep(chance.uniform(0, 0.02))
            client.process.kill()
        await asyncio.gather(*filter(None, [command, pin, *prompts]), return_exceptions=True)
        states.append(client.updates("state_update")[-1]["state"] if client.updates("state_update") else "")
        accepted += [text for text, sent in zip(texts, prompts, strict=True) if not sent.exception()]
        for kind, sent in [(Pin, pin), *((Queued, each) for each in prompts)]:
            if not sent.exception():
                acknowledged[sent.result()["entry"]] = kind
        for update in client.updates():
            if "entry" in update:
                acknowledged[update["entry"]] = SHOWN[update["sessionUpdate"]]
        entries = stored(session)
        assert entries[: len(earlier)] == earlier
        assert all(isinstance(entries[entry - 1], kind) for entry, kind in acknowledged.items())
        earlier = entries

    async with editor(workspace, provider.env(), settings=SETTINGS) as client:
        await client.call("load", session)
        await _drain(client, session)
    queued = [entry.text for entry in stored(session, Queued)]
    assert [entry.text for entry in stored(session, UserMessage) if entry.queued_id] == queued
    assert [text for text in queued if text in accepted] == accepted != []
    ran = (workspace / "ran.txt").read_text().split()
    assert len(ran) == len(set(ran))
    with closing(sqlite3.connect(session_path(session))) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    await eventually(lambda: not running_in(workspace))
    print({state: states.count(state) for state in set(states)}, len(acknowledged), "acknowledged")


async def _drain(client, session):
    """Runs what a kill left waiting, and shows that the session goes on."""
    await client.turn(session, "Go on")
    assert not [each for each in client.updates("notice") if each["level"] == "error"]


async def test_a_killed_import_is_whole_or_absent_and_leaves_no_debris(workspace, baton_home):
    chance, log, sessions = random.Random(9), long_log(workspace / "log.jsonl", 400), baton_home / "sessions"
    whole = len(stored(baton(workspace, "import", log).stdout.strip()))
    cut_short = 0
    for _ in range(40 if FULL else 2):
        before = set(sessions.glob("*.partial"))
        with start(workspace, "import", log) as process:
            await eventually(lambda: set(sessions.glob("*.partial")) - before or process.poll() is not None)  # noqa: B023
            await asyncio.sleep(chance.uniform(0, 0.8 if FULL else 0.05))
            process.kill()
        left = list(sessions.glob("*.partial"))
        assert len(left) <= 1
        cut_short += len(left)
    for path in sessions.glob("*.db"):
        assert len(stored(path.stem)) == whole
        baton(workspace, "delete", path.stem)
    assert cut_short and not files_in(baton_home)
    print(cut_short, "cut short")


async def test_a_turn_that_a_kill_cut_short_is_pointed_out_and_not_run_again(workspace, provider):
    provider.script(Reply("Half of a reply", hold=threading.Event()))
    async with editor(workspace, provider.env()) as client:
        await client.call("prompt", session := await client.new(), text="First")
        await client.until(lambda: client.updates("agent_message_chunk"))
        client.process.kill()
    async with editor(workspace, provider.env()) as client:
        assert "did not finish" in str(await client.call("load", session))
        await client.turn(session, "Second")
        assert "Retry" not in str(await client.call("load", session))
    assert len(provider.requests) == 2


async def test_the_empty_session_of_a_killed_server_goes_and_one_in_use_stays(workspace, baton_home):
    async with editor(workspace) as first, editor(workspace) as second:
        await first.new()
        kept = await second.new()
        first.process.kill()
        await first.process.wait()
        newest = await second.new()
        (project_record,) = files_in(baton_home / "folders")
        assert {path.stem for path in files_in(baton_home)} == {kept, newest, project_record.stem}
    assert files_in(baton_home) == [project_record]
