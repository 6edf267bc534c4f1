import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.brief.update import UnusableReplyError, read_update

CLEAN = "## Goal\n- Fix the lexer\n\n## Next Steps\n1. Run `make`\n"


@pytest.mark.parametrize(
    "reply",
    [
        CLEAN.replace("\n", "\r\n"),
        f"Here is the summary:\n\n{CLEAN}",
        f"# Handoff\n{CLEAN}",
        f"```markdown\n{CLEAN}```",
        f"Sure.\n````\n{CLEAN}````\nAnything else?",
        f"```md\n{CLEAN}",
        f"<think>\n## Goal\n- a draft\n</think>\n{CLEAN}",
        f"Let me think.</think>\n{CLEAN}",
        f"<summary>\n{CLEAN}</summary>",
        f'{CLEAN}<tool_call>\n{{"name": "bash"}}\n</tool_call>',
        f"{CLEAN}### Blocked\n- None at this time.\n## Additional Notes\nN/A",
        f"{CLEAN}2. No further action is needed.",
        f"{CLEAN}\nLet me know if you need anything else!",
        "GOAL: Fix the lexer\nNext steps:\n- Run `make`",
        "**Goal:** Fix the lexer\n##Next Steps\n* Run `make`",
    ],
)
def test_code_mends_what_it_can(reply):
    items = [(item.section, item.text) for item in read_update(reply).items]
    assert items == [("goal", "Fix the lexer"), ("next", "Run `make`")]


def test_a_snippet_stays_whole_with_its_item():
    snippet = "```yaml\nnotes:\n# Goal\n</think>\n```"
    (item,) = read_update(f"## Critical Context\n- The config:\n{snippet}").items
    assert item.text == f"The config:\n{snippet}"


def test_a_section_of_the_models_own_is_kept_as_notes():
    assert read_update(f"{CLEAN}## Risks\n- The lock may starve").items[-1].section == "notes"


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        (" \n", "empty"),
        ("<think>never ending", "empty"),
        ("OK", "not in the format"),
        ("## Goal\nI cannot help with that.", "a refusal"),
        ("I'm sorry, but I am not able to summarise this conversation for you today.", "a refusal"),
    ],
)
@pytest.mark.parametrize("free_form", [False, True])
def test_junk_is_refused(reply, flaw, free_form):
    with pytest.raises(UnusableReplyError, match=flaw):
        read_update(reply, free_form=free_form)


@given(
    st.lists(
        st.sampled_from([*CLEAN.split("\n"), "```", "## Closed", "- [m1]", "</think>", "\ud800", "Goal:"])
    )
)
def test_any_reply_is_read_or_refused(lines):
    with contextlib.suppress(UnusableReplyError):
        assert all(item.section for item in read_update("\n".join(lines)).items)
