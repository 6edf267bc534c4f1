import os
import random
import resource
import shutil
import stat
from pathlib import Path

import pytest

from baton_ls.agent.snapshots import repository
from baton_ls.agent.snapshots import store as store_module
from baton_ls.agent.snapshots.repository import SnapshotError, sweep
from baton_ls.agent.snapshots.restoring import restore
from baton_ls.agent.snapshots.store import Snapshots
from baton_ls.errors import BatonError
from tests.support.hosted import git


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def tree(root):
    return {
        path: path.readlink() if path.is_symlink() else (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))
        for path in root.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def go_back(store, commit):
    restore(store, store.difference(store.take("s"), commit))


def forget(session):
    sweep(lambda name: name != session, set())


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def committed(workspace, files):
    """The files are old enough for git's hashes of them to be trusted."""
    write(workspace, files)
    for name in files:
        os.utime(workspace / name, (1e9, 1e9))
    git(workspace, "init")
    git(workspace, "add", "--force", *files)
    git(workspace, "commit", "-m", "Start")


def test_files_come_back_byte_for_byte_and_the_users_repositories_are_untouched(workspace):
    names = [
        "crlf.txt",
        "run.sh",
        "private",
        "was-file",
        "was-folder/a",
        "nested/deep/x",
        "-é \n*",
        os.fsdecode(b"\xff"),
        "GIT~1",
    ]
    write(
        workspace, dict.fromkeys(names, b"one\r\n\0$Id$") | {".gitattributes": b"* text=auto ident filter=x"}
    )
    (workspace / "run.sh").chmod(0o755)
    (workspace / "private").chmod(0o600)
    (workspace / "link").symlink_to("crlf.txt")
    for folder in (workspace / "nested/deep", workspace / "nested", workspace):
        git(folder, "init")
    git(workspace, "add", "crlf.txt")
    git(workspace, "config", "filter.x.clean", "touch ran")
    before, store = tree(workspace), Snapshots(workspace)
    commit = store.take("s")

    for name in ("was-file", "link", "run.sh", *names[-2:]):
        (workspace / name).unlink()
    shutil.rmtree(workspace / "was-folder")
    changed = ["crlf.txt", "private", "was-file/a", "was-folder", "link", "nested/deep/x", "new/deep/y"]
    write(workspace, dict.fromkeys(changed, b"two"))
    go_back(store, commit)
    assert tree(workspace) == before and not (workspace / "new").exists()


def test_ignored_and_huge_files_are_left_out_by_the_rules_of_the_repository_above(workspace, monkeypatch):
    monkeypatch.setattr(store_module, "MAX_FILE_BYTES", 10)
    git(workspace, "init")
    write(workspace, {".gitignore": b"*.log\r\n/app/dist/\r\n/src\r\n", ".git/info/exclude": b"mine\n"})
    names = ["a.log", "dist/x", "src/kept", "mine", "node_modules/x", "grows"]
    write(workspace / "app", dict.fromkeys(names, b"x"))
    store = Snapshots(workspace / "app")
    store.take("s")
    write(workspace / "app", {"grows": b"x" * 11})
    commit = store.take("s")
    assert list(store.versions(commit, names)) == ["src/kept"]
    assert sorted(store.left_out(commit)) == ["a.log", "dist/", "grows", "mine", "node_modules/"]


def test_nothing_is_written_through_a_folder_that_became_a_symlink(workspace, tmp_path):
    write(workspace, {"sub/a": b"one"})
    store = Snapshots(workspace)
    commit = store.take("s")
    shutil.rmtree(workspace / "sub")
    (workspace / "sub").symlink_to(tmp_path)
    with pytest.raises(SnapshotError, match="symlink"):
        restore(store, {"sub/a": store.difference(store.take("s"), commit)["sub/a"]})
    assert not (tmp_path / "a").exists()


