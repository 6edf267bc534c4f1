"""The private git repository that holds one workspace's snapshots, and the room that it takes.

Each snapshot is a commit without parents, kept by a ref under its session's name. The refs are plain files
that Baton reads and writes itself, so letting a snapshot go needs neither git nor free space.
"""

import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from baton_ls.errors import BatonError, StoppedError
from baton_ls.git import GitError, run_git
from baton_ls.home import home, make_private_folder, write_private

MAX_STORE_BYTES = 2 * 2**30
TIMEOUT = 300  # seconds for one git command
_ALWAYS_KEPT = 4  # snapshots: a turn's two, and those of its rewind
_WORTH_PACKING = 2**20  # bytes that are not yet stored as differences
_MAX_REPACKED = 64 * 2**20  # bytes; a larger pack is left alone, since each packing writes it anew
_VERBATIM = "* -text -eol -filter -ident -working-tree-encoding\n"  # overrides every .gitattributes
_SETTINGS = {
    "core.compression": "1",
    "core.longpaths": "true",
    # These guard a checkout, which never runs here, by silently leaving out names such as `GIT~1`.
    "core.protectHFS": "false",
    "core.protectNTFS": "false",
    "gc.auto": "0",
    "pack.window": "0",
    "repack.writeBitmaps": "false",
    "user.name": "Baton",
}


class SnapshotError(BatonError):
    """A snapshot could not be taken, read or put back."""


