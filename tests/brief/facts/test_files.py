import pytest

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


def test_a_moved_file_keeps_its_symbols_and_a_deleted_one_says_so():
    story = (
        Story().edit("a.py", "def old_name():", "def parse_row():").edit("b.py").run("mv a.py c.py; rm b.py")
    )
    moved = "Changed `c.py` (renamed from `a.py`): added `parse_row`; removed `old_name`"
    assert story.under("done") == f"{moved}\nDeleted `b.py`"


def test_a_symbol_that_a_later_edit_removed_is_not_listed():
    story = Story().edit("a.py", "", "def first_try():").edit("a.py", "def first_try():", "def second_try():")
    assert story.under("done") == "Changed `a.py`: added `second_try`"


def test_files_that_are_gone_from_disk_are_not_listed_as_present(workspace):
    (workspace / "here.py").touch()
    story = Story(workspace).edit("here.py").edit("gone.py").call("read", {"path": "read.py"}).says("Done.")
    assert story.under("done") == "Changed `here.py`\nDeleted `gone.py`"
    assert "read.py" not in story.text


def test_files_that_were_read_are_listed_with_what_they_define():
    story = Story()
    for number in range(5):
        story.call("read", {"path": f"m{number}.py"}, f"     1→def load_{number}(path):")
    assert all(f"Read `m{number}.py`, which defines `load_{number}`" in story.text for number in range(5))


def test_one_output_of_two_files_gives_neither_the_others_symbols():
    assert "Read `a.py`, `b.py`\n" in Story().run("cat a.py && cat b.py", "x = 1\ndef only_in_b():").text


def test_cd_lasts_only_for_agents_that_keep_one_shell():
    stories = (Story(agent=agent).run("cd web").run("touch a.js") for agent in ("claude", "pi"))
    assert [story.facts.changed_files() for story in stories] == [["web/a.js"], ["a.js"]]


def test_windows_paths_become_relative():
    assert Story("C:\\code\\app").edit("c:\\code\\app\\src\\a.py").facts.changed_files() == ["src/a.py"]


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
        ("bash -c 'echo hi > x.txt'", "Wrote `x.txt`"),
        ("cd web && npm install -D zod", "Changed `web/package.json`"),
        ("npm install && npm install -g zod", ""),
        ("rm -rf node_modules build .pytest_cache", ""),
        ("touch build/x.py && rm -r build", "Deleted `build/x.py`, which the session had written"),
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
    assert "`git stash` and" not in story.run("git stash pop").under("context")
