"""The logs in other agents' folders that may be sessions of a project. No log is opened here."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple
from unicodedata import normalize

from baton_ls.errors import BatonError
from baton_ls.transcripts import homes, opencode_store
from baton_ls.transcripts.homes import agent_home, data_home, files_in, folder_in, omp_root
from baton_ls.transcripts.project import Project
from baton_ls.transcripts.source import MALFORMED, records_of

_CLINE_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"


class LogFile(NamedTuple):
    """What is known of a log from outside. If none of it has changed, neither has the log."""

    session: str  # the name that opens it
    updated: float
    size: int
    workspace: str = ""  # where the place tells it; otherwise the content decides
    title: str = ""  # where the agent keeps it outside the log


def candidates(project: Project) -> list[LogFile]:
    unplaced = [
        *_claude_logs(project),
        *_pi_logs(project),
        *files_in(agent_home("copilot") / "session-state", "*/events.jsonl"),
    ]
    finders = (_gemini_logs, _antigravity_logs, _cursor_logs, _cline_logs, _aider_logs)
    placed = [log for find in finders for log in find(project)]
    files = (log_file(*each) for each in (dict.fromkeys(unplaced, "") | dict(placed)).items())
    return [*filter(None, files), *filter(None, _codex_logs()), *_opencode_logs(project)]


def current_log(agent: str, named: str, session_id: str) -> Path:
    """Returns the log of the session that an agent's event names. The event's own path is often out of date.

    Claude Code moves a log when the session changes folder, Codex starts a new file after a rewind, and
    Gemini CLI converts an old log when it is resumed.
    """
    logs = [Path(named)] if named else []
    if re.fullmatch(r"[\w-]{8,80}", session_id):
        home = agent_home(agent)
        if agent == "claude":
            logs += files_in(home / "projects", f"*/{session_id}.jsonl")
        elif agent == "codex":
            pattern = f"**/rollout-*{session_id}*"
            logs += [log for name in homes.CODEX_FOLDERS for log in homes.codex_logs(home / name, pattern)]
    if agent == "gemini" and named.endswith(".json"):
        logs.append(Path(f"{named}l"))
    # What stays behind in the old place may be touched later, but is only a stub.
    weight = attrgetter("size" if agent == "claude" else "updated")
    found = max(filter(None, map(log_file, logs)), key=weight, default=None)
    return Path(found.session if found else named)


def log_file(path: Path, workspace: str = "", title: str = "") -> LogFile | None:
    """Returns the log at this path, or None if there is no such file."""
    with suppress(OSError):
        if S_ISREG((stat := path.stat()).st_mode):
            return LogFile(str(path), stat.st_mtime, stat.st_size, workspace, title)
    return None


def _codex_logs() -> Iterator[LogFile | None]:
    """Yields each thread's newest file.

    A name holds the time, the thread's id and, after a rewind, its own.
    """
    home, titles = agent_home("codex"), {}
    with suppress(BatonError):
        for record in records_of(home / "session_index.jsonl", Counter()):
            if isinstance(title := record.get("thread_name"), str):
                titles[str(record.get("id"))] = title
    logs = (log for name in homes.CODEX_FOLDERS for log in homes.codex_logs(home / name, "**/*"))
    named = sorted(
        (homes.CODEX_ID.findall(log.name) or [str(log)], log) for log in logs
    )  # ids grow with time
    for thread, log in {ids[0]: log for ids, log in named}.items():
        yield log_file(log, title=titles.get(thread, ""))


def _opencode_logs(project: Project) -> list[LogFile]:
    """Returns opencode's sessions, from the one file or row of each that notes its folder and time."""
    found: dict[str, LogFile] = {}
    storage = agent_home("opencode") / "storage"
    for file in files_in(storage / "session", "*/ses_*.json"):
        with suppress(OSError, *MALFORMED):
            if not (info := homes.json_in(file)).get("parentID") and project.may_hold(
                folder := info["directory"]
            ):
                messages = files_in(storage / "message" / file.stem, "*.json")
                parts = (
                    part for each in messages for part in files_in(storage / "part" / each.stem, "*.json")
                )
                size = sum(part.stat().st_size for part in parts)
                found[file.stem] = LogFile(str(file), info["time"]["updated"] / 1000, size, folder)
    # Its move to SQLite leaves the files behind, so the database's copy replaces theirs.
    for path in opencode_store.databases():
        with suppress(BatonError, *MALFORMED), opencode_store.database(path) as db:
            for table in opencode_store.session_tables(db):
                query = f"SELECT id, title, directory, time_updated FROM {table} WHERE parent_id IS NULL"
                for key, title, folder, updated in db.execute(query).fetchall():
                    if project.may_hold(folder or ""):
                        size = opencode_store.size_of(db, table, key)
                        found[key] = LogFile(f"{path}#{key}", updated / 1000, size, folder, title or "")
    return list(found.values())


