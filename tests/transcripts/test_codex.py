import json

import pytest

from baton_ls.recall.listing import every_session
from baton_ls.session.actions import patch_changes
from baton_ls.session.entries import Said
from baton_ls.transcripts import read_transcript
from tests.support.logs import assistant, calls_of, codex, read_lines, user, write_lines
from tests.transcripts.outline import actions_of, outline

PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"


def call(call_id, name, **arguments):
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}


def output(call_id, text, status=""):
    header = f"Chunk ID: 1\nWall time: 1 seconds\nProcess {status}\nOutput:\n" if status else ""
    return {"type": "function_call_output", "call_id": call_id, "output": header + text}


def event(kind, /, **fields):
    return "event_msg", {"type": kind, **fields}


def patch(call_id):
    return {"type": "custom_tool_call", "call_id": call_id, "name": "apply_patch", "input": PATCH}


def item(kind, item_id, /, **fields):
    return event("item_completed", item={"type": kind, "id": item_id, **fields})


def script(call_id, source):
    return {"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": source}


def printed(call_id, *texts, state="completed"):
    content = [f"Script {state}\nWall time 0.1 seconds\nOutput:\n", *texts]
    return {"type": "custom_tool_call_output", "call_id": call_id, "output": content}


def thread(number):
    return f"{number:08}-0000-0000-0000-{0:012}"


def rollout(home, name, *payloads, base=None, folder="sessions/2026/03/01"):
    meta = {"history_base": {"thread_id": base[0], "end_ordinal_exclusive": base[1]}} if base else {}
    log = enumerate(codex(*payloads, cwd=str(home), **meta), base[1] if base else 0)
    return write_lines(home / folder / f"rollout-t-{name}.jsonl", [each | {"ordinal": n} for n, each in log])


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
        "failed 1: no",
    ]
    assert "SEALED" not in repr(records)


def test_what_the_desktop_app_adds_is_not_the_users(tmp_path):
    timer = "<heartbeat>Check the build</heartbeat>"
    log = codex(
        user(["<app-context>Desktop</app-context>", "# Files mentioned:\n## a.png\n## My request:\nFix it"]),
        event("agent_message", message="Done"),
        assistant("Done\n<oai-mem-citation>notes</oai-mem-citation>"),
        user(timer),
        event("user_message", message=timer),
    )
    assert outline(read_lines(tmp_path, log).records) == ["user: Fix it", "assistant: Done", f"note: {timer}"]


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
    assert outline(read_lines(tmp_path, log).records)[1:] == [
        "running #7: collecting\n",
        "ok 0 #8: built",
        "assistant: write_stdin()",
        "failed 1 #7: 1 failed",
    ]


