import pytest

from baton_ls.brief.repo import RepoState
from baton_ls.session.entries import Action, Moved
from tests.support.story import Story

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x\n+y\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Edit", {"file_path": "/no/such/project/src/a.py", "old_string": "x", "new_string": "y"}),
        ("write", {"filePath": "./src/a.py", "content": "y"}),
        ("MultiEdit", {"file_path": "src/a.py", "edits": [{"old_string": "x", "new_string": "y"}, 7]}),
        ("str_replace_editor", {"command": "create", "path": "src/a.py", "file_text": "y"}),
        ("apply_patch", {"input": PATCH}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}),
        ("exec_command", {"cmd": "sed -i '' 's/x.y/z/' a.py", "workdir": "/no/such/project/src"}),
        ("bash", {"command": "cd src && cat > a.py <<EOF\nrm b.py\nEOF"}),
        ("bash", {"command": "python -c \"open('src/a.py', 'w').write('y')\" 2>/dev/null"}),
    ],
)
def test_every_agents_way_to_change_a_file_is_seen(name, arguments):
    assert Story().call(name, arguments).facts.changed_files() == ["src/a.py"]


def test_a_change_that_failed_or_was_refused_changes_nothing():
    story = Story().call("edit", {"path": "a.py"}, "no match", outcome="failed")
    story.call("write", {"path": "b.py"}, outcome="refused").call("edit", {"path": None, "old": 3})
    story.run("mv c.py d.py; ls", "mv: c.py: No such file or directory").run("pytest && touch e.py", code=1)
    assert story.facts.changed_files() == []


@pytest.mark.parametrize(
    ("command", "now"),
    [
        ("git mv src/a.py src/b.py", ["src/b.py"]),
        ("mkdir lib && mv src/a.py lib", ["lib/a.py"]),
        ("mv src/{a,c}.py", ["src/c.py"]),
        ("mv src pkg", ["pkg/a.py"]),
        ('cd src && for f in *.py; do mv "$f" ../lib/; done', ["lib/a.py"]),
        ("mv src/a.py src/b.py && false", ["src/b.py"]),
        ("rm -rf src", []),
        ("rm src/*.py", []),
        ("git checkout -- .", []),
        ("git rm --cached src/a.py", ["src/a.py"]),
    ],
)
def test_an_edited_file_is_followed_through_the_shell(command, now):
    assert Story().edit("src/a.py").run(command).facts.changed_files() == now


def test_hundreds_of_changed_files_fit_by_folder():
    story = Story().user("Rename the logger everywhere")
    for number in range(300):
        story.edit(f"packages/server/src/part{number % 10}/file{number}.ts")
    composition = story.compose()
    assert not composition.over_budget
    assert all(f"file{number}.ts" in composition.text for number in range(300))


def test_a_deletion_is_not_claimed_once_unknown_files_were_moved_there():
    story = Story().run("cp old/a.ts ui/a.ts").run("rm -rf ui").run("mkdir ui && mv old/*.ts ui/")
    assert story.under("done") == "Changed `ui/`"


@pytest.mark.parametrize(
    ("command", "done"),
    [
        ("git apply <<'E'\n--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\n+b\nE", "Changed `x.py`"),
        ("git apply --check <<'E'\n--- a/x.py\n+++ b/x.py\nE", ""),
        ("patch -p1 <<'E'\n--- a/x.py\n+++ /dev/null\nE", "Deleted `x.py`"),
        (
            "python3 - <<'E'\nq = Path('y.py')\np = Path('x.py')\np.write_text(q.read_text())\nE",
            "Changed `x.py`",
        ),
        ("python3 -c \"p='x.py'; s=open(p).read(); open(p, 'w').write(s)\"", "Changed `x.py`"),
        ("bash -c 'echo hi > x.txt'", "Changed `x.txt`"),
        ("cd web && npm install -D zod", "Changed `web/package.json`"),
        ("npm install && npm install -g zod", ""),
        ("rm -rf node_modules build .pytest_cache", ""),
        ("touch build/x.py && rm -r build", ""),
    ],
)
def test_other_ways_in_which_a_command_changes_files(command, done):
    assert Story().run(command).under("done") == done


def test_a_commit_that_was_reset_is_not_listed():
    def committed():
        return Story().edit("a.py").run("git commit -am Fix", "[main abc1234] Fix")

    assert committed().run("git reset --soft HEAD~1").under("done") == "Changed `a.py`"
    assert committed().run("git reset --hard HEAD^").under("done") == ""


