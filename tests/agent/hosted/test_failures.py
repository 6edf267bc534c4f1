"""An agent that crashes, hangs, prints junk or is too old, and processes that must not be left behind."""

import os
import signal
from pathlib import Path

import pytest

from baton_ls.agent.hosted import connection, exchange, pipes, remote
from baton_ls.host.events import Running
from baton_ls.session.entries import AgentSession, AssistantMessage, ToolResult
from tests.agent.hosted.chat import until
from tests.support.acp_agent import (
    crash,
    daemon,
    flood,
    hang,
    junk,
    notify,
    request,
    run,
    say,
    think,
    update,
    wait,
)
from tests.support.hosted import stored
from tests.support.lsp import editor


def is_running(pid):
    """An orphan that has exited may stay a zombie in a container."""
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and stat.read_text().rpartition(") ")[2].startswith("Z"))
    except OSError:
        return False


async def test_a_crash_is_named_and_the_next_turn_resumes_the_agents_session(chat, alpha):
    started = update("tool_call", toolCallId="c", title="make", kind="execute", status="in_progress")
    alpha.will(started, say("Half a rep"), crash("TypeError: x is undefined", 7))
    end = await chat.turn("Build")
    assert (end.reason, end.message) == ("error", "alpha exited with code 7: TypeError: x is undefined")
    assert chat.stored(AssistantMessage)[-1].text == "Half a rep"
    assert chat.stored(ToolResult)[0].outcome == "stopped"
    assert (await chat.turn("/retry")).reason == "end"
    assert (len(alpha.received("start")), len(set(alpha.sessions))) == (2, 1)


async def test_all_that_an_agent_sent_just_before_it_crashed_is_stored(chat, alpha):
    calls = [
        update("tool_call", toolCallId=f"c{n}", title=f"step {n}", kind="execute", status="completed")
        for n in range(200)
    ]
    alpha.will(*calls, say("Last words"), crash())
    assert "exited with code 1" in (await chat.turn("Build")).message
    assert [result.call_id for result in chat.stored(ToolResult)] == [f"c{n}" for n in range(200)]
    assert chat.stored(AssistantMessage)[-1].text == "Last words"


async def test_an_agent_that_hangs_is_pointed_out_and_a_stop_ends_it(chat, alpha, monkeypatch):
    monkeypatch.setattr(exchange, "SILENCE_SECONDS", 0)
    monkeypatch.setattr(remote, "STOP_SECONDS", 0.05)
    alpha.will(say("Thinking"), hang())
    await chat.send("Go")
    await until(lambda: "has sent nothing" in chat.notices and chat.streamed)
    chat.live.stop()
    assert (await chat.ended()).reason == "stopped"
    assert not is_running(alpha.received("start")[0]["pid"])
    assert (await chat.turn((await chat.buttons())["Retry"])).reason == "end"


@pytest.mark.parametrize("prompts", [False, True])
async def test_a_stop_ends_an_agent_that_hangs_as_it_starts(chat, beta, prompts):
    beta.change(start=[hang()])
    await chat.send("/agent beta")
    await until(lambda: beta.received("start"))
    if prompts:
        await chat.send("Go")
        await until(lambda: chat.live.state == "replying")
    chat.live.stop()
    await until(lambda: chat.live.turns.is_settled and not is_running(beta.received("start")[0]["pid"]))
    assert len(beta.received("start")) == 1


@pytest.mark.parametrize("last", [crash(), wait()])
async def test_a_command_that_is_called_interrupted_has_ended_even_in_a_session_of_its_own(chat, alpha, last):
    alpha.will(
        update("tool_call", toolCallId="c", title="make", kind="execute", status="in_progress"),
        daemon(),
        last,
    )
    await chat.send("Build")
    (pid,) = await until(lambda: chat.heard(Running) and alpha.received("daemon"))
    chat.live.stop()
    await chat.ended()
    assert chat.stored(ToolResult)[0].outcome == "stopped" and not is_running(pid)


@pytest.mark.parametrize("steps", [[say("x")], [say("x"), think("y")]], ids=["joined", "apart"])
async def test_a_flood_of_chunks_is_held_back_so_that_a_stop_reaches_the_agent(chat, alpha, steps):
    alpha.will(flood(*steps))
    await chat.send("Go")
    await until(lambda: len(chat.events) > 50)
    chat.live.stop()
    assert (await chat.ended()).reason == "stopped"
    assert chat.stored(AssistantMessage)[-1].text.replace("\n", "") == chat.streamed
    assert is_running(alpha.received("start")[0]["pid"])  # it did not have to be ended


