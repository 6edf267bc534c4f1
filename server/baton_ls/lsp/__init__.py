"""The language server front."""
