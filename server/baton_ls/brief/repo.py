"""The state of a workspace's repository, from git itself."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from baton_ls.programs import find_program

_TIMEOUT = 5  # seconds
# A repository's own settings can name programs, and `git status` would run these.
_SAFE = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "protocol.allow": "never"}


@dataclass(frozen=True, slots=True)
class RepoState:
    branch: str  # empty when HEAD is detached
    head: str  # the full hash; empty before the first commit
    uncommitted: tuple[str, ...]  # within the workspace and relative to it; untracked folders end in /


def repo_state(workspace: str) -> RepoState | None:
    """None without a folder, a repository or git. It writes nothing, and blocks."""
    if not workspace or not Path(workspace).is_dir():
        return None
    try:
        prefix = _git(workspace, _SAFE, "rev-parse", "--show-prefix").removesuffix("\n")
        names = _git(workspace, _SAFE, "config", "--null", "--name-only", "--list").split("\0")
        # A changed file is passed through its clean filter before it is compared.
        no_filters = {name: "" for name in names if name.startswith("filter.")}
        options = ["--porcelain=v2", "--branch", "-z", "--no-renames", "--no-ahead-behind"]
        status = _git(workspace, _SAFE | no_filters, "status", *options, "--ignore-submodules", "--", ".")
    except (OSError, subprocess.SubprocessError):
        return None
    records = status.split("\0")
    headers = dict(record.split(" ", 2)[1:] for record in records if record.startswith("# "))
    fields_before_path = {"1": 8, "u": 10, "?": 1}
    paths = (r.split(" ", fields_before_path[r[0]])[-1] for r in records if r[:1] in fields_before_path)
    return RepoState(
        branch=headers.get("branch.head", "").replace("(detached)", ""),
        head=headers.get("branch.oid", "").replace("(initial)", ""),
        uncommitted=tuple(path.removeprefix(prefix) or "./" for path in paths),
    )


def branch_and_head(workspace: str) -> tuple[str, str]:
    """As in `RepoState`, without the look at every file. Both are empty until there is a commit."""
    try:
        head, name = _git(workspace, _SAFE, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").splitlines()
    except (OSError, ValueError, subprocess.SubprocessError):
        return "", ""
    return "" if name == "HEAD" else name.removeprefix("refs/heads/"), head


def _git(workspace: str, settings: dict[str, str], *arguments: str) -> str:
    if not (git := find_program("git")):
        raise FileNotFoundError("git")
    # Settings go through the environment because -c cannot spell a filter whose name holds "=".
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    environment["GIT_CONFIG_COUNT"] = str(len(settings))
    for index, (name, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": value}
    done = subprocess.run(
        [git, "-C", workspace, *arguments],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_TIMEOUT,
        check=True,
    )
    return os.fsdecode(done.stdout)
