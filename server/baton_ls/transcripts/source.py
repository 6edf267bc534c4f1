"""From a file to its records, within limits, however the JSON is laid out."""

import json
import re
import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from io import SEEK_END, BufferedIOBase, BufferedReader, FileIO
from itertools import chain
from pathlib import Path
from typing import Any

from jiter import from_json

from baton_ls.errors import BatonError

Record = dict[str, Any]

MAX_FILE_SIZE = 2**34
MAX_TEXT_SIZE = 2**30  # of a file without its images
MAX_VALUE_SIZE = 2**27  # one line, or a file that is a single JSON document
MAX_NESTING = 64
# What reading a record of the wrong shape raises.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)

# A large buffer means few reads. At each read this thread retakes Python's lock ahead of the event loop.
_BUFFER = 2**20
_ZSTD = b"\x28\xb5\x2f\xfd"
_DECODER = json.JSONDecoder(strict=False)
_VALUE = re.compile(r"[^\s\0]")  # a crash can leave zeros where a write was lost
_LONG_LINE = 2**15
# The start of a string that holds an image or another file, also in JSON that a tool returned as text.
_BLOB = re.compile(rb'"(?:data:[\w/+.-]{1,80};base64,|(?:data|base64)\\?": ?\\?")(?=[A-Za-z0-9+/]{512})')
_MENDING_TRIES = 50  # for one damaged stretch, since each costs time by its length


def records_of(path: Path, skipped: Counter[str], buffer: int = _BUFFER) -> Generator[Record]:
    """Yields each JSON line, document or array item. A line of a text log becomes `{"line": text}`."""
    try:
        with _opened(path, buffer) as file:
            for value in _values(path, file, skipped):
                for item in value if isinstance(value, list) else [value]:
                    if isinstance(item, dict):
                        yield item
                    else:
                        skipped["malformed"] += 1
    except FileNotFoundError:
        raise BatonError(f"There is no file {path}: `baton sessions` lists this project's sessions") from None
    except OSError as error:
        raise BatonError(f"Cannot read {path}: {error.strerror}") from error


def require_readable_size(path: Path) -> None:
    """Refuses a log that is too large. A listing reads only a file's ends, so it skips this check."""
    with suppress(OSError):
        if path.stat().st_size > MAX_FILE_SIZE:
            raise _too_large(path, f"is larger than {MAX_FILE_SIZE >> 30} GiB")


