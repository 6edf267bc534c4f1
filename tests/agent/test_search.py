from pathlib import Path

import pytest

from baton_ls.agent.ports import Diagnostic
from baton_ls.agent.searcher import files_under
from baton_ls.agent.tools import search
from tests.agent.rig import Buffers
from tests.support.needs import program


@pytest.fixture(params=["ripgrep", "python"])
def tree(request, rig, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(program("rg")).parent if request.param == "ripgrep" else tmp_path))
    rig.file(".gitignore", "build/\r\n*.log\r\n")
    rig.file("src/.gitignore", "!kept.log\n")
    for name in ("a.py", "-", ".ci/run", "src/b.ts", "src/kept.log", "src/x.log", "build/c.py", ".git/HEAD"):
        rig.file(name, "first\r\nneedle é\r\n")
    rig.file("blob", b"\0needle")
    (tmp_path / "outside.py").write_text("needle")
    (rig.workspace / "link.py").symlink_to(tmp_path / "outside.py")
    (rig.workspace / "up").symlink_to(tmp_path)
    return rig


async def test_grep_skips_ignored_files_binaries_and_links(tree):
    everywhere, narrowed, one, nothing = await tree.calls(
        ("grep", {"pattern": "needle"}),
        ("grep", {"pattern": "(?i)É$", "glob": "*.py"}),
        ("grep", {"pattern": "^first", "path": "build/c.py"}),
        ("grep", {"pattern": "--files"}),
    )
    names = ["-", ".ci/run", "a.py", "src/b.ts", "src/kept.log"]
    assert everywhere.text.split("\n") == [f"{name}:2:needle é" for name in names]
    assert (narrowed.text, one.text) == ("a.py:2:needle é", "build/c.py:1:first")
    assert (nothing.text, nothing.is_error) == ("No matches.", False)


async def test_find_takes_globs_as_models_write_them(tree):
    results = await tree.calls(
        ("find", {"pattern": "**/*.{py,ts}"}),
        ("find", {"pattern": "*", "path": "src"}),
        ("find", {"pattern": "./src/*.ts", "path": "src"}),
    )
    assert [result.text.split() for result in results] == [
        ["a.py", "src/b.ts"],
        ["src/.gitignore", "src/b.ts", "src/kept.log"],
        ["src/b.ts"],
    ]


def test_files_are_listed_up_to_a_limit(tree):
    assert sorted(files_under(tree.workspace / "src", 9)) == [".gitignore", "b.ts", "kept.log"]
    assert len(files_under(tree.workspace, 2)) == 2


async def test_a_bad_pattern_is_explained(tree):
    result = await tree.call("grep", pattern="add(")
    assert result.is_error and "Bad pattern" in result.text and "Traceback" not in result.text
    assert "NUL" in (await tree.call("grep", pattern="\0")).text


async def test_a_runaway_pattern_is_ended(rig, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(search, "SEARCH_TIMEOUT", 0.5)
    rig.file("a", "a" * 60 + "b")
    assert "simpler pattern" in (await rig.call("grep", pattern="(a+)+$")).text


async def test_a_search_runs_none_of_the_repositorys_code(rig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.setenv("PATH", ".")
    rig.file("pathspec.py", "raise SystemExit('imported')")
    rig.file("rg", "#!/bin/sh\n").chmod(0o755)
    assert (await rig.call("find", pattern="*.py")).text == "pathspec.py"


async def test_diagnostics_come_from_the_editor_errors_first(rig, tmp_path):
    assert "No editor" in (await rig.call("diagnostics")).text
    problems = [
        Diagnostic(rig.workspace / "a.py", 1, "warning", "unused"),
        Diagnostic(rig.workspace / "b.py", 7, "error", "undefined", "pyright"),
        Diagnostic(tmp_path / "elsewhere.py", 1, "error", "private"),
    ]
    rig.editor = Buffers({}, problems=problems)
    every, one = await rig.calls(("diagnostics", {}), ("diagnostics", {"path": "a.py"}))
    assert every.text == "b.py:7: error: undefined (pyright)\na.py:1: warning: unused"
    assert one.text == "a.py:1: warning: unused"


async def test_the_to_do_list_is_checked_and_echoed(rig):
    good, bad = await rig.calls(
        ("todo", {"items": [{"text": "Parse", "status": "done"}, {"text": "Test", "status": "pending"}]}),
        ("todo", {"items": [{"text": "Parse", "status": "finished"}]}),
    )
    assert good.text == "[x] Parse\n[ ] Test" and "'in_progress'" in bad.text
    assert [(task.text, task.status) for task in rig.tasks] == [("Parse", "done"), ("Test", "pending")]


async def test_recall_finds_what_was_compacted_and_pages_through_it(rig, provider):
    text = "The staging port is 8443. " + "filler " * 1200 + "The end."
    await rig.say(text)
    await rig.compact()
    provider.window = 8000
    await rig.call("recall", query='staging "port')
    found = await rig.call("recall", query='staging "port')
    label, hit = found.text.split("\n")
    assert ":e2 · user · baton" in label and hit.startswith("  The staging port is 8443.")

    first = (await rig.call("recall", entry=label.split()[0])).text
    offset = int(first.rpartition(" ")[2].rstrip(".]"))
    rest = (await rig.call("recall", entry=2, offset=offset)).text
    assert first.split("\n")[1] + rest.split("\n")[1] == text
    assert (await rig.call("recall", entry="e999")).is_error