def test_work_left_in_the_stash_is_told():
    story = Story().edit("a.py").run("git stash", "Saved working directory and index state WIP")
    assert "`git stash`" in story.run("git stash list").under("context")
    assert "`git stash` (" not in story.run("git stash pop").under("context")


def test_a_renamed_file_and_a_deleted_one_say_so():
    story = Story().edit("a.py").edit("b.py").run("mv a.py c.py; rm b.py")
    assert story.under("done") == "Changed `c.py` (renamed from `a.py`)\nDeleted `b.py`"


def test_a_file_that_is_absent_is_not_called_deleted(workspace):
    (workspace / "here.py").touch()
    story = Story(workspace).edit("here.py").edit("stashed.py")
    assert story.under("done") == "Changed `here.py`\nChanged, but not on disk now: `stashed.py`"


def test_what_an_unfinished_turn_has_read_is_named_and_not_copied():
    story = Story().user("Look").call("read", {"path": "a.py"}, "def secret_sauce(): ...")
    assert "`a.py`" in story.under("context") and "secret_sauce" not in story.text
    assert "a.py" not in story.says("Seen.").text


def test_what_may_not_have_run_changes_nothing():
    assert Story().run("test -f a.py || touch a.py").facts.changed_files() == []


@pytest.mark.parametrize(("lasts", "path"), [(True, "web/a.js"), (False, "a.js")])
def test_cd_lasts_only_in_a_shell_that_does(lasts, path):
    story = Story()
    for command in ("cd web", "touch a.js"):
        story.call("bash", {}, action=Action("shell", text=command, keeps_folder=lasts))
    assert story.facts.changed_files() == [path]


def test_every_windows_spelling_is_one_file():
    story = Story("C:\\Code\\app")
    for path in (
        "c:\\code\\app\\src\\a.py",
        "/c/Code/app/src/a.py",
        "src\\A.py",
        "\\\\?\\C:\\Code\\app\\src\\a.py",
    ):
        story.edit(path)
    assert story.run(r"echo x > C:\Code\app\b.py 2>NUL").facts.changed_files() == ["src/a.py"]


def test_a_shell_that_is_not_parsed_gives_no_files_and_no_word_on_pushes():
    command = "$body = @'\nopen page -> SLOW\n'@\ngit commit -q -m @'\nPage the list's end\n\nWhy.\n'@"
    story = Story().call("PowerShell", {}, "", action=Action("shell", text=command, posix=False))
    assert story.under("done") == "Committed “Page the list's end”" and "push" not in story.under("context")


def test_after_a_move_paths_are_those_of_the_new_folder():
    story = (
        Story("/no/such/shop")
        .edit("old.py")
        .add(Moved(folder="/no/such/tree", branch="topic"))
        .edit("new.py")
    )
    assert story.under("done") == "Changed `/no/such/shop/old.py`, `new.py`"
    assert "Workspace `/no/such/tree`; branch `topic`" in story.under("context")


@pytest.mark.parametrize(
    ("command", "output", "is_pushed"),
    [
        ("git push", "", True),
        ("git push 2>&1 | tail -1", "   abc1234..def5678  main -> main", True),
        ("git push --dry-run", "   abc1234..def5678  main -> main", False),
        ("git push -n", "", False),
        ("git push 2>&1 | tail -1", " ! [rejected] main -> main", False),
        ("git -C ../other push", "", False),
    ],
)
def test_only_a_push_that_happened_is_stated(command, output, is_pushed):
    story = Story().run("git commit -m Fix", "[main abc1234] Fix").run(command, output)
    assert f"shows {'a' if is_pushed else 'no'} push" in story.under("context")


def test_an_amend_replaces_the_commit_of_its_own_repository():
    story = (
        Story()
        .run("git commit -m A", "[main aaaaaaa] A")
        .run("git -C ../lib commit -m B", "[main bbbbbbb] B")
    )
    done = story.run("git commit --amend -m C", "[main ccccccc] C").under("done")
    assert done == "Committed `bbbbbbb` “B”, then `ccccccc` “C”"


def test_a_commit_on_another_branch_names_it_and_says_nothing_of_pushes():
    story = Story().user("Go.").run("git commit -m Notes", "[side 1234abc] Notes")
    assert "Committed `1234abc` “Notes”\n" in story.text
    assert "no push" in story.text
    story.run("git switch main", "Switched to branch 'main'")
    assert "Committed `1234abc` “Notes” on `side`" in story.text
    assert "push" not in story.text


