"""The use cases, free of any front."""
