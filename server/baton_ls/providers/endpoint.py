"""From a model's settings to where its requests go, and with which key."""

import asyncio
import ipaddress
import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, unquote, urlsplit

from baton_ls.errors import BatonError
from baton_ls.providers.quirks import ANTHROPIC, OPENAI, VENDORS, Vendor
from baton_ls.settings import Api, ModelSettings

if TYPE_CHECKING:
    from baton_ls.providers.transport import Transport

ROUTES: dict[Api, str] = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
}


@dataclass(frozen=True, slots=True)
class Address:
    url: SplitResult = field(repr=False)
    key: str = field(default="", repr=False)
    setting: str = "baseUrl"  # what to fix when it is wrong

    @property
    def host(self) -> str:
        return self.url.netloc.rpartition("@")[2].lower()

    @property
    def shown(self) -> str:
        """Without the password and the query, either of which may be a secret."""
        return f"{self.url.scheme}://{self.host}{self.url.path}"

    @property
    def is_local(self) -> bool:
        name = self.url.hostname or ""
        try:
            number = ipaddress.ip_address(name)
        except ValueError:
            return name == "localhost" or name.endswith(".localhost")
        return number.is_loopback or number.is_unspecified

    def at(self, path: str) -> str:
        return self.url._replace(path=path).geturl()

    def scrubbed(self, text: str) -> str:
        for secret in filter(None, [self.key, unquote(self.url.password or ""), self.url.query]):
            # Local servers are often given a placeholder such as "x", which is part of many words.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            text = re.sub(pattern, "[hidden]", text)
        return text

    async def open(self, headers: dict[str, str]) -> "Transport":
        """Importing httpx and loading certificates take a tenth of a second, so a thread does it."""

        def build() -> "Transport":
            from baton_ls.providers.transport import Transport

            return Transport(self, headers)

        # Not `to_thread`: with the caller's context, anyio can take the thread for a running event loop.
        return await asyncio.get_running_loop().run_in_executor(None, build)


@dataclass(frozen=True, slots=True)
class Endpoint:
    api: Api
    address: Address
    vendor: Vendor | None
    key_variable: str  # where the key was looked for, unless the settings hold it

    @property
    def path(self) -> str:
        return self.address.url.path


def endpoint_of(settings: ModelSettings) -> Endpoint:
    url = parse_url(settings.base_url.strip() or _default_url(settings), "baseUrl")
    official = url.scheme == "https" and url.port in (None, 443)
    vendor = next((each for each in VENDORS if official and url.hostname == each.host), None)
    path = url.path.rstrip("/")
    pasted = next((api for api, route in ROUTES.items() if path.endswith(route)), None)
    api = settings.api or pasted or (vendor.api if vendor else "openai-chat")
    if pasted:
        path = path.removesuffix(ROUTES[pasted])
    elif vendor and (vendor.path.startswith(path) or path == "/v1"):
        path = vendor.path
    elif not path or (api == "anthropic" and not path.endswith("/v1")):
        path += "/v1"
    key, variable = _key(settings, vendor)
    return Endpoint(api, Address(url._replace(path=path), key), vendor, variable)


def parse_url(text: str, setting: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise BatonError(f"Fix {setting}: it must be a whole URL, such as http://localhost:11434/v1")


def _default_url(settings: ModelSettings) -> str:
    if vendor := _default_vendor(settings):
        return f"https://{vendor.host}"
    raise BatonError(
        f"Baton cannot tell who serves {settings.name}: set baseUrl (BATON_BASE_URL), "
        "such as http://localhost:11434 for Ollama"
    )


def _default_vendor(settings: ModelSettings) -> Vendor | None:
    if settings.api == "anthropic":
        return ANTHROPIC
    named = next((each for each in VENDORS if each.models and re.match(each.models, settings.name)), None)
    if named and settings.api in (None, named.api):
        return named
    return OPENAI if settings.api else None


def _key(settings: ModelSettings, vendor: Vendor | None) -> tuple[str, str]:
    variable = "" if settings.api_key else settings.api_key_env
    key = (settings.api_key.get_secret_value() if settings.api_key else os.environ.get(variable, "")).strip()
    # With no address, another model's name is enough to change the host. The key must stay behind.
    strayed = not settings.base_url and _default_vendor(settings.key_owner) is not vendor
    if vendor and (strayed or not (key or variable)):
        return os.environ.get(vendor.key_variable, "").strip(), vendor.key_variable
    return key, variable
