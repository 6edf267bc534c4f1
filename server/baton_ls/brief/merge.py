"""Applying a model's changes to a brief. What the model leaves out stays, and what it repeats stays once."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from baton_ls.brief.evidence import users_words
from baton_ls.brief.history import History
from baton_ls.brief.likeness import alike, includes, share, words
from baton_ls.brief.model import OPEN_WORK, Brief, Item, Section
from baton_ls.brief.parse import ParsedItem
from baton_ls.brief.update import Update

_WORK: tuple[Section, ...] = ("done", *OPEN_WORK)
_ORDERS: tuple[Section, ...] = ("goal", "constraints")
# Where an item written under each heading may stand already. A step can repeat work that is in progress.
_SAME_AS: dict[Section, tuple[Section, ...]] = {
    "goal": ("goal",),
    "constraints": ("constraints", "notes"),
    "done": (*_WORK, "goal"),
    "in_progress": _WORK,
    "blocked": _WORK,
    "pending": _WORK,
    "next": ("next", "pending", "done"),
    "decisions": ("decisions",),
    "context": ("context", "notes"),
    "notes": ("notes", "context"),
}
_NAME = re.compile(r"(?<=`)[^\W\d]\w*(?=[`(])|\b\w+_\w+\b(?!\.\w)|\b[\w-]{2,}\.[a-z]{1,4}\b")
_ENTRY = re.compile(r"(?<![A-Za-z0-9_])e(\d{1,12})(?![A-Za-z0-9_])")


def merge(brief: Brief, update: Update, shown: Sequence[Item], history: History) -> Brief:
    """Returns the brief with a model's update. `shown` is all that the model was given. It blocks."""
    merging = _Merging(brief, shown, history)
    # A model that numbers its items as it goes puts old ids on new items, and soon invents one.
    ids_are_meant = {each.id for each in update.items if each.id} <= {item.id for item in shown}
    # Done comes last, so that it wins where a reply calls the same work both open and done.
    for written in sorted(update.items, key=lambda item: item.section == "done"):
        merging.add(written if ids_are_meant else replace(written, id=""))
    for item_id, reason in update.closed.items():
        merging.close(item_id, reason)
    merging.end_what_was_rewritten()
    merging.renew_steps()
    return replace(
        brief,
        items=_each_once(merging.items.values()),
        dismissed=tuple(dict.fromkeys(merging.dismissed)),
        next_number=merging.next_number,
    )


