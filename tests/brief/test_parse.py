import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baton_ls.brief.parse import MAX_CHARACTERS, parse
from baton_ls.errors import BatonError
from tests.support.documents import CLEAN, markdown_soup


def read(text):
    return [(item.section, item.text) for item in parse(text).items]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n\n", "\n"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n- ", "\n* ").replace("[x]", "[X]"),
        CLEAN.replace("## Next Steps", "## NEXT STEPS:"),
        CLEAN.rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    "heading",
    [
        "# Next steps",
        "## 6. Next Steps (by priority)",
        "## 🎯 **Next Steps**",
        "##Next Steps",
        "##\xa0Next Steps",
        "**Next Steps:**",
        "Next Steps\n----------",
        "Next Steps\n==========",
    ],
)
def test_headings_are_known_as_people_write_them(heading):
    assert read(f"## Goal\n- Ship\n\n{heading}\nTag it") == [("goal", "Ship"), ("next", "Tag it")]


def test_a_tag_around_the_document_hides_no_heading():
    assert ("goal", "Ship") in read("<summary>\n## Goal\n- Ship\n\n</summary>")


def test_comments_and_rules_are_no_items():
    assert read("<!-- a\n\n## Goal\n-->\n## Notes\nOne\n---\n- Two\n<!-- b -->") == [
        ("notes", "One"),
        ("notes", "Two"),
    ]


def test_a_code_block_belongs_to_the_item_before_it_and_holds_no_heading():
    block = "```\n## Goal\n**Done**\n```"
    assert read(f"## Notes\n- It prints:\n\n{block}\n") == [("notes", f"It prints:\n{block}")]


def test_a_subheading_stays_in_its_section_and_an_unknown_section_ends_it():
    text = "## Critical Context\n### Errors\n- one\n## Other\n- two"
    assert read(text) == [("context", "one"), (None, "two")]


def test_a_checked_box_makes_open_work_done():
    assert read("### Pending\n- [x] one\n- [ ] two") == [("done", "one"), ("pending", "two")]


@pytest.mark.parametrize("line", ["- [x] [m3] Ship", "- [m3] [x] Ship", "- [m3]: [X] Ship"])
def test_an_id_may_stand_on_either_side_of_the_box(line):
    (item,) = parse(f"### Done\n{line}").items
    assert (item.id, item.checked, item.text) == ("m3", True, "Ship")


def test_a_deeply_nested_list_does_not_swallow_what_follows():
    nested = "".join(f"{'  ' * depth}- level\n" for depth in range(40))
    assert read(f"## Notes\n{nested}\n## Goal\n- Ship")[-1] == ("goal", "Ship")


def test_a_document_past_the_limit_is_refused():
    with pytest.raises(BatonError, match="at most 1,000,000 characters"):
        parse("x" * (MAX_CHARACTERS + 1))


@settings(max_examples=300)
@given(st.one_of(markdown_soup, st.text()))
def test_any_text_gives_parts_that_lie_inside_it_and_never_overlap(text):
    parsed = parse(text)
    spans = [(item.line, item.end_line) for item in parsed.items]
    spans += [(heading.line, heading.line + 1) for heading in parsed.headings]
    bounds = [line for span in sorted(spans) for line in span]
    assert bounds == sorted(bounds)
    assert all(0 <= start < end <= len(parsed.lines) for start, end in spans)
