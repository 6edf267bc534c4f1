import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.agent.ports import Answer, Diff
from baton_ls.agent.textfiles import TextFile, unified
from baton_ls.agent.tools.edit import EditFile
from baton_ls.agent.visible import restored, visible
from baton_ls.session.stored import Session
from tests.agent.rig import Buffers


async def test_a_file_reads_the_same_however_it_was_saved(rig):
    rig.file("a", "é\nb\n")
    rig.file("b", "\ufeffé\r\nb\r\n")
    results = await rig.calls(("read", {"path": "a"}), ("read", {"path": "b"}))
    assert [result.text for result in results] == ["é\nb\n"] * 2 and not rig.questions


async def test_a_range_of_lines_says_how_to_go_on(rig):
    rig.file("a", "1\n2\n3\n4")
    results = await rig.calls(*(("read", {"path": "a", "offset": n, "limit": 2}) for n in (2, 4, 5)))
    assert [result.text for result in results] == [
        "2\n3\n[Lines 2-3 of 4. Continue with offset 4.]",
        "4",
        "a has only 4 lines",
    ]


async def test_following_the_pages_gives_the_whole_file_long_lines_included(rig, provider):
    provider.window = 8000
    text = "short line\n" * 400 + "".join(f"w{n} " for n in range(1200)) + "\n" + "漢字😀\n" * 300
    rig.file("a", text)
    where, seen = {}, ""
    while True:
        result = await rig.call("read", path="a", **where)
        assert result.tokens < provider.window // 8 + 20
        onward = re.search(r"(\n\[Line |\[Lines ).* offset (\d+)(?:, column (\d+))?\.\]$", result.text)
        seen += result.text[: onward.start()] if onward else result.text
        if not onward:
            break
        where = {"offset": onward[2], "column": onward[3]}
        await rig.compact()
    assert seen == text


async def test_what_is_no_text_file_is_refused_in_a_line(rig):
    rig.file("image", b"\x89PNG\0\0")
    os.mkfifo(rig.workspace / "pipe")
    (rig.workspace / "loop").symlink_to("loop")
    reasons = {
        "image": "binary",
        "pipe": "regular",
        ".": "folder",
        "gone": "no file",
        "loop": "loop",
        "a\0": "hidden",
    }
    results = await rig.calls(*(("read", {"path": path}) for path in reasons))
    for result, reason in zip(results, reasons.values(), strict=True):
        assert result.is_error and reason in result.text


async def test_hidden_characters_are_spelled_out_and_survive_being_written_back(rig):
    text = "\x1b[2J \\x1b \f\nlone\rcr\r\r\nlf ⟦U+001B⟧ \u202e\n"
    path = rig.file("a", text)
    shown = (await rig.call("read", path="a")).text
    assert shown.startswith(r"⟦U+001B⟧[2J \x1b ⟦U+000C⟧") and shown.replace("\n", "").isprintable()
    await rig.call("write", path="a", content=shown + "more\n")
    edited = await rig.call("edit", path="a", old="⟦U+000C⟧", new=r"\x0c")
    assert path.read_bytes().decode() == text.replace("\f", r"\x0c") + "more\n"
    assert "⟦U+000C⟧\n+" in edited.diff and rig.questions[1].diff.old != rig.questions[1].diff.new


@given(st.lists(st.sampled_from(["⟦", "U+", "001B", "27E6", "⟧", "\x1b", "\U000e0001", "a"])).map("".join))
def test_spelling_out_can_be_reversed(text):
    assert restored(visible(text)) == text


@given(*[st.lists(st.sampled_from(["a\n", "b\n", "c\n" * 9]), max_size=12).map("".join)] * 2)
def test_the_diff_of_an_edit_leads_from_the_old_text_to_the_new(old, new):
    lines, result, done = old.splitlines(keepends=True), "", 0
    for line in unified(Diff(Path("a"), old, new)).splitlines(keepends=True)[2:]:
        if hunk := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(hunk[1]) - (hunk[2] != "0")
            result, done = result + "".join(lines[done:start]), start
        else:
            assert line[0] == "+" or lines[done] == line[1:]
            result, done = result + (line[1:] if line[0] != "-" else ""), done + (line[0] != "+")
    assert result + "".join(lines[done:]) == new


async def test_an_edit_keeps_line_ends_bom_mode_and_links(rig):
    path = rig.file("a.sh", "\ufeffone\r\ntwo\r\nlf\nend")
    path.chmod(0o750)
    (rig.workspace / "link").symlink_to("a.sh")
    await rig.call("edit", path="link", old="one\ntwo", new="1\n2\n3")
    assert path.read_bytes() == "\ufeff1\r\n2\r\n3\r\nlf\nend".encode()
    assert path.stat().st_mode & 0o777 == 0o750 and (rig.workspace / "link").is_symlink()
    assert sorted(each.name for each in rig.workspace.iterdir()) == ["a.sh", "link"]
    assert rig.questions[0].diff.new == "1\n2\n3\nlf\nend"


@given(*[st.lists(st.sampled_from(["a", "é", "\n", "\r\n"])).map("".join)] * 2)
def test_an_edit_changes_nothing_outside_its_match(before, after):
    edit = EditFile(path="a", old="X", new="YY", all=True)
    text, _ = edit._apply(TextFile(None, f"{before}X{after}X"), "")
    assert text == f"{before}YY{after}YY"


async def test_a_change_of_line_ends_shows_in_the_question(rig):
    rig.file("a", "x\n")
    await rig.call("read", path="a")
    await rig.call("write", path="a", content="x\r\n")
    assert rig.questions[0].diff.new == "x⟦U+000D⟧\n"


