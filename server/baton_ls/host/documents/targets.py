"""Writing to a file that the user has named, without losing what is in it. Everything here blocks."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from baton_ls.brief.mark import mark_of
from baton_ls.brief.parse import MAX_CHARACTERS
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, home, partial_beside, write_private

_SQLITE = b"SQLite format 3\0"
_RECORDS = 1000  # enough to tell a log's format


class OccupiedError(BatonError):
    """The file may hold the user's own work, so replacing it has to be forced."""


@dataclass(frozen=True, slots=True)
class Target:
    """Unless forced, it replaces only what Baton wrote and nobody has edited. It never replaces a log."""

    path: Path
    force: bool = False

    def check(self, session: str = "") -> None:
        """Refuse now what `write` would refuse. `session` is the one that is being read."""
        path = self.path
        if not path.parent.is_dir():
            raise BatonError(f"Cannot write {path}: there is no folder {path.parent}")
        if path.is_dir():
            raise BatonError(f"Cannot write {path}: it is a folder")
        if path.resolve().is_relative_to(artifacts_folder("").resolve()):
            raise BatonError(f"{path.parent} is deleted with its session: choose another folder")
        if not _has_content(path):
            return
        if session and is_same_file(path, Path(session)):
            raise BatonError(f"{path} is the session's own log: choose another file")
        if _is_as_written(path):
            return
        if _is_log(path):
            raise BatonError(f"{path} is a session log or a database, which Baton never replaces")
        if not self.force:
            why = "has been edited since Baton wrote it" if _receipt(path).exists() else "already exists"
            raise OccupiedError(f"{path} {why}: choose another file")

    def write(self, pieces: Iterable[str], session: str = "") -> None:
        """Writes the pieces. What the file holds is kept until the new text is whole."""
        try:
            self.check(session)
            if self.path.exists() and not _has_content(self.path):  # a shell may be holding it open
                with self.path.open("w", encoding="utf-8", newline="") as file:
                    file.writelines(pieces)
            else:
                _replace(self.path.resolve(), pieces)
            mark_replaceable(self.path)
        except OSError as error:
            raise BatonError(f"Cannot write {self.path}: {error.strerror}") from error


def mark_replaceable(path: Path) -> None:
    """Record that the file, as it is now, holds nothing that Baton does not have too."""
    with suppress(BatonError, OSError):  # without the record, replacing the file merely has to be forced
        if path.is_file():
            write_private(_receipt(path), _digest(path))


def exports_folder() -> Path:
    """Returns the folder for exports that the user has given no place. Baton never deletes from it."""
    return home() / "exports"


def is_same_file(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _has_content(path: Path) -> bool:
    """Returns whether writing would replace anything. A device, a pipe or a fresh mktemp file has nothing."""
    return path.is_file() and path.stat().st_size > 0


def _replace(path: Path, pieces: Iterable[str]) -> None:
    with partial_beside(path) as partial:
        with partial.open("x", encoding="utf-8", newline="") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.writelines(pieces)
        partial.replace(path)


def _is_as_written(path: Path) -> bool:
    """Returns whether the file is as Baton wrote it. A handoff is known by its saved copy, even if moved."""
    digest = _digest(path)
    with suppress(OSError):
        if _receipt(path).read_text(encoding="utf-8") == digest:
            return True
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        if mark := mark_of(file.read(MAX_CHARACTERS)):
            return _digest(artifacts_folder(mark.folder) / f"{mark.name}.md") == digest
    return False


def _is_log(path: Path) -> bool:
    from baton_ls.transcripts.builder import Builder  # a Baton session is handed off without the readers
    from baton_ls.transcripts.reading import read_records
    from baton_ls.transcripts.source import records_of

    with path.open("rb") as file:
        if file.read(len(_SQLITE)) == _SQLITE:
            return True
    with suppress(BatonError), closing(records_of(path, Counter())) as records:
        read_records(islice(records, _RECORDS), Builder(path))
        return True
    return False


def _receipt(path: Path) -> Path:
    return home() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def _digest(path: Path) -> str:
    """Returns a hash that ignores line ends and blank lines, since git and editors change them unasked."""
    digest = hashlib.sha256()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in filter(None, map(str.rstrip, file)):
            digest.update(f"{line}\n".encode())
    return digest.hexdigest()
