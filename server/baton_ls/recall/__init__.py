"""A project's sessions from every agent: listing them, naming one, and searching them.

`listing` and `search` load no reader until a log has changed.
"""
