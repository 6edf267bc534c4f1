"""Copies of a workspace's files, as commits in a private git repository. Everything here blocks.

The sessions of one workspace share a repository, so that only the first snapshot reads every file. The
workspace's own repository, if it has one, is never opened.
"""

import hashlib
import json
import os
import re
import shutil
import stat
import threading
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from baton_ls.agent.sensitive import holds_secrets
from baton_ls.errors import BatonError
from baton_ls.git import GitError, run_git
from baton_ls.home import home, make_private_folder, partial_beside, write_private

MAX_FILE_BYTES = 16 * 2**20
MAX_WORKSPACE_BYTES = 2 * 2**30  # that one snapshot may add, before compression
MAX_STORE_BYTES = 2 * 2**30
_MAX_LOOSE = 3000  # objects, beyond which they are packed
_BATCH = 5000  # files in one pack; git's time for a pack grows with the square of this
_TIMEOUT = 300  # seconds for one git command
_NO_OBJECT = "0" * 40
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_LINK, _EXECUTABLE = "120000", "100755"
_ALWAYS_IGNORED = ["node_modules/", "__pycache__/", ".venv/"]
_VERBATIM = "* -text -eol -filter -ident -working-tree-encoding\n"  # overrides every .gitattributes
_SETTINGS = ["core.compression=1", "core.longpaths=true", "gc.auto=0", "pack.window=0", "user.name=Baton"]


class SnapshotError(BatonError):
    """A snapshot could not be taken or read."""


@dataclass(frozen=True, slots=True)
class Version:
    """A file as a snapshot has it."""

    mode: str
    blob: str


Difference = dict[str, tuple[Version | None, Version | None]]  # by path: before and after; None when absent


class Snapshots:
    def __init__(self, workspace: Path) -> None:
        self.root = workspace.resolve()
        name = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        self._git = _Repository(_stores() / name, self.root)

    def take(self, session_id: str, abandon: threading.Event | None = None) -> str:
        """Returns the commit. It is kept until the session is deleted, or the store needs its room."""
        if Path.home().resolve().is_relative_to(self.root):
            raise SnapshotError("the workspace holds your whole home folder")
        with self._git.locked():
            self._git.prepare(_ignore_rules(self.root))
            try:
                left_out = self._update_index(abandon)
                tree = self._git.run("write-tree").strip()
            except GitError:  # a file changed while it was read, or a crash damaged the index
                self._git.reset()
                left_out = self._update_index(abandon)
                tree = self._git.run("write-tree").strip()
            commit = self._git.run("commit-tree", tree, given=json.dumps(left_out)).strip()
            ref = f"refs/sessions/{session_id}/{time.time_ns()}"
            self._git.run("update-ref", "--stdin", given=f"update {ref} {commit}\nupdate HEAD {commit}\n")
            self._git.keep_within(MAX_STORE_BYTES)
            return commit

    def difference(self, old: str, new: str) -> Difference:
        fields = self._git.run("diff-tree", "-r", "-z", _checked(old), _checked(new)).split("\0")
        changed: Difference = {}
        for record, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_blob, new_blob, _ = record.removeprefix(":").split()
            changed[path] = _version(old_mode, old_blob), _version(new_mode, new_blob)
        return changed

    def versions(self, commit: str, paths: Container[str]) -> dict[str, Version]:
        """Of those among the paths that the snapshot has."""
        listing = self._git.run("ls-tree", "-r", "-z", _checked(commit)).split("\0")[:-1]
        records = (record.split("\t", 1) for record in listing)
        return {path: Version(*fields.split()[::2]) for fields, path in records if path in paths}

    def left_out(self, commit: str) -> dict[str, str]:
        """The ignored, huge and unreadable paths, each with a stamp that changes with the file.

        A folder's name ends in a slash, and it has no stamp.
        """
        message = self._git.run("cat-file", "commit", _checked(commit)).partition("\n\n")[2]
        return dict(json.loads(message))

    def holds(self, commits: Iterable[str]) -> bool:
        if not self._git.folder.is_dir():
            return False
        asked = "".join(f"{_checked(commit)}\n" for commit in commits)
        return " missing" not in self._git.run("cat-file", "--batch-check", given=asked)

    def content(self, version: Version | None) -> bytes:
        return self._git.output("cat-file", "blob", version.blob) if version else b""

    def restore(self, wanted: dict[str, Version | None]) -> dict[str, str]:
        """Gives each path that version, or deletes it. Returns the paths that failed, with the reason.

        Git's own checkout would widen a private file's mode, and remove a folder that stands in its way.
        """
        failed, private = {}, self._git.private_names()
        # Deletions come first, since a file may have to make way for a folder.
        for name, version in sorted(wanted.items(), key=lambda item: item[1] is not None):
            path = self.root / name
            try:
                if Path(os.path.realpath(path.parent)) != path.parent:
                    failed[name] = "its folder is now a symlink"
                elif version:
                    _write(path, version.mode, self.content(version), name in private or holds_secrets(path))
                else:
                    _delete(path, self.root)
            except OSError as error:
                failed[name] = str(error.strerror)
        return failed

    def _update_index(self, abandon: threading.Event | None) -> dict[str, str]:
        """Brings the index up to date with the workspace, and returns what it leaves out."""
        left_out, sizes, gone, private = {}, {}, [], {}
        for state, name in self._status():
            try:
                info = os.lstat(self.root / name)
            except OSError:
                info = None
            if not info or state == "D":
                gone.append(name)
            elif name.endswith("/"):
                left_out[name] = ""
            elif state == "!" or not _can_copy(self.root / name, info):
                left_out[name] = f"{info.st_size} {info.st_mtime_ns}"
                gone += [name] if state in "MT" else []
            else:
                sizes[name], private[name] = info.st_size, not info.st_mode & 0o044
        if sum(sizes.values()) > MAX_WORKSPACE_BYTES:
            limit = f"{MAX_WORKSPACE_BYTES >> 30} GiB"
            raise SnapshotError(f"the workspace has over {limit} of files that .gitignore does not name")
        self._git.note_privacy(private)
        self._set_entries(f"0 {_NO_OBJECT}", gone)
        names = list(sizes)
        # Git writes "big" files into one pack, which for many files is far quicker than one object each.
        packed = ["-c", "core.bigFileThreshold=1"] if len(names) > 100 else []
        for start in range(0, len(names), _BATCH):
            if abandon and abandon.is_set():
                raise SnapshotError("the turn ended before the first copy was complete")
            batch = "\0".join([*names[start : start + _BATCH], ""])
            self._git.run(
                *packed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=batch
            )
        return left_out

    def _status(self) -> list[tuple[str, str]]:
        """Each path that differs from the index or is ignored, with git's letter for it."""
        opened: set[str] = set()
        while True:
            options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"]
            records = self._git.run("status", *options).split("\0")[:-1]
            found = [(record[1], record[3:]) for record in records if record[1] != " "]
            nested = {name for state, name in found if state == "?" and name.endswith("/")} - opened
            if not nested:
                return found
            # Git enters a nested repository only when the index has a file in it, so it is given one.
            self._set_entries(f"100644 {_EMPTY_BLOB}", [f"{name}.baton-placeholder" for name in nested])
            opened |= nested

    def _set_entries(self, entry: str, names: list[str]) -> None:
        if names:
            given = "".join(f"{entry}\t{name}\0" for name in names)
            self._git.run("update-index", "--replace", "-z", "--index-info", given=given)


