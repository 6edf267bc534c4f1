"""The document that stands in for history, and the facts behind it."""
