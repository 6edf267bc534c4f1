import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.agent.ports import Answer
from baton_ls.agent.tools.edit import Edit
from baton_ls.agent.tools.files import File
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


async def test_escapes_in_a_file_are_spelled_out(rig):
    rig.file("a", "\x1b[2Jx\u202e")
    assert (await rig.call("read", path="a")).text == r"\x1b[2Jx\u202e"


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
    edit = Edit(path="a", old="X", new="YY", all=True)
    text, _ = edit._apply(File(None, f"{before}X{after}X"), unseen=False)
    assert text == f"{before}YY{after}YY"


async def test_writing_over_a_file_keeps_its_line_ends(rig):
    path = rig.file("a", "\ufeffold\r\n")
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
    await rig.calls(("read", {"path": "a"}), *(("write", {"path": "a", "content": text}) for text in "23"))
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
