"""Handing a session off, and going on elsewhere."""
