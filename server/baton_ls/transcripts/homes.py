"""Where other agents keep their files, and how they name them. Nothing here loads a reader."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

AIDER_LOG = ".aider.chat.history.md"
CURSOR_LOGS = "agent-transcripts"
CODEX_FOLDERS = ("sessions", "archived_sessions")
CODEX_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def agent_home(agent: str) -> Path:
    """Returns the folder of claude, codex, gemini, pi, omp, opencode, copilot, cursor or cline.

    It may not exist.
    """
    home = Path.home()
    match agent:
        case "claude":
            return folder_in("CLAUDE_CONFIG_DIR", home / ".claude")
        case "codex":
            return folder_in("CODEX_HOME", home / ".codex")
        case "gemini":
            return folder_in("GEMINI_CLI_HOME", home) / ".gemini"
        case "pi":
            return folder_in("PI_CODING_AGENT_DIR", home / ".pi" / "agent")
        case "omp":
            return folder_in("PI_CODING_AGENT_DIR", omp_root() / "agent")
        case "opencode":
            return data_home() / "opencode"
        case "copilot":
            return folder_in("COPILOT_HOME", home / ".copilot")
        case "cline":
            return folder_in("CLINE_DIR", home / ".cline")
        case "cursor":
            return home / ".cursor"
    raise ValueError(f"no such agent: {agent}")


def omp_root() -> Path:
    return Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")


def data_home() -> Path:
    """Returns the XDG data folder, which these agents use on every system."""
    return folder_in("XDG_DATA_HOME", Path.home() / ".local" / "share")


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def files_in(folder: Path, pattern: str) -> list[Path]:
    """Returns the files that match, or none if the folder cannot be read."""
    try:
        return list(folder.glob(pattern))
    except OSError:
        return []


def json_in(file: Path) -> Any:
    """Returns an agent's index or settings, or None if the file is missing or damaged."""
    with suppress(OSError, ValueError, RecursionError):
        return json.loads(file.read_bytes()) if file.is_file() else None
    return None


def antigravity_folders(store: Path) -> dict[str, str]:
    """Returns the workspace of each conversation, by its id. Only the command-line agent notes these."""
    newest = json_in(store / "cache" / "last_conversations.json")
    folders = {str(key): folder for folder, key in newest.items()} if isinstance(newest, dict) else {}
    with suppress(OSError):
        for line in (store / "history.jsonl").read_bytes().splitlines():
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                prompt = json.loads(line)
                folders[prompt["conversationId"]] = str(prompt["workspace"])
    return folders


def claude_name(folder: str) -> str:
    """Returns what Claude Code calls a project's folder in its own store.

    JavaScript counts an emoji as two.
    """
    name = re.sub(r"[^A-Za-z0-9]", lambda sign: "--" if sign[0] > "\uffff" else "-", folder)
    return name[:200]  # a longer name is cut here, and goes on with a hash


def cursor_name(folder: object) -> str:
    """Returns what Cursor calls a project's folder in its own store."""
    return re.sub(r"[^a-z0-9]+", "-", str(folder).lower()).strip("-")


def cursor_folder(name: str) -> str:
    """Returns the folder on this machine that has that name.

    A dash can stand for any sign, so the disk decides.
    """
    name = cursor_name(name)
    candidates = [Path(f"{name[0]}:/") if name[1:2] == "-" and Path.cwd().drive else Path("/")]
    for folder in candidates:
        if cursor_name(folder) == name:
            return str(folder)
        with suppress(OSError):
            children = (each for each in folder.iterdir() if cursor_name(each.name))
            candidates += [each for each in children if f"{name}-".startswith(f"{cursor_name(each)}-")]
    return ""


def gemini_name(folder: Path) -> str:
    return hashlib.sha256(bytes(folder)).hexdigest()


def gemini_folder(folder: Path) -> str:
    """Returns the workspace that one of Gemini's project folders names. Those named by a hash do not."""
    with suppress(OSError, ValueError):
        return (folder / ".project_root").read_text(encoding="utf-8-sig").strip()
    return ""


def codex_logs(folder: Path, pattern: str) -> list[Path]:
    """Returns Codex's logs. It compresses old ones, and when both forms exist the plain one is the newer."""
    files = set(files_in(folder, f"{pattern}.jsonl*"))
    packed = {file for file in files if file.suffix == ".zst" and file.with_suffix("") not in files}
    return [file for file in files if file.suffix == ".jsonl" or file in packed]
