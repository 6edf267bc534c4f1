from baton_ls.transcripts import read_transcript
from tests.support.logs import calls_of, gemini, outline, read_lines, write_json, write_lines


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
        "error 2: boom",
    ]
    assert transcript.header.title == "A build"


def test_a_snapshot_is_a_compaction_and_another_list_replaces_the_messages(tmp_path):
    old, kept = message("1", "user", "Old"), message("2", "user", "Kept")
    snapshot = message("s", "user", "<state_snapshot>So far</state_snapshot>")
    thanks = message("t", "gemini", "Got it. Thanks for the additional context!")
    compressed = read_lines(tmp_path, gemini(old, kept, {"$set": {"messages": [snapshot, thanks, kept]}}))
    assert outline(compressed.records) == ["user: Old", "compaction: So far", "user: Kept"]
    assert outline(compressed.context.entries) == ["user: Kept"]
    assert outline(read_lines(tmp_path, gemini(old, {"$set": {"messages": [kept]}})).records) == [
        "user: Kept"
    ]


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
    assert refusal.refused
    assert ("write_file", {"file_path": "a.py"}) in calls_of(transcript)
