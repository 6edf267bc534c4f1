"""Comparing texts by their words, which survives a change of tense, order or markup."""

import functools
import re

from baton_ls.text import UNSPACED

Words = frozenset[str]

_WORD = re.compile(rf"[{UNSPACED}]+|\w+")
_UNSPACED = re.compile(rf"[{UNSPACED}]")
_NEGATION = re.compile(r"\b(?:\w+n['’]t|dont|never|no|cannot|avoid|without)\b")
_CLAUSE_END = re.compile(r"[,;(]| (?:with|so|and) ")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ing|ied|ies|ed|es|[esy])$")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "an the of to in on at by for with from and or as is are was were be been it its this that these "
        "those do does has have had will would should must can may please user users wants prefers asked so "
        "all any now then also we you our your my",
    )
)


@functools.lru_cache(maxsize=4096)
def words(text: str) -> Words:
    """Returns the stems of the words that carry meaning. Scripts without spaces give pairs of characters."""
    found: set[str] = set()
    for word in _WORD.findall(_NEGATION.sub("not", text.lower())):
        if _UNSPACED.match(word):
            found.update(word[at : at + 2] for at in range(max(len(word) - 1, 1)))
        elif word not in _FILLER:
            found.add(_stem(word))
    return frozenset(found - {"a", "i"} if len(found) > 4 else found)


@functools.lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word)) if word.isalpha() else word


def share(part: str, whole: str) -> float:
    """Returns how much of one text's words the other has."""
    mine = words(part)
    return len(mine & words(whole)) / len(mine) if mine else 0.0


def closeness(one: str, other: str) -> float:
    """Returns 0 for texts with no word in common, up to 1 for the same words."""
    mine, theirs = words(one), words(other)
    return 2 * len(mine & theirs) / (len(mine) + len(theirs) or 1)


def alike(one: str, other: str) -> bool:
    """Returns whether two texts say the same, perhaps with more detail.

    One replaced word makes them differ.
    """
    short, long = sorted((words(one), words(other)), key=len)
    if not short:
        return one == other
    if ("not" in short) != ("not" in long) or not all(word.isalpha() for word in short - long):
        return False
    return len(short & long) / len(short | long) >= (0.7 if short <= long else 0.85)


def includes(whole: str, part: str) -> bool:
    """Returns whether `whole` says all that `part` does, and `part` is too specific for that to be chance."""
    mine, opening = words(part), words(_CLAUSE_END.split(whole, 1)[0])
    return len(mine) >= 3 and mine <= words(whole) and ("not" in mine or "not" not in opening)
