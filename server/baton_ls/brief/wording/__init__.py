"""Putting facts into words. Each file offers items, and `compose` takes what the budget allows."""
