"""Context windows for when a server does not state one: what it said earlier, and the genai-prices table.

Loading that table takes over 0.1 s and 10 MiB, so each answer is kept on disk until the package changes.
"""

import contextlib
import importlib.util
import json
import re
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import home, write_private
from baton_ls.providers.endpoint import Address
from baton_ls.providers.fields import Fields
from baton_ls.providers.quirks import family_of


def remembered_window(origin: str, stated: int) -> int:
    """Returns the window that the server states now, or else the one that it stated last. It blocks."""
    known = _read("stated-windows.json")
    if stated and known.count(origin) != stated:
        known.raw[origin] = stated
        _write("stated-windows.json", known.raw)
    return known.count(origin)


def listed_window(address: Address, name: str) -> int:
    """Returns the most input that the table gives this model on this host, or zero. It blocks."""
    url = address.shown if address.url.scheme == "https" and not address.is_local else ""
    family = family_of(name)
    if not (url or family):
        return 0
    version, key = _table_version(), f"{url} {name}"
    known = _read("windows.json")[version]
    if key not in known.raw:
        known.raw[key] = _look_up(url, name)
        _write("windows.json", {version: known.raw})
    window = known.count(key)
    return window - family.reserved if family and window > family.window else window


def _read(name: str) -> Fields:
    with contextlib.suppress(OSError):
        return Fields.parse((home() / name).read_bytes()) or Fields(None)
    return Fields(None)


def _write(name: str, windows: object) -> None:
    with contextlib.suppress(OSError, BatonError):
        write_private(home() / name, json.dumps(windows))


def _table_version() -> str:
    """Returns the time when the table was installed, since its version is slow to read."""
    spec = importlib.util.find_spec("genai_prices")
    assert spec and spec.origin
    return str(Path(spec.origin).stat().st_mtime_ns)


def _look_up(url: str, name: str) -> int:
    from genai_prices.data import providers

    places = [(each, name) for each in providers if re.match(each.api_pattern, url)]
    # A closed model has its maker's window behind any gateway. An open model's is its host's choice.
    if family := family_of(name):
        places += [(each, family.makers_name(name)) for each in providers if each.id == family.maker]
    models = (provider.find_model(called, all_providers=providers) for provider, called in places)
    return next((model.context_window for model in models if model and model.context_window), 0)
