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
        f"{CLEAN}\nLet me know if you need anything else!",
        "GOAL: Fix the lexer\nNext steps:\n- Run `make`",
        "**Goal:** Fix the lexer\n##Next Steps\n* Run `make`",
        "1. **Goal**: Fix the lexer\n2. **Next Steps**:\n   - Run `make`",
        "## Goal（目标）\nFix the lexer\n### Pending\n- 无\n## Next Steps（下一步）\n1. Run `make`",
        f"{CLEAN}### Blocked\n- None — the way is clear.\n## Risks\n- None",
    ],
)
def test_code_mends_what_it_can(reply):
    items = [(item.section, item.text) for item in read_update(reply).items]
    assert items == [("goal", "Fix the lexer"), ("next", "Run `make`")]


def test_a_snippet_stays_whole_with_its_item():
    snippet = "```yaml\nnotes:\n# Goal\n</think>\n```"
    (item,) = read_update(f"## Critical Context\n- The config:\n{snippet}").items
    assert item.text == f"The config:\n{snippet}"


def read(reply):
    return [(item.section, item.text) for item in read_update(reply).items]


def test_a_label_or_heading_of_the_models_own_stays_with_each_item_below_it():
    reply = "## Critical Context\n**Do not touch:**\n- `a.py`\n- `b.py`\n\nThe lock is fair.\n\n"
    assert read(f"{reply}**Tests are red**\n## Rejected\n- Use Redis") == [
        ("context", "**Do not touch**: `a.py`"),
        ("context", "**Do not touch**: `b.py`"),
        ("context", "The lock is fair."),
        ("context", "**Tests are red**"),
        ("notes", "**Rejected**: Use Redis"),
    ]


@pytest.mark.parametrize(
    "progress",
    [
        "*Done*\n- Read the logs\n\n*Pending*\n- Port the docs",
        "**✅ Completed:**\n- Read the logs\n\n**⏳ Pending:**\n- Port the docs",
        "- **Done**\n    - Read the logs\n- **Pending**\n    - Port the docs",
        "### Completed work\n- Read the logs\n## Pending tasks\n- Port the docs",
        "- **Done:** Read the logs\n- Pending: Port the docs",
        "| # | Task | State |\n|--|--|:-:|\n| 1 | Read the logs | ✅ Done |\n2 | Port the docs | pending",
    ],
)
def test_a_status_counts_however_it_is_laid_out(progress):
    assert read(f"## Progress\n{progress}") == [("done", "Read the logs"), ("pending", "Port the docs")]


@pytest.mark.parametrize(
    "decision",
    [
        "1. **Use batches** — rows are slow",
        "- **Use batches:** rows are slow",
        "### Use batches\nrows are slow",
        "| Decision | Why |\n|--|--|\n| Use batches | rows are slow |",
    ],
)
def test_a_decision_takes_its_form(decision):
    assert read(f"## Key Decisions\n{decision}") == [("decisions", "**Use batches**: rows are slow")]


def test_each_row_of_a_table_is_an_item_with_the_names_of_its_columns():
    table = "| Host | Port | TLS |\n|---|---|---|\n| db | 5432 | |\n| web | 443 | on |"
    assert read(f"## Notes\n{table}") == [("notes", "db: Port: 5432"), ("notes", "web: Port: 443; TLS: on")]


@pytest.mark.parametrize(
    "step",
    ["Check that no further edits are needed", "None of the tests run: fix that", "`u32` must be widened"],
)
def test_a_real_step_is_not_taken_for_an_empty_one_or_an_id(step):
    assert read(f"## Next Steps\n1. {step}") == [("next", step)]


@pytest.mark.parametrize(
    "line", ["[m3], [m4] Shipped", "[m3, m4] Shipped", "**[m3]** Shipped (m4)", "[m3] Shipped [m4]"]
)
def test_one_item_can_finish_several(line):
    update = read_update(f"### Done\n- [x] {line}")
    assert ([(item.id, item.text) for item in update.items], [*update.closed]) == (
        [("m3", "Shipped")],
        ["m4"],
    )


def test_one_line_can_close_several_but_not_the_one_that_replaces_them():
    closed = read_update("## Closed\n- [m1] [m2] old\n- m3, m4: old\n- [m5] m6 replaces it").closed
    assert [*closed] == ["m1", "m2", "m3", "m4", "m5"]


@pytest.mark.parametrize(
    "three", ["It runs, e.g. on CI. Two fail. Fix them.", "已经运行。两个失败。请修复。"]
)
def test_the_short_summary_ends_after_three_sentences(three):
    assert read_update(f"## Short Summary\n{three} And a fourth.").short_summary == three


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        (" \n", "empty"),
        ("<think>never ending", "empty"),
        ("OK", "not in the format"),
        ("Done.\nAnything else?", "not in the format"),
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


def test_sections_written_as_bullets_under_one_title_need_no_repair():
    update = read_update("## Summary\n* **Goal**: Round once.\n* **Next Steps**:\n  1. Run the test again")
    assert [(item.section, item.text) for item in update.items] == [
        ("goal", "Round once."),
        ("next", "Run the test again"),
    ]
