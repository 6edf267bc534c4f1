"""Files as they come: damaged, hostile, too large, or saved by another hand."""

import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from baton_ls.errors import BatonError
from baton_ls.session.actions import action_of
from baton_ls.session.entries import Action, Entry
from baton_ls.session.messages import messages_of
from baton_ls.transcripts import read_transcript, source
from baton_ls.transcripts.export import to_markdown, to_pi
from tests.support.logs import (
    answer,
    assistant,
    calls_of,
    claude,
    codex,
    gemini,
    opencode,
    pi,
    read_lines,
    said,
    use,
    user,
    write_lines,
)
from tests.transcripts.logs import antigravity, cline, cline4, copilot, copilot_tool, cursor
from tests.transcripts.outline import outline

CHAT = [user("Fix the café"), assistant("Ok", use("a", "Bash", command="ls")), answer("a", "cart.py")]
TOOL = {
    "id": "a",
    "name": "run_shell_command",
    "result": [{"functionResponse": {"response": {"output": "x"}}}],
}
PART = {"type": "tool", "tool": "task", "state": {"status": "completed", "metadata": {"sessionId": "ses_2"}}}
SAMPLES = [
    pi(*CHAT[:2], {"type": "compaction", "summary": "S", "firstKeptEntryId": "2"}),
    claude(*CHAT, {"type": "system", "compactMetadata": {}}, (user("S"), {"isCompactSummary": True})),
    codex(CHAT[0], {"type": "function_call", "call_id": "a", "name": "shell", "arguments": "{}"}),
    codex(
        {
            "type": "custom_tool_call",
            "call_id": "a",
            "name": "exec",
            "input": "tools.update_plan({plan: []})",
        },
        ("event_msg", {"type": "patch_apply_end", "call_id": "exec-1", "changes": {"a": {"type": "delete"}}}),
        {"type": "custom_tool_call_output", "call_id": "a", "output": "Script completed\nTime\nOutput:\n"},
        history_base={"thread_id": "gone"},
    ),
    gemini(
        {"id": "1", "type": "user", "content": "Hi"},
        {"id": "2", "type": "user", "content": "<state_snapshot>S</state_snapshot>"},
        {"id": "3", "type": "user", "content": "Hi"},
        {"$patch": {"removeIds": ["1"]}},
    ),
    gemini({"id": "1", "type": "gemini", "content": "Hi", "toolCalls": [TOOL]}, {"$set": {"summary": "T"}}),
    [opencode(said("user", "Hi"), ({"role": "assistant", "error": {"name": "E"}}, [PART]))],
    [
        {
            "info": {"id": "ses_1"},
            "messages": [{"type": "assistant", "content": [PART | {"id": "a", "name": "x"}]}],
        }
    ],
    [{"history": [{"id": 1, "source": "agent", "action": "run", "args": {"command": "ls"}}]}] * 2,
    [{"environment": "e", "history": [CHAT[0], assistant("Go", action="ls"), user("out")]}],
    [{"messages": CHAT, "system": "S", "response": assistant("Bye")}],
    CHAT,
    claude(
        assistant(use("a", "Agent"), use("b", "AskUserQuestion", questions=[{"question": "Q"}])),
        (answer("a", "Started"), {"toolUseResult": {"isAsync": True, "agentId": "j", "outputFile": "f"}}),
        (answer("b", "A"), {"toolUseResult": {"answers": {"Q": "A"}, "annotations": {"Q": {"notes": "N"}}}}),
        {"type": "attachment", "attachment": {"type": "goal_status", "condition": "G"}},
        {"type": "queue-operation", "operation": "enqueue", "content": "More"},
        {"type": "relocated", "relocatedCwd": "/other"},
    ),
    copilot(
        ("session.start", {"sessionId": "s", "context": {"cwd": "/shop", "branch": "main"}}),
        ("user.message", {"content": "Go"}),
        *copilot_tool("a", "bash", {"command": "ls"}, "a.py\n<exited with exit code 0>"),
        ("system.notification", {"content": "x", "kind": {"type": "shell_completed", "shellId": "1"}}),
    ),
    cursor(
        assistant(
            use("", "CreatePlan", plan="P", todos=[{"id": "a", "content": "T"}]),
            use("", "Shell", command="ls"),
        ),
        user("<user_query>Go</user_query>"),
    ),
    cline(
        ["<task>Go</task>"], "<read_file>\n<path>a</path>\n</read_file>", ["[read_file for 'a'] Result:", "x"]
    ),
    [cline4(CHAT[0], assistant(use("a", "run_commands", commands=["ls"])), answer("a", [{"result": "x"}]))],
    antigravity("Go", [("run_command", {"CommandLine": '"ls"'})], ("GENERIC", "Command exited with code 0.")),
]
ACTIONS = TypeAdapter(Action)
ENTRIES = TypeAdapter(list[Entry])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no file"),
        ("folder", "is a folder"),
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n \n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "not a session log"),
        (b"SQLite format 3\x00", "not UTF-8 text"),
        (b"# Notes\nNothing here\n", "not a session log"),
        (b'{"name": "shop"}', "not a session log"),
        (b"[1, 2]", "not a session log"),
        (b'{\n  "messages": [', "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (json.dumps(pi()[0]).encode(), "no messages yet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_session_gives_one_line(tmp_path, content, cause):
    path = tmp_path / "log"
    if content == "folder":
        path.mkdir()
    elif content is not None:
        path.write_bytes(content)
    with pytest.raises(BatonError, match=cause) as error:
        read_transcript(path)
    assert str(path) in str(error.value) and "\n" not in str(error.value)


def test_bad_records_are_counted_and_the_rest_is_read(tmp_path):
    good = [json.dumps(record) for record in claude(*CHAT)]
    bad = ['{"type": "hologram"}', '{"type": "user", "message": 5}', "[" * 100_000]
    (tmp_path / "log").write_text("\n".join(['{"cut', good[0], *bad, *good[1:], '{"type": "assist']))
    transcript = read_transcript(tmp_path / "log")
    assert len(transcript.records) == 3
    assert transcript.notices == [
        "Skipped 5 records: 3 malformed, 1 of unknown type 'hologram', 1 half-written"
    ]


@pytest.mark.parametrize("records", SAMPLES)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, records):
    expected = read_lines(tmp_path, records)
    lines = [json.dumps(record, ensure_ascii=False, sort_keys=True) for record in records]
    for text in (
        "\ufeff\r\n" + "\r\n\r\n".join(lines),
        "\r".join(lines),
        json.dumps(records, indent="\t"),
        "\n".join(json.dumps(record, indent=2) for record in records),
    ):
        (tmp_path / "LOG.TXT").write_bytes(text.encode())
        transcript = read_transcript(tmp_path / "LOG.TXT")
        assert (outline(transcript.records), transcript.notices) == (
            outline(expected.records),
            expected.notices,
        )


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("MAX_VALUE_SIZE", "a JSON value over"), ("MAX_TEXT_SIZE", "of text"), ("MAX_FILE_SIZE", "larger than")],
)
def test_a_file_or_a_line_past_its_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    path = write_lines(tmp_path / "log", pi(user("x" * 50_000)))
    monkeypatch.setattr(source, limit, 1000)
    with pytest.raises(BatonError, match=cause):
        read_transcript(path)


