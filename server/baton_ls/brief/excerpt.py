"""Taking pieces of what people and agents wrote, so that they stay safe and well-formed Markdown.

Sizes are in UTF-8 bytes, of which a token has about four in any script. Text is masked before it is cut,
since half a secret is no longer recognised.
"""

import re

from baton_ls.brief.masking import safe_text
from baton_ls.brief.quoting import fences
from baton_ls.text import code_block, more_ticks

CUT = "[…]"
_BREAKS = (("\n",), (". ", "? ", "! ", "。", "？", "！"), ("; ", ", ", "；", "，"), (" ",))
_DECORATION = re.compile(r"\*\*|^[ \t|:=*_-]{3,}$|^ {0,3}#{1,6} |^ {0,3}> ", re.MULTILINE)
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


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def bounded(text: str, limit: int) -> str:
    """Cuts the text to about `limit` characters.

    That is cheap for a shorter text, so it suits every entry.
    """
    if len(text) <= limit:
        return text
    margin = 10_000  # holds the rest of any secret that the cut would pass through
    ends = (
        text if len(text) < 2 * (limit + margin) else f"{text[: limit + margin]}\n{text[-limit - margin :]}"
    )
    return shorten(clean(ends), limit)


def shorten(text: str, size: int, tail: float = 0.35) -> str:
    """Returns clean text without its middle, cut between lines, sentences or words.

    `tail` is the ending's share.
    """
    whole = size_of(text)
    if whole <= size + size // 8 + len(CUT):
        return text
    length = len(text) * size // whole
    head = _head(text[: length - int(length * tail)])
    start = len(text) - len(_ending(text[len(text) - int(length * tail) :]))
    pieces = [head, CUT, text[start:]]
    for opening, closing in fences(text):
        fence = re.match(r"[`~]+", text[opening:])
        if fence and opening < len(head) < closing:
            pieces[0] = f"{head}\n{fence[0]}"
        if fence and opening < start < closing:
            pieces[2] = f"{fence[0]}\n{text[start:]}"
    return ("\n" if "\n" in pieces[0] + pieces[2] else " ").join(filter(None, pieces))


def without_bulk(text: str, size: int) -> str:
    """Returns the text without the middle of each code block that is longer than `size`."""
    return "".join(shorten(piece, size) if is_code else piece for piece, is_code in _pieces(text))


def flatten(text: str, code_size: int = 240) -> str:
    """Returns Markdown as one line without its decoration, which saves about a tenth of its tokens."""
    pieces = []
    for piece, is_code in _pieces(text):
        if not is_code:
            pieces.append(_DECORATION.sub("", piece))
        elif body := piece.partition("\n")[2].rstrip("`~ \n"):
            pieces.append(code(body, code_size))
    return " ".join(" ".join(pieces).split())


def quote(text: str) -> str:
    """Returns clean text to follow a colon: in quotation marks, or as a block when it runs over lines."""
    if "\n" not in text:
        return f" “{_inert(text)}”"
    lines = re.sub(r"\n\s*\n", "\n", inert(text)).split("\n")
    return "".join(f"\n> {line}".rstrip() for line in lines)


def inline(text: str, size: int) -> str:
    """Returns the text as a quotation on one line."""
    return f"“{_inert(shorten(flatten(clean(text)), size))}”"


def inert(text: str) -> str:
    """Returns the text with nothing that a preview would load or run. Applying it again changes nothing."""
    return "".join(piece if is_code else _inert(piece) for piece, is_code in _pieces(text))


def code(text: str, size: int = 300, tail: float = 0) -> str:
    """Returns a code span. A sign stands for each line break, so that two commands do not read as one."""
    lines = (" ".join(line.split()) for line in clean(text).replace(" \\\n", " ").split("\n"))
    text = shorten(" ⏎ ".join(filter(None, lines)), size, tail)
    ticks = more_ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def listed(names: list[str], count: int) -> str:
    more = f" and {len(names) - count} more" if len(names) > count else ""
    return ", ".join(map(code, names[:count])) + more


def fenced(text: str) -> str:
    return "\n" + code_block(text)


def _pieces(text: str) -> list[tuple[str, bool]]:
    """Returns the text in pieces, each with whether it is a code block."""
    pieces, at = [], 0
    for start, end in fences(text):
        pieces += [(text[at:start], False), (text[start:end], True)]
        at = end
    return [*pieces, (text[at:], False)]


def _head(text: str) -> str:
    ends = (max(text.rfind(each) for each in breaks) for breaks in _BREAKS)
    head = text[: next((at + 1 for at in ends if at > len(text) * 0.7), None)]
    line = head.rpartition("\n")[2]
    if line.count("`") % 2 and not line.lstrip().startswith("```"):  # it would end inside inline code
        head = head[: head.rfind("`")]
    return head.rstrip()


def _ending(text: str) -> str:
    starts = (min(text.find(each) % (len(text) + 1) for each in breaks) for breaks in _BREAKS)
    ending = text[next((at + 1 for at in starts if at < len(text) * 0.4), 0) :]
    line = ending.partition("\n")[0]
    if line.count("`") % 2 and not line.lstrip().startswith("```"):
        ending = ending[ending.find("`") + 1 :]
    return ending.lstrip()


def _inert(prose: str) -> str:
    """Escape what would load or run in a preview, and a backtick that has no partner."""
    pieces = _SPAN.split(prose)
    pieces[::2] = [
        _LIVE_MARKUP.sub(lambda found: found["escaped"] or f"\\{found[0]}", piece) for piece in pieces[::2]
    ]
    return "".join(pieces)
