"""Token counts from a vocabulary shipped in the package, so that counting needs no network.

tiktoken counts twice as fast as looking each new word up on disk. But it takes a quarter of a second and
80 MiB to load, and stops every thread meanwhile. So it is loaded only for megabytes of text at a stretch.
"""

import functools
import threading
import time
from collections.abc import Callable
from pathlib import Path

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
_WORTH_LOADING = 8_000_000  # characters of text, with no pause between them
_PAUSE = 1  # seconds
_NEW_BYTE = 25  # a byte of a new word costs as much as so many characters
_LONGEST_WORD = 256  # bytes; merging takes time by the square of this, so a longer word counts in pieces
_MOST_WORDS = 100_000  # that are remembered
_NO_RANK = 1 << 30


class Counter:
    def __init__(self) -> None:
        import regex  # resuming a session, and the hook, count nothing

        self._vocabulary = Vocabulary(Path(__file__).with_name("o200k_base.table"))
        self._split = regex.compile(_PATTERN).findall
        self._words: dict[str, int] = {}
        self._work, self._worked_at = 0, 0.0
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
        if time.monotonic() - self._worked_at > _PAUSE:
            self._work = 0
        if self._encode or self._work > _WORTH_LOADING:
            return len(self.load()(text))
        if len(self._words) > _MOST_WORDS:
            self._words = {}  # a new one, since another thread may be reading the old
        words, known = self._split(text), self._words
        for word in set(words).difference(known):
            encoded = word.encode("utf-8", "surrogatepass")
            starts = range(0, len(encoded), _LONGEST_WORD)
            known[word] = sum(self._merged(encoded[at : at + _LONGEST_WORD]) for at in starts)
            self._work += len(encoded) * _NEW_BYTE
        self._work, self._worked_at = self._work + len(text), time.monotonic()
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
