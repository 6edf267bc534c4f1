"""Taking and reading the snapshots of one workspace.

The sessions of a workspace share a store, so only the first snapshot looks at every file, and even that one
does not read the files that the user's git has hashed. A commit's message holds what its tree cannot: on one
line the paths that were left out, and on the next the permissions.
"""

import functools
import hashlib
import json
import os
import re
import stat
import struct
import threading
import time
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from baton_ls.agent.snapshots.listing import Listing, known_blobs, list_files
from baton_ls.agent.snapshots.repository import Repository, SnapshotError
from baton_ls.errors import StoppedError
from baton_ls.git import GitError
from baton_ls.home import write_private

MAX_FILE_BYTES = 16 * 2**20
MAX_WORKSPACE_BYTES = 2 * 2**30  # that one snapshot may add, before compression
LINK, _EXECUTABLE = "120000", "100755"
_BATCH = 5000  # files in one pack; git's time for a pack grows with the square of this
_MAX_LOOSE = 100  # files that are written as one object each, which is slow and takes a block for each
_BLOCK = 4096  # bytes
_SETTLED = 2  # seconds; a file that is younger could change again without a change to its time
_NO_OBJECT = "0" * 40


@dataclass(frozen=True, slots=True)
class Version:
    """A file as a snapshot has it."""

    mode: str
    blob: str
    permissions: tuple[int, ...] = field(default=(), compare=False)  # of each folder above it, then its own


Difference = dict[str, tuple[Version | None, Version | None]]  # by path: before and after; None when absent


