"""Other agents' sessions: finding them, reading them, and passing work back to those agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from baton_ls.transcripts.reading import read_transcript, transcript_of

__all__ = ["read_transcript", "transcript_of"]


def __getattr__(name: str) -> object:
    """Loads the readers at first use, since finding the logs needs none of them."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.reading"), name)
