"""Text files as the user has them: in an editor's buffer, or else on disk."""

import asyncio
import contextlib
import operator
import os
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path

from baton_ls.agent.ports import Diff, Editor
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.home import home, make_private_folder, partial_beside
from baton_ls.waiting import uninterrupted

MAX_FILE_BYTES = 32 * 2**20
MAX_DIFF = 100_000  # characters
BOM = "\ufeff"
_CONTEXT = 3  # lines around a change
_MAX_COMPARED = 4000  # lines; matching more can take minutes, so they are shown as all replaced


@dataclass(frozen=True, slots=True)
class TextFile:
    path: Path  # real
    text: str | None  # exact, with line ends and BOM; None when there is no such file
    buffer: Path | None = None  # the name under which the editor has it open


class TextFiles:
    def __init__(self, workspace: Path, editor: Editor) -> None:
        """`workspace` is spelled as the editor spells it. It blocks."""
        self.root = workspace.resolve()
        self._workspace, self._editor = workspace, editor

    async def locate(self, name: str) -> Path:
        """Returns where a path really leads, through `..`, `~` and symlinks."""
        if visible(name) != name or "\n" in name:
            raise BatonError(f"A path cannot hold hidden characters: {name!a}")
        return await asyncio.to_thread(_real, self.root, name)

    async def load(self, path: Path, *, to_change: bool = False) -> TextFile:
        return await self.buffer(path) or TextFile(path, await asyncio.to_thread(_read, path, to_change))

    async def buffer(self, path: Path) -> TextFile | None:
        """Returns the file as the editor has it, if it is open there."""
        names = [path]
        if self._workspace != self.root and path.is_relative_to(self.root):
            names.insert(0, self._workspace / path.relative_to(self.root))
        for name in names:
            if (text := await self._editor.read(name)) is not None:
                return TextFile(path, text, name)
        return None

    async def is_unsaved(self, file: TextFile) -> bool:
        """Returns whether it came from a buffer that holds text which the disk does not."""
        saved = await asyncio.to_thread(_read, file.path, exactly=False) if file.buffer else file.text
        return not is_same_text(file.text or "", (saved or "").encode())

    async def save(self, file: TextFile, text: str) -> bool:
        """Replaces the text, unless the file has changed since it was loaded.

        Returns whether the disk has the new text, which it does not when the editor could not save.
        """
        now = await self.buffer(file.path)
        if (now and now.text != file.text) or await self.locate(str(file.path)) != file.path:
            raise _changed(file.path)
        if now and now.buffer:
            return await self._editor.write(now.buffer, now.text or "", text)
        await uninterrupted(asyncio.to_thread(_replace, file, text.encode()))
        return True


def plain(text: str) -> str:
    """Returns the text without a BOM, and with LF for CRLF."""
    return text.removeprefix(BOM).replace("\r\n", "\n")


def is_same_text(buffer: str, saved: bytes) -> bool:
    """Returns whether the two are equal but for a BOM, line ends and last newlines, which editors hide."""
    return plain(buffer).rstrip("\n") == plain(saved.decode(errors="replace")).rstrip("\n")


def for_showing(diff: Diff) -> Diff:
    """Returns the diff with hidden characters spelled out, and line ends too if it converts them."""
    texts = [diff.old, diff.new]
    converts = all("\n" in text for text in texts) and ("\r\n" in diff.old) != ("\r\n" in diff.new)
    old, new = (visible(text if converts else plain(text)) for text in texts)
    return Diff(diff.path, old, new)


def unified(diff: Diff) -> str:
    """Returns the change as a unified diff for a person to read. It blocks."""
    shown = for_showing(diff)
    old, new = (text.splitlines(keepends=True) for text in (shown.old, shown.new))
    # Comparing only the stretch that differs keeps a small edit of a large file quick.
    start = max(0, _shared(old, new) - _CONTEXT)
    spare = max(0, _shared(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT)
    old, new = old[start : len(old) - spare], new[start : len(new) - spare]
    hunks = [[("replace", 0, len(old), 0, len(new))]]
    if len(old) + len(new) <= _MAX_COMPARED:
        hunks = [list(hunk) for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)]
    lines = [f"--- {diff.path}", f"+++ {diff.path}"]
    for hunk in hunks:
        (_, left, _, right, _), (_, _, left_end, _, right_end) = hunk[0], hunk[-1]
        lines.append(
            f"@@ -{_range(start + left, left_end - left)} +{_range(start + right, right_end - right)} @@"
        )
        for how, old_from, old_to, new_from, new_to in hunk:
            lines += [(" " if how == "equal" else "-") + line for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if how != "equal"]
    text = "".join(line.removesuffix("\n") + "\n" for line in lines)
    return text if len(text) <= MAX_DIFF else text[: text.rfind("\n", 0, MAX_DIFF) + 1] + "…\n"


def _shared(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, old, new)))


def _range(start: int, count: int) -> str:
    return f"{start + bool(count)},{count}"


def _real(root: Path, name: str) -> Path:
    # Path.resolve and Path.expanduser raise on a symlink loop and on a name such as "~draft".
    real = Path(os.path.realpath(root / os.path.expanduser(name)))  # noqa: PTH111
    # At a loop, realpath leaves the rest of the path unresolved, so it could hide a link that leads out.
    if any(part.is_symlink() for part in (real, *real.parents)):
        raise BatonError(f"{name} runs through a loop of symlinks")
    return real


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


def _replace(file: TextFile, data: bytes) -> None:
    """Replaces the file's content whole or not at all, and keeps its mode and owner."""
    path = file.path
    before = path.stat() if path.exists() else None
    if before and not (before.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise BatonError(f"{path} is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial_beside(path) as partial:
        try:
            partial.touch(mode=0o600 if before else 0o666, exist_ok=False)
            with partial.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if before:
                if sys.platform != "win32":
                    with contextlib.suppress(PermissionError):
                        os.chown(partial, before.st_uid, before.st_gid)
                partial.chmod(stat.S_IMODE(before.st_mode))
            with _locked(path.parent):
                if _read(path, exactly=True) != file.text:
                    raise _changed(path)
                partial.replace(path)
        except OSError as error:
            raise BatonError(f"Cannot write {path}: {error.strerror}. It is unchanged") from error


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps another Baton from replacing a file between our last look at it and our own replacement."""
    if sys.platform == "win32":
        import filelock

        make_private_folder(home())
        with filelock.FileLock(home() / "edits.lock"):
            yield
    else:
        import fcntl

        # A lock on the folder needs no file of its own, and holds whatever BATON_HOME the other has.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # some network file systems have no such locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _changed(path: Path) -> BatonError:
    return BatonError(f"{path} changed in the meantime, so nothing was written: read it again")
