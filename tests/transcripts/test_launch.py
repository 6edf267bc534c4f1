"""Starting another agent on a handoff."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from baton_ls.errors import BatonError
from baton_ls.transcripts.launch import AGENTS, Launch, batch_line, launch_command

RUN = """
import sys
from pathlib import Path
from baton_ls.transcripts.launch import Launch
launch = Launch.of("pi", Path(sys.argv[1]), Path(sys.argv[2]))
sys.platform = sys.argv[3]
sys.exit(launch.run())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A session's folder, with a stand-in for pi on PATH that prints how it was started and exits with 7."""
    (tmp_path / "bin").mkdir()
    for name in ("pi", "pi.exe"):
        (program := tmp_path / "bin" / name).write_text('#!/bin/sh\nprintf "%s\\n" "$(pwd)" "$@"\nexit 7\n')
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    (folder := tmp_path / "it's $(a) & b").mkdir()
    return folder


@pytest.mark.parametrize("how", ["pasted", "linux", "win32"])
def test_the_agent_gets_one_prompt_in_the_sessions_folder_and_gives_its_exit_code(folder, how):
    launch = Launch.of("pi", folder / "handoff.md", folder)
    script = [sys.executable, "-c", RUN, folder / "handoff.md", folder, how]
    done = subprocess.run(
        ["sh", "-c", launch.line] if how == "pasted" else script, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()) == (7, [str(folder), launch.command[1]])


def test_on_windows_the_line_is_for_powershell_and_a_shim_gets_quoted_words(monkeypatch):
    launch = Launch(["pi", "it's `a` & b"], Path.cwd())
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "win32")
        assert launch.line == "pi 'it''s `a` & b'"
    assert batch_line(["C:\\a b\\pi.cmd", "a & b"]) == '"C:\\a b\\pi.cmd" "a & b"'
    assert batch_line(launch_command("pi", Path("/a&b/handoff.md"))).count('"') == 4
    with pytest.raises(BatonError, match="would change"):
        batch_line(launch_command("pi", Path("/%PATH%/handoff.md")))


def test_a_folder_that_is_gone_is_left_out(tmp_path):
    assert Launch.of("pi", Path("handoff.md"), tmp_path / "gone").line.startswith("pi ")


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_is_started_on_the_documents_full_path(agent):
    document = Path("-it's $(here)/handoff.md")
    program, *arguments = launch_command(agent, document)
    assert program == agent
    assert sum(str(document.absolute()) in argument for argument in arguments) == 1
    assert (str(document.absolute().parent) in arguments) == (agent == "gemini")


def test_claude_is_allowed_to_read_the_document_and_nothing_else():
    assert launch_command("claude", Path("/my notes/a.md"))[2:] == ["--allowedTools", "Read(//my notes/a.md)"]
    assert launch_command("claude", Path("/a),Bash(*/a.md"))[2:] == []


def test_an_unknown_agent_is_refused_with_the_choices():
    with pytest.raises(BatonError, match="claude, codex"):
        launch_command("ed", Path("handoff.md"))
