"""A turn that is under way: steering it, stopping it, watching it, and going on after it broke off."""

import asyncio
import threading

import pytest

from baton_ls.home import artifacts_folder
from baton_ls.session.entries import UserMessage
from tests.support.hosted import DOCUMENT, stored, worked_session
from tests.support.lsp import RequestError, editor, path_of, text_of
from tests.support.provider import Fault, Reply
from tests.trust.rig import eventually

UNTIL_GO = "echo started; until [ -e go ]; do sleep 0.05; done"


def kinds(view, kind):
    return [each for each in view["updates"] if each["sessionUpdate"] == kind]


async def held_turn(client, provider, **reply):
    """A session whose first reply is streaming, and the event that lets it end."""
    provider.script(Reply("Half of a long answer", hold=(hold := threading.Event()), **reply))
    await client.call("prompt", session := await client.new(), text="first")
    await client.until(lambda: client.updates("agent_message_chunk"))
    return session, hold


async def test_a_message_sent_in_mid_turn_reaches_the_next_step_unless_it_is_withdrawn(client, provider):
    session, hold = await held_turn(client, provider, calls=[("find", {"pattern": "*"})])
    wrong, right = [(await client.call("prompt", session, text=text))["entry"] for text in ("wrong", "right")]
    assert [each["entry"] for each in client.updates("state_update")[-1]["waiting"]] == [wrong, right]
    assert (await client.call("withdraw", session, entry=wrong))["text"] == "wrong"
    hold.set()
    await client.idle()

    assert [seen.last for seen in provider.requests] == ["first", "right"]
    assert "wrong" not in [text for _, text in provider.requests[1].messages]
    assert [each["reason"] for each in client.updates("turn_end")] == ["end"]
    with pytest.raises(RequestError, match="no longer waiting"):
        await client.call("withdraw", session, entry=right)


async def test_a_stop_that_comes_while_a_prompt_is_being_gathered_stops_it(client, provider, workspace):
    (workspace / "notes.txt").write_text("attached words\n")
    session = await client.new()

    def stop_before_answering(_):
        client.send("baton/session/cancel", session=session)

    client.handlers["baton/editor/read"] = stop_before_answering
    await client.call("prompt", session, text="Read @notes.txt")
    await client.until(lambda: client.updates("withdrawn"))
    assert [each["text"] for each in client.updates("withdrawn")] == ["Read @notes.txt"]
    await client.turn(session, "second")
    assert [seen.last for seen in provider.requests] == ["second"]


async def test_a_stop_gives_the_waiting_prompts_back_and_they_never_run(client, provider, workspace):
    (workspace / "notes.txt").write_text("attached words\n")
    session, _ = await held_turn(client, provider)
    second = await client.call("prompt", session, text="second", attachments=[{"path": "notes.txt"}])
    await client.call("prompt", session, text="third")
    await client.call("cancel", session)
    await client.idle()

    assert [each["text"] for each in client.updates("withdrawn")] == ["third", "second"]
    assert [each["reason"] for each in client.updates("turn_end")] == ["stopped"]
    await client.call("close", session)
    view = await client.call("load", session)
    assert [each["text"] for each in kinds(view, "notice")] == [
        "Not sent: second",
        "Not sent: third",
        "Stopped",
    ]

    await client.turn(session, "second, reworded", rewords=[second["entry"]])
    assert [each.text for each in stored(session, UserMessage)] == ["first", "second, reworded"]
    assert len(provider.requests) == 2 and "attached words" in provider.requests[1].last