class _Merging:
    def __init__(self, brief: Brief, shown: Sequence[Item], history: History) -> None:
        self.items = {item.id: item for item in brief.items}
        self.seen = [self.items[item.id] for item in shown if item.id in self.items]
        self.facts = {item.id: item for item in shown if item.author == "fact"}
        self.history, self.deleted = history, brief.deleted
        self.dismissed, self.next_number = list(brief.dismissed), brief.next_number
        self.mentioned: dict[str, None] = {}  # ids, in the reply's order

    def add(self, written: ParsedItem) -> None:
        section, text = written.section or "notes", written.text
        if section == "conversation" or any(alike(text, each) for each in self.deleted):
            return
        if (old := self.items.get(written.id)) and self._may_change(old, section, text):
            is_bare = len(words(text)) <= 1
            if (
                section == "done"
                and old.section in OPEN_WORK
                and not is_bare
                and not words(text) & words(old.text)
            ):
                text = f"{old.text.rstrip('.')}: {text}"  # alone, "all green now" would not say what is
            self._restate(old, section, old.text if is_bare else text)
            return
        if not text or any(fact.text == text for fact in self.facts.values()):
            return
        if fact := self.facts.get(written.id):
            self.dismissed += fact.keys  # the model's account takes its place
        near = [item for item in self.items.values() if item.section in _SAME_AS[section]]
        if same := [item for item in near if _repeats(text, section, item)]:
            self._repeated(same, section, text)
        else:
            item_id, self.next_number = f"m{self.next_number}", self.next_number + 1
            self._put(Item(id=item_id, section=section, text=text, author="model", sources=self._cited(text)))

    def close(self, item_id: str, reason: str) -> None:
        if fact := self.facts.get(item_id):
            self.dismissed += fact.keys
        elif (item := self.items.get(item_id)) and item_id not in self.mentioned:
            # Only the user takes back a rule, or what they typed themselves.
            needs_user = item.section == "constraints" or item.author == "user"
            if not needs_user or self._cites_later_words(item, reason):
                self.dismissed += self.items.pop(item_id).keys

    def end_what_was_rewritten(self) -> None:
        """Drops what a model left out or reworded, if it wrote nearly everything again and so meant to."""
        old_ids = {item.id for item in self.seen}
        new = [item for item in self.items.values() if item.id in self.mentioned and item.id not in old_ids]
        left_out = [item for item in self.seen if item.id not in self.mentioned and item.id in self.items]
        reworded = [item for item in left_out if any(_rewords(each, item) for each in new)]
        lasting = [item for item in self.seen if item.section not in OPEN_WORK]
        restated = sum(item not in left_out or item in reworded for item in lasting if item.id in self.items)
        if restated < max(len(lasting) * 0.75, 3):
            return
        for item in left_out:
            overtaken = item.section != "done" and any(_follows_from(each, item) for each in new)
            ended = item.section in ("next", "blocked") or item in reworded or overtaken
            if ended and item.author == "model" and item.section not in _ORDERS:
                del self.items[item.id]

    def renew_steps(self) -> None:
        """Puts the reply's next steps first, and the earlier ones that it left out behind them."""
        steps = [self.items[each] for each in self.mentioned if each in self.items]
        steps = [item for item in steps if item.section == "next"]
        if not steps:
            return
        begun = [item.text for item in self.items.values() if item.section == "in_progress"]
        for item in list(self.items.values()):
            if item.id in self.mentioned or item.author != "model" or item.section != "next":
                continue
            if any(alike(item.text, each) for each in begun):
                del self.items[item.id]
            else:
                self.items[item.id] = replace(item, section="pending")
        for item in steps:
            self.items[item.id] = self.items.pop(item.id)

    def _may_change(self, old: Item, section: Section, text: str) -> bool:
        """Returns whether a model may change the item.

        A rule needs a citation of the user, as an id may be wrong.
        """
        if old.section != "constraints":
            return True
        return section == "constraints" and (not text or alike(old.text, text) or bool(self._cited(text)))

    def _repeated(self, same: list[Item], section: Section, text: str) -> None:
        old, *others = sorted(same, key=lambda item: item.author != "user")
        if old.section == "done" and section in ("next", "pending"):
            section, text = "done", old.text
        elif section == old.section and not words(text) > words(old.text):
            text = old.text
        for other in others:
            if section == "done" and other.author == "model" and other.section != "done":
                del self.items[other.id]
        self._restate(old, section, text)

    def _restate(self, old: Item, section: Section, text: str) -> None:
        if old.author == "user":  # their words stay, and only the state of their work moves
            moves = old.section in _WORK and section in _WORK
            self._put(replace(old, section=section) if moves else old)
        else:
            self._put(replace(old, section=section, text=text, sources=self._cited(text) or old.sources))

    def _cited(self, text: str) -> tuple[int, ...]:
        """Returns the entries with the user's words that the text cites."""
        history, cited = self.history, map(int, _ENTRY.findall(text)[:8])
        return tuple(each for each in cited if users_words(history.log.entry(history.position(each))))

    def _cites_later_words(self, item: Item, reason: str) -> bool:
        return max(map(self.history.position, self._cited(reason)), default=0) > self.history.position(
            item.place
        )

    def _put(self, item: Item) -> None:
        old = self.items.get(item.id)
        if old and (old.section != item.section or (old.text != item.text and old.section not in _ORDERS)):
            del self.items[item.id]  # it is now the newest of its section
        self.items[item.id] = item
        self.mentioned.pop(item.id, None)  # a step takes its place from Next Steps, not from Pending
        self.mentioned[item.id] = None


def _repeats(text: str, section: Section, old: Item) -> bool:
    if section == "goal":  # models word the goal anew each time
        return share(text, old.text) >= 0.6 and share(old.text, text) >= 0.6
    return alike(old.text, text) or (
        section == "done" and old.section in OPEN_WORK and includes(text, old.text)
    )


def _each_once(items: Iterable[Item]) -> tuple[Item, ...]:
    """Returns the items without repeats, since a change by id can give one item the words of another."""
    distinct: dict[tuple[str, ...], Item] = {}
    for item in items:
        said = re.sub(r"[`*]|\.$", "", item.text.lower()) if item.author == "model" else item.id
        distinct.setdefault((item.section, said), item)
    return tuple(distinct.values())


def _rewords(new: Item, old: Item) -> bool:
    """Returns whether `new` says the same in other words, with every name and number that `old` had."""
    exact = {word for word in words(old.text) if not word.isalpha()}
    keeps_names = exact <= words(new.text) and {*_NAME.findall(old.text)} <= {*_NAME.findall(new.text)}
    return new.section == old.section and keeps_names and share(old.text, new.text) >= 0.7


def _follows_from(new: Item, old: Item) -> bool:
    """Returns whether `new` is on the same matter, in a section that `old` could have moved to."""
    shared = words(new.text) & words(old.text)
    may_move = new.section == old.section or old.section in _SAME_AS[new.section]
    return may_move and len(shared) >= max(len(words(old.text)) / 4, 2)
