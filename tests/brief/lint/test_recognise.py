import pytest

from baton_ls.brief.lint.recognise import is_handoff
from tests.support.documents import CLEAN
from tests.support.needs import ROOT

MARK = "<!-- baton: 0123456789ab/handoff-20270101-120000-0a1b2c3d -->\n"
PAGE = "# Handoff\n\nHow to hand off.\n\n## Usage\n\n## Next steps\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("HANDOFF.md", ""),
        ("/project/Handoff-2027-01-02.MD", "notes"),
        ("C:\\project\\auth.handoff.md", "notes"),
        ("SESSION_HANDOFF.md", "notes"),
        ("docs/handoff.md", "## Goal\n## Next Steps"),
        ("notes.md", CLEAN),
        ("", CLEAN.replace("## Goal", "")),
        ("notes.md", "# Handoff: uploads\n## Goal\n## Done\n## Next Steps"),
        ("docs/notes.txt", f"Anything\r\n{MARK}more"),
    ],
)
def test_a_handoff_is_known_by_its_mark_name_or_structure(name, text):
    assert is_handoff(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("docs/handoff.md", PAGE),
        ("docs/reference/handoff.md", PAGE),
        ("handoff-format.md", PAGE),
        ("handoffs.md", PAGE),
        (".claude/commands/handoff.md", CLEAN),
        ("handoff_template.md", CLEAN),
        ("README.md", f"A handoff looks like this:\n\n```markdown\n{CLEAN}{MARK}```"),
        ("minutes.md", "## Goal\n## Key Decisions\n## Next Steps\n- Plan the handoff"),
        ("handoff.py", CLEAN),
    ],
)
def test_other_markdown_is_left_alone(name, text):
    assert not is_handoff(name, text)


def test_none_of_the_projects_own_pages_or_prompts_is_taken_for_one():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("prompts/*.md")]
    assert [page.name for page in pages if is_handoff(str(page), page.read_text())] == []
