"""One piece of work across sessions and agents. A handoff links two sessions, and nothing is copied."""
