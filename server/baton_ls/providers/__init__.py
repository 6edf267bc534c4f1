"""Models behind their wire APIs."""
