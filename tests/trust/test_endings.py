"""The editor or the user leaves in the middle of work, or acts on a session while it is busy."""

import asyncio
import os
import signal
import subprocess
import threading

import pytest

from baton_ls.session.entries import AssistantMessage, Compaction, ToolResult, UserMessage
from tests.support.hosted import DOCUMENT, baton, stored, worked_session
from tests.support.lsp import PATIENCE, RequestError, editor, text_of
from tests.support.provider import Reply, ScriptedProvider
from tests.trust.rig import eventually, files_in, plainly, running_in, start

SLEEP = Reply(calls=[("bash", {"command": "sleep 600 & touch started; sleep 600"})])


async def _busy(doing, client, session, provider, workspace):
    """Returns once the server is in the middle of it."""
    if doing == "compacting":
        provider.script(Reply(DOCUMENT, hold=threading.Event()))
        work = client.command("baton.handoff", session=session)
        work.add_done_callback(lambda done: done.exception())
        return await client.until(lambda: client.updates("document_chunk"))
    provider.script(Reply("Half of a reply", hold=threading.Event()) if doing == "replying" else SLEEP)
    if doing == "asking":
        client.answer = lambda question: None
    await client.call("prompt", session, text="Go on")
    if doing == "running":
        return await eventually((workspace / "started").exists)
    return await client.until(
        lambda: client.updates("agent_message_chunk") or client.sent("baton/session/requestPermission")
    )


@pytest.mark.parametrize(
    ("doing", "ending"),
    [
        ("replying", "vanish"),
        ("asking", "vanish"),
        ("running", "vanish"),
        ("compacting", "vanish"),
        ("replying", "SIGTERM"),
        ("running", "SIGINT"),
        ("asking", "exit"),
    ],
)
async def test_the_server_records_the_stop_and_leaves_no_process(doing, ending, workspace, provider):
    session = worked_session(workspace)
    async with editor(workspace, provider.env()) as client:
        await _busy(doing, client, session, provider, workspace)
        if ending == "vanish":
            for pipe in (1, 0):
                client.process._transport.get_pipe_transport(pipe).close()
        elif ending == "exit":
            client.notify("exit")
        else:
            client.process.send_signal(signal.Signals[ending])
        await asyncio.wait_for(client.process.wait(), PATIENCE)
    await eventually(lambda: not running_in(workspace))
    assert "Traceback" not in client.log, client.log
    last = stored(session, AssistantMessage | ToolResult)[-1]
    assert last.text.startswith(
        {"replying": "Half", "asking": "Not run", "running": "Stopped"}.get(doing, "Part")
    )
    assert not stored(session, Compaction) and (workspace / "started").exists() == (doing == "running")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
async def test_a_signal_ends_a_run_in_good_order(ending, workspace, provider, baton_home):
    session = worked_session(workspace)
    (workspace / "slow.sh").write_text("touch started; sleep 600")
    (baton_home / "config.toml").write_text('[approvals]\nallowCommands = ["sh slow.sh"]\n')
    provider.script(Reply(calls=[("bash", {"command": "sh slow.sh"})]))
    heeded = {"preexec_fn": lambda: signal.signal(ending, signal.SIG_DFL)}
    with start(workspace, "run", "--session", session, "Go on", env=provider.env(), **heeded) as process:
        await eventually((workspace / "started").exists)
        process.send_signal(ending)
        assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 128 + ending
    assert stored(session, ToolResult)[-1].text.startswith("Stopped by the user")
    await eventually(lambda: not running_in(workspace))


async def test_a_summarising_program_ends_with_the_handoff(workspace, baton_home):
    session = worked_session(workspace)
    script = f"cd {workspace}; touch started; exec sleep 600"
    (baton_home / "config.toml").write_text(f'[model]\ncommand = ["sh", "-c", "{script}"]\n')
    with start(workspace, "handoff", session) as process:
        await eventually((workspace / "started").exists)
        process.terminate()
        assert "cancelled" in process.communicate(timeout=PATIENCE)[1]
    await eventually(lambda: not running_in(workspace))
    assert not stored(session, Compaction)


def test_a_reader_that_has_had_enough_is_no_failure(workspace, provider):
    reading, writing = os.pipe()
    os.close(reading)
    with start(workspace, "run", "Hello", env=provider.env(), stdout=writing) as process:
        os.close(writing)
        said = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0 and "Error" not in said, said


async def test_ctrl_c_ends_the_mcp_server_while_its_input_is_open(workspace):
    with start(workspace, "mcp", stdin=subprocess.PIPE) as process:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT


@pytest.mark.parametrize("doing", ["running", "compacting"])
async def test_a_session_deleted_during_work_leaves_nothing(doing, workspace, provider, baton_home):
    session = worked_session(workspace)
    async with editor(workspace, provider.env()) as client:
        await _busy(doing, client, session, provider, workspace)
        assert "another window" in baton(workspace, "delete", session, check=False).stderr
        await client.call("delete", session)
        await eventually(lambda: running_in(workspace) == [client.process.pid])
    assert not files_in(baton_home) and "Traceback" not in client.log