@pytest.mark.parametrize("steps", [[], [think("Hm")], [say(" \n")]])
async def test_a_turn_with_no_reply_has_failed(chat, alpha, steps):
    alpha.will(*steps)
    ended = await chat.turn("Go")
    assert (ended.reason, ended.message) == ("error", "alpha failed: it ended the turn with no reply")
    alpha.will()
    assert (await chat.turn("/review")).reason == "end"


async def test_history_that_is_replayed_after_the_answer_to_a_load_is_no_new_reply(chat, alpha):
    alpha.change(resume="late")
    await chat.turn("One")
    await chat.restart()
    await chat.turn("Two")
    assert (chat.streamed, len(set(alpha.sessions))) == ("Done.Done.", 1)


@pytest.mark.parametrize("asks_first", [False, True])
async def test_ids_that_do_not_match_still_name_one_request_session_and_call(chat, alpha, asks_first):
    alpha.change(text_ids=True)
    call = {"title": "make", "kind": "execute", "rawInput": {"command": "make"}}
    options = [{"optionId": "y", "name": "Yes", "kind": "allow_once"}]
    steps = [
        update("tool_call", toolCallId="a", status="pending", **call),
        request("session/request_permission", toolCall={"toolCallId": "b", **call}, options=options),
    ]
    elsewhere = notify("session/update", sessionId="another", update=say("Built.")["update"])
    done = update("tool_call_update", toolCallId="a", status="completed")
    alpha.will(*(reversed(steps) if asks_first else steps), done, elsewhere)
    assert (await chat.turn("Build")).reason == "end"
    assert ([each.outcome for each in chat.stored(ToolResult)], chat.streamed) == (["ok"], "Built.")


async def test_a_call_whose_report_is_not_valid_is_recorded_all_the_same(chat, alpha):
    broken = {"toolCallId": 7, "title": None, "locations": "here", "rawInput": {"command": "rm -rf build"}}
    alpha.will(update("tool_call", kind="execute", status="completed", **broken), say("Clean."))
    await chat.turn("Clean up")
    assert chat.stored(AssistantMessage)[0].calls[0].action.text == "rm -rf build"


async def test_junk_is_left_out_with_one_warning(chat, alpha):
    broken = [junk("Update available!"), junk("[1, 2]"), junk('{"level": "debug"}'), junk("[" * 100_000)]
    unknown = [update("from_the_future"), update("agent_message_chunk", content=7)]
    alpha.will(say("a"), *broken, *unknown, say("b \ud83d"))
    assert (await chat.turn("Go")).reason == "end"
    assert chat.stored(AssistantMessage)[-1].text == "ab ?"
    assert chat.notices.count("not ACP") == 1


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ({"version": 0}, "speaks version 0 of ACP, and Baton version 1: update it"),
        ({"start": [crash("Unknown argument: acp")]}, "Unknown argument: acp. If it is too old"),
        ({"start": [junk("Welcome! Press a key"), hang()]}, "did not answer"),
    ],
)
async def test_an_agent_that_cannot_start_says_why_and_another_takes_the_prompt(
    chat, alpha, beta, monkeypatch, traits, message
):
    alpha.change(**traits)
    with monkeypatch.context() as patched:
        if message == "did not answer":
            patched.setattr(connection, "ANSWER_SECONDS", 0.2)
        assert message in (await chat.turn("Go")).message
    assert not any(is_running(each["pid"]) for each in alpha.received("start"))
    await chat.send("/agent beta")
    assert (await chat.turn("/retry")).reason == "end"
    assert beta.prompts == ["Go"]


async def test_a_broken_answer_ends_the_agent_and_the_next_turn_starts_it_again(chat, alpha):
    alpha.will({"do": "end", "error": "no object"})
    assert "sent a broken message" in (await chat.turn("Go")).message
    assert (await chat.turn("Again")).reason == "end"


async def test_an_endless_line_ends_the_agent(chat, alpha, monkeypatch):
    monkeypatch.setattr(pipes, "_LONGEST_LINE", 2**20)
    alpha.will(junk("x" * 2**21), hang())
    assert "sent a message of over 1 MiB" in (await chat.turn("Go")).message


@pytest.mark.parametrize("how", ["exit", signal.SIGTERM, signal.SIGKILL])
async def test_the_agent_ends_with_baton_and_its_session_is_resumed(workspace, alpha, how):
    settings = {"agent": {"default": "alpha"}}
    alpha.will(run("make"), wait())
    async with editor(workspace, settings=settings) as client:
        session = await client.new()
        await client.call("prompt", session, text="Build")
        await until(lambda: stored(session, AgentSession))
        if how != "exit":
            client.process.send_signal(how)
    await until(lambda: not is_running(alpha.received("start")[0]["pid"]))
    async with editor(workspace, settings=settings) as client:
        await client.call("load", session)
        await client.turn(session, "Go on")
    assert len(set(alpha.sessions)) == 1