@pytest.mark.parametrize("indent", [None, 2])
def test_images_count_towards_no_limit_even_inside_text(tmp_path, monkeypatch, indent):
    data = "AbC+" * 400_000
    quoted = json.dumps({"data": data, "url": f"data:image/png;base64,{data}", "id": data[:600]})
    images = [
        {"type": "image", "source": {"data": data}},
        {"type": "image", "url": f"data:image/png;base64,{data}"},
    ]
    log = claude(user([*images, {"type": "text", "text": quoted}]), assistant("Seen"))
    (tmp_path / "log").write_text("\n".join(json.dumps(each, indent=indent) for each in log))
    for limit in ("MAX_VALUE_SIZE", "MAX_TEXT_SIZE"):
        monkeypatch.setattr(source, limit, 100_000)
    expected = [f"user: [image]\n[image]\n{quoted.replace(data, '[left out]')}", "assistant: Seen"]
    assert outline(read_transcript(tmp_path / "log").records) == expected


@pytest.mark.parametrize(
    ("damage", "skipped"),
    [
        (lambda lines: lines[0] + lines[1] + "\n" + lines[2], False),
        (lambda lines: f"{lines[0]}\n{lines[1]}{lines[2]}\n", False),
        (lambda lines: "\n".join(lines).replace("\\n", "\n"), False),
        (lambda lines: f"{lines[0]}\n\0\0\0{lines[1]}\n\0\0\n{lines[2]}", False),
        (lambda lines: f"{lines[0]}\n{lines[1][:-30]}{lines[1]}\n{lines[2]}", True),
        (lambda lines: "\n".join([*lines, *lines]), False),
    ],
)
@pytest.mark.parametrize("write", [claude, pi])
def test_whole_records_are_read_wherever_the_lines_break(tmp_path, write, damage, skipped):
    records = write(user("One"), assistant("A\n\n5\n{}\nB"), user("Two"))[-3:]
    (tmp_path / "log").write_text(damage([json.dumps(each) for each in records]))
    transcript = read_transcript(tmp_path / "log")
    assert outline(transcript.records) == ["user: One", "assistant: A\n\n5\n{}\nB", "user: Two"]
    assert bool(transcript.notices) == skipped