def _claude_logs(project: Project) -> Iterator[Path]:
    # An accent is one character or two, depending on who wrote the path.
    paths = {normalize(form, str(folder)) for folder in project.folders for form in ("NFC", "NFD")}
    names = tuple(homes.claude_name(path).lower() for path in paths)
    for folder in files_in(agent_home("claude") / "projects", "*"):
        if folder.name.lower().startswith(names):
            yield from files_in(folder, "*.jsonl")


def _pi_logs(project: Project) -> Iterator[Path]:
    """Yields pi's logs of the project.

    Folder names differ between versions, so each file's header decides.
    """
    stores = [agent_home("pi"), omp_root() / "agent", data_home() / "omp"]
    for home in [*stores, *files_in(omp_root(), "profiles/*/agent")]:
        yield from files_in(home / "sessions", "*/*.jsonl")
    yield from files_in(folder_in("PI_CODING_AGENT_SESSION_DIR", stores[0] / "sessions"), "*.jsonl")
    for folder in project.folders:
        for settings in (stores[0] / "settings.json", folder / ".pi" / "settings.json"):
            with suppress(RuntimeError, *MALFORMED):
                yield from files_in(
                    folder / Path(homes.json_in(settings)["sessionDir"]).expanduser(), "*.jsonl"
                )


def _gemini_logs(project: Project) -> Iterator[tuple[Path, str]]:
    hashed = {homes.gemini_name(folder): str(folder) for folder in project.folders}
    home = agent_home("gemini")
    for store in (home, home.parent / ".cache" / ".gemini"):  # the second is its sandbox's on macOS
        for folder in files_in(store / "tmp", "*"):
            if project.may_hold(workspace := hashed.get(folder.name) or homes.gemini_folder(folder)):
                yield from ((log, workspace) for log in files_in(folder / "chats", "session-*.json*"))


def _antigravity_logs(project: Project) -> Iterator[tuple[Path, str]]:
    for store in files_in(Path.home() / ".gemini", "antigravity*"):
        folders = homes.antigravity_folders(store)
        for logs in files_in(store / "brain", "*/.system_generated/logs"):
            if not (workspace := folders.get(logs.parents[1].name, "")) or project.may_hold(workspace):
                whole = logs / "transcript_full.jsonl"  # the other shortens long texts
                yield whole if whole.exists() else logs / "transcript.jsonl", workspace


def _cursor_logs(project: Project) -> Iterator[tuple[Path, str]]:
    names = {homes.cursor_name(folder): str(folder) for folder in reversed(project.folders)}
    for folder in files_in(agent_home("cursor") / "projects", "*"):
        if (name := homes.cursor_name(folder.name)).startswith(tuple(names)):
            workspace = names.get(name) or homes.cursor_folder(name)
            for pattern in ("*.jsonl", "*/*.jsonl") if project.may_hold(workspace) else ():
                yield from ((log, workspace) for log in files_in(folder / homes.CURSOR_LOGS, pattern))


def _cline_logs(project: Project) -> Iterator[tuple[Path, str]]:
    """Yields Cline's tasks. Each is one large JSON document, so Cline's own index is asked first."""
    data = folder_in("CLINE_DATA_DIR", agent_home("cline") / "data")
    for folder in files_in(folder_in("CLINE_SESSION_DATA_DIR", data / "sessions"), "*"):
        with suppress(*MALFORMED):
            if project.may_hold(workspace := homes.json_in(folder / f"{folder.name}.json")["cwd"]):
                yield folder / f"{folder.name}.messages.json", workspace
    stores = [
        data,
        *files_in(_editor_settings(), f"*/{_CLINE_EXTENSION}"),
        *files_in(Path.home(), f".*-server/data/{_CLINE_EXTENSION}"),
    ]
    for store in stores:
        folders = {}
        with suppress(*MALFORMED):
            index = homes.json_in(store / "state" / "taskHistory.json")
            folders = {task["id"]: str(task.get("cwdOnTaskInitialization") or "") for task in index}
        for log in files_in(store / "tasks", "*/api_conversation_history.json"):
            if not (workspace := folders.get(log.parent.name, "")) or project.may_hold(workspace):
                yield log, workspace


def _aider_logs(project: Project) -> Iterator[tuple[Path, str]]:
    logs = {(folder / homes.AIDER_LOG).resolve(): str(folder) for folder in project.folders}
    if chosen := os.environ.get("AIDER_CHAT_HISTORY_FILE"):
        log = (project.roots[0] / Path(chosen).expanduser()).resolve()
        logs[log] = str(log.parent)
    return ((log, folder) for log, folder in logs.items() if project.may_hold(folder))


def _editor_settings() -> Path:
    """Returns where VS Code and the editors built on it each have a folder."""
    if sys.platform == "win32":
        return folder_in("APPDATA", Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return folder_in("XDG_CONFIG_HOME", Path.home() / ".config")