def forget(session_id: str) -> None:
    """Removes a session's snapshots, and each store that no session needs any more."""
    for folder in filter(Path.is_dir, list(_stores().glob("*"))):
        git = _Repository(folder, folder)
        with git.locked():
            try:
                refs = git.snapshot_refs()
                own = [ref for ref in refs if ref.split("/")[2] == session_id]
                if len(own) < len(refs):
                    if own:
                        git.reset()  # the index may hold files that only this session saw
                        git.drop(own)
                    continue
            except GitError:  # a damaged store serves no session
                pass
            shutil.rmtree(folder)
        folder.with_suffix(".lock").unlink(missing_ok=True)


class _Repository:
    """A store's git repository, run without the user's settings, hooks and filters."""

    def __init__(self, folder: Path, worktree: Path) -> None:
        self.folder, self._worktree = folder, worktree

    @contextmanager
    def locked(self) -> Iterator[None]:
        import filelock  # 50 ms that a turn without changes never needs

        try:
            make_private_folder(self.folder.parent)
            with filelock.FileLock(self.folder.with_suffix(".lock"), timeout=_TIMEOUT, mode=0o600):
                for name in ("index.lock", "HEAD.lock", "packed-refs.lock"):  # left by a git that was killed
                    (self.folder / name).unlink(missing_ok=True)
                yield
        except OSError as error:
            raise SnapshotError(f"{self.folder} cannot be used: {error.strerror or error}") from error

    def prepare(self, ignored: list[str]) -> None:
        info = self.folder / "info"
        if not (info / "attributes").exists():
            make_private_folder(info)
            self.run("init", "--quiet", "--template=", "--object-format=sha1")
            self.run("config", "core.logAllRefUpdates", "false")  # a reflog would keep dropped snapshots
            self.run("config", "--unset-all", "core.worktree")
            write_private(info / "attributes", _VERBATIM)
        write_private(info / "exclude", "\n".join([*ignored, ""]))

    def private_names(self) -> set[str]:
        """The files that only their owner could read when they were last copied. Git does not record that."""
        path = self.folder / "info" / "private"
        return set(json.loads(path.read_bytes())) if path.exists() else set()

    def note_privacy(self, files: dict[str, bool]) -> None:
        known = self.private_names()
        if (names := {name for name in (*known, *files) if files.get(name, True)}) != known:
            write_private(self.folder / "info" / "private", json.dumps(sorted(names)))

    def reset(self) -> None:
        """The next snapshot reads every file again."""
        (self.folder / "index").unlink(missing_ok=True)
        shutil.rmtree(self.folder / "refs" / "heads", ignore_errors=True)

    def snapshot_refs(self) -> list[str]:
        """Oldest first."""
        refs = self.run("for-each-ref", "--format=%(refname)", "refs/sessions").split()
        return sorted(refs, key=lambda ref: int(ref.rpartition("/")[2]))

    def drop(self, refs: list[str]) -> None:
        """Deletes these refs, packs what is still in use, and deletes the rest."""
        self.run("update-ref", "--stdin", given="".join(f"delete {ref}\n" for ref in refs))
        self.run("repack", "-a", "-d", "-q", "-n")
        self.run("prune", "--expire=now")

    def keep_within(self, limit: int) -> None:
        """Drops the older half of the snapshots until the rest fit."""
        while True:
            counts = dict(line.split(": ") for line in self.run("count-objects", "-v").splitlines())
            if (int(counts["size"]) + int(counts["size-pack"])) * 1024 <= limit:
                break
            if len(refs := self.snapshot_refs()) < 2:
                shutil.rmtree(self.folder)
                raise SnapshotError(f"one copy of the workspace takes over {limit >> 20:,} MiB")
            self.drop(refs[: len(refs) // 2])
        if int(counts["count"]) > _MAX_LOOSE:
            self.drop([])

    def run(self, *arguments: str, given: str = "") -> str:
        return os.fsdecode(self.output(*arguments, given=given))

    def output(self, *arguments: str, given: str = "") -> bytes:
        variables = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self._worktree), "EMAIL": "baton@"}
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        settings = dict(each.split("=") for each in _SETTINGS)
        return run_git(
            self._worktree,
            *arguments,
            given=os.fsencode(given),
            settings=settings,
            variables=variables,
            timeout=_TIMEOUT,
        )


