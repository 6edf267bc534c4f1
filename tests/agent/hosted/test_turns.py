"""One turn with a hosted agent: what is shown, what is stored, and what the agent is answered."""

import asyncio
import base64
import io
from pathlib import Path

import pytest
from PIL import Image

from baton_ls.agent.ports import Answer
from baton_ls.errors import BatonError
from baton_ls.host.chat.attachments import Attached
from baton_ls.host.chat.meter import meter
from baton_ls.host.chat.view import view
from baton_ls.host.events import CallPrinted, PlanChanged
from baton_ls.host.handoff import handoffs
from baton_ls.host.turn import agents
from baton_ls.session.entries import AssistantMessage, Said, ToolResult, UserMessage
from tests.agent.hosted.chat import chat_with, until
from tests.support.acp_agent import (
    edit,
    end,
    out_of_quota,
    plan,
    request,
    run,
    say,
    think,
    update,
    usage,
    wait,
)
from tests.support.lsp import editor


def png():
    Image.new("RGB", (4, 4)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def actions(chat):
    return [call.action for reply in chat.stored(AssistantMessage) for call in reply.calls]


async def test_a_turn_is_stored_as_typed_entries_that_a_handoff_can_read(chat, alpha, workspace):
    (path := workspace / "app.py").write_text("a = 1\n")
    alpha.will(
        think("Hm."),
        say("Looking."),
        plan(Fix="in_progress", Ship="pending"),
        edit(path, "a = 1\n", "a = 2\n"),
        run("pytest", "FAILED test_app.py::test_a - assert 2 == 3\n", exit_code=1),
        say("It "),
        say("fails."),
    )

    assert (await chat.turn("Fix the app")).reason == "end"

    assert alpha.prompts == ["Fix the app"]
    assert chat.streamed == "Looking.It fails."
    todo, change, shell = actions(chat)
    assert [(task.text, task.status) for task in todo.tasks] == [("Fix", "in_progress"), ("Ship", "pending")]
    assert chat.heard(PlanChanged)[-1].tasks == todo.tasks
    assert (change.kind, change.paths, shell.text) == ("change", (str(path),), "pytest")
    _, edited, ran = chat.stored(ToolResult)
    assert "-a = 1\n+a = 2" in edited.diff
    assert (ran.outcome, ran.exit_code) == ("failed", 1)
    assert chat.stored(AssistantMessage)[-1].text == "It fails."
    options = handoffs.Options(no_model=True, preview=True)
    document = (await handoffs.hand_off(chat.host, chat.live.id, options)).text
    assert all(each in document for each in ["app.py", "test_app.py::test_a", "Ship", "Fix the app"])


def call(**fields):
    return update("tool_call", toolCallId="c", **{"title": "t"} | fields)


def patch(**fields):
    return update("tool_call_update", toolCallId="c", **fields)


def text(words):
    return [{"type": "content", "content": {"type": "text", "text": words}}]


SHAPES = {
    "a read that Codex runs as a command": (
        [
            call(name="exec_command", kind="read", status="in_progress", locations=[{"path": "/a.txt"}]),
            patch(
                status="completed",
                rawOutput={"exit_code": 0},
                _meta={"terminal_output_delta": {"data": "one"}},
            ),
        ],
        ("read", "", ("/a.txt",), "ok", "one"),
    ),
    "a command that only its title names": (
        [
            call(kind="execute", title="make", content=text("[in /x]")),
            patch(status="completed", content=text("```console\nbuilt\n```")),
        ],
        ("shell", "make", (), "ok", "built"),
    ),
    "opencode's output so far, and its exit code": (
        [
            call(kind="execute", rawInput={"cwd": "/x"}),
            patch(status="in_progress", rawInput={"command": "make"}, content=text("a\n")),
            patch(status="in_progress", content=text("a\nb\n")),
            patch(status="completed", content=text("a\nb\nc"), rawOutput={"metadata": {"exit": 3}}),
        ],
        ("shell", "make", (), "failed", "a\nb\nc"),
    ),
    "output that only the raw result holds": (
        [
            call(kind="execute", rawInput={"command": "make"}),
            patch(status="completed", rawOutput={"stdout": "a\nb", "stderr": "c", "exit_code": 0}),
        ],
        ("shell", "make", (), "ok", "a\nb\nc"),
    ),
    "a deletion": (
        [call(kind="delete", status="completed", locations=[{"path": "/a.txt"}])],
        ("change", "", ("/a.txt",), "ok", "(no output)"),
    ),
    "a call that a rule of Claude Code's forbids": (
        [
            call(name="Bash", kind="execute", rawInput={"command": "rm x"}),
            patch(
                status="failed",
                rawOutput="Denied",
                _meta={"claudeCode": {"nonExecutionKind": "permission-rule"}},
            ),
        ],
        ("shell", "rm x", (), "not_run", "Denied"),
    ),
    "a call that never ends": (
        [call(kind="fetch", status="in_progress", title="Fetch the page")],
        ("fetch", "Fetch the page", (), "unknown", "(no output)"),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_each_agents_way_of_reporting_a_call(chat, alpha, shape):
    names = {"opencode": "OpenCode", "Claude Code": "@agentclientprotocol/claude-agent-acp"}
    alpha.change(name=next((name for title, name in names.items() if title in shape), "another"))
    steps, expected = SHAPES[shape]
    alpha.will(*steps)
    await chat.turn("Go")
    (action,), (result,) = actions(chat), chat.stored(ToolResult)
    assert (action.kind, action.text, action.paths, result.outcome, result.text) == expected


async def test_output_shows_as_it_comes_and_is_kept_whole(chat, alpha):
    output = "".join(f"line {number}\n" for number in range(20_000))
    alpha.will(run("make", output, until="gate"))
    await chat.send("Build")
    await until(lambda: any("line 19999" in each.tail for each in chat.heard(CallPrinted)))
    alpha.release()
    await chat.ended()
    (result,) = chat.stored(ToolResult)
    assert "line 10000" not in result.text
    assert Path(result.saved_output).read_text() == output


async def test_a_question_has_the_agents_options_and_the_agent_gets_the_one_picked(chat, alpha, workspace):
    alpha.will(edit(workspace / "new.py", None, "x = 1\n", ask=True))
    chat.answer = Answer("always", option="always")
    await chat.turn("Write it")
    (question,) = chat.questions
    assert [each.label for each in question.choices] == ["Yes", "Yes, and do not ask again", "No"]
    assert (question.title, question.diff.new) == ("Write new.py", "x = 1\n")
    assert alpha.received("answer") == [{"outcome": {"outcome": "selected", "optionId": "always"}}]
    assert not chat.live.session.context.grants


async def test_the_reason_for_a_refusal_reaches_the_agent_in_the_same_turn(chat, alpha):
    alpha.will(run("git push", ask=True), wait())
    chat.answer = Answer("refuse", "Never push")
    assert (await chat.turn("Ship it")).reason == "end"
    (result,) = chat.stored(ToolResult)
    assert (result.outcome, result.said) == ("refused", [Said("Never push")])
    assert "Never push" in alpha.prompts[1]


async def test_with_nobody_to_ask_the_call_is_not_run(chat, alpha):
    alpha.will(run("make", ask=True))
    chat.answer = Answer("unasked", "there is no terminal")
    await chat.turn("Build")
    assert alpha.received("answer")[0]["outcome"]["optionId"] == "no"
    assert chat.stored(ToolResult)[0].outcome == "not_run"


async def test_settings_answer_only_what_they_allow(workspace, alpha):
    alpha.will(
        run("pytest -q", ask=True),
        run("pytest; rm -r src", ask=True),
        edit(workspace / "a.py", None, "a", ask=True),
        edit(workspace.parent / "outside.py", None, "a", ask=True),
    )
    approvals = {"allowCommands": ["pytest"], "acceptEdits": True}
    async with chat_with(workspace, "alpha", approvals=approvals) as chat:
        await chat.turn("Go")
    assert [each.detail for each in chat.questions] == [
        "pytest; rm -r src",
        str(workspace.parent / "outside.py"),
    ]


async def test_a_stop_withdraws_the_question_and_the_session_goes_on(chat, alpha):
    alpha.will(run("make", ask=True))
    chat.answer = None
    await chat.send("Build")
    await until(lambda: chat.questions)
    chat.live.stop()
    assert (await chat.ended()).reason == "stopped"
    assert alpha.received("answer") == [{"outcome": {"outcome": "cancelled"}}]
    assert chat.stored(ToolResult)[0].outcome == "not_run"
    await chat.turn("Next")
    assert (alpha.prompts[-1], len(set(alpha.sessions))) == ("Next", 1)


async def test_a_stop_keeps_what_a_command_had_printed(chat, alpha):
    alpha.will(run("make", "half\n", until="never"))
    await chat.send("Build")
    await until(lambda: chat.heard(CallPrinted))
    chat.live.stop()
    await chat.ended()
    (result,) = chat.stored(ToolResult)
    assert (result.outcome, result.text[:5]) == ("stopped", "half\n")


async def test_what_came_just_before_a_failure_is_stored_as_it_was(chat, alpha):
    alpha.will(*[run("pytest", "1 failed", exit_code=1)] * 5, usage(12_000), out_of_quota())
    await chat.turn("Go")
    assert [(each.outcome, each.text) for each in chat.stored(ToolResult)] == [("failed", "1 failed")] * 5
    assert meter(chat.live)["used"] == 12_000


async def test_the_meter_moves_while_the_first_question_is_open(workspace, alpha):
    alpha.will(usage(9000), run("make", ask=True))
    async with editor(workspace, settings={"agent": {"default": "alpha"}}) as client:
        client.answer = lambda question: None
        await client.call("prompt", await client.new(), text="Go")
        await client.until(lambda: [each for each in client.updates("usage_update") if each["used"] == 9000])


async def test_a_message_joins_the_running_turn(chat, alpha):
    alpha.will(run("make", until="gate"))
    await chat.send("Build")
    await until(lambda: actions(chat))
    await chat.send("Use clang")
    await until(lambda: alpha.steering)
    alpha.release()
    await chat.ended()
    await chat.turn("Next")
    assert (alpha.prompts, alpha.steering) == (["Build", "Next"], ["Use clang"])
    assert [each.text for each in chat.stored(UserMessage)] == ["Build", "Use clang", "Next"]


async def test_where_an_agent_cannot_be_steered_the_message_starts_the_next_turn(chat, alpha):
    alpha.change(steering=False)
    alpha.will(run("make", until="gate"))
    await chat.send("Build")
    await until(lambda: actions(chat))
    await chat.send("Use clang")
    alpha.release()
    await chat.ended()
    assert (alpha.prompts, alpha.steering) == (["Build", "Use clang"], [])


async def test_the_agent_reads_and_writes_the_editors_buffer(chat, alpha, workspace):
    (path := workspace / "a.py").write_text("saved\n")
    chat.editor.open[path] = "one\nunsaved\nthree\n"
    alpha.will(
        request("fs/read_text_file", path=str(path), line=2, limit=1),
        request("fs/read_text_file", path=str(workspace / "absent")),
        request("fs/write_text_file", path=str(path), content="new\n"),
    )
    await chat.turn("Go")
    read, absent, _ = alpha.received("answer")
    assert (read, absent["code"]) == ({"content": "unsaved"}, -32002)
    assert (chat.editor.open[path], chat.questions) == ("new\n", [])


async def test_a_write_never_replaces_what_the_user_typed_since_the_read(chat, alpha, workspace):
    chat.editor.open[path := workspace / "a.py"] = "one\n"
    write = request("fs/write_text_file", path=str(path), content="two\n")
    alpha.will(request("fs/read_text_file", path=str(path)), wait(), write)
    await chat.send("Go")
    await until(lambda: alpha.received("answer"))
    chat.editor.open[path] = "one\ntyped\n"
    alpha.release()
    await chat.ended()
    assert "read it again" in alpha.received("answer")[1]["message"]
    assert chat.editor.open[path] == "one\ntyped\n"


async def test_a_write_never_replaces_unsaved_text_that_was_not_read(chat, alpha, workspace):
    for name, buffer in (("unsaved", "typed\n"), ("saved", "one\n")):
        (path := workspace / name).write_text("one\n")
        chat.editor.open[path] = buffer
        alpha.will(request("fs/write_text_file", path=str(path), content="two\n"))
        await chat.turn("Go")
    assert list(chat.editor.open.values()) == ["typed\n", "two\n"]


def permission(kind, path):
    call = {"toolCallId": f"{kind}-{path.name}", "kind": kind, "locations": [{"path": str(path)}]}
    options = [{"optionId": each, "name": each, "kind": each} for each in ("allow_once", "reject_once")]
    return request("session/request_permission", toolCall=call, options=options)


@pytest.mark.parametrize(("kind", "questions"), [("read", 3), ("edit", 2)])
async def test_an_answer_covers_a_write_only_if_it_was_about_one_and_only_once(
    chat, alpha, workspace, kind, questions
):
    (outside := workspace.parent / "notes.txt").write_text("mine")
    write = request("fs/write_text_file", path=str(outside), content="new")
    alpha.will(permission(kind, outside), request("fs/read_text_file", path=str(outside)), write, write)
    await chat.turn("Go")
    assert len(chat.questions) == questions


async def test_accepted_edits_cover_no_move_and_no_whole_folder(alpha, workspace):
    (workspace / "src").mkdir()
    alpha.will(*(permission(kind, workspace / "a") for kind in ("edit", "move")))
    alpha.will(permission("delete", workspace / "src"))
    async with chat_with(workspace, "alpha", approvals={"acceptEdits": True}) as chat:
        for asked in (1, 2):
            await chat.turn("Go")
            assert len(chat.questions) == asked


async def test_baton_asks_before_it_touches_a_file_outside_the_workspace(chat, alpha, workspace):
    (outside := workspace.parent / "notes.txt").write_text("mine")
    alpha.will(
        request("fs/read_text_file", path=str(outside)),
        request("fs/write_text_file", path=str(outside), content="gone"),
    )
    chat.answer = Answer("refuse")
    await chat.turn("Go")
    assert ["refused" in each["message"] for each in alpha.received("answer")] == [True, True]
    assert outside.read_text() == "mine"


@pytest.mark.parametrize("takes_images", [True, False])
async def test_attachments_and_images_go_with_the_prompt(chat, alpha, workspace, takes_images):
    alpha.change(images=takes_images)
    chat.editor.open[workspace / "a.py"] = "unsaved = 1\n"
    await chat.turn("Look", Attached("a.py"), images=[png()])
    first, *images = alpha.received("session/prompt")[0]["prompt"]
    assert "unsaved = 1" in first["text"]
    assert images == [{"type": "image", "data": png(), "mimeType": "image/png"}] * takes_images
    assert ("takes no images" in chat.notices) != takes_images


async def test_the_meter_and_the_cost_are_the_agents_own_and_outlast_a_restart(chat, alpha):
    alpha.will(say("a"), usage(1000, cost=0.25), end(usage={"totalTokens": 1100, "outputTokens": 100}))
    alpha.will(say("b"), usage(3000, cost=0.75))
    await chat.turn("One")
    await chat.turn("Two")
    await chat.restart()
    now = meter(chat.live)
    assert (now["used"], now["size"], now["spent"]) == (3000, 200_000, "1k tokens in, 100 out · $0.75")

    outcome = await chat.send("/handoff")
    (divider,) = (e for e in (await view(chat.live))["updates"] if e["sessionUpdate"] == "compaction")
    assert divider["label"].endswith(" · from 3k tokens") and not outcome.tokens
    assert meter(chat.live)["label"].endswith(" tokens in the log")


@pytest.mark.parametrize(
    ("legacy", "method"), [(False, "session/set_config_option"), (True, "session/set_model")]
)
async def test_its_mode_and_model_can_be_chosen_and_are_chosen_again_after_a_restart(
    chat, alpha, legacy, method
):
    alpha.change(legacy=legacy)
    assert "small (current), large" in (await chat.send("/model")).message
    assert (await chat.send("/model Large")).message == "Model: Large"
    listed = await agents.values(chat.live, "mode")
    assert (listed[1].name, listed[1].title, listed[1].detail) == ("plan", "Plan", "About plan")
    await chat.send("/mode plan")
    with pytest.raises(BatonError, match="choose from ask, plan, auto"):
        await chat.send("/mode reckless")
    await chat.restart()
    await chat.turn("Go")
    assert [each.current for each in (await agents.started(chat.live)).options] == ["plan", "large"]
    assert sum("large" in each.values() for each in alpha.received(method)) == 2


async def test_the_mode_can_be_changed_while_the_first_reply_streams(chat, alpha):
    alpha.will(say("One"), wait(), say(" two"))
    await chat.send("Go")
    await until(lambda: chat.streamed)
    await chat.send("/mode auto")
    alpha.release()
    await chat.ended()
    assert (chat.streamed, len(alpha.received("session/new"))) == ("One two", 1)


async def test_its_slash_commands_are_passed_on_alone_and_unknown_ones_are_not(chat, alpha, beta):
    await chat.turn("/review the parser")
    with pytest.raises(BatonError, match=r"no command /nope.*/review"):
        await chat.send("/nope")
    await chat.send("/agent beta")
    await chat.turn("/review again")
    assert alpha.prompts == ["/review the parser"]
    assert "the parser" in beta.prompts[0]
    assert beta.prompts[1:] == ["/review again"]


async def test_it_gets_the_users_environment_without_batons_keys(workspace, alpha, monkeypatch):
    theirs = {"ANTHROPIC_API_KEY": "the-users-own-key-1", "EDITOR": "vi"}
    batons = {"BATON_API_KEY": "key-of-baton-1", "NAMED": "key-of-baton-2", "COPY": "key-of-baton-3"}
    for name, value in (theirs | batons).items():
        monkeypatch.setenv(name, value)
    models = {"a": {"name": "a", "apiKeyEnv": "NAMED"}, "b": {"name": "b", "apiKey": "key-of-baton-3"}}
    async with chat_with(workspace, "alpha", models=models) as chat:
        await chat.turn("Go")
    (start,) = alpha.received("start")
    assert {name: start["env"].get(name) for name in theirs | batons} == theirs | dict.fromkeys(batons)
    assert start["cwd"] == str(workspace)


async def test_what_it_says_between_turns_is_stored_and_not_told_back_to_it(chat, alpha):
    alpha.will(say("Started."), end(), wait(), say("The job has ended."), usage(10))
    await chat.turn("Go")
    alpha.release()
    await until(lambda: chat.stored(AssistantMessage)[-1].text == "The job has ended.")
    await chat.turn("Next")
    assert alpha.prompts == ["Go", "Next"]


async def test_words_between_turns_that_nothing_ends_are_stored_before_the_next_prompt(chat, alpha):
    alpha.will(say("Started."), end(), wait(), say("The job has ended."))
    await chat.turn("Go")
    alpha.release()
    await until(lambda: "has ended" in chat.streamed)
    await chat.turn("Next")
    assert alpha.prompts == ["Go", "Next"]
    said = [each.text for each in chat.stored(UserMessage | AssistantMessage)]
    assert said == ["Go", "Started.", "The job has ended.", "Next", "Done."]


async def test_a_call_that_cannot_be_stored_ends_the_turn_with_the_cause(chat, alpha, monkeypatch):
    write = chat.live.session.write

    def full_disk(*entries):
        if isinstance(entries[0], AssistantMessage):
            raise BatonError("The disk is full")
        write(*entries)

    monkeypatch.setattr(chat.live.session, "write", full_disk)
    alpha.will(call(kind="execute", status="in_progress"), wait())
    assert (await chat.turn("Go")).message == "The disk is full"


async def test_a_message_that_is_stored_just_as_the_turn_is_stopped_reaches_the_agent(
    chat, alpha, monkeypatch
):
    write, loop = chat.live.session.write, asyncio.get_running_loop()

    def stopping(*entries):
        if isinstance(entries[0], UserMessage) and entries[0].text == "Use clang":
            loop.call_soon_threadsafe(chat.live.stop)
        write(*entries)

    monkeypatch.setattr(chat.live.session, "write", stopping)
    alpha.will(run("make", until="never"))
    await chat.send("Build")
    await until(lambda: actions(chat))
    assert (await chat.turn("Use clang")).reason == "stopped"
    await chat.turn("Next")
    assert "Use clang" in "".join(alpha.steering + alpha.prompts)
