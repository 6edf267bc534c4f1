"""Other programs: what each agent is called, and finding a program anywhere but in the current folder."""

import os
import sys
from pathlib import Path

_TITLES = {
    "baton": "Baton",
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "agy": "Antigravity",
    "antigravity": "Antigravity",
    "omp": "oh-my-pi",
    "cursor": "Cursor",
    "copilot": "Copilot CLI",
    "cline": "Cline",
}


def title_of(agent: str) -> str:
    """Returns the name that people know an agent by."""
    return _TITLES.get(agent, agent)


def find_program(name: str) -> str | None:
    """Returns the full path of a program on PATH, or of one that is named by its path. It blocks.

    `shutil.which` would also try relative entries of PATH, and on Windows it tries the current folder first.
    Either lets a repository supply the program.
    """
    given = Path(name).expanduser() if name.startswith(("~/", "~\\")) else Path(name)
    if given.name != name:
        return _executable(given.absolute())
    folders = (Path(folder.strip('"')) for folder in os.get_exec_path())
    return next(filter(None, (_executable(each / name) for each in folders if each.is_absolute())), None)


def find_shell() -> str | None:
    """Returns bash, or else sh. On Windows it is Git's, because the bash on PATH there usually starts WSL."""
    if sys.platform != "win32":
        return find_program("bash") or find_program("sh")
    # git.exe is in cmd\, bin\ or mingw64\bin\ of the installation.
    roots = list(Path(git).parents[1:3]) if (git := find_program("git")) else []
    for variable, folder in (("PROGRAMFILES", "Git"), ("LOCALAPPDATA", "Programs/Git")):
        if base := os.environ.get(variable):
            roots.append(Path(base, folder))
    return next(filter(None, (_executable(root / "bin" / "bash.exe") for root in roots)), None)


def _executable(path: Path) -> str | None:
    endings = [""]
    if sys.platform == "win32":
        known = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        endings = [""] if path.suffix and path.suffix.lower() in known else list(filter(None, known))
    names = (f"{path}{ending}" for ending in endings)
    # Path.is_file raises for a folder on PATH that the user may not enter.
    return next((name for name in names if os.path.isfile(name) and os.access(name, os.X_OK)), None)  # noqa: PTH113
