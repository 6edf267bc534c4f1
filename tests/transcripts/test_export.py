import json

import pytest
from markdown_it import MarkdownIt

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
from tests.support.logs import read_lines
from tests.transcripts.outline import outline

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
        "failed 2: boom",
    ]
