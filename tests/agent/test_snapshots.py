import os
import shutil
import stat
from pathlib import Path

import pytest

from baton_ls.agent import snapshots
from baton_ls.agent.snapshots import SnapshotError, Snapshots, forget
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
    return store.restore({path: old for path, (old, _) in store.difference(commit, store.take("s")).items()})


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
    assert not go_back(store, commit)
    assert tree(workspace) == before and not (workspace / "new").exists()


def test_ignored_and_huge_files_are_left_out_by_the_rules_of_the_repository_above(workspace, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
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
    wanted = store.versions(store.take("s"), ["sub/a"])
    shutil.rmtree(workspace / "sub")
    (workspace / "sub").symlink_to(tmp_path)
    assert "symlink" in store.restore(wanted)["sub/a"] and not (tmp_path / "a").exists()


def test_the_store_drops_its_oldest_snapshots_to_stay_within_its_bound(workspace, baton_home, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_STORE_BYTES", 500_000)
    store, commits = Snapshots(workspace), []
    for _ in range(8):
        write(workspace, {"a": os.urandom(100_000)})
        commits.append(store.take("s"))
    assert store.holds(commits[-2:]) and not store.holds(commits[:1])
    assert sum(path.stat().st_size for path in baton_home.rglob("*") if path.is_file()) < 520_000
    write(workspace, {"a": os.urandom(600_000)})
    with pytest.raises(SnapshotError, match="one copy"):
        store.take("s")


def test_deleting_a_session_removes_what_only_it_saw(workspace, baton_home):
    store = Snapshots(workspace)
    write(workspace, {f"{number}": b"shared" for number in range(120)})
    kept = store.take("kept")
    write(workspace, {"a": b"private"})
    private = store.versions(store.take("deleted"), ["a"])["a"]
    assert not any(path.stat().st_mode & 0o077 for path in baton_home.rglob("*"))
    forget("deleted")
    assert store.holds([kept]) and not store.holds([private.blob])
    assert list(store.difference(kept, store.take("kept"))) == ["a"]
    forget("kept")
    assert not list((baton_home / "snapshots").iterdir())


def test_a_store_that_a_crash_damaged_recovers(workspace, baton_home):
    write(workspace, {"a": b"one"})
    store = Snapshots(workspace)
    commit = store.take("s")
    (index,) = baton_home.rglob("index")
    write(index.parent, {"index": b"junk", "index.lock": b""})
    write(workspace, {"a": b"two"})
    assert not go_back(store, commit) and (workspace / "a").read_bytes() == b"one"


def test_the_home_folder_is_never_copied():
    with pytest.raises(SnapshotError, match="home folder"):
        Snapshots(Path.home()).take("s")


def test_a_private_file_that_was_deleted_comes_back_private(workspace):
    write(workspace, {"diary": b"mine", "open": b"anyone's"})
    (workspace / "diary").chmod(0o600)
    before, commit = tree(workspace), (store := Snapshots(workspace)).take("s")
    for path in before:
        path.unlink()
    go_back(store, commit)
    assert tree(workspace) == before
