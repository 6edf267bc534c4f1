"""From a model's settings to where its requests go, and with which key."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote, urlsplit

from baton_ls.providers.errors import SetupError
from baton_ls.providers.quirks import ANTHROPIC, AZURE, NEEDS_RESPONSES, OPENAI, VENDORS, Quirks, Vendor
from baton_ls.settings import Api, ModelSettings, url_origin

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
        """The URL without its password and query, either of which may be a secret."""
        return f"{self.url.scheme}://{self.host}{self.url.path}"

    @property
    def is_local(self) -> bool:
        name = self.url.hostname or ""
        try:
            number = ipaddress.ip_address(name)
        except ValueError:
            return name == "localhost" or name.endswith(".localhost")
        return number.is_loopback or number.is_unspecified

    def at(self, path: str, query: str = "") -> str:
        return self.url._replace(path=path, query="&".join(filter(None, [self.url.query, query]))).geturl()

    def scrubbed(self, text: str) -> str:
        for secret in filter(None, [self.key, unquote(self.url.password or ""), self.url.query]):
            # Local servers are often given a placeholder such as "x", which is part of many words.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            text = re.sub(pattern, "[hidden]", text)
        return text


@dataclass(frozen=True, slots=True)
class Endpoint:
    api: Api
    address: Address
    vendor: Vendor | None
    key_variable: str  # where the key was looked for, unless the settings hold it
    missing_key: str  # what to set, when a key is needed and there is none

    @property
    def path(self) -> str:
        return self.address.url.path

    @property
    def models_path(self) -> str:
        return f"{self.vendor.path if self.vendor else self.path}/models"

    @property
    def quirks(self) -> Quirks:
        return self.vendor.quirks if self.vendor else Quirks()


def endpoint_of(settings: ModelSettings) -> Endpoint:
    """Returns where requests go: to `baseUrl`, else the gateway in the vendor's variable, else its host."""
    setting, text, api = "baseUrl", settings.base_url.strip(), settings.api
    if not text:
        default = _default_vendor(settings)
        if not default:
            raise SetupError(
                f"Baton cannot tell who serves {settings.name}: set baseUrl, "
                "such as http://localhost:11434 for Ollama"
            )
        text = f"https://{default.host}"
        if gateway := _gateway(default):
            setting, text = default.url_variable, gateway
            if default is ANTHROPIC or NEEDS_RESPONSES.match(settings.name):
                api = api or default.api
    url = parse_url(text, setting)
    vendor = next((each for each in [*VENDORS, AZURE] if _is_own_host(each, text)), None)
    api, path = _route(url.path.rstrip("/"), api, vendor, as_given=setting == OPENAI.url_variable)
    key, variable, missing = _key(settings, url, vendor, setting)
    return Endpoint(api, Address(url._replace(path=path), key, setting), vendor, variable, missing)


def parse_url(text: str, setting: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise SetupError(f"Fix {setting}: it must be a whole URL, such as http://localhost:11434/v1")


def _is_own_host(vendor: Vendor, url: str) -> bool:
    """Returns whether the URL may be sent the vendor's key: its host, HTTPS and the usual port."""
    hosts = "|".join(filter(None, [re.escape(vendor.host), vendor.other_hosts]))
    return bool(re.fullmatch(rf"https://({hosts})(:443)?", url_origin(url)))


def _gateway(vendor: Vendor) -> str:
    return os.environ.get(vendor.url_variable, "").strip()


def _default_vendor(settings: ModelSettings) -> Vendor | None:
    if settings.api == "anthropic":
        return ANTHROPIC
    named = next((each for each in VENDORS if each.models and re.match(each.models, settings.name)), None)
    if named and settings.api in (None, named.api):
        return named
    if settings.api:
        return OPENAI
    # A gateway serves models of any name. With two gateways, the name does not say which is meant.
    moved = [each for each in VENDORS if _gateway(each)]
    return moved[0] if len(moved) == 1 else None


def _route(path: str, api: Api | None, vendor: Vendor | None, as_given: bool) -> tuple[Api, str]:
    """Returns the API, and the path that its routes follow. OpenAI's SDK uses a gateway's path as given."""
    if pasted := next((each for each, route in ROUTES.items() if path.endswith(route)), None):
        return api or pasted, path.removesuffix(ROUTES[pasted])
    if vendor and (vendor.path.startswith(path) or path == "/v1"):
        return api or vendor.api, vendor.path
    api = api or ("anthropic" if path.removesuffix("/v1").endswith("/anthropic") else "openai-chat")
    lacks_version = not path.endswith("/v1") if api == "anthropic" else not (path or as_given)
    return api, f"{path}/v1" if lacks_version else path


def _key(
    settings: ModelSettings, url: SplitResult, vendor: Vendor | None, setting: str
) -> tuple[str, str, str]:
    """Returns the key, the variable that it is read from, and what to set if it is missing."""
    key, variable = settings.key, "" if settings.api_key else settings.api_key_env
    # With no address, another model's name is enough to change the host. The key must stay behind.
    if not settings.base_url and _default_vendor(settings.key_owner) is not _default_vendor(settings):
        key = variable = ""
    # A key that was given with no address may be the vendor's, so a gateway's own variables come first.
    at_gateway = setting != "baseUrl" and vendor is not _default_vendor(settings)
    if (key or variable) and not at_gateway:
        return key, variable, "" if key else f"set {variable}, or apiKey"
    variables = _variables_for(url, vendor)
    for name in [*variables, *(["BATON_API_KEY"] if at_gateway and key else [])]:
        if found := os.environ.get(name, "").strip():
            return found, name, ""
    if key or variable:
        return "", "", f"{setting} leads there, but the key in the settings has no baseUrl. Set its baseUrl"
    if not (vendor and vendor.key_variable):
        return "", "", ""
    if variables:
        return "", variables[0], f"set {variables[0]}, or apiKey"
    return "", "", f"{vendor.key_variable} is for the gateway in {vendor.url_variable}. Set apiKey"


def _variables_for(url: SplitResult, vendor: Vendor | None) -> list[str]:
    """Returns the variables that may hold this URL's key.

    A vendor's variables hold a key for its gateway if one is set, and else for its own hosts.
    """
    moved = [each for each in VENDORS if _gateway(each) and not _is_own_host(each, _gateway(each))]
    names = [vendor.key_variable] if vendor and vendor not in moved else []
    for each in moved:
        if url_origin(_gateway(each)) == url_origin(url.geturl()):
            names += [each.token_variable, each.key_variable]
    return [name for name in names if name]
