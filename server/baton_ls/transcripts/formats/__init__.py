"""One module per log format. docs/logs.md says how to add one."""
