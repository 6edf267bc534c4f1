"""An agent that crashes, hangs, prints junk or is too old, and processes that must not be left behind."""

import os
import signal
from pathlib import Path

import pytest

from baton_ls.agent.hosted import connection, exchange, remote
from baton_ls.session.entries import AgentSession, AssistantMessage, ToolResult
from tests.agent.hosted.chat import until
from tests.support.acp_agent import crash, hang, junk, run, say, update, wait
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
    assert (await chat.turn("Again")).reason == "end"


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
    monkeypatch.setattr(connection, "_LONGEST_LINE", 2**20)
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
