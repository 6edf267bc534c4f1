"""Passing a session from one agent to another, and from one session of an agent to the next."""

import asyncio

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from baton_ls.agent.ports import Answer
from baton_ls.errors import BatonError
from baton_ls.host.chat import view
from baton_ls.host.handoff import handoffs
from baton_ls.host.sessions import control, opening
from baton_ls.host.turn import agents, rewind
from baton_ls.session.entries import (
    AgentChange,
    AssistantMessage,
    Briefing,
    Compaction,
    ToolResult,
    UserMessage,
)
from tests.agent.hosted.chat import chat_with, until
from tests.support.acp_agent import (
    ScriptedAgent,
    compacted,
    edit,
    end,
    fail,
    out_of_quota,
    run,
    say,
    update,
    usage,
    wait,
)
from tests.support.hosted import DOCUMENT
from tests.support.lsp import RequestError, editor, text_of
from tests.support.provider import Reply, ScriptedProvider

RULE = "Fix the importer, and never touch vendor/."


@pytest.fixture
def provider(monkeypatch):
    with ScriptedProvider() as scripted:
        scripted.respond = lambda seen: Reply("The loop's answer.")
        for name, value in scripted.env().items():
            monkeypatch.setenv(name, value)
        yield scripted
        assert not scripted.refused


def long_work(mark):
    """More than is sent word for word."""
    return [run(f"cat {mark}{n}", f"{mark} output {n}\n" * 100) for n in range(30)]


async def test_the_new_agent_gets_the_handoff_the_pins_and_the_newest_turns_as_previewed(chat, alpha, beta):
    alpha.will(*long_work("early"), say("The header is the cause."))
    alpha.will(run("pytest", "3 passed"), say("All is green."))
    await chat.turn(RULE)
    await chat.send("/pin Answer in French")
    await chat.turn("Run the tests")
    previewed = (await agents.briefing_file(chat.live, "beta")).read_text()
    assert not beta.received("start")

    await chat.send("/agent beta")
    await chat.turn("Go on")

    sent, prompt = (block["text"] for block in beta.received("session/prompt")[0]["prompt"])
    assert (sent + "\n", prompt) == (previewed, "Go on")
    assert all(each in sent for each in ["## Goal", RULE, "Answer in French", "3 passed", "All is green."])
    assert "early output 0" not in sent
    _, change = chat.stored(AgentChange)
    assert (await agents.briefing_file(chat.live, entry_id=change.id)).read_text() == previewed


async def test_the_recall_server_that_it_is_given_searches_this_session(chat, alpha, workspace):
    alpha.will(run("cat notes", "the ticket is ZEBRA-4711"))
    await chat.turn("Read the notes")
    (server,) = alpha.received("session/new")[0]["mcpServers"]
    env = {each["name"]: each["value"] for each in server["env"]}
    start = StdioServerParameters(command=server["command"], args=server["args"], env=env, cwd=workspace)
    async with chat_with(workspace, "alpha") as newer:
        await newer.turn("Another session")
        async with stdio_client(start) as streams, ClientSession(*streams) as mcp:
            await mcp.initialize()
            found = await mcp.call_tool("recall", {"query": "ticket"})
    assert "ZEBRA-4711" in found.content[0].text


@pytest.mark.parametrize("way", ["still running", "resume", "load"])
async def test_an_earlier_agent_goes_on_in_its_own_session_and_hears_only_what_it_missed(
    chat, alpha, beta, way
):
    alpha.change(resume="" if way == "still running" else way)
    alpha.will(say("Alpha's finding."))
    beta.will(say("Beta's finding."), *long_work("beta"))
    await chat.turn(RULE)
    await chat.send("/agent beta")
    await chat.turn("Keep the API as it is")
    if way != "still running":
        await chat.restart()

    await chat.send("/agent alpha")
    await chat.turn("Back to you")
    await chat.turn("And again")

    _, missed, last = alpha.prompts
    assert len(set(alpha.sessions)) == 1
    assert all(each in missed for each in ["Keep the API as it is", "beta output 29", "Back to you"])
    assert not any(each in missed for each in [RULE, "Alpha's finding."])
    assert last == "And again"
    assert "Replayed." not in chat.streamed


@pytest.mark.parametrize("resume", ["", "resume"])
async def test_after_a_restart_an_agent_that_cannot_resume_starts_from_a_handoff(chat, alpha, resume):
    alpha.change(resume=resume)
    await chat.turn(RULE)
    await chat.restart()
    alpha.forget_sessions()
    await chat.turn("Go on")
    assert len(set(alpha.sessions)) == 2
    assert RULE in alpha.prompts[1]