async def test_output_shows_as_it_comes_and_opens_whole_at_a_match(client, provider, workspace):
    command = f"{UNTIL_GO}; seq 20000; echo FAILED here; seq 20000"
    provider.script(Reply(calls=[("bash", {"command": command})]))
    await client.call("prompt", session := await client.new(), text="Run it")
    await client.until(
        lambda: [u for u in client.updates("tool_call_update") if "started" in u.get("output", "")]
    )
    assert kinds(await client.call("load", session), "tool_call_update")[-1]["output"] == "started\n"
    (workspace / "go").touch()
    await client.idle()

    result = client.updates("tool_call_update")[-1]
    assert result["outcome"] == "ok" and "FAILED" not in result["output"]
    opened = await client.call("open", session, entry=result["entry"], query="20000\nFAILED failed")
    lines = path_of(opened["uri"]).read_text().split("\n")
    assert lines.count("12345") == 2 and "FAILED here" in lines
    await client.until(lambda: client.sent("window/showDocument"))
    assert "FAILED" in lines[client.sent("window/showDocument")[-1]["selection"]["start"]["line"]]


async def test_an_edit_shows_its_diff_and_a_refusal_is_told_from_a_failure(client, provider, workspace):
    writes = [Reply(calls=[("write", {"path": name, "content": "new\n"})]) for name in ("a.txt", "b.txt")]
    provider.script(*writes)
    answers = iter(["allow_once", "reject_once"])
    client.answer = lambda _: {"outcome": "selected", "optionId": next(answers)}
    await client.turn(session := await client.new(), "Write two files")

    done, refused = (each for each in client.updates("tool_call_update") if "entry" in each)
    assert "+new" in done["diff"] and refused["outcome"] == "refused"
    assert len({each["questionId"] for each in client.sent("baton/session/requestPermission")}) == 2
    (changed,) = client.updates("changed_files")
    assert changed["files"] == ["a.txt"]
    sides = await client.call("fileDiff", session, entry=changed["entry"], path="a.txt")
    assert (sides["oldText"], sides["newText"]) == ("", "new\n")


async def test_a_grant_is_listed_and_asks_again_once_it_is_revoked(client, provider):
    client.answer = lambda _: {"outcome": "selected", "optionId": "allow_always"}
    session = await client.new()

    async def questions_for_a_run():
        provider.script(Reply(calls=[("bash", {"command": "seq 3"})]))
        start = len(client.received)
        await client.turn(session, "Count")
        return len(client.sent("baton/session/requestPermission", start))

    assert [await questions_for_a_run(), await questions_for_a_run()] == [1, 0]
    (grant,) = (await client.call("grants", session))["grants"]
    assert "seq 3" in grant["label"]
    await client.call("revoke", session, entry=grant["entry"])
    await client.call("rewind", session)
    assert (await client.call("grants", session))["grants"] == []
    assert await questions_for_a_run() == 1


async def test_a_failure_outlasts_a_reload_and_retry_sends_no_second_prompt(client, provider):
    provider.script(Fault(429, "You exceeded your current quota", "insufficient_quota"))
    await client.turn(session := await client.new(), "Do it")
    assert [each["reason"] for each in client.updates("turn_end")] == ["quota"]
    await client.call("close", session)
    (notice,) = kinds(await client.call("load", session), "notice")
    assert notice["level"] == "error" and "quota" in notice["text"]
    (retry,) = (each for each in notice["actions"] if each["label"] == "Retry")

    assert text_of(await client.turn(session, retry["prompt"])) == "Done."
    assert provider.requests[1].messages == provider.requests[0].messages
    assert "actions" not in kinds(await client.call("load", session), "notice")[0]
    with pytest.raises(RequestError, match="nothing to retry"):
        await client.call("prompt", session, text="/retry")


async def test_a_failed_handoff_offers_to_write_it_without_a_model(client, provider):
    await client.turn(session := await client.new(), "Do it")
    provider.script(Fault(429, "You exceeded your current quota", "insufficient_quota"))
    with pytest.raises(RequestError, match="Handoff failed") as failure:
        await client.call("prompt", session, text="/handoff the tests")
    (action,) = (each for each in failure.value.actions if "without a model" in each["label"])
    result = await client.command(action["command"], **action["argument"])
    assert "Do it" in path_of(result["uri"]).read_text() and len(provider.requests) == 2


