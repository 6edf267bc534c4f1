"""Rewind through the host, with real turns, commands and git."""

import asyncio
import os
from contextlib import nullcontext
from pathlib import Path

import pytest

from baton_ls.agent.ports import Answer, NoEditor
from baton_ls.agent.snapshots.repository import sweep
from baton_ls.agent.snapshots.store import Snapshots
from baton_ls.errors import BatonError
from baton_ls.host.chat import slash
from baton_ls.host.events import Notice
from baton_ls.host.host import Host
from baton_ls.host.sessions.deleting import delete_session
from baton_ls.host.sessions.opening import load, new_session
from baton_ls.host.turn import rewind, turns
from baton_ls.host.turn.recording import note_save, recording
from baton_ls.host.turn.rewind import RewindChoice
from baton_ls.session.entries import Rewind, Snapshot, ToolResult, UserMessage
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

    async def rewind(self, entry=0, **choices):
        return await rewind.apply(self.live, RewindChoice(entry, **choices))

    async def preview(self, entry=0, **choices):
        return await rewind.preview(self.live, RewindChoice(entry, **choices))

    async def undo(self):
        return await self.rewind(undo=True)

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

    async def inquire(self, live, inquiry):
        return None

    async def ask(self, live, question):
        if self.meanwhile:
            await self.meanwhile(question)
        return Answer("once")

    def progress(self, title, cancel):
        return nullcontext(lambda *_: None)


@pytest.fixture
async def user(workspace, provider):
    front = User(workspace, provider)
    host = Host(workspace, front, {"model": provider.table()})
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

    plan = await user.preview(first)
    assert [(each.action, each.path) for each in plan.changes] == [
        ("restore", "a"),
        ("recreate", "b"),
        ("delete", "new/c"),
    ]
    shown = await rewind.diff(user.live, RewindChoice(first), "a")
    assert (shown.old, shown.new) == ("a2", "a0") and user.files == {"a": "a2", "c": "b0"}
    assert "2 turns leave the conversation" in plan.text
    await rewind.apply(user.live, RewindChoice(first), plan.digest)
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
    recorder = recording(user.live)
    await (await recorder.__aenter__())()
    user.write(a="1")
    assert "cut short" in conflicts(await user.preview())["a"]
    await recorder.__aexit__(None, None, None)
    await user.rewind()
    assert not user.files


async def test_a_preview_that_is_out_of_date_changes_nothing(user):
    await user.say("One", run("touch a b"))
    plan = await user.preview()
    user.write(a="mine")
    with pytest.raises(BatonError, match="since the preview"):
        await rewind.apply(user.live, RewindChoice(overwrite=True), plan.digest)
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
    sweep(lambda session: False, set())
    with pytest.raises(BatonError, match="not stored any more"):
        await user.rewind()
    await user.rewind(files=False)
    assert (user.files, user.said) == ({"a": ""}, [])


@pytest.mark.parametrize(
    "command",
    ["mv data archive", "mv data/orders kept", "tar cf kept.tar data; rm -r data", "mv ../outside kept"],
)
async def test_the_only_copy_of_a_file_that_no_snapshot_had_is_kept(user, workspace, command):
    (workspace / "data").mkdir()
    user.write(
        **{".gitignore": "data/\n", "data/orders": "precious", "data/more": "", "../outside": "precious"}
    )
    user.write(plain="0")
    await user.say("One", run(f"{command}; mv plain moved"), ("write", {"path": "new", "content": "1"}))
    before = user.files
    await user.rewind()
    assert user.files["plain"] == "0" and "new" not in user.files
    assert [name for name, text in user.files.items() if "precious" in text] == [
        name for name, text in before.items() if "precious" in text
    ]


async def test_a_copy_is_kept_when_a_later_turn_removed_its_original(user):
    user.write(**{".gitignore": "orders*\n", "orders": "precious", "orders2": "other"})
    first = await user.say("One", run("cp orders copy"))
    await user.say("Two", run("rm orders; echo /orders > .gitignore"))
    assert "all that is left of orders" in conflicts(await user.rewind(first))["copy"]
    assert user.files["copy"] == "precious"


