"""Where other agents keep their files, with the environment variables that move them."""

import os
from pathlib import Path


def agent_home(agent: str) -> Path:
    """The folder of claude, codex, gemini, pi, omp, opencode, copilot, cursor or cline. It may not exist."""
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
    """These agents use the XDG default on every system."""
    return folder_in("XDG_DATA_HOME", Path.home() / ".local" / "share")


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def files_in(folder: Path, pattern: str) -> list[Path]:
    """The list is empty if the folder cannot be read."""
    try:
        return list(folder.glob(pattern))
    except OSError:
        return []
