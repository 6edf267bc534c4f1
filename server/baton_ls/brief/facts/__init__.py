"""What code reads from a session's log, so that it never has to pass through a model."""

from typing import TYPE_CHECKING

__all__ = ["Facts"]

if TYPE_CHECKING:
    from baton_ls.brief.facts.fold import Facts
else:

    def __getattr__(name):
        """At first use: showing a session needs `actions` alone, and the rest takes 20 ms to import."""
        if name not in __all__:
            raise AttributeError(name)
        from baton_ls.brief.facts.fold import Facts

        return Facts
