"""Opens the HTTP transport on first use, with the headers that carry the key."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from baton_ls.providers import anthropic
from baton_ls.providers.endpoint import Address, Endpoint
from baton_ls.providers.errors import AuthError
from baton_ls.providers.quirks import ANTHROPIC

if TYPE_CHECKING:
    from baton_ls.providers.transport import Transport


async def open_endpoint(endpoint: Endpoint) -> "Transport":
    key = endpoint.address.key
    if endpoint.missing_key:
        raise AuthError(f"No API key for {endpoint.address.host}: {endpoint.missing_key}")
    if not (key.isascii() and key.isprintable()):
        raise AuthError("The API key holds a line break or a character that no key has. Copy it again")
    headers, other_header = {}, endpoint.quirks.other_key_header
    if endpoint.api == "anthropic" and endpoint.vendor is ANTHROPIC:
        headers = {"anthropic-version": anthropic.VERSION}
    elif endpoint.api == "anthropic":
        headers, other_header = {"anthropic-version": anthropic.IMITATED_VERSION}, "x-api-key"
    if not key:
        return await open_address(endpoint.address, [headers])
    # Gateways read one header or the other, and some refuse a request that has both.
    logins = [{"authorization": f"Bearer {key}"}, *([{other_header: key}] if other_header else [])]
    return await open_address(endpoint.address, [headers | login for login in logins])


async def open_address(address: Address, logins: Sequence[dict[str, str]] = ({},)) -> "Transport":
    """Returns a transport. A thread builds it, since loading httpx and certificates takes 0.1 s."""

    def build() -> "Transport":
        from baton_ls.providers.transport import Transport

        return Transport(address, logins)

    # Not `to_thread`: with the caller's context, anyio can take the thread for a running event loop.
    return await asyncio.get_running_loop().run_in_executor(None, build)
