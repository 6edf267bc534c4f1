"""Telling a handoff from all other Markdown."""

import re
from pathlib import PurePosixPath

from baton_ls.brief.mark import mark_of
from baton_ls.brief.parse import MAX_CHARACTERS, heading_key, parse

_NAMED = re.compile(r"(?:^|[._ -])hand-?off(?:[._ -].*)?\.(?:md|markdown)$")
_ABOUT = re.compile(r"\b(?:guide|format|spec|design|template|howto|docs?|faq|tutorial|protocol|prompt|api)\b")
_MANUALS = {"doc", "docs", "documentation", "wiki", "site", "website", "content", "guide", "guides", "blog"}
_PROMPTS = {"prompts", "commands", "skills", "templates"}  # these spell out the format for a model to fill in
# No plan, README or minutes of a meeting have these.
_TELLING = re.compile(r"critical[ \t]+context|constraints[ \t]+(?:&|and)[ \t]+preferences|hand-?off", re.I)


def is_handoff(name: str, text: str) -> bool:
    """`name` is the file's path, or as much of its end as is known."""
    if mark_of(text):
        return True
    path = PurePosixPath(name.replace("\\", "/").lower())
    folders = set(path.parent.parts[-2:])
    named = bool(_NAMED.search(path.name))
    if path.suffix not in (".md", ".markdown", "") or path.parent.name in _PROMPTS or path.stem == "skill":
        return False
    if named and not folders & _MANUALS and not _ABOUT.search(path.stem.replace("_", "-")):
        return True
    if len(text) > MAX_CHARACTERS or not (named or _TELLING.search(text)):
        return False
    headings = parse(text).headings
    sections = {heading.section for heading in headings} - {None, "notes"}
    if named and not _ABOUT.search(path.stem.replace("_", "-")):
        return len(sections) >= 2
    telling = (
        heading.section or (heading is headings[0] and heading_key(heading.title).split()[:1] == ["handoff"])
        for heading in headings
        if _TELLING.search(heading.title)
    )
    return len(sections) >= 3 and any(telling)
