"""Applying a model's changes to a brief. What the model leaves out stays, and what it repeats stays once."""

import re
from collections.abc import Callable, Sequence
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
    merging = _Merging(brief, [item for item in shown if item.author == "fact"])
    # Done comes last, so that it wins where a reply calls the same work both open and done.
    for written in sorted(update.items, key=lambda item: item.section == "done"):
        merging.add(written)
    for item_id, reason in update.closed.items():
        merging.close(item_id, reason, user_said)
    merging.renew_steps()
    return replace(
        brief,
        items=tuple(merging.items.values()),
        superseded=merging.superseded,
        next_number=merging.next_number,
    )


def can_be_cited(item: Item) -> bool:
    """Finished work stays as it is. Of the facts, only the user's orders can end."""
    if item.author == "fact":
        return item.id.startswith("u") or (item.section in _ORDERS and bool(item.sources))
    return item.section != "done"


class _Merging:
    def __init__(self, brief: Brief, facts: list[Item]) -> None:
        self.earlier = brief.items
        self.items = {item.id: item for item in brief.items}
        self.facts = {item.id: item for item in facts}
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

    def renew_steps(self) -> None:
        """The reply's next steps come first. Earlier ones that it left out wait behind them."""
        steps = [self.items[each] for each in self.mentioned if each in self.items]
        steps = [item for item in steps if item.section == "next"]
        if not steps:
            return
        # A model that wrote nearly everything again has not forgotten what it left out.
        lasting = [item.id for item in self.earlier if item.section not in _OPEN]
        rewritten = sum(each in self.mentioned for each in lasting) >= max(len(lasting) * 0.75, 2)
        begun = [item.text for item in self.items.values() if item.section == "in_progress"]
        for item in list(self.items.values()):
            if item.id in self.mentioned or item.author != "model":
                continue
            if (rewritten and item.section in ("next", "blocked")) or (
                item.section == "next" and any(alike(item.text, each) for each in begun)
            ):
                del self.items[item.id]
            elif item.section == "next":
                self.items[item.id] = replace(item, section="pending")
        for item in steps:
            self.items[item.id] = self.items.pop(item.id)

    def _changed_by_id(self, old: Item, section: Section, text: str) -> bool:
        """False when the text is about something else: small models put old ids on new items."""
        names, old_names = _names(text), _names(old.text)
        if old.section == "constraints" and not alike(old.text, text):
            return not text
        if (
            names
            and old_names
            and not old_names <= names
            and (section == old.section or not names & old_names)
        ):
            return False
        related = share(old.text, text) >= (0.5 if section == old.section else 0.3)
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
        if old.section == "done" and section in ("done", "next", "pending"):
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
        return any(
            alike(fact.text, written.text) or (fact.section == section and includes(fact.text, written.text))
            for fact in self.facts.values()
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
        self.mentioned[item.id] = None


def _names(text: str) -> set[str]:
    """The files and symbols in it."""
    return set(_NAME.findall(text))
