"""Floors under the scores of `python -m tests.eval`."""

from functools import cache
from statistics import mean

import pytest

from baton_ls.tokens import count_tokens
from tests.eval import recall, score, writers
from tests.eval.exam import evidence_found, sealed_questions
from tests.eval.logs import CHINESE, HELD_OUT, regular_cuts
from tests.support.needs import corpus


@pytest.fixture(scope="module")
def write():
    corpus()
    return cache(writers.no_model)


@pytest.fixture
def ends():
    return [cut for cut in regular_cuts() if cut.at is None and cut.log.startswith("corpus/")]


def test_documents_quote_the_evidence_for_what_a_successor_must_know(write):
    found = evidence_found(sealed_questions(), lambda cut: writers.or_empty("Baton", write, cut))
    assert mean(found.values()) >= 0.93
    for logs in (HELD_OUT, CHINESE):
        assert mean(has for question, has in found.items() if question.cut.log in logs) >= 0.83


def test_the_facts_of_whole_sessions_are_true(write, ends):
    shares = score.shares({cut: score.checks_at(cut, write) for cut in ends})
    assert shares["files"] == 1
    assert shares["false open"] == shares["gone listed"] == 0


def test_every_session_gives_a_document_within_the_budget(write, ends):
    for cut in ends:
        assert count_tokens(write(cut)) <= writers.BUDGET, cut.name


def test_a_first_search_answers_most_questions():
    corpus()
    assert mean(recall.answered(recall.questions()[::2]).values()) >= 0.75
