"""A model's window and output limit: from the settings, the server, a table or a guess, in that order."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

from baton_ls.providers.base import Limits
from baton_ls.providers.endpoint import Endpoint
from baton_ls.providers.errors import ProviderError
from baton_ls.providers.fields import Fields
from baton_ls.providers.quirks import ANTHROPIC, family_of
from baton_ls.providers.wire import encoded
from baton_ls.settings import ModelSettings

if TYPE_CHECKING:
    from baton_ls.providers.transport import Transport

GUESSED_WINDOW, GUESSED_OUTPUT = 32_768, 8_192
LARGEST_OUTPUT = 64_000  # unless the settings ask for more
OLLAMA_SMALLEST_DEFAULT = 4_096
ASK_SECONDS, LOAD_SECONDS = 5, 300


@dataclass(frozen=True, slots=True)
class ServerLimits:
    """What a server has said of a model. Zero is unknown."""

    window: int = 0
    max_output: int = 0
    slots: int = 0
    truncates: bool = False  # it drops the oldest messages instead of refusing
    settled: bool = False  # asking again would tell no more


def limits_of(
    settings: ModelSettings, stated: ServerLimits, learnt: ServerLimits, listed: int = 0, taken: int = 0
) -> Limits:
    """Returns the best figures from all sources.

    `learnt` holds figures from refusals, which override even the settings. `listed` is the table's window.
    `taken` is the longest exchange that the server has accepted, so the window is no smaller.
    """
    family = family_of(settings.name)
    table_window, table_output = (listed or family.window, family.max_output) if family else (listed, 0)
    sources: list[tuple[int | None, Literal["settings", "server", "table", "guess"]]] = [
        (settings.context_window, "settings"),
        (learnt.window or stated.window, "server"),
        (table_window, "table"),
        (max(GUESSED_WINDOW, taken), "guess"),
    ]
    window, source = next((figure, source) for figure, source in sources if figure)
    ceiling = learnt.window or (stated.window if stated.truncates else 0)
    if 0 < ceiling < window:
        window, source = ceiling, "server"
    output = settings.max_output_tokens or min(
        stated.max_output or table_output or GUESSED_OUTPUT, LARGEST_OUTPUT
    )
    # Some models list their whole window as their output limit, which would leave no room for a prompt.
    return Limits(window, min(output, learnt.max_output or output, window // 2), source, stated.slots or None)


async def ask_server(
    transport: "Transport", endpoint: Endpoint, name: str, earlier: ServerLimits
) -> ServerLimits:
    """Returns what the server states, and never fails. An unknown one is asked as three kinds at once."""
    if endpoint.vendor is ANTHROPIC:
        page = await _page(transport, f"{endpoint.models_path}/{quote(name, safe='')}")
        return _entry(page) if page is not None else ServerLimits()
    if endpoint.vendor and endpoint.vendor.states_limits:
        page = await _page(transport, endpoint.models_path)
        return _listed(page, name) if page is not None else ServerLimits()
    if endpoint.vendor:
        return ServerLimits(settled=True)
    root = endpoint.path.removesuffix("/v1")
    if earlier.truncates:
        return await _ask_ollama(transport, root, name, earlier.window)
    paths = [endpoint.models_path, f"{root}/props", f"{root}/api/ps"]
    models, props, running = await asyncio.gather(*(_page(transport, path) for path in paths))
    if props and (window := props["default_generation_settings"].count("n_ctx")):
        return ServerLimits(window, slots=props.count("total_slots"), settled=True)
    # Ollama's cloud models are never loaded, and refuse what is too long.
    if running and "models" in running.raw and not name.endswith("cloud"):
        return await _ask_ollama(transport, root, name, earlier=0)
    return ServerLimits() if models is None or running is None else _listed(models, name)


async def _ask_ollama(transport: "Transport", root: str, name: str, earlier: int) -> ServerLimits:
    """Returns Ollama's window. Ask before each request: a restart changes it, and Ollama refuses nothing."""
    window = earlier
    if not earlier or await _loaded_window(transport, root, name) != earlier:
        # Only a loaded model has a window, and another client may have loaded it with its own.
        # An empty prompt loads it just as a chat request would.
        await _page(
            transport, f"{root}/api/generate", encoded({"model": name, "stream": False}), LOAD_SECONDS
        )
        window = await _loaded_window(transport, root, name) or earlier or OLLAMA_SMALLEST_DEFAULT
    return ServerLimits(window, slots=1, truncates=True)


async def _loaded_window(transport: "Transport", root: str, name: str) -> int:
    running = await _page(transport, f"{root}/api/ps") or Fields(None)
    for model in running.each("models"):
        if (model.text("name") or model.text("model")).lower() in (name.lower(), f"{name.lower()}:latest"):
            return model.count("context_length")
    return 0


def _listed(models: Fields, name: str) -> ServerLimits:
    entries = {each.text("id"): each for each in models.each("data")}
    # On OpenRouter a suffix such as ":nitro" chooses a route, not another model.
    return _entry(entries.get(name) or entries.get(name.rpartition(":")[0]) or Fields(None))


def _entry(model: Fields) -> ServerLimits:
    windows = [
        model.count(name)
        for name in ("max_model_len", "max_input_tokens", "context_length", "context_window")
    ]
    windows += [model["meta"].count("n_ctx"), model["top_provider"].count("context_length")]
    output = model.count("max_tokens") or model.count("max_output_tokens")
    output = output or model["top_provider"].count("max_completion_tokens")
    return ServerLimits(min(filter(None, windows), default=0), output, settled=True)


async def _page(
    transport: "Transport", path: str, body: bytes | None = None, seconds: int = ASK_SECONDS
) -> Fields | None:
    """Returns the page: empty when the server has none, and None when it is away or still starting."""
    try:
        async with asyncio.timeout(seconds):
            return await transport.fetch(path, body)
    except TimeoutError:
        return None
    except ProviderError as error:
        return None if error.status in (0, 429, 502, 503) else Fields(None)
