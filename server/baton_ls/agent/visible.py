"""Text that shows what it holds: nothing in it moves a cursor, reorders a line or hides."""

import re

_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls, but not tab and newline
    r"\u200b\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f"  # no width, direction, tags
    r"\ud800-\udfff]"
)


def visible(text: str) -> str:
    """Spell out hidden characters, as in \\x1b."""
    return _HIDDEN.sub(lambda hidden: ascii(hidden[0])[1:-1], text)
