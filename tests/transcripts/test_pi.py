import pytest

from baton_ls.session.entries import Said, Task
from baton_ls.session.messages import messages_of
from baton_ls.transcripts import read_transcript
from tests.support.logs import assistant, calls_of, pi, read_lines, user, write_lines
from tests.transcripts.outline import actions_of, outline


def call(call_id, name, **arguments):
    return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}


def result(call_id, text, tool="bash", **fields):
    return {"role": "toolResult", "toolCallId": call_id, "toolName": tool, "content": text, **fields}


def test_only_the_live_branch_is_read_with_the_summary_of_the_other(tmp_path):
    summary = {"type": "branch_summary", "parentId": "2", "summary": "Floats did not work"}
    log = pi(user("Fix it"), assistant("How?"), user("Floats"), assistant("No good"), summary, user("Cents"))
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records) == [
        "user: Fix it",
        "assistant: How?",
        "summary: Floats did not work",
        "user: Cents",
    ]
    assert transcript.records[2].kind == "summary"
    assert "Left out 2 entries" in transcript.notices[0]


def test_a_damaged_line_does_not_cut_off_what_came_before(tmp_path):
    log = pi(user("One"), assistant("Lost"), user("Two"))
    del log[2]
    assert outline(read_lines(tmp_path, log).records) == ["user: One", "user: Two"]


def test_a_compaction_keeps_from_an_entry_id_or_from_an_index(tmp_path):
    turns = [user("Old"), assistant("Ok"), {"type": "label"}, user("Kept")]
    by_id = pi(*turns, {"type": "compaction", "summary": "S", "firstKeptEntryId": "3"})
    by_index = pi(*turns, {"type": "compaction", "summary": "S", "firstKeptEntryIndex": 3})
    for entry in by_index[1:]:
        del entry["id"], entry["parentId"]
    for log in (by_id, by_index):
        context = read_lines(tmp_path, log).context
        assert (context.compaction.document, context.compaction.by) == ("S", "agent")
        assert outline(context.entries) == ["user: Kept"]


def test_a_handoff_message_is_part_of_the_context(tmp_path):
    content = "<handoff-context>\n## Goal\nFix the cart\n</handoff-context>\n\nContinue from it."
    log = pi({"type": "custom_message", "customType": "handoff", "content": content}, user("Go"))
    transcript = read_lines(tmp_path, [{"type": "title", "title": "Cart", "pad": "  "}, *log])
    note = transcript.records[0]
    assert (note.kind, note.text, transcript.header.title) == ("handoff", "## Goal\nFix the cart", "Cart")
    assert "<handoff>\n## Goal\nFix the cart" in messages_of(transcript.context)[0].text


def test_clearing_empties_the_context_and_keeps_the_history(tmp_path):
    transcript = read_lines(tmp_path, pi(user("Old"), {"type": "reset_boundary"}, user("New")))
    assert [message.text for message in messages_of(transcript.context)] == ["New"]
    assert transcript.records[0].text == "Old"


def test_commands_have_exit_codes_and_a_private_one_is_left_out(tmp_path):
    log = pi(
        assistant(call("a", "bash", command="make"), call("b", "bash", command="ls")),
        result("a", "boom\n\nCommand exited with code 2", isError=True),
        result("b", "cart.py"),
        {"role": "bashExecution", "command": "git status", "output": "clean", "exitCode": 0},
        {"role": "bashExecution", "command": "cat .env", "output": "x", "excludeFromContext": True},
    )
    transcript = read_lines(tmp_path, log)
    assert [entry.exit_code for entry in transcript.records if entry.type == "result"] == [2, 0, 0]
    assert calls_of(transcript)[2:] == [("bash", {"command": "git status"})]


def test_signatures_and_images_are_dropped_and_a_skill_is_named(tmp_path):
    thinking = {"type": "thinking", "thinking": "Hm", "thinkingSignature": "SIGNED"}
    log = pi(
        user([{"type": "text", "text": "See"}, {"type": "image", "data": "PIXELS"}]),
        assistant(thinking),
        user('<skill name="review" location="/s">\nBe strict\n</skill>\n\nthe cart'),
        assistant(stopReason="error", errorMessage="Overloaded"),
    )
    records = read_lines(tmp_path, log).records
    assert outline(records) == [
        "user: See\n[image]",
        "assistant: Hm",
        "user: /skill:review the cart",
        "skill: review /s",
        "note: Be strict",
        "assistant: Overloaded",
    ]
    assert "SIGNED" not in repr(records) and "PIXELS" not in repr(records)


def test_a_sub_agents_edits_come_from_the_folder_beside_the_log(tmp_path):
    child = pi(
        user("Do"), assistant(call("w", "write", path="a.py", content="x")), result("w", "ok", "write")
    )
    write_lines(tmp_path / "log" / "0-Task.jsonl", child)
    transcript = read_transcript(write_lines(tmp_path / "log.jsonl", pi(user("Delegate"))))
    assert calls_of(transcript) == [("write", {"path": "a.py"})]


def test_its_own_prompt_and_its_accounts_are_known_and_left_out(tmp_path):
    transcript = read_lines(tmp_path, pi({"role": "system", "content": ""}, user("Go"), {"type": "usage"}))
    assert (outline(transcript.records), transcript.notices) == (["user: Go"], [])


def test_stops_jobs_answers_tasks_and_skills_are_typed(tmp_path):
    answers = [{"question": "Unit?", "customInput": "Cents"}, {"selectedOptions": ["Up"], "timedOut": True}]
    phases = [{"tasks": [{"content": "Ledger", "status": "in_progress"}]}]
    log = pi(
        assistant(call("a", "bash"), call("b", "bash"), call("c", "ask"), call("d", "todo")),
        result("a", "building\n\nCommand aborted", isError=True),
        result("b", "Started", details={"async": {"state": "running", "jobId": "j1"}}),
        result("c", "Answered", details={"results": answers}),
        result("d", "Listed", details={"phases": phases}),
        {
            "type": "custom_message",
            "customType": "async-result",
            "content": "",
            "details": {"jobs": [{"jobId": "j1"}]},
        },
        assistant(call("e", "read", path="/skills/review/SKILL.md")),
        result("e", "Be strict"),
    )
    transcript = read_lines(tmp_path, log)
    stopped, running, answered, *_ = transcript.records[1:]
    assert (stopped.outcome, running.outcome, running.job) == ("stopped", "running", "j1")
    assert answered.said == [Said("Cents", "Unit?")]
    assert actions_of(transcript)[3].tasks == (Task("1", "Ledger", "in_progress"),)
    assert outline(transcript.records)[5::3] == [
        "ended: #j1 unknown",
        "skill: review /skills/review/SKILL.md",
    ]


@pytest.mark.parametrize("parent", ["1", None])
def test_bookkeeping_with_a_wrong_link_drops_no_turn(tmp_path, parent):
    stray = {"type": "custom", "customType": "session_exit", "parentId": parent}
    turns = [user("One"), assistant("A"), user("Two")]
    assert len(read_lines(tmp_path, pi(*turns, stray)).records) == 3
    assert len(read_lines(tmp_path, pi(*turns, stray | {"parentId": None}, assistant("B"))).records) == 4
