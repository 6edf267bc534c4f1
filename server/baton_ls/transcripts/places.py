"""The files in other agents' folders that may be sessions of a project."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from baton_ls.transcripts import codex_store
from baton_ls.transcripts.formats import aider, claude, cline, cursor, gemini
from baton_ls.transcripts.homes import agent_home, data_home, files_in, folder_in, omp_root
from baton_ls.transcripts.project import Project
from baton_ls.transcripts.values import MALFORMED

_CLINE_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"


def candidates(project: Project) -> dict[Path, str]:
    """Each file with its workspace, where the place tells that. Otherwise the file's content decides."""
    unplaced = [
        *_claude_logs(project),
        *codex_store.current_logs(agent_home("codex")),
        *_pi_logs(project),
        *files_in(agent_home("copilot") / "session-state", "*/events.jsonl"),
    ]
    placed = [*_gemini_logs(project), *_cursor_logs(project), *_cline_logs(project), *_aider_logs(project)]
    return dict.fromkeys(unplaced, "") | dict(placed)


def _claude_logs(project: Project) -> Iterator[Path]:
    # An accent is one character or two, depending on who wrote the path.
    paths = {normalize(form, str(folder)) for folder in project.folders for form in ("NFC", "NFD")}
    names = tuple(claude.name_of(path).lower() for path in paths)
    for folder in files_in(agent_home("claude") / "projects", "*"):
        if folder.name.lower().startswith(names):
            yield from files_in(folder, "*.jsonl")


def _pi_logs(project: Project) -> Iterator[Path]:
    """Folder names have changed between versions, so each file's header decides."""
    homes = [agent_home("pi"), omp_root() / "agent", data_home() / "omp"]
    for home in [*homes, *files_in(omp_root(), "profiles/*/agent")]:
        yield from files_in(home / "sessions", "*/*.jsonl")
    yield from files_in(folder_in("PI_CODING_AGENT_SESSION_DIR", homes[0] / "sessions"), "*.jsonl")
    for folder in project.folders:
        for settings in (homes[0] / "settings.json", folder / ".pi" / "settings.json"):
            with suppress(RuntimeError, *MALFORMED):
                yield from files_in(folder / Path(_json(settings)["sessionDir"]).expanduser(), "*.jsonl")


def _gemini_logs(project: Project) -> Iterator[tuple[Path, str]]:
    hashed = {gemini.project_hash(folder): str(folder) for folder in project.folders}
    home = agent_home("gemini")
    for store in (home, home.parent / ".cache" / ".gemini"):  # the second is its sandbox's on macOS
        for folder in files_in(store / "tmp", "*"):
            if project.may_hold(workspace := hashed.get(folder.name) or gemini.project_of(folder)):
                yield from ((log, workspace) for log in files_in(folder / "chats", "session-*.json*"))


def _cursor_logs(project: Project) -> Iterator[tuple[Path, str]]:
    names = {cursor.name_of(folder): str(folder) for folder in reversed(project.folders)}
    for folder in files_in(agent_home("cursor") / "projects", "*"):
        if (name := cursor.name_of(folder.name)).startswith(tuple(names)):
            workspace = names.get(name) or cursor.folder_named(name)
            for pattern in ("*.jsonl", "*/*.jsonl") if project.may_hold(workspace) else ():
                yield from ((log, workspace) for log in files_in(folder / cursor.TRANSCRIPTS, pattern))


def _cline_logs(project: Project) -> Iterator[tuple[Path, str]]:
    """Each task is one large JSON document, so Cline's own index is asked first."""
    stores = [
        agent_home("cline") / "data",
        *files_in(_editor_settings(), f"*/{_CLINE_EXTENSION}"),
        *files_in(Path.home(), f".*-server/data/{_CLINE_EXTENSION}"),
    ]
    for store in stores:
        folders = {}
        with suppress(*MALFORMED):
            index = _json(store / "state" / "taskHistory.json")
            folders = {task["id"]: str(task.get("cwdOnTaskInitialization") or "") for task in index}
        for log in files_in(store / "tasks", f"*/{cline.FILE_NAME}"):
            if not (workspace := folders.get(log.parent.name, "")) or project.may_hold(workspace):
                yield log, workspace


def _aider_logs(project: Project) -> Iterator[tuple[Path, str]]:
    logs = {(folder / aider.FILE_NAME).resolve(): str(folder) for folder in project.folders}
    if chosen := os.environ.get("AIDER_CHAT_HISTORY_FILE"):
        log = (project.roots[0] / Path(chosen).expanduser()).resolve()
        logs[log] = str(log.parent)
    return ((log, folder) for log, folder in logs.items() if project.may_hold(folder))


def _editor_settings() -> Path:
    """Where VS Code and the editors built on it each have a folder."""
    if sys.platform == "win32":
        return folder_in("APPDATA", Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return folder_in("XDG_CONFIG_HOME", Path.home() / ".config")


def _json(file: Path) -> Any:
    with suppress(OSError):
        return json.loads(file.read_bytes()) if file.is_file() else None
    return None
