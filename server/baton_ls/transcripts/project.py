"""Which folders count as one project."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from baton_ls.renames import former_names

# Where a folder lies, seen from the current one. above, below and sibling are in the same checkout.
# worktree is another checkout of the same repository, and nested is another repository inside this one.
Relation = Literal["here", "above", "below", "sibling", "worktree", "nested"]


class Project:
    """The repository around a folder, with its other worktrees. Outside a repository, the folder itself."""

    def __init__(self, workspace: Path) -> None:
        here = workspace.resolve()
        # A home folder that is a repository holds dotfiles, and many projects.
        too_wide = {Path.home().resolve(), Path(tempfile.gettempdir()).resolve()}
        too_wide |= {parent for folder in too_wide for parent in folder.parents}
        above = [folder for folder in here.parents if folder not in too_wide]
        root = next((folder for folder in [here, *above] if _is_repository(folder)), None)
        self.roots = [root, *_worktrees(root)] if root else [here]
        # Without a repository nothing marks the top, so a session begun further up may belong here.
        self.above = [] if root else above
        between = [folder for folder in above if not root or folder.is_relative_to(root)]
        self._former = former_names(self.roots[0])
        once = [name / here.relative_to(self.roots[0]) for name in self._former]
        self.folders = list(
            dict.fromkeys([here, workspace.absolute(), *between, *self.roots, *once, *self._former])
        )
        self._spans_repositories = root is None or root in too_wide
        self._here = here
        self._known: dict[str, bool] = {}
        self._relations: dict[str, Relation] = {}

    def holds(self, folder: str) -> bool:
        if folder not in self._known:
            self._known[folder] = Path(folder).is_absolute() and self._holds(self._real(folder))
        return self._known[folder]

    def may_hold(self, folder: str) -> bool:
        """Returns whether a session in that folder may be this project's.

        Outside a repository, one above counts.
        """
        return self.holds(folder) or bool(self.above and folder and self._real(folder) in self.above)

    def relation_to(self, folder: str) -> Relation:
        """Returns where a folder lies, seen from the current one. The project must hold it."""
        if folder not in self._relations:
            self._relations[folder] = self._relation_to(folder)
        return self._relations[folder]

    def _relation_to(self, folder: str) -> Relation:
        path, here = self._real(folder), self._here
        if path == here:
            return "here"
        for each in [path, *path.parents]:
            if each == self.roots[0]:
                break
            if each in self.roots:
                # The main checkout may contain this worktree, and is still another checkout.
                return "worktree"
            if _is_repository(each) and each.is_relative_to(self.roots[0]):
                return "nested"
        return "above" if here.is_relative_to(path) else "below" if path.is_relative_to(here) else "sibling"

    def spelling_of(self, folder: str) -> str:
        """Returns the path as this project has it now.

        It may have been renamed, and agents normalise accents.
        """
        if not folder.isascii():
            composed = Path(normalize("NFC", folder))
            for own in self.folders:
                if composed.is_relative_to(start := normalize("NFC", str(own))):
                    folder = str(own.joinpath(*Path(folder).parts[len(Path(start).parts) :]))
                    break
        for name in self._former:
            if Path(folder).is_relative_to(name):
                return str(self.roots[0] / Path(folder).relative_to(name))
        return folder

    def _real(self, folder: str) -> Path:
        return Path(os.path.realpath(self.spelling_of(folder)))

    def _holds(self, folder: Path) -> bool:
        for each in [folder, *folder.parents]:
            if each in self.roots:
                return True
            if self._spans_repositories and _is_repository(each):
                break
        return False


def _is_repository(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (".git", ".hg", ".jj"))


def _worktrees(root: Path) -> list[Path]:
    """Returns the worktrees from git's own files, which is much quicker than asking git."""
    git = root / ".git"
    if own := _linked(git):
        git = _linked(own / "commondir") or own
    # A link counts only if it points back. Otherwise an unpacked archive could claim another project's logs.
    named = ((file.parent, _linked(file)) for file in git.glob("worktrees/*/gitdir"))
    links = [git, *(link for folder, link in named if link and _linked(link) == folder)]
    if root / ".git" not in links:
        return []
    return [link.parent for link in links if link.name == ".git" and link.parent != root]


def _linked(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        target = file.read_text(encoding="utf-8").strip().removeprefix("gitdir: ")
        return Path(os.path.realpath(file.parent / target))
    return None
