"""Sorts a server's complaint by its remedy. The body decides before the status does."""

import re

from baton_ls.providers.endpoint import Address
from baton_ls.providers.errors import (
    AuthError,
    ContextOverflowError,
    ProviderError,
    QuotaError,
    TransientError,
)
from baton_ls.providers.fields import Fields
from baton_ls.text import one_line, well_formed

_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit[_ ]balance|spend[_ ]limit|billing_", re.I
)
_AUTH = re.compile(r"authentication_error|invalid_api_key|api key not valid|valid api key", re.I)
_OVERFLOW = re.compile(
    r"context_length_exceeded|request_too_large|maximum (context|prompt) length|(prompt|input) is too long"
    r"|(exceed|greater than|longer than).{0,40}(context[_ ](window|size|length|limit)|maximum model length)"
    r"|context (window|size|length).{0,30}exceeded|input token count.{0,40}exceeds|input tokens exceed"
    r"|reduce the length of the messages",
    re.I,
)
_WINDOW = re.compile(
    r"(?:(?:context|prompt|model) (?:length|size|window) (?:is |of |\()|tokens allowed \(?"
    r"|configured limit of |tokens > |\d \+ \d{1,9} > )(\d{3,9})"
)
_PROMPT = re.compile(r"(\d{1,9})(?: in the messages| of text input| \+ \d)|request has (\d{1,9}) input")
_OUTPUT = re.compile(r"max_?(completion_|output_?)?tokens", re.I)
_TOO_MUCH = re.compile(
    r"too (large|high|big)|at most|maximum|less than|cannot be greater|range|exceed|<=", re.I
)
_LASTING = re.compile(r"invalid_request|invalid_prompt|not_found|permission|policy")


def failure(address: Address, status: int, body: Fields, text: str = "") -> ProviderError:
    """`status` is 200 for an error inside a stream. `text` stands in for a body that is not JSON."""
    detail = body["error"] or body["response"]["error"] or body
    words = detail.text("message") or body.text("error") or body.text("detail") or text
    # OpenRouter keeps the words of the provider behind it apart.
    words = f"{words} {detail['metadata'].text('raw')}"
    said = well_formed(one_line(address.scrubbed(words), 600))
    codes = " ".join([detail.text("type"), detail.text("code"), detail["details"].text("error_code")])
    if status == 200 and 400 <= detail.count("code") < 600:
        status = detail.count("code")
    error = _sorted(address, status, f"{said} {codes[:200]}", f": {said.rstrip('.')}" if said else "")
    error.said, error.status = said, status
    if isinstance(error, ContextOverflowError):
        error.window = detail.count("n_ctx") or _figure(_WINDOW, said)
        error.prompt_tokens = _figure(_PROMPT, said)
    return error


def is_overflow(said: str) -> bool:
    return bool(_OVERFLOW.search(said))


def output_limit(error: ProviderError, asked: int) -> int | None:
    """What to ask for instead, if the complaint is that too much output was asked for."""
    if type(error) is not ProviderError or not (_OUTPUT.search(error.said) and _TOO_MUCH.search(error.said)):
        return None
    # Gemini states its range with the upper end left out.
    figures = [int(each) - ("exclusive" in error.said) for each in re.findall(r"\b\d{3,9}\b", error.said)]
    return max((each for each in figures if 256 <= each < asked - 1), default=max(16, min(asked // 2, 4096)))


def _sorted(address: Address, status: int, signs: str, quote: str) -> ProviderError:
    host, code = address.host, "" if status == 200 else f" (HTTP {status})"
    if status == 402 or _QUOTA.search(signs):
        return QuotaError(f"{host} is out of credit or quota{code}{quote}. Add credit, or use another model")
    if status in (401, 403) or _AUTH.search(signs):
        problem = "refused the API key" if address.key else "refused a request with no API key"
        return AuthError(f"{host} {problem}{code}{quote}. Check apiKey, apiKeyEnv or BATON_API_KEY")
    if status == 413 or (status != 429 and is_overflow(signs)):
        return ContextOverflowError(f"The request is too long for the model's context window{quote}")
    if status in (408, 409, 429) or status >= 500 or (status == 200 and not _LASTING.search(signs)):
        problem = "is limiting the rate of requests" if status == 429 else "failed"
        return TransientError(f"{host} {problem}{code}{quote}. Try again later")
    if status in (404, 405):
        return ProviderError(
            f"{address.shown} has no such model or API{code}{quote}. Check {address.setting} and the name"
        )
    return ProviderError(f"{host} refused the request{code}{quote}")


def _figure(pattern: re.Pattern[str], said: str) -> int | None:
    found = pattern.search(re.sub(r"(?<=\d),(?=\d{3})", "", said))
    return int(found[found.lastindex or 0]) if found else None
