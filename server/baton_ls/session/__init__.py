"""The append-only log, its store, and the context that follows from it."""
