"""The providers' keys that this process has seen. The store and the masking hide them, whatever their form.

They belong to the process, as its environment does: a key stays hidden after the settings have dropped it.
"""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from baton_ls.home import config_path

if TYPE_CHECKING:
    from baton_ls.settings import Settings

HIDDEN_KEY = "[key hidden by Baton]"
KEY_VARIABLES = frozenset(
    f"{owner}_API_KEY" for owner in ("BATON", "OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER", "DEEPSEEK")
)
# Local servers are given stand-ins, which are ordinary words in code and prose.
_STAND_IN = re.compile(r".{0,7}|[a-z]{8,15}|lm-studio|not-needed|sk-no-key-required")
# Not parsed as TOML, so that a key in a comment or in a file with a typo is found too.
_IN_CONFIG = re.compile(r"""api[-_]?key([-_]?env)?["']?\s*=\s*["']+([^"'\n]+)""", re.IGNORECASE)

_known: tuple[str, ...] = ()


def learn_keys(settings: "Settings | None" = None) -> None:
    """From the environment, config.toml and these settings. It blocks."""
    global _known
    found = [os.environ.get(name, "") for name in KEY_VARIABLES]
    with suppress(OSError):
        config = config_path().read_text(encoding="utf-8", errors="replace")
        found += [
            os.environ.get(value, "") if named else value for named, value in _IN_CONFIG.findall(config)
        ]
    for model in [settings.model, settings.summary_model, *settings.models.values()] if settings else []:
        found += [model.api_key.get_secret_value() if model.api_key else "", os.getenv(model.api_key_env, "")]
    keys = {key for key in map(str.strip, found) if not _STAND_IN.fullmatch(key)}
    _known = tuple(sorted(keys.union(_known), key=len, reverse=True))


def known_keys() -> tuple[str, ...]:
    """Longest first, since one may be part of another."""
    return _known


def keyless_environment(keep: str = "") -> dict[str, str]:
    """This process's, without the keys under whatever name, but for the variable `keep`."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == keep or not (name in KEY_VARIABLES or value.strip() in _known)
    }


def hide_keys(text: str) -> str:
    for key in _known:
        text = text.replace(key, HIDDEN_KEY)
    return text
