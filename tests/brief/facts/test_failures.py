import pytest

from baton_ls.brief.facts.diagnostics import diagnostic_lines
from tests.support.story import Story

ERROR = "FAILED tests/test_a.py::test_sum - assert 1 == 2"


@pytest.mark.parametrize(
    "line",
    [
        ERROR,
        "E       ValueError: no such row",
        "ModuleNotFoundError: No module named 'shop'",
        "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "a.c:10:5: error: expected ';'",
        "error[E0382]: borrow of moved value: `rows`",
        "--- FAIL: TestSum (0.00s)",
        "** (CompileError) lib/a.ex:4: undefined function b/0",
        "bash: pnpm: command not found",
        "CONFLICT (content): Merge conflict in a.py",
        "=== 2 failed, 40 passed in 1.2s ===",
    ],
)
def test_the_line_that_names_a_fault_is_picked_from_noise(line):
    noise = "compiling error_page.py\n    raise ValueError(x)\n12 tests, 0 failures\n" * 2000
    assert diagnostic_lines(f"{noise}\x1b[31m{line}\x1b[0m\r\n{noise[:500]}") == [line]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("pytest -x", "pytest -q --no-header"),
        ("pytest tests/test_a.py", "uv run python -m pytest"),
        ("pytest", "pytest /no/such/project/tests/test_a.py -v"),
        ("pytest tests/test_a.py::test_sum", "cd /no/such/project && pytest tests 2>&1 | tail -5"),
        ("npx vitest run", "npm test"),
        ("ruff check . && pytest", "pytest"),
        ("git push", "git push -u origin topic"),
    ],
)
def test_a_failure_is_cleared_by_a_run_in_another_spelling(failed, passed):
    story = Story().run(failed, ERROR, 1)
    assert ERROR in story.under("blocked")
    assert ERROR not in story.run(passed, "3 passed").text


@pytest.mark.parametrize(
    "other",
    [
        "pytest tests/test_b.py",
        "pytest -k other",
        "pytest tests/test_a.py::test_b",
        "cd web && pytest",
        "ruff check",
    ],
)
def test_a_run_that_leaves_out_what_failed_clears_nothing(other):
    assert ERROR in Story().run("pytest", ERROR, 1).run(other, "3 passed").under("blocked")


def test_a_pipe_does_not_hide_a_failure():
    assert ERROR in Story().run("pytest | tail -5", ERROR).under("blocked")


def test_an_interrupted_run_settles_nothing():
    assert ERROR in Story().run("pytest", ERROR, 1).run("pytest", "Command aborted", 1).under("blocked")


def test_errors_that_were_only_looked_at_are_not_open():
    assert "failed" not in Story().run("cat ci.log", ERROR).run("grep x a.py", code=1).under("context")


def test_the_newest_failure_is_quoted_whatever_it_looks_like():
    assert "quota used up" in Story().run("./deploy", "quota used up", 3).under("context")


def test_a_background_run_counts_when_its_result_is_collected():
    story = Story().call("Bash", {"command": "pytest"}, "Command running in background with ID: b1")
    assert "passed" not in story.text
    story.call("TaskOutput", {"task_id": "b1"}, f"<exit_code>1</exit_code>\n{ERROR}")
    assert ERROR in story.under("blocked")


def test_edits_after_a_failure_ask_for_a_rerun():
    assert Story().run("pytest", ERROR, 1).edit("a.py").under("next").startswith("Rerun `pytest`")


def test_a_script_that_prints_the_failed_tool_clears_it():
    story = Story().run("npx tsgo --noEmit", "a.ts(1,1): error TS2304: no name", 1)
    assert "TS2304" not in story.run("npm run check", "> biome check . && tsgo --noEmit\n").text
