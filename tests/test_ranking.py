"""Ranking texts for a query."""

import pytest

from baton_ls.ranking import scores

OTHERS = [
    "The build is green again.",
    "What did you do about the README?",
    "我们先看一下测试。",
    "これはテストです。",
]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("what did we decide about the vouchers?", "We decided that a voucher expires after a month."),
        ("retry limit", "Set maxRetryLimit to 3."),
        ("retry limit", "Set MAX_RETRY_LIMIT to 3."),
        ("maxRetryLimit", "Set max_retry_limit to 3."),
        ("MAXRETRYLIMIT", "Set maxRetryLimit to 3."),
        ("http server", "It starts in newHTTPServer."),
        ("resume", "Attach the résumé."),
        ("为什么不用缓存", "缓存会让价格过期，所以先不用。"),
        ("锁", "这里要加锁"),
        ("キャッシュをやめた理由は何ですか", "価格が古くなるのでキャッシュは使いません。"),
        ("the who", "A song by The Who."),
    ],
)
def test_the_text_that_answers_scores_best(query, text):
    best, *others = scores(query, [text, *OTHERS])
    assert best > max(others)


def test_a_rare_word_counts_for_more_than_a_common_one():
    rare, common, *_, neither = scores("voucher test", ["a voucher", "a test", "b test", "c test", "d"])
    assert rare > common > neither == 0


@pytest.mark.parametrize("query", ["", "  ", '"', "* NEAR( a: -", "NOT", "\ud83d", "\0"])
def test_no_query_is_read_as_syntax(query):
    assert scores(query, ["plain words \ud83d"]) == [0]
