import pytest

from baton_ls.session.entries import Said, Task
from baton_ls.transcripts import read_transcript
from tests.support.logs import (
    answer,
    assistant,
    calls_of,
    claude,
    read_lines,
    use,
    user,
    write_lines,
)
from tests.transcripts.outline import actions_of, outline

SLASH = (
    "<command-message>x</command-message>\n<command-name>/{}</command-name>\n<command-args>{}</command-args>"
)
META, SIDE = {"isMeta": True}, {"isSidechain": True}
SUB_AGENT = [
    user("Rename it"),
    assistant("Chatter", use("r", "Read", file_path="cart.py")),
    answer("r", "text"),
    assistant(use("e", "Edit", file_path="cart.py", old_string="a", new_string="b")),
    answer("e", "done"),
    assistant(use("f", "Write", file_path="failed.py", content="x")),
    answer("f", "denied", error=True),
    assistant(
        use("m", "Bash", command="git -C 'my shop' mv a.py b.py"), use("l", "Bash", command="ls 2>/dev/null")
    ),
    answer("m", ""),
    answer("l", "b.py"),
]


def test_one_response_is_one_reply_even_with_results_between_its_blocks(tmp_path):
    log = claude(
        user("Go"),
        assistant("Both", id="m1"),
        assistant(use("a", "Bash", command="make"), id="m1"),
        answer("a", "Exit code 2\nboom", error=True),
        (assistant(use("b", "Read", file_path="x"), id="m1"), {"parentUuid": "u3"}),
        answer("b", "text\n\n<system-reminder>Mind malware</system-reminder>\n"),
        (assistant("Done", id="m2"), {"parentUuid": "u4"}),
    )
    assert outline(read_lines(tmp_path, log).records) == [
        "user: Go",
        "assistant: Both | Bash() | Read()",
        "failed 2: boom",
        "ok: text",
        "assistant: Done",
    ]


@pytest.mark.parametrize(("parent", "kept"), [("u2", ["user: One", "assistant: A"]), (None, [])])
def test_a_rewind_drops_the_turns_after_its_target(tmp_path, parent, kept):
    log = claude(
        user("One"), assistant("A"), user("Two"), assistant("B"), (user("Again"), {"parentUuid": parent})
    )
    assert outline(read_lines(tmp_path, log).records) == [*kept, "user: Again"]


def test_an_exit_on_a_branch_of_its_own_loses_nothing(tmp_path):
    log = claude(user("One"), assistant("A"), (user(SLASH.format("exit", "")), {"parentUuid": None}))
    assert outline(read_lines(tmp_path, log).records) == ["user: One", "assistant: A"]


def test_records_without_links_are_read_in_order_and_repeated_ones_once(tmp_path):
    log = claude(user("One"), assistant("A"), user("Two"), parentUuid=None)
    assert outline(read_lines(tmp_path, log + log).records) == ["user: One", "assistant: A", "user: Two"]


def test_only_typed_words_are_prompts(tmp_path):
    log = claude(
        (user("<local-command-caveat>Ignore these</local-command-caveat>"), META),
        user(SLASH.format("model", "opus")),
        user("<local-command-stdout>Set</local-command-stdout>"),
        user(SLASH.format("fix", "the cart")),
        (user("Long recipe"), META),
        assistant("On it"),
        user("[Request interrupted by user]"),
        user("<task-notification>Finished</task-notification>"),
        user("<bash-input>git status</bash-input>"),
        user("<bash-stdout>clean</bash-stdout><bash-stderr></bash-stderr>"),
        user("<system-reminder>Hush</system-reminder>\n<ide_selection>x = 1</ide_selection>Why?"),
        user("<div>is this valid?</div>"),
        (user("Implement the following plan:\n\n# Plan\nSteps"), {"planContent": "# Plan\nSteps"}),
    )
    records = read_lines(tmp_path, log).records
    assert outline(records) == [
        "user: /fix the cart",
        "command /fix: Long recipe",
        "assistant: On it",
        "note: Finished",
        "assistant: bash()",
        "unknown: clean",
        "user: Why?",
        "user: <div>is this valid?</div>",
        "user: Implement the following plan:",
        "command plan: # Plan\nSteps",
    ]
    assert records[2].stop == "aborted"
    attached = [each.text for entry in records if entry.type == "user" for each in entry.attachments]
    assert attached == ["x = 1"]


