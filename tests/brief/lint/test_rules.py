import re

import pytest
from hypothesis import given, settings

from baton_ls.brief.lint import files, lint
from tests.support.documents import CLEAN, make_files, markdown_soup

TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def project(workspace):
    make_files(workspace, "src/upload.py")
    return workspace


def adding(item, under, text=CLEAN):
    return text.replace(f"{under}\n", f"{under}\n{item}\n")


def offset(text, position):
    return [0, *(end.end() for end in re.finditer(r"\r\n|\r|\n", text))][position.line] + position.column


def found(text, workspace=None):
    """Each finding's code and the text that it marks."""
    return [
        (each.code, text[offset(text, each.range.start) : offset(text, each.range.end)])
        for each in lint(text, workspace)
    ]


def apply(text, fix):
    for edit in reversed(fix.edits):
        text = text[: offset(text, edit.range.start)] + edit.text + text[offset(text, edit.range.end) :]
    return text


def fixed(text, workspace=None, choice=0):
    return apply(text, lint(text, workspace)[0].fixes[choice])


def test_a_faultless_document_has_no_findings_in_either_layout(project):
    head, context, steps = re.split(r"(?=## Critical Context|## Next Steps)", CLEAN)
    summary = head.replace("### Pending", "### Blocked") + steps + context + "## Additional Notes\n- None"
    assert found(CLEAN, project) == found(summary, project) == []


@pytest.mark.parametrize(
    ("heading", "words", "code"),
    [
        ("## Goal\n- {}\n\n", "Make uploads survive a dropped connection.", "missing-goal"),
        ("\n## Next Steps\n1. {}\n", "Run the whole suite", "missing-next-steps"),
    ],
)
def test_goal_and_next_steps_must_be_there_and_say_something(heading, words, code):
    absent, empty = CLEAN.replace(heading.format(words), ""), CLEAN.replace(words, "")
    assert fixed(absent) == empty
    for text in (absent, empty):
        assert [(each.severity, each.code) for each in lint(text, None)] == [("error", code)]


def test_style_is_the_authors_own():
    text = CLEAN.replace("Key Decisions", "Thoughts") + "\n## Goal\n- I think we are nearly there"
    assert found(text) == []


@pytest.mark.parametrize(
    "item", ["Wrote the handoff document", "Handoff created", "Prepare a handoff for Monday"]
)
def test_the_handoff_is_not_work(item):
    text = adding(f"- [x] {item}", "### Done")
    assert [code for code, _ in found(text)] == ["handoff-as-work"]
    assert fixed(text) == CLEAN


def test_work_on_handoffs_is_work():
    assert found(adding("- [x] Wrote the handoff parser", "### Done")) == []
    about = adding("- Build the handoff command", "## Goal")
    assert found(adding("- [ ] Save the handoff to disk", "### Pending", about)) == []
    assert found(adding("- [x] Wrote this handoff", "### Done", about)) == [
        ("handoff-as-work", "Wrote this handoff")
    ]


def test_an_item_both_done_and_open_is_an_error_that_either_removal_mends():
    text = adding("- [ ] add retries to src/upload.py.", "### Pending")
    assert [(each.severity, each.code) for each in lint(text, None)] == [("error", "done-and-open")]
    assert fixed(text) == CLEAN
    assert fixed(text, choice=1) == text.replace("- [x] Added retries to `src/upload.py`\n", "")


def test_a_next_step_that_repeats_finished_work_is_only_a_warning():
    (finding,) = lint(adding("- [x] Run the whole suite", "### Done"), None)
    assert (finding.severity, finding.code) == ("warning", "done-and-open")


def test_an_empty_box_under_done_is_checked():
    assert fixed(CLEAN.replace("[x]", "[ ]")) == CLEAN


def test_a_secret_is_an_error_even_in_code_and_is_never_repeated():
    text = adding(f"- `TOKEN={TOKEN}`\n## {TOKEN}\n", "## Critical Context")
    findings = lint(text, None)
    assert [each.severity for each in findings if each.code == "secret"] == ["error", "error"]
    assert TOKEN not in repr(findings)
    assert "`TOKEN=[secret]`" in fixed(text)


def test_a_file_that_never_existed_and_one_wrongly_called_missing_are_both_flagged(project):
    text = adding(
        "- `src/ghost.py` has the retry loop, and `src/upload.py` is missing", "## Critical Context"
    )
    assert found(text, project) == [("path-not-found", "src/ghost.py"), ("path-exists", "src/upload.py")]
    doubted = adding("- See `ghost.py` _(unverified: `ghost.py` not found)_", "## Critical Context")
    assert found(doubted, project) == [("path-not-found", "ghost.py")]
    assert found(text, project / "elsewhere") == found(text, None) == []


@pytest.mark.parametrize(
    "item",
    [
        "See `upload.py` and `./src/upload.py`",
        "`tests/test_backoff.py` and `test_backoff.py` cover it",
        "Deleted `old/`. `old/a.py` had the loop",
        "See `/srv/other/a.py`, `~/a.py`, `../a.py` and `D:\\a.py`",
        f"See `{'x' * 290}/a.py` (deleted)",
    ],
)
def test_short_planned_deleted_and_outside_paths_are_not_flagged(project, item):
    assert found(adding(f"- {item}", "## Critical Context"), project) == []


def test_a_path_in_the_wrong_folder_is_corrected_and_keeps_its_line(project):
    assert fixed(CLEAN.replace("src/upload.py:12", "lib/upload.py:12"), project) == CLEAN


def test_a_plan_to_write_a_file_does_not_excuse_finished_work_in_it(project):
    text = adding("- [x] Fixed `tests/test_backoff.py`", "### Done")
    assert found(text, project) == [("path-not-found", "tests/test_backoff.py")]


def test_a_plan_that_names_a_folder_does_not_excuse_all_that_is_in_it(project):
    text = adding(
        "- See `src/ghost.py`", "## Critical Context", adding("- [ ] Add more to `src/`", "### Pending")
    )
    assert found(text, project) == [("path-not-found", "src/ghost.py")]


def test_a_workspace_too_large_to_list_accuses_no_path(project, monkeypatch):
    monkeypatch.setattr(files, "MAX_ENTRIES", 1)
    assert found(adding("- See `ghost.py`", "## Critical Context"), project) == []


@settings(max_examples=300)
@given(markdown_soup)
def test_any_text_gives_findings_and_fixes_that_lie_inside_it(project, text):
    lines = re.split(r"\r\n|\r|\n", text)
    findings = lint(text, project)
    edits = [edit for each in findings for fix in each.fixes for edit in fix.edits]
    for start, end in (each.range for each in findings + edits):
        assert (0, 0) <= start <= end
        assert start.column <= len(lines[start.line]) and end.column <= len(lines[end.line])
