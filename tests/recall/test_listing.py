import hashlib
import os
import re
import subprocess
import time
from itertools import chain
from pathlib import Path

import pytest

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.recall.listing import likeliest, list_sessions, resolve
from baton_ls.session.entries import AgentSession, AssistantMessage, Header, Text, TurnEnd, UserMessage
from baton_ls.session.stored import Session
from baton_ls.transcripts import read_transcript
from tests.support import logs
from tests.support.logs import assistant, opencode, said, user, write_lines

OVERRIDES = {
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "PI_CODING_AGENT_DIR": ".pi/agent",
    "GEMINI_CLI_HOME": ".",
    "XDG_DATA_HOME": ".local/share",
}


def claude_log(folder, *records, name="", home=None, **common):
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(folder))
    path = (home or Path.home()) / ".claude" / "projects" / slug / f"{name or 'log'}.jsonl"
    return write_lines(path, logs.claude(*records, cwd=str(folder), **common))


def one_of_each(home, folder):
    cwd, key = str(folder), folder.name
    claude_log(folder, user("claude"), home=home)
    write_lines(home / f".codex/sessions/2026/03/01/rollout-{key}.jsonl", logs.codex(user("codex"), cwd=cwd))
    write_lines(home / f".pi/agent/sessions/--{key}--/a.jsonl", logs.pi(user("pi"), cwd=cwd))
    write_lines(Path.home() / f".omp/agent/sessions/-{key}/a.jsonl", logs.pi(user("omp"), cwd=cwd))
    for name, title in ((hashlib.sha256(cwd.encode()).hexdigest(), "gemini by hash"), (key, "gemini")):
        chat = logs.gemini({"id": "1", "type": "user", "content": title})
        write_lines(home / ".gemini/tmp" / name / "chats/session-1.jsonl", chat)
    (home / ".gemini/tmp" / key / ".project_root").write_text(cwd)
    data = home / ".local/share/opencode"
    for write, title in ((logs.write_opencode_storage, "files"), (logs.write_opencode_database, "database")):
        write(
            data,
            opencode(said("user", "Hi"), cwd=cwd, session=f"ses_{key}{title}", title=f"opencode {title}"),
        )
    (folder / ".aider.chat.history.md").write_text("# aider chat started at 2026-03-01\n\n#### aider  \n")


def titles(folder):
    return sorted(session.title for session in list_sessions(folder))


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("moved", [False, True])
def test_every_agents_sessions_of_this_project_are_listed_and_readable(
    workspace, tmp_path, monkeypatch, moved
):
    home = tmp_path / "elsewhere" if moved else Path.home()
    for variable, folder in OVERRIDES.items() if moved else ():
        monkeypatch.setenv(variable, str(home / folder))
    (neighbour := tmp_path / "project2").mkdir()
    one_of_each(home, workspace)
    one_of_each(home, neighbour)
    found = list_sessions(workspace)
    assert sorted(read_transcript(Path(each.session)).header.title for each in found) == titles(workspace)
    assert titles(workspace) == [
        *("aider", "claude", "codex", "gemini", "gemini by hash", "omp"),
        *("opencode database", "opencode files", "pi"),
    ]


def test_subfolders_and_worktrees_share_their_sessions(workspace, tmp_path):
    git(workspace, "init")
    git(workspace, "commit", "--allow-empty", "-m", "Start")
    git(workspace, "worktree", "add", tmp_path / "fix")
    (workspace / "src").mkdir()
    (tmp_path / "link").symlink_to(workspace)
    for folder in (workspace, workspace / "src", tmp_path / "fix", tmp_path):
        claude_log(folder, user(folder.name))
    for folder in (workspace, workspace / "src", tmp_path / "fix", tmp_path / "link"):
        assert titles(folder) == ["fix", "project", "src"]


def test_outside_a_repository_a_folder_above_counts_only_when_there_is_nothing_nearer(workspace):
    (inner := workspace / "src").mkdir()
    (inner / "clone" / ".git").mkdir(parents=True)
    claude_log(workspace, user("above"))
    claude_log(inner / "clone", user("another repository"))
    assert titles(inner) == ["above"]
    claude_log(inner, user("here"))
    assert titles(inner) == ["here"]


def test_sub_agents_empty_sessions_and_damaged_files_are_left_out(workspace):
    good = claude_log(workspace, user("good"))
    claude_log(workspace, user("sub"), name="agent-1", isSidechain=True, agentId="1")
    claude_log(workspace, user("<command-name>/exit</command-name>"), name="empty")
    child = logs.codex(user("sub"), cwd=str(workspace), source={"subagent": "review"})
    write_lines(Path.home() / ".codex/sessions/rollout-1.jsonl", child)
    data = Path.home() / ".local/share/opencode"
    logs.write_opencode_database(data, opencode(said("user", "sub"), cwd=str(workspace), parentID="ses_0"))
    logs.write_opencode_database(data, opencode(cwd=str(workspace), session="ses_2"))
    Session.create(Header(id="", workspace=str(workspace))).close()
    for path in (good.with_stem("bad"), data / "opencode-dev.db", sessions_folder() / "notes.db"):
        path.write_bytes(b"\x00\xff" * 100)
    good.with_stem("folder").mkdir()
    assert titles(workspace) == ["good"]