@pytest.mark.parametrize("during", ["a reply", "a command"])
async def test_a_kill_keeps_what_was_on_screen(during, workspace, provider):
    streaming = Reply("Half of a long answer", hold=threading.Event())
    provider.script(streaming if during == "a reply" else Reply(calls=[("bash", {"command": UNTIL_GO})]))
    async with editor(workspace, provider.env()) as client:
        await client.call("prompt", session := await client.new(), text="Go")
        journal, shown = artifacts_folder(session) / "turn.json", "Half" if during == "a reply" else "started"
        await eventually(lambda: journal.exists() and shown in journal.read_text())
        client.process.kill()
    async with editor(workspace, provider.env()) as client:
        view = await client.call("load", session)
        if during == "a reply":
            assert text_of(view["updates"]).startswith("Half")
        else:
            (result,) = kinds(view, "tool_call_update")
            assert result["outcome"] == "stopped" and result["output"].startswith("started\n")
        (notice,) = kinds(view, "notice")
        assert "did not finish" in notice["text"]
        assert text_of(await client.turn(session, notice["actions"][0]["prompt"])) == "Done."
    assert not journal.exists()


async def test_tokens_and_cost_add_up_across_a_reload(client, provider):
    provider.script(Reply("One", cost=0.25), Reply("Two", cost=0.5))
    await client.turn(session := await client.new(), "First")
    await client.call("close", session)
    await client.turn(session, "Second")
    spent = kinds(await client.call("load", session), "usage_update")[-1]["spent"]
    assert "tokens in" in spent and spent.endswith("$0.75")


async def test_stopping_the_handoff_of_another_session_spares_the_reply(client, provider):
    await client.turn(other := await client.new(), "Earlier work")
    before, start = stored(other), len(client.received)
    provider.script(Reply("Still going", hold=(hold := threading.Event())))
    await client.call("prompt", session := await client.new(), text="Go")
    await client.until(lambda: client.updates("agent_message_chunk", start))
    provider.script(Reply("## Goal", hold=threading.Event()))
    handoff = client.command("baton.handoff", session=other, readOnly=True)
    await provider.until(lambda: len(provider.requests) == 3)
    client.notify("$/cancelRequest", id=handoff.id)
    await asyncio.gather(handoff, return_exceptions=True)
    hold.set()
    await client.idle(start)
    assert client.updates("turn_end")[-1]["reason"] == "end"

    result = await client.command("baton.handoff", session=other, readOnly=True)
    assert "session" not in result and stored(other) == before and session != other


@pytest.mark.parametrize("how", ["withdraw", "cancel"])
async def test_a_prompt_that_waits_for_a_compaction_can_be_taken_back(how, client, provider, workspace):
    session = worked_session(workspace)
    provider.script(Reply(DOCUMENT, hold=(hold := threading.Event())))
    compaction = client.command("baton.compact", session=session)
    await provider.until(lambda: provider.requests)
    waiting = await client.call("prompt", session, text="never mind")
    await client.call(how, session, **(waiting if how == "withdraw" else {}))
    hold.set()
    await compaction
    await client.idle()
    await client.call("prompt", session, text="this instead")
    await client.until(lambda: "end" in [each["reason"] for each in client.updates("turn_end")])

    assert "never mind" not in [each.text for each in stored(session, UserMessage)]
    assert ("Not sent: never mind" in client.notices()) == (how == "cancel")


async def test_a_rewind_to_a_prompt_that_had_to_wait_keeps_what_happened_meanwhile(client, provider):
    session, hold = await held_turn(client, provider)
    await client.call("prompt", session, text="second")
    hold.set()
    await client.until(lambda: len(client.updates("user_message_chunk")) == 2)
    await client.idle()
    await client.call("rewind", session)
    assert text_of((await client.call("load", session))["updates"]) == "Half of a long answer"