def test_the_store_drops_its_oldest_snapshots_to_stay_within_its_bound(workspace, baton_home, monkeypatch):
    monkeypatch.setattr(repository, "MAX_STORE_BYTES", 700_000)
    store, commits = Snapshots(workspace), []
    for _ in range(8):
        write(workspace, {"a": os.urandom(100_000)})
        commits.append(store.take("s"))
        store.tidy()
    assert store.holds(commits[-2:]) and not store.holds(commits[:1])
    assert size_of(baton_home) < 720_000


def test_deleting_a_session_removes_what_only_it_saw(workspace, baton_home):
    store = Snapshots(workspace)
    write(workspace, {f"{number}": b"shared" for number in range(120)})
    kept = store.take("kept")
    write(workspace, {"a": b"private"})
    private = store.versions(store.take("deleted"), ["a"])["a"]
    assert not any(path.stat().st_mode & 0o077 for path in baton_home.rglob("*"))
    forget("deleted")
    assert store.holds([kept])
    with pytest.raises(SnapshotError, match="not stored"):
        store.contents(private)
    assert list(store.difference(kept, store.take("kept"))) == ["a"]
    sweep(lambda name: False, set())
    assert not list((baton_home / "snapshots").iterdir())


def test_a_store_that_a_crash_damaged_recovers(workspace, baton_home):
    write(workspace, {"a": b"one"})
    store = Snapshots(workspace)
    commit = store.take("s")
    (index,) = baton_home.rglob("index")
    write(index.parent, {"index": b"junk", "index.lock": b""})
    write(workspace, {"a": b"two"})
    go_back(store, commit)
    assert (workspace / "a").read_bytes() == b"one"


def test_the_home_folder_is_never_copied():
    with pytest.raises(SnapshotError, match="home folder"):
        Snapshots(Path.home()).take("s")


def test_files_and_folders_come_back_with_the_permissions_that_they_had(workspace):
    write(workspace, {"diary": b"mine", "open": b"anyone's", "keys/deep/a": b"1", "team": b"ours", "b": b""})
    modes = {"diary": 0o600, "team": 0o660, "keys": 0o700, "keys/deep": 0o750}
    for name, mode in modes.items():
        (workspace / name).chmod(mode)
    before, commit = tree(workspace), (store := Snapshots(workspace)).take("s")
    shutil.rmtree(workspace)
    write(workspace, {"diary": b"written anew, for anyone to read"})
    go_back(store, commit)
    assert tree(workspace) == before
    assert {name: stat.S_IMODE((workspace / name).stat().st_mode) for name in modes} == modes


def test_what_is_covered_is_what_git_says(workspace, tmp_path):
    (tmp_path / "everywhere").write_text(".env.local\n")
    (Path.home() / ".gitconfig").write_text(f"[core]\nexcludesFile = {tmp_path / 'everywhere'}\n")
    committed(workspace, {".gitignore": b"*.json\n/app/*/out\n!keep.json\n", "app/site.json": b"1"})
    write(workspace, {".git/info/exclude": b"mine\n"})
    git(workspace, "worktree", "add", tmp_path / "other")
    write(tmp_path / "other/app", dict.fromkeys([".env.local", "mine", "x/out", "x/in", "keep.json"], b"x"))
    write(tmp_path / "plain", dict.fromkeys([".env.local", "a"], b"x"))
    for folder, covered in [("other/app", ["keep.json", "site.json", "x/in"]), ("plain", ["a"])]:
        store = Snapshots(tmp_path / folder)
        assert store.paths(store.take("s")) == covered


def test_a_repository_above_that_ignores_the_whole_workspace_does_not_count(workspace):
    committed(workspace, {".gitignore": b"*\n"})
    write(workspace / "project", {"a": b"1", "logs/b.log": b"2", ".gitignore": b"*.log\n"})
    commit = (store := Snapshots(workspace / "project")).take("s")
    assert (store.paths(commit), list(store.left_out(commit))) == ([".gitignore", "a"], ["logs/b.log"])


