"""Where Baton keeps its state, and how it writes there."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from baton_ls.errors import BatonError


def home() -> Path:
    if chosen := os.environ.get("BATON_HOME"):
        return Path(chosen).expanduser().absolute()
    return default_home()


def default_home() -> Path:
    import platformdirs  # slow to import, and not needed where BATON_HOME is set

    return platformdirs.user_data_path("baton", appauthor=False)


def config_path() -> Path:
    return home() / "config.toml"


def sessions_folder() -> Path:
    return home() / "sessions"


def artifacts_folder(session_id: str) -> Path:
    """Documents and long tool output that belong to one session."""
    return home() / "artifacts" / session_id


def unlisted_marker(session_id: str) -> Path:
    """This file marks a copy of a log that is kept only for the sessions that continue from it."""
    return artifacts_folder(session_id) / "unlisted"


def make_private_folder(folder: Path) -> None:
    # mkdir(parents=True) would give the folders in between the default mode.
    if not folder.parent.is_dir():
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, text: str | Iterable[str]) -> None:
    """Write a file whole or not at all, readable by the user alone."""
    try:
        make_private_folder(path.parent)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
        try:
            with os.fdopen(handle, "w", encoding="utf-8", newline="") as file:
                file.writelines([text] if isinstance(text, str) else text)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise BatonError(f"Cannot write {path}: {error.strerror}") from error


@contextmanager
def partial_beside(path: Path) -> Iterator[Path]:
    """Yields a name to write under before replacing the file.

    What still has that name at the end is removed.
    """
    partial = path.with_name(f".baton-{os.urandom(4).hex()}")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)
