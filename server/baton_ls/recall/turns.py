"""A session's turns, as the index has them: those that changed a file, and the talk around an entry.

Everything here blocks.
"""

import json
import os
import posixpath
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePath

from baton_ls import ranking
from baton_ls.errors import BatonError
from baton_ls.keys import hide_keys
from baton_ls.recall.hits import Recalled, RecallHit
from baton_ls.recall.index import LOG, TIER, with_index, writing
from baton_ls.recall.scope import Pace, Scope
from baton_ls.session.entries import Entry
from baton_ls.session.log import Log
from baton_ls.text import one_line
from baton_ls.transcripts.project import Project

_OUTCOME = 400  # characters


def changes_to(
    workspace: Path,
    file: Path,
    thread: str = "",
    *,
    limit: int = 20,
    pace: Pace | None = None,
) -> Recalled:
    """Returns the requests that led to a change of this file, or of one in this folder, newest first."""
    project = Project(workspace)
    wanted = _in_project(project, os.path.realpath(workspace / file))

    def work(db: sqlite3.Connection) -> Recalled:
        scope = Scope(db, project, thread)
        found = scope.update(pace)
        named = _naming(db, PurePath(wanted).name)
        logs = [log for log in scope.files if log in named or wanted == "."]
        for done, log in enumerate(logs):
            newer = sum(hit.time > scope.files[log].updated for hit in found.hits)
            if newer >= limit:
                break
            stored = db.execute("SELECT changes FROM texts WHERE log = ?", [log]).fetchone() or ["[]"]
            if not stored[0] and pace and pace(done, len(logs)):
                found.waiting = found.waiting or len(logs) - done
                break
            for start, end, paths, inherited in json.loads(stored[0] or _read_changes(db, scope, log)):
                changed = (
                    PurePath(_in_project(project, path)) for path in paths if PurePath(wanted).name in path
                )
                if any(path.is_relative_to(wanted) for path in changed):
                    hit = _turn(db, scope, log, start, end, inherited)
                    found.hits += [hit] * scope.reaches(log, hit.entry, hit.time)
        distinct = {(hit.time, hit.text): hit for hit in found.hits}  # a copy of a session repeats its turns
        found.hits = sorted(distinct.values(), key=lambda hit: (hit.time, hit.entry), reverse=True)[:limit]
        return found

    return with_index(project, work)


def conversation(workspace: Path, session: str) -> list[RecallHit]:
    """Returns all that the user and the agent said in one session, masked, whole and in order."""
    project = Project(workspace)

    def work(db: sqlite3.Connection) -> list[RecallHit]:
        scope = Scope(db, project, logs=[session])
        scope.update(None)
        return [each for log in scope.files for each in _messages(db, scope, log)]

    return with_index(project, work)


def _messages(
    db: sqlite3.Connection, scope: Scope, log: int, start: int = 0, end: int = 2**62
) -> Iterator[RecallHit]:
    rows = db.execute(
        "SELECT * FROM passages WHERE id >= ? AND id < ? AND entry BETWEEN ? AND ?"
        " AND speaker IN ('user', 'agent')",
        [log * LOG, (log + 1) * LOG, start, end],
    )
    for _, group in groupby(rows.fetchall(), key=lambda row: row[1]):
        passages = list(group)
        yield replace(scope.hit(passages[0]), text=hide_keys("".join(row[4] for row in passages)))


def _turn(db: sqlite3.Connection, scope: Scope, log: int, start: int, end: int, inherited: str) -> RecallHit:
    said = list(_messages(db, scope, log, start, end))
    request = next((each for each in said[:1] if each.speaker == "user"), None)
    text = f"(taken over) {inherited}" if inherited else "(no request of the user's)"
    request = request or scope.hit(
        (log * LOG, start, "user" if inherited else "note", said[0].time if said else 0, text)
    )
    reply = next((each.text for each in reversed(said) if each.speaker == "agent"), "(no reply)")
    return replace(request, text=one_line(request.text, _OUTCOME), outcome=one_line(reply, _OUTCOME))


def _naming(db: sqlite3.Connection, name: str) -> set[int]:
    """Returns the logs in which a tool was given this name or printed it. No other changed the file."""
    query = f"SELECT DISTINCT rowid % {TIER} / {LOG} FROM words(?) WHERE rowid >= {TIER}"
    terms = ranking.terms(name)
    rows = db.execute(query, [" AND ".join(terms)]) if terms else db.execute("SELECT log FROM texts")
    return {log for (log,) in rows}


def _read_changes(db: sqlite3.Connection, scope: Scope, log: int) -> str:
    """Stores and returns, as JSON, the first and last entry and the paths of each turn that changed files.

    This parses every shell command, which the first build of an index has no time for.
    """
    from baton_ls.brief.facts import Facts
    from baton_ls.brief.facts.files import is_outside
    from baton_ls.brief.masking import safe_text
    from baton_ls.thread.members import open_log

    turns, session = [], scope.files[log].session
    with suppress(BatonError), open_log(session) as read:
        facts, entries = Facts(read.header), list(read.entries())
        # A log that was imported from another machine names that machine's folders.
        root = facts.files.root if scope.project.may_hold(facts.files.root) else str(scope.project.roots[0])
        starts = [at for at, entry in enumerate(entries) if entry.type == "user" or not at]
        for start, end in zip(starts, [*starts[1:], len(entries)], strict=True):
            for entry in entries[start:end]:
                facts.add(entry)
            changed = [file for file in facts.files.known.values() if file.changed >= entries[start].id]
            names = {name for file in changed for name in (file.path, file.moved_from) if name}
            if paths := [
                safe_text(name if is_outside(name) else posixpath.join(root, name)) for name in names
            ]:
                # A later reply in the same turn answers something else, such as a background task's notice.
                last = max(file.changed for file in changed)
                replies = (each for each in entries[start:end] if each.type == "assistant" and each.id > last)
                closing = next((each for each in replies if each.text and not each.calls), entries[end - 1])
                turns.append(
                    [entries[start].id, closing.id, paths, _inherited(read, session, entries[start])]
                )
    with writing(db):
        db.execute("UPDATE texts SET changes = ? WHERE log = ?", [json.dumps(turns), log])
    return json.dumps(turns)


def _inherited(log: Log, session: str, first: Entry) -> str:
    """Returns the request that a turn took over, masked, if its prompt only gave it a handoff."""
    from baton_ls.thread.given import own_entries
    from baton_ls.thread.thread import Thread

    if any(each.type == "user" for each in own_entries([first])):
        return ""
    history = Thread(log, session).history()
    reply = next((each.id for each in log.entries(first.id) if each.type == "assistant"), 0)
    with history.facts(history.reached(reply)) as facts:
        request = facts.conversation.turns[-1].request
        return one_line(facts.masker_for(request.text).safe_text(request.text), _OUTCOME) if request else ""


def _in_project(project: Project, path: str) -> str:
    """Returns the path relative to its checkout, if it has one, so that every worktree spells it alike."""
    real = Path(os.path.realpath(project.spelling_of(path)))
    roots = [root for root in project.roots if real.is_relative_to(root)]
    return str(real.relative_to(max(roots)) if roots else real)
