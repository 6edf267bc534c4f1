"""The root of every failure that a user is meant to read."""


class BatonError(Exception):
    """Its text is one line that names the cause and, where there is one, the remedy."""
