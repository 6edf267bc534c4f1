"""Installing Baton into other agents, and examining the set-up."""
