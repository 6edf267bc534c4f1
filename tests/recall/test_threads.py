"""The list and the search, where handoffs join sessions."""

import os
import time

import pytest

from baton_ls.host.sessions.opening import fork_session
from baton_ls.recall.listing import likeliest, list_sessions
from baton_ls.session.entries import AgentSession
from tests.support.threads import Claude, Codex, Own, handoff


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@pytest.fixture
def first():
    return Claude().turn("Add vouchers, and keep the orders schema.", "Codes expire after ninety days.")


def rows(workspace):
    return [(each.session, each.title[:12], each.is_earlier, each.mark) for each in list_sessions(workspace)]


def later(session, seconds):
    os.utime(session.path, (time.time() + seconds,) * 2)


@pytest.mark.parametrize("way", ["named", "pasted", "fetched"])
def test_a_thread_is_listed_as_one_piece_of_work(workspace, first, way):
    document = handoff(first.out_of_quota())
    other = Claude().turn("Explain DNS.")
    second = Codex().given(document, way).turn("Use tabs.")
    later(other, 1), later(second, 2)
    assert rows(workspace) == [
        (second.ref, "Add vouchers", False, ""),
        (first.ref, "Add vouchers", True, "handed on"),
        (other.ref, "Explain DNS.", False, ""),
    ]
    later(other, 3)
    assert likeliest(workspace)[0].session == second.ref


def test_work_that_came_back_is_no_longer_handed_on(workspace, first):
    second = Codex().given(handoff(first))
    later(first.turn("I am back."), 1)
    assert [(row[0], *row[2:]) for row in rows(workspace)] == [(first.ref, False, ""), (second.ref, True, "")]


def test_a_side_task_and_a_fork_are_work_of_their_own(workspace, first):
    Codex().given(handoff(first, task="Write the docs"))
    own = Own(handoff(first)).turn("Go on.")
    fork_session(own.id).close()
    assert [each.session for each in list_sessions(workspace) if each.is_earlier] == [first.ref]


def test_a_hosted_agents_log_is_listed_only_once_the_user_has_gone_on_in_it(workspace, first):
    own = Own().turn("Add vouchers.").add(AgentSession(agent="claude", remote_id=first.id, seen=2))
    later(first, 5)
    assert rows(workspace) == [(own.id, "Add vouchers", False, "")]
    later(first, 3600)
    assert [(row[0], row[3]) for row in rows(workspace)] == [(first.ref, ""), (own.id, "handed on")]
