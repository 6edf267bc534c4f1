"""Finding the file that a document means. People write `parse.py` for `src/brief/parse.py`."""

# os.path is several times faster than pathlib, and answers for a name that is too long or closed to us.
# ruff: noqa: PTH110, PTH111, PTH112, PTH118

import os
from collections import deque
from functools import cached_property
from pathlib import Path

MAX_ENTRIES = 100_000
_NOT_SEARCHED = {"node_modules", "__pycache__", "site-packages", "target", ".git", ".venv", ".tox", ".cache"}


class WorkspaceFiles:
    """Its methods block. The folders are listed once, and only when a path is not where it says."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._complete = True

    @classmethod
    def of(cls, workspace: Path | None) -> "WorkspaceFiles | None":
        return cls(workspace) if workspace and os.path.isdir(workspace) else None

    def exact(self, path: str) -> Path | None:
        return Path(full) if os.path.exists(full := self._full(path)) else None

    def find(self, path: str, folder: str = "") -> Path | None:
        """Returns the file of that name, in `folder` for preference, or the only one whose path ends so."""
        for name in dict.fromkeys([folder + path, path]):
            if exact := self.exact(name):
                return exact
            if len(endings := self._ending_in(name)) == 1:
                return self.exact(endings[0])
        return None

    def lacks(self, path: str) -> bool:
        """Returns whether the file is surely missing.

        A path outside the workspace may be on another machine.
        """
        full = self._full(path)
        other_drive = path[1:2] == ":" and not self.root.drive
        if other_drive or path.startswith("~") or not full.startswith(os.path.join(self.root, "")):
            return False
        return not os.path.exists(full) and not self._ending_in(path) and self._complete

    def namesakes(self, path: str) -> list[str]:
        """Paths in the workspace with the same last part, in any letter case."""
        return self._by_name.get(path.rstrip("/").rpartition("/")[2].lower(), [])

    def _full(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, os.path.expanduser(path)))

    def _ending_in(self, path: str) -> list[str]:
        ending = "/" + path.removeprefix("./").rstrip("/")
        return [each for each in self.namesakes(path) if each.endswith(ending)]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        folders, count = deque([""]), 0
        while folders and count < MAX_ENTRIES:
            folder = folders.popleft()
            try:
                with os.scandir(self.root / folder) as entries:
                    for entry in entries:
                        count += 1
                        by_name.setdefault(entry.name.lower(), []).append(folder + entry.name)
                        if entry.name not in _NOT_SEARCHED and entry.is_dir(follow_symlinks=False):
                            folders.append(f"{folder}{entry.name}/")
            except OSError:
                continue  # closed to us, or gone meanwhile
        self._complete = not folders
        return by_name
