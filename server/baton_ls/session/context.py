"""The live part of a log: everything that decides the next request."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from baton_ls.session.entries import (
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
    Undo,
    Unpin,
    UserMessage,
)

Visible = Message | Note | Pin


@dataclass(frozen=True, slots=True)
class Context:
    """A snapshot, safe to hand to a thread while the log grows."""

    instructions: Instructions | None = None
    compaction: Compaction | None = None
    entries: list[Visible] = field(default_factory=list)  # from `first_kept_id` on, replacements applied
    pins: list[Pin] = field(default_factory=list)
    queued: list[Queued] = field(default_factory=list)
    grants: list[Grant] = field(default_factory=list)
    checkpoint: Checkpoint | None = None
    model: str = ""
    last_id: int = 0
    edited_at: int = 0  # the last entry that changed the request's start in a way that no other field shows

    @classmethod
    def of(cls, log: Iterable[Entry]) -> "Context":
        """Needs the compaction in force and what it keeps, and may be given any other entries too."""
        entries = list(log)
        compactions = standing(entries)
        live = {0} | {compaction.id for compaction in compactions}
        compaction = compactions[-1] if compactions else None
        context = cls().extended(
            entry for entry in entries if not isinstance(entry, Instructions) or entry.compaction_id in live
        )
        return context.compacted(compaction) if compaction else context

    def extended(self, added: Iterable[Entry]) -> "Context":
        """With further entries. A `Compaction` or an `Undo` among them does not change what is kept."""
        instructions, checkpoint, model = self.instructions, self.checkpoint, self.model
        entries, pins, grants = list(self.entries), list(self.pins), list(self.grants)
        queued = {entry.id: entry for entry in self.queued}
        last_id, edited_at = self.last_id, self.edited_at
        for entry in added:
            last_id = max(last_id, entry.id)
            if isinstance(entry, Visible):
                entries.append(entry)
            match entry:
                case UserMessage():
                    queued.pop(entry.queued_id, None)
                case Queued():
                    queued[entry.id] = entry
                case Pin():
                    pins.append(entry)
                case Unpin():
                    pins = [pin for pin in pins if pin.id != entry.pin_id]
                    entries = [kept for kept in entries if kept.id != entry.pin_id]
                    edited_at = entry.id
                case Undo() if max(edited_at, instructions.id if instructions else 0) > entry.compaction_id:
                    edited_at = entry.id  # that later change would hide the undo from `epoch`
                case Instructions():
                    instructions = entry
                case Grant():
                    grants.append(entry)
                case Checkpoint():
                    checkpoint = entry
                case ModelChange():
                    model = entry.model
        waiting = list(queued.values())
        return Context(
            instructions,
            self.compaction,
            entries,
            pins,
            waiting,
            grants,
            checkpoint,
            model,
            last_id,
            edited_at,
        )

    def compacted(self, compaction: Compaction) -> "Context":
        """As it is with this compaction in force, committed or not."""
        stand_ins = {entry.id: entry for entry in compaction.replacements}
        kept = [stand_ins.get(e.id, e) for e in self.entries if e.id >= compaction.first_kept_id]
        return replace(self, compaction=compaction, entries=kept)

    @property
    def epoch(self) -> int:
        """Changes whenever something before the end of the request does."""
        starts = (entry.id for entry in (self.instructions, self.compaction) if entry)
        return max([self.edited_at, *starts])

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
            if isinstance(entry, AssistantMessage) and entry.usage and entry.usage.input:
                return entry.usage.input + entry.usage.output + later if entry.epoch == epoch else None
            later += entry.tokens
        return None

    @property
    def tokens(self) -> int:
        return max(self.counted_tokens, self.reported_tokens or 0)


def standing(log: Iterable[Entry]) -> list[Compaction]:
    """The compactions that have not been undone, oldest first."""
    compactions: list[Compaction] = []
    for entry in log:
        if isinstance(entry, Compaction):
            compactions.append(entry)
        elif isinstance(entry, Undo):
            compactions = [each for each in compactions if each.id < entry.compaction_id]
    return compactions
