"""This project's sessions, in the folders where other agents keep them. Only the ends of a log are read."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.transcripts import codex_store, opencode_store
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.homes import agent_home, files_in
from baton_ls.transcripts.places import candidates
from baton_ls.transcripts.project import Project, Relation
from baton_ls.transcripts.reading import read_log, read_records
from baton_ls.transcripts.source import Record, records_of
from baton_ls.transcripts.values import MALFORMED, seconds, string

_HEAD, _TAIL = 16_384, 65_536  # bytes that are read at once
# Words that mark the records which name a session or move it. Of each, the last one counts.
_LATE_RECORDS = {
    "claude": (b'"ai-title"', b'"custom-title"', b'"relocatedCwd"', b'"gitBranch"'),
    "codex": (b'"thread_name_updated"', b'"session_meta"', b'"turn_context"'),
    "copilot": (b'"session.resume"', b'"session.context_changed"', b'"session.title_changed"'),
    "pi": (b'"session_info"', b'"title_change"'),
}


@dataclass(frozen=True, slots=True)
class Found:
    session: str  # what `read_transcript` takes
    agent: str
    title: str
    workspace: str  # the folder that it was last in
    updated: float
    size: int
    id: str = ""  # the agent's own
    branch: str = ""  # the last that the log names
    relation: Relation = "here"
    answered: bool = True  # false when no model has replied, as after a quota error
    has_work: bool = True  # a tool has run, or the model has replied more than once


def discover(project: Project) -> list[Found]:
    """Without sub-agents' files, empty sessions and whatever cannot be read."""
    glanced = (_glance(log, project, workspace) for log, workspace in candidates(project).items())
    names = codex_store.thread_names(agent_home("codex"))
    return [
        replace(each, title=names.get(codex_store.thread_of(Path(each.session))) or each.title)
        for each in chain(filter(None, glanced), _opencode_sessions(project))
    ]


def _glance(log: Path, project: Project, workspace: str) -> Found | None:
    """Run the log's own reader until it shows real work or another project, and then on its end."""
    build = Builder(log)
    build.glancing, header = True, build.header
    header.workspace = workspace

    def is_elsewhere() -> bool:
        # Claude Code files a session under the folder that it is in now, which its start does not show.
        return bool(header.workspace) and header.agent != "claude" and not project.may_hold(header.workspace)

    def start() -> Iterator[Record]:
        for record in records:
            yield record
            if build.has_shown_enough or build.is_subagent or is_elsewhere():
                return  # before the next is parsed, which may be a whole file's text

    def end() -> Iterator[Record]:
        if build.has_shown_enough and not is_elsewhere():
            yield from _late_records(log, _LATE_RECORDS.get(header.agent, ()))

    records = records_of(log, build.skipped, buffer=_HEAD)
    with suppress(BatonError, OSError, *MALFORMED), closing(records):
        if not log.is_file():
            return None
        stat = log.stat()
        read_records(chain(start(), end()), build)
        folder = build.folder if os.path.isdir(build.folder) else header.workspace  # noqa: PTH112
        if (build.first_prompt or build.has_work) and not build.is_subagent and project.may_hold(folder):
            return Found(
                str(log),
                header.agent,
                header.title or build.first_prompt,
                project.spelling_of(folder),
                stat.st_mtime,
                stat.st_size,
                header.id,
                header.branch,
                project.relation_to(folder),
                answered=bool(build.replies),
                has_work=build.has_work,
            )
    return None


def _late_records(log: Path, marks: tuple[bytes, ...]) -> Iterator[Record]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL))
        tail = file.read(_TAIL)
    places = (at for mark in marks if (at := tail.rfind(mark)) >= 0)
    for start in sorted({tail.rfind(b"\n", 0, at) + 1 for at in places}):
        with suppress(ValueError, RecursionError):
            yield json.loads(tail[start:].partition(b"\n")[0])


def _opencode_sessions(project: Project) -> list[Found]:
    found: dict[str, Found] = {}
    for file in files_in(agent_home("opencode") / "storage" / "session", "*/ses_*.json"):
        with suppress(BatonError, OSError, *MALFORMED):
            found.update((each.id, each) for each in _opencode_file(file, project))
    # Its move to SQLite leaves the files behind, so the database's copy replaces theirs.
    for path in opencode_store.databases():
        with suppress(BatonError, *MALFORMED):
            found.update((each.id, each) for each in _opencode_rows(path, project))
    return list(found.values())


def _opencode_file(file: Path, project: Project) -> Iterator[Found]:
    (info,), storage = records_of(file, Counter()), file.parents[2]
    if not info.get("parentID") and project.may_hold(folder := info["directory"]):
        messages = files_in(storage / "message" / file.stem, "*.json")
        parts = (part for each in messages for part in files_in(storage / "part" / each.stem, "*.json"))
        if size := sum(part.stat().st_size for part in parts):
            title, updated = string(info.get("title")), seconds(info["time"]["updated"])
            found = Found(str(file), "opencode", title, folder, updated, size, file.stem)
            yield _weighed(found, project)


def _opencode_rows(path: Path, project: Project) -> Iterator[Found]:
    with opencode_store.database(path) as db:
        for table in opencode_store.session_tables(db):
            query = f"SELECT id, title, directory, time_updated FROM {table} WHERE parent_id IS NULL"
            for key, title, folder, updated in db.execute(query).fetchall():
                if project.may_hold(string(folder)) and (size := opencode_store.size_of(db, table, key)):
                    found = Found(
                        f"{path}#{key}", "opencode", string(title), folder, seconds(updated), size, key
                    )
                    yield _weighed(found, project)


def _weighed(found: Found, project: Project) -> Found:
    """opencode's stores give a session only whole. One that is large has work in it, so it is not read."""
    found = replace(found, relation=project.relation_to(found.workspace))
    if found.size > _TAIL:
        return found
    build = Builder(Path(found.session))
    build.glancing = True
    read_log(build)
    return replace(found, answered=bool(build.replies), has_work=build.has_work)