@pytest.mark.parametrize(
    ("old", "command", "mine"),
    [
        ("f", "rm f; mkdir f; echo 1 > f/g", "f/mine"),
        ("f", "rm f; mkdir f; echo 1 > f/g", "f/g"),
        ("d/f", "rm -r d", "d"),
    ],
)
async def test_a_place_that_the_user_has_taken_does_not_stop_the_rest(user, workspace, old, command, mine):
    (workspace / "d").mkdir()
    user.write(**{old: "0", "other": "0"})
    await user.say("One", run(f"echo 1 > other; {command}"))
    user.write(**{mine: "mine"})
    assert f"\n  {old} (" in (await user.rewind()).text
    assert user.files["other"] == "0" and (workspace / mine).read_text() == "mine"


async def test_a_file_that_an_undo_could_not_name_is_left_alone(user):
    user.write(**{(name := os.fsdecode(b"caf\xe9")): "0"})
    await user.say("One", run("for each in *; do printf 1 > $each; done"))
    assert "its name is not UTF-8" in (await user.rewind(overwrite=True)).text and user.files == {name: "1"}


@pytest.mark.parametrize(("own", "others"), [("", "sub"), ("sub", "")])
async def test_what_a_session_in_a_folder_above_or_below_writes_is_kept(
    workspace, provider, tmp_path, own, others
):
    os.mkfifo(gate := tmp_path / "gate")
    (workspace / "sub").mkdir()
    user, other = (User(workspace / each, provider) for each in (own, others))
    for each in (user, other):
        each.live = await new_session(Host(each.workspace, each, {"model": provider.table()}))
    provider.script(Reply(calls=[run(f"printf 1 > own; cat {gate}")]))
    await turns.prompt(user.live, "Slowly")
    with await asyncio.to_thread(gate.open, "w"):
        await other.say("Two", run(f"printf 2 > {workspace}/sub/theirs"))
    await user.live.turns.settled()
    await user.rewind()
    assert user.files == {"theirs": "2"}
    for each in (user, other):
        await each.live.host.aclose()


async def test_a_file_that_only_changed_the_case_of_its_name_is_not_deleted(user):
    user.write(README="mine")
    await user.say("One", run("ln README readme"))  # two names for one file, as on a disk that ignores case
    assert "README in other letter case" in (await user.rewind()).text and "readme" in user.files


async def test_a_moved_file_stays_while_its_old_place_is_kept(user):
    user.write(a="first")
    await user.say("One", run("mv a b"))
    user.write(a="second")
    await user.rewind()
    assert user.files == {"a": "second", "b": "first"}


