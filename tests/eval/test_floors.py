"""Floors under the scores of `python -m tests.eval`, and proof that the scorer can fail."""

import pytest

from baton_ls.brief.lint import lint
from baton_ls.session.entries import Note
from baton_ls.tokens import count_tokens
from tests.eval import writers
from tests.eval.cuts import Cut, regular_cuts, sessions
from tests.eval.score import score, scored
from tests.eval.truth import truth_at
from tests.support.needs import corpus
from tests.support.story import Story


@pytest.fixture(scope="module")
def logs():
    return sessions(corpus())


def test_documents_at_cuts_keep_what_the_next_steps_need(logs):
    scores = scored([cut for each in logs.items() for cut in regular_cuts(*each)], writers.no_model, 4000)
    assert scores["files"] == scores["requests"] == 1
    assert scores["names"] >= 0.64 and scores["error"] >= 0.9
    assert scores["false open"] <= 0.02 and scores["gone listed"] <= 0.02


def test_every_session_gives_a_clean_document_within_the_budget(logs):
    for name, log in logs.items():
        document = writers.no_model(Cut(name, log, len(log.records)), 4000)
        assert count_tokens(document) <= 4000, name
        assert lint(document, None) == [], name


def test_a_linked_session_recognises_every_fact_in_the_document_that_it_starts_from(logs):
    for name, log in logs.items():
        for cut in [*regular_cuts(name, log)[::3], Cut(name, log, len(log.records))]:
            story = Story()
            story.log = cut.before
            first = story.compose()
            note = Note(kind="handoff", text=first.text, facts=[item.text for item in first.items])
            items = story.add(note).compose(budget=50_000).items
            assert [item.text for item in items if item.id.startswith(f"h{cut.at + 1}n")] == [], name


def test_the_scorer_tells_a_true_document_from_a_false_one():
    story = Story().user("Fix the totals").edit("sum.py", new="add_rows").edit("old.py").run("rm old.py")
    story.run("pytest -x", "KeyError: 'first total'", 1).run("pytest").run(
        "make", "error: no rule for all", 2
    )
    cut = len(story.log.records)
    truth = truth_at(story.call("grep", {"pattern": "add_rows"}).log.records, cut, "/no/such/project")
    true = "Fix the totals\nsum.py add_rows\nDeleted old.py\nerror: no rule for all"
    assert list(score(true, truth).values()) == [1, 1, 1, 1, 0, 0]
    assert list(score("Edited old.py\nKeyError: 'first total'", truth).values()) == [0, 0, 0, 0, 1, 1]
