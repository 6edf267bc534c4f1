"""One module per log format. docs/agents.md says how to add one."""
