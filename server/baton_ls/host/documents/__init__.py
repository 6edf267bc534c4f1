"""Saved documents and drafts, and the way back from one to its sources."""
