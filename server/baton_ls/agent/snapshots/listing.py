"""What git says of a workspace: the files that count, those that it ignores, and the hashes that it knows.

The user's repositories are only read.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from baton_ls.agent.snapshots.repository import TIMEOUT
from baton_ls.git import GitError, ask_git, run_git, without_filters
from baton_ls.home import home

PARTIAL = ".baton-restoring"  # the name under which a rewind writes a file before it moves it into place
ALWAYS_IGNORED = ("node_modules/", "__pycache__/", ".venv/", PARTIAL)
_UNTRACKED = ["--others", "--exclude-standard", *(f"--exclude={each}" for each in ALWAYS_IGNORED)]
_CONVERTED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_WARY = {"core.trustctime": "true", "core.checkStat": "default"}


@dataclass(slots=True)
class Listing:
    """Paths are relative to the workspace."""

    files: set[str] = field(default_factory=set)  # tracked, or not ignored; a tracked one may be gone
    ignored: list[str] = field(default_factory=list)  # a folder's name ends in a slash
    indexes: dict[str, list[str]] = field(default_factory=dict)  # by folder: the records of its repository


def list_files(root: Path, spare_repository: Path) -> Listing:
    """Lists what a snapshot covers. Outside a repository `spare_repository` is used, so .gitignore counts."""
    listing, folders = Listing(), [""]
    for prefix in folders:  # it grows by the repositories that are nested in these
        variables = {}
        if not _has_repository(root / prefix, is_nested=bool(prefix)):
            variables = {"GIT_DIR": str(spare_repository), "GIT_WORK_TREE": str(root / prefix)}
            variables["GIT_INDEX_FILE"] = str(spare_repository / "no-index")
        with ThreadPoolExecutor(1) as pool:
            ignoring = pool.submit(_names, root / prefix, variables, *_UNTRACKED, "--ignored", "--directory")
            records = _names(root / prefix, variables, *_UNTRACKED, "--cached", "--stage", "-v")
        tracked = listing.indexes[prefix] = [each for each in records if each[0] != "?"]
        untracked = [prefix + each[2:] for each in records if each[0] == "?"]
        listing.files.update(prefix + each.partition("\t")[2] for each in tracked)
        listing.files.update(name for name in untracked if not name.endswith("/"))
        links = {prefix + each.partition("\t")[2] + "/" for each in tracked if each.startswith("160000", 2)}
        nested = links | {name for name in untracked if name.endswith("/")}
        folders += [name for name in nested if name != f"{prefix}./" and _is_folder(root / name)]
        # Git also names a folder that is not ignored itself, when all the files in it are. Those follow it.
        names = [*sorted(ignoring.result()), ""]
        listing.ignored += [
            prefix + name
            for name, following in pairwise(names)
            if name != "./" and not (name.endswith("/") and following.startswith(name))
        ]
    if (own := home().resolve()).is_relative_to(root):
        inside = f"{own.relative_to(root).as_posix()}/"
        listing.files = {name for name in listing.files if not name.startswith(inside)}
        listing.ignored = [name for name in listing.ignored if not name.startswith(inside)]
    return listing


def known_blobs(root: Path, listing: Listing) -> tuple[list[str], dict[str, tuple[str, int]]]:
    """Returns the repositories' object folders, and the blob and size of each file that git finds unchanged.

    Git may have converted a file's line ends, so a blob is that file only if their sizes are equal too.
    """
    lenders: list[str] = []
    known: dict[str, tuple[str, int]] = {}
    for prefix, records in listing.indexes.items():
        # "H" is a file that git really compares. Other hashes than SHA-1 are longer.
        blobs = {each[52:]: each[9:49] for each in records if each[:5] + each[49:52] == "H 100 0\t"}
        if not blobs:
            continue
        folder = root / prefix
        with suppress(GitError):  # then the files are read instead
            options = ["--name-only", "-z", "--relative", "--ignore-submodules"]
            settings = _WARY | without_filters(folder)
            changed = run_git(folder, "diff-files", *options, settings=settings, timeout=TIMEOUT)
            for name in (*os.fsdecode(changed).split("\0"), *_names(folder, {}, "--", _CONVERTED)):
                blobs.pop(name, None)
            asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
            options = ["--buffer", "--batch-check=%(objectsize)"]
            sizes = run_git(folder, "cat-file", *options, given=asked, timeout=TIMEOUT).splitlines()
            objects = os.fsdecode(run_git(folder, "rev-parse", "--git-path", "objects")).removesuffix("\n")
            lenders.append(os.path.realpath(folder / objects))
            found = zip(blobs.items(), sizes, strict=True)
            known |= {prefix + name: (blob, int(size)) for (name, blob), size in found if size.isdigit()}
    return lenders, known


def _has_repository(folder: Path, *, is_nested: bool) -> bool:
    """Returns whether a repository covers the folder.

    One above that ignores it, as for dotfiles, does not.
    """
    if not (top := ask_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")):
        return False
    if Path(top).resolve() == folder:
        return True
    return not is_nested and folder.is_relative_to(top) and not ask_git(folder, "check-ignore", ".")


def _names(folder: Path, variables: dict[str, str], *options: str) -> list[str]:
    output = run_git(folder, "ls-files", "-z", *options, variables=variables, timeout=TIMEOUT)
    return os.fsdecode(output).split("\0")[:-1]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
