"""The program behind grep and find. Its arguments are WORKSPACE PATH GLOB [PATTERN].

It uses ripgrep where there is one. It never follows a symlink, and skips .git and whatever git ignores.
"""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from baton_ls.agent.sensitive import holds_secrets
from baton_ls.agent.visible import visible
from baton_ls.programs import find_program

MAX_RESULTS = 2000
MAX_LINE = 400
_CHUNK = 65_536
_EVERY_FILE = ["--no-config", "--no-messages", "--hidden", "--no-require-git", "--null", "--glob=!.git"]

Hit = tuple[str, int, str]  # a file's name within the searched folder, a line's number, and its text
Ignores = list[tuple[Path, GitIgnoreSpec]]


def main(workspace: str, where: str, glob: str, pattern: str | None = None) -> None:
    rg, start = find_program("rg"), Path(where)
    only = start.name if start.is_file() else ""
    os.chdir(folder := start.parent if only else start)
    shown = folder.relative_to(workspace) if folder.is_relative_to(workspace) else folder
    lead = "" if shown == Path() else f"{shown}{os.sep}"
    globs = _alternatives(glob.removeprefix(f"{workspace}{os.sep}").removeprefix("./")) if glob else []
    names = [only] if only else _names(rg, folder, globs)
    matches = _matcher([] if only else globs, lead)

    @functools.cache
    def may_search(name: str) -> bool:
        # A file of secrets that was named outright has been approved.
        return bool(only) or (matches(name) and not holds_secrets(folder / name))

    if pattern is None:
        lines = [lead + name for name in sorted(filter(matches, names))[: MAX_RESULTS + 1]]
    else:
        hits = _ripgrep(rg, pattern, only, globs) if rg else _grep(pattern, filter(matches, sorted(names)))
        found = sorted(islice((hit for hit in hits if may_search(hit[0])), MAX_RESULTS + 1))
        lines = [f"{lead}{name}:{number}:{_shortened(line)}" for name, number, line in found]
    if len(lines) > MAX_RESULTS:
        lines[MAX_RESULTS:] = [f"[Only {MAX_RESULTS} of the results. Narrow the search for the rest.]"]
    sys.stdout.buffer.write(visible("\n".join(lines) or "No matches.").encode())


def files_under(folder: Path, limit: int) -> list[str]:
    """Returns the relative names, with forward slashes, of up to `limit` files that are not ignored.

    It blocks.
    """
    return [name.replace(os.sep, "/") for name in islice(_names(find_program("rg"), folder, []), limit)]


def _names(rg: str | None, folder: Path, globs: list[str]) -> Iterator[str]:
    """Yields the folder's files in no order. The caller must still match them against the globs."""
    if not rg:
        yield from (str(path.relative_to(folder)) for path in _walk(folder, _inherited(folder)))
        return
    command = [rg, *_EVERY_FILE, *_types(globs), "--files"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as process:
        assert process.stdout
        rest = b""
        while chunk := process.stdout.read(_CHUNK):
            *names, rest = (rest + chunk).split(b"\0")
            yield from map(os.fsdecode, names)


def _matcher(globs: list[str], lead: str) -> Callable[[str], bool]:
    if not globs:
        return lambda _: True
    spec = GitIgnoreSpec.from_lines(["*", *globs] if globs[0].startswith("!") else globs)
    # Models write a glob from the searched folder, or from the workspace.
    from_workspace = lead and not globs[0].startswith("!")
    return lambda name: spec.match_file(name) or (bool(from_workspace) and spec.match_file(lead + name))


def _types(globs: list[str]) -> list[str]:
    """Options that spare ripgrep the files of other kinds. Its own --glob would bring ignored files back."""
    endings = [re.fullmatch(r"[^!].*?(\.\w+)", glob) for glob in globs]
    options = [f"--type-add=wanted:*{ending[1]}" for ending in endings if ending and "*" in ending[0]]
    return [*options, "--type=wanted"] if globs and len(options) == len(globs) else []


def _alternatives(glob: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return [glob]
    choices = (glob[: braces.start()] + choice + glob[braces.end() :] for choice in braces[1].split(","))
    globs = [each for choice in choices for each in _alternatives(choice)]
    if len(globs) > MAX_RESULTS:
        raise ValueError("the glob has too many alternatives")
    return globs


def _ripgrep(rg: str, pattern: str, only: str, globs: list[str]) -> Iterator[Hit]:
    options = ["--engine=auto", "--crlf", "-Hn", f"--max-columns={MAX_LINE * 8}", "--max-columns-preview"]
    # The dot keeps a file named "-" from meaning standard input.
    command = [rg, *_EVERY_FILE, *_types(globs), *options, f"--regexp={pattern}", f".{os.sep}{only}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        for line in process.stdout:
            name, found, rest = line.decode(errors="replace").partition("\0")
            if found:  # else it is a remark on a binary file
                number, _, text = rest.partition(":")
                yield name.removeprefix(f".{os.sep}"), int(number), text
        if problem := process.stderr.read().decode(errors="replace"):
            raise ValueError(problem)


def _grep(pattern: str, names: Iterable[str]) -> Iterator[Hit]:
    search = re.compile(pattern).search
    for name in names:
        try:
            with Path(name).open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
                for number, line in enumerate(file, 1):
                    if "\0" in line:
                        break
                    if search(line.rstrip("\r\n")):
                        yield name, number, line
        except OSError:
            continue


def _shortened(line: str) -> str:
    line = line.rstrip("\r\n")
    # The cut leaves no part of a word, since a part of a key would not be recognised and hidden.
    return line if len(line) <= MAX_LINE else re.sub(r"[\w-]{1,200}$", "", line[:MAX_LINE]) + "…"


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