async def test_prompts_around_a_close_and_a_load_run_once(workspace, provider):
    session, accepted = worked_session(workspace), []
    async with editor(workspace, provider.env()) as client:
        for turn in range(12):
            prompt = client.send("baton/session/prompt", session=session, text=f"Task {turn}")
            await asyncio.sleep(turn / 500)
            close, load = (
                client.send(f"baton/session/{each}", session=session) for each in ("close", "load")
            )
            await asyncio.gather(close, load)
            if not isinstance((await asyncio.gather(prompt, return_exceptions=True))[0], RequestError):
                accepted.append(f"Task {turn}")
        await client.turn(session, "Last")
    assert [each.text for each in stored(session, UserMessage) if each.queued_id] == [*accepted, "Last"]
    assert accepted and "Traceback" not in client.log


async def test_only_one_of_two_editors_that_race_for_a_session_writes_it(workspace, provider):
    session = worked_session(workspace)
    async with editor(workspace, provider.env()) as one, editor(workspace, provider.env()) as two:
        views = await asyncio.gather(
            *(each.call("load", session) for each in (one, two)), return_exceptions=True
        )
        winner, loser = (two, one) if isinstance(views[0], RequestError) else (one, two)
        assert [view.code for view in views if isinstance(view, RequestError)] == [-32001]
        await winner.turn(session, "From the first")
        winner.process.kill()
        await winner.process.wait()
        await loser.turn(session, "From the second")
    assert "From the first" in provider.requests[-1].text


@pytest.mark.parametrize("broken", [{"model": {"baseUrl": "http://["}}, "text"])
async def test_settings_that_break_in_mid_turn_cost_neither_the_reply_nor_the_session(
    broken, workspace, provider
):
    provider.script(Reply("The whole reply", hold=(held := threading.Event())))
    async with editor(workspace, provider.env()) as client:
        session = await client.new()
        await client.call("prompt", session, text="First")
        await client.until(lambda: client.updates("agent_message_chunk"))
        client.notify("workspace/didChangeConfiguration", settings={"baton": broken})
        with pytest.raises(RequestError, match="Fix"):
            await client.call("prompt", session, text="Refused")
        held.set()
        await client.idle()
        assert text_of(client.updates()) == "The whole reply"
        client.notify("workspace/didChangeConfiguration", settings={"baton": {}})
        assert text_of(await client.turn(session, "Second")) == "Done."
    assert "Traceback" not in client.log


async def test_a_model_chosen_in_mid_turn_waits_for_the_next_turn(workspace, provider):
    session = worked_session(workspace)
    provider.script(Reply("Reading.", [("read", {"path": "importer.py"})], hold=(held := threading.Event())))
    with ScriptedProvider(window=8000) as small:
        small.respond = plainly
        other = small.table()
        async with editor(workspace, provider.env(), settings={"models": {"small": other}}) as client:
            await client.call("prompt", session, text="Go on")
            await client.until(lambda: client.updates("agent_message_chunk"))
            await client.call("setModel", session, model="small")
            held.set()
            await client.idle()
            assert not small.requests and not client.updates("compaction")


async def test_stopping_another_agents_handoff_leaves_a_turn_alone(workspace, provider):
    provider.script(Reply("The whole reply", hold=(held := threading.Event())))
    async with editor(workspace, provider.env()) as client:
        await client.call("prompt", await client.new(), text="First")
        await client.until(lambda: client.updates("agent_message_chunk"))
        await client.call("cancel", str(workspace / "log.jsonl"))
        held.set()
        await client.idle()
        assert text_of(client.updates()) == "The whole reply"


async def test_an_undo_after_an_unpin_drops_the_thinking_that_followed_the_compaction(workspace, provider):
    session = worked_session(workspace)
    async with editor(workspace, provider.env("anthropic")) as client:
        pin = await client.call("pin", session, text="Keep prices in cents")
        await client.command("baton.handoff", session=session, noModel=True)
        await client.call("unpin", session, entry=pin["entry"])
        provider.script(Reply("Done.", thinking="Let me see"))
        await client.turn(session, "First")
        await client.call("undo", session)
        await client.turn(session, "Second")
    assert len(provider.requests) == 2 and not provider.refused


async def test_a_pin_made_during_a_reply_follows_it_and_leaves_its_thinking_valid(workspace, provider):
    provider.script(Reply("The whole reply", thinking="Let me see", hold=(held := threading.Event())))
    async with editor(workspace, provider.env("anthropic")) as client:
        await client.call("prompt", session := await client.new(), text="First")
        await client.until(lambda: client.updates("agent_thought_chunk"))
        await client.call("pin", session, text="Keep prices in cents")
        held.set()
        await client.idle()
        await client.turn(session, "Second")
    text = provider.requests[-1].text
    assert not provider.refused and text.index("The whole reply") < text.index("Keep prices in cents")
