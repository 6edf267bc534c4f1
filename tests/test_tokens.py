import gzip
import hashlib
from importlib import resources

from baton_ls.tokens import count_tokens


def test_the_vocabulary_matches_the_checksum_beside_its_licence():
    folder = resources.files("baton_ls.tokens")
    vocabulary = gzip.decompress((folder / "o200k_base.tiktoken.gz").read_bytes())
    assert hashlib.sha256(vocabulary).hexdigest() in (folder / "o200k_base.LICENSE").read_text()


def test_special_tokens_and_endless_runs_are_only_text():
    assert count_tokens("hello world") == 2
    assert count_tokens("<|endoftext|>") > 1
    assert count_tokens(" " * 1_000_000) > 1000
