import json
import subprocess
import sys
from pathlib import Path
from unicodedata import normalize

import pytest

from baton_ls.errors import BatonError
from baton_ls.recall.listing import every_session
from baton_ls.transcripts import read_transcript
from baton_ls.transcripts.opencode_store import reference_of
from tests.support.logs import (
    answer,
    assistant,
    claude,
    codex,
    gemini,
    opencode,
    pi,
    said,
    use,
    user,
    write_json,
    write_lines,
    write_opencode_database,
)
from tests.transcripts.logs import cline, copilot, cursor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

WORK = [user("Fix it"), assistant(use("a", "Bash", command="ls")), answer("a", "cart.py")]


def claude_log(folder, *records, name="log", **common):
    """Filed as Claude Code does it: each UTF-16 unit that is no letter or digit becomes a dash."""
    units = memoryview(str(folder).encode("utf-16-le")).cast("H")
    filed = "".join(chr(unit) if unit < 128 and chr(unit).isalnum() else "-" for unit in units)
    lines = claude(*records, **{"cwd": str(folder), "session": name} | common)
    return write_lines(Path.home() / ".claude/projects" / filed / f"{name}.jsonl", lines)


def found_in(folder):
    return every_session(folder)


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_each_session_says_how_its_folder_relates_to_this_one(workspace, tmp_path):
    folders = {
        "here": workspace / "apps/a",
        "above": workspace,
        "below": workspace / "apps/a/lib",
        "sibling": workspace / "apps/b",
        "nested": workspace / "apps/a/vendor",
        "worktree": tmp_path / "fix",
    }
    for relation, folder in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        claude_log(folder, *WORK, name=relation)
    git(workspace, "init")
    git(workspace, "commit", "--allow-empty", "-m", "Start")
    git(workspace, "worktree", "add", str(folders["worktree"]))
    git(folders["nested"], "init")
    found = {each.id: (each.place, each.folder) for each in found_in(folders["here"])}
    assert found == {name: (name, str(folder)) for name, folder in folders.items()}
    git(workspace, "worktree", "add", "inner")
    assert {each.place for each in found_in(workspace / "inner") if each.id != "nested"} == {"worktree"}


def test_work_is_told_from_structure(workspace):
    quota = (assistant("Limit reached", model="<synthetic>"), {"isApiErrorMessage": True})
    claude_log(workspace, user("Rewrite the whole cart"), quota, name="refused")
    claude_log(workspace, user("Take over"), assistant(use("a", "mcp__baton__handoff")), name="asking")
    claude_log(workspace, user("continue"), *WORK[1:], quota, name="worked")
    claude_log(workspace, user("Why?"), assistant("So"), user("And?"), assistant("So"), name="talked")
    home = Path.home() / ".local/share/opencode"
    write_opencode_database(home, opencode(said("user", "continue"), cwd=str(workspace)))
    assert {each.id: (each.answered, each.has_work) for each in found_in(workspace)} == {
        "refused": (False, False),
        "asking": (True, False),
        "worked": (True, True),
        "talked": (True, True),
        "ses_1": (False, False),
    }
    assert reference_of("ses_1") == home / "opencode.db#ses_1"
    with pytest.raises(BatonError, match="no session ses_2"):
        reference_of("ses_2")


@pytest.mark.parametrize("has_record", [True, False])
def test_a_session_that_moved_here_is_found_with_its_last_branch(workspace, has_record):
    moved = [{"type": "relocated", "relocatedCwd": str(workspace)}] * has_record
    last = (assistant("Done"), {"cwd": str(workspace), "gitBranch": "fix"})
    claude_log(workspace, *WORK, assistant("x" * 100_000), *moved, last, cwd="/elsewhere", gitBranch="main")
    assert [(each.folder, each.branch, each.title) for each in found_in(workspace)] == [
        (str(workspace), "fix", "Fix it")
    ]


@pytest.mark.parametrize("name", ["shop 🛒 app", normalize("NFD", "café bar")])
def test_a_folder_with_an_emoji_or_a_decomposed_accent_is_found(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    claude_log(normalize("NFC", str(folder)), *WORK)
    assert [(each.folder, each.place) for each in found_in(folder)] == [(str(folder), "here")]


def test_sessions_are_found_in_each_agents_less_usual_places(workspace):
    home, cwd = Path.home(), str(workspace)
    sandbox = home / ".cache/.gemini/tmp/project"
    write_lines(sandbox / "chats/session-1.jsonl", gemini({"id": "1", "type": "user", "content": "Sandbox"}))
    (sandbox / ".project_root").write_text(cwd)
    write_json(home / ".pi/agent/settings.json", {"sessionDir": "~/logs"})
    write_lines(home / "logs/a.jsonl", pi(user("User's folder"), cwd=cwd))
    write_json(workspace / ".pi/settings.json", {"sessionDir": ".pi/logs"})
    write_lines(workspace / ".pi/logs/b.jsonl", pi(user("Project's folder"), cwd=cwd))
    events = copilot(("session.start", {"context": {"cwd": cwd}}), ("user.message", {"content": "Copilot"}))
    write_lines(home / ".copilot/session-state/s1/events.jsonl", events)
    write_json(
        home / ".cline/data/tasks/1/api_conversation_history.json", cline(["<task>Cline</task>"], cwd=cwd)
    )
    write_json(home / ".cline/data/tasks/2/api_conversation_history.json", cline(["<task>Other</task>"]))
    assert {each.title: each.agent for each in found_in(workspace)} == {
        "Sandbox": "gemini",
        "User's folder": "pi",
        "Project's folder": "pi",
        "Copilot": "copilot",
        "Cline": "cline",
    }


def test_cursors_folder_is_found_from_its_name(workspace):
    for folder in (workspace / "my_app", workspace.with_name("project-two")):
        folder.mkdir()
        name = "".join(sign if sign.isalnum() else "-" for sign in str(folder)).strip("-")
        log = Path.home() / ".cursor/projects" / name / "agent-transcripts/c1/c1.jsonl"
        write_lines(log, cursor(user("<user_query>Go</user_query>")))
    (found,) = found_in(workspace)
    assert found.folder == read_transcript(Path(found.session)).header.workspace == str(workspace / "my_app")


def test_a_compressed_codex_log_is_listed_once_and_read(workspace):
    plain = write_lines(
        Path.home() / ".codex/sessions/rollout-1.jsonl", codex(user("Cap it"), cwd=str(workspace))
    )
    (packed := plain.with_name("rollout-1.jsonl.zst")).write_bytes(zstd.compress(plain.read_bytes()))
    assert [each.session for each in found_in(workspace)] == [str(plain)]
    plain.unlink()
    assert [(each.session, each.title) for each in found_in(workspace)] == [(str(packed), "Cap it")]
    assert read_transcript(packed).records[0].text == "Cap it"
    packed.write_bytes(packed.read_bytes()[:-9])
    with pytest.raises(BatonError, match="compressed and damaged"):
        read_transcript(packed)


@pytest.mark.parametrize(
    "settings", ["{", "[]", json.dumps({"sessionDir": 5}), json.dumps({"sessionDir": "\0"})]
)
def test_damaged_settings_of_another_agent_hide_no_session(workspace, settings):
    claude_log(workspace, *WORK)
    (workspace / ".pi").mkdir()
    (workspace / ".pi/settings.json").write_text(settings)
    assert len(found_in(workspace)) == 1