@pytest.mark.parametrize(
    ("command", "output", "result"),
    [
        ("git push 2>&1 | tail -1", "branch 'main' set up to track 'origin/main'.", {}),
        ("git push", "", {"outcome": "running", "job": "7"}),
        ("git push", "", {"outcome": "stopped"}),
        ("./release.sh", "   abc1234..def5678  main -> main", {}),
        ("./release.sh", "", {"outcome": "unknown"}),
        ("git push", "", {"action": Action("shell", text="git push", posix=False)}),
        ("", "Shipped.", {"action": Action("agent", text="Ship it")}),
    ],
)
def test_no_push_is_denied_while_a_later_outcome_is_unknown(command, output, result):
    story = Story().user("Go.").run("git commit -m Fix", "[main abc1234] Fix")
    assert "shows no push" in story.text
    assert "no push" not in story.call("bash", {"command": command}, output, **result).text


def test_a_commit_counts_once_and_as_soon_as_git_has_printed_it():
    story = Story().run("git commit -m A", "[main aaaaaaa] A").run("git commit -m B", "[main bbbbbbb] B")
    command = {"command": "git commit --amend -m C && git push"}
    story.call("bash", command, "[main ccccccc] C", outcome="running", job="7")
    assert (
        story.under("done") == "Committed `aaaaaaa` “A”, then `ccccccc` “C”" and "no push" not in story.text
    )
    story.call("poll", {}, "", action=Action("poll"), job="7")
    assert story.under("done") == "Committed `aaaaaaa` “A”, then `ccccccc` “C”" and "a push" in story.text


def test_the_branch_that_holds_the_work_is_named_once_the_checkout_has_left_it():
    story = Story().add(Moved(branch="topic")).edit("a.py")
    assert "last changes on branch `topic`" in story.under("context", repo=RepoState("main", "", ()))
    assert "topic" not in story.under("context", repo=RepoState("main", "", ("a.py",)))
    assert "last changes" not in story.under("context", repo=RepoState("topic", "", ()))
    story.run("git switch -c other", "Switched to a new branch 'other'")
    assert "topic" not in story.under("context")


PULL = "https://example.com/shop/cart/pull/12"


@pytest.mark.parametrize(
    ("tool", "arguments", "output", "told"),
    [
        ("bash", {"command": "gh pr create --fill"}, f"Creating\n{PULL}", "Opened"),
        ("bash", {"command": "gh api repos/shop/cart/pulls -f head=a"}, f'{{"html_url":"{PULL}"}}', "Opened"),
        ("powershell", {"command": "gh pr create --fill"}, PULL, "Opened"),
        ("mcp__github__create_pull_request", {}, f'{{"url":"{PULL}","body":"After {PULL}3"}}', "Opened"),
        ("bash", {"command": "./ship.sh"}, f"Done: {PULL}", "`./ship.sh` printed"),
        ("bash", {"command": "gh pr create --fill"}, f"a pull request already exists:\n{PULL}", ""),
        ("bash", {"command": "gh pr list"}, PULL, ""),
        ("bash", {"command": "cat CHANGELOG.md"}, PULL, ""),
        ("bash", {"command": "grep -r 'gh pr create' docs"}, PULL, ""),
        ("mcp__github__get_pull_request", {}, PULL, ""),
    ],
)
def test_a_pull_request_is_named_however_it_was_opened(tool, arguments, output, told):
    assert Story().call(tool, arguments, output).under("done") == (told and f"{told} pull request `{PULL}`")


def test_scratch_files_are_left_out_and_are_no_later_edit():
    story = Story().edit("/no/such/other/a.py").run("pytest", "3 passed").edit("/tmp/probe.py")
    assert story.under("done") == "Changed `/no/such/other/a.py`" and "later edits" not in story.text
    story.call("write", {"path": "/tmp/notes/c.md"}).edit("/tmp/notes/c.md").edit("/tmp/clone/d.py")
    assert "/tmp/clone/d.py" in story.under("done") and "c.md" not in story.under("done")
    story.call("write", {"path": "/tmp/tree/b.py"}).run("git -C /tmp/tree commit -am B", "[side bbbbbbb] B")
    assert "tree/b.py" in story.under("done") and "probe" not in story.under("done")
    assert Story("/tmp/shop").edit("/tmp/shop/a.py").under("done") == "Changed `a.py`"
