"""What goes with a prompt: files as the user sees them in the editor, and images."""

import asyncio
import base64
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from baton_ls.agent.sensitive import holds_secrets
from baton_ls.errors import BatonError
from baton_ls.host.events import Notice
from baton_ls.host.host import LiveSession
from baton_ls.session.entries import Attachment, Queued, UserMessage

MAX_ATTACHMENT = 400_000  # characters: about half of a large window
MAX_IMAGES = 20
MAX_IMAGE_BYTES = 30_000_000
MAX_PIXELS = 80_000_000
# Providers refuse larger images, and a refused image would fail every later request of the session too.
_SENT_SIDE = 2000
_SENT_BYTES = 3_500_000
_MAX_MENTIONS = 50
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MENTION = re.compile(r'(?<![\w`@])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))', re.ASCII)
_LINES = re.compile(r"(.+):([1-9]\d{0,8})(?:-([1-9]\d{0,8}))?")


@dataclass(frozen=True, slots=True)
class Attached:
    path: str
    text: str | None = None  # already cut to the lines; without it the file is read
    first: int | None = None
    last: int | None = None


@dataclass(frozen=True, slots=True)
class Extras:
    files: Sequence[Attached] = ()
    images: Sequence[str] = ()  # in base64
    # Earlier prompts, whose attachments and images go along; with an index among those, that one alone.
    rewords: Sequence[int | tuple[int, int]] = ()


async def gather(live: LiveSession, text: str, extras: Extras) -> tuple[list[Attachment], list[str]]:
    """Returns the prompt's attachments and images, with the files that its text names as `@path`."""
    if len(extras.images) > MAX_IMAGES:
        raise BatonError(f"A prompt can have at most {MAX_IMAGES} images")
    attachments = [await _read(live, each) for each in extras.files]
    images = [await asyncio.to_thread(_pasted_image, each) for each in extras.images]
    for named in await asyncio.to_thread(_mentions, text, live.workspace) if "@" in text else ():
        try:
            await asyncio.to_thread(_require_open, live.workspace, named.path)
            is_image = named.path.lower().endswith(_IMAGE_SUFFIXES)
            if len(images) >= MAX_IMAGES if is_image else len(attachments) >= _MAX_MENTIONS:
                raise BatonError("The prompt has too many attachments")
            if is_image:
                images.append(await asyncio.to_thread(_image_file, live.workspace / named.path))
            else:
                _add(attachments, await _read(live, named))
        except (BatonError, OSError) as error:  # the text may be pasted, so the prompt goes all the same
            live.emit(Notice("warning", f"@{named.path} goes as a name only. {error}"))
    for wanted in extras.rewords:
        entry_id, index = wanted if isinstance(wanted, tuple) else (wanted, None)
        earlier = await asyncio.to_thread(live.session.store.entry, entry_id, rewound=True)
        if not isinstance(earlier, Queued | UserMessage):
            raise BatonError(f"e{entry_id} is no prompt of this session")
        _add(attachments, *(each for n, each in enumerate(earlier.attachments) if index in (None, n)))
        images += [e for n, e in enumerate(earlier.images, len(earlier.attachments)) if index in (None, n)]
    return attachments, list(dict.fromkeys(images))


def _add(attachments: list[Attachment], *more: Attachment) -> None:
    labels = {each.label for each in attachments}
    attachments += [each for each in more if each.label not in labels]


def _mentions(text: str, workspace: Path) -> list[Attached]:
    """Returns each `@path` of the text that names a file."""
    found = []
    for quoted, bare in list(dict.fromkeys(_MENTION.findall(text)))[: _MAX_MENTIONS * 2]:
        name = quoted or bare.rstrip(".,;:!?)]}'\"，。；：！？、")
        lines = _LINES.fullmatch(name)
        named = (
            Attached(lines[1], None, int(lines[2]), int(lines[3] or lines[2])) if lines else Attached(name)
        )
        if os.path.isfile(workspace / named.path):  # noqa: PTH113 (Path.is_file can raise)
            found.append(named)
    return found


def _require_open(workspace: Path, name: str) -> None:
    """Refuses a file that the agent may not read unasked, since pasted text can hold an `@path` too."""
    root, real = workspace.resolve(), (workspace / name).resolve()
    if not real.is_relative_to(root):
        raise BatonError("It is outside the workspace: to send it, attach it")
    if holds_secrets(real) or holds_secrets(root / name):
        raise BatonError("It may hold secrets: to send it, attach it")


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
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
        raise BatonError(f"Cannot attach {wanted.path}: {cause}") from error


def _pasted_image(encoded: str) -> str:
    try:
        return _image(base64.b64decode(encoded))
    except ValueError as error:
        raise BatonError("Cannot attach the image: it is not in base64") from error


def _image_file(path: Path) -> str:
    with path.open("rb") as file:
        return _image(file.read(MAX_IMAGE_BYTES + 1))


def _image(data: bytes) -> str:
    """Returns the image in base64, scaled down if it is larger than a provider takes."""
    from PIL import Image, ImageOps  # slow to import, and most prompts have no image

    if len(data) > MAX_IMAGE_BYTES:
        raise BatonError(f"Cannot attach the image: it is larger than {MAX_IMAGE_BYTES // 10**6} MB")
    try:
        image = Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise BatonError(f"Cannot attach the image: it has more than {MAX_PIXELS // 10**6} megapixels")
        image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BatonError("Cannot attach the image: it is damaged, or no PNG, JPEG, GIF or WebP") from error
    if max(image.size) > _SENT_SIDE or len(data) > _SENT_BYTES:
        scaled = ImageOps.exif_transpose(image).convert("RGBA")
        scaled.thumbnail((_SENT_SIDE, _SENT_SIDE))
        scaled.save(buffer := io.BytesIO(), "PNG")
        if buffer.tell() > _SENT_BYTES:  # a photograph
            scaled.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=85)
        data = buffer.getvalue()
    return base64.b64encode(data).decode()
