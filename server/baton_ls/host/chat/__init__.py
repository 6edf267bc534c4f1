"""What a chat shows, and what is typed into it."""
