import random

import pytest
from markdown_it import MarkdownIt

from baton_ls.brief.mentions import mentions
from baton_ls.brief.quoting import fences


def claims(text, section="context"):
    return {each.path: each.claim for each in mentions(text, section)}


@pytest.mark.parametrize(
    ("typed", "path", "line", "column"),
    [
        ("src/a.py", "src/a.py", 0, 0),
        ("src/a.py:12", "src/a.py", 12, 0),
        ("src/a.py:12:5", "src/a.py", 12, 5),
        ("src/a.py:12-20", "src/a.py", 12, 0),
        ("src/a.py#L12-L20", "src/a.py", 12, 0),
        ("src\\a.py", "src/a.py", 0, 0),
        ("C:\\src\\a.py:3", "C:/src/a.py", 3, 0),
        ("app/(shop)/[id]/page.tsx", "app/(shop)/[id]/page.tsx", 0, 0),
        ("src/__init__.py", "src/__init__.py", 0, 0),
        (".github/workflows/ci.yml", ".github/workflows/ci.yml", 0, 0),
        ("dados/ação.py", "dados/ação.py", 0, 0),
        ("docs/cafe\u0301.md", "docs/cafe\u0301.md", 0, 0),
        ("Makefile", "Makefile", 0, 0),
        ("docs/", "docs/", 0, 0),
    ],
)
@pytest.mark.parametrize(
    "sentence", ["See {}.", "See `{}`, then", "(**{}**)", "See [this]({})", "修改了{}文件"]
)
def test_a_path_is_found_with_its_place(sentence, typed, path, line, column):
    text = sentence.format(typed)
    (found,) = mentions(text)
    assert (found.path, found.line, found.column, found.claim) == (path, line, column, "present")
    assert text[found.start : found.end] == typed


@pytest.mark.parametrize("text", ["`tests/a.py::test_one`", "`tests/a.py:main`", "[x](tests/a.py#usage)"])
def test_a_symbol_or_anchor_is_no_part_of_the_path(text):
    assert claims(text) == {"tests/a.py": "present"}


def test_a_network_share_is_never_offered_as_a_path():
    found = mentions("`//host/share/a.py`, `//host/my share/a.py` and `\\\\host\\a.py`")
    assert [each.path for each in found if "host" in each.path] == []


def test_a_name_with_spaces_is_one_path():
    assert list(claims("`docs/release notes.md`")) == ["docs/release notes.md"]


@pytest.mark.parametrize(
    "text",
    [
        "Node.js and `console.log`, `response.json`, `os.path`, e.g. v1.2.3",
        "and/or, `origin/main`, `application/json`, 3/4, `@scope/pkg.js`, React/Next.js, openai/gpt-4.1",
        "https://example.com/a/b.py, github.com/a/b.go, `//host/share/a.py`, `GET /api/`",
        "`src/*.py`, `src/{a,b}.py`, `$HOME/a.py`, `<name>/a.py`, `src/.../a.py`, `path/to/a.py`, `.d.ts`",
        "`pytest tests/a.py -q`",
        "It printed:\n```\nsrc/a.py\n```",
        'The user said "look at `src/a.py`"',
        "> src/a.py is missing",
    ],
)
def test_nothing_is_claimed_for_what_is_quoted_or_may_be_no_path(text):
    assert set(claims(text).values()) <= {"unstated"}


@pytest.mark.parametrize(
    ("text", "section", "expected"),
    [
        ("Created `a.py`", "done", "present"),
        ("Removed the retry loop from `a.py`", "done", "present"),
        ("Fix the bug in `a.py`", "next", "present"),
        ("`a.py` is missing a test", "context", "present"),
        ("Create `a.py`", "next", "planned"),
        ("Fix it by moving the loop to `a.py`", "pending", "planned"),
        ("Escrever os testes em `a.py`", "next", "planned"),
        ("`a.py` will hold the parser", "context", "planned"),
        ("Deleted the old `a.py`.", "done", "deleted"),
        ("`a.py` (deleted)", "done", "deleted"),
        ("`a.py` has been removed", "context", "deleted"),
        ("Removed `a.py` from the build", "done", "former"),
        ("Deleted the scratch script `a.py`", "done", "former"),
        ("`a.py` is missing.", "context", "missing"),
        ("`a.py` doesn't exist yet", "context", "missing"),
        ("There is no `a.py`, so tests fail", "context", "missing"),
    ],
)
def test_the_sentence_decides_what_is_claimed(text, section, expected):
    assert claims(text, section) == {"a.py": expected}


def test_a_verb_covers_its_whole_list_and_no_more():
    assert claims("Deleted `a.py`, `b.py` and c.py. Changed `d.py`", "done") == {
        **dict.fromkeys(["a.py", "b.py", "c.py"], "deleted"),
        "d.py": "present",
    }


@pytest.mark.parametrize(
    "text", ["Renamed `a.py` to `b.py`", "`a.py` → `b.py`", "`b.py` (renamed from `a.py`)"]
)
def test_a_rename_needs_only_the_new_name(text):
    assert claims(text, "done") == {"a.py": "former", "b.py": "present"}


def test_code_blocks_are_found_where_markdown_it_finds_them():
    lines = ["```", "````", "~~~", "```sh", "~~~ a`b", "``` a`b", "  ```", "``` ", "text", "", "`a`", "``"]
    rng, markdown = random.Random(0), MarkdownIt()
    for _ in range(300):
        text = "\n".join([*rng.choices(lines, k=8), "end"])
        found = [[text.count("\n", 0, start), text.count("\n", 0, end) + 1] for start, end in fences(text)]
        assert found == [token.map for token in markdown.parse(text) if token.type == "fence"], text
