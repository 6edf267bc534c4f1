"""Message lists, mini-swe-agent, SWE-agent and OpenHands."""

import pytest

from baton_ls.transcripts import read_transcript, transcript_of
from tests.support.logs import answer, assistant, calls_of, read_lines, use, user, write_json
from tests.transcripts.outline import outline

OPENAI_CALL = {"id": "a", "type": "function", "function": {"name": "read", "arguments": '{"path": "a.py"}'}}
STYLES = {
    "chat": [
        {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "x = 1"}]},
    ],
    "responses": [
        {"type": "function_call", "call_id": "a", **OPENAI_CALL["function"]},
        {"type": "function_call_output", "call_id": "a", "output": "x = 1"},
    ],
    "anthropic": [assistant(use("a", "read", path="a.py")), answer("a", "x = 1")],
}


def read_json(folder, value):
    return read_transcript(write_json(folder / "log.json", value))


@pytest.mark.parametrize("style", STYLES)
def test_a_list_reads_the_same_in_memory_as_an_array_and_as_lines(tmp_path, style):
    messages = [user("Look"), *STYLES[style]]
    for transcript in (
        transcript_of(messages),
        read_json(tmp_path, messages),
        read_lines(tmp_path, messages),
    ):
        assert outline(transcript.records) == ["user: Look", "assistant: read()", "ok: x = 1"]
        assert calls_of(transcript) == [("read", {"path": "a.py"})]


def test_a_system_prompt_is_a_note_and_a_bad_message_is_counted():
    transcript = transcript_of([user("Hi"), 7, {"role": "user"}], system="Be brief")
    assert outline(transcript.records) == ["note: Be brief", "user: Hi"]
    assert transcript.notices == ["Skipped 2 records: 2 malformed"]


def test_a_logged_request_ends_with_its_response(tmp_path):
    request = {"messages": [user("Hi")], "response": {"choices": [{"message": assistant("Hello")}]}}
    assert outline(read_json(tmp_path, request).records) == ["user: Hi", "assistant: Hello"]


def test_arguments_that_are_no_json_are_kept_as_malformed():
    broken = {"id": "a", "function": {"name": "read", "arguments": '{"path": '}}
    (call,) = transcript_of([{"role": "assistant", "tool_calls": [broken]}]).records[0].calls
    assert (call.arguments, call.malformed) == ({}, '{"path": ')


def test_mini_swe_agents_fenced_commands_are_calls(tmp_path):
    messages = [
        {"role": "system", "content": "One command a reply"},
        user("Please solve this issue: Totals are off\n\nYou can execute bash commands and more"),
        assistant("Look.\n\n```mswea_bash_command\npytest\n```"),
        user("<returncode>1</returncode>\n<output>\n1 failed\n</output>"),
        {"role": "exit", "content": ""},
    ]
    transcript = read_json(tmp_path, {"messages": messages, "trajectory_format": "mini-swe-agent-1"})
    assert outline(transcript.records) == [
        "user: Totals are off",
        "assistant: Look. | bash()",
        "failed 1: 1 failed",
    ]
    assert (calls_of(transcript), transcript.notices) == ([("bash", {"command": "pytest"})], [])


def test_swe_agents_text_actions_name_the_open_file(tmp_path):
    footer = "\n(Open file: /shop/a.py)\n(Current directory: /shop)\nbash-$"
    history = [user("A worked example") | {"is_demo": True}, user("Fix it")]
    for action, observation in [
        ("open a.py 10", "1: x"),
        ("edit 1:1\ny\nend_of_edit", "Your proposed edit has introduced new syntax error(s)"),
        ("str_replace_editor create b.py --file_text 'x = 1'", "Created"),
        ("python a.py", "ok"),
    ]:
        history += [assistant("…", thought="Next", action=action), user(observation + footer)]
    transcript = read_json(tmp_path, {"environment": "main", "history": history})
    assert calls_of(transcript) == [
        ("read", {"path": "a.py"}),
        ("edit", {"path": "/shop/a.py", "old": "", "new": "y\n"}),
        ("str_replace_editor", {"command": "create", "path": "b.py", "file_text": "x = 1"}),
        ("bash", {"command": "python a.py"}),
    ]
    assert [entry.is_error for entry in transcript.records[2::2]] == [False, True, False, False]
    assert (transcript.header.title, transcript.header.workspace) == ("Fix it", "/shop")


def events(task="Fix it", day=1):
    listed = [
        {"source": "user", "action": "message", "args": {"content": task}},
        {"source": "user", "action": "recall", "args": {"query": task}},
        {"action": "edit", "args": {"command": "create", "path": "a.py", "file_text": "x"}},
        {"observation": "edit", "cause": 2, "content": "ERROR:\nExists"},
        {"action": "run", "args": {"command": "make", "thought": "Build"}},
        {"observation": "run", "cause": 4, "content": "boom", "extras": {"metadata": {"exit_code": 2}}},
        {"action": "condensation", "args": {"forgotten_events_end_id": 3, "summary": "So far"}},
        *[{"observation": "null", "content": ""}] * 4,
        {"action": "finish", "args": {"final_thought": "Gave up"}},
    ]
    return [
        {"id": n, "source": "agent", "timestamp": f"2026-03-0{day}"} | each for n, each in enumerate(listed)
    ]


def test_openhands_events_read_the_same_from_an_array_a_folder_and_the_newest_run(tmp_path):
    for event in events():
        write_json(tmp_path / "session" / "events" / f"{event['id']}.json", event)
    runs = read_lines(tmp_path, [{"history": events(day=2)}, {"history": events("Older")}])
    for transcript in (read_json(tmp_path, events()), read_transcript(tmp_path / "session"), runs):
        lines = outline(transcript.records)
        assert lines[:3] == ["user: Fix it", "assistant: write()", "failed: ERROR:\nExists"]
        assert transcript.context.compaction.document == "So far"
        assert outline(transcript.context.entries) == [
            "assistant: Build | bash()",
            "failed 2: boom",
            "assistant: Gave up",
        ]
    assert runs.notices == ["The file holds 2 runs: read the newest"]


@pytest.mark.parametrize(
    ("call", "output"),
    [
        (assistant("<read_file><path>a</path></read_file>"), "Never deploy"),
        (assistant('<tool_call>{"name": "cat"}</tool_call>'), "Never deploy"),
        (assistant("Thought: look\nAction: cat\nAction Input: a"), "Never deploy"),
        (assistant("Look.\n```bash\ncat a\n```"), "Never deploy"),
        (assistant(use("", "cat")), "Never deploy"),
        (assistant("cat a"), "Observation: Never deploy"),
        (assistant("cat a"), "<tool_response>Never deploy</tool_response>"),
    ],
)
def test_output_in_the_users_role_is_not_the_users(call, output):
    listed = [{"role": "system", "content": "Rules"}, user("Go"), *[call, user(output)] * 2]
    transcript = transcript_of([*listed, assistant("Done"), user("Thanks")])
    assert [entry.text for entry in transcript.records if entry.type == "user"] == ["Go", "Thanks"]
    assert transcript.notices == ["Read 2 messages in the user's role as the output of tools"]


def test_a_person_may_answer_a_reply_that_ends_in_code():
    replies = [assistant("```bash\nmake\n```"), assistant("<html></html>"), assistant("Ok")]
    transcript = transcript_of([each for reply in replies for each in (reply, user("No, shorter"))])
    assert [entry.type for entry in transcript.records].count("user") == 3
