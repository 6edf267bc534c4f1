"""The files that a session read and changed, under the names that they have now."""

import fnmatch
import functools
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass

from baton_ls.home import home
from baton_ls.session.entries import Change

_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
# How Git Bash, Cygwin, WSL and long Windows paths spell a drive.
_OTHER_DRIVE = re.compile(r"(?://\?/([A-Za-z]):|(?:/cygdrive|/mnt)?/([A-Za-z]):?)(?=/|$)")

# A folder for temporary files, and the name of what lies directly in it.
_TEMPORARY = re.compile(r"(?:(?:/private)?(?:/var)?/tmp|.*/var/folders/.+?/T|.*/AppData/Local/Temp)/[^/]+")


@dataclass(slots=True, eq=False)
class File:
    path: str  # a folder's ends in /
    changed: int = 0  # the entry that last changed it
    first_changed: int = 0
    read: int = 0
    written: bool = False  # as a whole, before anything had read it
    deleted: bool = False
    moved_from: str = ""


class Files:
    """Paths are relative to the folder that the session began in, or else absolute."""

    def __init__(self, workspace: str) -> None:
        self.root = _slashes(workspace).rstrip("/")
        self.current = "."  # the folder that the session works in now
        self.known: dict[str, File] = {}
        self.former: set[str] = set()  # paths that were moved away or deleted
        self.last_change = 0  # the entry that last wrote or moved a file
        self.workplaces: set[str] = set()  # other folders in which the session does real work
        self._folders = {"."}
        self._placed: dict[str, set[str]] = defaultdict(set)  # by folder: the paths that were ever in it
        self._spellings: dict[str, str] = {}

    def resolve(self, path: str, folder: str = "") -> str:
        path = _resolved(self.root, folder or self.current, path)
        # Windows ignores letter case, so there the first spelling stands for all.
        return self._spellings.setdefault(path.lower(), path) if _DRIVE.match(self.root) else path

    def resolved(self, change: Change, folder: str = "") -> Change:
        moved_to = change.moved_to and self.resolve(change.moved_to, folder)
        return Change(change.how, self.resolve(change.path, folder), moved_to=moved_to)

    def shown(self, path: str) -> str:
        """Returns the path relative to the folder that the session works in now, if it lies inside."""
        if self.current == ".":
            return path
        if path.startswith(f"{self.current}/"):
            return path.removeprefix(f"{self.current}/")
        return path if is_outside(path) else posixpath.join(self.root, path)

    def relative(self, text: str) -> str:
        """Returns the text with its paths shortened as `shown` does."""
        folder = posixpath.normpath(posixpath.join(self.root, self.current))
        if len(folder) < 4:
            return text
        return text.replace(f"{folder}/", "").replace(f"{folder}/".replace("/", "\\"), "")

    def is_scratch(self, path: str) -> bool:
        """Returns whether the path is in a temporary folder, outside where the session works."""
        is_temporary = bool(self.root and _TEMPORARY.match(path))
        kept = (*self.workplaces, home().as_posix())  # a plan among a session's artifacts is no scratch
        return is_temporary and not any(path.startswith(f"{folder}/") for folder in kept)

    def read(self, entry_id: int, path: str) -> None:
        if not self.is_folder(path):
            self._present(path).read = entry_id

    def apply(self, entry_id: int, change: Change) -> None:
        """Records a change, whose paths must be resolved."""
        if change.how == "delete":
            self.delete(entry_id, change.path)
            return
        is_new = change.path not in self.known or self.known[change.path].deleted
        file = self._changed(entry_id, change.path)
        if change.how == "edit" and not file.written and (tree := _TEMPORARY.match(change.path)):
            self.workplaces.add(tree[0])  # files were there before, as they are in a clone or a worktree
        self._note_change(entry_id, change.path)
        file.written = file.written or (is_new and change.how == "write")
        if change.moved_to:
            self.move(entry_id, change.path, change.moved_to)

    def delete(self, entry_id: int, path: str) -> None:
        inside = self._inside(path)
        for file in inside:
            file.deleted = True
            self.former.add(file.path)
        if not any(file.changed for file in inside):
            self._changed(entry_id, f"{path}/" if self.is_folder(path) else path).deleted = True
        self._folders.discard(path)
        self.former.add(path)

    def move(self, entry_id: int, source: str, target: str) -> None:
        if source == target:
            return
        if self.is_folder(source) or (source not in self.known and "." not in posixpath.basename(source)):
            for file in self._inside(source):
                self._rename(file, target + file.path.removeprefix(source))
            slash = "/" if self.is_folder(source) else ""
            self._folders.discard(source)
            source, target = source + slash, target + slash
        file = self._changed(entry_id, source)
        file.moved_from = file.moved_from or source
        self._note_change(entry_id, target)
        self._rename(file, target)

    def refill(self, entry_id: int, folder: str) -> None:
        """Files that the log never named were put here, so what was deleted here may be back."""
        for path in self._placed[folder]:
            if path in self.known and self.known[path].deleted:
                del self.known[path]
                self.former.discard(path)
        self._changed(entry_id, f"{folder}/")

    def revert(self, path: str, since: int) -> None:
        """Forget edits that git took back. It leaves new files alone."""
        for file in [self.known[path]] if path in self.known else self._inside(path):
            if file.first_changed > since and not (file.written or file.moved_from):
                file.changed, file.first_changed, file.deleted = 0, 0, False
                self.former.discard(file.path)

    def add_folder(self, path: str) -> None:
        while path not in self._folders and path.strip("/"):
            self._folders.add(path)
            if path in self.known:  # it was moved before anything showed it to be a folder
                file = self.known[f"{path}/"] = self.known.pop(path)
                file.path += "/"
            path = posixpath.dirname(path)

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def has_changes(self, path: str) -> bool:
        """Returns whether the session changed this file, or one in this folder."""
        return any(
            file.changed for file in ([self.known[path]] if path in self.known else self._inside(path))
        )

    def matching(self, pattern: str) -> list[str]:
        """Returns the known files that a shell pattern names."""
        folder = posixpath.dirname(pattern)
        named = fnmatch.filter(self.known if "*" in folder else sorted(self._placed[folder]), pattern)
        same_depth = (path for path in named if path.count("/") == pattern.count("/"))
        return [path for path in same_depth if path in self.known and not self.known[path].deleted]

    def _note_change(self, entry_id: int, path: str) -> None:
        if not self.is_scratch(path):
            self.last_change = entry_id

    def _inside(self, folder: str) -> list[File]:
        if not self.is_folder(folder):
            return []
        return [file for path, file in self.known.items() if folder == "." or path.startswith(f"{folder}/")]

    def _present(self, path: str) -> File:
        file = self.known.get(path) or File(path)
        file.deleted = False
        self._place(file, path)
        return file

    def _place(self, file: File, path: str) -> None:
        folder = posixpath.dirname(path)
        self.add_folder(folder)
        self._placed[folder].add(path)
        self.former.discard(path)
        file.path, self.known[path] = path, file

    def _changed(self, entry_id: int, path: str) -> File:
        file = self._present(path)
        file.changed, file.first_changed = entry_id, file.first_changed or entry_id
        return file

    def _rename(self, file: File, path: str) -> None:
        del self.known[file.path]
        self.former.add(file.path)
        self._place(file, path)
        if file.moved_from == path:
            file.moved_from = ""


def is_outside(path: str) -> bool:
    return path.startswith(("/", "~")) or bool(_DRIVE.match(path))


@functools.lru_cache(maxsize=1024)
def _resolved(root: str, folder: str, path: str) -> str:
    path = _slashes(path.strip().removeprefix("@"))
    on_windows = _DRIVE.match(root)
    if on_windows:
        path = path.replace("\\", "/")
        if drive := _OTHER_DRIVE.match(path):
            path = f"{(drive[1] or drive[2]).upper()}:{path[drive.end() :] or '/'}"
    if not is_outside(path) and not path.startswith(f"{root}/"):
        path = posixpath.join(folder if is_outside(folder) else posixpath.join(root, folder), path)
    path = posixpath.normpath(path)
    start = f"{path}/"[: len(root) + 1]
    is_inside = root and (start.lower() == f"{root}/".lower() if on_windows else start == f"{root}/")
    return path[len(start) :] or "." if is_inside else path


def _slashes(path: str) -> str:
    return path[0].upper() + path[1:].replace("\\", "/") if _DRIVE.match(path) else path
