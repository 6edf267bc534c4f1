"""Rewind through the host, with real turns, commands and git."""

import asyncio
from contextlib import nullcontext

import pytest

from baton_ls.agent.ports import Answer, NoEditor
from baton_ls.agent.snapshots import forget
from baton_ls.errors import BatonError
from baton_ls.host.events import Notice
from baton_ls.host.host import Host
from baton_ls.host.sessions.opening import new_session
from baton_ls.host.turn import rewind, turns
from baton_ls.session.entries import Snapshot
from tests.agent.rig import Buffers
from tests.support.provider import Reply


class User:
    """A front that allows everything, after doing `meanwhile`."""

    def __init__(self, workspace, provider):
        self.workspace, self.provider, self.editor = workspace, provider, NoEditor()
        self.notices, self.meanwhile = [], None

    async def say(self, text, *replies):
        self.provider.script(*(Reply(calls=[call]) for call in replies), Reply("Done."))
        await turns.prompt(self.live, text)
        await self.live.turns.settled()
        return rewind.prompts(self.live)[-1].id

    async def rewind(self, prompt_id=0, *, overwrite=False, **parts):
        plan = await rewind.preview(self.live, prompt_id, **parts)
        return await rewind.apply(self.live, plan, overwrite=overwrite)

    async def undo(self):
        return await rewind.apply(self.live, await rewind.preview_undo(self.live))

    def write(self, **files):
        for name, text in files.items():
            (self.workspace / name).write_text(text)

    @property
    def files(self):
        return {path.name: path.read_text() for path in self.workspace.rglob("*") if path.is_file()}

    @property
    def said(self):
        return [each.text for each in self.live.session.context.entries if each.type == "user"]

    def emit(self, live, event):
        if isinstance(event, Notice):
            self.notices.append(event.text)

    async def ask(self, live, question):
        if self.meanwhile:
            await self.meanwhile(question)
        return Answer("once")

    def progress(self, title, cancel):
        return nullcontext(lambda *_: None)


@pytest.fixture
async def user(workspace, provider):
    front = User(workspace, provider)
    host = Host(workspace, front, {"model": provider.settings("openai-chat")})
    front.live = await new_session(host)
    yield front
    await host.aclose()


def run(command):
    return "bash", {"command": command}


def conflicts(plan):
    return {each.path: each.conflict for each in plan.changes if each.conflict}


async def test_edits_and_commands_are_taken_back_and_that_can_be_undone(user):
    user.write(a="a0", b="b0")
    first = await user.say("One", ("edit", {"path": "a", "old": "0", "new": "1"}))
    await user.say("Two", run("printf a2 > a; mkdir new; mv b new/c"))
    ended = user.live.session.store.of_type(Snapshot)[-1]
    assert ended.files == ["a", "b", "new/c"]
    assert (await rewind.turn_diff(user.live, ended.id, "a")).old == "a1"

    plan = await rewind.preview(user.live, first)
    assert [(each.action, each.path) for each in plan.changes] == [
        ("restore", "a"),
        ("recreate", "b"),
        ("delete", "new/c"),
    ]
    shown = await rewind.diff(user.live, plan, "a")
    assert (shown.old, shown.new) == ("a2", "a0") and user.files == {"a": "a2", "c": "b0"}
    assert "2 prompts and their turns" in plan.text
    await rewind.apply(user.live, plan)
    assert (user.files, user.said) == ({"a": "a0", "b": "b0"}, [])

    await user.undo()
    assert (user.files, user.said) == ({"a": "a2", "c": "b0"}, ["One", "Two"])
    await user.rewind()
    assert (user.files, user.said) == ({"a": "a1", "b": "b0"}, ["One"])
    assert not conflicts(await user.rewind()) and user.files == {"a": "a0", "b": "b0"}


async def test_files_and_conversation_go_back_separately(user):
    await user.say("One", run("printf 1 > a"))
    await user.rewind(conversation=False)
    assert (user.files, user.said) == ({}, ["One"])
    await user.say("Two", run("printf 2 > b"))
    await user.undo()
    await user.rewind(files=False)
    assert (user.files, user.said) == ({"a": "1", "b": "2"}, ["One"])


