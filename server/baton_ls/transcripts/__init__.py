"""Other agents' session logs."""