def test_patches_succeed_fail_or_are_refused(tmp_path):
    applied = json.dumps({"output": "Success", "metadata": {"exit_code": 0}})
    outputs = [applied, "apply_patch verification failed: no match", "patch rejected by user"]
    log = codex(*(item for n, text in enumerate(outputs) for item in (patch(str(n)), output(str(n), text))))
    transcript = read_lines(tmp_path, log)
    assert [line.split(":")[0] for line in outline(transcript.records)[1::2]] == [
        "ok 0",
        "failed",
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
    assert outline(transcript.records) == ["user: Fix it", "assistant: shell()", "unknown: cart.py"]
    assert (transcript.header.id, transcript.header.workspace, transcript.notices) == (
        "codex-old",
        "/shop",
        [],
    )


def test_a_spawned_agents_patches_reach_the_parent(tmp_path):
    rollout(
        tmp_path, thread(2), user("Sub"), patch("p"), output("p", "Success"), folder="sessions/2026/03/02"
    )
    log = rollout(
        tmp_path, thread(1), call("s", "spawn_agent"), output("s", json.dumps({"agent_id": thread(2)}))
    )
    (_, (_, arguments)) = calls_of(read_transcript(log))
    assert arguments == {"path": "cart.py"}


def test_goals_and_answers_are_the_users_words_unless_the_model_set_them(tmp_path):
    answers = json.dumps([{"question": "Round up?", "answer": "No, down"}])
    reply = f"<send_user_message_question_reply>{answers}</send_user_message_question_reply>"
    log = codex(
        event("thread_goal_updated", goal={"objective": "Use cents"}),
        event("thread_goal_updated", goal={"objective": "Use cents", "status": "paused"}),
        event("thread_goal_updated", goal={"objective": "Push it"}, turnId="t"),
        event("thread_goal_updated", goal={"objective": "Push it", "status": "paused"}),
        user(reply),
        item("UserMessage", "u", content=[{"type": "text", "text": reply}]),
        event("task_complete", error={"message": "Out of quota"}),
    )
    assert outline(read_lines(tmp_path, log).records) == [
        "user: /goal Use cents",
        "goal: Use cents",
        "goal: ",
        "goal: Push it",
        "goal: ",
        "assistant: ask()",
        "ok: Round up?\nNo, down",
        "assistant: Out of quota",
    ]


def test_a_server_that_is_ended_with_codex_has_not_failed(tmp_path):
    log = codex(
        item("EnteredReviewMode", "r", user_facing_hint="current changes"),
        call("a", "exec_command", cmd="serve"),
        output("a", "listening", "running with session ID 7"),
        event("task_complete"),
        item("CommandExecution", "a", status="failed", exit_code=137),
    )
    assert outline(read_lines(tmp_path, log).records)[::2] == [
        "user: /review current changes",
        "stopped #7: listening",
    ]


def test_the_summary_that_a_compaction_asked_for_is_no_reply(tmp_path):
    log = codex(user("One"), assistant("So far"), ("compacted", {"message": "So far"}), assistant("Next"))
    assert outline(read_lines(tmp_path, log).records) == [
        "user: One",
        "compaction: So far",
        "assistant: Next",
    ]


def test_a_scripts_commands_and_patches_come_from_its_events(tmp_path):
    changes = {
        "/shop/a.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n", "move_path": "/shop/b.py"},
        "/shop/new.py": {"type": "add", "content": "x\n"},
    }
    ran = {"command": ["bash", "-lc", "pytest"], "cwd": "file:///my%20shop", "aggregated_output": "boom"}
    log = codex(
        script("a", "await tools.apply_patch(patch); text((await tools.exec_command({cmd})).output)"),
        item("FileChange", "exec-1", changes=changes, status="completed", stdout="Success"),
        item("CommandExecution", "exec-2", status="failed", exit_code=1, **ran),
        printed("a", "boom"),
        script("b", "await tools.exec_command({cmd: 'rm x'})"),
        item("CommandExecution", "exec-3", command=["bash", "-lc", "rm x"], status="declined"),
        output("b", "aborted by user"),
        ("token_usage_record", {}),
        history_mode="paginated",
    )
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records)[1::2] == [
        "ok: Success",
        "failed 1: boom",
        "refused: ",
        "stopped: aborted by user",
    ]
    (_, patched), command, *_ = calls_of(transcript)
    assert [(c.how, c.path, c.moved_to) for c in patch_changes(patched["input"])] == [
        ("edit", "/shop/a.py", "/shop/b.py"),
        ("write", "/shop/new.py", ""),
    ]
    assert (command, transcript.notices) == (("exec_command", {"cmd": "pytest", "workdir": "/my shop"}), [])