def test_gits_own_hashes_are_used_only_where_they_are_the_files_and_outlast_the_repository(workspace):
    git(workspace, "init")
    git(workspace, "config", "filter.rot.clean", "tr a-z n-za-m")
    rules = b"*.crlf text\n*.rot filter=rot\n"
    files = {"plain": b"one", "a.crlf": b"1\r\n", "a.rot": b"abc", "dirty": b"one", "assumed": b"one"}
    committed(workspace, {f"sub/{name}": text for name, text in files.items()} | {".gitattributes": rules})
    git(workspace, "update-index", "--assume-unchanged", "sub/assumed")
    for name in ("dirty", "assumed"):
        write(workspace / "sub", {name: b"two"})
        os.utime(workspace / "sub" / name, (1e9 + 5, 1e9 + 5))
    before, repository_before = tree(workspace / "sub"), tree(workspace / ".git")

    commit = (store := Snapshots(workspace / "sub")).take("s")
    with pytest.raises(SnapshotError, match="not stored"):  # so it was not read
        store.contents(*store.versions(commit, ["plain"]).values())
    store.secure(commit)
    assert tree(workspace / ".git") == repository_before
    shutil.rmtree(workspace / ".git")
    for path in before:
        path.write_bytes(b"new")
    go_back(store, commit)
    assert tree(workspace / "sub") == before


def test_a_snapshot_whose_blobs_went_before_they_were_copied_is_not_offered(workspace):
    committed(workspace, {"a": b"one"})
    commit = (store := Snapshots(workspace)).take("s")
    shutil.rmtree(workspace / ".git")
    with pytest.raises(SnapshotError, match="could not copy"):
        store.secure(commit)
    assert store.contents(*store.versions(store.take("s"), ["a"]).values()) == [b"one"]


def test_a_large_file_that_gains_a_line_costs_a_line(workspace, baton_home):
    text, store = random.Random(1).randbytes(1_500_000).hex().encode(), Snapshots(workspace)
    commits, sizes = [], []
    for turn in range(6):
        write(workspace, {"ledger": text + b"a line\n" * turn})
        commits.append(store.take("s"))
        store.tidy()
        sizes.append(size_of(baton_home))
    assert sizes[-1] - sizes[0] < 30_000
    go_back(store, commits[1])
    assert (workspace / "ledger").read_bytes() == text + b"a line\n"


def test_a_restore_that_fails_in_the_middle_leaves_every_file_as_it_was(workspace):
    write(workspace, {"a": b"one", "folder/b": b"one", "z": b"one"})
    commit = (store := Snapshots(workspace)).take("s")
    shutil.rmtree(workspace / "folder")
    write(workspace, {"a": b"two", "new/c": b"two", "z": b"two"})
    changes = store.difference(store.take("s"), commit)
    write(workspace, {"z": b"saved just now"})
    before = tree(workspace)
    with pytest.raises(SnapshotError, match=r"Cannot put back z.*Nothing was changed"):
        restore(store, changes)
    assert tree(workspace) == before


def test_a_delete_that_git_fails_in_says_so_and_spares_the_other_sessions(workspace, monkeypatch, tmp_path):
    write(workspace, {"a": b"one"})
    kept = (store := Snapshots(workspace)).take("kept")
    write(workspace, {"a": b"private"})
    private = store.versions(store.take("deleted"), ["a"])["a"]
    with monkeypatch.context() as broken, pytest.raises(BatonError, match="still in"):
        broken.setenv("PATH", str(tmp_path))
        forget("deleted")
    assert store.holds([kept]) and store.contents(private) == [b"private"]
    forget("deleted")
    with pytest.raises(SnapshotError, match="not stored"):
        store.contents(private)
    assert store.contents(*store.versions(kept, ["a"]).values()) == [b"one"]


def test_a_snapshot_that_runs_out_of_room_leaves_nothing_behind(workspace, baton_home):
    write(workspace, {"a": b"one"})
    commit, size = (store := Snapshots(workspace)).take("s"), size_of(baton_home)
    write(workspace, {f"{number}.bin": os.urandom(5000) for number in range(150)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))  # git is ended in the middle of its pack
    try:
        with pytest.raises(BatonError, match="git failed"):
            store.take("s")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert size_of(baton_home) < size + 1000
    go_back(store, commit)
    assert list(workspace.iterdir()) == [workspace / "a"]
