"""The facts of logs that Baton's real loop wrote, with real tools in a real repository."""

import sys

import pytest

from baton_ls.agent.ports import Answer
from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.history import History
from tests.agent.rig import Rig
from tests.support.hosted import git
from tests.support.provider import Reply, ScriptedProvider

CHECK = f"{sys.executable} -m pytest -q -p no:cacheprovider"


@pytest.fixture
def rig(workspace):
    git(workspace, "init", "-b", "main")
    with ScriptedProvider() as provider:
        rig = Rig(workspace, provider)
        yield rig
        rig.session.close()


def under(rig, section):
    items = compose(History(rig.session), Reader(layout="handoff", budget=4000)).items
    return "\n".join(item.text for item in items if item.section == section)


async def test_a_failure_is_open_until_the_check_passes(rig):
    await rig.call("write", path="test_sum.py", content="def test_sum():\n    assert 1 + 1 == 3\n")
    await rig.call("bash", command=CHECK)
    assert "assert (1 + 1) == 3" in under(rig, "blocked") and under(rig, "done") == "Changed `test_sum.py`"
    await rig.call("edit", path="test_sum.py", old="3", new="2")
    await rig.call("bash", command=CHECK)
    assert not under(rig, "blocked") and "passed: `1 passed" in under(rig, "context")


async def test_a_file_on_another_branch_is_not_deleted(rig):
    git(rig.workspace, "commit", "--allow-empty", "-m", "Start")
    git(rig.workspace, "switch", "-c", "topic")
    await rig.call("write", path="a.py", content="a = 1\n")
    git(rig.workspace, "add", ".")
    git(rig.workspace, "commit", "-m", "Add a")
    await rig.call("bash", command="git switch main")
    assert under(rig, "done") == "Changed, but not on disk now: `a.py`" and "branch `main`" in under(
        rig, "context"
    )


async def test_a_refusal_keeps_its_reason(rig):
    rig.answer = lambda question: Answer("refuse", "use the Makefile")
    await rig.call("bash", command="pytest")
    assert "refused `pytest`: “use the Makefile”" in under(rig, "conversation") and not under(rig, "blocked")


async def test_a_stop_before_approval_is_no_refusal(rig):
    rig.answer = lambda question: None
    rig.provider.script(Reply(calls=[("bash", {"command": "pytest"})]))
    await rig.stop_when(lambda: rig.questions)
    assert "`pytest` (not run)" in under(rig, "conversation") and "refused" not in under(rig, "conversation")


async def test_a_check_that_was_stopped_is_no_failure(rig):
    rig.provider.script(Reply(calls=[("bash", {"command": "touch began; sleep 60 && pytest"})]))
    await rig.stop_when((rig.workspace / "began").exists)
    assert "then interrupted" in under(rig, "conversation") and not under(rig, "blocked")
    assert "user interrupted" in under(rig, "next")
