import re
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from baton_ls.brief.model import Item, Section
from baton_ls.brief.parse import parse
from baton_ls.brief.render import render
from tests.support.documents import markdown_soup

# Where a layout has no heading for a section.
SHOWN_AS = {"handoff": {"notes": "context"}, "summary": {"pending": "next"}}


def item(section, text, number=1, unverified=""):
    return Item(id=f"m{number}", section=section, text=text, author="model", unverified=unverified)


def tidy(text):
    return "\n".join(line.rstrip() for line in re.split(r"\r\n|\r|\n", text.strip()))


drawn_items = st.lists(
    st.tuples(
        st.sampled_from(get_args(Section)),
        markdown_soup.filter(str.strip),
        st.sampled_from(["", "", "`a.py` is not in the log"]),
    ),
    max_size=12,
)


@settings(max_examples=300)
@given(drawn_items, st.sampled_from(["handoff", "summary"]), st.booleans())
@example([("notes", "a\r## Goal", "")], "summary", False)
@example([("goal", "--", ""), ("pending", "[x] a", ""), ("next", "[v2] b", "")], "handoff", False)
@example(
    [("blocked", "```\na\n```", "why"), ("next", "```\na", ""), ("goal", "- " * 30 + "a", "")],
    "handoff",
    False,
)
def test_whatever_items_say_they_are_read_back_as_they_were_written(drawn, layout, ids):
    items = [item(section, text, number, doubt) for number, (section, text, doubt) in enumerate(drawn)]
    read = parse(render(items, layout, ids=ids)).items
    assert sorted((each.id, each.section, tidy(each.text), each.unverified) for each in read) == sorted(
        (each.id * ids, SHOWN_AS[layout].get(each.section, each.section), tidy(each.text), each.unverified)
        for each in items
    )


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (
            "handoff",
            "## Progress\n\n### Done\n- [x] done\n\n### In Progress\n- [ ] **Blocked**: blocked\n\n"
            "### Pending\n- [ ] pending\n\n## Critical Context\n- notes\n\n## Next Steps\n1. next\n",
        ),
        (
            "summary",
            "## Progress\n\n### Done\n- [x] done\n\n### Blocked\n- blocked\n\n"
            "## Next Steps\n1. next\n2. pending\n\n## Additional Notes\n- notes\n",
        ),
    ],
)
def test_each_layout_has_its_order_and_leaves_out_empty_sections(layout, expected):
    sections = ["notes", "next", "pending", "blocked", "done"]
    assert render([item(section, section) for section in sections], layout) == expected
