"""The Agent Client Protocol front: Baton as an agent for Zed, JetBrains and other editors."""
