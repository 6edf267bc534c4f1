"""Applying a model's changes to a brief. What the model leaves out stays, and what it repeats stays once."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from baton_ls.brief.likeness import alike, includes, share, words
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.parse import ParsedItem
from baton_ls.brief.update import Update

_OPEN: tuple[Section, ...] = ("in_progress", "blocked", "pending", "next")
_WORK: tuple[Section, ...] = ("done", *_OPEN)
_ORDERS: tuple[Section, ...] = ("goal", "constraints")
# Where an item written under each heading may stand already. A step can repeat work that is in progress.
_SAME_AS: dict[Section, tuple[Section, ...]] = {
    "goal": ("goal",),
    "constraints": ("constraints", "notes"),
    "done": (*_WORK, "goal"),
    "in_progress": ("in_progress", "blocked", "pending", "next", "done"),
    "blocked": ("blocked", "in_progress", "pending", "next", "done"),
    "pending": _WORK,
    "next": ("next", "pending", "done"),
    "decisions": ("decisions",),
    "context": ("context", "notes"),
    "notes": ("notes", "context"),
}
_NAME = re.compile(r"(?<=`)[^\W\d]\w*(?=[`(])|\b\w+_\w+\b(?!\.\w)|\b[\w-]{2,}\.[a-z]{1,4}\b")
_CITED = re.compile(r"\b[eu](\d{1,9})\b")


def merge(brief: Brief, update: Update, shown: Sequence[Item], user_said: Callable[[int], str]) -> Brief:
    """`shown` is what the model was given, facts included. `user_said` gives a user entry's words."""
    # Small models number their items as they go, and so put old ids on new items.
    offered = {item.id for item in shown if can_be_cited(item)}
    merging = _Merging(brief, shown, all(each.id in offered for each in update.items if each.id))
    # Done comes last, so that it wins where a reply calls the same work both open and done.
    for written in sorted(update.items, key=lambda item: item.section == "done"):
        merging.add(written)
    for item_id, reason in update.closed.items():
        merging.close(item_id, reason, user_said)
    merging.end_what_was_rewritten()
    merging.renew_steps()
    return replace(
        brief,
        items=_each_once(merging.items.values()),
        superseded=merging.superseded,
        next_number=merging.next_number,
    )


def can_be_cited(item: Item) -> bool:
    """Finished work stays as it is. Of the facts, only the user's orders can end."""
    if item.author == "fact":
        return item.id.startswith("u") or (item.section in _ORDERS and bool(item.sources))
    return item.section != "done"


