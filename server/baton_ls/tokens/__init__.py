"""Token counts from a vocabulary shipped in the package, so that counting needs no network.

Loading the vocabulary into tiktoken takes a quarter of a second and 80 MiB, which is more than most runs
spend on all else. So words are looked up on disk until there have been enough to repay that. Both ways give
the same count.
"""

import functools
import threading
from collections.abc import Callable
from pathlib import Path

import regex

from baton_ls.tokens.vocabulary import Vocabulary

# How o200k_base splits text before it merges bytes.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CLITIC = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# tiktoken panics on a very long run of one character, and slows down well before that.
_SLICE = 20_000
_WORTH_LOADING = 2_000_000  # characters of text
_NEW_BYTE = 25  # a byte of a new word costs as much as so many characters
_LONGEST_WORD = 1000  # bytes; merging a longer one here would take too long
_NO_RANK = 1 << 30


class Counter:
    def __init__(self) -> None:
        self._vocabulary = Vocabulary(Path(__file__).with_name("o200k_base.table"))
        self._split = regex.compile(_PATTERN).findall
        self._words: dict[str, int] = {}
        self._work = 0
        self._encode: Callable[[str], list[int]] | None = None
        self._loading = threading.Lock()

    def count(self, text: str) -> int:
        return sum(self._count(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))

    def load(self) -> Callable[[str], list[int]]:
        with self._loading:
            if not self._encode:
                import tiktoken

                ranks = self._vocabulary.ranks()
                encoding = tiktoken.Encoding(
                    "o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={}
                )
                ranks.clear()  # tiktoken counts with a copy of its own, and would keep these 30 MB too
                self._encode, self._words = encoding.encode_ordinary, {}
            return self._encode

    def _count(self, text: str) -> int:
        if self._encode or self._work > _WORTH_LOADING:
            return len(self.load()(text))
        words, known = self._split(text), self._words
        for word in set(words).difference(known):
            encoded = word.encode("utf-8", "surrogatepass")
            if len(encoded) > _LONGEST_WORD:
                return len(self.load()(text))
            known[word] = self._merged(encoded)
            self._work += len(encoded) * _NEW_BYTE
        self._work += len(text)
        return sum(map(known.__getitem__, words))

    def _merged(self, word: bytes) -> int:
        """Byte-pair encoding: join the two neighbours that make the token of lowest rank, while any do."""
        if self._vocabulary.rank(word) is not None:
            return 1

        def rank(at: int) -> int:
            return self._vocabulary.rank(parts[at] + parts[at + 1]) or _NO_RANK  # rank 0 is a single byte

        parts = [word[at : at + 1] for at in range(len(word))]
        ranks = [rank(at) for at in range(len(parts) - 1)]
        while ranks and (lowest := min(ranks)) < _NO_RANK:
            at = ranks.index(lowest)
            parts[at] += parts.pop(at + 1)
            del ranks[at]
            for neighbour in (at - 1, at):
                if 0 <= neighbour < len(ranks):
                    ranks[neighbour] = rank(neighbour)
        return len(parts)


def count_tokens(text: str) -> int:
    """It can block for a quarter of a second, so keep it off the event loop."""
    return _counter().count(text)


@functools.cache
def _counter() -> Counter:
    return Counter()