async def test_writing_over_a_file_keeps_its_line_ends(rig):
    path = rig.file("a", "\ufeffold\r\n")
    await rig.call("read", path="a")
    await rig.calls(*(("write", {"path": name, "content": "1\n2\n"}) for name in ("a", "new/deep/b")))
    assert path.read_bytes() == "\ufeff1\r\n2\r\n".encode()
    assert (rig.workspace / "new/deep/b").read_bytes() == b"1\n2\n"


@pytest.mark.parametrize(
    ("content", "old", "reason"),
    [
        (b"x = 1\nx = 1\n", "x = 1", "lines 1 and 2"),
        (b"aaa", "aa", "more than once"),
        (b"if a:\n\tb()\n", "if a:\n    b()", "From line 1 the file has:\nif a:\n\tb()"),
        (b"caf\xe9 x", "x", "not UTF-8"),
        ("x".encode("utf-16"), "x", "not UTF-8"),
    ],
)
async def test_a_doubtful_edit_changes_nothing_and_asks_nothing(rig, content, old, reason):
    path = rig.file("a", content)
    result = await rig.call("edit", path="a", old=old, new="é")
    assert result.is_error and reason in result.text
    assert path.read_bytes() == content and not rig.questions


async def test_a_read_only_file_is_left_alone(rig):
    rig.file("a", "x").chmod(0o444)
    assert "read-only" in (await rig.call("edit", path="a", old="x", new="y")).text


@pytest.mark.parametrize("existed", [True, False])
async def test_a_change_made_while_the_question_was_open_is_not_overwritten(rig, existed):
    if existed:
        rig.file("a", "one")
        await rig.call("read", path="a")
    rig.answer = lambda _: rig.file("a", "mine") and Answer("once")
    result = await rig.call("write", path="a", content="theirs")
    assert result.is_error and (rig.workspace / "a").read_text() == "mine"


async def test_a_write_does_not_undo_what_the_user_did_since_the_read(rig):
    path = rig.file("a", "one\n")
    await rig.call("read", path="a")
    path.write_text("one\nmine\n")
    await rig.call("edit", path="a", old="one", new="1")
    assert (await rig.call("write", path="a", content="2\n")).is_error
    assert path.read_text() == "1\nmine\n"
    await rig.call("read", path="a")
    await rig.calls(*(("write", {"path": "a", "content": text}) for text in "23"))
    assert path.read_text() == "3"


async def test_an_open_file_is_read_and_changed_in_its_buffer(rig, tmp_path):
    path = rig.file("a", "saved")
    rig.workspace = tmp_path / "alias"
    rig.workspace.symlink_to(path.parent)
    rig.editor = Buffers({rig.workspace / "a": "unsaved"}, saves=False)
    read, edited = await rig.calls(
        ("read", {"path": "a"}), ("edit", {"path": "a", "old": "un", "new": "not "})
    )
    assert read.text == "unsaved" and "has not saved" in edited.text
    assert rig.editor.texts == {rig.workspace / "a": "not saved"} and path.read_text() == "saved"


async def test_a_write_needs_all_of_the_file_to_have_been_read_before_it_was_composed(rig):
    path = rig.file("a", "1\n2\n3\n")
    write = ("write", {"path": "a", "content": "new"})
    _, blind = await rig.calls(("read", {"path": "a", "limit": 2}), write)
    (partly,) = await rig.calls(write)
    assert "has not been read," in blind.text and "from line 3 on" in partly.text
    assert path.read_text() == "1\n2\n3\n" and not rig.questions
    await rig.call("read", path="a", offset=3)
    (written,) = await rig.calls(write)
    assert path.read_text() == "new" and written.diff == "--- a\n+++ a\n@@ -1,3 +1,1 @@\n-1\n-2\n-3\n+new\n"


@pytest.mark.parametrize("changed", [True, False])
async def test_what_was_read_is_known_after_a_restart(rig, changed):
    path = rig.file("a", "one\n")
    await rig.call("read", path="a")
    rig.session.close()
    path.write_text("mine\n" if changed else "one\n")
    rig.session = Session(rig.session.id)
    await rig.call("write", path="a", content="theirs\n")
    assert path.read_text() == ("mine\n" if changed else "theirs\n")


async def test_a_write_does_not_wipe_text_that_is_not_saved_yet(rig):
    path = rig.file("a", "saved")
    await rig.call("read", path="a")
    rig.editor = Buffers({path: "saved, and more"})
    assert "has changed" in (await rig.call("write", path="a", content="x")).text
    assert rig.editor.texts[path] == "saved, and more"


APPENDING = """
import asyncio, contextlib, pathlib
from baton_ls.agent.ports import NoEditor
from baton_ls.agent.textfiles import BatonError, TextFiles

async def main():
    files = TextFiles(pathlib.Path.cwd(), NoEditor())
    input()
    for _ in range(150):
        with contextlib.suppress(BatonError):
            file = await files.load(files.root / "a")
            await files.save(file, file.text + "x")
            print("x", end="")

asyncio.run(main())
"""


def test_every_edit_that_two_processes_report_is_on_disk(workspace):
    (workspace / "a").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", APPENDING], cwd=workspace, **pipes) for _ in range(3)]
    for writer in writers:
        print(file=writer.stdin, flush=True)
    reported = "".join(writer.communicate()[0] for writer in writers)
    assert reported and (workspace / "a").read_text() == reported
