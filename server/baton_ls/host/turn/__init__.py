"""Running a session's turns."""
