import re
import signal
import subprocess
import threading

import pytest
from PIL import Image

from baton_ls.session.entries import ToolResult
from tests.support import acp_agent as acp
from tests.support.hosted import baton, context_of, stored, worked_session
from tests.support.provider import Fault, Reply

TOUCH = Reply(calls=[("bash", {"command": "touch ran"})])
WRITE = Reply(calls=[("write", {"path": "new.txt", "content": "first\nsecond\n"})])


def session_in(text):
    return re.findall(r"session ([0-9a-f]{12})", text)[-1]


def test_what_needs_approval_is_refused_when_nobody_can_be_asked(workspace, provider):
    provider.script(TOUCH, Reply("\x1b]0;title\x07I could not.", chunks=1, cost=0.25))
    done = baton(workspace, "run", "Touch", "it", env=provider.env())
    assert (done.stdout, provider.requests[0].last) == ("I could not.\n", "Touch it")
    assert not (workspace / "ran").exists()
    assert re.search(r"tokens in, \d+ out · \$0.25\n", done.stderr)

    baton(workspace, "run", "--session", session_in(done.stderr), "-", input="And now?", env=provider.env())
    assert provider.requests[-1].text.startswith(provider.requests[-2].text)


@pytest.mark.parametrize(
    ("step", "status"),
    [(Reply("No.", stop="refusal"), 3), (Reply("Half", stop="length"), 4), (Fault(400), 1)],
)
def test_the_exit_status_tells_how_the_turn_ended(step, status, workspace, provider):
    provider.script(step)
    done = baton(workspace, "run", "Hello", env=provider.env(), check=False)
    assert done.returncode == status
    assert (f"baton run --session {session_in(done.stderr)} /retry" in done.stderr) == (status == 1)


def test_a_failure_names_its_cause_and_not_the_key(workspace, provider):
    env = provider.env() | {"BATON_API_KEY": "wrong-key-123"}
    done = baton(workspace, "run", "Hello", env=env, check=False)
    assert done.returncode == 1 and "key" in done.stderr and "wrong-key-123" not in done.stderr


def test_a_slash_command_is_carried_out_and_an_unknown_one_is_an_error(workspace):
    session = worked_session(workspace)
    done = baton(workspace, "run", "--session", session, "/handoff")
    assert done.stdout.startswith("## Goal") and context_of(session).compaction
    assert "/compact" in baton(workspace, "run", "--session", session, "/nonesuch", check=False).stderr


def test_files_and_images_go_with_the_prompt(workspace, provider, tmp_path):
    (workspace / "a.py").write_text("inside = 1\n")
    (tmp_path / "b.txt").write_text("outside\n")
    Image.new("RGB", (4, 4)).save(tmp_path / "shot.png")
    attach = ["--attach", tmp_path / "b.txt", "--attach", tmp_path / "shot.png"]
    done = baton(workspace, "run", *attach, "See @a.py", env=provider.env())
    (request,) = provider.requests
    assert "inside = 1" in request.last and "outside" in request.last and request.images == 1
    assert "a.py, image 1" in done.stderr


@pytest.mark.parametrize("stdout", [None, subprocess.DEVNULL], ids=["on the screen", "redirected"])
def test_a_question_takes_no_answer_that_was_typed_before_it(stdout, workspace, provider, terminal):
    provider.script(TOUCH, TOUCH)
    user = terminal("run", "Touch it", env=provider.env(), stdout=stdout, typed_ahead="y\n")
    user.shows("why you refuse")
    user.shows(">")
    user.type("not yet\n")
    user.shows("why you refuse")
    user.shows(">")
    assert "not yet" in provider.requests[1].text and not (workspace / "ran").exists()
    user.type("y\n")
    assert user.status() == 0 and (workspace / "ran").exists() and user.echoes


def test_a_line_that_is_typed_during_a_turn_steers_it_and_answers_no_question(workspace, provider, terminal):
    provider.script(Reply("Looking.\n", calls=TOUCH.calls, chunks=1, hold=(hold := threading.Event())))
    user = terminal("run", "Touch it", env=provider.env())
    user.shows("Looking.")
    user.type("you")
    user.shows("you")
    hold.set()
    user.shows("A question waits")
    user.type(" may, but wrong\x17later\n")
    user.shows("why you refuse")
    user.type("n\n")
    assert user.status() == 0 and not (workspace / "ran").exists()
    assert provider.requests[1].last == "you may, but later"


def test_a_waiting_message_can_be_taken_back_and_a_stop_does_not_send_it(workspace, provider, terminal):
    session = worked_session(workspace, turns=1)
    provider.script(Reply("Thinking.\n", chunks=1, hold=threading.Event()))
    user = terminal("run", "--session", session, "Go", env=provider.env())
    user.shows("Thinking.")
    user.type("Delete it\n")
    user.shows("takes it back): Delete it")
    user.type("\x1b[A")
    user.shows("Delete it")
    user.type(" all\n")
    user.shows("takes it back): Delete it all")
    user.process.send_signal(signal.SIGINT)
    user.shows("Not sent: Delete it all")
    assert user.status() == 130 and user.echoes
    assert not context_of(session).queued and len(provider.requests) == 1


