"""Where to cut a context, and how to make the part that is kept fit."""

from dataclasses import dataclass, field

from baton_ls.compaction.shorten import fitted
from baton_ls.session.context import Context, Visible
from baton_ls.session.entries import AssistantMessage, Message, Note, Pin, ToolResult, UserMessage
from baton_ls.session.log import Log
from baton_ls.session.messages import IMAGE_TOKENS


@dataclass(frozen=True, slots=True)
class Cut:
    first_kept_id: int
    kept_tokens: int = 0
    dropped_tokens: int = 0
    replacements: list[Message | Note] = field(default_factory=list)
    shortens: bool = False  # a kept entry is shorter than it was
    inside_turn: bool = False
    request_images: list[str] = field(default_factory=list)  # counted in `kept_tokens`


def find_cut(log: Log, context: Context, keep: int, at_most: int) -> Cut:
    """Returns a cut that keeps about `keep` tokens.

    The last exchange is always kept, and is shortened if it is over `at_most`.
    """
    entries = context.entries
    if not entries:
        return Cut(context.last_id + 1)
    tails = [0] * (len(entries) + 1)
    for index in reversed(range(len(entries))):
        tails[index] = tails[index + 1] + entries[index].tokens
    starts = _safe_starts(entries)
    fitting = [index for index in starts if tails[index] <= keep] or starts[-1:]
    # A whole turn needs no account of how it began, which is worth a tail of a somewhat different size.
    turns = [index for index in starts if isinstance(entries[index], UserMessage)]
    shorter = [index for index in turns if index >= fitting[0] and tails[index] * 5 >= keep * 4]
    longer = [index for index in turns if 0 <= tails[index] - tails[fitting[0]] <= keep // 10]
    start = (shorter or longer[::-1] or fitting)[0]

    kept = entries[start:]
    earlier = context.compaction.replacements if context.compaction else []
    images = _open_images(context, start)[: at_most // 2 // IMAGE_TOKENS or 1]
    at_most -= IMAGE_TOKENS * len(images)
    shortened = _shorten(log, kept, at_most) if tails[start] > at_most else {}
    stand_ins = {each.id: each for each in earlier if each.id >= kept[0].id} | shortened
    opening = next((each for each in kept if isinstance(each, Message)), None)
    return Cut(
        first_kept_id=kept[0].id,
        kept_tokens=sum(shortened.get(each.id, each).tokens for each in kept) + IMAGE_TOKENS * len(images),
        dropped_tokens=tails[0] - tails[start],
        replacements=list(stand_ins.values()),
        shortens=bool(shortened),
        inside_turn=isinstance(opening, AssistantMessage),
        request_images=images,
    )


def last_turn_tokens(context: Context) -> int:
    tokens = 0
    for entry in reversed(context.entries):
        tokens += entry.tokens
        if isinstance(entry, UserMessage):
            break
    return tokens


def _open_images(context: Context, start: int) -> list[str]:
    """Returns the user's images before `start` that no finished reply follows. No text can hold them."""
    images = list(context.compaction.request_images) if context.compaction else []
    for index, entry in enumerate(context.entries):
        if isinstance(entry, AssistantMessage) and entry.stop == "end" and not entry.calls:
            images = []
        elif isinstance(entry, UserMessage) and index < start:
            images += entry.images
    return images


def _safe_starts(entries: list[Visible]) -> list[int]:
    """Returns the indexes at which a cut parts no call from its result, and keeps the newest message."""
    unsafe: set[int] = set()
    asked_at: dict[str, int] = {}
    newest = 0
    for index, entry in enumerate(entries):
        if isinstance(entry, AssistantMessage):
            asked_at.update((call.id, index) for call in entry.calls)
        if isinstance(entry, ToolResult) and entry.call_id in asked_at:
            unsafe.update(range(asked_at.pop(entry.call_id) + 1, index + 1))
        elif isinstance(entry, Message):
            newest = index
    return [index for index in range(newest + 1) if index not in unsafe]


def _shorten(log: Log, kept: list[Visible], tokens: int) -> dict[int, Message | Note]:
    """Returns stand-ins by id. Small entries stay whole, and the large ones share what is left."""
    left = tokens - sum(each.tokens for each in kept if isinstance(each, Pin))
    by_size = sorted((each for each in kept if not isinstance(each, Pin)), key=lambda each: each.tokens)
    shortened = {}
    for index, entry in enumerate(by_size):
        share = max(left // (len(by_size) - index), 0)
        if entry.tokens > share:
            whole = log.entry(entry.id)  # the context may hold a stand-in already
            short = fitted(whole if isinstance(whole, Message | Note) else entry, share)
            if short.tokens < entry.tokens:
                entry = shortened[entry.id] = short
        left -= entry.tokens
    return shortened