class _Merging:
    def __init__(self, brief: Brief, shown: Sequence[Item], ids_are_meant: bool) -> None:
        self.items = {item.id: item for item in brief.items}
        self.seen = [self.items[item.id] for item in shown if item.id in self.items]
        self.facts = {item.id: item for item in shown if item.author == "fact"}
        self.ids_are_meant = ids_are_meant
        self.superseded, self.next_number = dict(brief.superseded), brief.next_number
        self.mentioned: dict[str, None] = {}  # ids, in the reply's order

    def add(self, written: ParsedItem) -> None:
        section, text = written.section or "notes", written.text
        cited = self.items.get(written.id)
        if cited and cited.section in _SAME_AS[section] and self._changed_by_id(cited, section, text):
            return
        if not text:
            return
        near = [item for item in self.items.values() if item.section in _SAME_AS[section]]
        same = [item for item in near if alike(item.text, text)]
        if section == "done":
            same += (item for item in near if item.section in _OPEN and includes(text, item.text))
        elif section == "goal":  # models word the goal anew each time
            same += (item for item in near if share(text, item.text) >= 0.6)
        if same:
            self._repeated(list({item.id: item for item in same}.values()), section, text)
        elif not self._is_fact(written, section) and not self._echoes_work(text, section):
            self._put(Item(id=f"m{self.next_number}", section=section, text=text, author="model"))
            self.next_number += 1

    def close(self, item_id: str, reason: str, user_said: Callable[[int], str]) -> None:
        item = self.items.get(item_id) or self.facts.get(item_id)
        if not item or not can_be_cited(item) or item_id in self.mentioned:
            return
        if item.author == "model" and item.section not in _ORDERS:
            del self.items[item_id]
        else:
            # Only the user takes back an order, in a later message that speaks of the same thing.
            for entry_id in map(int, _CITED.findall(reason)):
                later = entry_id > max(item.sources, default=0)
                if later and (words(item.text) & words(user_said(entry_id))) - {"not"}:
                    self.items.pop(item_id, None)
                    self.superseded[item_id] = entry_id
                    return

    def end_what_was_rewritten(self) -> None:
        """A model that wrote nearly everything again has not forgotten what it left out or put otherwise."""
        old_ids = {item.id for item in self.seen}
        new = [item for item in self.items.values() if item.id in self.mentioned and item.id not in old_ids]
        left_out = [item for item in self.seen if item.id not in self.mentioned and item.id in self.items]
        reworded = [item for item in left_out if any(_rewords(each, item) for each in new)]
        lasting = [item for item in self.seen if item.section not in _OPEN]
        restated = sum(item not in left_out or item in reworded for item in lasting if item.id in self.items)
        if restated < max(len(lasting) * 0.75, 3):
            return
        for item in left_out:
            overtaken = item.section != "done" and any(_follows_from(each, item) for each in new)
            ended = item.section in ("next", "blocked") or item in reworded or overtaken
            if ended and item.author == "model" and item.section not in _ORDERS:
                del self.items[item.id]

    def renew_steps(self) -> None:
        """The reply's next steps come first. Earlier ones that it left out wait behind them."""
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

    def _changed_by_id(self, old: Item, section: Section, text: str) -> bool:
        """False when the text is about something else."""
        if old.section == "constraints" and not alike(old.text, text):
            return not text
        names, old_names = _names(text), _names(old.text)
        related = share(old.text, text) >= (0.5 if section == old.section else 0.3)
        other_names = names and not old_names <= names and (section == old.section or not names & old_names)
        if self.ids_are_meant and old.section != "goal":
            # A correction may keep few of its words. Open work is lost if it is mistaken for one.
            related |= len(words(old.text) & words(text)) >= (2 if old.section in _OPEN else 1)
            other_names = other_names and old.section in _OPEN and _is_twin(old.text, text)
        if other_names:
            return False
        if len(words(text)) <= 1:
            text = old.text
        elif not related and section == "done" and old.section in _OPEN:
            text = f"{old.text.rstrip('.')}: {text}"
        elif not related:
            return False
        self._restate(old, section, text)
        return True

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
        fixed = old.author == "user" or old.section == "constraints"
        self._put(replace(old, section=section, text=old.text if fixed else text))

    def _is_fact(self, written: ParsedItem, section: Section) -> bool:
        """A copy under any heading, but that steps and orders may repeat what stands elsewhere."""
        cited = self.facts.get(written.id)
        if cited and share(written.text, cited.text) >= 0.7:
            return True
        quoted = re.findall(r"`([^`\n]+)`", written.text)
        return any(
            alike(fact.text, written.text) or (fact.section == section and _is_part(written.text, fact.text))
            for fact in self.facts.values()
            if all(each in fact.text for each in quoted)
            if fact.section == section or (section not in ("next", *_ORDERS) and fact.section not in _ORDERS)
        )

    def _echoes_work(self, text: str, section: Section) -> bool:
        """Copied into the context, a step would stay there after it is done."""
        work = (item for item in self.items.values() if item.section in _WORK)
        return section in ("context", "notes") and any(words(item.text) == words(text) for item in work)

    def _put(self, item: Item) -> None:
        if item.id in self.items and self.items[item.id].section != item.section:
            del self.items[item.id]  # it is now the newest of its section
        self.items[item.id] = item
        self.mentioned.pop(item.id, None)  # a step takes its place from Next Steps, not from Pending
        self.mentioned[item.id] = None


def _each_once(items: Iterable[Item]) -> tuple[Item, ...]:
    """A change by id can give an item the words of another."""
    distinct: dict[tuple[str, ...], Item] = {}
    for item in items:
        said = re.sub(r"[`*]|\.$", "", item.text.lower()) if item.author == "model" else item.id
        distinct.setdefault((item.section, said), item)
    return tuple(distinct.values())


def _is_part(text: str, fact: str) -> bool:
    """A long quotation has the words of many a finding, and will fold or be overtaken before it."""
    return includes(fact, text) and len(words(fact)) <= 3 * len(words(text))


def _is_twin(one: str, other: str) -> bool:
    """The same words, but for the files and symbols."""
    return alike(_NAME.sub("", one), _NAME.sub("", other))


def _rewords(new: Item, old: Item) -> bool:
    exact = {word for word in words(old.text) if not word.isalpha()}
    keeps_names = exact <= words(new.text) and _names(old.text) <= _names(new.text)
    return new.section == old.section and keeps_names and share(old.text, new.text) >= 0.7


def _follows_from(new: Item, old: Item) -> bool:
    """On the same matter, and in a section that the old item could have moved to."""
    shared = words(new.text) & words(old.text)
    may_move = new.section == old.section or old.section in _SAME_AS[new.section]
    return may_move and len(shared) >= max(len(words(old.text)) / 4, 2)


def _names(text: str) -> set[str]:
    """The files and symbols in it."""
    return set(_NAME.findall(text))
