"""A compaction endpoint: POST `{systemPrompt, prompt, maxTokens}`, and get `{summary}` back."""

import contextlib

from baton_ls.providers.client import open_address
from baton_ls.providers.endpoint import Address, parse_url
from baton_ls.providers.errors import AuthError, ProviderError
from baton_ls.providers.wire import encoded
from baton_ls.text import well_formed

SETTING = "compaction.remoteEndpoint"


async def summarise_remotely(endpoint: str, system: str, prompt: str, max_tokens: int) -> str:
    """Returns the endpoint's summary. It is sent no key; a login in its URL becomes Basic authentication."""
    address = Address(parse_url(endpoint.strip(), SETTING), setting=SETTING)
    body = encoded({"systemPrompt": system, "prompt": prompt, "maxTokens": max_tokens})
    async with contextlib.aclosing(await open_address(address)) as transport:
        try:
            answer = await transport.retrying(lambda: transport.fetch(address.url.path, body))
        except AuthError as error:
            raise AuthError(
                f"{address.shown} refused access (HTTP {error.status}). Check {SETTING}"
            ) from None
    if not isinstance(answer.raw.get("summary"), str):
        raise ProviderError(f'{address.shown} sent no "summary" text. Check {SETTING}')
    return well_formed(answer.text("summary"))
