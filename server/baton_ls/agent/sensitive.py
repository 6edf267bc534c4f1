"""Files that need the user's word even inside the workspace: those that hold secrets, and those that run."""

import fnmatch
import functools
import os
import re
import stat
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path, PurePath

from baton_ls.brief.masking import find_secrets
from baton_ls.brief.masking.values import Look, look_of
from baton_ls.git import ask_git


def _any_of(globs: str) -> re.Pattern[str]:
    # Some file systems ignore case.
    return re.compile("|".join(map(fnmatch.translate, globs.split())), re.IGNORECASE)


_SECRET_FILES = _any_of(
    ".env .env[._~-]* *.env .envrc .flaskenv env.local .dev.vars .netrc _netrc .npmrc .pypirc .pgpass .my.cnf"
    " .pg_service.conf .htpasswd .s3cfg .boto .dockercfg id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key"
    " *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.ovpn *.tfvars *.tfvars.json *.tfstate *.tfstate.backup"
    " kubeconfig *.kubeconfig key.properties keystore.properties local.settings.json wp-config.php"
    " cookies.txt .*_history"
)
_SECRET_FOLDERS = _any_of(".ssh .gnupg .aws .azure .kube .secrets")
_PUBLIC = _any_of("*.pub *[._-]example *[._-]sample *[._-]template *.dist *.defaults example.env sample.env")
# `token.json` holds a token, while `token.py` is code about one. So only these kinds of file are judged by
# the words in their name, and by their text.
_DATA = re.compile(r"|\.(?:jsonc?|ya?ml|toml|ini|cfg|conf|config|properties|xml|txt|csv|asc)", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(
    r"(?:secrets?|credentials?|(?<![a-z])(?:token|creds)|passwords?|vault.?pass|(?:api|access|private).?keys?)$"
    r"|^(?:client_secret|secrets\.|service.?account)",
    re.IGNORECASE,
)
_JUDGED = 8192  # bytes at a file's start; settings are short, and a search may look at thousands of files
# Git, editors, shells and other agents run what these say, without anyone starting a command.
_RUNS = _any_of(
    ".git .gitconfig .hg .jj .husky .githooks .pre-commit-config.y*ml *lefthook*.y*ml .overcommit.yml"
    " .lintstagedrc* .simple-git-hooks* .vscode *.code-workspace .devcontainer .devcontainer.json .zed .idea"
    " .helix .nvim.lua .nvimrc .exrc .lazy.lua .neoconf.json .vimrc .dir-locals.el .envrc .direnv mise*.toml"
    " .mise*.toml .bashrc .bash_profile .bash_aliases .profile .zshrc .zshenv .zprofile .yarnrc*"
    " .claude .mcp.json .codex .gemini .cursor .windsurf .clinerules .opencode opencode.json opencode.jsonc"
    " .pi .omp .aider.conf.yml crush.json .crush.json"
)
# No list has every tool, but nearly all keep a hidden folder and use these names in it.
_RUNS_IN_HIDDEN = _any_of(
    "hooks hooks.json plugins mcp.json mcp[_-]*.json mcpServers settings*.json config.toml activate *.pth"
)


def holds_secrets(path: Path) -> bool:
    """By its name or, for a file of data or settings, by a key in it. It blocks."""
    if _PUBLIC.match(path.name):
        return False
    if _SECRET_FILES.match(path.name) or any(map(_SECRET_FOLDERS.match, path.parts)):
        return True
    if not _DATA.fullmatch(path.suffix):
        return False
    is_named = bool(_NAMES_A_SECRET.search(path.stem)) or path.parent.name.lower() == "secrets"
    try:
        info = path.stat()
        return stat.S_ISREG(info.st_mode) and (is_named or _has_key(path, info.st_mtime_ns, info.st_size))
    except (OSError, ValueError):
        return is_named and bool(path.suffix)  # it may be in git's history, but a bare word is no file


@functools.lru_cache(maxsize=20_000)
def _has_key(path: Path, *_version: int) -> bool:
    """A password that a person chose does not count, since most are a development database's."""
    with path.open("rb") as file:
        text = file.read(_JUDGED).decode(errors="replace")
    found = (text[start:end] for start, end in find_secrets(text))
    return any("PRIVATE KEY" in secret or look_of(secret) is Look.RANDOM for secret in found)


def tracked_files(folder: Path) -> list[Path]:
    """Those under the folder that git tracks. It blocks."""
    return [folder / name for name in ask_git(folder, "ls-files", "-z").split("\0") if name]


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
        hidden = dropwhile(lambda name: not name.startswith("."), names)
        if any(map(_RUNS.match, names)) or any(map(_RUNS_IN_HIDDEN.match, hidden)):
            return True
        folders = {self._root, *(each for each in path.parents if each.is_relative_to(self._root))}
        return is_within(path, *self._own, *(each for folder in folders for each in self._used_from(folder)))

    def _used_from(self, folder: Path) -> list[Path]:
        """Where a folder's protected names lead as symlinks, and what its repository takes from elsewhere."""
        if folder not in self._targets:
            protected = [path for path in _children(folder) if _RUNS.match(path.name)]
            by_git = _used_by_git(folder) if folder == self._root or folder / ".git" in protected else []
            linked = (target for path in (*protected, *by_git) for target in _link_targets(path))
            self._targets[folder] = [*by_git, *linked]
        return self._targets[folder]


def _used_by_git(folder: Path) -> list[Path]:
    """Its own folder, the folder that it takes hooks from, and every file of its settings."""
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
