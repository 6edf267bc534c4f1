"""From the ways that models lay out a reply to items that each make sense alone, in the right section."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from baton_ls.brief.model import Section
from baton_ls.brief.parse import Parsed, ParsedItem, heading_key, parse, section_named

OWN_TITLES = ("closed", "short summary")  # in a reply, and in no document
_STATUSES: tuple[Section, ...] = ("done", "in_progress", "blocked", "pending")
_LISTED = re.compile(r" *(?:[-*+]|\d+[.)])\s")
_LABEL = re.compile(r"[*_]{1,2}([^*\n]{2,60}?):?[*_]{1,2}:?|([^*\n]{2,40}):")
_STATUS = re.compile(r"([^:`\n]{4,30})(?::[*_]{0,2} *|(?=\n *[-*+] ))(.+)", re.DOTALL)
_TABLE_RULE = re.compile(r"(?=.*\|)[ |:]*--[ |:-]*")


def reshaped(parsed: Parsed) -> Iterator[tuple[ParsedItem, str]]:
    """Yields each item, with the label or heading of the model's own that it stands under."""
    heading, label, is_used = None, "", False
    for item, following in zip_longest(parsed.items, parsed.items[1:]):
        is_listed = bool(_LISTED.match(parsed.lines[item.line]))
        title = item.heading.title if item.heading else ""
        if heading_key(title) in OWN_TITLES:
            yield item, ""
            continue
        if item.heading is not heading or (is_used and not is_listed):
            heading, label = item.heading, _label_of(item, title)
        leads = following and following.heading is heading  # otherwise a line in bold is a statement
        if leads and not is_listed and (found := _LABEL.fullmatch(item.text)):
            label, is_used = found[1] or found[2], False
            continue
        is_used = True
        named = _by_status(item)
        for each in _rows(item) or named or [item]:
            if section := section_named(label):
                yield replace(each, section="done" if each.checked else section), ""
            else:
                yield each, "" if named and not item.section else label


def _label_of(item: ParsedItem, title: str) -> str:
    """Returns the model's own heading, or nothing for one of the format. "Completed work" is "Completed"."""
    if section_named(title):
        return ""
    opening = (" ".join(heading_key(title).split()[:count]) for count in (2, 1))
    named = next((each for each in opening if section_named(each) and each != "progress"), "")
    return named if named and item.section in (None, "in_progress") else title.strip("*: ")


def _by_status(item: ParsedItem) -> list[ParsedItem]:
    """Moves an item such as `- **Done**: …` to its section, if it is under Progress or no known heading."""
    found = _STATUS.fullmatch(item.text)
    section = section_named(found[1]) if found else None
    applies = not item.section or (item.section == "in_progress" and section in _STATUSES)
    if not (found and section and applies):
        return []
    inner = parse(f"## {heading_key(found[1])}\n{found[2]}")
    return [
        replace(each, id=each.id or item.id, line=item.line, heading=item.heading) for each in inner.items
    ]


def _rows(item: ParsedItem) -> list[ParsedItem]:
    """Returns an item for each row of a table, so that a later reply can change one."""
    lines = item.text.split("\n")
    if len(lines) < 3 or not _TABLE_RULE.fullmatch(lines[1]) or not all("|" in line for line in lines):
        return []
    names, _, *rows = ([cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip(" |"))] for line in lines)
    items = []
    for row in rows:
        cells = [(name, cell) for name, cell in zip(names, row, strict=False) if cell and name != "#"]
        section = item.section
        status = next((cell for cell in cells if section_named(cell[1]) in _STATUSES), None)
        if status and section in _STATUSES:
            section = section_named(status[1])
            cells.remove(status)
        if cells:
            first = f"**{cells[0][1].strip('*')}**" if section == "decisions" else cells[0][1]
            rest = "; ".join(cell if len(names) == 2 else f"{name}: {cell}" for name, cell in cells[1:])
            items.append(replace(item, section=section, text=f"{first}: {rest}" if rest else first))
    return items
