"""The root of every failure that a user is meant to read."""

from typing import Literal

# What would help. Each front offers it in its own way: an editor as a button, a terminal as a command.
Remedy = Literal["set_up_model", "set_key", "change_agent", "retry", "hand_off", "extract", "choose_session"]


class BatonError(Exception):
    """Its text is one line that names the cause, in words that fit a terminal and an editor alike."""

    remedy: Remedy | None = None

    def __init__(self, *message: object, remedy: Remedy | None = None) -> None:
        super().__init__(*message)
        self.remedy = remedy or self.remedy


class GenerationError(BatonError):
    """The model gave no handoff."""

    def __init__(self, reason: BatonError) -> None:
        super().__init__(f"Handoff generation failed: {reason}", remedy=reason.remedy)
        self.reason = reason


class StoppedError(BatonError):
    """The user cancelled the work, and nothing has changed."""
