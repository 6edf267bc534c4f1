import json

from baton_ls.transcripts import read_transcript
from tests.support.logs import assistant, calls_of, codex, outline, read_lines, user, write_lines

PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"


def call(call_id, name, **arguments):
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}


def output(call_id, text, status=""):
    header = f"Chunk ID: 1\nWall time: 1 seconds\nProcess {status}\nOutput:\n" if status else ""
    return {"type": "function_call_output", "call_id": call_id, "output": header + text}


def event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def patch(call_id):
    return {"type": "custom_tool_call", "call_id": call_id, "name": "apply_patch", "input": PATCH}


def test_messages_are_read_once_and_without_the_harness(tmp_path):
    log = codex(
        {"role": "developer", "content": "Sandbox rules"},
        user(["# AGENTS.md instructions for /shop", "<environment_context>x</environment_context>"]),
        user("# Context from my IDE setup:\nOpen: cart.py\n## My request for Codex:\nFix it"),
        event("user_message", message="Fix it"),
        {"type": "reasoning", "summary": [], "encrypted_content": "SEALED"},
        event("agent_message", message="Done"),
        assistant("Done"),
        user("<b>bold</b>"),
        event("user_message", message="<b>bold</b>"),
        user(
            "<user_shell_command><command>ls</command>"
            "<result>Exit code: 1\nOutput:\nno</result></user_shell_command>"
        ),
    )
    records = read_lines(tmp_path, log).records
    assert outline(records) == [
        "user: Fix it",
        "assistant: Done",
        "user: <b>bold</b>",
        "assistant: bash()",
        "error 1: no",
    ]
    assert "SEALED" not in repr(records)


def test_polls_and_late_events_give_a_command_its_outcome(tmp_path):
    log = codex(
        call("a", "exec_command", cmd="pytest"),
        call("b", "exec_command", cmd="make"),
        output("a", "collecting\n", "running with session ID 7"),
        output("b", "", "running with session ID 8"),
        call("p", "write_stdin", session_id=7, chars=""),
        output("p", "1 failed", "exited with code 1"),
        event("exec_command_end", call_id="b", exit_code=0, aggregated_output="built"),
    )
    assert outline(read_lines(tmp_path, log).records)[:3] == [
        "assistant: exec_command() | exec_command()",
        "error 1: collecting\n1 failed",
        "result 0: built",
    ]


def test_patches_succeed_fail_or_are_refused(tmp_path):
    applied = json.dumps({"output": "Success", "metadata": {"exit_code": 0}})
    outputs = [applied, "apply_patch verification failed: no match", "patch rejected by user"]
    log = codex(*(item for n, text in enumerate(outputs) for item in (patch(str(n)), output(str(n), text))))
    transcript = read_lines(tmp_path, log)
    assert [line.split(":")[0] for line in outline(transcript.records)[1::2]] == [
        "result 0",
        "error",
        "refused",
    ]
    assert calls_of(transcript)[0] == ("apply_patch", {"input": PATCH})


def test_a_readable_compaction_counts_and_an_encrypted_one_does_not(tmp_path):
    sealed = ("compacted", {"message": "", "replacement_history": [{"type": "compaction"}]})
    assert read_lines(tmp_path, codex(user("One"), sealed)).context.compaction is None
    context = read_lines(
        tmp_path, codex(user("One"), ("compacted", {"message": "So far"}), user("Two"))
    ).context
    assert outline([context.compaction, *context.entries]) == ["compaction: So far", "user: Two"]


def test_a_rollback_drops_whole_turns(tmp_path):
    turns = [item for word in ("One", "Two", "Three") for item in (user(word), assistant("Ok"))]
    log = codex(*turns, event("thread_rolled_back", num_turns=2), user("Four"))
    assert outline(read_lines(tmp_path, log).records) == ["user: One", "assistant: Ok", "user: Four"]


def test_early_logs_have_no_envelope(tmp_path):
    log = [
        {"id": "old", "timestamp": "2025-06-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
        {"type": "message", **user("<environment_context><cwd>/shop</cwd></environment_context>")},
        {"type": "message", **user("Fix it")},
        {"type": "local_shell_call", "call_id": "a", "action": {"command": ["ls"]}},
        output("a", "cart.py"),
    ]
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records) == ["user: Fix it", "assistant: shell()", "result: cart.py"]
    assert (transcript.header.id, transcript.header.workspace, transcript.notices) == (
        "codex-old",
        "/shop",
        [],
    )


def test_a_spawned_agents_patches_reach_the_parent(tmp_path):
    child, day = "0" * 8 + "-0000" * 3 + "-" + "0" * 12, tmp_path / "2026" / "03" / "01"
    write_lines(day / f"rollout-t-{child}.jsonl", codex(user("Sub"), patch("p"), output("p", "Success")))
    log = codex(call("s", "spawn_agent"), output("s", json.dumps({"agent_id": child})))
    (_, (_, arguments)) = calls_of(read_transcript(write_lines(day / "rollout-parent.jsonl", log)))
    assert arguments == {"input": "*** Begin Patch\n*** Update File: cart.py\n*** End Patch"}