class Repository:
    """It runs git without the user's settings, hooks and filters."""

    def __init__(self, folder: Path, worktree: Path) -> None:
        self.folder, self._worktree = folder, worktree
        self.index, self._packs = folder / "index", folder / "objects" / "pack"
        self.sessions, self._loan = folder / "refs" / "sessions", folder / "info" / "borrowed"

    @classmethod
    def of(cls, workspace: Path) -> "Repository":
        return cls(home() / "snapshots" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16], workspace)

    def run(self, *arguments: str, given: str = "") -> str:
        return os.fsdecode(self.output(*arguments, given=os.fsencode(given)))

    def output(self, *arguments: str, given: bytes = b"", lenders: Iterable[str] = ()) -> bytes:
        variables = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self._worktree),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DEFAULT_REF_FORMAT": "files",
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(
                json.dumps(each, ensure_ascii=False) for each in lenders
            ),
            "EMAIL": "baton@",
        }
        return run_git(
            self._worktree, *arguments, given=given, settings=_SETTINGS, variables=variables, timeout=TIMEOUT
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the lock, after clearing up for a git that was killed and copying borrowed objects."""
        import filelock  # 50 ms that a turn without changes never needs

        try:
            make_private_folder(self.folder.parent)
            with filelock.FileLock(self.folder.with_suffix(".lock"), timeout=TIMEOUT, mode=0o600):
                self._remove_temporary_files()
                if self._loan.exists():
                    self._copy_borrowed()
                yield
        except OSError as error:
            raise SnapshotError(f"{self.folder} cannot be used: {error.strerror or error}") from error

    @contextmanager
    def adding(self, size: int) -> Iterator[None]:
        """Goes around the writing of that many bytes. It leaves room for the sessions, on the same disk."""
        if size > (free := shutil.disk_usage(self.folder).free) // 2:
            raise SnapshotError(f"no snapshot fits in {home()}, whose disk has {free >> 20:,} MiB free")
        before = set(self._packs.iterdir())
        try:
            yield
        except StoppedError:  # the next snapshot goes on from here
            raise
        except (BatonError, OSError):
            self.reset()
            self._loan.unlink(missing_ok=True)
            for path in set(self._packs.iterdir()) - before:
                _unlink(path)
            with suppress(GitError):
                self.run("prune", "--expire=now")
            raise

    def prepare(self) -> None:
        info = self.folder / "info"
        if not (info / "attributes").exists():
            make_private_folder(info)
            (self.folder / "config.lock").unlink(missing_ok=True)
            self.run("init", "--quiet", "--template=", "--object-format=sha1")
            self.run("config", "--unset-all", "core.worktree")
            write_private(info / "attributes", _VERBATIM)

    def reset(self) -> None:
        """Makes the next snapshot look at every file again."""
        for path in (self.index, self.folder / "info" / "exclude", *self.folder.glob("refs/heads/*")):
            path.unlink(missing_ok=True)

    def new_ref(self, session_id: str) -> Path:
        return self.sessions / session_id / str(time.time_ns())

    def refs(self) -> dict[Path, str]:
        """Returns each snapshot's ref with its commit, oldest first."""
        found = {}
        for ref in sorted(self.sessions.glob("*/[0-9]*"), key=lambda ref: int(ref.stem)):
            with suppress(FileNotFoundError):  # another process may be dropping it
                found[ref] = ref.read_text(encoding="ascii", errors="replace").strip()
        return found

    def borrow(self, ref: Path, lenders: list[str], blobs: Iterable[str]) -> None:
        """Notes that this snapshot needs blobs from those object folders. The next to lock copies them."""
        write_private(self._loan, json.dumps([ref.parent.name, ref.name, lenders, list(blobs)]))

    def _copy_borrowed(self) -> None:
        """Copies the objects borrowed from the user's repository, since git may prune them or .git may go."""
        session_id, name, lenders, blobs = json.loads(self._loan.read_bytes())
        try:
            held = set(self.run("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())
            lacking = "".join(f"{blob}\n" for blob in blobs if blob not in held).encode()
            target = str(self._packs / "pack")
            self.output("pack-objects", "--quiet", "--non-empty", target, given=lacking, lenders=lenders)
            self.freeze()
        except GitError:
            self.reset()
            (self.sessions / session_id / name).unlink(missing_ok=True)
            self._remove_temporary_files()
        self._loan.unlink()

    def freeze(self) -> None:
        """Leaves the present packs out of `tidy`, whose cost then grows only with what changes later."""
        for pack in self._packs.glob("pack-*.pack"):
            pack.with_suffix(".keep").touch(mode=0o600)

    def tidy(self) -> None:
        """Stores new versions as differences, and drops older snapshots until the rest fit."""
        loose, packed = self._sizes()
        packs = self._packs.glob("pack-*.pack")
        young = sorted(pack.stat().st_size for pack in packs if not pack.with_suffix(".keep").exists())
        if loose + sum(young[:-1]) > _WORTH_PACKING:
            self._repack(loose + sum(young), "--window=10", "--depth=250", "--window-memory=128m")
            if young and young[-1] > _MAX_REPACKED:
                self.freeze()
            loose, packed = self._sizes()
        while loose + packed > MAX_STORE_BYTES and len(refs := list(self.refs())) > _ALWAYS_KEPT:
            self.drop(refs[: min(len(refs) // 2, len(refs) - _ALWAYS_KEPT)])
            loose, packed = self._sizes()

    def drop(self, refs: list[Path]) -> None:
        """Deletes these refs, and every copy of a file that no other snapshot has."""
        if set(refs) & set(list(self.refs())[-1:]):
            self.reset()  # the index holds the files of the newest snapshot
        for ref in refs:
            ref.unlink()
        self.run("prune", "--expire=now")
        for mark in self._packs.glob("*.keep"):
            mark.unlink()
        try:
            self._repack(sum(self._sizes()))
        finally:
            self.freeze()

    def _repack(self, size: int, *options: str) -> None:
        if size > shutil.disk_usage(self.folder).free:
            raise SnapshotError(f"{self.folder} cannot be packed, since its disk is nearly full")
        try:
            self.run("repack", "-a", "-d", "-q", "-n", *options)
        finally:
            self._remove_temporary_files()

    def _sizes(self) -> tuple[int, int]:
        """Returns the bytes in loose objects and in packs."""
        counts = dict(line.split(": ") for line in self.run("count-objects", "-v").splitlines())
        return int(counts["size"]) * 1024, int(counts["size-pack"]) * 1024

    def _remove_temporary_files(self) -> None:
        for path in (*self.folder.glob("*.lock"), *self._packs.glob("tmp_*"), *self._packs.glob(".tmp-*")):
            _unlink(path)


def sweep(is_stored: Callable[[str], bool], needed: set[str]) -> None:
    """Removes the snapshots of sessions that are gone, but for the commits or sessions named in `needed`.

    A session's folder of refs goes last, so a sweep that fails is finished by the next.
    """
    failures = []
    for folder in filter(Path.is_dir, list(home().glob("snapshots/*"))):
        git = Repository(folder, folder)
        sessions = list(git.sessions.glob("*"))
        gone = [each for each in sessions if not (is_stored(each.name) or each.name in needed)]
        if sessions and not gone:
            continue
        try:
            with git.locked():
                refs = git.refs()
                unneeded = [
                    ref for ref, commit in refs.items() if ref.parent in gone and commit not in needed
                ]
                if len(unneeded) == len(refs):
                    for path in folder.glob("objects/*/*"):
                        _unlink(path)
                    shutil.rmtree(folder)
                elif unneeded or any(not any(each.iterdir()) for each in gone):
                    git.drop(unneeded)
                    for each in set(gone) - {ref.parent for ref in git.refs()}:
                        shutil.rmtree(each)
            if not folder.exists():
                folder.with_suffix(".lock").unlink(missing_ok=True)
        except BatonError as error:
            failures.append(f"{folder} ({error})")
    if failures:
        raise SnapshotError(f"copies of its files are still in {', '.join(failures)}")


def _unlink(path: Path) -> None:
    """Deletes a file. Git makes its objects read-only, and Windows refuses to delete such a file."""
    with suppress(FileNotFoundError):
        path.chmod(stat.S_IRUSR | stat.S_IWUSR)
        path.unlink()
