"""Other agents' sessions: finding them, reading them, and passing work back to those agents."""

from baton_ls.transcripts.reading import read_transcript, transcript_of

__all__ = ["read_transcript", "transcript_of"]
