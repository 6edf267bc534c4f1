"""The providers' keys that this process has seen. The store and the masking hide them, whatever their form.

The list only grows, so a key stays hidden after the settings have dropped it.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from baton_ls.home import config_path

HIDDEN_KEY = "[key hidden by Baton]"
KEY_VARIABLES = frozenset(
    f"{owner}_API_KEY" for owner in ("BATON", "OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER", "DEEPSEEK")
) | {"ANTHROPIC_AUTH_TOKEN"}
# Local servers are given placeholders, which are ordinary words in code and prose.
_PLACEHOLDER = re.compile(r".{0,7}|[a-z]{8,15}|lm-studio|not-needed|sk-no-key-required")
# Not parsed as TOML, so that a key in a comment or in a file with a typo is found too.
_IN_CONFIG = re.compile(r"""api[-_]?key([-_]?env)?["']?\s*=\s*["']+([^"'\n]+)""", re.IGNORECASE)

_known: tuple[str, ...] = ()


def learn_keys(given: Iterable[str] = ()) -> None:
    """Remembers these keys, and those in the environment and in config.toml. It blocks."""
    global _known
    found = [*given, *(os.environ.get(name, "") for name in KEY_VARIABLES)]
    with suppress(OSError):
        config = config_path().read_text(encoding="utf-8", errors="replace")
        found += [
            os.environ.get(value, "") if named else value for named, value in _IN_CONFIG.findall(config)
        ]
    keys = {key for key in map(str.strip, found) if not _PLACEHOLDER.fullmatch(key)}
    _known = tuple(sorted(keys.union(_known), key=len, reverse=True))


def known_keys() -> tuple[str, ...]:
    """Returns the keys that Baton knows, longest first, since one may be part of another."""
    return _known


def keyless_environment(keep: str = "") -> dict[str, str]:
    """Returns this process's environment without any variable that holds a key, except `keep`."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == keep or not (name in KEY_VARIABLES or value.strip() in _known)
    }


def hide_keys(text: str) -> str:
    for key in _known:
        text = text.replace(key, HIDDEN_KEY)
    return text
