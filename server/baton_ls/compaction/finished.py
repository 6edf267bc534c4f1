"""Replies for finished windows, kept on disk until the document is done, so that a retry reuses them."""

import contextlib
import hashlib
import shutil
from pathlib import Path

from baton_ls.brief.masking import mask
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.session.entries import Header
from baton_ls.session.stored import is_stored
from baton_ls.text import well_formed


class FinishedWindows:
    """Every method blocks. It is only a saving, so a disk that fails is no error."""

    def __init__(self, header: Header, origin: str) -> None:
        self._origin = origin
        if is_stored(header.id):
            self._folder = artifacts_folder(header.id) / "windows"
        else:
            self._folder = artifacts_folder(f"windows-{_digest(header.id)}")

    def reply_to(self, prompt: str) -> str:
        try:
            return self._path(prompt).read_text(encoding="utf-8")
        except (OSError, ValueError):
            return ""

    def keep(self, prompt: str, reply: str) -> None:
        with contextlib.suppress(BatonError):
            write_private(self._path(prompt), mask(well_formed(reply)))

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, prompt: str) -> Path:
        return self._folder / _digest(self._origin + prompt)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
