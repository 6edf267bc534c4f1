import pytest

from baton_ls.transcripts import read_transcript
from tests.support.logs import (
    answer,
    assistant,
    calls_of,
    claude,
    outline,
    read_lines,
    use,
    user,
    write_lines,
)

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
        "error 2: boom",
        "result: text",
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
        "assistant: On it",
        "note: <task-notification>Finished</task-notification>",
        "assistant: bash()",
        "result: clean",
        "user: Why?",
        "user: <div>is this valid?</div>",
        "user: Implement the following plan:",
    ]
    assert records[1].stop == "aborted"
    attached = [each.text for entry in records if entry.type == "user" for each in entry.attachments]
    assert attached == ["Long recipe", "x = 1", "# Plan\nSteps"]


def test_words_typed_during_a_turn_or_with_a_refusal_are_prompts(tmp_path):
    refusal = "The user doesn't want to proceed with this tool use. To go on, the user said:\nUse git rm"
    log = claude(
        assistant(use("a", "Bash", command="rm x")),
        {"type": "queue-operation", "operation": "enqueue", "content": "Keep the tests"},
        {"type": "queue-operation", "operation": "remove"},
        answer("a", refusal, error=True),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Keep the tests"}},
    )
    assert outline(read_lines(tmp_path, log).records)[1:] == [
        f"refused: {refusal}",
        "user: Keep the tests",
        "user: Use git rm",
    ]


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
        ("Edit", {"file_path": "cart.py"}),
        ("Bash", {"command": "git -C 'my shop' mv a.py b.py"}),
    ]
    lines = outline(transcript.records)
    assert (lines[2], lines[-1], len(lines)) == ("result: Renamed", "assistant: Done", 7)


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
    assert outline(read_lines(tmp_path, log).records)[1].startswith("error: [Request interrupted")
