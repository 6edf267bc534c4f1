"""Rewind and delete lose nothing of the user's, whatever else happens."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, missing, program
from tests.support.provider import Reply
from tests.trust.rig import FULL, files_in
from tests.trust.test_disk import disk  # noqa: F401


def in_namespace(*command):
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        missing("the right to make a mount namespace")
    return subprocess.run([*unshare, *map(str, command)], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(
    "seeds", [range(start, start + 4) for start in range(0, 200, 4)] if FULL else [(14, 15, 16)]
)
def test_nothing_of_the_users_leaves_unless_it_was_shown_and_an_undo_brings_it_back(seeds, tmp_path):
    done = in_namespace(sys.executable, "-m", "tests.trust.rewinding", tmp_path / "days", 40, *seeds)
    assert not done.returncode, done.stderr
    assert FULL or {"save", "second", "refused", "killed halfway", "brought back"} <= set(
        json.loads(done.stdout)
    )


def test_a_snapshot_that_does_not_fit_leaves_the_disk_to_the_session(disk, workspace, provider, monkeypatch):  # noqa: F811
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    (disk.seen / "config.toml").write_text("[approvals]\nacceptEdits = true\n")
    for number in range(150):
        (workspace / f"{number}.bin").write_bytes(os.urandom(40_000))
    provider.script(Reply(calls=[("write", {"path": "a", "content": "1"})]), Reply("Written."))
    done = disk.baton(workspace, "run", "Write it")
    assert not done.returncode and "Written." in done.stdout and "no snapshot fits" in done.stderr
    assert sum(path.stat().st_size for path in files_in(disk.seen / "snapshots")) < 10_000
