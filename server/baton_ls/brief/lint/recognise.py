"""Telling a handoff from all other Markdown."""

import re
from pathlib import PurePosixPath

from baton_ls.brief.mark import mark_of
from baton_ls.brief.parse import MAX_CHARACTERS, Heading, heading_key, parse

_NAMED = re.compile(r"(?:^|[._ -])hand-?off(?:[._ -].*)?\.(?:md|markdown)$")
_ABOUT = re.compile(r"\b(?:guide|format|spec|design|howto|docs?|faq|tutorial|protocol|prompt|api)\b")
_MANUALS = {"doc", "docs", "documentation", "wiki", "site", "website", "content", "guide", "guides", "blog"}
_PROMPTS = {"prompts", "commands", "skills", "templates"}  # these spell out the format for a model to fill in
# No plan, README or minutes of a meeting have these.
_TELLING = re.compile(r"critical[ \t]+context|constraints[ \t]+(?:&|and)[ \t]+preferences|hand-?off", re.I)


def is_handoff(name: str, text: str) -> bool:
    """Returns whether the file is a handoff. `name` is its path, or as much of the path's end as is known."""
    if mark_of(text):
        return True
    path = PurePosixPath(name.replace("\\", "/").lower())
    named = bool(_NAMED.search(path.name))
    if path.suffix not in (".md", ".markdown", "") or path.parent.name in _PROMPTS or path.stem == "skill":
        return False
    if named and "template" in path.stem:
        return False
    if named and not _ABOUT.search(path.stem.replace("_", "-")):
        return not _MANUALS & set(path.parent.parts[-2:]) or _count_sections(_headings(text)) >= 2
    headings = _headings(text) if _TELLING.search(text) else []
    titled = headings and heading_key(headings[0].title).split()[:1] == ["handoff"]
    telling = any(heading.section and _TELLING.search(heading.title) for heading in headings)
    return _count_sections(headings) >= 3 and bool(titled or telling)


def _headings(text: str) -> list[Heading]:
    return parse(text).headings if len(text) <= MAX_CHARACTERS else []


def _count_sections(headings: list[Heading]) -> int:
    return len({heading.section for heading in headings} - {None, "notes"})