def test_words_typed_during_a_turn_or_with_a_refusal_are_kept(tmp_path):
    refusal = "The user doesn't want to proceed with this tool use. To go on, the user said:\nUse git rm"
    log = claude(
        assistant(use("a", "Bash", command="rm x")),
        {"type": "queue-operation", "operation": "enqueue", "content": "Keep the tests"},
        {"type": "queue-operation", "operation": "remove"},
        answer("a", refusal, error=True),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Keep the tests"}},
    )
    records = read_lines(tmp_path, log).records
    assert outline(records)[1:] == [f"refused: {refusal}", "user: Keep the tests"]
    assert records[1].said == [Said("Use git rm")]


def test_a_compaction_is_its_summary_and_the_segment_it_preserved(tmp_path):
    text = "This session is being continued.\n\nAnalysis:\nHm\n\nSummary:\n1. Cart\n"
    text += "Please continue the conversation."
    boundary = {"type": "system", "uuid": "b", "parentUuid": None, "logicalParentUuid": "gone"}
    boundary["compactMetadata"] = {"preTokens": 9000, "preservedSegment": {"headUuid": "u2"}}
    summary = (user(text), {"isCompactSummary": True, "parentUuid": "b"})
    transcript = read_lines(tmp_path, claude(user("Old"), assistant("Kept"), boundary, summary, user("New")))
    compaction = transcript.context.compaction
    assert (compaction.document, compaction.tokens_before) == ("1. Cart", 9000)
    assert outline(transcript.context.entries) == ["assistant: Kept", "user: New"]
    assert transcript.records[0].text == "Old"


@pytest.mark.parametrize("place", ["inline", "progress", "sibling", "folder", "progress and folder"])
def test_a_sub_agents_changes_reach_the_parent_without_its_chatter(tmp_path, place):
    own = claude(*SUB_AGENT, start=2, agentId="a1", **SIDE)
    between = [(message, SIDE) for message in SUB_AGENT] if place == "inline" else []
    if "progress" in place:
        between = [{"type": "progress", "data": {"type": "agent_progress", "message": each}} for each in own]
    if "folder" in place:
        write_lines(tmp_path / "log" / "subagents" / "agent-a1.jsonl", own)
    if place == "sibling":
        write_lines(tmp_path / "agent-a1.jsonl", own)
    late = {"timestamp": "2026-03-01T11:00:00Z"}
    report = (answer("t", "Renamed"), {"toolUseResult": {"agentId": "a1"}, **late})
    log = claude(user("Go"), assistant(use("t", "Task")), *between, report, (assistant("Done"), late))
    transcript = read_lines(tmp_path, log)
    assert calls_of(transcript)[1:] == [
        ("Edit", {"path": "cart.py"}),
        ("Bash", {"command": "git -C 'my shop' mv a.py b.py"}),
    ]
    lines = outline(transcript.records)
    assert (lines[2], lines[-1], len(lines)) == ("ok: Renamed", "assistant: Done", 7)
    assert [action.by for action in actions_of(transcript)] == ["agent", "subagent", "subagent"]


def test_a_sub_agents_own_file_is_a_session_with_its_own_id(tmp_path):
    transcript = read_transcript(
        write_lines(tmp_path / "agent-a1.jsonl", claude(*SUB_AGENT, agentId="a1", **SIDE))
    )
    assert (transcript.header.id, len(calls_of(transcript))) == ("claude-c1-a1", 5)


def test_the_header_has_the_users_title_and_the_last_branch(tmp_path):
    log = claude(
        {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"},
        (user("Go"), {"gitBranch": "main"}),
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "Generated"},
        (assistant("Ok"), {"gitBranch": "fix", "cwd": "/shop/sub"}),
    )
    header = read_lines(tmp_path, log).header
    assert (header.title, header.branch, header.workspace, header.created) == (
        "Mine",
        "fix",
        "/shop",
        1772359202,
    )
    assert read_lines(tmp_path, log[:2]).header.title == "Go"


def test_a_setting_does_not_become_a_task_through_the_next_commands_report(tmp_path):
    log = claude(
        user(SLASH.format("model", "opus")),
        user("<local-command-stdout>Set</local-command-stdout>"),
        {"type": "system", "subtype": "local_command", "content": "<command-name>/context</command-name>"},
        (user("## Usage"), META),
        {"type": "api-request-blob", "message": user("A copy of a request")},
    )
    transcript = read_lines(tmp_path, log)
    assert (outline(transcript.records), transcript.notices) == (["note: ## Usage"], [])


