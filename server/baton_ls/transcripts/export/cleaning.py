"""No secret and no terminal escape leaves in an export."""

import functools
from typing import Any

from baton_ls.brief.masking import MASK, Masker, mask

_LONGEST_NAMED_SECRET = 200


def clean_value(masker: Masker, value: Any, name: str = "") -> Any:
    """Returns a tool's arguments masked. Some values are a secret only by their name, as under "password"."""
    if isinstance(value, dict):
        return {masker.safe_text(key): clean_value(masker, item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [clean_value(masker, item) for item in value]
    if not isinstance(value, str):
        return value
    text = masker.safe_text(value)
    if len(text) <= _LONGEST_NAMED_SECRET and MASK not in text and _is_named_secret(name, text):
        return MASK
    return text


@functools.lru_cache(maxsize=4096)
def _is_named_secret(name: str, text: str) -> bool:
    return MASK in mask(f'"{name}": "{text}"')