def test_without_events_a_scripts_literal_calls_are_read(tmp_path):
    source = r"""// tools.exec_command({cmd: "never"})
    await tools.update_plan({plan: [{step: 'It\'s "done"', status: "completed"},]});
    for (const r of await Promise.all([
        tools.exec_command({cmd: `echo "tools.x()"`, workdir: root}), tools.exec_command({"cmd": "make\n"}),
    ])) text(r);"""
    log = codex(
        script("a", source),
        printed(
            "a", json.dumps({"chunk_id": "1", "exit_code": 0, "output": "hi"}), state="running with cell ID 4"
        ),
        call("w", "wait", cell_id="4"),
        printed("w", json.dumps({"chunk_id": "2", "session_id": 7, "output": "cc\n"})),
        script("b", "text(await tools.write_stdin({session_id: 7}))"),
        printed("b", json.dumps({"chunk_id": "3", "exit_code": 2, "output": "boom"})),
    )
    transcript = read_lines(tmp_path, log)
    assert calls_of(transcript)[:3] == [
        ("update_plan", {"plan": [{"step": 'It\'s "done"', "status": "completed"}]}),
        ("exec_command", {"cmd": 'echo "tools.x()"', "workdir": None}),
        ("exec_command", {"cmd": "make\n"}),
    ]
    assert outline(transcript.records)[3::2] == ["ok 0: hi", "running #7: cc\n", "failed 2 #7: boom"]


def test_a_process_whose_id_a_script_printed_in_its_own_words_runs_until_its_last_poll(tmp_path):
    poll = "text((await tools.write_stdin({session_id: 4101})).output)"
    log = codex(
        *(script("a", "tools.exec_command({cmd: 'make'})"), printed("a", "cc", "job 4101")),
        *(script("b", "tools.exec_command({cmd: 'ls'})"), printed("b", "41010.txt")),
        *(script("c", poll), printed("c", "ld"), script("d", poll), printed("d", "built")),
    )
    assert outline(read_lines(tmp_path, log).records)[1::2] == [
        "running #4101: cc\njob 4101",
        "unknown: 41010.txt",
        "running #4101: ld",
        "unknown #4101: built",
    ]


def test_a_script_that_polls_its_own_command_is_that_command(tmp_path):
    source = (
        "let r = await tools.exec_command({cmd: 'make'}); await tools.write_stdin({session_id: r.session_id})"
    )
    pieces = [
        {"chunk_id": "1", "session_id": 7, "output": "cc"},
        {"chunk_id": "2", "exit_code": 2, "output": "no"},
    ]
    log = codex(script("a", source), printed("a", *map(json.dumps, pieces)))
    assert outline(read_lines(tmp_path, log).records) == ["assistant: exec_command()", "failed 2: cc\nno"]


@pytest.mark.parametrize(("second", "posix"), [("'git push'", True), ("command", False)])
def test_commands_that_share_one_output_are_one_run_of_unknown_outcome(tmp_path, second, posix):
    source = f"tools.exec_command({{cmd: 'make'}}); tools.exec_command({{cmd: {second}}})"
    transcript = read_lines(tmp_path, codex(script("a", source), printed("a", "both")))
    (action,) = actions_of(transcript)
    assert (action.kind, action.text, action.posix) == ("shell", "make\ngit push" if posix else source, posix)
    assert transcript.records[1].outcome == "unknown"


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("tools.exec_command({cmd: `cat ${name}`})", [printed("a", "x")]),
        ("tools.exec_command({cmd: 'a'}); tools.exec_command({cmd: 'b'})", [printed("a", "both")]),
        ("tools.mcp__docs__search({q: 'a'})", [printed("a", "x")]),
        ("tools.exec_command({cmd: 'a'})", [printed("a", "Script error:\nno", state="failed")]),
        ("tools.exec_command({cmd: 'a'})", []),
    ],
)
def test_a_script_that_cannot_be_unfolded_stays_as_it_is(tmp_path, source, answer):
    assert calls_of(read_lines(tmp_path, codex(script("a", source), *answer))) == [
        ("exec", {"input": source})
    ]


def test_a_forked_agent_adds_only_its_own_patches(tmp_path):
    def patched(name):
        return event("patch_apply_end", call_id=f"exec-{name}", changes={name: {"type": "delete"}})

    rollout(tmp_path, thread(2), patched("parents.py"), patched("own.py"))
    started = item("SubAgentActivity", "s", kind="started", agent_thread_id=thread(2))
    transcript = read_transcript(rollout(tmp_path, thread(1), patched("parents.py"), started))
    paths = [action.paths[0] for action in actions_of(transcript)]
    assert paths == ["parents.py", "own.py"]