def test_only_words_of_human_origin_are_prompts(tmp_path):
    def queued(text, kind):
        return (
            {"type": "queue-operation", "operation": "enqueue", "content": text},
            {"type": "queue-operation", "operation": "remove", "reason": "absorbed_mid_turn"},
            {
                "type": "attachment",
                "attachment": {"type": "queued_command", "prompt": text, "origin": {"kind": kind}},
            },
        )

    pasted = user('Why?\n<pasted_content id="1f">\nboom\n</pasted_content id="1f">\nBe brief.')
    peer = (user("Push it"), {"origin": {"kind": "peer"}})
    log = claude(pasted, peer, *queued("Merge it", "peer"), *queued("Wait", "human"))
    assert outline(read_lines(tmp_path, log).records) == [
        "user: Why?\nboom\nBe brief.",
        "note: Push it",
        "note: Merge it",
        "user: Wait",
    ]


def test_a_command_that_was_stopped_while_it_ran_was_not_refused(tmp_path):
    stopped = answer("a", "The user doesn't want to proceed with this tool use.", error=True)
    log = claude(
        assistant(use("a", "Bash", command="make")), (stopped, {"toolCallEnded": "stopped_during_run"})
    )
    assert outline(read_lines(tmp_path, log).records)[1].startswith("stopped: [Request interrupted")


def queue(operation, content=None, **fields):
    return {"type": "queue-operation", "operation": operation, "content": content, **fields}


def notification(job, status, summary, more=""):
    fields = f"<task-id>{job}</task-id><status>{status}</status><summary>{summary}</summary>{more}"
    return f"<task-notification>{fields}</task-notification>"


def test_each_queued_message_is_read_once_wherever_it_was_logged(tmp_path):
    late = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Late record"}}
    log = claude(
        user("Go"),
        queue("enqueue", notification("b1", "completed", "Built")),  # and never taken out again
        *(queue("enqueue", "Old form"), queue("remove"), assistant("A")),
        *(
            queue("enqueue", "New form"),
            queue("remove", "New form", reason="absorbed_mid_turn"),
            assistant("B"),
        ),
        *(queue("enqueue", "Late record"), queue("remove", "Late record"), assistant("C"), late),
        *(queue("enqueue", "Taken back"), queue("popAll")),
        *(queue("enqueue", "Next turn"), queue("dequeue"), user("Next turn"), assistant("D")),
        queue("enqueue", "Never seen"),
    )
    typed = [entry.text for entry in read_lines(tmp_path, log).records if entry.type == "user"]
    assert typed == ["Go", "Old form", "New form", "Late record", "Next turn", "Never seen"]


@pytest.mark.parametrize(
    ("text", "version", "outcome"),
    [
        ("Exit code 1\nboom", "2.1.9", "failed"),
        ("Exit code 137\n[Request interrupted by user for tool use]", "2.1.9", "stopped"),
        ("PreToolUse:Bash hook error: no", "2.0.1", "not_run"),
        ("Permission to use Bash has been denied.", "2.0.1", "not_run"),
        ("A hook's own words", "2.1.9", "not_run"),
        ("fatal: no such branch", "1.0.9", "failed"),
        ("The user doesn't want to take this action right now.", "2.1.9", "refused"),
    ],
)
def test_only_the_user_refuses_and_only_a_command_that_ran_fails(tmp_path, text, version, outcome):
    log = claude(assistant(use("a", "Bash", command="make")), answer("a", text, error=True), version=version)
    assert read_lines(tmp_path, log).records[1].outcome == outcome


