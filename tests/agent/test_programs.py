import os
import sys

import pytest

from baton_ls.programs import find_program, find_shell


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o755)
    return str(path)


@pytest.mark.parametrize(("platform", "ending"), [("linux", ""), ("win32", ".cmd")])
def test_a_program_is_never_taken_from_the_current_folder(tmp_path, monkeypatch, platform, ending):
    program(tmp_path / f"repo/tool{ending}")
    installed = program(tmp_path / f"bin/tool{ending}")
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", str(tmp_path / "bin")]))
    monkeypatch.setattr(sys, "platform", platform)
    assert find_program("tool") == find_program(str(tmp_path / "bin/tool")) == installed
    assert find_program("absent") is None


def test_on_windows_the_shell_is_the_one_beside_git(tmp_path, monkeypatch):
    program(tmp_path / "System32/bash.exe")
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "System32"), str(tmp_path / "Git/cmd")]))
    monkeypatch.setattr(sys, "platform", "win32")
    assert find_shell() is None
    program(tmp_path / "Git/cmd/git.exe")
    bash = program(tmp_path / "Git/bin/bash.exe")
    assert find_shell() == bash
