"""Running git, so that neither the environment nor a repository's settings make it start another program."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.programs import find_program

# The other GIT_ variables name a repository or an index, as they do when Baton is started from a git hook.
_USERS_OWN = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES")
_NO_SIDE_EFFECTS = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# Git runs the program that a repository names as its monitor whenever it reads the index.
_NO_PROGRAMS = {"core.fsmonitor": "false", "protocol.allow": "never"}


class GitError(BatonError):
    """Git is missing, took too long or reported a failure."""


def run_git(
    folder: Path | str,
    *arguments: str,
    given: bytes = b"",
    settings: Mapping[str, str] = {},
    variables: Mapping[str, str] = {},
    timeout: float = 5,
) -> bytes:
    """Returns what git prints when it is run in that folder with `given` as its input. It blocks."""
    if not (git := find_program("git")):
        raise GitError("git is not installed")
    environment = {
        name: value for name, value in os.environ.items() if name in _USERS_OWN or not name.startswith("GIT_")
    }
    # Settings go through the environment because -c cannot spell a filter whose name holds "=".
    settings = {**_NO_PROGRAMS, **settings}
    for index, (name, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": value}
    environment |= {"GIT_CONFIG_COUNT": str(len(settings)), **_NO_SIDE_EFFECTS, **variables}
    try:
        done = subprocess.run(
            [git, "-C", folder, *arguments],
            env=environment,
            input=given,
            capture_output=True,
            timeout=timeout,
            umask=0o077,
            # Ctrl-C must not reach git, since a stopped turn still takes its closing snapshot.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise GitError(f"git could not be run: {error}") from error
    if done.returncode:
        raise GitError(f"git failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
    return done.stdout


def ask_git(folder: Path | str, *arguments: str, settings: Mapping[str, str] = {}) -> str:
    """Returns git's answer as text, which is empty where there is no git or no repository. It blocks."""
    try:
        return os.fsdecode(run_git(folder, *arguments, settings=settings))
    except GitError:
        return ""


def without_filters(folder: Path | str) -> dict[str, str]:
    """Returns settings that switch off the programs which git runs on a file before it compares it."""
    names = run_git(folder, "config", "--null", "--name-only", "--list").split(b"\0")
    return {os.fsdecode(name): "" for name in names if name.startswith(b"filter.")}
