"""What becomes of a request that is cut short: by a quota, a reload or a change of agent."""

import threading
import time
from types import SimpleNamespace

import pytest

from baton_ls.agent.ports import Answer
from baton_ls.errors import BatonError
from baton_ls.host import machine
from baton_ls.host.chat import view
from baton_ls.host.events import Returned, TurnEnded
from baton_ls.host.sessions import opening
from baton_ls.session.entries import AgentChange, Compaction
from tests.agent.hosted.chat import chat_with, until
from tests.support.acp_agent import ScriptedAgent, crash, edit, out_of_quota, quota, say, wait
from tests.support.hosted import DOCUMENT, worked_session
from tests.support.provider import Reply, ScriptedProvider
from tests.trust.rig import is_side_request, long_log

REQUEST = "Run the migration and deploy"


@pytest.fixture
def provider(monkeypatch):
    with ScriptedProvider() as scripted:
        for name, value in scripted.env().items():
            monkeypatch.setenv(name, value)
        yield scripted


async def spent_while_a_message_waits(chat, alpha):
    alpha.will(say("Migrating."), wait(), out_of_quota())
    await chat.send(REQUEST)
    await until(lambda: chat.streamed)
    await chat.send("Use staging")
    alpha.release()
    assert (await chat.ended()).reason == "quota"


async def test_a_change_during_the_compaction_after_a_turn_sends_nothing_again(workspace, alpha, provider):
    hold = threading.Event()
    long_reply = Reply("Deployed. " + "All is well here. " * 1500)
    provider.respond = lambda seen: Reply(DOCUMENT, hold=hold) if is_side_request(seen) else long_reply
    compaction = {"thresholdTokens": 9000, "keepRecentTokens": 200, "asyncEnabled": False}
    async with chat_with(workspace, "baton", compaction=compaction) as chat:
        chat.live, _ = await opening.load(chat.host, worked_session(workspace, turns=2))
        await chat.send(REQUEST)
        await until(lambda: chat.live.state == "compacting")
        assert "Deployed" in chat.streamed
        await chat.send("/agent alpha")
        hold.set()
        assert (await chat.ended()).reason == "end"
        assert chat.stored(Compaction) and not alpha.prompts


@pytest.mark.parametrize("reloads", [False, True])
async def test_a_waiting_message_stays_with_the_request_whose_quota_ran_out(chat, alpha, beta, reloads):
    await spent_while_a_message_waits(chat, alpha)
    if reloads:
        await chat.restart()
    assert [each.text for each in chat.live.turns.waiting] == ["Use staging"]
    assert (await chat.turn((await chat.buttons())["Go on with beta"])).reason == "end"
    assert [block["text"] for block in beta.received("session/prompt")[0]["prompt"][-2:]] == [
        REQUEST,
        "Use staging",
    ]
    assert len(alpha.prompts) == 1
    async with chat_with(chat.host.workspace) as newer:
        assert newer.live.agent == "baton"


async def test_a_message_after_a_failure_adds_to_the_request_unless_that_was_dropped(chat, alpha, beta):
    await spent_while_a_message_waits(chat, alpha)
    await chat.turn((await chat.buttons())["Drop the request"])
    assert [each.queued.text for each in chat.heard(Returned)] == ["Use staging"]
    for text in ("Write the notes", "Please go on"):
        alpha.will(out_of_quota())
        await chat.turn(text)
    await chat.turn("/retry beta")
    sent = [block["text"] for block in beta.received("session/prompt")[0]["prompt"]]
    assert sent[1:] == ["Write the notes", "Please go on"]


async def test_after_a_reload_in_mid_turn_nothing_starts_and_retry_is_offered(chat, alpha):
    await chat.send("/mode plan")
    alpha.will(say("Migrating."), wait())
    await chat.send(REQUEST)
    await until(lambda: chat.streamed)
    await chat.send("Use staging")
    await chat.restart()
    state = view.status_updates(chat.live)[0]
    assert (state["mode"], state["model"], state["queued"]) == ("Plan", "Small", ["Use staging"])
    assert (await chat.turn((await chat.buttons())["Retry"])).reason == "end"
    assert all(each in alpha.prompts[1] for each in [REQUEST, "Use staging"])


async def test_an_import_that_the_loop_has_worked_in_ignores_a_new_default(workspace, alpha, provider):
    async with chat_with(workspace) as chat:
        chat.live, _ = await opening.load(chat.host, str(long_log(workspace / "log.jsonl", 1)))
        await chat.turn("One")
        chat.settings["agent"]["default"] = "alpha"
        await chat.restart()
        await chat.turn("Two")
    assert not alpha.received("start")


