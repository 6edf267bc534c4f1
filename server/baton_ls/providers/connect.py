"""Makes a model from its settings."""

from baton_ls.providers.base import Model
from baton_ls.providers.command import CommandModel
from baton_ls.providers.model import HttpModel
from baton_ls.settings import ModelSettings, NoModelError


def connect(settings: ModelSettings) -> Model:
    """Returns the model. Nothing is contacted, and no HTTP library is loaded, before its first request."""
    if not settings.is_set:
        raise NoModelError
    return CommandModel(settings) if settings.command else HttpModel(settings)
