"""What the user changed in a document, as changes to the entries and items that it was made from."""

import difflib
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from baton_ls.brief.likeness import closeness
from baton_ls.brief.masking import mask
from baton_ls.brief.model import Brief, Item
from baton_ls.brief.parse import ParsedItem, parse
from baton_ls.brief.render import render
from baton_ls.brief.wording.quotations import read_quotation
from baton_ls.session.entries import Layout
from baton_ls.text import strip_escapes

_ALIKE = 0.5
_WORD = re.compile(r"[A-Za-z0-9_]+|\S")


def revised(brief: Brief, items: Sequence[Item], layout: Layout, text: str) -> tuple[Brief, list[Item]]:
    """Returns the brief with the edits that `text` makes to these items, and the items as edited.

    The result does not depend on how lines are wrapped, or on which bullets an editor prefers.
    """
    before = [_read(render([item], layout))[0] for item in items]
    after = _read(mask(strip_escapes(text)))
    origins = _origins(before, after)
    echoes = {at for at, origin in origins.items() if _passed_on(before[origin], at, after, items[origin])}
    stored = {item.id: item for item in brief.items}  # whole, where the document had room for a part only
    gone = {at: item for at, item in enumerate(items) if at not in origins.values()}
    edits = [(item.stamp, "") for item in gone.values() if item.stamp]
    shown: list[Item] = []
    for at, parsed in enumerate(after):
        old = items[origins[at]] if at in origins else None
        if old and _key(before[origins[at]]) == _key(parsed):
            shown.append(replace(old, unverified=parsed.unverified))
        elif old and at in echoes:
            shown.append(replace(old, text=parsed.text))
        elif old and old.stamp and parsed.section == old.section:
            edits.append((old.stamp, read_quotation(parsed.text).text))
            shown.append(replace(old, text=parsed.text))
        else:
            gone |= {origins[at]: old} if old else {}
            edits += [(old.stamp, "")] if old and old.stamp else []
            shown.append(_typed(parsed, f"m{brief.next_number + at}", old, shown[-1:], items))
    removed = [item for item in gone.values() if not item.stamp and item.kind != "pin"]
    listed = {item.id for item in items}
    written = [replace(stored.get(i.id, i), unverified=i.unverified) for i in shown if i.author != "fact"]
    brief = replace(
        brief,
        items=(*(item for item in brief.items if item.id not in listed), *written),
        dismissed=(*brief.dismissed, *(key for item in removed for key in item.keys)),
        deleted=(*brief.deleted, *(item.text for item in removed if item.author != "fact")),
        edits=(*brief.edits, *edits),
        next_number=brief.next_number + len(after),
    )
    return brief, shown


def _passed_on(before: ParsedItem, at: int, after: list[ParsedItem], item: Item) -> bool:
    """Applies an edit of an echo, such as the request under Goal, to the quotation that it repeats.

    Returns whether that quotation now has the change.
    """
    if item.kind not in ("request", "latest") or _key(before) == _key(after[at]):
        return False
    cited = set(map(int, re.findall(r"\(e(\d+)", before.text)))
    for index, said in enumerate(after):
        is_repeated = _citation(said) and read_quotation(said.text).entry in cited
        if is_repeated and (text := _patched(said.text, before.text, after[at].text)):
            after[index] = replace(said, text=text)
            return True
    return False


def _patched(text: str, old: str, new: str) -> str:
    """Returns the text with the changes that make `old` into `new`, or nothing if one has no clear place."""
    was, now = _WORD.findall(old), _WORD.findall(new)
    for tag, start, end, first, last in difflib.SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        # The word before a change tells one place from another, and gives an insertion a place.
        gone, wanted = _pattern(was[max(start - 1, 0) : end]), _pattern(now[max(first - 1, 0) : last])
        places, spelled = list(gone.finditer(text)), wanted.search(new)
        if wanted.search(text) and (tag == "insert" or not places):
            continue  # the user has made it there too
        if len(places) != 1 or not spelled:
            return ""
        text = text[: places[0].start()] + spelled[0] + text[places[0].end() :]
    return text


def _pattern(words: list[str]) -> re.Pattern[str]:
    """Returns a pattern that finds the words however the lines of a quotation are broken."""
    return re.compile(r"[\s>]*".join(map(re.escape, words)))