def test_a_command_shows_its_output_while_it_runs(workspace, provider, terminal):
    command = "echo $((40 + 2)); until [ -e go ]; do sleep 0.05; done"
    provider.script(Reply(calls=[("bash", {"command": command})]))
    user = terminal("run", "Go", env=provider.env())
    user.shows("why you refuse")
    user.type("y\n")
    user.shows("│ 42")
    (workspace / "go").touch()
    assert user.status() == 0


def test_a_turn_is_shown_rewound_and_its_grant_revoked(workspace, provider, terminal):
    session = worked_session(workspace, turns=1)
    provider.script(WRITE)
    user = terminal("run", "--session", session, "Write it", env=provider.env())
    user.shows("+second")
    user.shows("why you refuse")
    user.type("a\n")
    user.shows("Changed: new.txt")
    assert user.status() == 0

    grant = baton(workspace, "grants", session).stdout.split()[0]
    baton(workspace, "revoke", session, grant)
    assert not context_of(session).grants
    assert baton(workspace, "prompts", session).stdout.endswith("Write it\n")

    user = terminal("rewind", session)
    user.shows("delete new.txt")
    user.shows("> ")
    user.type("\n")
    assert user.status() == 1 and (workspace / "new.txt").exists()
    assert "delete new.txt" in baton(workspace, "rewind", session).stdout
    assert not (workspace / "new.txt").exists() and len(stored(session, ToolResult)) == 1
    baton(workspace, "rewind", session, "--undo")
    assert (workspace / "new.txt").exists() and len(stored(session, ToolResult)) == 2


def test_a_hosted_agent_shows_its_plan_and_choices_and_another_can_go_on(workspace, baton_home, terminal):
    alpha, beta = acp.ScriptedAgent(baton_home, "alpha"), acp.ScriptedAgent(baton_home, "beta")
    alpha.will(acp.plan(Fix="in_progress"), acp.run("pytest", "1 failed", ask=True), acp.out_of_quota())
    user = terminal("run", "--agent", "alpha", "Fix the test")
    user.shows("[>] Fix")
    user.shows("a  Yes, and do not ask again")
    user.type("a\n")
    user.shows("/retry beta")
    assert user.status() == 1
    assert alpha.received("answer")[0]["outcome"]["optionId"] == "always"

    done = baton(workspace, "run", "--session", session_in(user.screen.decode()), "/retry", "beta")
    assert "beta takes over" in done.stderr and "Fix the test" in beta.prompts[0]


def test_with_no_prompt_it_is_a_chat_that_keeps_its_agent_and_can_be_continued(
    workspace, baton_home, terminal
):
    assert "Give a prompt" in baton(workspace, "run", check=False).stderr
    alpha = acp.ScriptedAgent(baton_home, "alpha")
    alpha.will(
        acp.form(tests=acp.choice("Which tests?", "Unit", "Slow", several=True)), acp.say("First reply.")
    )
    alpha.will(acp.say("Half\n"), acp.wait())
    alpha.will(acp.say("More\n"), acp.wait())
    user = terminal("run", "--agent", "alpha")
    user.shows("Ctrl-D leaves")
    user.type("One\r")
    user.shows("Enter alone skips it")
    user.type("1, 2\r")
    user.shows("First reply.")
    user.type("Two\r")
    user.shows("Half")
    user.shows("Ctrl-C stops")
    user.type("\x03")
    user.shows("Stopped")
    user.type("Again\r")
    user.shows("More")
    user.process.send_signal(signal.SIGINT)  # as Ctrl-C comes while output is printed
    user.shows("Stopped")
    user.shows("alpha ·")
    user.type("\x04")
    assert user.status() == 0 and user.echoes
    assert alpha.received("answer")[0]["content"] == {"tests": ["unit", "slow"]}
    assert len(alpha.received("start")) == 1

    assert "Going on in" in baton(workspace, "run", "--continue", "Three").stderr
    assert len(set(alpha.sessions)) == 1


def test_an_image_needs_no_text_and_a_file_that_is_left_out_is_named(workspace, provider):
    Image.new("RGB", (4, 4)).save(workspace / "shot.png")
    baton(workspace, "run", "--attach", "shot.png", env=provider.env())
    assert provider.requests[0].images == 1 and not provider.refused

    contents = {"big.log": b"x" * 400_001, "old.txt": b"caf\xe9", ".env": b"A=1"}
    for name, content in contents.items():
        (workspace / name).write_bytes(content)
    told = baton(workspace, "run", "See @big.log @old.txt @.env @nobody", env=provider.env()).stderr
    assert re.findall(r"@(\S+) goes as a name only", told) == list(contents)


def test_logging_in_for_an_acp_editor_runs_the_adapters_own_login(tmp_path, terminal):
    (adapter := tmp_path / "codex-acp").write_text('#!/bin/sh\necho "adapter $*"\nexit 7\n')
    adapter.chmod(0o755)
    user = terminal("acp", "--login", env={"PATH": str(tmp_path)})
    user.shows("Log in to: ")
    user.type("1\n")
    user.shows("adapter login")
    assert user.status() == 7
