"""Running turns with another agent, over the Agent Client Protocol (ACP)."""
