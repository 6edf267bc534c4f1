"""Files that need the user's word even inside the workspace: those that hold secrets, and those that run."""

import functools
import os
import stat
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path, PurePath

from baton_ls.brief.masking.files import JUDGED, any_of, has_key, is_secret_anywhere, is_secret_file
from baton_ls.git import ask_git

# Git, editors, shells and other agents run what these say, without anyone starting a command.
_RUNS = any_of(
    ".git .gitconfig .hg .jj .husky .githooks .pre-commit-config.y*ml *lefthook*.y*ml .overcommit.yml"
    " .lintstagedrc* .simple-git-hooks* .vscode *.code-workspace .devcontainer .devcontainer.json .zed .idea"
    " .helix .nvim.lua .nvimrc .exrc .lazy.lua .neoconf.json .vimrc .dir-locals.el .envrc .direnv mise*.toml"
    " .mise*.toml .bashrc .bash_profile .bash_aliases .profile .zshrc .zshenv .zprofile .yarnrc*"
    " .claude .mcp.json .codex .gemini .cursor .windsurf .clinerules .opencode opencode.json opencode.jsonc"
    " .pi .omp .aider.conf.yml crush.json .crush.json"
)
# No list has every tool, but nearly all keep a hidden folder and use these names in it.
_RUNS_IN_HIDDEN = any_of(
    "hooks hooks.json plugins mcp.json mcp[_-]*.json mcpServers settings*.json config.toml activate *.pth"
)


def holds_secrets(path: Path) -> bool:
    """Returns whether a file's name, or a key in its data or settings, marks it as secret. It blocks."""
    verdict = is_secret_file(path)
    if verdict is False or is_secret_anywhere(path):
        return bool(verdict)
    try:
        info = path.stat()
        return stat.S_ISREG(info.st_mode) and (verdict or _has_key(path, info.st_mtime_ns, info.st_size))
    except (OSError, ValueError):
        return bool(verdict and path.suffix)  # it may be in git's history, but a bare word is no file


@functools.lru_cache(maxsize=20_000)
def _has_key(path: Path, *_version: int) -> bool:
    with path.open("rb") as file:
        return has_key(file.read(JUDGED).decode(errors="replace"))


def tracked_files(folder: Path) -> list[Path]:
    """Returns the files under the folder that git tracks. It blocks."""
    return [folder / name for name in ask_git(folder, "ls-files", "-z").split("\0") if name]


def is_within(path: PurePath, *folders: PurePath) -> bool:
    """Returns whether the path is in a folder, in any letter case. Use it only to be more careful."""
    return any(PurePath(str(path).lower()).is_relative_to(str(folder).lower()) for folder in folders)


class ProtectedFiles:
    """Which files decide what runs. It blocks and caches, so make a new one for each question."""

    def __init__(self, root: Path, *own: Path) -> None:
        """`root` is the workspace's real path, and `own` are Baton's settings and state."""
        self._root, self._own = root, own
        self._targets: dict[Path, list[Path]] = {}

    def __contains__(self, path: Path) -> bool:
        inside = path.is_relative_to(self._root)
        # The folders above do not count, since agents keep their worktrees in places such as .claude.
        names = (self._root.name, *path.relative_to(self._root).parts) if inside else path.parts
        hidden = dropwhile(lambda name: not name.startswith("."), names)
        if any(map(_RUNS.match, names)) or any(map(_RUNS_IN_HIDDEN.match, hidden)):
            return True
        folders = {self._root, *(each for each in path.parents if each.is_relative_to(self._root))}
        return is_within(path, *self._own, *(each for folder in folders for each in self._used_from(folder)))

    def _used_from(self, folder: Path) -> list[Path]:
        """Returns where a folder's protected symlinks lead, and what its repository uses elsewhere."""
        if folder not in self._targets:
            protected = [path for path in _children(folder) if _RUNS.match(path.name)]
            by_git = _used_by_git(folder) if folder == self._root or folder / ".git" in protected else []
            linked = (target for path in (*protected, *by_git) for target in _link_targets(path))
            self._targets[folder] = [*by_git, *linked]
        return self._targets[folder]


def _used_by_git(folder: Path) -> list[Path]:
    """Returns git's own folder, the folder that it takes hooks from, and every file of its settings."""
    places = ask_git(folder, "rev-parse", "--git-dir", "--git-common-dir", "--git-path", "hooks").splitlines()
    included = ask_git(folder, "config", "--null", "--list", "--show-origin").split("\0")[::2]
    places += {origin.removeprefix("file:") for origin in included if origin.startswith("file:")}
    return [Path(os.path.realpath(folder / place)) for place in places]


def _link_targets(path: Path) -> Iterator[Path]:
    return (Path(os.path.realpath(each)) for each in (path, *_children(path)) if each.is_symlink())


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
