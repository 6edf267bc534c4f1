"""Ranked search of a session's whole history, its parents' included."""

import re
from dataclasses import dataclass

from baton_ls.session.entries import Entry, entry_text
from baton_ls.session.store import spaced
from baton_ls.session.stored import Session
from baton_ls.text import one_line

_MAX_TERMS = 24
_SNIPPET = 320


@dataclass(frozen=True, slots=True)
class Hit:
    entry: Entry
    snippet: str


def recall(session: Session, query: str, limit: int = 8) -> list[Hit]:
    """Entries with every word come first, then those with some. The query is plain text. It blocks."""
    terms = [term for term in query.split() if re.search(r"[^\W_]", term)][:_MAX_TERMS]
    phrases = ['"' + " ".join(re.findall(r"[^\W_]+", spaced(term))) + '"' for term in terms]
    found: dict[int, Entry] = {}
    for match in dict.fromkeys(filter(None, [" AND ".join(phrases), " OR ".join(phrases)])):
        scored = [hit for store, last_id in session.chain() for hit in store.search(match, last_id, limit)]
        for entry_id, _ in sorted(scored, key=lambda hit: -hit[1]):
            if len(found) < limit and (entry := session.entry(entry_id)):
                found[entry_id] = entry
        if len(found) == limit:
            break
    return [Hit(entry, _snippet(entry_text(entry), terms)) for entry in found.values()]


def _snippet(text: str, terms: list[str]) -> str:
    lowered = text.lower()
    wanted = [" ".join(terms), *sorted(terms, key=len, reverse=True)]
    at = next((at for term in wanted if (at := lowered.find(term.lower())) >= 0), 0)
    start = max(0, at - _SNIPPET // 3)
    return ("…" if start else "") + one_line(text[start:], _SNIPPET)
