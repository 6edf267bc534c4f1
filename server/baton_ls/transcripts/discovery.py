"""This project's sessions, in the folders where other agents keep them. Only the ends of a log are read."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.transcripts import codex_store
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats import aider, gemini
from baton_ls.transcripts.opencode_store import database, session_tables, size_of
from baton_ls.transcripts.project import Project
from baton_ls.transcripts.reading import read_records
from baton_ls.transcripts.source import Record, records_of
from baton_ls.transcripts.values import MALFORMED, seconds, string

_TAIL = 16_384
_TITLE_LINE = re.compile(rb'"(?:custom-title|ai-title|session_info|title_change|thread_name_updated)"')
_CLAUDE_NAME_LENGTH = 200  # a longer folder name is cut here, and ends in a hash


@dataclass(frozen=True, slots=True)
class Found:
    session: str  # what `read_transcript` takes
    agent: str
    title: str
    workspace: str
    updated: float
    size: int


def discover(project: Project) -> list[Found]:
    """Without sub-agents' files, empty sessions and whatever cannot be read."""
    logs = dict.fromkeys(chain(_claude_logs(project), _pi_logs()))
    found = [_glance(log, project) for log in logs]
    placed = chain(_gemini_logs(project), _aider_logs(project))
    found += [_glance(log, project, workspace) for log, workspace in placed]
    return [*filter(None, found), *_codex_sessions(project), *_opencode_sessions(project)]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _data_home() -> Path:
    """These agents use the XDG default on every system."""
    return _folder("XDG_DATA_HOME", Path.home() / ".local" / "share")


def _files(folder: Path, pattern: str) -> list[Path]:
    with suppress(OSError):
        return list(folder.glob(pattern))
    return []


def _claude_logs(project: Project) -> Iterator[Path]:
    def name_of(path: object) -> str:
        return re.sub(r"[^a-z0-9]", "-", str(path).lower())[:_CLAUDE_NAME_LENGTH]

    names = tuple(map(name_of, project.folders))
    for folder in _files(_folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "projects", "*"):
        if name_of(folder.name).startswith(names):
            yield from _files(folder, "*.jsonl")


def _codex_sessions(project: Project) -> Iterator[Found]:
    home = _folder("CODEX_HOME", Path.home() / ".codex")
    names = codex_store.thread_names(home)
    for log in codex_store.current_logs(home):
        if found := _glance(log, project):
            yield replace(found, title=names.get(codex_store.thread_of(log)) or found.title)


def _pi_logs() -> Iterator[Path]:
    """Folder names have changed between versions, so each file's header decides."""
    omp = Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")
    homes = [
        _folder("PI_CODING_AGENT_DIR", Path.home() / ".pi" / "agent"),
        omp / "agent",
        _data_home() / "omp",
    ]
    for home in [*homes, *_files(omp, "profiles/*/agent")]:
        yield from _files(home / "sessions", "*/*.jsonl")
    yield from _files(_folder("PI_CODING_AGENT_SESSION_DIR", homes[0] / "sessions"), "*.jsonl")


def _gemini_logs(project: Project) -> Iterator[tuple[Path, str]]:
    hashed = {gemini.project_hash(folder): str(folder) for folder in project.folders}
    for folder in _files(_folder("GEMINI_CLI_HOME", Path.home()) / ".gemini" / "tmp", "*"):
        if project.may_hold(workspace := hashed.get(folder.name) or gemini.project_of(folder)):
            yield from ((log, workspace) for log in _files(folder / "chats", "session-*.json*"))


def _aider_logs(project: Project) -> Iterator[tuple[Path, str]]:
    logs = {(folder / aider.FILE_NAME).resolve(): str(folder) for folder in project.folders}
    if chosen := os.environ.get("AIDER_CHAT_HISTORY_FILE"):
        log = (project.roots[0] / Path(chosen).expanduser()).resolve()
        logs[log] = str(log.parent)
    return ((log, folder) for log, folder in logs.items() if project.may_hold(folder))


def _glance(log: Path, project: Project, workspace: str = "") -> Found | None:
    """Run the log's own reader as far as the first prompt, or until it shows another project."""
    build = Builder(log)
    build.glancing, header = True, build.header
    header.workspace = workspace

    def undecided(_: object) -> bool:
        elsewhere = header.workspace and not project.may_hold(header.workspace)
        return not (build.first_prompt or build.is_subagent or elsewhere)

    with suppress(BatonError, OSError, *MALFORMED), closing(records_of(log, build.skipped)) as records:
        if not log.is_file():
            return None
        stat = log.stat()
        head = takewhile(undecided, records)
        read_records(chain(head, _late_titles(build, stat.st_size)), build)
        if build.position and not build.is_subagent and project.may_hold(header.workspace):
            title = header.title or build.first_prompt
            return Found(str(log), header.agent, title, header.workspace, stat.st_mtime, stat.st_size)
    return None


def _late_titles(build: Builder, size: int) -> Iterator[Record]:
    """Agents name a session after it has begun, by appending a record."""
    if not build.first_prompt:
        return
    with build.path.open("rb") as file:
        file.seek(max(0, size - _TAIL))
        tail = file.read(_TAIL)
    for found in _TITLE_LINE.finditer(tail):
        line = tail[tail.rfind(b"\n", 0, found.start()) + 1 :].partition(b"\n")[0]
        with suppress(ValueError, RecursionError):
            yield json.loads(line)


def _opencode_sessions(project: Project) -> list[Found]:
    home = _data_home() / "opencode"
    found: dict[str, Found] = {}
    for file in _files(home / "storage" / "session", "*/ses_*.json"):
        with suppress(BatonError, OSError, *MALFORMED):
            found.update(_opencode_file(file, project))
    # Its move to SQLite leaves the files behind, so the database's copy replaces theirs.
    chosen = os.environ.get("OPENCODE_DB")
    for path in [home / chosen] if chosen else _files(home, "opencode*.db"):
        with suppress(BatonError, *MALFORMED):
            found.update(_opencode_rows(path, project))
    return list(found.values())


def _opencode_file(file: Path, project: Project) -> Iterator[tuple[str, Found]]:
    (info,), storage = records_of(file, Counter()), file.parents[2]
    if not info.get("parentID") and project.may_hold(directory := info["directory"]):
        messages = _files(storage / "message" / file.stem, "*.json")
        parts = (part for message in messages for part in _files(storage / "part" / message.stem, "*.json"))
        if size := sum(part.stat().st_size for part in parts):
            updated = seconds(info["time"]["updated"])
            yield file.stem, Found(str(file), "opencode", string(info.get("title")), directory, updated, size)


def _opencode_rows(path: Path, project: Project) -> Iterator[tuple[str, Found]]:
    with database(path) as db:
        for table in session_tables(db):
            query = f"SELECT id, title, directory, time_updated FROM {table} WHERE parent_id IS NULL"
            for key, title, folder, updated in db.execute(query).fetchall():
                if project.may_hold(string(folder)) and (size := size_of(db, table, key)):
                    yield (
                        key,
                        Found(f"{path}#{key}", "opencode", string(title), folder, seconds(updated), size),
                    )
