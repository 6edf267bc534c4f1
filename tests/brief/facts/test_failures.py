import pytest

from baton_ls.brief.facts.diagnostics import diagnostic_lines
from baton_ls.session.entries import NOT_LOGGED, Action, JobEnded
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


def test_an_assertion_that_prints_a_whole_page_is_still_quoted():
    story = Story().run("pytest", "E   assert 'Total' in '" + "<p>row</p> " * 900, 1)
    assert "assert 'Total' in '<p>row" in story.under("blocked") and len(story.text) < 2000


def test_errors_that_passing_tests_log_are_no_failure():
    logged = "ValueError: bad row\n" + "." * 400
    assert not Story().run("pytest | tail", f"{logged}\n12 passed in 1s").under("blocked")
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
    assert not story.run(passed, "3 passed").under("blocked")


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


def test_errors_that_were_only_looked_at_are_not_open():
    assert "failed" not in Story().run("cat ci.log", ERROR).run("grep x a.py", code=1).under("context")


def test_a_script_that_prints_the_failed_tool_clears_it():
    story = Story().run("npx tsgo --noEmit", "a.ts(1,1): error TS2304: no name", 1)
    assert not story.run("npm run check", "> biome check . && tsgo --noEmit\n").under("blocked")


def test_a_failure_in_no_known_shape_gives_both_ends_of_its_output():
    output = "".join(f"step {n}\n" for n in range(40))
    blocked = Story().run("make build", output, 2).under("blocked")
    assert "step 0\n" in blocked and "step 39\n" in blocked and "step 20" not in blocked


@pytest.mark.parametrize("outcome", ["stopped", "refused", "not_run"])
def test_a_run_that_did_not_end_neither_fails_nor_clears(outcome):
    assert not Story().call("bash", {"command": "pytest"}, "Error: ^C", outcome=outcome).under("blocked")
    story = Story().run("pytest", ERROR, 1).call("bash", {"command": "pytest"}, "3 passed", outcome=outcome)
    assert ERROR in story.under("blocked")


def test_a_chain_stays_open_until_the_check_that_failed_has_run_again():
    typing = "a.py:3: error: Incompatible return value"
    story = Story().run("mypy . && pytest", typing, 1).run("pytest", "3 passed")
    assert typing in story.under("blocked") and "`mypy` has not been run again" in story.under("blocked")
    assert not story.run("mypy .", "Success").under("blocked")


@pytest.mark.parametrize("command", ["pytest | tail -3", "pytest; echo done", "pytest || true"])
def test_without_its_exit_status_a_check_is_shown_as_what_was_seen(command):
    assert f"`{command}` printed `3 passed in 1s`" in Story().run(command, "3 passed in 1s").under("context")
    assert "passed" not in Story().run(command, "collecting").under("context")
    assert f"`{command}` printed errors" in Story().run(command, ERROR).under("blocked")


def test_a_check_has_passed_when_its_status_says_so():
    story = Story().run("ruff check . && pytest -q", "3 passed in 1s")
    assert "`ruff check . && pytest -q` passed: `3 passed in 1s` (e2)" in story.under("context")
    assert "before later edits" in story.edit("a.py").under("context")


def test_a_run_whose_outcome_was_not_logged_has_not_passed():
    assert "passed" not in Story().call("bash", {"command": "pytest"}, "", outcome="unknown").text


def test_edits_after_a_failure_ask_for_a_rerun():
    assert Story().run("pytest", ERROR, 1).edit("a.py").under("next") == "Rerun `pytest`."


def test_a_failure_that_the_user_has_moved_on_from_is_history_with_its_age():
    story = Story().run("pytest", ERROR, 1)
    for request in ("One", "Two", "Three"):
        story.user(request).says("Done.")
    assert not story.under("blocked") and "(e2, 3 requests ago, exit 1)" in story.under("context")


def in_background():
    receipt = {"outcome": "running", "job": "b1", "output_file": "/tmp/b1.output"}
    return Story().user("Test it").call("bash", {"command": "pytest"}, "Started.", **receipt)


def test_work_in_the_background_is_listed_until_its_result_is_collected():
    story = in_background()
    assert "`pytest`, id `b1`, output in `/tmp/b1.output`" in story.under("in_progress")
    story.call("poll", {}, ERROR, action=Action("poll"), job="b1", outcome="failed", exit_code=1)
    assert ERROR in story.under("blocked") and "b1" not in story.text


def test_work_in_the_background_ends_when_the_harness_says_so():
    story = in_background().add(JobEnded(job="b1", outcome="failed", exit_code=1))
    assert "`pytest` failed (e4, exit 1). Its output is in `/tmp/b1.output`" in story.under("blocked")
    story = in_background().add(JobEnded(job=""))
    assert "b1" not in story.text and "passed" not in story.text


def test_a_result_that_was_not_logged_is_not_quoted_as_output():
    story = Story().user("Test it.").call("bash", {"command": "pytest"}, NOT_LOGGED, outcome="unknown")
    assert "ran `pytest`" in story.text
    assert "not logged" not in story.text


def test_an_empty_suite_at_the_end_does_not_stand_for_the_run():
    output = (
        "test result: ok. 2 passed; 0 failed\n\n   Doc-tests cart\n\ntest result: ok. 0 passed; 0 failed\n"
    )
    assert "2 passed" in Story().user("Test it.").run("cargo test", output).says("Done.").under("context")