async def test_a_pin_is_told_once_and_so_is_its_end(chat, alpha):
    await chat.turn("One")
    pin = await control.pin(chat.live, "Answer in French")
    await chat.turn("Two")
    await chat.turn("Three")
    await control.unpin(chat.live, pin.id)
    await chat.turn("Four")
    await chat.turn("Five")
    assert ["French" in each for each in alpha.prompts] == [False, True, False, True, False]
    assert "no longer holds" in alpha.prompts[3]


async def test_a_change_in_mid_turn_stops_one_agent_and_the_next_finishes_the_request(chat, alpha, beta):
    alpha.will(run("make test", "compiling\n", until="never"))
    await chat.send(RULE)
    await until(lambda: "make test" in str(chat.events))
    await chat.send("/agent beta")
    assert (await chat.ended()).reason == "end"
    assert chat.stored(ToolResult)[0].outcome == "stopped"
    assert all(each in beta.prompts[0] for each in ["`make test` (interrupted)", RULE])
    assert len(chat.stored(UserMessage)) == 1


async def test_a_spent_quota_stops_the_turn_and_one_click_has_another_agent_finish_it(chat, alpha, beta):
    alpha.will(run("make"), say("You have hit your usage limit."), out_of_quota())
    ended = await chat.turn(RULE)
    assert (ended.reason, ended.message) == (
        "quota",
        "alpha has run out of quota: You have hit your usage limit",
    )
    assert not beta.received("start")
    updates = (await view.view(chat.live))["updates"]
    (button,) = (a for each in updates for a in each.get("actions", []) if a["label"] == "Go on with beta")

    assert (await chat.turn(button["prompt"])).reason == "end"

    assert RULE in beta.prompts[0]
    assert "<assistant>" not in beta.prompts[0]  # the error that it streamed was no reply


async def test_fallback_tries_each_agent_once_and_tells_it_which_steps_ran(
    workspace, baton_home, alpha, beta
):
    gamma = ScriptedAgent(baton_home, "gamma")
    alpha.will(edit(workspace / "a.py", None, "a = 1\n"), out_of_quota())
    beta.will(run("pytest", "2 passed"), fail(-32000, "Authentication required"))
    gamma.will(out_of_quota())
    async with chat_with(workspace, "alpha", ["alpha", "baton", "BETA", "gamma", "beta"]) as chat:
        assert (await chat.turn(RULE)).reason == "quota"
        reasons = [(each.agent, each.reason) for each in chat.stored(AgentChange)[1:]]
    assert reasons == [("beta", "alpha ran out of quota"), ("gamma", "beta is not logged in")]
    assert [len(each.prompts) for each in (alpha, beta, gamma)] == [1, 1, 1]
    assert all(each in gamma.prompts[0] for each in [RULE, "a.py", "2 passed", "do not repeat"])


@pytest.mark.parametrize(
    "failure",
    [
        fail(-32603, "Internal error: Slow down", errorKind="rate_limit"),
        fail(429, "Rate limit exceeded"),
        fail(-32004, "Overloaded"),
        fail(-32603, "fetch failed: the quota server cannot be reached"),
    ],
)
async def test_a_passing_failure_moves_nothing_to_another_vendor(workspace, alpha, beta, failure):
    alpha.will(failure)
    async with chat_with(workspace, "alpha", ["beta"]) as chat:
        assert (await chat.turn(RULE)).reason in ("unavailable", "error")
        assert (await chat.turn("/retry")).reason == "end"
    assert alpha.prompts == [RULE, RULE]
    assert not beta.received("start")


async def test_batons_own_loop_takes_over_and_hands_back(workspace, alpha, provider):
    alpha.will(run("pytest", "2 passed"), out_of_quota())
    async with chat_with(workspace, "alpha", ["baton"]) as chat:
        assert (await chat.turn(RULE)).reason == "end"
        await chat.send("/agent alpha")
        await chat.turn("Back to you")
    assert "2 passed" in str(provider.requests[-1].body)
    assert "The loop's answer." in alpha.prompts[1]


async def test_a_new_default_leaves_a_session_with_its_agent(chat, alpha, beta):
    await chat.turn("One")
    chat.settings["agent"]["default"] = "beta"
    await chat.restart()
    await chat.turn("Two")
    assert (alpha.prompts, beta.prompts) == (["One", "Two"], [])