def joined(briefs: Sequence[Brief]) -> Brief:
    """Returns the newest brief, which is the last, with all that the user changed in the others."""
    if len(briefs) < 2:
        return briefs[0] if briefs else Brief()
    dismissed = _once(key for brief in briefs for key in brief.dismissed)
    deleted = _once(text for brief in briefs for text in brief.deleted)
    newest = briefs[-1]
    known = {item.text for item in newest.items}
    typed = {
        item.text: item
        for brief in briefs
        for item in brief.items
        if item.author == "user" and item.text not in known and not set(item.keys) & set(dismissed)
    }
    added = [replace(item, id=f"m{at}") for at, item in enumerate(typed.values(), newest.next_number)]
    staying = [item for item in newest.items if item.author == "user" or item.text not in deleted]
    return replace(
        newest,
        items=tuple(item for item in [*staying, *added] if not set(item.keys) & set(dismissed)),
        dismissed=dismissed,
        deleted=deleted,
        edits=tuple(dict.fromkeys(edit for brief in briefs for edit in brief.edits)),
        next_number=newest.next_number + len(added),
    )


def _once(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _typed(
    parsed: ParsedItem, item_id: str, old: Item | None, above: list[Item], all: Sequence[Item]
) -> Item:
    """Returns an item that the user typed. In the conversation it keeps its place among the turns."""
    section = parsed.section or "context"
    since = max((source for item in all for source in item.sources), default=0)
    if section == "conversation" and parsed.own_heading:
        section = "context"
    elif section == "conversation":
        since = next((each.place for each in above if each.section == section), 0)
    return Item(
        id=item_id,
        section=section,
        text=parsed.text,
        author="user",
        sources=old.sources if old else (),
        since=since,
        keys=(f"typed:{zlib.crc32(f'{since} {parsed.text}'.encode(errors='replace')):x}",),
        heading=parsed.own_heading,
    )


def _origins(before: list[ParsedItem], after: list[ParsedItem]) -> dict[int, int]:
    """Returns, for each edited item that is not new, the index of the item that it was."""
    origins: dict[int, int] = {}
    for key in (_key, _citation):
        free: dict[object, list[int]] = defaultdict(list)
        for at in sorted(set(range(len(before))) - set(origins.values())):
            free[key(before[at])].append(at)
        for at, item in enumerate(after):
            if at not in origins and key(item) and (same := free[key(item)]):
                origins[at] = same.pop(0)
    # What is left was reworded if it stands where a lost item stood, and is like it or alone there.
    aligned = [origins.get(at, -1 - at) for at in range(len(after))]
    matcher = difflib.SequenceMatcher(None, range(len(before)), aligned, autojunk=False)
    for _, start, end, first, last in matcher.get_opcodes():
        lost = sorted(set(range(start, end)) - set(origins.values()))
        new = [at for at in range(first, last) if at not in origins]
        for at in new:
            near = [each for each in lost if before[each].section == after[at].section]
            likeness, best = max(
                ((closeness(before[e].text, after[at].text), e) for e in near), default=(0, 0)
            )
            if near and (likeness > _ALIKE or (len(near) == len(new) == 1 and likeness)):
                origins[at] = best
                lost.remove(best)
    return origins


def _key(item: ParsedItem) -> object:
    return item.section, item.own_heading, re.sub(r"[\s>\\]", "", item.text)


def _citation(item: ParsedItem) -> object:
    quotation = read_quotation(item.text)
    return item.section == "conversation" and quotation.entry and (quotation.entry, quotation.label[:4])


def _read(text: str) -> list[ParsedItem]:
    parsed = parse(text)
    # An id is cited by models only. In a person's text the brackets are their own.
    items = [replace(item, text=f"[{item.id}] {item.text}") if item.id else item for item in parsed.items]
    # A heading of their own with nothing under it is a statement.
    used = {item.heading for item in items}
    for heading, following in zip_longest(parsed.headings, parsed.headings[1:]):
        if not (heading.section or heading in used or (following and following.level > heading.level)):
            items.append(ParsedItem(None, None, heading.title, heading.line, heading.line + 1))
    return items