def test_batons_own_sessions_are_in_the_same_order(workspace):
    old = claude_log(
        workspace, user("Old"), assistant("Ok"), {"type": "custom-title", "customTitle": "Named"}
    )
    os.utime(old, (1000, 1000))
    imported = Header(id="", workspace="/elsewhere", imported_in=str(workspace))
    Session.create(Header(id="", workspace="/elsewhere"), [UserMessage(text="Other")]).close()
    with Session.create(imported) as session:
        session.write(UserMessage(text="Still open"))
        assert [each.title for each in list_sessions(workspace)] == ["Still open", "Named"]
        assert likeliest(workspace)[0].session == session.id


def test_a_title_is_one_line_and_shows_no_part_of_a_secret(workspace):
    text = "Deploy\n\x1b[31m" + "now " * 14 + "ghp_" + "a1B2c3D4e5F6" * 3
    claude_log(workspace, user(text))
    Session.create(Header(id="", workspace=str(workspace)), [UserMessage(text=text)]).close()
    assert titles(workspace) == ["Deploy" + " now" * 14 + end for end in (" [secret]", "…")]


HOUR = 3600
WORK = [
    user("Fix it"),
    assistant(logs.use("1", "Read", file_path="a")),
    logs.answer("1", "a"),
    assistant("Ok"),
]
SPENT = (
    assistant(f"Claude AI usage limit reached|{int(time.time()) + HOUR}", model="<synthetic>"),
    {"isApiErrorMessage": True},
)
KINDS = {
    "work": WORK,
    "cut": WORK[:-1],
    "spent": [*WORK[:-1], SPENT],
    "chat": [user("Why?"), assistant("Because.")],
    "quota": [
        user("continue"),
        (assistant("Out of quota", model="<synthetic>"), {"isApiErrorMessage": True}),
    ],
}


@pytest.fixture
def folders(workspace, tmp_path):
    git(workspace, "init", "-b", "main")
    git(workspace, "commit", "--allow-empty", "-m", "Start")
    git(workspace, "worktree", "add", tmp_path / "fix")
    here = workspace / "api"
    places = {"here": here, "sibling": workspace / "web", "below": here / "src", "nested": here / "vendor"}
    for folder in (*places.values(), here / "vendor" / ".git"):
        folder.mkdir()
    return places | {"above": workspace, "worktree": tmp_path / "fix"}


def session(folder, name, hours, kind="work", branch="main", **common):
    log = claude_log(folder, *KINDS[kind], name=name, session=name, gitBranch=branch, **common)
    os.utime(log, (time.time() - hours * HOUR,) * 2)
    return str(log)


@pytest.mark.parametrize(
    ("place", "hours", "kind", "expected"),
    [
        ("worktree", 19, "work", "mine"),
        ("sibling", 19, "work", "mine"),
        ("nested", 1, "work", "mine"),
        ("here", 19, "quota", "mine"),
        ("here", 21, "work", "mine"),
        ("here", 19, "work", "other"),
        ("here", 20.01, "work", "mine other"),
        ("here", 19, "chat", "other mine"),
        ("above", 19, "work", "mine other"),
        ("below", 1, "work", "other"),
        ("worktree", 1, "work", "mine other"),
    ],
)
def test_the_likeliest_session_comes_first_and_then_any_rival(place, hours, kind, expected, folders):
    session(folders["here"], "mine", 20)
    session(folders[place], "other", hours, kind)
    assert [each.id for each in likeliest(folders["here"])] == expected.split()


def test_an_older_session_on_the_current_branch_is_a_rival(folders):
    session(folders["here"], "main", 20)
    session(folders["here"], "topic", 1, branch="topic")
    assert [each.id for each in likeliest(folders["here"])] == ["topic", "main"]


def test_with_none_of_its_own_a_folder_takes_a_worktrees_session_but_no_other_repositorys(folders):
    session(folders["nested"], "nested", 1)
    with pytest.raises(BatonError, match="another repository"):
        likeliest(folders["here"])
    session(folders["worktree"], "w1", 3, branch="fix")
    (taken,) = likeliest(folders["here"])
    assert re.fullmatch(r"claude · 3 h ago · fix · w1 · \d kB · .*/fix \(another worktree\)", taken.detail)
    assert [each.current for each in list_sessions(folders["here"], taken.session)] == [False, True]