@pytest.mark.parametrize("command", ["/handoff", "/compact"])
async def test_the_agent_writes_the_document_and_a_fresh_session_starts_from_it(chat, alpha, command):
    alpha.will(say("Found it."), usage(90_000))
    alpha.will(say("Second."))
    alpha.will(say(DOCUMENT))
    await chat.turn(RULE)
    await chat.turn("More")

    await chat.send(command)
    await chat.turn("Go on")

    first, _, writing, fresh = alpha.sessions
    assert len({first, writing, fresh}) == 3
    assert RULE in alpha.prompts[2]
    assert all(each in alpha.prompts[3] for each in ["Skip the first row", RULE])

    await control.undo(chat.live)
    await chat.turn("As before")
    assert alpha.sessions[-1] == first


@pytest.mark.parametrize("steps", [[out_of_quota()], [run("rm -r src", until="never")]])
async def test_when_the_agent_cannot_write_it_the_log_alone_does(chat, alpha, steps):
    await chat.turn(RULE)
    alpha.will(*steps)
    outcome = await chat.send("/handoff")
    assert "could not write the document" in outcome.notices[0]
    assert RULE in outcome.text
    assert chat.stored(Compaction)[0].method == "extract"


async def test_a_discarded_preview_leaves_the_agents_session_untouched(chat, alpha):
    await chat.turn(RULE)
    alpha.will(say(DOCUMENT))
    await handoffs.hand_off(chat.host, chat.live.id, handoffs.Options(preview=True))
    await chat.turn("Go on")
    assert (alpha.sessions[2], alpha.prompts[2]) == (alpha.sessions[0], "Go on")


@pytest.mark.parametrize("steering", [True, False])
async def test_after_its_own_compaction_the_users_words_are_restored_once(chat, alpha, steering):
    alpha.change(steering=steering)
    await chat.turn(RULE)
    alpha.will(compacted("Work on the importer."), run("make", until="gate"))
    await chat.send("More")
    await until(lambda: chat.stored(Briefing if steering else Compaction))
    alpha.release()
    await chat.ended()
    await chat.turn("Three")
    await chat.turn("Four")
    (compaction,) = chat.stored(Compaction)
    assert (compaction.by, compaction.document) == ("hosted agent", "Work on the importer.")
    assert [RULE in each for each in alpha.steering] == [True] * steering
    assert [RULE in each for each in alpha.prompts[2:]] == [not steering, False]
    assert len(set(alpha.sessions)) == 1


async def test_words_deleted_from_a_preview_are_not_restored(chat, alpha):
    await chat.turn(RULE)
    await chat.turn("Never mind the weather")
    await chat.turn("Now the parser")
    draft = await handoffs.hand_off(chat.host, chat.live.id, handoffs.Options(preview=True, no_model=True))
    lines = draft.document.read_text().splitlines(keepends=True)
    await handoffs.accept(chat.host, draft.document, "".join(line for line in lines if "weather" not in line))
    alpha.will(compacted(), say("Done."))
    await chat.turn("More")
    await chat.turn("Go on")
    restored = "".join([*alpha.steering, alpha.prompts[-1]])
    assert RULE in restored and "weather" not in restored


async def test_batons_own_loop_gets_the_words_that_an_agent_compacted_away(workspace, alpha, provider):
    async with chat_with(workspace, "alpha") as chat:
        await chat.turn(RULE)
        alpha.will(compacted(), say("Done."))
        await chat.turn("More")
        await chat.send("/agent baton")
        await chat.turn("Go on")
    assert RULE in str(provider.requests[-1].body)


async def test_a_rewind_starts_a_fresh_session_that_never_hears_of_what_was_taken_back(
    chat, alpha, workspace
):
    await chat.turn(RULE)
    alpha.will(edit(workspace / "a.py", None, "a = 1\n", ask=True))
    await chat.turn("Take the wrong road")
    await rewind.apply(chat.live, await rewind.preview(chat.live))
    await chat.turn("Take the right one")
    assert not (workspace / "a.py").exists()
    assert (RULE in alpha.prompts[2], "wrong road" in alpha.prompts[2]) == (True, False)
    assert alpha.sessions[2] != alpha.sessions[0]


async def test_words_between_turns_are_rewound_with_their_turn(chat, alpha):
    alpha.will(end(), wait(), say("The wrong road is built."))
    await chat.turn("Take the wrong road")
    alpha.release()
    await until(lambda: chat.streamed)
    await rewind.apply(chat.live, await rewind.preview(chat.live))
    await chat.turn("Take the right one")
    assert alpha.prompts[1] == "Take the right one"


async def test_words_between_turns_do_not_count_as_known_to_another_of_its_sessions(chat, alpha):
    await chat.turn(RULE)
    await handoffs.hand_off(chat.host, chat.live.id, handoffs.Options(no_model=True))
    alpha.will(end(), wait(), say("The job has ended."), usage(10))
    await chat.turn("Keep the API as it is")
    alpha.release()
    await until(lambda: chat.stored(AssistantMessage)[-1].text == "The job has ended.")
    await control.undo(chat.live)
    await chat.turn("As before")
    assert alpha.sessions[2] == alpha.sessions[0]
    assert "Keep the API as it is" in alpha.prompts[2]


