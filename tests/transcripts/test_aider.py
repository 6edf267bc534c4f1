import pytest

from baton_ls.transcripts import read_transcript
from tests.support.logs import calls_of
from tests.transcripts.outline import outline

LAUNCH = "# aider chat started at 2026-03-01 10:00:00\n\n> Aider v0.86.1  \n\n"


def edit(path, old):
    return f"{path}\n```python\n<<<<<<< SEARCH\n{old}\n=======\nnew\n>>>>>>> REPLACE\n```\n"


def own(*lines):
    return "\n" + "".join(f"> {line}  \n" for line in lines) + "\n"


def read(folder, *pieces, change=str):
    path = folder / ".aider.chat.history.md"
    path.write_bytes(change(LAUNCH + "".join(pieces)).encode())
    return read_transcript(path)


@pytest.mark.parametrize(
    "change",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("  \n", "\n")],
)
def test_edits_commits_and_lint_runs_become_calls(tmp_path, change):
    transcript = read(
        tmp_path,
        "#### Fix the cart  \n#### and be brief  \n\nHere:\n\n" + edit("cart.py", "old"),
        own("Applied edit to cart.py", "Commit abc1234 Fix", "## Running: flake8 cart.py", "", "F821 name"),
        edit("cart.py", "name") + own("Applied edit to cart.py"),
        change=change,
    )
    assert outline(transcript.records) == [
        "user: Fix the cart\nand be brief",
        "assistant: edit()",
        "ok: Applied edit to cart.py",
        "assistant: bash()",
        "ok 0: [HEAD abc1234] Fix",
        "assistant: bash()",
        "failed: F821 name",
        "assistant: Here:",
        "assistant: edit()",
        "ok: Applied edit to cart.py",
        "assistant: bash()",
        "ok 0: ",
    ]
    assert calls_of(transcript)[0] == ("edit", {"path": "cart.py", "old": "old", "new": "new"})
    assert transcript.header.workspace == str(tmp_path)


def test_of_two_blocks_only_the_one_that_did_not_match_fails(tmp_path):
    complaint = own("# 1 SEARCH/REPLACE block failed to match!", "<<<<<<< SEARCH", "gone", "=======")
    records = read(tmp_path, "#### Fix  \n\n", edit("a.py", "here"), edit("b.py", "gone"), complaint).records
    assert [result.is_error for result in records[2:]] == [False, True]


def test_a_complaint_of_many_lines_is_not_the_models(tmp_path):
    complaint = (
        "\n> Tokens: 9 sent  \n> # 1 SEARCH/REPLACE block failed to match!\n\nSEARCH\ngone\n=======  \n\n"
    )
    records = read(tmp_path, "#### Fix  \n\n", edit("a.py", "gone"), complaint, "Sorry").records
    assert [line[:10] for line in outline(records)] == ["user: Fix", "assistant:", "failed: # ", "assistant:"]


def test_a_command_whose_output_was_not_logged_failed_if_aider_offered_to_fix_it(tmp_path):
    shared = own(
        "Add 0.1k tokens of command output to the chat? (Y)es/(N)o: y", "Added 3 lines of output to the chat."
    )
    run = "#### /run make  " + shared
    records = read(tmp_path, run, run, "#### What's wrong? Fix  \n").records
    assert outline(records)[1::2] == ["unknown: [output not logged]", "failed: [output not logged]"]


def test_an_undone_edit_no_longer_stands(tmp_path):
    records = read(
        tmp_path,
        "#### Fix  \n\n"
        + edit("a.py", "old")
        + own("Applied edit to a.py", "Commit abc1234 Fix", "## Running: lint", "E1"),
        "#### /undo  " + own("Removed: abc1234 Fix"),
    ).records
    assert outline(records)[1:] == [
        "assistant: edit()",
        "refused: [undone by the user]",
        "note: /undo\nRemoved: abc1234 Fix",
    ]


def test_commands_are_no_prompts_and_the_models_headings_are_its_own(tmp_path):
    records = read(
        tmp_path,
        "#### /add a.py  " + own("Added a.py"),
        "#### /ask why?  \n\n####  why?  \n\n#### Reason\n> quoted\n\n",
        "#### /test make  \n> first\nsecond  \n\nI see.\n",
    ).records
    assert outline(records) == [
        "user: why?",
        "assistant: #### Reason\n> quoted",
        "assistant: bash()",
        "failed: first\nsecond",
        "assistant: I see.",
    ]


def test_the_newest_launch_with_a_request_is_read(tmp_path):
    transcript = read(tmp_path, "#### Old  \n\n", LAUNCH, "#### New  \n\n", LAUNCH, "#### /exit  \n")
    assert outline(transcript.records) == ["user: New"]
    assert transcript.notices == ["The file holds 2 runs: read the newest"]
