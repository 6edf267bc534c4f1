"""The way in: from settings to a model."""

from baton_ls.errors import BatonError
from baton_ls.home import config_path
from baton_ls.providers.base import Model
from baton_ls.providers.model import HttpModel
from baton_ls.settings import ModelSettings


def connect(settings: ModelSettings) -> Model:
    """Returns at once. Nothing is contacted, and no HTTP library is loaded, before the first request."""
    if not settings.is_set:
        raise BatonError(
            f"No model is set: set BATON_MODEL, or name one under [model] in {config_path()}. "
            "`baton doctor` shows how"
        )
    if not settings.command:
        return HttpModel(settings)
    from baton_ls.providers.command import CommandModel

    return CommandModel(settings)
