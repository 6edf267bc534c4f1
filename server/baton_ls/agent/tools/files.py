"""A file as the user has it: in an editor's buffer, or else on disk."""

import asyncio
import contextlib
import os
import re
import secrets
import stat
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from baton_ls.agent.output import MAX_SAVED_BYTES
from baton_ls.agent.tools.base import Bench
from baton_ls.errors import BatonError
from baton_ls.session.stored import Session
from baton_ls.waiting import uninterrupted

MAX_FILE_BYTES = MAX_SAVED_BYTES
BOM = "\ufeff"

_seen: WeakKeyDictionary[Session, dict[Path, int]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class File:
    path: Path  # real
    text: str | None  # exact, with line ends and BOM; None when there is no such file
    buffer: Path | None = None  # the name under which the editor has it open


async def load(bench: Bench, path: Path, *, to_change: bool = False) -> File:
    names = [path]
    if bench.workspace != bench.root and path.is_relative_to(bench.root):
        names.insert(0, bench.workspace / path.relative_to(bench.root))
    for name in names:
        if (text := await bench.editor.read(name)) is not None:
            return File(path, text, name)
    return File(path, await asyncio.to_thread(_read, path, to_change))


async def save(bench: Bench, file: File, text: str) -> bool:
    """Says whether the disk has the new text, which it does not when the editor could not save."""
    if file.buffer:
        return await bench.editor.write(file.buffer, file.text or "", text)
    await uninterrupted(asyncio.to_thread(_replace, file.path, text.encode()))
    return True


def remember(bench: Bench, path: Path, text: str) -> None:
    """Note the text that the model knows a file to have."""
    _seen.setdefault(bench.session, {})[path] = _stamp(text)


def changed_unseen(bench: Bench, file: File) -> bool:
    known = _seen.get(bench.session, {}).get(file.path)
    return known is not None and file.text is not None and known != _stamp(file.text)


def plain(text: str) -> str:
    """As the model sees it: no BOM, and LF for CRLF."""
    return text.removeprefix(BOM).replace("\r\n", "\n")


def after_lines(text: str, start: int, count: int) -> int:
    """The index that is `count` lines on from `start`, or else the end."""
    lines = re.compile(rf"(?:[^\n]*+\n){{{count}}}+").match(text, start)
    return lines.end() if lines else len(text)


def _stamp(text: str) -> int:
    # An editor's buffer may differ from the same file on disk in BOM, line ends and the last newline.
    return hash(plain(text).removesuffix("\n"))


def _read(path: Path, exactly: bool) -> str | None:
    if not path.exists():
        return None
    if path.is_dir():
        raise BatonError(f"{path} is a folder: list it with find")
    if not path.is_file():  # a pipe or a device might never end
        raise BatonError(f"{path} is not a regular file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BatonError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB: use grep or a command on it")
    data = path.read_bytes()
    if b"\0" in data:
        raise BatonError(f"{path} is binary, or not UTF-8: use a command on it")
    try:
        return data.decode(errors="strict" if exactly else "replace")
    except UnicodeDecodeError:
        raise BatonError(
            f"{path} is not UTF-8, and this would corrupt it: change it with a command"
        ) from None


def _replace(path: Path, data: bytes) -> None:
    """Whole or not at all, keeping the mode and the owner."""
    before = path.stat() if path.exists() else None
    if before and not (before.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise BatonError(f"{path} is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".baton-{secrets.token_hex(4)}")
    try:
        partial.touch(mode=0o600 if before else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if before:
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(partial, before.st_uid, before.st_gid)
            partial.chmod(stat.S_IMODE(before.st_mode))
        partial.replace(path)
    except OSError as error:
        raise BatonError(f"Cannot write {path}: {error.strerror}. It is unchanged") from error
    finally:
        partial.unlink(missing_ok=True)
