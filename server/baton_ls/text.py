"""Shaping text that comes from users, models and tools."""

import re
import time

# Scripts that put no spaces between words, as the inside of a character class.
UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# The tags that Baton's prompts put around material.
_TAGS = (
    "conversation|previous-summary|additional-context|summary|handoff|pinned|rules|notice|attachment"
    "|user|assistant|tool-call|tool-result|baton-reminder|baton-briefing|system-reminder|hook_context"
)
_TAG = re.compile(rf"<(?=\s{{0,8}}/?\s{{0,8}}(?:{_TAGS})(?![\w-]))", re.IGNORECASE)
# One class of characters comes first, which makes the search twice as fast.
_ESCAPES = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069](?:(?<=\x1b)(?:"
    r"\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links, clipboard writes
    r"))?"
)
_CONTROLS = bytes([*range(9), *range(11, 32), 127, 0xC2])  # 0xC2 starts U+0080 to U+00BF in UTF-8
_WIDE = re.compile(rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])")


def escape_tags(text: str) -> str:
    """Keep material from opening or closing a tag of the prompt around it."""
    return _TAG.sub("&lt;", text)


def strip_escapes(text: str) -> str:
    """Drop terminal escapes, control characters (CR too) and bidirectional overrides."""
    data = text.encode(errors="replace")  # looking at its bytes first is much faster than the pattern
    is_plain = len(data.translate(None, _CONTROLS)) == len(data) and (
        text.isascii() or not _WIDE.search(data)
    )
    return text if is_plain else _ESCAPES.sub("", text)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace").decode()
    return text


def one_line(text: str, limit: int) -> str:
    line = " ".join(strip_escapes(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def more_ticks(text: str, least: int) -> str:
    """Returns a run of backticks that none in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`" * least + "+", text))])


def code_block(text: str, language: str = "") -> str:
    """Returns the text as a code block, in which no image, link or HTML is live."""
    fence, body = more_ticks(text, 3), text.strip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def thousands(count: int) -> str:
    """Returns a token count as a meter shows it: 950, 12.3k, 200k, 1M."""
    if count < 1000:
        return str(count)
    figure, unit = (count / 1000, "k") if count < 999_500 else (count / 1_000_000, "M")
    return f"{figure:.{1 if figure < 100 else 0}f}".removesuffix(".0") + unit


def when(moment: float) -> str:
    """Returns a time to come, in local time: "at 15:04", or with its date if that is not today."""
    then = time.localtime(moment)
    return time.strftime("at %H:%M" if then[:3] == time.localtime()[:3] else "on %a %d %b at %H:%M", then)
