import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from baton_ls.errors import BatonError
from baton_ls.recall.listing import every_session
from baton_ls.session.entries import Said
from baton_ls.transcripts import read_transcript
from tests.support.logs import (
    calls_of,
    opencode,
    said,
    write_json,
    write_opencode_database,
    write_opencode_storage,
)
from tests.transcripts.outline import actions_of, outline

STORES = [write_opencode_storage, write_opencode_database]


def tool(name, status="completed", **state):
    return {"role": "assistant"}, [
        {"type": "tool", "tool": name, "callID": name, "state": {"status": status, **state}}
    ]


def write_export(folder, export):
    return write_json(folder / "export.json", export)


@pytest.mark.parametrize("write", [write_export, *STORES])
def test_every_store_gives_the_same_session(tmp_path, write):
    export = opencode(
        (
            {"role": "user"},
            [{"type": "text", "text": "Fix"}, {"type": "text", "text": "x", "synthetic": True}],
        ),
        tool("bash", output="boom", metadata={"exit": 1}),
        ({"role": "user"}, [{"type": "compaction"}]),
        said("assistant", "So far", summary=True),
        tool(
            "edit", "error", error="The user rejected permission to use it with the following feedback: Ask"
        ),
        said("user", "Undone"),
        said("assistant", "Also undone"),
        revert={"messageID": "msg_ses_15"},
    )
    transcript = read_transcript(write(tmp_path, export))
    lines = outline(transcript.records)
    assert lines[:5] == [
        "user: Fix",
        "assistant: bash()",
        "failed 1: boom",
        "compaction: So far",
        "assistant: edit()",
    ]
    assert lines[5].startswith("refused") and transcript.records[5].said == [Said("Ask")]
    assert (transcript.header.id, transcript.header.workspace) == ("opencode-ses_1", "/shop")


@pytest.mark.parametrize("write", STORES)
def test_a_child_sessions_edits_reach_the_parent(tmp_path, write):
    edit = tool("edit", input={"filePath": "a.py", "oldString": "a"}, output="ok")
    loop = tool("task", output="", metadata={"sessionId": "ses_1"})
    write(tmp_path, opencode(edit, loop, session="ses_2", parentID="ses_1"))
    parent = write(tmp_path, opencode(tool("task", output="Done", metadata={"sessionId": "ses_2"})))
    assert calls_of(read_transcript(parent)) == [("task", {}), ("edit", {"path": "a.py"})]


def test_the_database_is_only_read(tmp_path):
    reference = write_opencode_database(tmp_path, opencode(said("user", "Fix")))
    before = (tmp_path / "opencode.db").read_bytes()
    read_transcript(reference)
    for wrong in ("opencode.db#ses_9", "other.db#ses_1"):
        with pytest.raises(BatonError):
            read_transcript(tmp_path / wrong)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_version_2_is_found_and_read_in_place_of_the_copy_it_left_behind(workspace):
    failed = {"status": "completed", "content": [{"type": "text", "text": "boom"}], "metadata": {"exit": 2}}
    call = {"type": "tool", "id": "a", "name": "shell", "state": failed}
    messages = [
        ("user", {"text": "Fix"}),
        ("model-switched", {}),
        ("assistant", {"content": [{"type": "text", "text": "Building"}, call]}),
        ("compaction", {"status": "failed", "error": {"message": "Busy"}}),
        ("compaction", {"status": "completed", "summary": "So far"}),
        ("shell", {"command": "ls", "exit": 0, "output": {"output": "a.py"}}),
        ("idle", {"outcome": "failed", "error": {"message": "No route"}}),
    ]
    home = Path.home() / ".local/share/opencode"
    write_opencode_database(home, opencode(said("user", "Stale"), cwd=str(workspace)))
    with closing(sqlite3.connect(home / "opencode.db")) as db, db:
        db.execute("CREATE TABLE session_v2 AS SELECT * FROM session")
        db.execute("CREATE TABLE session_message (id, session_id, type, seq, data)")
        rows = [(f"msg_{n}", kind, n, json.dumps(data)) for n, (kind, data) in enumerate(messages)]
        db.executemany("INSERT INTO session_message VALUES (?, 'ses_1', ?, ?, ?)", reversed(rows))
    (found,) = every_session(workspace)
    transcript = read_transcript(Path(found.session))
    assert not transcript.notices
    assert outline(transcript.records) == [
        "user: Fix",
        "assistant: Building | shell()",
        "failed 2: boom",
        "compaction: So far",
        "assistant: bash()",
        "ok 0: a.py",
        "assistant: No route",
    ]


def test_the_users_own_command_a_stop_and_a_rule_are_told_apart(tmp_path):
    ran = {"type": "text", "text": "The following tool was executed by the user", "synthetic": True}
    export = opencode(
        ({"role": "user"}, [ran]),
        tool("bash", input={"command": "ls"}, output="a.py"),
        said("user", "Go"),
        tool("bash", output="<metadata>\nUser aborted the command\n</metadata>", metadata={"exit": None}),
        tool("edit", "error", error="The user has specified a rule which prevents you from using this."),
    )
    transcript = read_transcript(write_export(tmp_path, export))
    assert [action.by for action in actions_of(transcript)] == ["user", "agent", "agent"]
    outcomes = [entry.outcome for entry in transcript.records if entry.type == "result"]
    assert outcomes == ["unknown", "stopped", "not_run"]