def test_a_git_command_that_failed_is_in_the_way_only_until_the_next_request():
    story = Story().user("Pull.").run("git pull", "fatal: Not possible to fast-forward, aborting.", 128)
    assert "`git pull` failed" in story.under("blocked")
    story.says("It failed.").user("Open a pull request instead.")
    assert not story.under("blocked")
    assert "`git pull` failed" in story.under("context")


@pytest.mark.parametrize("command", ["npm run ship", "./deploy.sh prod", "python -c 'go()'", "cp a /etc/a"])
def test_any_command_that_has_just_failed_is_open_until_it_works(command):
    story = Story().user("Go.").run(command, "error: no room", 2).run("cat a").run("git diff").edit("a")
    assert "error: no room" in story.under("blocked")
    assert "error: no room" in story.run(f"{command} | tail", "error: no room").under("blocked")
    assert not story.run(command).under("blocked")


def test_an_unknown_failure_is_left_behind_as_other_commands_work_and_a_broken_test_is_not():
    story = Story().user("Go.").run("pytest", ERROR, 1).run("gh auth status", "Not logged in", 1)
    assert "Not logged in" in story.run("gh pr view").run("curl a").under("blocked")
    blocked = story.run("curl b").under("blocked")
    assert ERROR in blocked and "Not logged in" not in blocked


def test_an_unknown_failure_is_in_the_way_only_until_the_next_request():
    story = Story().user("Go.").run("./ship", "error: no room", 1).says("It failed.").user("Then tidy up.")
    assert not story.under("blocked") and "no room" in story.under("context")


def test_failed_attempts_do_not_push_out_a_broken_test():
    story = Story().user("Go.").run("pytest", ERROR, 1)
    for n in range(6):
        story.run(f"./try{n}", f"error: no {n}", 1)
    assert ERROR in story.under("blocked") and "no 5" in story.under("blocked")


@pytest.mark.parametrize(
    ("missing", "found"),
    [
        ("python tidy.py", "python3 tidy.py"),
        ("python tidy.py && pytest", "python3 tidy.py && pytest"),
        ("pytest", "python3 run_tests.py"),
        ("rustup show", "cargo metadata"),
    ],
)
def test_a_missing_program_that_was_replaced_at_once_is_no_blocker(missing, found):
    story = Story().user("Go.").run(missing, "bash: it: command not found", 127)
    assert story.under("blocked") and not story.run(found, "done").under("blocked")


def test_errors_that_an_unknown_program_only_showed_are_not_open():
    assert not Story().run("gh run view --log", ERROR).run("docker logs web | tail", ERROR).under("blocked")


def test_an_unknown_part_of_a_chain_is_not_cleared_by_the_rest_but_its_setup_is():
    error = "a.py:3:5: undefined name 'total'"
    assert error in Story().run("pyflakes . && pytest", error, 1).run("pytest").under("blocked")
    assert not Story().run("npm ci && npm run build", error, 1).run("npm run build").under("blocked")


def test_a_command_that_is_not_parsed_can_fail_too():
    def powershell(story, output, outcome):
        action = Action("shell", text="./Ship.ps1", posix=False)
        return story.call("powershell", {}, output, action=action, outcome=outcome)

    story = powershell(Story(), "No such remote", "failed")
    assert "No such remote" in story.under("blocked") and not powershell(story, "", "ok").under("blocked")


def test_a_process_is_judged_by_all_of_its_output_and_dated_by_its_start():
    def poll(story, output, outcome):
        return story.call("poll", {}, output, action=Action("poll"), job="7", outcome=outcome)

    story = Story().user("Go.").call("bash", {"command": "pytest"}, ERROR, outcome="running", job="7")
    poll(poll(story.edit("a.py"), "E   KeyError: 'total'", "running"), "1 failed", "failed")
    assert all(each in story.under("blocked") for each in (ERROR, "KeyError", "since later edits"))


@pytest.mark.parametrize(
    ("command", "output", "result"),
    [
        ("./all.sh", "", {"outcome": "unknown"}),
        ("./all.sh", "", {"outcome": "running", "job": "7"}),
        ("./all.sh", None, {}),
        ("./all.sh", "12 passed in 1s", {}),
        ("pytest | head -1", "collected 3 items", {}),
    ],
)
def test_nothing_is_said_not_to_have_run_again_when_it_may_have(command, output, result):
    story = Story().user("Go.").run("pytest", ERROR, 1).edit("a.py")
    assert "not been run again" in story.under("blocked")
    blocked = story.call("bash", {"command": command}, output, **result).under("blocked")
    assert "before later edits" in blocked and "run again" not in blocked


@pytest.mark.parametrize(
    ("output", "told"),
    [
        ("$ eslint .\n", "printed nothing"),
        ("# pass 12\n# duration_ms 633.5\n", "printed `# pass 12`"),
        ("Use --help for options.\n", "ran, with no exit status on record"),
    ],
)
def test_a_last_line_that_says_nothing_is_left_out(output, told):
    assert f"`npm run lint | tail` {told} (e2)" in Story().run("npm run lint | tail", output).under("context")


def test_two_commands_on_two_lines_do_not_read_as_one():
    assert "`make clean ⏎ pytest -q` failed" in Story().run("make clean\npytest \\\n  -q", ERROR, 1).text


@pytest.mark.parametrize(("folder", "shown"), [("/srv/other", "`cd /srv/other && pytest`"), ("", "`pytest`")])
def test_a_check_that_a_tool_ran_elsewhere_says_where(folder, shown):
    story = Story().user("Test both")
    story.call("shell", {}, "17 passed", action=Action("shell", text="pytest", folder=folder)).says("Done.")
    assert f"{shown} passed" in story.under("context")
