"""An item that may go into a document, in forms of growing length, and how much each is worth."""

import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.files import File, is_outside
from baton_ls.brief.facts.plan import Checklist
from baton_ls.brief.model import Brief, Item, Section
from baton_ls.brief.repo import RepoState

# Ranks: the lowest is taken first. Older material adds its age to its rank.
KEPT = 0  # never folds
NEEDED = 10
WRITTEN = 13  # up to 14: a model's items, which cannot be read from the log again
USEFUL = 30
HELPFUL = 50
SPARE = 70

_PATH = re.compile(r"(?<![\w./-])[\w./-]+\.\w+")
Form = tuple[float, str]  # a rank and a text


@dataclass(frozen=True, slots=True)
class Offer:
    item: Item
    forms: tuple[Form, ...]  # shortest first
    said: tuple[str, ...] = ()  # a written item that holds all of these makes the offer redundant


def offer(name: str, section: Section, source: int, *forms: Form, said: tuple[str, ...] = ()) -> Offer:
    item = Item(id=name, section=section, text="", author="fact", sources=(source,) if source else ())
    return Offer(item, forms, said)


def hashed(letter: str, text: str) -> str:
    """An id for a fact that has no entry of its own."""
    return f"{letter}{zlib.crc32(text.encode('utf-8', 'replace'))}"


@dataclass
class Scene:
    """What the wording is done from."""

    facts: Facts
    brief: Brief
    focus: frozenset[str]  # its words, in lower case
    repo: RepoState | None

    def is_in_focus(self, text: str) -> bool:
        return any(word in text.lower() for word in self.focus)

    def is_new(self, entry_id: int) -> bool:
        """Whether no model has written about this entry yet."""
        return not self.brief.items or entry_id > self.brief.covers

    def has_written(self, section: Section) -> bool:
        return any(item.section == section for item in self.brief.items)

    def is_gone(self, file: File) -> bool:
        if file.deleted or not self._workspace or is_outside(file.path):
            return file.deleted
        return not os.path.lexists(self._workspace / file.path)

    def is_stale(self, text: str) -> bool:
        """Whether it names a file that has since been moved or deleted."""
        return any(path in self._former_names for path in _PATH.findall(text))

    @property
    def checklist(self) -> Checklist | None:
        """The plan file, unless it is gone or the work has long left it behind."""
        kept = self.facts.plan.checklist
        return kept if kept and self.facts.last_id - kept.id < 120 and not self.is_stale(kept.path) else None

    @cached_property
    def _workspace(self) -> Path | None:
        root = self.facts.header.workspace
        return Path(root) if root and os.path.isdir(root) else None  # noqa: PTH112 - Path raises on a long name

    @cached_property
    def _former_names(self) -> set[str]:
        files = self.facts.files
        present = (file.path for file in files.known.values() if not file.deleted)
        return endings(files.former) - endings(present)


def endings(paths: Iterable[str]) -> set[str]:
    return {path.split("/", depth)[-1] for path in paths for depth in range(path.count("/") + 1)}
