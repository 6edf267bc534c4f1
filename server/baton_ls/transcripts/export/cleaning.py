"""No secret and no terminal escape leaves in an export."""

from typing import Any

from baton_ls.brief.masking import MASK, mask
from baton_ls.text import strip_escapes

_LONGEST_NAMED_SECRET = 200


def clean(text: str) -> str:
    return mask(strip_escapes(text))


def clean_value(value: Any, name: str = "") -> Any:
    """A tool's arguments. Some values are a secret only by their name, as under "password"."""
    if isinstance(value, dict):
        return {clean(key): clean_value(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [clean_value(item) for item in value]
    if not isinstance(value, str):
        return value
    text = clean(value)
    if len(text) <= _LONGEST_NAMED_SECRET and MASK not in text and MASK in mask(f'"{name}": "{text}"'):
        return MASK
    return text
