"""A session is told once what happened while its work was elsewhere."""

import json
import subprocess
import sys

import pytest

from baton_ls.home import config_path
from tests.support.threads import Claude, Codex, handoff

TIMER = "Your claude.ai usage limit has reset. Continue the task."


@pytest.fixture
def first():
    return Claude().turn("Do not touch fmt().").user("Add parse().").out_of_quota()


@pytest.fixture
def second(first):
    return Codex().given(handoff(first)).turn("Do change fmt() after all.", "Changed it.")


def imported_by_hook(session):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": session.id, "transcript_path": session.ref}
    command = [sys.executable, "-X", "importtime", "-m", "baton_ls", "hook", session.agent]
    done = subprocess.run(command, input=json.dumps(event | {"prompt": "Hi"}), capture_output=True, text=True)
    assert not done.returncode and not done.stdout
    return done.stderr


def test_the_model_is_told_once_and_the_person_sees_a_line(first, second):
    answer = first.hook(prompt="continue")
    block = answer["hookSpecificOutput"]["additionalContext"]
    assert "Do change fmt()" in block and "Do not touch" not in block
    assert answer["systemMessage"] == "Baton added what happened meanwhile in Codex."
    assert not first.turn("continue").hook(prompt="And the README")
    second.turn("Rename it too.")
    again = first.told(prompt="continue")
    assert "Rename it too" in again and "Do change" not in again
    assert "continue" in second.told(prompt="Go on")


def test_both_are_told_when_the_other_agent_is_still_working(first, second):
    second.user("Now the tests.").tool("shell", {"command": "make deploy"}, "ok")
    answer = first.hook(prompt="continue")
    block = answer["hookSpecificOutput"]["additionalContext"]
    assert "Codex is still working" in answer["systemMessage"]
    assert "still working" in block and "make deploy" in block


def test_an_automatic_continue_is_stopped_and_the_news_waits_for_the_person(first, second):
    answer = first.hook(prompt=TIMER)
    assert answer["decision"] == "block" and f"Codex, session {second.id}" in answer["reason"]
    assert "Do change fmt()" in first.told(prompt="continue")
    first.user("continue").out_of_quota()
    assert not first.hook(prompt=TIMER)


def test_an_automatic_continue_goes_ahead_when_nobody_took_the_handoff(first):
    handoff(first)
    assert not first.hook(prompt=TIMER)
    Codex().given(handoff(first))
    assert first.hook(prompt=TIMER)["decision"] == "block"


def test_a_successor_that_starts_late_is_still_found(first):
    document = handoff(first)
    assert not first.hook(prompt="Is it back?")
    first.user("Is it back?").out_of_quota()
    Codex().given(document).turn("Use tabs.")
    assert "Use tabs" in first.told(prompt="Now?")


def test_a_handoff_in_the_prompt_is_not_told_again(first, second):
    assert not first.hook(prompt=f"Read the handoff in `{handoff(second)}`")


def test_the_setting_turns_it_off(first, second):
    config_path().write_text("[plugins]\ncatchUp = false\n")
    assert not first.hook(prompt=TIMER) and not first.hook(prompt="continue")


def test_with_nothing_to_say_the_hook_loads_no_reader(first, second):
    first.hook(prompt="continue")
    for session in (first.turn("continue"), Claude().turn("Hello")):
        loaded = imported_by_hook(session)
        assert "baton_ls.thread.watch" in loaded and "baton_ls.plugins.events" not in loaded