def test_a_rewind_and_a_fork_go_on_from_the_files_before_them(tmp_path):
    first = rollout(tmp_path, thread(1), user("One"), user("Wrong"))
    rollout(
        tmp_path, f"{thread(1)}_{thread(2)}", user("Two"), base=(thread(1), 2), folder="archived_sessions"
    )
    fork = rollout(tmp_path, thread(3), user("Three"), base=(thread(2), 4))
    assert outline(read_transcript(fork).records) == ["user: One", "user: Two", "user: Three"]
    first.unlink()
    transcript = read_transcript(fork)
    assert outline(transcript.records) == ["user: Two", "user: Three"]
    assert "start of this session is missing" in transcript.notices[0]


def test_files_that_go_on_from_each_other_are_read_once(tmp_path):
    rollout(tmp_path, thread(1), user("One"), base=(thread(1), 0))
    log = rollout(tmp_path, thread(2), user("Two"), base=(thread(1), 2))
    assert outline(read_transcript(log).records) == ["user: One", "user: Two"]


def test_a_rewound_thread_is_listed_once_under_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    rollout(tmp_path, thread(1), user("One"), user("Wrong"))
    rewound = rollout(tmp_path, f"{thread(1)}_{thread(2)}", base=(thread(1), 2))
    write_lines(tmp_path / "session_index.jsonl", [{"id": thread(1), "thread_name": "Cart"}])
    assert [(found.session, found.title) for found in every_session(tmp_path)] == [(str(rewound), "Cart")]


def test_the_prompts_that_a_compaction_keeps_are_not_forgotten(tmp_path):
    history = [user("Kept"), {"type": "compaction", "encrypted_content": "SEALED"}]
    turns = [user("Dropped"), assistant("A"), user("Kept"), assistant("B")]
    assert read_lines(tmp_path, codex(*turns)).forgotten == set()
    for summary in ("", "So far"):
        compacted = ("compacted", {"message": summary, "replacement_history": history})
        assert read_lines(tmp_path, codex(*turns, compacted, user("New"))).forgotten == {1, 2, 4}


def test_a_plan_waits_until_a_button_or_a_message_answers_it(tmp_path):
    def proposed(plan):
        return assistant(f"Here.\n<proposed_plan>\n{plan}\n</proposed_plan>")

    log = codex(
        *(proposed("One"), user("Shorter"), proposed("Two"), user("PLEASE IMPLEMENT THIS PLAN:\nTwo")),
        proposed("Three"),
    )
    transcript = read_lines(tmp_path, log)
    assert [line for line in outline(transcript.records) if line != "assistant: Here. | plan()"] == [
        "unknown: ",
        "user: Shorter",
        "ok: ",
        "user: Implement the plan.",
    ]
    assert [action.text for action in actions_of(transcript)] == ["One", "Two", "Three"]


def test_an_answer_is_words_and_not_json(tmp_path):
    given = json.dumps({"answers": {"q": {"answers": ["Cents", "user_note: and round down"]}}})
    log = codex(
        call("a", "request_user_input", questions=[{"id": "q", "question": "Unit?"}]), output("a", given)
    )
    result = read_lines(tmp_path, log).records[1]
    assert result.said == [Said("Cents\nand round down", "Unit?")] and "{" not in result.text


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("exec command rejected by user", "refused"),
        (
            'exec_command failed for `rm x`: CreateProcess { message: "Rejected(\\"rejected by user\\")" }',
            "refused",
        ),
        ("patch rejected: writing outside of the project; rejected by user approval settings", "not_run"),
        ("Wall time: 3.0 seconds\naborted by user", "stopped"),
        ("rejected 3 of 5 rows", "unknown"),
    ],
)
def test_the_sandbox_is_not_the_user(tmp_path, text, outcome):
    log = codex(call("a", "exec_command", cmd="rm x"), output("a", text))
    assert read_lines(tmp_path, log).records[1].outcome == outcome