def test_background_work_has_an_id_and_ends_by_poll_notification_or_kill(tmp_path):
    started = "Command running in background with ID: b1. Output is being written to: /t/b1.output"
    report = notification("a1", "completed", "Agent finished", "<result>Two <b>faults</b></result>")
    log = claude(
        assistant(use("1", "Bash", command="make"), use("2", "Agent", description="Review")),
        answer("1", started),
        (answer("2", "Launched"), {"toolUseResult": {"isAsync": True, "agentId": "a1"}}),
        assistant(use("3", "TaskOutput", task_id="b1")),
        answer("3", "<status>completed</status><exit_code>2</exit_code><output>boom</output>"),
        *(queue("enqueue", report), queue("dequeue"), user(report)),
        user(notification("b2", "failed", 'Command "lint" failed with exit code 3')),
        *(assistant(use("4", "KillShell", shell_id="b3")), answer("4", "Killed")),
        user(SLASH.format("exit", "")),
    )
    records = read_lines(tmp_path, log).records
    assert [line for line in outline(records) if not line.startswith(("assistant", "note"))] == [
        f"running #b1: {started}",
        "running #a1: Launched",
        "failed 2 #b1: boom",
        "ended: #a1 ok",
        "summary Review: Two <b>faults</b>",
        "ended: #b2 failed 3",
        "ok: Killed",
        "ended: #b3 stopped",
        "ended: # unknown",
    ]
    assert records[1].output_file == "/t/b1.output"


@pytest.mark.parametrize("has_detail", [True, False])
def test_answers_keep_their_quotation_marks_and_their_questions(tmp_path, has_detail):
    answers = {'Is "Buy" right?': 'No, "Order", then "Pay"', "Colour?": "Red"}
    pairs = ", ".join(f'"{question}"="{words}"' for question, words in answers.items())
    result = answer("a", f"Your questions have been answered: {pairs}. You can now continue.")
    log = claude(
        assistant(use("a", "AskUserQuestion", questions=[{"question": each} for each in answers])),
        (result, {"toolUseResult": {"answers": answers} if has_detail else {}}),
    )
    assert read_lines(tmp_path, log).records[1].said == [Said(w, q) for q, w in answers.items()]


def test_tasks_plans_and_commands_are_typed(tmp_path):
    log = claude(
        assistant(use("1", "TaskCreate", subject="Ledger")),
        answer("1", "Task #7 created successfully: Ledger"),
        assistant(
            use("2", "TaskUpdate", taskId="7", status="completed"), use("3", "ExitPlanMode", plan="Draft")
        ),
        (answer("3", "Approved"), {"toolUseResult": {"plan": "As edited"}}),
        (assistant(use("4", "PowerShell", command="dir")), {"cwd": "/shop/lib"}),
    )
    created, updated, plan, command = actions_of(read_lines(tmp_path, log))
    assert (created.tasks, updated.tasks) == ((Task("7", "Ledger", "pending"),), (Task("7", "", "done"),))
    assert not created.replaces_tasks and plan.text == "As edited"
    assert (command.folder, command.posix, command.keeps_folder) == ("/shop/lib", False, True)


def test_goals_skills_and_a_hooks_text_are_not_the_users_words(tmp_path):
    def attached(kind, **fields):
        return {"type": "attachment", "attachment": {"type": kind, **fields}}

    log = claude(
        user(SLASH.format("goal", "Tests pass")),
        *[attached("goal_status", condition="Tests pass", met=False)] * 2,
        attached("hook_additional_context", content=["## Goal\nEarlier work"]),
        *(assistant(use("a", "Skill", skill="migrate")), answer("a", "Launching")),
        (user("Base directory for this skill: /skills/migrate\n\nSteps"), META),
        attached("goal_status", condition="Tests pass", met=True),
        *({"type": kind} for kind in ("memory-mode", "derived-from", "data-flow-records")),
    )
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records) == [
        "user: /goal Tests pass",
        "goal: Tests pass",
        "note: ## Goal\nEarlier work",
        "assistant: Skill()",
        "ok: Launching",
        "skill: migrate /skills/migrate/SKILL.md",
        "note: Steps",
        "goal: ",
    ]
    assert not transcript.notices


def test_a_worktree_a_branch_or_cd_the_command_is_a_move_and_the_shells_cd_is_not(tmp_path):
    def at(cwd, branch="main"):
        return assistant("x"), {"cwd": cwd, "gitBranch": branch}

    log = claude(
        *(
            at("/shop"),
            at("/shop/lib"),
            at("/tmp"),
            at("/shop/.claude/worktrees/fix/lib", "fix"),
            at("/shop"),
        ),
        *({"type": "relocated", "relocatedCwd": "/other"}, at("/other/lib", "dev")),
    )
    assert [line for line in outline(read_lines(tmp_path, log).records) if line.startswith("moved")] == [
        "moved: /shop/.claude/worktrees/fix fix",
        "moved: /shop main",
        "moved: /other",
        "moved: dev",
    ]


