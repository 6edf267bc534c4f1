"""The layouts of a brief, and the headings that name its sections."""

from typing import Literal

from baton_ls.brief.model import Section
from baton_ls.session.entries import Layout

PROGRESS = "## Progress"
CONVERSATION = "### Conversation"
# The heading that each third-level heading stands under.
PARENTS = {
    **dict.fromkeys(["### Done", "### In Progress", "### Blocked", "### Pending"], PROGRESS),
    CONVERSATION: "## Critical Context",
}
# Each heading, in order, with the sections whose items stand under it.
LAYOUTS: dict[Layout, list[tuple[str, tuple[Section, ...]]]] = {
    "summary": [
        ("## Goal", ("goal",)),
        ("## Constraints & Preferences", ("constraints",)),
        ("### Done", ("done",)),
        ("### In Progress", ("in_progress",)),
        ("### Blocked", ("blocked",)),
        ("## Key Decisions", ("decisions",)),
        ("## Next Steps", ("next", "pending")),
        ("## Critical Context", ("context",)),
        (CONVERSATION, ("conversation",)),
        ("## Additional Notes", ("notes",)),
    ],
    "handoff": [
        ("## Goal", ("goal",)),
        ("## Constraints & Preferences", ("constraints",)),
        ("### Done", ("done",)),
        ("### In Progress", ("in_progress", "blocked")),
        ("### Pending", ("pending",)),
        ("## Key Decisions", ("decisions",)),
        ("## Critical Context", ("context", "notes")),
        (CONVERSATION, ("conversation",)),
        ("## Next Steps", ("next",)),
    ],
}
# A block is added to what its reader already has, so it sets no goal and no next step.
Form = Layout | Literal["block"]
BLOCK: list[tuple[str, tuple[Section, ...]]] = [
    ("### Standing orders", ("goal", "constraints")),
    (CONVERSATION, ("conversation",)),
    ("### State, from the log", ("in_progress", "blocked", "done", "decisions", "context", "notes")),
]
BLOCKED = "**Blocked**: "  # marks a blocked item where it has no heading of its own
UNVERIFIED = " _(unverified: {})_"

# Headings as people and models write them, once lower-cased and cleared of punctuation.
HEADINGS: dict[str, Section] = {
    "goal": "goal",
    "goals": "goal",
    "constraints preferences": "constraints",
    "constraints and preferences": "constraints",
    "constraints": "constraints",
    "progress": "in_progress",
    "done": "done",
    "completed": "done",
    "in progress": "in_progress",
    "blocked": "blocked",
    "pending": "pending",
    "key decisions": "decisions",
    "decisions": "decisions",
    "critical context": "context",
    "conversation": "conversation",
    "next steps": "next",
    "next step": "next",
    "additional notes": "notes",
    "notes": "notes",
}
