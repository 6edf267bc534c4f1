import base64
import hashlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baton_ls import tokens
from baton_ls.tokens import Counter, count_tokens
from baton_ls.tokens.vocabulary import Vocabulary, table_of
from tests.support.needs import ROOT

TABLE = Path(tokens.__file__).with_name("o200k_base.table")


@pytest.fixture(scope="module")
def encode():
    return Counter().load()


def test_the_table_holds_the_vocabulary_whose_checksum_is_beside_its_licence():
    ranks = Vocabulary(TABLE).ranks()
    published = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    assert hashlib.sha256(published).hexdigest() in TABLE.with_suffix(".LICENSE").read_text()
    assert table_of(list(ranks)) == TABLE.read_bytes()


@settings(max_examples=300)
@given(st.text(st.sampled_from("aAzZ09 \t\r\n'sT_/-=.é合計の한😀\u0301\xa0“…"), max_size=60))
def test_the_table_on_disk_counts_as_tiktoken_does(encode, text):
    assert Counter().count(text) == len(encode(text))


def test_it_does_so_on_prose_and_code(encode):
    text = (ROOT / "examples/session.jsonl").read_text()[:20_000]
    assert Counter().count(text) == len(encode(text))


@pytest.mark.parametrize("run", ["acgtt", "合計の한", "-="])
def test_a_word_that_is_counted_in_pieces_comes_out_nearly_the_same(encode, run):
    assert Counter().count(run * 400) == pytest.approx(len(encode(run * 400)), rel=0.03, abs=16)


def test_special_tokens_and_endless_runs_are_only_text():
    assert count_tokens("hello world") == 2
    assert count_tokens("<|endoftext|> \ud800") > 1
    assert count_tokens(" " * 1_000_000) > 1000
