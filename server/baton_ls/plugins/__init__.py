"""Baton inside other agents: the plugin for each, and the hook that they call after they compact."""

SECONDS = 15  # that a hook may take. The plugins wait longer, so that the cause is noted before they give up