def test_a_hosted_agents_own_log_is_the_same_work(folders):
    hosted = AgentSession(agent="claude", remote_id="c1", seen=2)
    entries = [UserMessage(text="Fix it"), AssistantMessage(parts=[Text("Fixed.")]), hosted]
    Session.create(Header(id="", workspace=str(folders["here"])), entries).close()
    session(folders["here"], "c1", 0)
    assert [each.agent for each in list_sessions(folders["here"])] == ["baton"]


def test_a_damaged_session_of_an_unknown_project_is_listed_and_never_taken(folders):
    session(folders["here"], "mine", 1)
    sessions_folder().mkdir(parents=True)
    (sessions_folder() / "0123456789ab.db").write_bytes(b"\xff" * 200)
    assert "Cannot be opened" in list_sessions(folders["here"])[0].title
    assert [each.id for each in likeliest(folders["here"])] == ["mine"]


def test_with_no_session_the_error_says_what_to_do(workspace):
    with pytest.raises(BatonError, match="name a session's log file"):
        likeliest(workspace)


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    ("last", "hours", "mark"),
    [
        ([assistant("Done")], 1, ""),
        ([SPENT], 0, r"out of quota until \d\d:\d\d"),
        ([], 1, "cut off"),
        ([], 0, ""),  # it is still running
        ([user("[Request interrupted by user]")], 1, ""),
    ],
)
def test_the_list_says_how_a_session_broke_off(workspace, last, hours, mark, padding):
    steps = [
        [assistant(logs.use(f"p{n}", "Bash", command="ls")), logs.answer(f"p{n}", "x" * 999)]
        for n in range(padding)
    ]
    log = claude_log(workspace, *WORK[:-1], *chain(*steps), *last)
    os.utime(log, (time.time() - hours * HOUR,) * 2)
    (listed,) = list_sessions(workspace)
    assert re.fullmatch(mark, listed.mark)


@pytest.mark.parametrize(
    ("reason", "state"), [("end", ""), ("quota", "out_of_quota"), ("interrupted", "cut_off")]
)
def test_batons_own_sessions_are_marked_too(workspace, reason, state):
    entries = [UserMessage(text="Fix it"), TurnEnd(prompt_id=1, reason=reason)]
    Session.create(Header(id="", workspace=str(workspace)), entries).close()
    assert [each.state for each in list_sessions(workspace)] == [state]


@pytest.mark.parametrize("mine", ["spent", "cut"])
@pytest.mark.parametrize(
    ("later", "entrypoint", "taken"),
    [("chat", "cli", "mine"), ("work", "sdk-cli", "mine"), ("work", "cli", "later")],
)
def test_work_that_broke_off_comes_before_a_later_side_question_or_one_shot(
    workspace, mine, later, entrypoint, taken
):
    session(workspace, "mine", 2, mine)
    session(workspace, "later", 1, later, entrypoint=entrypoint)
    assert likeliest(workspace)[0].id == taken


def test_a_session_is_named_by_any_id_that_is_printed_or_a_unique_start(workspace):
    one = session(workspace, "3fa85f64-5717-4562-b3fc-2c963f66afa6", 1)
    session(workspace, "3fa8aaaa-5717-4562-b3fc-2c963f000000", 2)
    (workspace / ".aider.chat.history.md").write_text("# aider chat started at 2026-03-01\n\n#### aider  \n")
    with Session.create(Header(id="", workspace=str(workspace)), [UserMessage(text="Own")]) as own:
        assert resolve(workspace, own.id[:7]) == own.id
    for each in list_sessions(workspace):
        assert each.name in each.detail.split(" · ")
        assert resolve(workspace, each.name) == each.session
    for typed in (Path(one).stem, "3FA85", "3f66a", one):
        assert resolve(workspace, typed) == one
    with pytest.raises(BatonError, match="any of 2 sessions"):
        resolve(workspace, "3fa8")
    with pytest.raises(BatonError, match="3f6 is no session"):
        resolve(workspace, "3f6")


def test_the_list_follows_logs_that_change_or_go(workspace):
    log = claude_log(workspace, user("First"))
    assert titles(workspace) == ["First"]
    claude_log(workspace, user("First"), {"type": "custom-title", "customTitle": "Renamed"})
    assert titles(workspace) == ["Renamed"]
    log.unlink()
    assert titles(workspace) == []


def test_a_renamed_project_keeps_its_sessions_and_a_new_one_inherits_none(workspace):
    (kept := workspace / "a.txt").write_text("a")
    claude_log(workspace, user("claude"))
    Session.create(Header(id="", workspace=str(workspace)), [UserMessage(text="own")]).close()
    assert titles(workspace) == ["claude", "own"]
    moved = workspace.rename(workspace.with_name("store"))
    assert {(each.title, each.folder) for each in list_sessions(moved)} == {
        ("claude", str(moved)),
        ("own", str(moved)),
    }
    # The same inode with other files in it is what a folder looks like that was made after a deletion.
    (moved / kept.name).unlink()
    assert titles(moved.rename(workspace.with_name("other"))) == []
