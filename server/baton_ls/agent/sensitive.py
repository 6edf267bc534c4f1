"""Files that need the user's word even inside the workspace: those that hold secrets, and those that run."""

import fnmatch
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath

from baton_ls.programs import find_program


def _any_of(globs: str) -> re.Pattern[str]:
    # Some file systems ignore case.
    return re.compile("|".join(map(fnmatch.translate, globs.split())), re.IGNORECASE)


_SECRET_FILES = _any_of(
    ".env .env[._-]* *.env .envrc .dev.vars .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .s3cfg"
    " .git-credentials .vault-token id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p8 *.p12 *.pfx *.ppk"
    " *.jks *.keystore *.kdbx *.tfvars *.tfstate *.tfstate.backup kubeconfig *.kubeconfig"
    " credentials .credentials *credentials.json credentials.y*ml credentials.toml client_secret*.json"
    " service[_-]account*.json .secrets *secrets.json *secrets.y*ml *secrets.toml secret.y*ml"
)
_SECRET_FOLDERS = _any_of(".ssh .gnupg .aws .azure .kube .secrets")
_PUBLIC = _any_of("*.pub *[._-]example *[._-]sample *[._-]template *.dist *.defaults example.env sample.env")
# Git, editors, shells and other agents run what these say, without anyone starting a command.
_RUNS = _any_of(
    ".git .gitconfig .husky .githooks .pre-commit-config.y*ml *lefthook*.y*ml"
    " .vscode *.code-workspace .devcontainer .devcontainer.json .zed .idea .helix"
    " .nvim.lua .nvimrc .exrc .lazy.lua .vimrc .dir-locals.el"
    " .envrc mise.toml .mise.toml .bashrc .bash_profile .profile .zshrc .zshenv .zprofile"
    " .claude .mcp.json .codex .gemini .cursor .windsurf .clinerules .opencode opencode.json opencode.jsonc"
    " .pi .omp .aider.conf.yml"
)
_COPILOT_HOOKS = ".github/hooks"
_GIT_TIMEOUT = 5  # seconds


def holds_secrets(path: PurePath) -> bool:
    """Judged by the name alone, so that the answer tells nothing about the content."""
    private = _SECRET_FILES.match(path.name) or any(map(_SECRET_FOLDERS.match, path.parts))
    return bool(private) and not _PUBLIC.match(path.name)


def is_within(path: PurePath, *folders: PurePath) -> bool:
    """Whatever the letter case. Use it only where a match makes Baton more careful."""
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
        if any(map(_RUNS.match, names)) or is_within(path, *self._own, self._root / _COPILOT_HOOKS):
            return True
        folders = {self._root, *(each for each in path.parents if each.is_relative_to(self._root))}
        return is_within(path, *self._used_by_git, *(each for f in folders for each in self._linked_from(f)))

    def _linked_from(self, folder: Path) -> list[Path]:
        """Where the protected names in a folder lead, when they or the files in them are symlinks."""
        if folder not in self._targets:
            protected = [path for path in _children(folder) if _RUNS.match(path.name)]
            self._targets[folder] = [target for path in protected for target in _link_targets(path)]
        return self._targets[folder]

    @cached_property
    def _used_by_git(self) -> list[Path]:
        """Its own folder, the folder that it takes hooks from, and every file of its settings."""
        places = self._git("rev-parse", "--git-dir", "--git-common-dir", "--git-path", "hooks").splitlines()
        included = self._git("config", "--null", "--list", "--show-origin").split("\0")[::2]
        places += {origin.removeprefix("file:") for origin in included if origin.startswith("file:")}
        paths = [Path(os.path.realpath(self._root / place)) for place in places]
        return [*paths, *(target for path in paths for target in _link_targets(path))]

    def _git(self, *arguments: str) -> str:
        with suppress(OSError, subprocess.SubprocessError):
            if git := find_program("git"):
                command = [git, "-C", str(self._root), *arguments]
                quiet = subprocess.DEVNULL
                output = subprocess.check_output(command, stdin=quiet, stderr=quiet, timeout=_GIT_TIMEOUT)
                return os.fsdecode(output)
        return ""


def _link_targets(path: Path) -> Iterator[Path]:
    return (Path(os.path.realpath(each)) for each in (path, *_children(path)) if each.is_symlink())


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