async def test_the_users_own_changes_are_kept_unless_they_say_otherwise(user):
    user.write(after="0", between="0", unsaved="0", plain="0")
    first = await user.say("One", run("for f in *; do printf 1 > $f; done"))
    user.write(between="mine", unrelated="mine")

    async def work_beside_the_agent(question):
        if question.detail == "true":
            await asyncio.sleep(0.05)
            user.write(during="mine")
            await asyncio.sleep(0.05)

    user.meanwhile = work_beside_the_agent
    await user.say("Two", run("printf 2 >> between"), run("true"))
    user.write(after="mine")
    user.editor = Buffers({user.workspace / "unsaved": "typing", user.workspace / "plain": "1\n"})
    mine = user.files
    assert set(conflicts(await user.rewind(first))) == {"after", "between", "during", "unsaved"}
    assert user.files == mine | {"plain": "0"}

    user.editor = NoEditor()
    await user.undo()
    await user.rewind(first, overwrite=True)
    assert user.files == dict.fromkeys(["after", "between", "unsaved", "plain"], "0") | {"unrelated": "mine"}
    await user.undo()
    assert user.files == mine


async def test_text_of_the_users_that_an_edit_took_along_is_not_dropped_unasked(user):
    user.write(unsaved="0", saved="0", plain="0")
    user.editor = Buffers({user.workspace / "unsaved": "0 typed"})

    async def work_beside_the_agent(question):
        if question.detail == "plain" and user.files["saved"] == "0":
            await asyncio.sleep(0.05)
            user.write(saved="0 mine")
            await asyncio.sleep(0.05)

    user.meanwhile = work_beside_the_agent
    edits = [("edit", {"path": name, "old": "0", "new": "1"}) for name in ("unsaved", "plain", "saved")]
    await user.say("One", *edits, ("edit", {"path": "plain", "old": "1", "new": "2"}))
    await user.rewind()
    assert user.files == {"unsaved": "1 typed", "saved": "1 mine", "plain": "0"}


async def test_it_names_what_it_cannot_put_back_and_deletes_no_file_that_was_only_ignored(user, tmp_path):
    user.write(**{".gitignore": "*.log\nnotes\n", "a.log": "0", "notes": "mine"})
    outside = str(tmp_path / "outside")
    await user.say(
        "One", ("write", {"path": outside, "content": "x"}), run("echo 1 >> a.log; echo '*.log' > .gitignore")
    )
    done = await user.rewind()
    assert f"{outside} (outside the workspace)" in done.text and "a.log (ignored or too large)" in done.text
    assert user.files == {".gitignore": "*.log\nnotes\n", "a.log": "01\n", "notes": "mine"}


async def test_a_message_that_steered_a_turn_can_be_gone_back_to(user):
    async def steer(question):
        if "one" in question.detail:
            await turns.prompt(user.live, "Two")

    user.meanwhile = steer
    await user.say("One", run("touch one"), run("touch two"))
    await user.rewind()
    assert (user.files, user.said) == ({"one": ""}, ["One"])


async def test_a_stopped_turn_can_be_rewound(user, provider):
    turn = asyncio.create_task(user.say("One", run("touch a; sleep 60")))
    await provider.until(lambda: user.files)
    with pytest.raises(BatonError, match="stop it"):
        await user.rewind()
    user.live.stop()
    await turn
    assert not conflicts(await user.rewind()) and not user.files


async def test_after_a_crash_it_asks_since_nothing_tells_who_changed_a_file(user):
    await user.say("One")
    recorder = rewind.recording(user.live)
    await (await recorder.__aenter__())()
    user.write(a="1")
    assert "cut short" in conflicts(await rewind.preview(user.live))["a"]
    await recorder.__aexit__(None, None, None)
    await user.rewind()
    assert not user.files


async def test_a_preview_that_is_out_of_date_changes_nothing(user):
    await user.say("One", run("touch a b"))
    plan = await rewind.preview(user.live)
    user.write(a="mine")
    with pytest.raises(BatonError, match="since the preview"):
        await rewind.apply(user.live, plan, overwrite=True)
    assert (user.files, user.said) == ({"a": "mine", "b": ""}, ["One"])


async def test_a_turn_that_only_reads_copies_nothing(user, baton_home):
    await user.say("One", ("find", {"pattern": "*"}))
    assert "no file to put back" in (await user.rewind()).text and not (baton_home / "snapshots").exists()


async def test_without_git_the_turn_runs_and_the_user_is_told(user, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    await user.say("One", ("write", {"path": "a", "content": "1"}))
    assert any("git is not installed" in text for text in user.notices)
    assert dict((await user.rewind()).unrestorable) == {"a": "no copy from before the change"}


async def test_snapshots_that_are_gone_leave_the_conversation_to_rewind(user):
    await user.say("One", run("touch a"))
    forget(user.live.id)
    with pytest.raises(BatonError, match="not stored any more"):
        await user.rewind()
    await user.rewind(files=False)
    assert (user.files, user.said) == ({"a": ""}, [])
