"""The ways in which a model call fails. The type tells callers what can be done about it."""

from baton_ls.errors import BatonError


class ProviderError(BatonError):
    """Any failure of a model call."""

    said = ""  # the server's own words, when it gave any
    status = 0
    after_output = False  # some of the answer had been shown, so a second attempt would repeat it


class ContextOverflowError(ProviderError):
    """The request does not fit the window. `Model.limits` reflects any figure that the refusal gave."""

    window: int | None = None
    prompt_tokens: int | None = None


class SetupError(ProviderError):
    """The settings name no server, or a model or an API that the server does not have."""

    remedy = "set_up_model"


class AuthError(ProviderError):
    """The key is missing or refused."""

    remedy = "set_up_model"


class QuotaError(ProviderError):
    """Credit, a spending limit or the day's allowance has run out, so a short wait does not help."""

    remedy = "change_agent"


class TransientError(ProviderError):
    """The same request may work later. Callers see it once the automatic retries are spent."""

    remedy = "retry"
    wait: float | None = None  # the seconds that the server asked for

    def __init__(self, message: str, *, retry: bool = True) -> None:
        super().__init__(message)
        self.retry = retry  # false when trying again within seconds is of no use


class RateLimitError(TransientError):
    """The server limits requests or tokens over a short time."""


class NetworkError(TransientError):
    """The server could not be reached, or the connection broke."""