class Snapshots:
    def __init__(self, workspace: Path) -> None:
        self.root = workspace.resolve()
        self.git = Repository.of(self.root)
        self._message = functools.cache(self._read_message)

    def take(
        self, session_id: str, abandon: threading.Event | None = None, unsaved: Mapping[str, str] = {}
    ) -> str:
        """Returns the commit. `unsaved` gives further files for it, by name, which are not on disk."""
        if Path.home().resolve().is_relative_to(self.root):
            raise SnapshotError("the workspace holds your whole home folder")
        with self.git.locked():
            self.git.prepare()
            try:
                return self._commit(self.git.new_ref(session_id), abandon, unsaved)
            except GitError:  # a file changed while it was read, or a crash damaged the index
                self.git.reset()
                return self._commit(self.git.new_ref(session_id), abandon, unsaved)

    def secure(self, commit: str) -> None:
        """Makes the snapshot independent of the user's repository, which a command might then remove."""
        with self.git.locked():
            if not self.holds([commit]):
                raise SnapshotError("git could not copy the files from the workspace's repository")

    def tidy(self) -> None:
        with self.git.locked():
            self.git.tidy()

    def holds(self, commits: Iterable[str]) -> bool:
        return set(commits) <= set(self.git.refs().values())

    def difference(self, old: str, new: str) -> Difference:
        fields = self.git.run("diff-tree", "-r", "-z", _checked(old), _checked(new)).split("\0")
        changed: Difference = {}
        for record, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_blob, new_blob, _ = record.removeprefix(":").split()
            before, after = (old, path, old_mode, old_blob), (new, path, new_mode, new_blob)
            changed[path] = self._version(*before), self._version(*after)
        return changed

    def versions(self, commit: str, paths: Container[str]) -> dict[str, Version | None]:
        """Returns the versions of those among the paths that the snapshot has."""
        listing = self.git.run("ls-tree", "-r", "-z", _checked(commit)).split("\0")[:-1]
        records = (record.split("\t", 1) for record in listing)
        return {
            path: self._version(commit, path, *head.split()[::2]) for head, path in records if path in paths
        }

    def paths(self, commit: str) -> list[str]:
        return self.git.run("ls-tree", "-r", "-z", "--name-only", _checked(commit)).split("\0")[:-1]

    def left_out(self, commit: str) -> dict[str, str]:
        """Returns the ignored, huge and unreadable paths, each with a stamp that changes with the file.

        A folder's name ends in a slash, and it has no stamp.
        """
        return self._message(commit)[0]

    def contents(self, *versions: Version | None) -> list[bytes]:
        asked = "".join(f"{_checked(each.blob)}\n" for each in versions if each)
        answer, start, found = self.git.output("cat-file", "--batch", given=asked.encode()), 0, []
        for version in versions:
            size = 0
            if version:
                header = answer[start : answer.index(b"\n", start)]
                if header.endswith(b" missing"):
                    raise SnapshotError("The copy of a file is not stored any more")
                size, start = int(header.split()[2]), start + len(header) + 1
            found.append(answer[start : start + size])
            start += size + bool(version)
        return found

    def _version(self, commit: str, path: str, mode: str, blob: str) -> Version | None:
        if blob == _NO_OBJECT:
            return None
        known, parts = self._message(commit)[1], path.split("/")
        folders = (known.get("/".join([*parts[:end], ""]), known[""]) for end in range(1, len(parts)))
        own = known.get(path, known[""] & 0o666)
        if mode == _EXECUTABLE and not own & 0o100:
            own |= (own & 0o444) >> 2
        return Version(mode, blob, (*folders, own))

    def _read_message(self, commit: str) -> tuple[dict[str, str], dict[str, int]]:
        lines = self.git.run("cat-file", "commit", _checked(commit)).partition("\n\n")[2].splitlines()
        if len(lines) > 1:
            return json.loads(lines[0]), json.loads(lines[1])
        # Format 2 recorded only which files were private, and for the whole store.
        private = self.git.folder / "info" / "private"
        names = json.loads(private.read_bytes()) if private.exists() else []
        return json.loads(lines[0]), {"": 0o755} | dict.fromkeys(names, 0o600)

    def _commit(self, ref: Path, abandon: threading.Event | None, unsaved: Mapping[str, str]) -> str:
        git, began, notes = self.git, time.time(), self.git.folder / "info" / "permissions"
        if is_first := not (git.index.exists() and notes.exists()):
            git.reset()
        with ThreadPoolExecutor(1) as pool:
            comparing = pool.submit(git.run, "diff-files", "--name-only", "-z")
            listing = list_files(self.root, git.folder)
            asking = pool.submit(known_blobs, self.root, listing if is_first else Listing())
            indexed = set(git.run("ls-files", "-z").split("\0")[:-1])
            found = _Survey(self.root, listing, indexed - set(comparing.result().split("\0")))
        lenders, known = asking.result()
        borrowed = {
            name: known[name][0]
            for name, info in found.changed.items()
            if name in known and known[name][1] == info.st_size and _is_settled(info, began)
        }
        size = sum(info.st_size for info in found.changed.values())
        if size > MAX_WORKSPACE_BYTES:
            limit = f"{MAX_WORKSPACE_BYTES >> 30} GiB"
            raise SnapshotError(f"the workspace has over {limit} of files that git does not ignore")

        with git.adding(size + _BLOCK * min(len(found.changed) + 4, _MAX_LOOSE)):
            permissions = found.permissions({} if is_first else json.loads(notes.read_bytes()))
            write_private(notes, json.dumps(permissions))
            if borrowed:
                git.borrow(ref, lenders, borrowed.values())
                _write_index(git.index, borrowed, found.changed)
            self._set_entries(dict.fromkeys(indexed - found.kept, f"0 {_NO_OBJECT}"))
            self._read_files([name for name in found.changed if name not in borrowed], abandon)
            for name, text in unsaved.items():
                blob = git.output("hash-object", "-w", "--stdin", given=text.encode(errors="replace"))
                self._set_entries({name: f"100644 {blob.decode().strip()}"})
                permissions[name] = 0o600
            tree = git.run("write-tree", *["--missing-ok"] * bool(borrowed)).strip()
            message = f"{json.dumps(found.left_out)}\n{json.dumps(permissions)}\n"
            commit = git.run("commit-tree", tree, given=message).strip()
            write_private(ref, f"{commit}\n")
        return commit

    def _read_files(self, names: list[str], abandon: threading.Event | None) -> None:
        # Git writes "big" files into one pack, which for many files is far quicker than one object each.
        packed = ["-c", "core.bigFileThreshold=1"] if len(names) > _MAX_LOOSE else []
        for start in range(0, len(names), _BATCH):
            if abandon and abandon.is_set():
                raise StoppedError("the turn ended before the first copy was complete")
            batch = "\0".join([*names[start : start + _BATCH], ""])
            self.git.run(
                *packed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=batch
            )
            if len(names) > _BATCH // 5:
                self.git.freeze()

    def _set_entries(self, entries: dict[str, str]) -> None:
        if entries:
            given = "".join(f"{entry}\t{name}\0" for name, entry in entries.items())
            self.git.run("update-index", "--replace", "-z", "--index-info", given=given)


