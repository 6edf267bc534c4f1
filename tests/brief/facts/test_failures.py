import pytest

from baton_ls.brief.facts.diagnostics import diagnostic_lines
from baton_ls.session.entries import Note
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


# The lines to keep start with a plus.
OUTPUTS = {
    "rustc": """
+error[E0308]: mismatched types
+ --> src/cart.rs:1:25
   |
+error: aborting due to 1 previous error""",
    "cargo test": """
+thread 'adds' panicked at src/cart.rs:2:12:
+assertion `left == right` failed
+  left: 2
+ right: 3
 stack backtrace:
              at /rustc/5980/library/std/src/panicking.rs:689:5""",
    "jest": """
+  ● totals › adds tax
     expect(received).toBe(expected)
+    Expected: 12
+    Received: 10
     >  9 |     expect(total(10)).toBe(12);
       at run (node_modules/jest-circus/build/run.js:9:1)
+      at Object.<anonymous> (src/sum.test.ts:9:23)
       at main (src/main.ts:2:1)
+Tests:       1 failed, 3 passed, 4 total""",
    "java": """
+Exception in thread "main" java.lang.RuntimeException: start failed
+\tat shop.Main.main(Main.java:8)
+Caused by: java.lang.IllegalStateException: pool closed
 \tat java.base/java.util.Optional.orElseThrow(Optional.java:403)
+\tat shop.Pool.take(Pool.java:31)""",
    "python": """
 Traceback (most recent call last):
   File "main.py", line 9, in <module>
+  File "shop/load.py", line 3, in load
     return json.loads(text)
   File "/usr/lib/python3.11/json/decoder.py", line 353, in raw_decode
     obj, end = self.scan_once(s, idx)
+json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)""",
    "go test": """
+--- FAIL: TestSum (0.00s)
+    sum_test.go:12: Sum(1, 2) = 4, want 3
 FAIL""",
    "ruff": """
+F401 [*] `os` imported but unused
+ --> shop/load.py:1:8
 1 | import os
+Found 1 error.""",
    "ld": """
 /usr/bin/ld: main.o: in function `main':
+main.c:(.text+0x5): undefined reference to `total'
+collect2: error: ld returned 1 exit status""",
    "cmake": """
 -- Detecting C compile features - done
+CMake Error at CMakeLists.txt:3 (find_package):
+  Could not find a package configuration file provided by "LLVM"
 -- Configuring incomplete""",
    "eslint with warnings only": """
   3:7  warning  'error' is never used  no-unused-vars
 ✖ 1 problem (0 errors, 1 warning)""",
}


@pytest.mark.parametrize("tool", OUTPUTS)
def test_a_fault_comes_with_its_values_and_its_place_in_the_project(tool):
    lines = OUTPUTS[tool].split("\n")
    picked = diagnostic_lines("\n".join(line[1:] for line in lines))
    assert sorted(picked) == sorted(line[1:].strip() for line in lines if line.startswith("+"))


def test_a_fault_is_found_behind_a_progress_bar():
    assert diagnostic_lines("Rebasing (3/9)\rerror: could not apply fb89") == ["error: could not apply fb89"]


def test_the_first_fault_is_told_in_full_and_the_failed_tests_are_named():
    faults = "".join(
        f"E   assert {n} == 0\nE    +  where {n} = f()\n\ntest_a.py:{n}: Error\n" for n in range(40)
    )
    names = "".join(f"FAILED test_a.py::test_{n}\n" for n in range(40))
    story = Story().run("pytest", f"{faults}{names}40 failed in 1s", 1)
    for line in ("where 0 = f()", "test_a.py:0: Error", "FAILED test_a.py::test_1\n", "40 failed in 1s"):
        assert line in story.under("blocked")
    assert story.under("next").startswith("Fix `test_a.py::test_0`")


def test_an_assertion_that_prints_a_whole_page_is_still_quoted():
    story = Story().run("pytest", "E   assert 'Total' in '" + "<p>row</p> " * 900, 1)
    assert "assert 'Total' in '<p>row" in story.under("blocked") and len(story.text) < 1500


def test_output_in_no_known_shape_gives_the_lines_that_sound_like_trouble():
    steps = "".join(f"step {n}\n" for n in range(20))
    assert (
        "bucket: access denied" in Story().run("./deploy", f"{steps}bucket: access denied\n{steps}", 1).text
    )


def test_errors_that_passing_tests_log_are_no_failure():
    logged = "ValueError: bad row\n" + "." * 400
    assert "ValueError" not in Story().run("pytest | tail", f"{logged}\n12 passed in 1s").text
    assert "ValueError" in Story().run("pytest | tail", f"{logged}\n1 failed, 12 passed in 1s").text


def test_a_dry_run_clears_nothing():
    assert ERROR in Story().run("make test", ERROR, 2).run("make -n test", "pytest").under("blocked")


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
        ("./gradlew test", "./gradlew clean test"),
        ("mvn test", "./mvnw -q clean verify"),
        ("cargo build", "cargo test"),
        ("pytest", "bash -lc 'pytest -q'"),
        ("pytest", "pytest > out.txt 2>&1; tail -3 out.txt"),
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


@pytest.mark.parametrize(
    ("failed", "other"),
    [
        ("pytest", "pytest --collect-only"),
        ("pytest", "pytest --deselect tests/test_a.py::test_sum"),
        ("pytest", "pytest --ignore=tests/test_a.py"),
        ("pytest", "pytest > out.txt 2>&1; echo done"),
        ("pytest", "pytest | head -3"),
        ("pytest", "pytest &"),
        ("cargo test", "cargo test other"),
        ("mvn test", "mvn test -Dtest=Other"),
        ("mvn test", "mvn install -DskipTests"),
        ("python manage.py test", "python manage.py migrate"),
    ],
)
def test_a_run_that_does_not_show_the_test_passing_clears_nothing(failed, other):
    assert ERROR in Story().run(failed, ERROR, 1).run(other, "collected 3 items").under("blocked")


def test_a_pipe_does_not_hide_a_failure():
    assert ERROR in Story().run("pytest | tail -5", ERROR).under("blocked")


@pytest.mark.parametrize("words", ["Command aborted", "User aborted the command", "aborted by user after 2s"])
def test_an_interrupted_run_settles_nothing(words):
    assert ERROR in Story().run("pytest", ERROR, 1).run("pytest", words).under("blocked")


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


def test_a_background_run_counts_when_a_notice_tells_its_end():
    story = (
        Story()
        .user("Test it")
        .call("Bash", {"command": "pytest"}, "Command running in background with ID: b1")
    )
    story.add(
        Note(
            text="<task-notification>\n<task-id>b1</task-id>\n<output-file>/tmp/b1.output</output-file>\n"
            '<summary>Background command "pytest" failed with exit code 1</summary>'
        )
    )
    assert "`pytest` failed (exit 1)" in story.under("blocked") and "/tmp/b1.output" in story.text
    assert "left running" not in story.text


def test_a_run_whose_outcome_was_not_logged_has_not_passed():
    assert "passed" not in Story().call("bash", {"command": "pytest"}, "[output not logged]").text
