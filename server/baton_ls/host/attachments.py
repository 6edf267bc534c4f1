"""What goes with a prompt: files as the user sees them in the editor."""

import asyncio
import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.host.host import LiveSession
from baton_ls.session.entries import Attachment

MAX_ATTACHMENT = 400_000  # characters: about half of a large window


@dataclass(frozen=True, slots=True)
class Attached:
    path: str
    text: str | None = None  # already cut to the lines; without it the file is read
    first: int | None = None
    last: int | None = None


async def read_attachments(live: LiveSession, attached: Sequence[Attached]) -> list[Attachment]:
    return [await _read(live, each) for each in attached]


async def _read(live: LiveSession, wanted: Attached) -> Attachment:
    path, text, first, last = live.workspace / wanted.path, wanted.text, wanted.first, wanted.last
    if text is None:
        # An open buffer comes first, since it may hold changes that are not saved.
        text = await asyncio.to_thread(_lines, path, await live.host.front.editor.read(path), wanted)
    if len(text) > MAX_ATTACHMENT:
        raise BatonError(
            f"{wanted.path} has more than {MAX_ATTACHMENT:,} characters: attach a selection of it"
        )
    shown = path.relative_to(live.workspace) if path.is_relative_to(live.workspace) else path
    lines = f":{first}" + (f"-{last}" if last and last != first else "") if first else ""
    return Attachment(f"{shown}{lines}", text)


def _lines(path: Path, buffer: str | None, wanted: Attached) -> str:
    try:
        if buffer is None and path.exists() and not path.is_file():  # a pipe or a device would never end
            raise BatonError(f"Cannot attach {wanted.path}: it is no ordinary file")
        with path.open(encoding="utf-8-sig") if buffer is None else io.StringIO(buffer, None) as file:
            if wanted.first:
                return "".join(islice(file, wanted.first - 1, wanted.last))
            return file.read(MAX_ATTACHMENT + 1)
    except (OSError, ValueError) as error:
        raise BatonError(f"Cannot attach {wanted.path} as UTF-8 text: {error}") from error
