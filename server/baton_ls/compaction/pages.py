"""Lines of text as page images that a model can read."""

import base64
import functools
import io
import re
import textwrap
from importlib import resources

from PIL import Image, ImageDraw, ImageFont

# The largest page that neither OpenAI nor Anthropic scales down.
_WIDTH, _HEIGHT = 1536, 768
_SIZE, _LINE, _EDGE = 14, 17, 8  # pixels; any smaller or closer, and OCR misreads one word of code in twenty
ROWS = (_HEIGHT - 2 * _EDGE) // _LINE


def lines(text: str) -> list[str]:
    """Wraps text into rows, with ¶ for a line end. A character that the font lacks is spelled out."""
    flowed = re.sub(r"[^\S\n]+", " ", re.sub(r"\s*\n\s*", " ¶ ", text))
    if not flowed.isascii():
        flowed = "".join(each if _has_glyph(each) else f"\\u{ord(each):04x}" for each in flowed)
    columns = int((_WIDTH - 2 * _EDGE) / _font().getlength("m"))
    return textwrap.wrap(flowed, columns, break_on_hyphens=False)


def can_draw(text: str) -> bool:
    return sum(not _has_glyph(each) for each in text if each.isalpha()) * 50 <= len(text)


def draw(rows: list[str]) -> list[str]:
    """Returns the rows as pages, each a PNG image in base64."""
    pages = []
    for start in range(0, len(rows), ROWS):
        page = Image.new("L", (_WIDTH, _HEIGHT), "white")
        pen = ImageDraw.Draw(page)
        for index, row in enumerate(rows[start : start + ROWS]):
            pen.text((_EDGE, _EDGE + index * _LINE), row, font=_font(), fill="black")
        stored = io.BytesIO()
        page.save(stored, "PNG")
        pages.append(base64.b64encode(stored.getvalue()).decode())
    return pages


@functools.cache
def _font() -> ImageFont.FreeTypeFont:
    data = resources.files(__package__).joinpath("JetBrainsMono-Regular.ttf").read_bytes()
    # The basic layout draws no ligatures, which would turn != into another sign.
    return ImageFont.truetype(io.BytesIO(data), _SIZE, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def _has_glyph(character: str) -> bool:
    return character.isascii() or bytes(_font().getmask(character)) != bytes(_font().getmask("\uffff"))
