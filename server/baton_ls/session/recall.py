"""Ranked search of a session's whole history, its parents' included."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from baton_ls.session.entries import Entry, entry_text
from baton_ls.session.log import Log
from baton_ls.session.store import MEMORY, Store, spaced
from baton_ls.session.stored import Session
from baton_ls.text import strip_escapes

_MAX_TERMS = 24
_SNIPPET = 320


@dataclass(frozen=True, slots=True)
class Hit:
    entry: Entry
    snippet: str


def recall(log: Log, query: str, limit: int = 8) -> list[Hit]:
    """Entries with every word come first, then those with some. The query is plain text. It blocks."""
    if isinstance(log, Session):
        return _ranked(log, log.search, query, limit)
    with closing(Store(MEMORY, new=log.header)) as index:  # another agent's log has none of its own
        index.append(log.entries())
        return _ranked(log, index.search, query, limit)


def _phrase(term: str) -> str:
    return '"' + " ".join(re.findall(r"[^\W_]+", spaced(term))) + '"'


def _ranked(
    log: Log, search: Callable[[str, int], list[tuple[int, float]]], query: str, limit: int
) -> list[Hit]:
    terms = [term for term in query.split() if re.search(r"[^\W_]", term)][:_MAX_TERMS]
    phrases = [_phrase(term) for term in terms]
    found: dict[int, Entry] = {}
    for match in dict.fromkeys(filter(None, [" AND ".join(phrases), " OR ".join(phrases)])):
        for entry_id, _ in sorted(search(match, limit), key=lambda hit: -hit[1]):
            if len(found) < limit and (entry := log.entry(entry_id)):
                found[entry_id] = entry
        if len(found) == limit:
            break
    return [Hit(entry, _snippet(entry_text(entry), terms)) for entry in found.values()]


def match_in(text: str, query: str) -> int:
    """Where the query stands, or else its longest word that does. 0 if none does."""
    terms = query.split()[:_MAX_TERMS]
    wanted = [" ".join(terms), *sorted(terms, key=len, reverse=True)]
    return next((at.start() for term in wanted if (at := re.search(re.escape(term), text, re.IGNORECASE))), 0)


def _snippet(text: str, terms: list[str]) -> str:
    at = match_in(text, " ".join(terms))
    start, end = max(0, at - _SNIPPET // 3), at + _SNIPPET * 2 // 3
    words = text[start:end].split()
    # Whole words only, since half a secret would get past masking.
    if len(words) > 2:
        words = words[bool(start) : len(words) - (end < len(text))]
    return ("…" if start else "") + strip_escapes(" ".join(words)) + ("…" if end < len(text) else "")
