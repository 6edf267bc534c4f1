"""Finding secrets in text, and hiding them. Mask before shortening, so that half a secret never survives.

A secret is known by its own shape (`shapes`), by the name before it (`names`), by the file that it was read
from (`files`), or because the same value was found to be a secret somewhere else (`Masker`).
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

from baton_ls.brief.masking.names import named_secrets
from baton_ls.brief.masking.shapes import shaped_secrets
from baton_ls.brief.masking.values import is_distinctive
from baton_ls.brief.quoting import Span
from baton_ls.keys import known_keys
from baton_ls.text import strip_escapes, well_formed

MASK = "[secret]"

# Text is sampled four characters at a time, at every third position. That cannot miss a value of six or more.
_SAMPLE, _STRIDE = 4, 3
_LONGEST_LEARNED = 2000
_FEW = 100  # values; up to here, a search for each is faster than the samples
_IN_A_WORD = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!\s-[a-z])")
_IN_A_NAME = re.compile(r"(?<=[/\\_.-])")
_WORD_GOES_ON = re.compile(r"[A-Za-z0-9]")
_LINE_END = re.compile(r"""["'`]?[,;]?[ \t]*(?:[\r\n`"]|\\n|\Z)""")
_NAME_GOES_ON = re.compile(r"[/_.-]\w")


def safe_text(text: str) -> str:
    """Returns the text fit to write or show: without secrets, terminal escapes and lone surrogates."""
    return Masker().safe_text(text)


def mask(text: str) -> str:
    return Masker().mask(text)


def find_secrets(text: str) -> list[Span]:
    """Returns the start and end of each secret, in order and never overlapping."""
    return Masker().find(text)


class Masker:
    """Masks texts that belong together, such as those of one session.

    A password may be named in one message and stand bare in another, earlier or later. So give it every text
    first, and then mask. It also learns from each text that it masks.
    """

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._values: dict[str, int] = {}  # each with how much of its start is only its name
        self._places: dict[str, set[Span]] = {}  # by sample: its offset in a value, and that value's length
        self._plain: set[bytes] = set()  # digests of the texts that gave no secret away
        for text in texts:
            self.learn(text)

    @property
    def learned(self) -> int:
        """How many values it would know in another text."""
        return len(self._values)

    def copy(self) -> "Masker":
        """Returns one that knows the same values, and learns apart from this one."""
        other = Masker()
        for known, name in self._values.items():
            other.hide(known[name:], known[:name])
        return other

    def learn(self, text: str) -> None:
        self._recognise(strip_escapes(text))

    def hide(self, value: str, after: str = "") -> None:
        """Masks the value wherever it stands, or with `after` only where it follows that and ends a line."""
        known = after + value
        if known not in self._values and len(known) <= _LONGEST_LEARNED and is_distinctive(known):
            self._values[known] = len(after)
            for offset in range(_STRIDE):
                self._places.setdefault(known[offset : offset + _SAMPLE], set()).add((offset, len(known)))

    def safe_text(self, text: str) -> str:
        """Escapes are removed first, since one inside a secret would hide it."""
        return self.mask(strip_escapes(well_formed(text)))

    def mask(self, text: str) -> str:
        pieces, at = [], 0
        for start, end in self.find(text):
            pieces += [text[at:start], MASK]
            at = end
        return "".join([*pieces, text[at:]])

    def find(self, text: str) -> list[Span]:
        found = self._recognise(text)
        found += self._repeats(text)
        for key in filter(text.__contains__, known_keys()):
            found += (each.span() for each in re.finditer(re.escape(key), text))
        spans: list[Span] = []
        for start, end in sorted(found):
            if spans and start <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans

    def _recognise(self, text: str) -> list[Span]:
        """Returns the secrets that this text gives away by itself. Their values are remembered."""
        digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
        if digest in self._plain:  # most texts come twice: to be learned from, and to be masked
            return []
        spans = [*shaped_secrets(text), *named_secrets(text)]
        if not spans:
            self._plain.add(digest)
        for value in {text[start:end] for start, end in spans}:
            self.hide(value)
        return spans

    def _repeats(self, text: str) -> Iterator[Span]:
        """Yields where learned values stand. One pass serves them all, however many there are."""
        if len(self._values) < _FEW and not any(map(text.__contains__, self._values)):
            return
        for at in range(0, len(text), _STRIDE):
            for offset, length in self._places.get(text[at : at + _SAMPLE], ()):
                start, end = at - offset, at - offset + length
                name = self._values.get(text[start:end]) if start >= 0 and end <= len(text) else None
                if name is not None and (
                    _LINE_END.match(text, end) if name else _stands_alone(text, start, end)
                ):
                    yield start + name, end


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Returns whether the match is a word of its own, and not part of another word, a path or a name."""
    value = text[start:end]
    is_word = value.replace("-", "").replace("_", "").isalpha()
    if len(value) >= (20 if is_word else 10):
        return True
    if _IN_A_WORD.match(text, start) or _WORD_GOES_ON.match(text, end):
        return False
    return not (is_word and (_IN_A_NAME.match(text, start) or _NAME_GOES_ON.match(text, end)))
