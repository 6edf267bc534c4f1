"""The list and the search, where handoffs join sessions."""

import os
import re
import time
from pathlib import Path

import pytest

from baton_ls.brief.history import SEAT
from baton_ls.host.sessions.opening import fork_session
from baton_ls.mcp.tools import Caller, call
from baton_ls.recall.listing import likeliest, list_sessions
from baton_ls.recall.search import search
from baton_ls.recall.turns import changes_to
from baton_ls.session.entries import AgentSession
from tests.recall.test_search import index_bytes
from tests.support.hosted import baton
from tests.support.threads import Claude, Codex, Own, conversation, handoff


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


def recall(session, /, *, fails=False, **arguments):
    """As that session's agent calls it over MCP."""
    is_own = session.agent == "baton"
    text, failed = call(
        Caller(Path.cwd(), session.ref * (not is_own), session.id * is_own), "recall", arguments
    )
    assert failed == fails, text
    return text


def test_each_id_that_a_document_cites_or_a_search_prints_opens_from_each_session(workspace, first):
    second = Codex().given(handoff(first)).turn("Vouchers need tabs.", "Tabs are in.")
    third = Own(handoff(second)).turn("Vouchers are in euros.", "Euros it is.")
    cited = re.findall(r"\b(e\d+)\b[^:\n]*: “?(\w[\w ]+)", conversation(handoff(third).read_text()))
    assert {int(each[1:]) // SEAT for each, _ in cited} == {0, 1, 2}
    for member in (first, second, third):
        hits = re.findall(r"^(\S+:e\d+) .*\n  (.*)", recall(member, query="vouchers"), re.MULTILINE)
        assert len(hits) == 3
        for name, text in [*cited, *hits]:
            assert text in recall(member, entry=name)
    for name, text in (cited[-3], hits[0]):
        assert text in baton(workspace, "show", name).stdout
        assert text in baton(workspace, "recall", first.ref, name).stdout


def test_an_agent_reaches_past_its_own_thread_only_by_naming_a_session(first, workspace):
    other = Claude().turn("Vouchers for the other shop.")
    other.tool("Write", {"file_path": str(workspace / "shop.py"), "content": "x"}, "ok").says("Written.")
    assert "other shop" not in recall(first, query="vouchers") + recall(first, file="shop.py")
    assert "→ Written." in recall(first, file="shop.py", session="all")
    name = recall(first, query="other shop", session="all").split()[0]
    assert 'give "all"' in recall(first, entry=name, fails=True)
    assert "outside" in recall(first, entry=f"{other.ref}:e1", fails=True)
    assert "other shop" in recall(first, entry=name, session="all")
    elsewhere = other.path.rename(workspace.parent / "log.jsonl")
    for session in ("", "all"):
        assert "no session of this" in recall(first, entry=f"{elsewhere}:e1", session=session, fails=True)


def test_a_side_task_recalls_its_origin_as_it_was(first):
    side = Codex().given(handoff(first, task="Write the docs"))
    first.turn("Codes now expire after ten days.")
    found = recall(side, query="when do codes expire")
    assert "ninety" in found and "ten days" not in found


@pytest.mark.parametrize("way", ["named", "pasted"])
def test_a_handoff_is_searched_only_where_no_log_stands_behind_it(first, way, tmp_path, monkeypatch):
    document = handoff(first)
    assert recall(Codex().given(document, way), query="ninety days").count("ninety") == 1
    first.delete()
    monkeypatch.setenv("BATON_HOME", str(tmp_path / "another machine"))
    for receiver in (Codex().given(document, way), Own(document)):
        found = recall(receiver, query="ninety days")
        assert "ninety" in found and "ninety" in recall(receiver, entry=found.split()[0])


def test_a_deleted_session_leaves_no_word_in_the_index(workspace):
    own = Own().turn("Count the wombats.")
    assert "wombats" in baton(workspace, "recall", "wombat").stdout
    baton(workspace, "delete", own.id[:6])
    assert b"wombat" not in index_bytes()


def test_a_successor_does_not_recall_what_the_user_deleted_from_its_handoff():
    document = handoff(Claude().turn("Keep the ledger.").turn("The auditor is a nuisance.").turn("Go on."))
    document.write_text(re.sub(r"- User.*nuisance.*\n", "", document.read_text()))
    second = Codex().given(document)
    assert [hit.text for hit in search(Path.cwd(), "auditor ledger", second.ref).hits] == ["Keep the ledger."]


def test_a_file_that_a_successor_changed_names_the_request_that_it_took_over(workspace):
    second = Codex().given(
        handoff(Claude().turn("Keep the ledger.").user("Make expired codes fail.").out_of_quota())
    )
    second.records.pop()
    second.tool("Write", {"file_path": "codes.py", "content": "x = 1"}, "Written").says("They fail now.")
    [hit] = changes_to(workspace, Path("codes.py")).hits
    assert (hit.text, hit.outcome) == ("(taken over) Make expired codes fail.", "They fail now.")
