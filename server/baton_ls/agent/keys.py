"""Keeping the providers' keys away from commands, and out of what tools return."""

import os
import re

from baton_ls.home import config_path
from baton_ls.providers.connect import key_variables
from baton_ls.settings import Settings

HIDDEN_KEY = "[key hidden by Baton]"
_SHORTEST = 8  # local servers take stand-ins such as "ollama" and "EMPTY", which are ordinary words
_IN_CONFIG = re.compile(r"""api[-_]?key["']?\s*=\s*["']+([^"'\n]+)""", re.IGNORECASE)


class Keys:
    def __init__(self, settings: Settings) -> None:
        """It blocks."""
        self._variables = set(key_variables(settings))
        models = [settings.model, settings.summary_model, *settings.models.values()]
        keys = [model.api_key.get_secret_value() for model in models if model.api_key]
        keys += [os.environ.get(name, "") for name in self._variables]
        # The file may hold keys that a later layer of settings has replaced.
        if config_path().is_file():
            keys += _IN_CONFIG.findall(config_path().read_text(encoding="utf-8", errors="replace"))
        self._keys = sorted({key.strip() for key in keys if len(key) >= _SHORTEST} - {""}, key=len)[::-1]

    def environment(self) -> dict[str, str]:
        """This process's, without the keys under whatever name."""
        return {
            name: value
            for name, value in os.environ.items()
            if name not in self._variables and value.strip() not in self._keys
        }

    def hide(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, HIDDEN_KEY)
        return text
