import subprocess

import pytest

from baton_ls.brief.repo import branch_and_head, repo_state
from tests.support.needs import program


@pytest.fixture
def git(workspace):
    def run(*arguments):
        command = [program("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=workspace, check=True, capture_output=True, text=True).stdout

    run("init", "-b", "topic")
    (workspace / "src").mkdir()
    (workspace / "src/a é.txt").write_text("one")
    run("add", ".")
    run("commit", "-m", "first")
    return run


def test_branch_head_and_uncommitted_paths_are_relative_to_the_workspace(git, workspace):
    (workspace / "src/a é.txt").write_text("two")
    (workspace / "new.txt").write_text("")
    state = repo_state(str(workspace))
    assert (state.branch, state.head) == ("topic", git("rev-parse", "HEAD").strip())
    assert state.uncommitted == ("src/a é.txt", "new.txt")
    assert repo_state(str(workspace / "src")).uncommitted == ("a é.txt",)


def test_branch_and_head_alone_agree_with_the_whole_state(git, workspace):
    head = git("rev-parse", "HEAD").strip()
    assert branch_and_head(str(workspace)) == ("topic", head)
    git("checkout", "--detach")
    assert branch_and_head(str(workspace)) == ("", head)
    assert branch_and_head(str(workspace / "gone")) == ("", "")


def test_no_folder_and_no_repository_give_nothing(workspace):
    assert [repo_state(str(each)) for each in (workspace, workspace / "gone", "")] == [None] * 3


def test_the_repository_cannot_run_programs_and_is_not_written(git, workspace):
    marker = workspace / "ran"
    for name in ("core.fsmonitor", "filter.a=b.clean", "filter.a=b.process"):
        git("config", name, f"touch {marker}; cat")
    git("config", "filter.a=b.required", "true")
    (workspace / ".gitattributes").write_text("*.txt filter=a=b\n")
    (workspace / "src/a é.txt").write_text("two")  # the same size, so git must look inside
    index = (workspace / ".git/index").read_bytes()
    assert "src/a é.txt" in repo_state(str(workspace)).uncommitted
    assert not marker.exists()
    assert (workspace / ".git/index").read_bytes() == index
