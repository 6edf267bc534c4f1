"""Provider failures, sorted by remedy."""

from baton_ls.errors import BatonError


class ProviderError(BatonError):
    """Any failure of a model call."""


class ContextOverflowError(ProviderError):
    """The request does not fit the window. `Model.limits` reflects any figure that the refusal gave."""


class AuthError(ProviderError):
    """The key is missing or refused."""


class QuotaError(ProviderError):
    """Credit or a spending limit has run out, so waiting does not help."""


class TransientError(ProviderError):
    """Worth trying again. Raised to callers once the retries are spent, or when output had begun."""
