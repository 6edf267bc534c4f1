"""Baton carries a coding agent's session past the end of its context window."""

__version__ = "0.3.0"
