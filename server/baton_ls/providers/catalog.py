"""What a server says of the models that it offers, for set-up and `baton doctor`."""

import asyncio
import contextlib
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote

from baton_ls.providers.client import open_endpoint
from baton_ls.providers.endpoint import Endpoint, endpoint_of
from baton_ls.providers.errors import NetworkError, ProviderError
from baton_ls.providers.fields import Fields
from baton_ls.providers.quirks import ANTHROPIC
from baton_ls.settings import ModelSettings
from baton_ls.text import one_line

LIST_SECONDS = 15


@dataclass(frozen=True, slots=True)
class ServedModel:
    name: str
    retires: date | None = None
    retired: bool = False


async def served_models(settings: ModelSettings) -> list[ServedModel]:
    """Returns the models on the server that these settings lead to, newest first. Raises `ProviderError`."""
    endpoint = endpoint_of(settings)
    query = "limit=1000" if endpoint.vendor is ANTHROPIC else ""  # its default page holds 20
    page = await _fetch(endpoint, endpoint.models_path, query)
    entries = sorted(page.each("data"), key=lambda entry: -entry.count("created"))
    return [model for model in map(_served, entries) if model.name]


async def served_model(settings: ModelSettings) -> ServedModel | None:
    """Returns the server's entry for this model, if it gives one. Never fails."""
    with contextlib.suppress(ProviderError):
        endpoint = endpoint_of(settings)
        if endpoint.api == "anthropic":  # only this page resolves an alias or shows a retired model
            model = _served(await _fetch(endpoint, f"{endpoint.models_path}/{quote(settings.name, safe='')}"))
            return model if model.name else None
        return next((each for each in await served_models(settings) if each.name == settings.name), None)
    return None


async def _fetch(endpoint: Endpoint, path: str, query: str = "") -> Fields:
    async with contextlib.aclosing(await open_endpoint(endpoint)) as transport:
        try:
            async with asyncio.timeout(LIST_SECONDS):
                return await transport.fetch(path, query=query)
        except TimeoutError:
            raise NetworkError(f"{endpoint.address.host} listed no models in {LIST_SECONDS} s") from None


def _served(entry: Fields) -> ServedModel:
    try:
        retires = date.fromisoformat((entry.text("retires_at") or entry.text("shutdown_date"))[:10])
    except ValueError:
        retires = None
    name = one_line(entry.text("id"), 200).removeprefix("models/")  # Gemini adds this prefix
    return ServedModel(name, retires, entry.text("lifecycle") == "retired")