def test_a_command_runs_until_a_poll_says_otherwise_and_ctrl_c_is_no_failure(tmp_path):
    started = [call("a", "exec_command", cmd="serve"), output("a", "up", "running with session ID 7")]
    stop = [call("p", "write_stdin", session_id=7, chars="\x03"), output("p", "^C", "exited with code 1")]
    assert outline(read_lines(tmp_path, codex(*started)).records)[1] == "running #7: up"
    assert outline(read_lines(tmp_path, codex(*started, *stop)).records)[1::2] == [
        "running #7: up",
        "stopped #7: ^C",
    ]


def test_a_sub_agent_reports_once_under_its_task(tmp_path):
    state = {"completed": "Two faults"}
    notice = json.dumps({"agent_id": thread(2), "status": state})
    log = codex(
        *(call("s", "spawn_agent", message="Review"), output("s", json.dumps({"agent_id": thread(2)}))),
        call("w", "wait_agent"),
        output("w", json.dumps({"status": {thread(2): state}}, separators=(",", ":"))),
        user(f"<subagent_notification>{notice}</subagent_notification>"),
    )
    assert outline(read_lines(tmp_path, log).records)[4:] == [
        f"ended: #{thread(2)} ok",
        "summary Review: Two faults",
    ]


def test_commentary_does_not_end_a_turn_and_powershell_is_not_parsed(tmp_path):
    log = codex(
        *(user("Go"), assistant("Looking", phase="commentary"), user("More")),
        *(
            call("a", "shell_command", command="dir"),
            output("a", "x"),
            assistant("Done", phase="final_answer"),
        ),
        cwd="C:\\shop",
    )
    transcript = read_lines(tmp_path, log)
    assert [entry.stop for entry in transcript.records if entry.type == "assistant"] == [
        "tools",
        "tools",
        "end",
    ]
    assert not actions_of(transcript)[0].posix


def test_an_mcp_edit_that_failed_is_no_change(tmp_path):
    edit = call("a", "edit_file", path="a.py") | {"namespace": "mcp__files__"}
    failed = event("mcp_tool_call_end", call_id="a", result={"Ok": {"isError": True}})
    transcript = read_lines(tmp_path, codex(edit, failed, output("a", "No match")))
    assert outline(transcript.records) == ["assistant: mcp__files__edit_file()", "failed: No match"]


def test_comments_on_a_reply_a_diff_or_a_page_are_the_users_words(tmp_path):
    notes = json.dumps([{"text": "It runs hourly.", "annotation": "Nightly."}, {"text": "Only picked"}])
    prompt = (
        f"# Response annotations:\nAnswer each.\n<response-annotations>\n{notes}\n</response-annotations>\n\n"
        "# Diff comments:\n\n## User Comment 1\nFile: a.py\nSide: R\nLines: 6\n"
        "Comment:\nDrop it.\nAll of it.\n\n"
        '# Browser comments:\n\n## User Comment 2\nTarget: "Pay"\nNearby text: "x"\n'
        "Comment:\nGreen.\n\n## My request:\n"
    )
    (record,) = read_lines(tmp_path, codex(user([prompt, "The next image shows the page."]))).records
    assert (
        record.text
        == '> It runs hourly.\n\nNightly.\n\n> a.py, 6\n\nDrop it.\nAll of it.\n\n> "Pay"\n\nGreen.'
    )


def test_a_prompt_whose_item_was_lost_is_read_from_its_event(tmp_path):
    told = [event("user_message", message=text) for text in ("One", "Two", "Three")]
    log = codex(told[0], assistant("A"), told[1], user("Two"), assistant("B"), told[2])
    assert outline(read_lines(tmp_path, log).records)[::2] == ["user: One", "user: Two", "user: Three"]
