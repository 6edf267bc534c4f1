"""Finding the code and quotations in Markdown text, so that they are not read as the writer's own words.

`fences` is how all of Baton finds code blocks in a text. Only the parser of whole documents uses markdown-it,
which gives lines and not offsets, and is too slow to import for a document that needs no parsing.
"""

import re
from collections.abc import Iterable, Iterator

Span = tuple[int, int]
BLANK = "\ufffc"  # It is neither a space nor a letter, so blanked text is not empty and holds no words.

_FENCE = re.compile(
    r"^[ \t>]{0,40}(?:(?:[-*+]|\d{1,9}[.)]) {1,4})?(`{3,}+(?=[^`\n]*+$)|~{3,}+)(.*)", re.MULTILINE
)
_TICKS = re.compile(r"`+")
_BLOCK_QUOTE = re.compile(r"^[ \t]*+(?:(?:[-*+]|\d{1,9}[.)]) +(?:\[[ xX]\] +)?)?(>.*)", re.MULTILINE)
_ATTRIBUTED = re.compile(
    r"\b(?:user|agent|assistant|pinned)(?:'s)?(?: [a-z]{1,12}){0,3}(?: \([^()\n]{1,30}\))?\**:", re.IGNORECASE
)
_QUOTE_MARK = re.compile(r"""["“”„«»「」]|(?<![^\s(:*_])['‘](?=\w)|(?<=\S)['’](?!\w)""")


def own_words(text: str) -> str:
    """Returns the text with code, block quotes, quotations and all that follows "The user said:" blanked."""
    text = blanked(text.replace("\xa0", " "), code_spans(text))
    text = blanked(text, (quote.span(1) for quote in _BLOCK_QUOTE.finditer(text)))
    text = blanked(text, _quotations(text))
    attributed = _ATTRIBUTED.search(text)
    return blanked(text, [(attributed.end(), len(text))]) if attributed else text


def code_spans(text: str) -> list[Span]:
    """Returns fenced blocks and inline code, with their delimiters, in order."""
    blocks = list(fences(text))
    ticks = list(_TICKS.finditer(blanked(text, blocks)))
    closer: dict[int, int] = {}
    latest: dict[str, int] = {}
    for index, run in enumerate(ticks):
        if run[0] in latest:
            closer[latest[run[0]]] = index
        latest[run[0]] = index
    inline, index = [], 0
    while index < len(ticks):
        if index in closer:
            inline.append((ticks[index].start(), ticks[closer[index]].end()))
        index = closer.get(index, index) + 1
    return sorted(blocks + inline)


def fences(text: str) -> Iterator[Span]:
    """Yields each fenced block with its fences. One that is not closed runs to the end of the text."""
    opening = None
    for line in _FENCE.finditer(text):
        if not opening:
            opening = line
        elif line[1].startswith(opening[1]) and not line[2].strip():
            yield opening.start(1), line.end(1)
            opening = None
    if opening:
        yield opening.start(1), len(text)


def blanked(text: str, spans: Iterable[Span]) -> str:
    """Overwrite each span, so that no position moves. The spans are in order and may overlap."""
    pieces, at = [], 0
    for start, end in spans:
        if end > at:
            pieces += [text[at:start], BLANK * (end - max(start, at))]
            at = end
    return "".join([*pieces, text[at:]])


def _quotations(text: str) -> Iterator[Span]:
    """Yields the outermost quotations.

    Quoted words may hold quotation marks of their own, not always in pairs.
    """
    start = depth = 0
    single = False
    for mark in _QUOTE_MARK.finditer(text):
        at, char = mark.start(), mark[0]
        before, after = text[at - 1 : at] or " ", text[at + 1 : at + 2] or " "
        leads = (before.isspace() or before in "([*_:=") and not after.isspace()
        opens = char in "„«「‘" or (char in "\"“'" and leads)
        if not depth:
            if opens or char == "“":
                start, depth, single = at, 1, char in "'‘"
        elif (char in "'‘’") == single:
            depth += 1 if opens else -1
            if not depth:
                yield start, at + 1
    if depth and not single:
        yield start, len(text)