def last_records(path: Path, size: int) -> Iterator[Record]:
    """Yields the records that lie whole within the last `size` bytes of a file of JSON lines."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, SEEK_END) - size))
        lines = file.read(size).split(b"\n")[1:]
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(record := _parsed(line), dict):
                yield record


@contextmanager
def _opened(path: Path, buffer: int) -> Iterator[BufferedIOBase]:
    with BufferedReader(FileIO(path), buffer) as file:
        if not file.peek(4).startswith(_ZSTD):
            yield file
            return
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        try:
            with zstd.ZstdFile(file) as unpacked:
                yield unpacked
        except (zstd.ZstdError, EOFError) as error:
            raise BatonError(f"{path} is compressed and damaged: {error}") from error


def _values(path: Path, file: BufferedIOBase, skipped: Counter[str]) -> Iterator[Any]:
    lines = _lines(path, file)
    first = _next_with_text(lines)
    if not (opening := _decoded(first).lstrip()[:1]):
        raise BatonError(f"{path} is empty: name a session log that has messages")
    if b"\0" in first.lstrip(b"\0"):
        raise BatonError(f"{path} is not UTF-8 text, so it is not a session log that Baton reads")
    if opening in "#>":
        yield from ({"line": _decoded(line).rstrip("\r\n")} for line in chain([first], lines))
        return
    try:
        yield _parsed(first)
    except (ValueError, RecursionError):
        second = _next_with_text(lines)
        if opening == "[" or (opening == "{" and not second.startswith(b'{"')):
            yield from _documents(path, _decoded(first + second + _rest(path, file)))
            return
        lines = chain([first, second], lines)
    damaged = bytearray()  # the lines since the last one that was a record
    for line in lines:
        try:
            value = _parsed(line)
        except (ValueError, RecursionError):
            value = None
        if value and len(damaged) > 0 and not isinstance(value, dict):
            value = None  # it may be a line of some text that was not escaped
        if damaged and (value or line.startswith(b'{"') or len(damaged) > MAX_VALUE_SIZE):
            yield from _mended(_decoded(damaged), skipped)
            damaged.clear()
        if value:
            yield value
        elif damaged or line.strip():
            damaged += line
    yield from _mended(_decoded(damaged), skipped)


def _mended(text: str, skipped: Counter[str]) -> Iterator[Any]:
    """Yields the whole records among lines that broke in the wrong places.

    Agents leave out the break between two records, break a line inside a string, and write a record straight
    after the torn start of another. An object inside that torn start is no record, and does not end its line.
    """
    at, tries, is_torn = 0, 0, False
    while (found := _VALUE.search(text, at)) and tries < _MENDING_TRIES:
        line_end = text.find("\n", start := found.start()) + 1 or len(text)
        try:
            value, at = _DECODER.raw_decode(text, start)
            if text.startswith(("\n", "\r\n"), at) or (not is_torn and text[at : at + 1] in "{\0\r"):
                is_torn = False
                yield value
                continue
        except (ValueError, RecursionError):
            at = start + 1
        tries += 1
        if not is_torn:
            skipped["malformed" if text[line_end - 1] == "\n" else "half-written"] += 1
        at = text.find('{"', at, line_end) if found[0] == "{" else -1
        if not (is_torn := at >= 0):
            at = line_end


def _parsed(line: bytes) -> Any:
    """Parses a line with jiter, which is three times as fast as `json` but refuses half an emoji."""
    try:
        return from_json(line, cache_mode="keys")
    except ValueError:
        return _DECODER.decode(_decoded(line))


def _decoded(data: bytes | bytearray) -> str:
    return data.decode("utf-8-sig", "replace")


def _lines(path: Path, file: BufferedIOBase) -> Iterator[bytes]:
    """Yields the file's lines without their images, so that time and memory follow the text."""
    size = 0
    while line := file.readline(_BUFFER):
        if len(line) > _LONG_LINE:
            line = _without_blobs(path, line, file.readline)
        if (size := size + len(line)) > MAX_TEXT_SIZE:
            raise _too_large(path, f"holds over {MAX_TEXT_SIZE >> 20} MiB of text")
        yield line


def _rest(path: Path, file: BufferedIOBase) -> bytes:
    return _without_blobs(path, file.read(_BUFFER), file.read, to_line_end=False)


def _without_blobs(
    path: Path, piece: bytes, read: Callable[[int], bytes], *, to_line_end: bool = True
) -> bytes:
    """Returns one JSON value that begins with this piece.

    Each string of base64 in it becomes a placeholder.
    """
    kept, is_in_blob, size = bytearray(), False, 0
    while piece:
        at = 0
        while (at := _end_of_blob(piece, at) if is_in_blob else at) < len(piece):
            blob = _BLOB.search(piece, at)
            kept += piece[at : blob.end()] + b"[left out]" if blob else piece[at:]
            is_in_blob, at = blob is not None, blob.end() if blob else len(piece)
        if len(kept) > MAX_VALUE_SIZE or (size := size + len(piece)) > MAX_FILE_SIZE:
            raise _too_large(path, f"has a line or a JSON value over {MAX_VALUE_SIZE >> 20} MiB")
        piece = b"" if to_line_end and piece.endswith(b"\n") else read(_BUFFER)
    return bytes(kept)


def _end_of_blob(piece: bytes, at: int) -> int:
    """Returns where a base64 string or its torn line ends.

    Searching for single bytes is faster than a pattern.
    """
    end = len(piece)
    for sign in b'"\\\n':
        end = found if (found := piece.find(sign, at, end)) >= 0 else end
    return end


def _too_large(path: Path, how: str) -> BatonError:
    return BatonError(f"{path} {how}, the most that Baton reads")


def _next_with_text(lines: Iterator[bytes]) -> bytes:
    return next((line for line in lines if line.removeprefix(BOM_UTF8).strip()), b"")


def _documents(path: Path, text: str) -> Iterator[Any]:
    """Yields the JSON values of a file in which each runs over many lines, as a formatter leaves them."""
    end = 0
    try:
        while start := _VALUE.search(text, end):
            value, end = _DECODER.raw_decode(text, start.start())
            yield value
    except RecursionError:
        raise BatonError(f"{path} is nested too deeply to be a session log") from None
    except ValueError as error:
        raise BatonError(
            f"{path} is not valid JSON ({error}). If an agent is still writing it, try again"
        ) from error
