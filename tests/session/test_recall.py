import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.session.entries import Header, ToolResult, UserMessage
from baton_ls.session.recall import recall
from baton_ls.session.stored import Session

TEXTS = [
    "The retry_budget is spent in src/net/client.py",
    "A retry happened once, and the budget meeting is on Monday",
    "A migração falhou",
    "数据库连接失败",
    "filler " * 500 + "KeyError: 'tenant' " + "filler " * 500,
]


@pytest.fixture
def session():
    entries = [UserMessage(text=text) for text in TEXTS[:-1]] + [ToolResult(call_id="c", text=TEXTS[-1])]
    with Session.create(Header(id="", workspace=""), entries) as created:
        yield created


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("retry_budget", [1]),
        ("net/client.py", [1]),
        ("retries Monday", [2, 1]),
        ("MIGRACAO", [3]),
        ("连接", [4]),
        ('tenant NOT "KeyError', [5]),
        ("* - ()", []),
    ],
)
def test_plain_words_find_their_entries_best_first(query, found, session):
    assert [hit.entry.id for hit in recall(session, query)] == found


def test_the_snippet_is_where_the_words_are(session):
    (hit,) = recall(session, "keyerror")
    assert "KeyError: 'tenant'" in hit.snippet
    assert len(hit.snippet) < 400


@given(query=st.text(alphabet="\"'*^:()-+{}\\%\0 é连"))
def test_no_query_is_syntax(query, session):
    assert 3 in [hit.entry.id for hit in recall(session, f"falhou {query}")]