async def test_a_fallback_from_plan_mode_only_plans_and_no_setting_lets_it_edit(
    workspace, alpha, beta, provider
):
    alpha.will(out_of_quota())
    beta.will(edit(workspace / "a.py", None, "a = 1\n", ask=True))
    async with chat_with(workspace, "alpha", ["baton", "beta"], approvals={"acceptEdits": True}) as chat:
        chat.answer = Answer("refuse")
        await chat.send("/mode plan")
        await chat.turn(REQUEST)
        assert "Baton does not take over" in chat.notices
        assert "beta is set to Plan" in chat.notices
    assert [each["value"] for each in beta.received("session/set_config_option")] == ["plan"]
    assert not provider.requests and not (workspace / "a.py").exists()


async def test_a_fallback_that_cannot_start_is_passed_over(workspace, baton_home, alpha, beta):
    gamma = ScriptedAgent(baton_home, "gamma")
    alpha.will(out_of_quota())
    beta.change(start=[crash("No licence")])
    async with chat_with(workspace, "alpha", ["beta"]) as chat:
        assert (await chat.turn(REQUEST)).reason == "quota"
        assert "No licence" in chat.notices
        assert (await chat.turn((await chat.buttons())["Go on with gamma"])).reason == "end"
    assert gamma.prompts == [REQUEST]


async def test_a_misspelled_fallback_is_refused_when_it_is_set(workspace, alpha):
    async with chat_with(workspace, "alpha", ["codx"]) as chat:
        with pytest.raises(BatonError, match=r"agent\.fallback.*no agent codx"):
            chat.host.refresh_settings()


@pytest.fixture
def clock(monkeypatch):
    """The wall clock alone jumps, as it does when the machine has slept."""
    clock = SimpleNamespace(slept=0, time=lambda: time.time() + clock.slept)
    monkeypatch.setattr(machine, "time", clock)
    monkeypatch.setattr(machine, "LOOK_SECONDS", 0.01)
    return clock


async def test_wait_sends_nothing_until_the_first_quota_is_back(workspace, alpha, beta, clock):
    alpha.will(out_of_quota(3600))
    beta.will(out_of_quota(7200))
    async with chat_with(workspace, "alpha", ["beta", "Wait"]) as chat:
        await chat.send(REQUEST)
        await until(lambda: chat.live.turns.awaited)
        await chat.send("Use staging")
        assert "when the quota is back" in view.status_updates(chat.live)[0]["paused"]
        assert len(alpha.prompts) == 1 and "Wait for it" not in await chat.buttons()
        clock.slept = 3700
        assert (await chat.ended()).reason == "end"
        assert [each.agent for each in chat.stored(AgentChange)] == ["alpha", "beta", "alpha"]
    assert all(each in alpha.prompts[1] for each in [REQUEST, "Use staging"])


async def test_wait_says_so_when_it_knows_of_no_reset(workspace, alpha):
    alpha.will(out_of_quota())
    async with chat_with(workspace, "alpha", ["wait"]) as chat:
        assert (await chat.turn(REQUEST)).reason == "quota"
        assert "cannot wait" in chat.notices


@pytest.mark.parametrize("then", ["stop", "/agent beta", "/retry beta"])
async def test_the_error_offers_to_wait_and_the_wait_can_be_left(chat, alpha, beta, clock, then):
    alpha.will(out_of_quota(3600))
    await chat.turn(REQUEST)
    assert "The quota is back" in str(await view.view(chat.live))
    await chat.send((await chat.buttons())["Wait for it"])
    if then == "stop":
        chat.live.stop()
    else:
        await chat.send(then)
    clock.slept = 3700
    await chat.ended()
    assert (len(alpha.prompts), len(beta.prompts)) == (1, then != "stop")
    assert len(chat.heard(TurnEnded)) == 1 + (then != "stop")


async def test_the_meter_warns_from_nine_tenths_of_a_quota_and_its_reset_is_waited_for(chat, alpha):
    for percent in (89, 93):
        alpha.will(quota(percent), say("Done."))
        await chat.turn("Go on")
        assert bool(view.status_updates(chat.live)[1]["quota"]) == (percent > 90)
    await chat.restart()
    assert view.status_updates(chat.live)[1]["quota"].startswith("5-hour limit: 93% used · resets ")
    alpha.will(quota(100), out_of_quota())
    assert (await chat.turn(REQUEST)).resets_at > time.time()


async def test_the_failure_that_led_to_a_fallback_outlasts_a_reload(workspace, alpha, beta):
    alpha.will(out_of_quota(3600))
    async with chat_with(workspace, "alpha", ["beta"]) as chat:
        await chat.turn(REQUEST)
        await chat.restart()
        assert "You have hit your usage limit. The quota is back" in str(await view.view(chat.live))
