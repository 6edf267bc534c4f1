"""What code reads from a session's log, so that it never has to pass through a model.

Only typed entries are read here: never the wording of a person, a model or a harness.
"""

from baton_ls.brief.facts.reading import Facts

__all__ = ["Facts"]
