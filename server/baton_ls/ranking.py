"""How well texts answer a query in plain words. Recall ranks by this, and so does a document's focus.

SQLite's full-text search finds the words, so that a text in memory matches exactly as it would in an index.
"""

import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import filterfalse

from baton_ls.text import UNSPACED, well_formed

TOKENIZER = "porter unicode61 remove_diacritics 2"
_MOST_TERMS = 24
_UNSPACED = re.compile(rf"[{UNSPACED}]+")
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+")
# A capital after a small letter. The capital comes first in the pattern, which makes the search much faster.
_HUMP = re.compile(r"[A-Z](?<=[a-z0-9].)")
_PART = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_COMPOUND = re.compile(r"\w+(?:[./:-]+\w+)+|\w+_\w+|\w*[a-z][A-Z]\w*", re.ASCII)
_HIRAGANA = re.compile(r"[\u3040-\u309f]+")
# The words that make a question of a topic.
_FILLER = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have how i if in
    into is it its me my of on or our s should so t than that the their them then there these they this those
    to us was we were what when where which who whom whose why will with would you your
    say said tell told decide decided agree agreed discuss discussed mention mentioned happen happened
    的 了 是 嗎 吗 呢 什麼 什么 為什 为什 怎麼 怎么 哪些 哪個 哪个 如何 我們 我们""".split()  # noqa: SIM905
)
_SHORT = 150  # characters; a longer text has more words by chance


def scores(query: str, texts: Sequence[str]) -> list[float]:
    """Returns a score for each text: 0 if it has no word of the query, and about 1 if it has them all.

    A word counts for more the fewer of these texts have it.
    """
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE texts USING fts5 (text, content = '', tokenize = '{TOKENIZER}')")
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(searchable, texts)))
        holders = [db.execute("SELECT rowid FROM texts (?)", [term]).fetchall() for term in terms(query)]
    weights = [rarity(len(found), len(texts)) for found in holders]
    shares = [0.0] * len(texts)
    for weight, found in zip(weights, holders, strict=True):
        for (at,) in found:
            shares[at] += weight / sum(weights)
    return [share * fit for share, fit in zip(shares, fits(query, texts), strict=True)]


def fits(query: str, texts: Iterable[str]) -> Iterator[float]:
    """Yields the factor for each text's share of the query's words.

    A text fits better if it is short, and if it has the query, or a name or path in it, exactly as typed.
    """
    phrase = [" ".join(query.split())] if len(query.split()) > 1 or _is_unspaced(query) else []
    exact = {each.lower() for each in [*phrase, *_COMPOUND.findall(query[:1000])[:_MOST_TERMS]]}
    for text in texts:
        found = sum(map(text.lower().__contains__, exact)) / (len(exact) or 1)
        yield (1 + 0.5 * found) / (0.7 + 0.3 * math.sqrt(max(len(text) / _SHORT, 1)))


def rarity(holders: int, texts: int) -> float:
    """Returns the weight of a term that so many of the texts have: BM25's inverse document frequency."""
    return math.log(1 + (max(texts - holders, 0) + 0.5) / (holders + 0.5))


def terms(query: str) -> list[str]:
    """Returns the query's words as FTS5 expressions. Nothing that was typed is read as an operator."""
    words = [part for word in _WORD.findall(query) for part in _parts(word)]
    telling = [word for word in words if word.lower() not in _FILLER and not _HIRAGANA.fullmatch(word)]
    # One character of a script without spaces is the start of a pair.
    spelled = (
        f'"{word.lower()}"' + "*" * (len(word) == 1 and _is_unspaced(word)) for word in telling or words
    )
    return list(dict.fromkeys(spelled))[:_MOST_TERMS]


def searchable(text: str) -> str:
    """Returns the text to index, with the parts of each camelCase name, and unspaced script in pairs."""
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", well_formed(text))
    names = (
        " ".join(filter(_HUMP.search, filterfalse(str.islower, text.split()))) if _HUMP.search(text) else ""
    )
    return " ".join([text, *_PART.findall(names)])


def _parts(word: str) -> list[str]:
    if _is_unspaced(word):
        return _pairs(word) or [word]
    return [word, *_PART.findall(word)] if _HUMP.search(word) else [word]


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _is_unspaced(word: str) -> bool:
    return bool(_UNSPACED.match(word))
