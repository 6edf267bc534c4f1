"""Token counts from a vocabulary shipped in the package, so that counting needs no network."""

import binascii
import functools
import gzip
import io
import threading
from importlib import resources
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tiktoken

# How o200k_base splits text before it merges bytes.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CLITIC = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# tiktoken panics on a very long run of one character, and slows down well before that.
_SLICE = 20_000
_loading = threading.Lock()


def count_tokens(text: str) -> int:
    """The first call loads the vocabulary (a quarter of a second), so keep it off the event loop."""
    with _loading:
        encode = _encoding().encode_ordinary
    return sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))


@functools.cache
def _encoding() -> "tiktoken.Encoding":
    import tiktoken

    packed = resources.files(__name__).joinpath("o200k_base.tiktoken.gz").read_bytes()
    ranks = {
        binascii.a2b_base64(line.partition(b" ")[0]): rank
        for rank, line in enumerate(io.BytesIO(gzip.decompress(packed)))
    }
    encoding = tiktoken.Encoding("o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # tiktoken counts with a copy of its own, and would keep these 30 MB too
    return encoding
