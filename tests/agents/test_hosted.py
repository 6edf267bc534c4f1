"""Real agents under Baton, and a client that others wrote over `baton acp`. The model is scripted."""

import asyncio
import json
import re
import subprocess
import time
from itertools import takewhile

import psutil
import pytest

from baton_ls.agent.hosted.catalog import BUILT_IN
from baton_ls.agent.ports import Answer, Response
from baton_ls.host.chat.meter import meter
from baton_ls.host.events import Running
from baton_ls.session.entries import AgentChange, AssistantMessage, Briefing, Compaction, Said, ToolResult
from tests.agent.hosted.chat import chat_with, until
from tests.agent.rig import is_running
from tests.agents.model import QUESTIONS, Call, Refusal
from tests.support.hosted import DOCUMENT
from tests.support.lsp import BATON, PATIENCE
from tests.support.needs import TOOLS

RULE = "Add a greeting, and never touch vendor/."
SHELLS = {
    "claude": lambda command: Call("Bash", {"command": command}),
    "codex": lambda command: Call("exec_command", {"cmd": command}),
    "gemini": lambda command: Call("run_shell_command", {"command": command}),
    "opencode": lambda command: Call("bash", {"command": command, "description": "Run it"}),
}
ASKING = {
    "claude": ("default", SHELLS["claude"]),
    "codex": (
        "read-only",
        lambda command: Call(
            "exec_command",
            {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Why"},
        ),
    ),
    "gemini": ("default", SHELLS["gemini"]),
}
UNASKED = {"claude": "default", "codex": "agent-full-access", "gemini": "default", "opencode": "build"}
SPENT = {
    "claude": Refusal(
        400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."
    ),
    "codex": Refusal(429, "usage_limit_reached", "The usage limit has been reached"),
}
# Gemini CLI first asks which of its models should answer.
ROUTED = '{"complexity_reasoning": "", "complexity_score": 1}'
WRITES = {
    "codex": lambda path: SHELLS["codex"](f"echo written > {path}"),
    "gemini": lambda path: Call("write_file", {"file_path": str(path), "content": "written\n"}),
    "opencode": lambda path: Call("write", {"filePath": str(path), "content": "written\n"}),
}
RECALLS = {
    "claude": Call("mcp__baton-session__recall", {"query": "ticket"}),
    "codex": Call("recall", {"query": "ticket"}, namespace="mcp__baton_session"),
}


@pytest.fixture(autouse=True)
def as_freshly_installed(agents, baton_home, monkeypatch):
    """Each agent is told where the model is, and nothing else."""
    monkeypatch.delenv("IS_SANDBOX", raising=False)  # with it, Claude Code refuses to start as root
    monkeypatch.delenv("GEMINI_CLI_TRUST_WORKSPACE")
    (baton_home.parent / ".gemini" / "settings.json").unlink()
    codex = baton_home.parent / ".codex" / "config.toml"
    codex.write_text(re.sub(r"sandbox_mode.*", "", codex.read_text()))


def script(model, *replies):
    """Returns the requests that got them. Agents make side requests too, which offer no tools."""
    replies, asked = list(replies), []

    def respond(request):
        if not request.body.get("tools"):
            return ROUTED if request.path.endswith(":generateContent") else "A summary."
        asked.append(request)
        return replies.pop(0) if replies else "Done."

    model.respond = respond
    return asked


async def test_codex_finishes_what_claude_code_began_and_then_hands_back(model, workspace):
    async with chat_with(workspace, "claude", ["codex", "claude"]) as chat:
        await chat.send("/mode default")
        asked = script(
            model,
            "Noted.",
            SHELLS["claude"]("echo hello > one.txt"),
            SPENT["claude"],
            ASKING["codex"][1]("echo world > two.txt"),  # Claude Code had to ask, so it must too
            "Both files are written.",
        )
        await chat.turn(RULE)
        assert (await chat.turn("Write both files")).reason == "end"

        first = next(each for each in asked if each.path.endswith("/responses"))
        assert all(each in first.text for each in [RULE, "Write both files", "echo hello > one.txt"])
        assert [(workspace / name).read_text() for name in ("one.txt", "two.txt")] == ["hello\n", "world\n"]
        assert chat.questions[-1].detail == "echo world > two.txt"
        assert [(each.outcome, each.exit_code or 0) for each in chat.stored(ToolResult)] == [("ok", 0)] * 2

        await chat.restart()
        asked = script(
            model, ASKING["codex"][1]("echo again > three.txt"), SPENT["codex"], "All three are there."
        )
        assert (await chat.turn("Write a third")).reason == "end"

        assert [each.agent for each in chat.stored(AgentChange)] == ["claude", "codex", "claude"]
        missed = chat.stored(Briefing)[-1]
        assert (missed.kind, RULE in missed.text, "two.txt" in missed.text) == ("catch_up", False, True)
        assert asked[-1].path.endswith("/messages")
        assert all(each in asked[-1].text for each in [RULE, "Noted.", "three.txt"])


@pytest.mark.parametrize(
    ("name", "status"),
    [
        *(("claude", status) for status in (403, 429, 529)),
        *(("codex", status) for status in (400, 429, 503)),
        ("gemini", 403),  # after a 503 it tries again for minutes
        ("opencode", 403),
    ],
)
async def test_a_passing_failure_is_one_and_stays_with_the_agent(model, workspace, name, status):
    script(model, *[Refusal(status, "error", "Not now")] * 100)
    async with chat_with(workspace, name, list(SPENT)) as chat:
        ended = await chat.turn(RULE)
        assert ended.reason in ("unavailable", "error") and re.search(f"{status}|Not now", ended.message)
        assert chat.live.agent == name and ended.agents
        script(model, "Now it works.")
        assert (await chat.turn("/retry")).reason == "end"


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
async def test_a_full_context_is_called_that_and_offers_a_handoff(model, workspace, name):
    async with chat_with(workspace, name) as chat:
        if name == "gemini":  # it counts for itself, and asks nothing
            model.tokens = 1_048_570
            script(model, SHELLS[name]("seq 2000"))
        else:
            words = "prompt is too long: 300000 tokens > 200000 maximum"
            model.respond = lambda _: Refusal(400, "invalid_request_error", words)
        assert "no room left in its context" in (await chat.turn(RULE)).message
        assert (await chat.buttons())["Hand off"] == "/handoff"


async def test_opencode_is_not_left_to_sleep_on_a_spent_quota(model, workspace):
    model.headers = {"retry-after": "7200"}
    script(model, SPENT["codex"])
    async with chat_with(workspace, "opencode") as chat:
        assert (await chat.turn(RULE)).reason == "quota"


async def test_codex_tells_how_much_of_its_quota_is_used_and_when_it_is_back(model, workspace):
    resets = int(time.time()) + 3600
    limit = {"x-codex-primary-window-minutes": "300", "x-codex-primary-reset-at": str(resets)}
    async with chat_with(workspace, "codex") as chat:
        model.headers = limit | {"x-codex-primary-used-percent": "93"}
        await chat.turn(RULE)
        await until(lambda: "93% used" in meter(chat.live)["quota"])
        model.headers = limit | {"x-codex-primary-used-percent": "100"}
        script(model, SPENT["codex"])
        assert (await chat.turn("More")).resets_at == resets


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
async def test_a_fallback_from_plan_mode_cannot_write(model, workspace, name):
    async with chat_with(workspace, "claude", [name]) as chat:
        await chat.send("/mode plan")
        chat.answer = Answer("refuse")
        script(model, SPENT["claude"], WRITES[name](workspace / "a.txt"))
        await chat.turn(RULE)
        assert chat.live.agent == name and "plan" in [each.current for each in chat.live.agent_status.options]
    assert not (workspace / "a.txt").exists()


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize("response", [Response([1]), Response(text="DuckDB, please")])
async def test_its_question_is_answered_and_kept_as_the_users_words(model, workspace, name, response):
    words = response.text or "Postgres"
    async with chat_with(workspace, name) as chat:
        if name == "codex":  # it asks only while it plans
            await chat.send("/mode plan")
        asked, chat.responses = script(model, QUESTIONS[name]), [response]
        assert (await chat.turn("Set it up")).reason == "end"
        (result,) = chat.stored(ToolResult)
        assert (result.outcome, result.said) == ("ok", [Said(words, "Which database?")])
    assert asked[1].text.count(words) > asked[0].text.count(words) + (not response.text)


async def test_gemini_creates_a_file_recalls_and_goes_on_with_only_a_key(model, workspace, monkeypatch):
    async with chat_with(workspace, "claude") as chat:
        script(model, "The ticket is ZEBRA-4711.")
        await chat.turn(RULE)
        await chat.send("/agent gemini")
        script(model, WRITES["gemini"](workspace / "a.txt"))
        await chat.turn("Write it")
        assert (workspace / "a.txt").read_text() == "written\n"

        command = re.search(r"entry's id: (.*)", chat.stored(Briefing)[0].text)[1]
        script(model, SHELLS["gemini"](f"{command} ticket"))
        await chat.turn("Look it up")
        assert "ZEBRA-4711" in chat.stored(ToolResult)[-1].text

        monkeypatch.delenv("GOOGLE_GEMINI_BASE_URL")  # with it, it takes itself for logged in to a gateway
        await chat.restart()
        assert "default (current)" in (await chat.send("/mode")).message


@pytest.mark.parametrize("program", BUILT_IN, ids=lambda each: each.name)
def test_the_command_for_logging_in_comes_with_the_adapter(program):
    assert program.login[0] == program.command[0]
    done = subprocess.run([*program.login, "--help"], capture_output=True, text=True, timeout=PATIENCE)
    assert re.search(r"(?i)usage|options", done.stdout + done.stderr)


@pytest.mark.parametrize("name", SHELLS)
async def test_a_command_is_recorded_and_the_session_is_resumed(model, workspace, name):
    asked = script(model, SHELLS[name]("echo broken; exit 3"), "It fails.")
    async with chat_with(workspace, name) as chat:
        await chat.turn(RULE)
        await chat.restart()
        await chat.turn("Go on")
        (call,) = (call for reply in chat.stored(AssistantMessage) for call in reply.calls)
        (result,) = chat.stored(ToolResult)
        assert (call.action.kind, call.action.text) == ("shell", "echo broken; exit 3")
        assert result.outcome == ("unknown" if name == "gemini" else "failed")
        assert "broken" in result.text
        assert chat.streamed == "It fails.Done."
        assert RULE in asked[-1].text
        assert not chat.stored(Briefing)


@pytest.mark.parametrize("name", ASKING)
async def test_a_permission_question_is_allowed_and_another_refused_with_a_reason(model, workspace, name):
    mode, shell = ASKING[name]
    async with chat_with(workspace, name) as chat:
        await chat.send(f"/mode {mode}")
        script(model, shell("touch allowed"))
        await chat.turn("One")
        asked = script(model, shell("touch refused"))
        chat.answer = Answer("refuse", "Call it greeting instead")
        assert (await chat.turn("Two")).reason == "end"
        assert [each.detail for each in chat.questions] == ["touch allowed", "touch refused"]
        assert chat.stored(ToolResult)[-1].outcome == "refused"
    assert [(workspace / each).exists() for each in ("allowed", "refused")] == [True, False]
    assert "Call it greeting instead" in asked[-1].text


@pytest.mark.parametrize("name", SPENT)
async def test_steering_reaches_the_next_step_and_a_stop_ends_a_command(model, workspace, name):
    mode, shell = ASKING[name]
    async with chat_with(workspace, name) as chat:
        await chat.send(f"/mode {mode}")
        waits = "touch began; until [ -e gate ]; do sleep 0.1; done; sleep 1"
        asked = script(model, shell(waits), shell("touch second; sleep 100"))
        await chat.send("Go")
        await until((workspace / "began").exists)
        await chat.send("Use French")
        await until(lambda: not chat.live.turns.waiting)
        (workspace / "gate").touch()
        await until((workspace / "second").exists)
        chat.live.stop()
        assert (await chat.ended()).reason == "stopped"
        assert "Use French" in asked[1].text
        assert [each.outcome for each in chat.stored(ToolResult)] == ["ok", "stopped"]
        assert (await chat.turn("Go on")).reason == "end"


@pytest.mark.parametrize("name", SPENT)
async def test_it_writes_the_handoff_and_its_fresh_session_can_recall(model, workspace, name):
    async with chat_with(workspace, name) as chat:
        await chat.send(f"/mode {ASKING[name][0]}")
        script(model, ASKING[name][1]("echo ticket $((4700 + 11))"), "Noted.", DOCUMENT)
        await chat.turn(RULE)
        await chat.send("/handoff")
        asked = script(model, RECALLS[name])
        await chat.turn("Go on")
        assert chat.stored(Compaction)[0].method == "handoff"
        assert all(each in asked[0].text for each in [RULE, "Skip the first row"])
        assert "ticket 4711" in chat.stored(ToolResult)[-1].text


@pytest.mark.parametrize("name", SPENT)
async def test_its_own_compaction_is_shown_and_the_users_words_are_restored_once(model, workspace, name):
    async with chat_with(workspace, name) as chat:
        await chat.send(f"/mode {ASKING[name][0]}")
        await chat.turn(RULE)
        await chat.turn("Something else")
        model.tokens = 990_000
        await chat.turn("More")
        model.tokens = 1000
        for text in ("Then this", "And this", "And last"):
            await chat.turn(text)
        assert [each.by for each in chat.stored(Compaction)] == ["hosted agent"]
        assert [each.kind for each in chat.stored(Briefing)] == ["reminder"]
        last = next(each for each in reversed(model.requests) if each.body.get("tools"))
        assert last.text.count("<baton-reminder>") == 1
        assert RULE in last.text.partition("<baton-reminder>")[2]


async def test_acpx_runs_a_turn_an_approval_and_a_compaction(model, workspace, baton_home):
    baton_home.mkdir(exist_ok=True)
    (baton_home / "config.toml").write_text('[agent]\ndefault = "claude"\n')

    async def acpx(*words):
        program = TOOLS / "acpx" / "node_modules" / ".bin" / "acpx"
        command = [program, "--agent", f"{BATON} acp", "--format", "json", "--approve-all", *words]
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=workspace, capture_output=True, text=True, timeout=PATIENCE
        )
        assert not done.returncode, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    await acpx("sessions", "new")
    try:
        await acpx("prompt", "/mode default")
        asked = script(model, SHELLS["claude"]("touch greeting"), "It is there.", DOCUMENT)
        turn = await acpx("prompt", RULE)
        compacted = await acpx("prompt", "/compact")
        await acpx("prompt", "Go on")
    finally:
        await acpx("sessions", "close")

    assert any(each.get("method") == "session/request_permission" for each in turn)
    assert (workspace / "greeting").exists()
    assert "It is there." in str(turn)
    assert "Context compacted" in str(compacted)
    assert all(each in asked[-1].text for each in [RULE, "Skip the first row"])


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.parametrize("name", SHELLS)
async def test_a_long_command_that_is_called_interrupted_has_ended(model, workspace, name, how):
    script(model, SHELLS[name]("echo $$ > pid.new; mv pid.new pid; sleep 100; true"))
    async with chat_with(workspace, name) as chat:
        await chat.send(f"/mode {UNASKED[name]}")
        await chat.send("Go")
        await until((workspace / "pid").exists)
        await until(lambda: chat.heard(Running))
        command = psutil.Process(int((workspace / "pid").read_text()))
        guard = next(each for each in command.parents() if "guard.py" in " ".join(each.cmdline()))
        started = guard.children(recursive=True)
        if how == "stop":
            chat.live.stop()
        else:
            for process in takewhile(lambda each: each != guard, command.parents()):
                process.kill()
        assert (await chat.ended()).reason == ("stopped" if how == "stop" else "error")
        assert chat.stored(ToolResult)[0].outcome == "stopped"
        gone = started if how == "kill" else [command]
        await until(lambda: not any(is_running(each.pid) for each in gone))


@pytest.mark.parametrize("killed", ["Claude Code", "Baton"])
async def test_killing_one_process_during_a_long_command_leaves_nothing_running(
    model, workspace, baton_home, killed
):
    baton_home.mkdir(exist_ok=True)
    (baton_home / "config.toml").write_text('[approvals]\nallowCommands = ["sh"]\n')
    (workspace / "long.sh").write_text("echo $$ > pid.new; mv pid.new pid; sleep 100; true")
    script(model, SHELLS["claude"]("sh long.sh"))
    run = await asyncio.create_subprocess_exec(
        BATON, "run", "--agent", "claude", "Go", cwd=workspace, stdin=subprocess.DEVNULL
    )
    await until((workspace / "pid").exists)
    command, baton = psutil.Process(int((workspace / "pid").read_text())), psutil.Process(run.pid)
    started = baton.children(recursive=True)
    assert command in started
    (baton if killed == "Baton" else next(e for e in command.parents() if "claude" in e.name())).kill()
    assert await asyncio.wait_for(run.wait(), PATIENCE) != 0
    await until(lambda: not any(is_running(each.pid) for each in started))
