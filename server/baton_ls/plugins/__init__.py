"""Baton inside other agents: the plugin for each, and the hook that they call after they compact."""
