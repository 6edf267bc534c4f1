"""Taking pieces of what people and agents wrote, so that they stay safe and well-formed Markdown."""

import functools
import re

from baton_ls.brief.masking import safe_text
from baton_ls.text import code_block, more_ticks

CUT = "[…]"
FIRST_PERSON = re.compile(r"\bI\b(?![/.])|\b(?:[Ww]e|[Mm]y|[Oo]ur|me|us|[Ll]et['’]s)\b")
_FENCE = re.compile(r"^ {0,8}(`{3,}|~{3,})(?:[^`\n]*)$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\betc\.)(?<!\bvs\.)\s+|(?<=[。！？])")
_WRAPPED = re.compile(r"(?<=[^\n]{59})([^\s.!?:]) ?\n(?=[a-z])")  # a line broken inside a sentence
_READ_FRAMING = re.compile(
    r"^ {0,8}\d+(?:→|\t|\| ?)|^</?file>\n?|\n*<system-reminder>(?s:.*)"
    r"|^(?:The file .*)?Here's the result of running.*\n|^(?:Review the changes and|Total output lines:).*",
    re.MULTILINE,
)
_BULLET = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])\s+")
_SPAN = re.compile(r"((?<![`\\])(?:``[^\n]{1,400}?``|`[^`\n]+`)(?!`))")
_LIVE_MARKUP = re.compile(
    r"(?P<escaped>\\.)"  # passed over, so that a backslash of the text's own cannot cancel ours
    r"|<(?=/?(?:script|iframe|img|style|object|embed|svg|link|meta|form|video|audio|a)\b|!--"
    r"|[\w-]{1,40}[\s/][^<>]{0,200}=|(?!https?:)[a-z][\w+.-]{1,31}:[^\s:<>])"
    r"|(?<=\])[(:](?=\s{0,8}<?(?!https?://)[\w+.-]{0,40}(?::[^\s\d:]|&|\\))"  # a link to a command
    r"|(?<=!)\[|`",
    re.IGNORECASE,
)


def clean(text: str) -> str:
    return safe_text(text).strip()


def bounded(text: str, limit: int) -> str:
    """Cheap when the text is short enough, so it suits every entry of a long log."""
    return text if len(text) <= limit else shorten(text, limit, tail=limit // 4)


def first_lines(text: str, limit: int) -> str:
    """Whole lines, so that no secret is cut in two before it is masked."""
    return text if len(text) <= limit else text[:limit].rpartition("\n")[0] or bounded(text, limit)


def shorten(text: str, limit: int, *, tail: int = 0, pointer: str = CUT) -> str:
    """About `limit` characters, `tail` of them from the end, cut between sentences or words."""
    text = clean(text)
    if len(text) <= limit + len(pointer) + limit // 10:
        return text
    head = _close_fence(_head(text, limit - tail))
    ending = text[-tail:] if tail else ""
    starts = re.search(r"^ |\n", ending[:-1]) or re.search(r"[.!?] ", ending) or re.search(r"\s", ending)
    ending = ending[starts.end() :].strip() if starts else ""
    if opened := _open_fence(text[: len(text) - len(ending)]):
        ending = ending and f"{opened}\n{ending}"
    return ("\n" if "\n" in head + ending else " ").join(filter(None, [head, pointer, ending]))


def quote(text: str, limit: int, *, tail: int = 0, pointer: str = CUT) -> str:
    """Words to follow a colon: in quotation marks, or as a block when they run over lines."""
    text = shorten(text, limit, tail=tail, pointer=pointer)
    if "\n" not in text:
        return f" “{_inert(text)}”"
    pieces = [piece if fenced else _inert(piece) for piece, fenced in blocks(_close_fence(text))]
    lines = re.sub(r"\n\s*\n", "\n\n", "".join(pieces)).split("\n")
    return "".join(f"\n> {line}".rstrip() for line in lines)


def inline(text: str, limit: int, *, tail: int = 0) -> str:
    """A quotation on one line."""
    flat = " ".join(_FENCE.sub("", clean(text)).split())
    return f"“{_inert(shorten(flat, limit, tail=tail))}”"


def impersonal(text: str, limit: int) -> str:
    """Another writer's note as it stands, or quoted when it speaks in the first person."""
    text = shorten(text, limit)
    if FIRST_PERSON.search(_SPAN.sub("", text)):
        return inline(text, limit * 2)
    return inert(text)


def inert(text: str) -> str:
    """With nothing that a preview would load or run. Applying it again changes nothing."""
    return "".join(piece if fenced else _inert(piece) for piece, fenced in blocks(text))


def code(text: str, limit: int = 300) -> str:
    text = shorten(" ".join(clean(text).split()), limit, pointer="…")
    ticks = more_ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def listed(names: list[str], count: int) -> str:
    more = f" and {len(names) - count} more" if len(names) > count else ""
    return ", ".join(map(code, names[:count])) + more


def fenced(text: str) -> str:
    return "\n" + code_block(text)


def without_line_numbers(read: str) -> str:
    """What a read tool showed, without its numbers and the tags around it."""
    return _READ_FRAMING.sub("", read)


@functools.lru_cache(maxsize=4)  # a request is split for its rules, and for those that it takes back
def sentences(text: str) -> list[str]:
    """Of the prose only: no code blocks, tables, headings or quoted lines."""
    found: list[str] = []
    for piece, is_code in blocks(text):
        for line in [] if is_code else map(str.strip, _WRAPPED.sub(r"\1 ", piece).split("\n")):
            if line and not line.startswith(("|", "#", ">", "---")):
                found += _split(_BULLET.sub("", line))
    return found


def _split(line: str) -> list[str]:
    found, start = [], 0
    # Blanked, a full stop inside code ends no sentence.
    for end in _SENTENCE_END.finditer(
        _SPAN.sub(lambda span: "x" * len(span[0]), line) if "`" in line else line
    ):
        found.append(line[start : end.start()])
        start = end.end()
    return list(filter(None, [*found, line[start:]]))


def _head(text: str, limit: int) -> str:
    head = text[: limit + 1]
    for ends in (("\n",), (". ", "? ", "! ", "。"), (" ", "，", "、")):
        if (at := max(map(head.rfind, ends))) > limit * 0.6:
            head = head[: at + 1]
            break
    else:  # one very long word, or a script that has no spaces
        head = head.rpartition(" ")[0] or head
    line = head.rpartition("\n")[2]
    if line.count("`") % 2 and not _FENCE.match(line):
        head = head[: head.rfind("`")]
    return head.rstrip()


def blocks(text: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is a fenced block."""
    pieces, start, opened = [], 0, ""
    for fence in _FENCE.finditer(text):
        if not opened:
            pieces.append((text[start : fence.start()], False))
            start, opened = fence.start(), fence[1]
        elif fence[0].strip() == fence[1] and fence[1].startswith(opened):
            pieces.append((text[start : fence.end()], True))
            start, opened = fence.end(), ""
    return [*pieces, (text[start:], bool(opened))]


def _open_fence(text: str) -> str:
    last, is_open = blocks(text)[-1]
    fence = _FENCE.match(last) if is_open else None
    return fence[0][: fence.end(1)] if fence else ""


def _close_fence(text: str) -> str:
    return f"{text}\n{opened}" if (opened := _open_fence(text)) else text


def _inert(prose: str) -> str:
    """Escape what would load or run in a preview, and a backtick that has no partner."""
    pieces = _SPAN.split(prose)
    pieces[::2] = [
        _LIVE_MARKUP.sub(lambda found: found["escaped"] or f"\\{found[0]}", piece) for piece in pieces[::2]
    ]
    return "".join(pieces)