def test_a_turn_that_was_stopped_before_any_reply_is_marked(tmp_path):
    log = claude(user("One"), assistant("A"), user("Two"), user("[Request interrupted by user]"))
    records = read_lines(tmp_path, log).records
    assert (records[1].stop, outline(records)[2:]) == ("end", ["user: Two", "assistant: aborted"])


@pytest.mark.parametrize("tag", ["baton-briefing", "baton-reminder"])
def test_what_baton_sent_ahead_of_a_prompt_is_not_the_users_words(tmp_path, tag):
    block = f"<{tag}>\nYou are taking over.\n</{tag}>"
    log = read_lines(tmp_path, claude(user(f"{block}\n\nFix the cart"), assistant("Done")))
    assert [(each.type, each.text) for each in log.records[:2]] == [("note", block), ("user", "Fix the cart")]
    assert log.header.title == "Fix the cart"


TURNS = [user("One"), assistant("A"), user("Two"), assistant("B")]


def prompts(tmp_path, log):
    return [entry.text for entry in read_lines(tmp_path, log).records if entry.type == "user"]


def test_a_prompt_that_hangs_on_a_copy_of_an_old_row_is_no_rewind(tmp_path):
    log = claude(*TURNS, (user("Three"), {"parentUuid": "u2"}))
    assert prompts(tmp_path, log) == ["One", "Three"]
    assert prompts(tmp_path, [*log[:4], *log[:2], log[4]]) == ["One", "Two", "Three"]


@pytest.mark.parametrize(
    "wrong",
    [
        (user("Continue from where you left off."), {"parentUuid": "u2", **META}),
        (user("<task-notification>Done</task-notification>"), {"parentUuid": "u2"}),
        (assistant("Late"), {"parentUuid": "u1"}),
    ],
)
def test_only_the_user_can_rewind(tmp_path, wrong):
    assert prompts(tmp_path, claude(*TURNS, wrong, assistant("C"), user("Three"))) == ["One", "Two", "Three"]


def test_a_prompt_that_takes_no_prompts_place_is_no_rewind(tmp_path):
    assert prompts(tmp_path, claude(*TURNS, (user("Three"), {"parentUuid": "u1"}))) == ["One", "Two", "Three"]


def test_a_lost_link_does_not_empty_a_long_session(tmp_path):
    assert len(prompts(tmp_path, claude(*TURNS, *TURNS, (user("More"), {"parentUuid": None})))) == 5


def test_a_rewind_is_seen_through_records_that_are_no_messages(tmp_path):
    hook = {"type": "attachment", "uuid": "h", "parentUuid": "u2", "attachment": {}}
    assert prompts(tmp_path, claude(*TURNS, hook, (user("Again"), {"parentUuid": "h"}))) == ["One", "Again"]


def test_the_work_of_two_windows_on_one_session_is_all_kept(tmp_path):
    other = [(user("Other"), {"parentUuid": "u2"}), assistant("C")]
    log = claude(*TURNS, *other, (user("Three"), {"parentUuid": "u4"}))
    assert prompts(tmp_path, log) == ["One", "Two", "Other", "Three"]


def test_what_a_person_sends_through_a_channel_is_typed_and_an_alert_is_not(tmp_path):
    sent = '<channel source="chat" user="owner">\n{}\n</channel>'
    queued = {"type": "queued_command", "prompt": sent.format("Two"), "origin": {"kind": "channel"}}
    alert = user('<channel source="ci">Build 7 failed</channel>')
    log = claude(
        (user(sent.format("One")), META), {"type": "attachment", "attachment": queued}, (alert, META)
    )
    assert prompts(tmp_path, log) == ["One", "Two"]


@pytest.mark.parametrize(
    ("choice", "words"),
    [("Cents", "Cents\nRound down"), ("Round down", "Round down"), ("(notes only)", "Round down")],
)
@pytest.mark.parametrize("is_typed", [True, False])
def test_an_answer_with_a_note_is_read_once(tmp_path, choice, words, is_typed):
    text = f'Answered: "Unit?"="{choice}" user notes: Round down. You can now continue.'
    detail = {"answers": {"Unit?": choice}, "annotations": {"Unit?": {"notes": "Round down"}}}
    asked = assistant(use("a", "AskUserQuestion", questions=[{"question": "Unit?"}]))
    log = claude(asked, (answer("a", text), {"toolUseResult": detail if is_typed else {}}))
    assert read_lines(tmp_path, log).records[1].said == [Said(words, "Unit?")]
