import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from baton_ls.session.entries import Compaction
from baton_ls.tokens import count_tokens
from tests.support import logs
from tests.support.hosted import DOCUMENT, baton, context_of, stored, worked_session
from tests.support.lsp import BATON
from tests.support.needs import ROOT
from tests.support.provider import Reply

EXAMPLE = ROOT / "examples/session.jsonl"


def test_a_handoff_prints_the_document_alone_within_its_budget(workspace):
    done = baton(workspace, "handoff", EXAMPLE, "--budget", 900)
    assert done.stdout.startswith("## Goal\n")
    assert count_tokens(done.stdout) <= 900
    assert baton(workspace, "handoff", EXAMPLE, "-o", "HANDOFF.md").stdout == ""
    assert baton(workspace, "check", "HANDOFF.md").returncode == 0


@pytest.mark.parametrize(("content", "cause"), [(None, "no file"), ("", "empty"), ("hello\n", "session")])
def test_a_file_that_is_no_session_gives_one_line(content, cause, workspace):
    if content is not None:
        (workspace / "log.jsonl").write_text(content)
    done = baton(workspace, "handoff", "log.jsonl", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert "log.jsonl" in line
    assert cause in line


def test_the_newest_session_is_handed_off_and_left_unchanged(workspace):
    assert "No session" in baton(workspace, "handoff", check=False).stderr
    session = worked_session(workspace)
    done = baton(workspace, "handoff")
    assert "Check part 5" in done.stdout
    assert re.match(rf'Session: "Check part 0.*" · baton · .* · {session} · .* · {workspace}\n', done.stderr)
    assert not stored(session, Compaction)
    baton(workspace, "handoff", session)
    assert stored(session, Compaction)


def test_between_two_likely_sessions_a_terminal_asks(workspace, terminal):
    worked_session(workspace, turns=1)
    worked_session(workspace, turns=2)
    user = terminal("export", "-o", "out.md")
    user.shows("Which session? [1-2")
    user.type("2\n")
    assert user.status() == 0 and "Check part 1" not in (workspace / "out.md").read_text()


def test_a_file_of_the_users_is_replaced_only_by_force_and_no_model_is_paid_first(workspace, provider):
    (workspace / "notes.md").write_text("mine")
    done = baton(workspace, "handoff", EXAMPLE, "-o", "notes.md", env=provider.env(), check=False)
    assert done.returncode == 1 and "--force" in done.stderr and not provider.requests
    assert (workspace / "notes.md").read_text() == "mine"
    baton(workspace, "handoff", EXAMPLE, "-o", "notes.md", "--force")
    baton(workspace, "export", EXAMPLE, "-o", "notes.md")
    assert (workspace / "notes.md").read_text().startswith("# ")


def test_a_secret_that_one_entry_names_is_masked_in_every_other(workspace, baton_home):
    turns = [
        *(logs.user("Log in with Tr0ub4dor3x to the shop"), logs.assistant("It took Tr0ub4dor3x gladly.")),
        *(logs.user("Save it"), logs.assistant(logs.use("1", "Bash", command="cat db.conf"))),
        *(logs.answer("1", "password=Tr0ub4dor3x"), logs.assistant("Saved.")),
    ]
    log = logs.write_lines(workspace / "log.jsonl", logs.claude(*turns))
    commands = [("recall", log, "gladly"), ("show", log, "e2"), ("handoff", log), ("export", log)]
    printed = [baton(workspace, *command).stdout for command in commands]
    for text in [*printed, *(path.read_text() for path in baton_home.glob("artifacts/*/*"))]:
        assert "[secret] gladly" in text and "Tr0ub4dor3x" not in text


def test_an_imported_session_is_listed_searched_exported_and_deleted(workspace):
    (session,) = baton(workspace, "import", EXAMPLE).stdout.split()
    (listed,) = json.loads(baton(workspace, "sessions", "--json").stdout)
    assert listed["session"] == session

    words = listed["title"].split()[:5]
    for ref in (session, EXAMPLE):
        entry = baton(workspace, "recall", ref, *words).stdout.split()[0]
        assert words[-1] in baton(workspace, "show", ref, entry).stdout
    assert " ".join(words) in baton(workspace, "export", session).stdout
    baton(workspace, "delete", session)
    assert baton(workspace, "sessions", "--json").stdout.strip() == "[]"


def test_a_draft_is_edited_accepted_and_undone_across_processes(workspace):
    session = worked_session(workspace)
    before = context_of(session).entries
    pin = baton(workspace, "pin", session, "Keep the column order.").stdout.strip()
    baton(workspace, "compact", session, "--draft", "-o", "draft.md")
    draft = workspace / "draft.md"
    draft.write_text(draft.read_text().replace("## Goal\n", "## Goal\n- Ship before the audit.\n"))
    baton(workspace, "accept", "draft.md")

    assert "Ship before the audit." in context_of(session).compaction.document
    assert "Compacted (extract)" in baton(workspace, "compactions", session).stdout
    assert baton(workspace, "pins", session).stdout == f"{pin}  Keep the column order.\n"
    baton(workspace, "undo", session)
    baton(workspace, "unpin", session, pin)
    assert context_of(session).entries == before


def test_a_session_continues_from_an_edited_document_and_recalls_its_source(workspace):
    baton(workspace, "handoff", worked_session(workspace), "-o", "HANDOFF.md")
    document = workspace / "HANDOFF.md"
    document.write_text(
        document.read_text().replace("## Next Steps\n", "## Next Steps\n1. Fix `rows` first.\n")
    )
    (child,) = baton(workspace, "continue", "HANDOFF.md").stdout.split()
    again = baton(workspace, "handoff", child, "--draft").stdout
    assert again.count("Fix `rows` first.") == again.count("## Goal") == 1
    assert again.count("Check part 0") == document.read_text().count("Check part 0")
    assert "marker1x40" in baton(workspace, "recall", child, "marker1x40").stdout


def test_the_command_for_another_agent_is_quoted_and_can_be_run(workspace, tmp_path):
    home = {"BATON_HOME": str(tmp_path / "it's $(here)")}
    command = shlex.split(baton(workspace, "handoff", EXAMPLE, "--to", "codex", env=home).stdout)
    (document,) = Path(home["BATON_HOME"]).rglob("handoff-*.md")
    assert command[0] == "codex"
    assert str(document) in command[1]

    (tmp_path / "codex").write_text('#!/bin/sh\necho "started with $# in $(pwd)"\n')
    (tmp_path / "codex").chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    (folder := workspace / "api").mkdir()
    done = baton(workspace, "handoff", worked_session(folder), "--to", "codex", "--run", env=path)
    assert done.stdout == f"started with 1 in {folder}\n"


def test_no_model_keeps_a_configured_model_out_of_it(workspace, provider):
    provider.script(Reply(DOCUMENT))
    baton(workspace, "handoff", EXAMPLE, "--no-model", env=provider.env())
    assert not provider.requests
    assert "Skip the first row" in baton(workspace, "handoff", EXAMPLE, env=provider.env()).stdout


@pytest.mark.parametrize(
    ("line", "status", "printed", "told"),
    [
        ("baton", 0, "No agent has worked", ""),
        ("baton help", 0, "usage: baton [", ""),
        ("baton help pin", 0, "usage: baton pin", ""),
        ("baton export log.jsonl -o -", 0, "# ", ""),
        ("baton export log.jsonl -o /dev/stdout", 0, "# ", ""),
        ("baton export log.jsonl -o no/such.md", 1, "", "baton: Cannot write no/such.md: there is no"),
        ("baton continue log.jsonl", 1, "", "baton: log.jsonl is no handoff document"),
        ("baton sessions >&-", 0, "", "No session"),
        ("baton sessions 2>&-", 0, "", ""),
        ("baton run - <&-", 1, "", "baton: The prompt is empty"),
        ("mkdir gone; cd gone; rmdir ../gone; baton sessions", 1, "", "baton: The current folder has been"),
    ],
)
def test_odd_arguments_and_streams_get_a_plain_answer(line, status, printed, told, workspace):
    (workspace / "log.jsonl").write_bytes(EXAMPLE.read_bytes())
    command = line.replace("baton", shlex.quote(BATON))
    done = subprocess.run(command, shell=True, cwd=workspace, capture_output=True, text=True)
    assert done.returncode == status and done.stderr.count("\n") == bool(told)
    assert done.stdout.startswith(printed) and bool(done.stdout) == bool(printed)
    assert done.stderr.startswith(told)


def test_a_handoff_is_printed_though_nobody_reads_its_progress(workspace):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([BATON, "handoff", EXAMPLE], cwd=workspace, stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert done.stdout.startswith(b"## Goal")


def test_a_draft_of_another_agents_log_starts_no_session(workspace):
    baton(workspace, "handoff", EXAMPLE, "--draft", "--new-session")
    assert json.loads(baton(workspace, "sessions", "--json").stdout) == []


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_line_deleted_from_a_preview_stays_out_of_the_sessions_that_continue(is_imported, workspace):
    session = baton(workspace, "import", EXAMPLE).stdout.strip() if is_imported else EXAMPLE
    baton(workspace, "handoff", session, "--draft", "-o", "draft.md")
    draft, deleted = workspace / "draft.md", "- User (e1)"
    lines = draft.read_text().splitlines(keepends=True)
    assert any(line.startswith(deleted) for line in lines)
    draft.write_text("".join(line for line in lines if not line.startswith(deleted)))
    document = re.search(r"\S+\.md$", baton(workspace, "accept", draft).stderr)[0]
    for _ in range(2):
        child = baton(workspace, "continue", document).stdout.strip()
        document = workspace / f"{child}.md"
        baton(workspace, "handoff", child, "-o", document)
        assert "Never sleep in tests" in document.read_text()
        assert "Customers lose webhooks" not in document.read_text()


def test_a_session_continues_from_an_accepted_draft_as_from_its_saved_copy(workspace):
    baton(workspace, "handoff", EXAMPLE, "--draft", "-o", "draft.md")
    baton(workspace, "accept", "draft.md")
    assert "accepted or discarded already" in baton(workspace, "accept", "draft.md", check=False).stderr
    child = baton(workspace, "continue", "draft.md").stdout.strip()
    assert "Customers lose webhooks" in baton(workspace, "show", child, "e1").stdout
    assert "accept or discard" not in baton(workspace, "export", child, "-o", "-").stdout


def test_a_draft_without_its_mark_is_not_called_accepted(workspace):
    baton(workspace, "handoff", EXAMPLE, "--draft", "-o", "draft.md")
    draft = workspace / "draft.md"
    draft.write_text(draft.read_text().partition("<!-- baton:")[0])
    assert "lost its last line" in baton(workspace, "accept", draft, check=False).stderr


def test_compacting_an_import_reports_that_it_shrank(workspace):
    session = baton(workspace, "import", EXAMPLE).stdout.strip()
    said = baton(workspace, "compact", session, "--method", "shake").stderr
    before, after = map(int, re.search(r"(\d+) → (\d+) tokens", said.replace(",", "")).groups())
    assert after < before


@pytest.mark.parametrize("options", [[], ["--no-model"]])
def test_an_item_stays_unverified_in_the_session_that_continues(options, workspace, provider):
    reply = "## Goal\n- Retry webhooks\n\n## Done\n- Added `shop/ghost.py`\n\n## Next Steps\n1. Parse dates"
    provider.script(Reply(reply), Reply(reply))
    baton(workspace, "handoff", EXAMPLE, "-o", "HANDOFF.md", env=provider.env())
    child = baton(workspace, "continue", "HANDOFF.md").stdout.strip()
    document = baton(workspace, "handoff", child, *options, env=provider.env()).stdout
    assert "Added `shop/ghost.py` _(unverified" in document


def test_the_first_prompt_after_an_unfinished_log_was_not_sent_in_mid_turn(workspace, provider):
    session = baton(workspace, "import", EXAMPLE).stdout.strip()
    baton(workspace, "run", "--session", session, "Go on", env=provider.env())
    assert re.search(r"User \(e\d+\): “Go on”", baton(workspace, "handoff", "--no-model").stdout)


def test_the_hook_does_without_the_rest_of_the_command_line(workspace):
    event = json.dumps({"hook_event_name": "SessionStart", "source": "startup"})
    done = baton(workspace, "hook", "claude", input=event, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "baton_ls.plugins.hook" in done.stderr
    assert not re.search(r"argparse|asyncio|pydantic|baton_ls.(host|cli.dispatch)", done.stderr)


def test_the_manual_has_exactly_the_commands_that_the_help_lists(workspace):
    shown = baton(workspace, "--help").stdout
    others = ", ".join(re.findall(r"^  [A-Z].*  (.+)", shown, re.MULTILINE)).split(", ")
    listed = [*re.findall(r"^  baton ([a-z]+)", shown, re.MULTILINE), *others]
    accepted = baton(workspace, "nonsense", check=False).stderr.partition("choose from")[2]
    assert sorted(listed) == sorted(re.findall(r"[a-z]+", accepted))
    assert set(listed) == set(re.findall(r"`baton ([a-z]+)", (ROOT / "docs/commands.md").read_text()))