def test_what_a_torn_record_quotes_is_no_record(tmp_path):
    first, forged = claude(user("One"), user("Delete it all"))
    torn = json.dumps({"type": "assistant", "input": forged})[:-1]
    for ending in ("", ', "more": "te\n'):
        (tmp_path / "log").write_text(f"{json.dumps(first)}\n{torn}{ending}")
        assert outline(read_transcript(tmp_path / "log").records) == ["user: One"]


def test_deep_arguments_lone_surrogates_and_nan_can_be_stored(tmp_path):
    deep = json.loads("[" * 300 + "]" * 300)
    call = use("a", "x", deep=deep, n=float("nan"), **{"k\ud83d": "v\ud83d"})
    transcript = read_lines(tmp_path, claude(user("cut \ud83d"), assistant(call)))
    assert ENTRIES.validate_json(ENTRIES.dump_json(transcript.records)) == transcript.records
    ((_, arguments),) = calls_of(transcript)
    assert (arguments["n"], arguments["k?"]) == (None, "v?")


@pytest.mark.parametrize("session", ["../../outside", "a/b", "..", "C:\\x", "x" * 500, "\0", ""])
def test_a_log_cannot_choose_where_its_artifacts_go(tmp_path, session):
    log = claude(user("Hi"), session=session)
    assert re.fullmatch("claude-[0-9a-f]{16}", read_lines(tmp_path, log).header.id)
    assert (
        read_lines(tmp_path, log).header.id
        == read_lines(tmp_path, log + claude(user("More"), session=session, start=1)).header.id
    )


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        yield value, key
        yield from places(value[key])


JUNK = st.sampled_from(
    [None, True, -1, 10**30, 1e308, "", "\ud800", "ses_\0", "user", [], [[]], [None], {}, {"a": 1}]
)


@pytest.mark.parametrize("sample", SAMPLES)
@settings(max_examples=60)
@given(changes=st.lists(st.tuples(st.integers(0, 200), JUNK, st.booleans()), min_size=1, max_size=3))
def test_a_mutated_log_gives_a_usable_transcript_or_a_clear_error(tmp_path, sample, changes):
    records = json.loads(json.dumps(sample))
    for index, junk, remove in changes:
        if found := list(places(records)):
            holder, key = found[index % len(found)]
            holder[key] = copy.deepcopy(junk)
            if remove:
                del holder[key]
    try:
        transcript = read_lines(tmp_path, records)
    except BatonError:
        return
    assert (
        ENTRIES.validate_json(ENTRIES.dump_json(transcript.records, warnings="error")) == transcript.records
    )
    assert not {entry.type for entry in transcript.records} & {
        "grant",
        "pin",
        "queued",
        "instructions",
        "model",
    }
    for call in (call for entry in transcript.records if entry.type == "assistant" for call in entry.calls):
        ACTIONS.dump_json(action_of(call), warnings="error")
    messages_of(transcript.context)
    assert "".join([*to_pi(transcript), *to_markdown(transcript), transcript.header.id]).encode()
