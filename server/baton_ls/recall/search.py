"""Searching sessions for the passages that answer a query. Everything here blocks."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from baton_ls import ranking
from baton_ls.errors import BatonError
from baton_ls.recall.hits import Recalled, RecallHit, Voice
from baton_ls.recall.index import LOG, TIER, TIERS, with_index
from baton_ls.recall.scope import Pace, PassageRow, Scope, log_of
from baton_ls.transcripts.project import Project

# What people and agents said comes first. Tool output wins only if it has clearly more of the query.
_WEIGHTS: dict[Voice, float] = {"user": 1.15, "agent": 1, "summary": 0.8, "tool": 0.7, "thought": 0.65}
_OTHER = 0.55
# An answer follows its question, so a word in the passage before or after counts for this much of its weight.
_NEXT_TO = 0.55
_ROWS = 600  # of one word in one tier; a word that has more is common
_WEIGHED = 500  # passages whose text is read
_ALIKE = 0.8  # of two passages' words, for one to be a repeat


def search(
    workspace: Path,
    query: str,
    thread: str = "",
    *,
    logs: Collection[str] = (),
    limit: int = 15,
    pace: Pace | None = None,
) -> Recalled:
    """Returns the best passages for plain words, from a session's thread, some logs, or the project."""
    if not query.strip():
        raise BatonError("Give some words to look for")
    project = Project(workspace)

    def work(db: sqlite3.Connection) -> Recalled:
        scope = Scope(db, project, thread, logs)
        found = scope.update(pace)
        with db:
            db.execute("BEGIN")  # one view of the index, while others write to it
            found.hits = _best(db, scope, query, limit)
        return found

    return with_index(project, work)


def _best(db: sqlite3.Connection, scope: Scope, query: str, limit: int) -> list[RecallHit]:
    shares = _shares(db, scope.files, ranking.terms(query))
    tool = _WEIGHTS["tool"]
    likely = sorted([(share * tool if key >= TIER else share, key) for key, share in shares.items()])[
        -_WEIGHED:
    ]
    rows = db.execute(
        "SELECT * FROM passages WHERE id IN (SELECT value FROM json_each(?))",
        [json.dumps([key for _, key in likely])],
    )
    # Of equal passages the newest is shown, and Baton's own session rather than a hosted agent's log of it.
    ordered = sorted(
        (_WEIGHTS.get(row[2], _OTHER) * shares[row[0]], scope.is_stored(row), row[3], row)
        for row in rows
        if scope.reaches(log_of(row[0]), row[1], row[3])
    )
    texts = {row[4]: (share, said_at, row) for share, _, said_at, row in ordered}
    fits = zip(texts.values(), ranking.fits(query, texts), strict=True)
    ranked = sorted(((share * fit, said_at, row) for (share, said_at, row), fit in fits), reverse=True)
    return [scope.hit(row) for row in islice(_distinct(row for *_, row in ranked), limit)]


def _distinct(rows: Iterable[PassageRow]) -> Iterator[PassageRow]:
    seen: list[set[str]] = []
    for row in rows:
        words = set(re.findall(r"\w+", row[4].lower()))
        if not any(len(words & other) >= _ALIKE * len(words | other) for other in seen):
            seen.append(words)
            yield row


def _shares(db: sqlite3.Connection, logs: Collection[int], terms: list[str]) -> dict[int, float]:
    """Returns, for each passage that may answer, the share of the query's weight that it has."""
    sizes = {log: size for log, size in db.execute("SELECT log, passages FROM texts") if log in logs}
    holders, counts = _holders(db, sizes, terms) if sizes else ({}, Counter())
    weights = {term: ranking.rarity(count, sum(sizes.values())) for term, count in counts.items() if count}
    shares = dict.fromkeys(chain(*holders.values()), 0.0)
    for term, weight in weights.items():
        found, share = holders[term], weight / sum(weights.values())
        for key in found:
            shares[key] += share
        for key in (shares.keys() & {key + step for key in found for step in (-1, 1)}) - found:
            shares[key] += share * _NEXT_TO
    return shares


def _holders(
    db: sqlite3.Connection, sizes: dict[int, int], terms: list[str]
) -> tuple[dict[str, set[int]], Counter[str]]:
    """Returns the passages that have each term, and about how many do.

    A common term is followed only in the newest logs, and wherever the other terms stand too. So a search
    takes about as long in a large project as in a small one.
    """
    db.execute("CREATE TEMP TABLE scope (log INTEGER PRIMARY KEY)")
    db.executemany("INSERT INTO scope VALUES (?)", [[log] for log in sizes])
    query = f"""SELECT json_group_array(rowid) FROM (
        SELECT rowid FROM words(?) WHERE rowid >= ? AND rowid < ? AND rowid % {TIER} / {LOG} IN scope
        ORDER BY rowid DESC LIMIT {_ROWS}
    )"""

    def newest(match: str, tier: int) -> list[int]:
        ends = [tier + min(sizes) * LOG, tier + (max(sizes) + 1) * LOG]
        return list(json.loads(db.execute(query, [match, *ends]).fetchone()[0]))

    holders, counts = {term: set[int]() for term in terms}, Counter[str]()
    for tier in TIERS:
        common = []
        for term in terms:
            holders[term].update(rows := newest(term, tier))
            if len(rows) < _ROWS:
                counts[term] += len(rows)
            else:
                common.append(term)
                oldest = log_of(min(rows))
                reached = sum(size for log, size in sizes.items() if log >= oldest)
                counts[term] += _ROWS * sum(sizes.values()) // reached
        rare = " OR ".join(term for term in terms if term not in common)
        together = newest(" AND ".join(common), tier) if len(common) > 1 else []
        for term in common:
            holders[term].update(together, newest(f"{term} AND ({rare})", tier) if rare else ())
    return holders, counts
