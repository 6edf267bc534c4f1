"""A whole session, for a person to read or for pi and oh-my-pi to resume. Each piece ends its own line."""

from baton_ls.transcripts.export.markdown import to_markdown
from baton_ls.transcripts.export.pi import to_pi

__all__ = ["to_markdown", "to_pi"]
