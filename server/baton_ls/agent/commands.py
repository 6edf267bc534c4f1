"""Which shell commands may run unasked, and what an "always" answer to one would allow.

A prefix from the settings allows any further arguments that stay inside the workspace and name no program.
An answer allows a *pattern*: the words that the user saw, where only paths in the workspace may differ.
Where even another path could do harm, it allows that exact command line.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from pathlib import Path

from baton_ls.agent import command_kinds as kinds
from baton_ls.agent.searcher import files_under
from baton_ls.agent.sensitive import ProtectedFiles, holds_secrets, tracked_files
from baton_ls.brief.repo import repo_state
from baton_ls.brief.shell import Command, parse_shell
from baton_ls.session.entries import Grant

MAX_CHARACTERS = 4000  # of a command line; a longer one always asks
MAX_WORDS = 500  # of one command, with its globs expanded
_MAX_EXACT = 300  # characters; a longer line is too much to read on a button
_MAX_SEARCHED = 20_000  # files looked at for secrets, beyond which a folder counts as having some

# The grammar and the shell disagree on where a command ends around an unquoted \, #, !, == or =~: it reads
# `echo \ #; rm x` as one command. So only the spellings on which they agree can run unasked.
_ORDINARY = re.compile(
    r"""(?: [^'"\\\#!=]
          | (?<=\w) == | = (?![=~])
          | '[^']*'
          | "(?:[^"\\]|\\.)*"
          | (?<![^ \t\n]) \#[^\n\\]*+          # a comment
          | (?<=[\w"'&|][ ]) \\\n (?=[ \t]*[\w-])  # a continued line
        )*+""",
    re.VERBOSE,
)
_SELECTOR = re.compile(r"::.*|:\d+$|(?<=/)\.\.\.$")  # a test in a file, a line, or Go's packages below
_TEST_FILE = re.compile(r"(?:^|[._-])(?:test|spec)s?[._-]", re.IGNORECASE)


def missing_grants(
    command: str, prefixes: Sequence[str], granted: Sequence[Grant], root: Path, protected: ProtectedFiles
) -> list[Grant] | None:
    """Returns the grants that "always" would add, or None when the command must ask every time.

    `root` is the workspace's real path. It blocks.
    """
    held = {(grant.scope, grant.value) for grant in granted}
    if ("script", command) in held:
        return []
    if len(command) > MAX_CHARACTERS:
        return None
    script = parse_shell(command)
    printable = command.replace("\n", "").replace("\t", "").isprintable()
    if script.dynamic or not (script.commands and printable and _ORDINARY.fullmatch(command)):
        return None
    fits_a_label = len(command) <= _MAX_EXACT and "\n" not in command
    exact = [Grant(scope="script", value=command)] if fits_a_label else None

    allowed = [words for prefix in prefixes if (words := _split(prefix))]
    place, missing = _Place(root, root, protected), []
    for part in script.commands:
        if not part.words or _uses_files(part) or not place.contains_arguments(part):
            return exact
        if part.words[0] in ("cd", "pushd", "popd"):
            if not (folder := _new_folder(command, script.commands, part, place)):
                return exact
            place = replace(place, folder=folder)
            if folder == root:
                continue
        if not part.assignments and any(_covers(each, part.words, allowed, place) for each in allowed):
            continue
        if not (pattern := _pattern(part, place)):
            return exact
        if ("command", pattern) not in held:
            held.add(("command", pattern))
            missing.append(Grant(scope="command", value=pattern))
    return missing


def pattern_label(pattern: str) -> str:
    """Returns what a pattern allows, in words."""
    if re.search(r"(?<!\S)<(file|folder|test file)>(?!\S)", pattern):
        return f"`{pattern}` with any such path in the workspace"
    if kinds.end_of_path_taker(list(dropwhile(lambda word: "=" in word, _split(pattern)))):
        return f"`{pattern}` on any paths in the workspace"
    return f"exactly `{pattern}`"


def _uses_files(part: Command) -> bool:
    """Returns whether the command has a here-document, or redirects from or to a real file."""
    return bool(part.heredocs) or any(
        each.target != "/dev/null" and not (each.operator == ">&" and each.target in ("1", "2"))
        for each in part.redirects
    )


def _new_folder(command: str, parts: list[Command], cd: Command, place: "_Place") -> Path | None:
    """Returns where a `cd` leads, if the rest of the line is sure to run there."""
    if not (cd is parts[0] and command.lstrip().startswith("cd ") and len(cd.words) == 2):
        return None
    # Unlike the system, the shell takes `link/..` to mean the folder that holds the link.
    folder = None if cd.globs or ".." in cd.words[1] else place.path(cd.words[1])
    joiners = [part.joiner for part in parts[1:]]
    chained = joiners[:1] in ([], ["&&"]) and {"&&", "|", "|&"}.issuperset(joiners)
    return folder if chained or folder == place.root else None


def _covers(prefix: list[str], words: list[str], allowed: list[list[str]], place: "_Place") -> bool:
    """Returns whether the words start with the prefix, and choose no program beyond it."""
    if words[: len(prefix)] != prefix:
        return False
    rest = words[len(prefix) :]
    start = kinds.end_of_launcher(words)
    if start and not any(word[:1].isalpha() or "/" in word for word in prefix[start:]):
        inner = list(dropwhile(lambda word: word[:1].isdigit(), words[max(start, len(prefix)) :]))
        return not inner or any(_covers(each, inner, allowed, place) for each in allowed)
    if kinds.is_interpreter(next((word for word in reversed(prefix) if not word.startswith("-")), "")):
        # The user has allowed the workspace's scripts, but not code that comes with the command.
        return bool(rest and place.path(rest[0])) or rest == ["--version"]
    return not kinds.names_a_program(words, len(prefix))


def _pattern(part: Command, place: "_Place") -> str:
    """Returns the words with their paths left open, or nothing if only the exact line can be allowed."""
    words = part.words
    operands = kinds.end_of_path_taker(words)
    if kinds.is_drastic(words) or (part.joiner.startswith("|") and part.joiner != "||" and not operands):
        return ""  # what it does depends on its paths, or on what is piped into it
    runs_others = kinds.end_of_launcher(words) or kinds.is_interpreter(words[0])
    head = operands or 1
    pattern = [shlex.quote(word) for word in (*part.assignments, *words[:head])]
    for before, word in zip(words[head - 1 :], words[head:], strict=False):
        paths = [] if kinds.takes_fixed_path(before) else list(map(place.path, place.expanded(word, part)))
        found = list(filter(None, paths))
        if not found or len(found) < len(paths):
            pattern.append(shlex.quote(word))
        elif operands:
            continue
        elif len(found) > 1 or not re.search(r"[/.]", word) or words[0] == "cd":
            pattern.append(shlex.quote(word))  # `make test` means the target, even beside a folder `test`
        elif runs_others:
            is_test = found[0].is_file() and _TEST_FILE.search(found[0].name)
            pattern.append("<test file>" if is_test else shlex.quote(word))
        else:
            pattern.append("<folder>" if found[0].is_dir() else "<file>")
    return " ".join(pattern)


def _split(prefix: str) -> list[str]:
    try:
        return shlex.split(prefix)
    except ValueError:
        return []


@dataclass(frozen=True, slots=True)
class _Place:
    """The folder that a command runs in, from which its arguments are read as paths."""

    root: Path
    folder: Path
    protected: ProtectedFiles

    def path(self, word: str) -> Path | None:
        """Returns the real file or folder that the word names, if there is one and it needs no approval."""
        name = _SELECTOR.sub("", word)
        real = Path(os.path.realpath(self.folder / name))
        is_path = name and not name.startswith("-") and os.path.exists(real)  # noqa: PTH110 (it never raises)
        return real if is_path and self._is_free(name) else None

    def expanded(self, word: str, part: Command) -> list[str]:
        """Returns what the shell may turn the word into."""
        matches = glob.iglob(word, root_dir=self.folder) if part.globs else iter([])  # noqa: PTH207
        return list(islice(matches, MAX_WORDS + 1)) or [word]

    def contains_arguments(self, part: Command) -> bool:
        """Returns whether no argument reaches outside the workspace, or into a secret or protected file."""
        given = [*part.assignments, *part.words[1:]]
        # Python's glob knows no braces or classes, and in some shells `.*` matches `..`.
        if part.globs and any(re.search(r"\{.*(,|\.\.)|\[[\[^]|(^|/)\.[*?\[]", word) for word in given):
            return False
        if not self._are_free(given):
            return False
        words = [each for word in given for each in self.expanded(word, part)]
        matched = {*words} - {*given}
        if (
            len(words) > MAX_WORDS
            or any(word.startswith("-") for word in matched)
            or not self._are_free(matched)
        ):
            return False
        return not self._finds_secrets(part)

    def _finds_secrets(self, part: Command) -> bool:
        """Returns whether, on its way through folders, it would read a file that needs approval."""
        reach, operands = kinds.reach(part.words)
        if not reach:
            return False
        paths = [path for word in operands for each in self.expanded(word, part) if (path := self.path(each))]
        if reach == "unignored" and part.joiner == "|" and not paths:  # it searches its input
            return False
        folders = paths or [self.root if reach in ("changed", "tracked") else self.folder]
        files = (file for folder in filter(Path.is_dir, folders) for file in _files(folder, reach))
        return any(
            index >= _MAX_SEARCHED
            or holds_secrets(file)
            or (reach == "all" and file.is_symlink() and not self._is_free(str(file)))
            for index, file in enumerate(files)
        )

    def _are_free(self, words: Iterable[str]) -> bool:
        return all(map(self._is_free, {name for word in words for name in _possible_paths(word)}))

    def _is_free(self, name: str) -> bool:
        if name == "/dev/null":
            return True
        named = self.folder / name
        real = Path(os.path.realpath(named))
        if name.startswith("~") or not real.is_relative_to(self.root):
            return False
        spellings = (real, Path(os.path.normpath(named)))
        return not any(holds_secrets(each) or each in self.protected for each in spellings)


def _possible_paths(word: str) -> Iterator[str]:
    """Yields the word, and each part that could be a path, as in --out=x, -ox, HEAD:x and @x."""
    if word.startswith(("http://", "https://")):
        return
    yield word
    yield from filter(None, re.split(r"[=:,@]", word))
    if re.match(r"-\w", word):
        yield from (word[start:] for start in range(2, min(len(word), 8)))


def _files(folder: Path, reach: kinds.Reach) -> Iterable[Path]:
    match reach:
        case "all":  # folders too, since some programs follow a link to one
            walk = os.walk(folder)
            return (Path(parent, name) for parent, folders, names in walk for name in (*names, *folders))
        case "unignored":
            names = files_under(folder, _MAX_SEARCHED + 1)
            return (folder / name for name in names if "/." not in f"/{name}" or len(names) > _MAX_SEARCHED)
        case "changed":
            state = repo_state(str(folder))
            return {folder / name for name in state.uncommitted} & {*tracked_files(folder)} if state else ()
        case "tracked":
            return tracked_files(folder)
