import json
from pathlib import Path

import pytest

from baton_ls.recall.listing import list_sessions
from baton_ls.session.entries import Said, Task
from baton_ls.transcripts import read_transcript
from tests.support.logs import read_lines, write_lines
from tests.transcripts.logs import antigravity
from tests.transcripts.outline import actions_of, outline

TIMES = "Created At: 2026-03-01T10:00:00Z\nCompleted At: 2026-03-01T10:00:01Z\n"
NOTES = "/home/a/.gemini/antigravity-cli/brain/c1"


def run(command, **more):
    return "run_command", {"CommandLine": json.dumps(command), **more}


def says(text, **more):
    return "PLANNER_RESPONSE", text, more


def test_the_steps_after_a_reply_answer_its_calls(tmp_path):
    edit = "replace_file_content", {"TargetFile": '"/shop/a.py"'}
    log = antigravity(
        "Fix it",
        [run("make", Cwd='"/shop"'), run("lost"), edit, run("rm a"), run("ls")],
        ("GENERIC", f"{TIMES}Command exited with code 2.\n\nCommand output:\nboom"),
        ("GENERIC", "never logged"),
        ("CODE_ACTION", f"{TIMES}Changed"),
        ("EPHEMERAL_MESSAGE", "Be careful"),
        ("GENERIC", "", {"status": "ERROR", "error": "permission check failed: user denied permission"}),
        ("RUN_COMMAND", f"{TIMES}\n\tThe command completed successfully.\n\tOutput:\na.py"),
        ("ERROR_MESSAGE", "", {"source": "SYSTEM", "error": "Individual quota reached. Resets in 4h."}),
    )
    transcript = read_lines(tmp_path, [*log[:3], *reversed(log[4:])])
    assert [line[:14] for line in outline(transcript.records)[2:-1]] == [
        "failed 2: boom",
        "ok: Changed",
        "refused: permi",
        "ok 0: a.py",
    ]
    assert transcript.records[3].call_id == transcript.records[1].calls[2].id
    assert [action.text or action.paths for action in actions_of(transcript)][::2] == [
        "make",
        ("/shop/a.py",),
        "ls",
    ]
    assert (transcript.records[0].text, transcript.header.workspace) == ("Fix it", "/shop")
    assert transcript.records[-1].quota.resets == transcript.records[-1].time + 4 * 3600


@pytest.mark.parametrize(("index", "kept"), [(2, ["One", "Again"]), (0, ["One", "Two", "Again"])])
def test_a_number_used_again_is_a_rewind_unless_the_count_restarts(tmp_path, index, kept):
    *log, again = antigravity("One", says("A"), "Two", says("B"), "Again")
    records = read_lines(tmp_path, [*log, log[0], again | {"step_index": index}]).records
    assert [entry.text for entry in records if entry.type == "user"] == kept


def test_a_task_in_the_background_ends_with_its_output(tmp_path):
    ending = (
        'content=Task id "c1/task-2" finished with result:\n\nThe command exited with code 1.\nOutput:\nboom'
    )
    log = antigravity(
        [run("pytest")],
        ("GENERIC", "Tool is running as a background task with task id: c1/task-2\n", {"status": "RUNNING"}),
        ("CHECKPOINT", "{{ CHECKPOINT 0 }}\nA title"),
        (
            "SYSTEM_MESSAGE",
            f"This <SYSTEM_MESSAGE> is not the user's.\n<SYSTEM_MESSAGE>\n{ending}</SYSTEM_MESSAGE>",
        ),
        ("CHECKPOINT", "So far"),
    )
    assert outline(read_lines(tmp_path, log).records)[1:] == [
        "running #c1/task-2: boom",
        "ended: #c1/task-2 failed 1",
        "compaction: So far",
    ]


def test_its_notes_are_a_plan_and_a_list_and_no_changed_files(tmp_path):
    def write(name, content):
        return "write_to_file", {"TargetFile": f"{NOTES}/{name}", "CodeContent": content}

    tick = {
        "TargetFile": f"{NOTES}/task.md",
        "TargetContent": "- [ ] Test",
        "ReplacementContent": "- [/] Test",
    }
    log = antigravity(
        [
            write("implementation_plan.md", "Use cents"),
            ("ask_question", {"questions": [{"question": "Unit?"}]}),
        ],
        ("GENERIC", "Created"),
        ("ASK_QUESTION", f"{TIMES}A1: Cents"),
        (
            "USER_INPUT",
            "The user has approved this document.\nComment: Round down\n<USER_REQUEST></USER_REQUEST>",
        ),
        [write("task.md", "- [ ] Test"), ("replace_file_content", tick), write("walkthrough.md", "Done")],
    )
    transcript = read_lines(tmp_path, log)
    assert [action.kind for action in actions_of(transcript)] == ["plan", "ask", "todo", "todo", "think"]
    assert actions_of(transcript)[3].tasks == (Task("1", "Test", "in_progress"),)
    _, plan, asked, prompt, _ = transcript.records
    assert (plan.outcome, asked.said) == ("ok", [Said("Cents", "Unit?")]) and "Round down" in prompt.text


def test_conversations_are_listed_by_the_index_or_by_where_their_tools_worked(workspace):
    def log(store, name, *steps, file="transcript_full.jsonl"):
        folder = Path.home() / ".gemini" / store / "brain" / name / ".system_generated" / "logs"
        return write_lines(folder / file, antigravity(name, *steps))

    (workspace / ".git").mkdir()
    indexed = log("antigravity-cli", "c1", says("A"))
    log("antigravity-cli", "c1", says("A"), file="transcript.jsonl")
    log("antigravity-cli", "c2", says("A"))
    log("antigravity-ide", "c3", [("view_file", {"AbsolutePath": str(workspace / "src" / "a.py")})])
    prompts = [
        {"conversationId": "c1", "workspace": str(workspace)},
        {"conversationId": "c2", "workspace": "/else"},
        {},
    ]
    write_lines(indexed.parents[4] / "history.jsonl", prompts)
    assert sorted((each.title, each.folder) for each in list_sessions(workspace)) == [
        ("c1", str(workspace)),
        ("c3", str(workspace)),
    ]
    assert read_transcript(indexed).header.workspace == str(workspace)
