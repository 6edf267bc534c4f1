"""Token counts from a vocabulary shipped in the package, so that counting needs no network.

tiktoken counts new words faster than looking each up on disk. But it takes a quarter of a second and 80 MiB
to load, and stops every thread meanwhile. So it is loaded only for megabytes of new text at a stretch.
"""

import functools
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from baton_ls.tokens.vocabulary import Vocabulary


def _pattern(letter: str, number: str, upper: str, lower: str) -> str:
    """Returns the pattern that splits text into words for o200k_base, given these classes of characters."""
    lead, clitic = rf"[^\r\n{letter}{number}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    return (
        rf"{lead}[{upper}]*[{lower}]+{clitic}|{lead}[{upper}]+[{lower}]*{clitic}"
        rf"|[{number}]{{1,3}}| ?[^\s{letter}{number}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


_PATTERN = _pattern(r"\p{L}", r"\p{N}", r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}")
# tiktoken panics on a very long run of one character, and slows down well before that.
_SLICE = 20_000
_WORTH_LOADING = 8_000_000  # characters of new phrases, with no pause between them
_PAUSE = 1  # seconds
_NEW_BYTE = 25  # a byte of a new word costs as much as so many characters
_LONGEST_WORD = 256  # bytes; merging takes time by the square of this, so a longer word counts in pieces
_REMEMBERED = 50_000  # phrases, and as many words
_LONGEST_REMEMBERED = 300  # characters
_NO_RANK = 1 << 30


class Counter:
    def __init__(self) -> None:
        import regex  # resuming a session, and the hook, count nothing

        self._vocabulary = Vocabulary(Path(__file__).with_name("o200k_base.table"))
        self._split = regex.compile(_PATTERN).findall
        self._split_ascii = re.compile(_pattern("A-Za-z", "0-9", "A-Z", "a-z"), re.ASCII).findall
        # A word always starts at such a space, so the phrase between two of them can be counted by itself.
        self._phrases = re.compile(r" (?=\S)").split
        self._phrase = functools.lru_cache(_REMEMBERED)(lambda phrase: self._words(f" {phrase}"))
        self._word = functools.lru_cache(_REMEMBERED)(self._new_word)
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
                self._encode = encoding.encode_ordinary
            return self._encode

    def _count(self, text: str) -> int:
        if time.monotonic() - self._worked_at > _PAUSE:
            self._work = 0
        if self._encode or self._work > _WORTH_LOADING:
            return len(self.load()(text))
        first, *rest = self._phrases(text)
        count = self._words(first) + sum(
            [
                self._phrase(each) if len(each) < _LONGEST_REMEMBERED else self._words(f" {each}")
                for each in rest
            ]
        )
        self._worked_at = time.monotonic()
        return count

    def _words(self, text: str) -> int:
        """Counts word by word. `re` is twice as fast as `regex`, but has no classes for Unicode's letters."""
        self._work += len(text)
        return sum(map(self._word, self._split_ascii(text) if text.isascii() else self._split(text)))

    def _new_word(self, word: str) -> int:
        encoded = word.encode("utf-8", "surrogatepass")
        self._work += len(encoded) * _NEW_BYTE
        starts = range(0, len(encoded), _LONGEST_WORD)
        return sum(self._merged(encoded[at : at + _LONGEST_WORD]) for at in starts)

    def _merged(self, word: bytes) -> int:
        """Counts tokens by joining the neighbours that make the token of lowest rank, while any do."""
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
    """Returns the text's tokens. It can block for a quarter of a second, so keep it off the event loop."""
    return _counter().count(text)


@functools.cache
def _counter() -> Counter:
    return Counter()
