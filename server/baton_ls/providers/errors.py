"""Provider failures, sorted by remedy."""

from baton_ls.errors import BatonError


class ProviderError(BatonError):
    """Any failure of a model call."""

    said = ""  # the server's own words, when it gave any
    status = 0
    after_output = False  # some of the reply had been shown, so it cannot be asked for again unseen


class ContextOverflowError(ProviderError):
    """The request does not fit the window. `Model.limits` reflects any figure that the refusal gave."""

    window: int | None = None
    prompt_tokens: int | None = None


class AuthError(ProviderError):
    """The key is missing or refused."""


class QuotaError(ProviderError):
    """Credit or a spending limit has run out, so waiting does not help."""


class TransientError(ProviderError):
    """Worth trying again. Raised to callers once the retries are spent, or when output had begun."""

    wait: float | None = None  # the seconds that the server asked for