async def test_the_chosen_mode_outlasts_a_rewind_and_a_restart(chat, alpha):
    await chat.turn(RULE)
    await chat.send("/mode plan")
    await rewind.apply(chat.live, await rewind.preview(chat.live))
    await chat.restart()
    await chat.turn("Go on")
    assert chat.live.agent_status.options[0].current == "plan"


async def test_a_rewind_takes_back_the_edits_of_an_agent_that_took_over_from_the_loop(
    workspace, alpha, provider
):
    provider.respond = lambda seen: Reply(calls=[("bash", {"command": "make"})])
    later = edit(workspace / "a.py", None, "a = 1\n")
    alpha.will(run("make", ask=True), wait(), later, wait("last"))
    async with chat_with(workspace, "baton") as chat:
        chat.answer = None
        await chat.send("Build")
        await until(lambda: chat.questions)
        chat.answer = Answer("once")
        await chat.send("/agent alpha")
        await until(lambda: len(chat.stored(ToolResult)) == 2)
        await asyncio.sleep(0.05)  # since a file's time is coarse
        alpha.release()
        await until(lambda: len(chat.stored(ToolResult)) == 3)
        await asyncio.sleep(0.05)
        alpha.release("last")
        await chat.ended()
        await rewind.apply(chat.live, await rewind.preview(chat.live))
    assert not (workspace / "a.py").exists()


async def test_a_rewind_knows_of_calls_that_ran_side_by_side(chat, alpha, workspace):
    outside = workspace.parent / "notes.txt"
    calls = {
        "a": {"kind": "execute", "rawInput": {"command": "git commit"}},
        "b": {"kind": "edit", "locations": [{"path": str(outside)}]},
        "c": {"kind": "read"},
    }
    alpha.will(
        *(update("tool_call", toolCallId=n, title=n, status="in_progress", **calls[n]) for n in calls),
        *(update("tool_call_update", toolCallId=n, status="completed") for n in calls),
    )
    await chat.turn("Go")
    plan = await rewind.preview(chat.live)
    assert (plan.ran_commands, plan.unrestorable) == (True, [(str(outside), "outside the workspace")])


async def test_a_linked_session_and_a_fork_keep_the_agent_and_start_from_a_handoff(chat, alpha):
    await chat.turn(RULE)
    await handoffs.hand_off(chat.host, chat.live.id, handoffs.Options(no_model=True))
    linked = await handoffs.hand_off(
        chat.host, chat.live.id, handoffs.Options(no_model=True, new_session=True)
    )
    fork, _ = await opening.load(chat.host, chat.live.id, "fork")
    for live in (chat.host.sessions[linked.session], fork):
        chat.live = live
        await chat.turn("Go on")
        assert RULE in alpha.prompts[-1]
    assert len(set(alpha.sessions)) == 3


async def test_a_first_run_offers_what_is_installed_and_remembers_the_choice(workspace, alpha):
    async with editor(workspace) as client:
        session = await client.new()
        with pytest.raises(RequestError, match=r"No model is set.*alpha"):
            await client.call("prompt", session, text="Hello")
        listed = {each["name"]: each for each in (await client.call("agents", session))["agents"]}
        assert (listed["alpha"]["ready"], listed["baton"]["ready"]) == (True, False)
        assert not alpha.received("start")
        await client.call("setAgent", session, agent="alpha")
        assert text_of(await client.turn(session, "Hello")) == "Done."
        assert text_of(await client.turn(await client.new(), "Hello again")) == "Done."


async def test_an_unknown_or_missing_agent_is_refused_with_the_cure(chat, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BatonError, match=r"no agent clod.*claude.*alpha"):
        await chat.send("/agent clod")
    with pytest.raises(BatonError, match="npm install -g @agentclientprotocol/claude-agent-acp"):
        await chat.send("/agent claude")
    assert chat.live.agent == "alpha"


async def test_a_briefing_quotes_a_reply_once_and_holds_no_secret_that_was_named_elsewhere(chat, alpha, beta):
    value = "Tr0ub4dor" + "_x9Qz"
    alpha.will(run("cat .env", f"DB_PASSWORD={value}"), say(f"Logged in with {value}."))
    await chat.turn("Log in")
    sent = (await agents.briefing_file(chat.live, "beta")).read_text()
    assert value not in sent and sent.partition("### Conversation")[2].count("Logged in with") == 1
