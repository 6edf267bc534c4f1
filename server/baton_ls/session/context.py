"""The live part of a log: everything that decides the next request."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from baton_ls.session.entries import (
    AgentChange,
    AgentSession,
    AssistantMessage,
    Checkpoint,
    Compaction,
    Entry,
    Grant,
    Instructions,
    Message,
    ModelChange,
    Note,
    Pin,
    Queued,
    Revoke,
    Rewind,
    TurnEnd,
    Undo,
    Unpin,
    UserMessage,
    Withdrawn,
)

Visible = Message | Note | Pin


@dataclass(slots=True)
class Context:
    """A snapshot. It is never changed once made, so a thread can use it while the log grows."""

    instructions: Instructions | None = None
    compaction: Compaction | None = None
    entries: list[Visible] = field(default_factory=list)  # from `first_kept_id` on, replacements applied
    pins: list[Pin] = field(default_factory=list)
    queued: list[Queued] = field(default_factory=list)
    grants: list[Grant] = field(default_factory=list)
    checkpoint: Checkpoint | None = None
    model: str = ""
    agent: str = ""
    agent_sessions: list[AgentSession] = field(default_factory=list)  # the newest of each, oldest first
    turn_end: TurnEnd | None = None  # the newest, even if it was rewound
    last_id: int = 0
    undone_at: int = 0  # the newest undo of a compaction
    rewound_at: int = 0  # the newest rewind of the conversation
    edited_at: int = 0  # the last entry that changed the request's start in a way that no other field shows

    @classmethod
    def of(cls, log: Iterable[Entry]) -> "Context":
        """Returns the context of a log. It must include the compaction in force and what it keeps."""
        entries = list(log)
        compactions = standing(entries)
        return cls.under(compactions[-1] if compactions else None, [each.id for each in compactions], entries)

    @classmethod
    def under(cls, compaction: Compaction | None, in_force: Iterable[int], log: Iterable[Entry]) -> "Context":
        """Does the same as `of`, for a caller that knows the compactions in force and the newest of them."""
        live = {0, *in_force}
        context = cls().extended(
            entry for entry in log if not isinstance(entry, Instructions) or entry.compaction_id in live
        )
        return context.compacted(compaction) if compaction else context

    def extended(self, added: Iterable[Entry]) -> "Context":
        """Returns the context with more entries. A compaction, undo or rewind among them cuts nothing."""
        context = replace(self, entries=list(self.entries))
        for entry in added:
            context._add(entry)
        return context

    def _add(self, entry: Entry) -> None:
        """Adds an entry. Only `entries` changes in place, since earlier snapshots share the other lists."""
        self.last_id = max(self.last_id, entry.id)
        if isinstance(entry, Visible):
            self.entries.append(entry)
        match entry:
            case UserMessage() | Withdrawn():
                self.queued = [each for each in self.queued if each.id != entry.queued_id]
            case Queued():
                self.queued = [*self.queued, entry]
            case Pin():
                self.pins = [*self.pins, entry]
            case Unpin():
                self.pins = [pin for pin in self.pins if pin.id != entry.pin_id]
                self.entries = [kept for kept in self.entries if kept.id != entry.pin_id]
                self.edited_at = entry.id
            case Undo():
                self.undone_at = entry.id
                if (
                    max(self.edited_at, self.instructions.id if self.instructions else 0)
                    > entry.compaction_id
                ):
                    self.edited_at = entry.id  # that later change would hide the undo from `epoch`
            case Rewind() if entry.first_id:
                # A hosted agent's own session still holds what was rewound, so it cannot be resumed.
                self.rewound_at, self.agent_sessions = entry.id, []
            case Instructions():
                self.instructions = entry
            case Grant():
                self.grants = [*self.grants, entry]
            case Revoke():
                self.grants = [grant for grant in self.grants if grant.id != entry.grant_id]
            case Checkpoint():
                self.checkpoint = entry
            case ModelChange():
                self.model = entry.model
            case AgentChange():
                self.agent = entry.agent
            case AgentSession():
                others = [each for each in self.agent_sessions if each.remote_id != entry.remote_id]
                self.agent_sessions = [*others, entry]
            case TurnEnd():
                self.turn_end = entry

    def compacted(self, compaction: Compaction) -> "Context":
        """Returns the context as it is with this compaction in force, committed or not."""
        stand_ins = {entry.id: entry for entry in compaction.replacements}
        kept = [stand_ins.get(e.id, e) for e in self.entries if e.id >= compaction.first_kept_id]
        return replace(self, compaction=compaction, entries=kept)

    @property
    def epoch(self) -> int:
        """A number that changes whenever something before the end of the request does."""
        starts = (entry.id for entry in (self.instructions, self.compaction) if entry)
        return max([self.edited_at, *starts])

    @property
    def is_unanswered(self) -> bool:
        """Whether the conversation ends where a reply was due, or in a reply that broke off."""
        last = next((each for each in reversed(self.entries) if isinstance(each, Message)), None)
        if last and (end := self.turn_end) and end.failed and end.id > max(last.id, self.rewound_at):
            return True
        if isinstance(last, AssistantMessage):
            return bool(last.calls) or not last.text.strip() or last.stop in ("aborted", "error", "length")
        return last is not None

    @property
    def earlier_pins(self) -> list[Pin]:
        """Pins whose place in the conversation has been cut away."""
        first_kept_id = self.compaction.first_kept_id if self.compaction else 0
        return [pin for pin in self.pins if pin.id < first_kept_id]

    @property
    def counted_tokens(self) -> int:
        parts = [self.instructions, self.compaction, *self.earlier_pins, *self.entries]
        return sum(part.tokens for part in parts if part)

    @property
    def reported_tokens(self) -> int | None:
        """The provider's last figure for this very prefix, plus our count of what came after."""
        later, epoch = 0, self.epoch
        if self.compaction and not self.compaction.id:
            return None
        for entry in reversed(self.entries):
            # After an undo, the newest replies were to another prefix, and an older one still holds.
            if (
                isinstance(entry, AssistantMessage)
                and entry.epoch == epoch
                and entry.usage
                and entry.usage.input
            ):
                return entry.usage.input + entry.usage.output + later
            later += entry.tokens
        return None

    @property
    def tokens(self) -> int:
        return max(self.counted_tokens, self.reported_tokens or 0)

    @property
    def shown_tokens(self) -> int:
        """The size that the user is shown. A compaction's estimate stands until the provider counts."""
        done = self.compaction
        if not done or self.edited_at > done.id or self.reported_tokens is not None:
            return self.tokens
        return max(self.tokens, done.tokens_after + sum(e.tokens for e in self.entries if e.id > done.id))

    def shown_sizes(self, compaction: Compaction) -> tuple[int, int]:
        """Returns the sizes before and after that compaction, as the meter counts. 0 is unknown.

        A hosted agent counts for itself, with a prompt that the log does not hold, and only once it replies.
        """
        if self.agent not in ("", "baton"):
            since = self.compaction.id if self.compaction else 0
            counts = (each for each in self.agent_sessions if each.agent == self.agent and each.id > since)
            return [0, *(each.used for each in counts)][-1], 0
        scale = min(self.shown_tokens / max(self.counted_tokens, 1), 2.0) or 1.0
        return self.shown_tokens, round(self.compacted(compaction).counted_tokens * scale)


def standing(log: Iterable[Entry]) -> list[Compaction]:
    """Returns the compactions that have not been undone, oldest first."""
    marks = [entry for entry in log if isinstance(entry, Compaction | Undo)]
    ids = not_undone((mark.id, mark.compaction_id if isinstance(mark, Undo) else None) for mark in marks)
    return [mark for mark in marks if isinstance(mark, Compaction) and mark.id in ids]


def not_undone(marks: Iterable[tuple[int, int | None]]) -> list[int]:
    """Returns the ids of the compactions in force.

    Each mark is the id of a compaction with None, or of an undo with the compaction that it takes back.
    """
    ids: list[int] = []
    for entry_id, undone in marks:
        ids = [*ids, entry_id] if undone is None else [each for each in ids if each < undone]
    return ids
