"""Spelling out characters that would move a cursor, reorder a line or not show at all, and reading them back.

The spelling is ⟦U+001B⟧ and not \\x1b, because source code is full of the latter as ordinary text.
"""

import re

_HIDDEN = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls, but not tab and newline
    r"\u200b\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f"  # no width, direction, tags
    r"\ud800-\udfff]"
)
_CODE = r"U\+([0-9A-F]{4,5})⟧"
# Text that already looks like a spelling gets its bracket spelled out, so no two texts are shown alike.
_TO_SPELL = re.compile(rf"{_HIDDEN}|⟦(?={_CODE})")
_SPELLED = re.compile(f"⟦{_CODE}")


def visible(text: str) -> str:
    return _TO_SPELL.sub(lambda hidden: f"⟦U+{ord(hidden[0]):04X}⟧", text)


def restored(text: str) -> str:
    """Returns the text that `visible` was given."""
    return _SPELLED.sub(lambda spelled: chr(int(spelled[1], 16)), text)