class _Survey:
    """Sorts the listed files by a look at those that the store's index does not vouch for."""

    def __init__(self, root: Path, listing: Listing, unchanged: set[str]) -> None:
        self._root = f"{root}{os.sep}"
        self._folders: dict[str, int] = {}  # their permissions
        self.changed: dict[str, os.stat_result] = {}
        self.left_out = {name: "" if name.endswith("/") else self._stamp(name) for name in listing.ignored}
        files, parents = listing.files, {name.rpartition("/")[0] for name in listing.files}
        if lost := {each for each in parents if not self._is_folder(each)}:
            files = {name for name in files if name.rpartition("/")[0] not in lost}
        for name in sorted(files - unchanged):
            if (info := self._look(name)) and not stat.S_ISDIR(info.st_mode):
                is_small = stat.S_ISREG(info.st_mode) and info.st_size <= MAX_FILE_BYTES
                is_readable = info.st_mode & 0o444 == 0o444 or os.access(self._root + name, os.R_OK)
                if stat.S_ISLNK(info.st_mode) or (is_small and is_readable):
                    self.changed[name] = info
                else:
                    self.left_out[name] = self._stamp(name)
        self.kept = files & unchanged | self.changed.keys()

    def permissions(self, earlier: dict[str, int]) -> dict[str, int]:
        """Returns those that are unusual. Under the empty name stand the usual ones of a folder."""
        files = {
            name: info.st_mode & 0o777 for name, info in self.changed.items() if stat.S_ISREG(info.st_mode)
        }
        commonest = Counter(bits & 0o666 for bits in files.values()).most_common(1) or [(0o644, 0)]
        usual = earlier.get("") or commonest[0][0] | (commonest[0][0] & 0o444) >> 2
        return (
            {name: bits for name, bits in earlier.items() if name in self.kept and name not in self.changed}
            | {
                name: bits
                for name, bits in files.items()
                if bits != (usual if bits & 0o100 else usual & 0o666)
            }
            | {f"{name}/": bits for name, bits in self._folders.items() if bits != usual}
            | {"": usual}
        )

    def _is_folder(self, name: str) -> bool:
        """Returns whether the name is a real folder. What lies behind a symlink is not copied."""
        if name and name not in self._folders:
            info = self._is_folder(name.rpartition("/")[0]) and self._look(name)
            if not (info and stat.S_ISDIR(info.st_mode)):
                return False
            self._folders[name] = stat.S_IMODE(info.st_mode)
        return True

    def _stamp(self, name: str) -> str:
        return f"{info.st_size} {info.st_mtime_ns}" if (info := self._look(name)) else ""

    def _look(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(self._root + name)
        except OSError:
            return None


def _is_settled(info: os.stat_result, now: float) -> bool:
    return stat.S_ISREG(info.st_mode) and info.st_mtime < now - _SETTLED


def _write_index(path: Path, blobs: dict[str, str], infos: dict[str, os.stat_result]) -> None:
    """Writes version 2 of gitformat-index(5). No git command takes a file's hash together with its times."""
    parts, head = [struct.pack(">4sII", b"DIRC", 2, len(blobs))], struct.Struct(">10I20sH").pack
    for encoded, name in sorted((os.fsencode(name), name) for name in blobs):
        info = infos[name]
        mode = 0o100755 if info.st_mode & 0o100 else 0o100644
        times = (*divmod(info.st_ctime_ns, 10**9), *divmod(info.st_mtime_ns, 10**9))
        numbers = (*times, info.st_dev, info.st_ino, mode, info.st_uid, info.st_gid, info.st_size)
        entry = head(
            *[each & 0xFFFFFFFF for each in numbers], bytes.fromhex(blobs[name]), min(len(encoded), 0xFFF)
        )
        parts += [entry, encoded, bytes(8 - (len(entry) + len(encoded)) % 8)]
    data = b"".join(parts)
    path.touch(mode=0o600)
    path.write_bytes(data + hashlib.sha1(data, usedforsecurity=False).digest())


def _checked(name: str) -> str:
    """Returns an object's name once checked, since it comes from a stored session and could be an option."""
    if not re.fullmatch("[0-9a-f]{40}", name):
        raise SnapshotError(f"{name!r} names no snapshot")
    return name