def _stores() -> Path:
    return home() / "snapshots"


def _checked(commit: str) -> str:
    """A commit's name comes from a stored session, and must not pass for an option."""
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise SnapshotError(f"{commit!r} names no snapshot")
    return commit


def _version(mode: str, blob: str) -> Version | None:
    return None if blob == _NO_OBJECT else Version(mode, blob)


def _can_copy(path: Path, info: os.stat_result) -> bool:
    is_small = stat.S_ISREG(info.st_mode) and info.st_size <= MAX_FILE_BYTES
    return stat.S_ISLNK(info.st_mode) or (is_small and os.access(path, os.R_OK))


def _ignore_rules(root: Path) -> list[str]:
    """Those that git would not find by itself, because it sees neither .git nor the folders above."""
    rules = list(_ALWAYS_IGNORED)
    folders = [root, *root.parents]
    depth = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    sources = [(folders[depth], ".git/info/exclude"), *((each, ".gitignore") for each in folders[depth:0:-1])]
    for folder, name in sources:
        lead = "/" if folder == root else f"/{root.relative_to(folder).as_posix()}/"
        with suppress(OSError):
            for rule in (folder / name).read_text(encoding="utf-8-sig", errors="replace").splitlines():
                if (anchored := f"/{rule.removeprefix('/')}").startswith(lead) and "/" in rule[:-1]:
                    rules.append(rule if folder == root else anchored[len(lead) - 1 :])
                elif rule != "*" and "/" not in rule.removeprefix("**/")[:-1]:
                    rules.append(rule)
    if (own := home().resolve()).is_relative_to(root):
        rules.append(f"/{own.relative_to(root).as_posix()}/")
    return rules


def _write(path: Path, mode: str, data: bytes, is_private: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial_beside(path) as partial:
        if mode == _LINK:
            partial.symlink_to(os.fsdecode(data))
        else:
            partial.touch(mode=0o600 if is_private else 0o666, exist_ok=False)
            bits = stat.S_IMODE(
                (path if path.is_file() and not path.is_symlink() else partial).stat().st_mode
            )
            partial.chmod(0o600)
            partial.write_bytes(data)
            # Git records only whether the owner may execute a file, so the other bits stay as they are.
            partial.chmod(bits | (bits & 0o444) >> 2 if mode == _EXECUTABLE else bits & ~0o111)
        partial.replace(path)


def _delete(path: Path, root: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):  # at the first folder that is not empty
        for folder in path.relative_to(root).parents[:-1]:
            (root / folder).rmdir()
