"""From a file to its records, within limits, however the JSON is laid out."""

import json
import re
import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from io import SEEK_END, BufferedIOBase, BufferedReader, FileIO
from itertools import chain
from pathlib import Path
from typing import Any

from jiter import from_json

from baton_ls.errors import BatonError

Record = dict[str, Any]

MAX_FILE_SIZE = 2**30
MAX_VALUE_SIZE = 2**27  # one line, or a file that is a single JSON document
MAX_NESTING = 64
MALFORMED = (
    LookupError,
    TypeError,
    AttributeError,
    ValueError,
    RecursionError,
)  # from a record's wrong shape

# A large buffer means few reads. At each read this thread retakes Python's lock ahead of the event loop.
_BUFFER = 2**20
_ZSTD = b"\x28\xb5\x2f\xfd"
_DECODER = json.JSONDecoder(strict=False)
_VALUE = re.compile(r"\S")


def records_of(path: Path, skipped: Counter[str], buffer: int = _BUFFER) -> Generator[Record]:
    """A JSON line, document or array item is a record. A line of a text log is `{"line": text}`."""
    try:
        if path.stat().st_size > MAX_FILE_SIZE:
            raise _too_large(path)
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


def last_records(path: Path, size: int) -> Iterator[Record]:
    """Those that lie whole within the last `size` bytes of a file of JSON lines."""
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
    if b"\0" in first:
        raise BatonError(f"{path} is not UTF-8 text, so it is not a session log that Baton reads")
    if opening in "#>":
        yield from ({"line": _decoded(line).rstrip("\r\n")} for line in chain([first], lines))
        return
    try:
        yield _parsed(first)
    except (ValueError, RecursionError):
        second = _next_with_text(lines)
        if opening == "[" or (opening == "{" and not second.startswith(b'{"')):
            yield from _documents(path, _decoded(first + second + file.read(MAX_VALUE_SIZE)))
            return
        lines = chain([first, second], lines)
    for line in lines:
        try:
            yield _parsed(line)
        except (ValueError, RecursionError):
            if line.strip():
                skipped["malformed" if line.endswith(b"\n") else "half-written"] += 1


def _parsed(line: bytes) -> Any:
    """jiter is three times as fast as `json`, but refuses half an emoji, which JavaScript agents do write."""
    try:
        return from_json(line, cache_mode="keys")
    except ValueError:
        return _DECODER.decode(_decoded(line))


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _lines(path: Path, file: BufferedIOBase) -> Iterator[bytes]:
    size = 0
    while line := file.readline(MAX_VALUE_SIZE + 1):
        if (size := size + len(line)) > MAX_FILE_SIZE:  # once it is unpacked
            raise _too_large(path)
        if len(line) > MAX_VALUE_SIZE:
            raise BatonError(f"{path} has a line over {MAX_VALUE_SIZE >> 20} MiB, the most that Baton reads")
        yield line


def _too_large(path: Path) -> BatonError:
    return BatonError(f"{path} is larger than {MAX_FILE_SIZE >> 20} MiB, the most that Baton reads")


def _next_with_text(lines: Iterator[bytes]) -> bytes:
    return next((line for line in lines if line.removeprefix(BOM_UTF8).strip()), b"")


def _documents(path: Path, text: str) -> Iterator[Any]:
    """One value over many lines, or several, as a formatter leaves a file of JSON lines."""
    if len(text) > MAX_VALUE_SIZE:
        raise BatonError(
            f"{path} is one JSON value over {MAX_VALUE_SIZE >> 20} MiB, the most that Baton reads"
        )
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
