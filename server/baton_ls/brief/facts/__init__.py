"""What code reads from a session's log, so that it never has to pass through a model."""

from baton_ls.brief.facts.fold import Facts

__all__ = ["Facts"]
