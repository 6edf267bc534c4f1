"""The program behind grep and find: searcher.py WORKSPACE PATH GLOB [PATTERN].

It uses ripgrep where there is one. It never follows a symlink, and skips .git and whatever git ignores.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

MAX_RESULTS = 2000
MAX_LINE = 400
_BATCH = 200  # files on one command line

Ignores = list[tuple[Path, GitIgnoreSpec]]


def main(workspace: str, where: str, glob: str, pattern: str | None = None) -> None:
    rg = shutil.which("rg")
    os.chdir(workspace)
    files = _files(Path(where), glob, rg)
    if pattern is None:
        results = iter(files)
    else:
        results = _ripgrep(rg, pattern, files) if rg else _grep(pattern, files)
    lines = list(islice(results, MAX_RESULTS)) or ["No matches."]
    if next(results, None):
        lines.append(f"[Only the first {MAX_RESULTS} results. Narrow the search for the rest.]")
    sys.stdout.buffer.write("\n".join(lines).encode(errors="replace"))


def _files(start: Path, glob: str, rg: str | None) -> list[str]:
    """Sorted; relative to the workspace when they are in it."""
    prefix = start.relative_to(Path.cwd()) if start.is_relative_to(Path.cwd()) else start
    if start.is_file():
        return [str(prefix)]
    if rg:
        command = [rg, "--no-config", "--files", "--hidden", "--no-require-git", "--null", "--glob=!.git"]
        listing = subprocess.run(command, cwd=start, capture_output=True, check=False).stdout
        names = os.fsdecode(listing).split("\0")[:-1]
    else:
        names = [str(path.relative_to(start)) for path in _walk(start, _inherited(start))]
    lead = "" if prefix == Path() else f"{prefix}{os.sep}"
    if glob:
        globs = _alternatives(glob.removeprefix(f"{Path.cwd()}{os.sep}").removeprefix("./"))
        spec = GitIgnoreSpec.from_lines(["*", *globs] if glob.startswith("!") else globs)
        # Models write a glob from the searched folder, or from the workspace.
        names = list(spec.match_files(names)) or [name for name in names if spec.match_file(lead + name)]
    return sorted(lead + name for name in names)


def _alternatives(glob: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return [glob]
    choices = (glob[: braces.start()] + choice + glob[braces.end() :] for choice in braces[1].split(","))
    globs = [each for choice in choices for each in _alternatives(choice)]
    if len(globs) > MAX_RESULTS:
        raise ValueError("the glob has too many alternatives")
    return globs


def _ripgrep(rg: str, pattern: str, files: list[str]) -> Iterator[str]:
    options = ["--no-config", "--no-messages", "--engine=auto", "--crlf", "--null", "-Hn", "--threads=1"]
    for start in range(0, len(files), _BATCH):
        # The prefix keeps a file named "-" from meaning standard input.
        batch = [os.path.join(".", name) for name in files[start : start + _BATCH]]  # noqa: PTH118
        command = [rg, *options, f"--regexp={pattern}", "--", *batch]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert process.stdout and process.stderr
            for line in process.stdout:
                name, found, rest = line.decode(errors="replace").partition("\0")
                if found:  # else it is a remark on a binary file
                    yield _hit(name.removeprefix(f".{os.sep}"), *rest.split(":", 1))
            if problem := process.stderr.read().decode(errors="replace"):
                raise ValueError(problem)


def _grep(pattern: str, files: list[str]) -> Iterator[str]:
    search = re.compile(pattern).search
    for name in files:
        try:
            with Path(name).open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
                for number, line in enumerate(file, 1):
                    if "\0" in line:
                        break
                    if search(line.rstrip("\r\n")):
                        yield _hit(name, str(number), line)
        except OSError:
            continue


def _hit(name: str, number: str, line: str) -> str:
    line = line.rstrip("\r\n")
    if len(line) > MAX_LINE:
        # No word is left in part, since a part of a key would not be recognised and hidden.
        line = re.sub(r"[\w-]{1,200}$", "", line[:MAX_LINE]) + "…"
    return f"{name}:{number}:{line}"


def _walk(folder: Path, inherited: Ignores) -> Iterator[Path]:
    ignores = inherited + _ignores(folder)
    try:
        paths = [path for path in folder.iterdir() if path.name != ".git" and not path.is_symlink()]
    except OSError:
        return
    for path in paths:
        if path.is_dir() and not _is_ignored(path, "/", ignores):
            yield from _walk(path, ignores)
        elif path.is_file() and not _is_ignored(path, "", ignores):
            yield path


def _is_ignored(path: Path, suffix: str, ignores: Ignores) -> bool:
    verdicts = (
        spec.check_file(f"{path.relative_to(base)}{suffix}").include for base, spec in reversed(ignores)
    )
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _inherited(folder: Path) -> Ignores:
    if (folder / ".git").exists() or folder == folder.parent:
        return []
    return _inherited(folder.parent) + _ignores(folder.parent)


def _ignores(folder: Path) -> Ignores:
    ignores = []
    for path in (folder / ".git" / "info" / "exclude", folder / ".gitignore"):
        try:
            if path.is_file() and not path.is_symlink():
                lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
                ignores.append((folder, GitIgnoreSpec.from_lines(lines)))
        except (OSError, ValueError):
            continue
    return ignores


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (re.error, ValueError) as error:
        sys.exit(f"Bad pattern: {error}")
