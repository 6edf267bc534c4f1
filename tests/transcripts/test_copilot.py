from baton_ls.session.entries import Said
from tests.support.logs import read_lines
from tests.transcripts.logs import copilot, copilot_tool
from tests.transcripts.outline import actions_of, outline

START = ("session.start", {"sessionId": "s1", "context": {"cwd": "/shop", "branch": "main"}})


def ends(transcript):
    return [line for line in outline(transcript.records) if not line.startswith("assistant")]


def test_prompts_commands_and_jobs_are_typed(tmp_path):
    log = copilot(
        START,
        ("user.message", {"content": "Go", "transformedContent": "<now>1</now> Go"}),
        ("user.message", {"content": "Reminder", "source": "system"}),
        *copilot_tool(
            "a", "powershell", {"command": "make"}, "boom\n<shellId: 0 completed with exit code 2>"
        ),
        *copilot_tool("b", "bash", {"command": "serve"}, "up\n<command with shellId: 1 is still running.>"),
        *copilot_tool("c", "read_bash", {"shellId": "1"}, "down\n<exited with exit code 0>"),
        *copilot_tool("d", "edit", {"path": "a"}, error={"code": "denied", "message": "A hook"}),
        *copilot_tool("e", "edit", {"path": "a"}, error={"code": "rejected", "message": "No"}),
        ("session.shutdown", {}),
        ("session.resume", {"context": {"cwd": "/shop", "branch": "fix"}}),
    )
    transcript = read_lines(tmp_path, log)
    assert ends(transcript) == [
        "user: Go",
        "note: Reminder",
        "failed 2: boom",
        "running #1: up",
        "ok 0 #1: down",
        "not_run: A hook",
        "refused: No",
        "ended: # unknown",
        "moved: fix",
    ]
    assert (transcript.header.id, actions_of(transcript)[0].posix) == ("copilot-s1", False)


def test_copilots_stand_in_for_an_absent_user_is_no_answer(tmp_path):
    log = copilot(
        *copilot_tool("a", "ask_user", {"question": "Unit?"}, "User selected: Cents"),
        *copilot_tool("b", "ask_user", {}, "User responded: The user is not available to respond. Go on."),
    )
    assert [each.said for each in read_lines(tmp_path, log).records[1::2]] == [[Said("Cents", "Unit?")], []]


def test_a_refusal_keeps_its_reason(tmp_path):
    request, end = copilot_tool("a", "bash", {"command": "rm x"}, error={"code": "denied", "message": "No"})
    refusal = {"toolCallId": "a", "result": {"kind": "denied-interactively-by-user", "feedback": "Keep x"}}
    result = read_lines(tmp_path, copilot(request, ("permission.completed", refusal), end)).records[1]
    assert (result.outcome, result.said) == ("refused", [Said("Keep x")])


def test_a_sub_agent_gives_its_changes_and_its_report_but_no_prompt(tmp_path):
    side = {"parentToolCallId": "a"}
    log = copilot(
        *copilot_tool("a", "task", {"description": "Fix"}, "Agent started in background with agent_id: f1."),
        ("user.message", {"content": "Its brief", **side}),
        *copilot_tool("b", "edit", {"path": "a.py"}, **side),
        *copilot_tool("c", "read_agent", {}, "Agent is idle. agent_id: f1, status: idle\n\n[Turn 0]\nFixed"),
    )
    transcript = read_lines(tmp_path, log)
    assert [line.partition(":")[0] for line in ends(transcript)] == [
        "running #f1",
        "ok",
        "ok #f1",
        "summary Fix",
    ]
    assert (actions_of(transcript)[1].by, transcript.records[-1].text) == ("subagent", "Fixed")


def test_work_done_while_it_compacts_stays_in_the_context(tmp_path):
    log = copilot(
        ("user.message", {"content": "Old"}),
        ("session.compaction_start", {}),
        ("user.message", {"content": "Meanwhile"}),
        ("session.compaction_complete", {"success": True, "summaryContent": "So far"}),
    )
    transcript = read_lines(tmp_path, log)
    assert (outline(transcript.context.entries), transcript.forgotten) == (["user: Meanwhile"], {1})
