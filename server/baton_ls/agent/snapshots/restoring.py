"""Putting files back as snapshots have them: all of them or none.

Git's own checkout would widen a private file's mode, and remove a folder that stands in its way.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from baton_ls.agent.snapshots.listing import PARTIAL
from baton_ls.agent.snapshots.repository import SnapshotError
from baton_ls.agent.snapshots.store import LINK, Difference, Snapshots, Version
from baton_ls.errors import BatonError

_AT_ONCE = 16  # files that are held in memory


def require_writable(root: Path, names: list[str]) -> None:
    """Finds the commonest obstacle before anything is touched."""
    for name in names:
        folder = next(each for each in (root / name).parents if os.path.isdir(each))  # noqa: PTH112
        if not os.access(folder, os.W_OK | os.X_OK):
            raise SnapshotError(f"Cannot put back {name}: {folder} is not writable. Nothing was changed")


def restore(store: Snapshots, changes: Difference) -> None:
    """Takes each file from its first version to its second, or else rolls back and raises."""
    done: Difference = {}
    try:
        with store.git.locked():
            _write_all(store, changes, done)
    except BatonError as error:
        roll_back(store, done, error)


def roll_back(store: Snapshots, done: Difference, cause: BatonError) -> NoReturn:
    """Takes back what `restore` has done, and raises an error that says how the files now stand."""
    try:
        _write_all(store, {name: (new, old) for name, (old, new) in done.items()}, {})
    except BatonError as error:
        stuck = "Some files were changed, and undoing the rewind brings them back"
        raise SnapshotError(f"{cause}. {stuck}") from error
    raise SnapshotError(f"{cause}. Nothing was changed") from cause


def _write_all(store: Snapshots, changes: Difference, done: Difference) -> None:
    # Deletions come first, since a file may have to make way for a folder.
    names = sorted(changes, key=lambda name: changes[name][1] is not None)
    for start in range(0, len(names), _AT_ONCE):
        batch = names[start : start + _AT_ONCE]
        for name, data in zip(batch, store.contents(*(changes[name][1] for name in batch)), strict=True):
            path, (now, wanted) = store.root / name, changes[name]
            try:
                if Path(os.path.realpath(path.parent)) != path.parent:
                    raise SnapshotError(f"Cannot put back {name}: its folder is now a symlink")
                # Only bytes that the store holds are ever replaced.
                if _blob_of(path) != (now and now.blob):
                    raise SnapshotError(f"Cannot put back {name}: something else is now in its place")
                _write(path, wanted, data) if wanted else _delete(path, store.root)
            except OSError as error:
                raise SnapshotError(f"Cannot put back {name}: {error.strerror}") from error
            done[name] = changes[name]


def _blob_of(path: Path) -> str | None:
    if path.is_symlink():
        data = os.fsencode(os.readlink(path))  # noqa: PTH115 (a Path would tidy the target)
    elif path.is_file():
        data = path.read_bytes()
    else:
        with suppress(OSError):
            path.rmdir()
        return "" if path.exists() else None
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _write(path: Path, version: Version, data: bytes) -> None:
    *above, bits = version.permissions
    for folder, folder_bits in zip(reversed(path.parents[: len(above)]), above, strict=True):
        if not folder.is_dir():
            folder.mkdir(mode=0o700)
            with suppress(PermissionError):  # some file systems have no modes
                folder.chmod(folder_bits | 0o700)
    if path.is_file() and not path.is_symlink():  # whoever has been shut out of it since stays shut out
        present = path.stat().st_mode
        bits &= 0o700 | present | (present & 0o044) >> 2
    partial = path.with_name(PARTIAL)
    try:
        partial.unlink(missing_ok=True)
        if version.mode == LINK:
            partial.symlink_to(os.fsdecode(data))
        else:
            partial.touch(mode=0o600, exist_ok=False)
            partial.write_bytes(data)
            with suppress(PermissionError):
                partial.chmod(bits)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _delete(path: Path, root: Path) -> None:
    path.unlink()
    with suppress(OSError):  # at the first folder that is not empty
        for folder in path.relative_to(root).parents[:-1]:
            (root / folder).rmdir()
