"""Turns a server's error into a typed one. The body decides before the status does."""

import re

from baton_ls.providers.endpoint import Address
from baton_ls.providers.errors import (
    AuthError,
    ContextOverflowError,
    NetworkError,
    ProviderError,
    QuotaError,
    RateLimitError,
    SetupError,
    TransientError,
    is_spent,
    stated_wait,
)
from baton_ls.providers.fields import Fields
from baton_ls.text import one_line, well_formed

USEFUL_OUTPUT = 1024  # tokens; credit for less than this counts as none

# The patterns are not compiled here, because most runs meet no error.
_AUTH = r"(?i)authentication_error|invalid_api_key|api key not valid|valid api key"
# How servers say that a prompt is too long. A group captures the window, where the wording gives it.
_OVERFLOWS = [
    r"(?:prompt|input) (?:is )?too long(?:: \d+ tokens > (\d+))?|request_too_large",  # Anthropic, z.ai
    r"exceed context limit: \d+ \+ \d+ > (\d+)",  # Anthropic
    r"context_length_exceeded|input tokens exceed(?: the configured limit of (\d+))?",  # OpenAI
    r"maximum (?:context|prompt) length(?: (?:is |of |\()(\d+))?",  # OpenAI, xAI, vLLM, DeepSeek
    r"(?:exceed|greater than|longer than).{0,40}(?:context[_ ](?:window|size|length|limit)"
    r"|maximum model length)(?: (?:is |of |\()(\d+))?",  # llama.cpp, LM Studio, Together
    r"context (?:window|size|length)(?: (?:is |of |\()(\d+))?.{0,30}exceed",  # MiniMax
    r"input token count.{0,40}exceeds(?:.{0,40}tokens allowed \(?(\d+))?",  # Gemini
    r"reduce the length of the messages",  # Groq
    r"prompt exceeds max length",  # z.ai
    r"exceeded model token limit(?:: (\d+))?",  # Kimi
    r"range of input length(?: should be \[\d+, ?(\d+))?",  # Qwen
    r"maximum allowed input length(?: of (\d+))?",  # OpenRouter
    r"prompt token count.{0,20}exceeds the limit of (\d+)",  # Copilot
]
_PROMPT = r"(\d{1,9})(?: in the messages| of text input| \+ \d)|request has (\d{1,9}) input"
_OUTPUT = r"(?i)max_?(completion_|output_?)?tokens"
_TOO_MUCH = r"(?i)too (large|high|big)|at most|maximum|less than|cannot be greater|range|exceed|<="
_LASTING = r"invalid_request|invalid_prompt|not_found|permission|policy"
_AFFORDABLE = r"can only afford (\d{1,9})"


def failure(
    address: Address, status: int, body: Fields, text: str = "", wait: float | None = None
) -> ProviderError:
    """Returns the error that a server's refusal means.

    `status` is 200 inside a stream. `text` stands in for a body that is no JSON. `wait` is a header's.
    """
    detail = body["error"] or body["response"]["error"] or body
    words = detail.text("message") or body.text("error") or body.text("detail") or text
    # OpenRouter keeps the words of the provider behind it apart.
    words = f"{words} {detail['metadata'].text('raw')}"
    said = well_formed(one_line(address.scrubbed(words), 600))
    codes = [detail.text("type"), detail.text("code"), detail["details"].text("error_code")]
    # Gemini words a minute's limit and a day's alike. Only the quota's id tells them apart.
    codes += [each.text("quotaId") for part in detail.each("details") for each in part.each("violations")]
    if status == 200 and 400 <= detail.count("code") < 600:
        status = detail.count("code")
    wait = max((each for each in (wait, stated_wait(words)) if each is not None), default=None)
    error = _typed(address, status, said, " ".join(codes)[:600], wait)
    error.said, error.status = said, status
    if isinstance(error, TransientError):
        error.wait = wait
    if isinstance(error, ContextOverflowError):
        error.window = detail.count("n_ctx") or next(
            filter(None, (_figure(p, said) for p in _OVERFLOWS)), None
        )
        error.prompt_tokens = _figure(_PROMPT, said)
    return error


def is_overflow(said: str) -> bool:
    return any(re.search(pattern, said, re.I) for pattern in _OVERFLOWS)


def output_limit(error: ProviderError, asked: int) -> int | None:
    """Returns the tokens to ask for instead, if the complaint is that the model cannot write so many."""
    said = error.said
    if type(error) is not ProviderError or not (re.search(_OUTPUT, said) and re.search(_TOO_MUCH, said)):
        return None
    # Gemini states its range with the upper end left out.
    figures = [int(each) - ("exclusive" in said) for each in re.findall(r"\b\d{3,9}\b", said)]
    return max((each for each in figures if 256 <= each < asked - 1), default=max(16, min(asked // 2, 4096)))


def affordable_output(error: ProviderError, asked: int) -> int | None:
    """Returns the tokens to ask for instead, if OpenRouter says that the credit covers fewer."""
    tokens = _figure(_AFFORDABLE, error.said) or 0
    return tokens if USEFUL_OUTPUT <= tokens < asked else None


def _typed(address: Address, status: int, said: str, codes: str, wait: float | None) -> ProviderError:
    signs, host = f"{said} {codes}", address.host
    cause = ("" if status == 200 else f" (HTTP {status})") + (
        quote := f": {said.rstrip('.')}" if said else ""
    )
    limited = status == 429 or (status == 200 and "rate_limit" in codes)
    if status == 402 or is_spent(signs, wait if limited else None):
        return QuotaError(f"{host} is out of credit or quota{cause}. Add credit, or use another model")
    if status == 407:
        return NetworkError(f"The proxy for {host} wants a login{cause}", retry=False)
    if status in (401, 403) or re.search(_AUTH, signs):
        problem = "refused the API key" if address.key else "refused a request with no API key"
        return AuthError(f"{host} {problem}{cause}")
    if limited:
        return RateLimitError(f"{host} is limiting the rate of requests{cause}")
    if status == 413 or is_overflow(signs):
        return ContextOverflowError(f"The request is too long for the model's context window{quote}")
    if status in (408, 409) or status >= 500 or (status == 200 and not re.search(_LASTING, signs)):
        return TransientError(f"{host} failed{cause}")
    if status in (404, 405):
        return SetupError(
            f"{address.shown} has no such model or API{cause}. Check {address.setting} and the name"
        )
    return ProviderError(f"{host} refused the request{cause}")


def _figure(pattern: str, said: str) -> int | None:
    found = re.search(pattern, re.sub(r"(?<=\d),(?=\d{3})", "", said), re.I)
    return int(found[found.lastindex]) if found and found.lastindex else None
