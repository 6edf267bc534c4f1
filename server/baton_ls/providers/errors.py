"""The ways in which a model call fails. The type tells callers what can be done about it."""

import re

from baton_ls.errors import BatonError

LONGEST_RATE_LIMIT = 3600  # seconds; a longer wait means that an allowance is spent
_QUOTA = (
    r"(?i)insufficient[_ ](quota|balance|credits)|credit[_ ]balance|(spend|usage)[_ ]limit|billing_"
    r"|exceeded_current_quota|budget_exceeded|key limit exceeded|PerDay|daily quota|UsageLimit"
)
_WAIT = r"(?i)(?:retry|try again|resets?) (?:in|after) ~?((?:[\d.]{1,20} ?[a-z]{1,12} ?){1,4})"
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h|d)"
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}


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

    remedy = "set_key"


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


def is_spent(said: str, wait: float | None) -> bool:
    """Returns whether an error's words, or the wait that it asks for, mean that a quota has run out."""
    return bool(re.search(_QUOTA, said)) or (wait or 0) > LONGEST_RATE_LIMIT


def stated_wait(words: str) -> float | None:
    """Returns the seconds in words such as "retry in 21.3s" or "try again in 1m30s"."""
    stated = re.search(_WAIT, words)
    parts = re.findall(_DURATION, stated[1].lower()) if stated else []
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else None
