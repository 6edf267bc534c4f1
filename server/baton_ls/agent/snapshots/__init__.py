"""Copies of a workspace's files, for rewind. Everything here blocks. Start at `store.py`."""
