"""Bare `baton`, `baton go`, `baton watch`, and `--to` for work that returns, with stand-in agents."""

import json
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from baton_ls.host.handoff.work import Work
from baton_ls.plugins.packages import package_for
from baton_ls.recall.listing import list_sessions
from tests.support.logs import write_json, write_lines
from tests.support.lsp import BATON
from tests.support.threads import Claude, Codex, conversation, handoff

LIFTED = "You may edit vendor after all."


@pytest.fixture(autouse=True)
def programs(workspace, tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "pi"):
        (folder / name).write_text(f'#!/bin/sh\necho "{name} started with $*"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.chdir(workspace)
    return folder


@pytest.fixture
def claude():
    return Claude().turn("Add vouchers").turn("Never touch vendor.").user("Fix the parser.").out_of_quota()


@pytest.fixture
def codex(claude):
    return Codex().given(handoff(claude)).turn(LIFTED, "I patched the parser.")


def baton(*words, status=0):
    done = subprocess.run([BATON, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def alert():
    return Work.among(list_sessions(Path.cwd()), Path.cwd()).alert()


def reset(claude, seconds_ago):
    claude.records[-1]["quotaLimits"]["resetsAt"] = time.time() - seconds_ago
    write_lines(claude.path, claude.records)


def test_without_a_terminal_it_prints_where_the_work_stands(claude):
    title, latest, standing, warning, _, *ways = baton().splitlines()
    assert (title, latest) == ("Add vouchers", "Latest: Fix the parser.")
    assert standing.startswith("Claude Code is out of quota until ")
    assert [each.split()[2] for each in ways] == ["codex", "pi", "claude"]
    package_for("claude").write()  # the plugin stops its timer
    assert "start again by itself" in warning and warning not in baton()


def test_it_says_when_the_agent_is_in_mid_turn():
    Codex().turn("Add vouchers").user("Test them").tool("shell", {"command": ["pytest"]}, "1 passed")
    assert "Codex may still be working on it" in baton()


def test_one_key_goes_on_in_another_agent(claude, terminal):
    screen = terminal()
    screen.shows("Quit")
    screen.type("1")
    screen.shows("codex started with Read the handoff in")
    assert screen.status() == 0
    (document,) = Path.home().rglob("handoff-*.md")
    assert "Never touch vendor." in document.read_text()


def test_other_keys_choose_other_work_show_its_handoff_and_quit(terminal):
    Codex().turn("Rename the wombat").turn("And its tests")
    Claude().turn("Add vouchers").turn("And their tests")
    screen = terminal(env={"PAGER": "/bin/cat"})
    for awaited, key in [("Quit", "\rxo"), ("wombat", "1"), ("Quit", "h"), ("## Goal", ""), ("wombat", "")]:
        screen.shows(awaited)
        screen.type(key)
    screen.shows("Quit")
    screen.type("q")
    assert screen.status() == 0 and b"started with" not in screen.screen


def test_an_agent_that_is_not_installed_is_refused_with_those_that_are(claude):
    assert "This machine has codex, pi, claude" in baton("go", "gemini", status=1)


def test_work_that_returns_resumes_the_earlier_session_which_is_told_once(claude, codex):
    program, option, session, prompt, *_ = shlex.split(baton("handoff", "--to", "claude"))
    assert (program, option, session) == ("claude", "--resume", claude.id)
    assert conversation(Path(prompt.split("`")[1]).read_text()).count(LIFTED) == 1
    assert not claude.told(prompt=prompt)
    claude.user(prompt).says("I am back.")
    assert not claude.told(prompt="Go on.")
    assert f"codex started with resume {codex.id} Read" in baton("go", "Codex")


@pytest.mark.parametrize("words", [["--new-session"], ["--task", "Write the manual"]])
def test_a_new_session_is_started_on_request_and_for_a_side_task(codex, words):
    assert baton("handoff", "--to", "claude", *words).startswith("claude 'Read the handoff")


def test_a_session_that_its_agent_has_archived_is_not_resumed(claude, codex):
    claude.given(handoff(codex))
    (archive := Path.home() / ".codex/archived_sessions").mkdir()
    codex.path.rename(archive / codex.path.name)
    assert baton("go", "codex").startswith("codex started with Read")


def test_a_handoff_to_the_same_agent_starts_afresh_and_go_does_not(claude):
    assert "--resume" not in baton("handoff", "--to", "claude")
    assert baton("go", "claude") == f"claude started with --resume {claude.id}\n"


def test_a_session_that_is_open_in_a_window_is_not_resumed(claude, codex):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as window:
        note = {"pid": window.pid, "sessionId": claude.id, "startedAt": time.time() * 1000}
        write_json(Path.home() / ".claude/sessions/1.json", note)
        said = baton("go", "claude", status=1)
        assert "go on there with:\nRead the handoff in" in said
    assert "--resume" in baton("go", "claude")  # its note has outlasted it


def test_closing_the_earlier_window_does_not_bring_the_work_back(claude, codex):
    write_lines(claude.path, [*claude.records, {"type": "cost-state"}])
    assert "Codex has it" in baton() and not alert().text


def test_the_alert_follows_the_quota_and_the_work(claude, programs):
    spent = alert()
    assert (spent.warns, spent.action, spent.arguments[:2]) == (True, "Go on in Codex", ["go", "codex"])
    reset(claude, 60)
    assert (alert().text, alert().action) == ("Claude Code's quota is back", "Go on in Claude Code")
    Codex().given(handoff(claude))
    assert (alert().warns, alert().action) == (False, "Go back to Claude Code")
    (programs / "claude").unlink()
    assert alert().action == "Go on…"
    reset(claude, 86_400)
    assert not alert().text


def test_a_first_prompt_that_meets_the_limit_sends_no_older_work_on():
    Claude().turn("Old work").turn("More of it")
    Claude().user("New work").out_of_quota()
    assert (alert().request, alert().arguments) == ("New work", ["go"])


def test_the_watch_prints_each_change_and_ends_with_its_input():
    claude = Claude().turn("Add vouchers")
    with subprocess.Popen([BATON, "watch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline())["text"] == ""
        claude.user("Fix the parser.").out_of_quota()
        assert json.loads(watch.stdout.readline())["request"] == "Fix the parser."
    assert watch.returncode == 0
