import pytest

from baton_ls.recall.listing import every_session
from baton_ls.session.entries import Said
from baton_ls.transcripts import read_transcript
from tests.support.logs import calls_of, gemini, read_lines, write_json, write_lines
from tests.transcripts.outline import outline


def message(key, kind, content="", *tools):
    return {"id": key, "type": kind, "content": content, "toolCalls": list(tools)}


def tool(name, status="success", args=None, **response):
    result = [{"functionResponse": {"response": response}}] if response else None
    return {"id": name, "name": name, "args": args or {}, "status": status, "result": result}


def test_the_last_copy_of_a_message_counts_and_a_rewind_drops_the_rest(tmp_path):
    failed = tool("run_shell_command", output="Output: boom\nExit Code: 2\nProcess Group PGID: 9")
    log = gemini(
        message("1", "user", [{"text": "Build"}]),
        message("2", "gemini", "Running", tool("run_shell_command", "executing")),
        message("2", "gemini", "Running", failed),
        message("3", "user", "Wrong"),
        message("4", "gemini", "Oh"),
        {"$rewindTo": "3"},
        {"$set": {"summary": "A build"}},
    )
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records) == [
        "user: Build",
        "assistant: Running | run_shell_command()",
        "failed 2: boom",
    ]
    assert transcript.header.title == "A build"


def test_a_snapshot_is_a_compaction_and_a_list_that_lost_its_start_loses_nothing(tmp_path):
    old, kept = message("1", "user", "Old"), message("2", "user", "Kept")
    snapshot = message("s", "user", "<state_snapshot>So far</state_snapshot>")
    thanks = message("t", "gemini", "Got it. Thanks for the additional context!")
    compressed = read_lines(tmp_path, gemini(old, kept, {"$set": {"messages": [snapshot, thanks, kept]}}))
    assert outline(compressed.records) == ["user: Old", "compaction: So far", "user: Kept"]
    assert outline(compressed.context.entries) == ["user: Kept"]
    for listed in ([], [kept], [message("3", "user", "Old"), kept]):
        log = gemini(old, kept, {"$set": {"messages": listed}})
        assert outline(read_lines(tmp_path, log).records) == ["user: Old", "user: Kept"]
        assert outline(read_lines(tmp_path, log[1:]).records) == ["user: Old", "user: Kept"]


def test_a_document_in_its_folder_has_a_workspace_and_its_sub_agents_changes(tmp_path):
    (tmp_path / ".project_root").write_text("/shop\n")
    write = tool("write_file", args={"file_path": "a.py", "content": "x"}, output="ok")
    write_lines(
        tmp_path / "chats" / "g1" / "sub.jsonl", gemini(message("1", "gemini", "", write), kind="subagent")
    )
    denied = tool("replace", "cancelled", error="[Operation Cancelled] Reason: User denied execution.")
    messages = [
        message("1", "user", "See @a.py\n--- Content from referenced files ---\nx = 1"),
        message("2", "gemini", "", denied),
    ]
    transcript = read_transcript(
        write_json(tmp_path / "chats" / "session-1.json", gemini(messages=messages)[0])
    )
    prompt, _, refusal, *_ = transcript.records
    assert (transcript.header.workspace, prompt.text, prompt.attachments[0].text) == (
        "/shop",
        "See @a.py",
        "x = 1",
    )
    assert refusal.outcome == "refused"
    assert ("write_file", {"path": "a.py"}) in calls_of(transcript)


def test_commands_are_read_through_their_wrappers(tmp_path):
    wrapped = "<untrusted_context>\nOutput: boom\nExit Code: 2\n</untrusted_context>"
    ran = "I ran the following shell command:\n```sh\necho \\`x\\`\n```\n\n"
    ran += "This produced the following result:\n```\nCommand exited with code 1.\nno x\n```"
    log = gemini(
        message("1", "gemini", "", tool("run_shell_command", output=wrapped)),
        message("2", "gemini", "[The previous response was interrupted before it completed.]"),
        message("3", "user", ran),
        message("4", "user", "- **Workspace Directories:**\n  - /shop"),
    )
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records)[1:] == [
        "failed 2: boom",
        "assistant: bash()",
        "failed 1: Command exited with code 1.\nno x",
    ]
    assert calls_of(transcript)[1] == ("bash", {"command": "echo `x`"})


def test_the_copies_that_follow_a_snapshot_stand_for_their_originals(tmp_path):
    turns = [message(key, "user", "Go on") for key in "123"]
    log = gemini(
        *turns[:2],
        message("r", "gemini", "", tool("read_file", output="text")),
        turns[2],
        message("s", "user", "<state_snapshot>So far</state_snapshot>"),
        message("2b", "user", "Go on"),
        message("rb", "gemini", [{"functionCall": {"name": "read_file"}}]),
        message("3b", "user", "Go on"),
        {"$patch": {"removeIds": ["1", "2", "r", "3"]}},
    )
    history = ["user: Go on", "compaction: So far", "user: Go on", "assistant: read_file()", "ok: text"]
    transcript = read_lines(tmp_path, log)
    assert (outline(transcript.records), transcript.notices) == ([*history, "user: Go on"], [])
    assert outline(read_lines(tmp_path, [*log, {"$rewindTo": "3b"}]).records) == history


def test_a_session_is_listed_however_late_its_first_prompt_comes(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    folder = tmp_path / ".gemini" / "tmp" / "shop"
    notices = [message(str(n), "info", "Model set") for n in range(30)]
    write_lines(folder / "chats" / "session-1.jsonl", gemini(*notices, message("u", "user", "Go")))
    (folder / ".project_root").write_text(str(tmp_path))
    assert [found.title for found in every_session(tmp_path)] == ["Go"]


@pytest.mark.parametrize("taken_back", [{"$rewindTo": "1"}, {"$patch": {"removeIds": ["1"]}}])
def test_a_request_that_ran_out_of_quota_is_kept(tmp_path, taken_back):
    transcript = read_lines(
        tmp_path, gemini(message("1", "user", "Go"), taken_back, message("2", "error", "429"))
    )
    assert (outline(transcript.records), transcript.notices) == (["user: Go", "assistant: 429"], [])


def test_answers_plans_blocks_and_a_hooks_text_are_typed(tmp_path):
    log = gemini(
        message("1", "user", [{"text": "Go"}, {"text": "<hook_context>Earlier work</hook_context>"}]),
        message(
            "2",
            "gemini",
            "",
            tool("ask_user", args={"questions": [{"question": "Unit?"}]}, output='{"answers":{"0":"Cents"}}'),
            tool(
                "exit_plan_mode", output="Plan rejected. User feedback: Shorter\n\nThe plan is stored at: p"
            ),
            tool("replace", "error", error="Tool execution blocked: a hook"),
            tool("run_shell_command", output="Command is running in background. PID: 42. Initial output:"),
        ),
    )
    records = read_lines(tmp_path, log).records
    assert outline(records)[:2] == ["user: Go", "note: Earlier work"]
    assert [(result.outcome, result.said, result.job) for result in records[3:]] == [
        ("ok", [Said("Cents", "Unit?")], ""),
        ("refused", [Said("Shorter")], ""),
        ("not_run", [], ""),
        ("running", [], "42"),
    ]