async def test_what_the_user_saves_and_another_session_writes_while_a_command_runs_is_kept(user, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    user.write(saved="0", edited="0", ran="0", own="0")
    other = User(user.workspace, user.provider)
    other.live = await new_session(user.live.host)
    user.provider.script(Reply(calls=[run(f"printf 1 > own; cat {gate}")]))
    await turns.prompt(user.live, "Slowly")
    with await asyncio.to_thread(gate.open, "w"):
        await other.say("Two", ("edit", {"path": "edited", "old": "0", "new": "2"}), run("printf 2 > ran"))
        user.write(saved="mine")
        note_save(str(user.workspace / "saved"))
    await user.live.turns.settled()
    assert set(conflicts(await user.rewind())) == {"saved", "edited", "ran"}
    assert user.files == {"saved": "mine", "edited": "2", "ran": "2", "own": "0"}
    # Two commands ran at once, so neither session can tell which of them wrote that file.
    assert set(conflicts(await other.rewind())) == {"ran"} and user.files["edited"] == "0"


async def test_an_undo_names_the_turns_that_it_drops_and_can_itself_be_undone(user):
    await user.say("One", run("printf 1 > a"))
    await user.rewind()
    await user.say("Two", run("printf 2 > b"))
    plan = await user.preview(undo=True)
    assert "1 turn, made since the rewind, leaves" in plan.text and "Two" in plan.text
    await user.undo()
    assert (user.files, user.said) == ({"a": "1"}, ["One"])
    redone = await user.undo()
    assert redone.text.startswith("Redid") and [each.text for each in redone.dropped] == ["One"]
    assert (user.files, user.said) == ({"b": "2"}, ["Two"])


async def test_yes_in_a_chat_does_only_what_was_shown(user):
    entry = await user.say("One", run("printf 1 > a; printf 1 > b"))
    user.write(b="mine")
    assert "b (changed since)" in (await slash.send(user.live, f"/rewind e{entry}")).message
    user.write(b="1")
    with pytest.raises(BatonError, match="since the preview"):
        await slash.send(user.live, f"/rewind e{entry} yes")
    await slash.send(user.live, f"/rewind e{entry}")
    await slash.send(user.live, f"/rewind e{entry} yes")
    assert not user.files


async def test_unsaved_text_that_is_overwritten_leaves_the_editor_and_is_one_undo_away(user, workspace):
    class Editor(Buffers):
        async def revert(self, path, text):
            reverted[path.name] = text

    reverted = {}
    user.write(a="0", b="0")
    await user.say("One", run("printf 1 > a; printf 1 > b"))
    user.write(b="saved")
    user.editor = Editor({workspace / "a": "typed", workspace / "b": "typed too"})
    await user.rewind(overwrite=True)
    assert (user.files, reverted) == ({"a": "0", "b": "0"}, {"a": "typed", "b": "typed too"})
    user.editor = NoEditor()
    await user.undo()
    assert user.files == {"a": "1", "a.unsaved": "typed", "b": "saved", "b.unsaved": "typed too"}


async def test_a_fork_keeps_its_rewind_and_its_output_until_it_is_deleted_too(user, baton_home):
    host, origin = user.live.host, user.live.id
    await user.say("One", run("printf 1 > a; seq 30000"))
    between = (await load(host, origin, "fork"))[0].id
    fork = (await load(host, between, "fork"))[0]
    await user.say("Two", run("printf private > b; seq 40000"))
    outputs = [Path(each.saved_output) for each in user.live.session.store.of_type(ToolResult)]
    await delete_session(host, between)
    await delete_session(host, origin)
    assert not outputs[1].exists()
    user.live = fork
    await user.rewind()
    assert user.files == {"b": "private"}
    await delete_session(host, fork.id)
    assert not [*baton_home.glob("artifacts/*"), *baton_home.glob("snapshots/*")]


async def test_snapshots_and_rewinds_of_format_2_still_work(user, workspace):
    store, session = Snapshots(workspace), user.live.session
    store.git.prepare()
    (store.git.folder / "info/private").write_text('["a"]')

    def take():
        store.git.run("add", "--all")
        commit = store.git.run("commit-tree", store.git.run("write-tree").strip(), given="{}").strip()
        store.git.run("update-ref", f"refs/sessions/{session.id}/{session.context.last_id}", commit)
        store.git.run("update-ref", "HEAD", commit)
        return commit

    async def change(work, files):
        await session.append(opening := Snapshot(commit=take()))
        work()
        await session.append(Snapshot(commit=take(), since=opening.commit, files=files))

    user.write(a="0")
    await session.append(first := UserMessage(text="One"))
    await change((workspace / "a").unlink, ["a"])
    await session.append(second := UserMessage(text="Two"))
    await change(lambda: user.write(b="2"), ["b"])
    await change((workspace / "b").unlink, [])
    await session.append(Rewind(first_id=second.id, prompt_id=second.id, files=True))
    await user.undo()
    assert (user.files, user.said) == ({"b": "2"}, ["One", "Two"])
    await user.rewind(first.id)
    assert user.files == {"a": "0"} and (workspace / "a").stat().st_mode & 0o777 == 0o600
