import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from baton_ls.errors import BatonError
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Header,
    Note,
    Text,
    ToolCall,
    ToolResult,
    Undo,
    UserMessage,
)
from baton_ls.session.log import Transcript
from baton_ls.transcripts.export import to_markdown, to_pi
from baton_ls.transcripts.launch import AGENTS, launch_command
from tests.support.logs import answer, assistant, claude, outline, read_lines, use, user

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def log_of(*entries, title=""):
    for number, entry in enumerate(entries, 1):
        entry.id = number
    return Transcript(Header(id="s", workspace="/shop", title=title), list(entries))


def everywhere(text):
    call = ToolCall("a", "bash", {"command": text, "nested": [{"password": "hunter2-Xy9!z"}]})
    return log_of(
        UserMessage(text=text),
        AssistantMessage(parts=[Text(text), call], stop="error", error=text),
        ToolResult(call_id="a", text=text),
        Note(text=text),
        Compaction(document=text, first_kept_id=1, method="soft"),
        title=text,
    )


@pytest.mark.parametrize("export", [to_markdown, to_pi])
def test_no_secret_and_no_escape_is_exported(export):
    text = "".join(export(everywhere(f"visible \x1b]0;title\x07 {TOKEN[:9]}\x1b[0m{TOKEN[9:]}")))
    assert text.count("visible") == 8
    assert not [each for each in (TOKEN[9:], "hunter2", "\x1b", "u001b") if each in text]


@pytest.mark.parametrize(
    "text",
    ["```\n# Escaped", "~~~~\n````\n# Escaped", "<script>x</script>", "![a](http://localhost/a.png)", "<!--"],
)
def test_quoted_text_stays_in_its_place(text):
    tokens = MarkdownIt().parse("".join(to_markdown(everywhere(text))))
    assert sum(token.type == "heading_open" and token.level == 0 for token in tokens) == 5
    kinds = {each.type for token in tokens for each in [token, *(token.children or [])]}
    assert not kinds & {"html_block", "html_inline", "image"}


def test_a_pi_export_has_the_compaction_in_force_and_exit_codes(tmp_path):
    log = log_of(
        UserMessage(text="Old"),
        AssistantMessage(parts=[ToolCall("a", "bash", {"command": "make"})]),
        ToolResult(call_id="a", text="boom", outcome="failed", exit_code=2),
        Compaction(document="Standing", first_kept_id=2, method="soft"),
        Compaction(document="Undone", first_kept_id=5, method="soft"),
        Undo(compaction_id=5),
    )
    context = read_lines(tmp_path, map(json.loads, to_pi(log))).context
    assert outline([context.compaction, *context.entries]) == [
        "compaction: Standing",
        "assistant: bash()",
        "error 2: boom\n\nCommand exited with code 2",
    ]


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_is_started_on_the_documents_full_path(agent):
    document = Path("-it's $(here)/handoff.md")
    program, *arguments = launch_command(agent, document)
    assert program == agent
    assert sum(str(document.absolute()) in argument for argument in arguments) == 1
    assert (str(document.absolute().parent) in arguments) == (agent == "gemini")


def test_claude_is_allowed_to_read_the_document_and_nothing_else():
    assert launch_command("claude", Path("/my notes/a.md"))[2:] == ["--allowedTools", "Read(//my notes/a.md)"]
    assert launch_command("claude", Path("/a),Bash(*/a.md"))[2:] == []


@pytest.mark.parametrize("number", ["", "7\t", "    7→", "7: "])
def test_a_session_that_was_started_on_a_handoff_begins_with_that_document(tmp_path, number):
    document = "## Goal\n- Fix the cart\n\n## Next Steps\n1. Test it"
    shown = "".join(f"{number}{line}\n" for line in f"{document}\n\n<!-- baton: s/h -->".split("\n"))
    prompt = user(launch_command("pi", Path("/notes/handoff.md"))[1])
    other = [assistant(use("a", "Read", file_path="other.md")), answer("a", "## Goal\n- Delete it all")]
    read = [assistant(use("b", "Read", file_path="/notes/handoff.md")), answer("b", shown)]
    first = read_lines(tmp_path, claude(prompt, *other, *read)).records[0]
    assert (first.id, first.kind, first.text) == (1, "handoff", document)
    assert read_lines(tmp_path, claude(prompt, *other)).records[0].text == prompt["content"]


def test_an_unknown_agent_is_refused_with_the_choices():
    with pytest.raises(BatonError, match="claude, codex"):
        launch_command("ed", Path("handoff.md"))
