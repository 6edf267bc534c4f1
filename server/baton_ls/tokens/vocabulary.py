"""The vocabulary as a hash table on disk, which can be asked for a token without being loaded.

The file holds little-endian 32-bit words and then bytes: the number of tokens, a rank plus one (or 0) for
each slot, the offset of each token and of the end, and the tokens in the order of their ranks.
"""

import itertools
import mmap
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

_SLOTS = 1 << 19
_WORD = struct.Struct("<I")
_SPAN = struct.Struct("<II")
_OFFSETS = 4 + 4 * _SLOTS


class Vocabulary:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._table = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def rank(self, token: bytes) -> int | None:
        table, slot = self._table, zlib.crc32(token)
        while entry := _WORD.unpack_from(table, 4 + 4 * (slot % _SLOTS))[0]:
            start, end = _SPAN.unpack_from(table, _OFFSETS + 4 * (entry - 1))
            if table[start:end] == token:
                return int(entry) - 1
            slot += 1
        return None

    def ranks(self) -> dict[bytes, int]:
        (count,) = _WORD.unpack_from(self._table)
        offsets = struct.unpack_from(f"<{count + 1}I", self._table, _OFFSETS)
        return {self._table[start:end]: rank for rank, (start, end) in enumerate(itertools.pairwise(offsets))}


def table_of(tokens: Sequence[bytes]) -> bytes:
    """Returns the file for these tokens, which are given in the order of their ranks."""
    slots = [0] * _SLOTS
    for rank, token in enumerate(tokens):
        slot = zlib.crc32(token)
        while slots[slot % _SLOTS]:
            slot += 1
        slots[slot % _SLOTS] = rank + 1
    offsets = itertools.accumulate(map(len, tokens), initial=_OFFSETS + 4 * (len(tokens) + 1))
    words = [len(tokens), *slots, *offsets]
    return struct.pack(f"<{len(words)}I", *words) + b"".join(tokens)
