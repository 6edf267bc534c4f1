"""Which sections a document has, and their order."""

import difflib
from collections.abc import Iterator

from baton_ls.brief.layouts import HEADINGS, LAYOUTS, PROGRESS
from baton_ls.brief.lint.document import Document, Finding, Fix
from baton_ls.brief.masking import mask
from baton_ls.brief.model import Section
from baton_ls.brief.parse import Heading, heading_key, section_named
from baton_ls.session.entries import Layout
from baton_ls.text import one_line

_TITLES = {section_named(title): title for layout in LAYOUTS.values() for title, _ in layout}
# What other authors call a section. These only suggest a fix: the parser does not take them for it.
_SYNONYMS: dict[str, Section] = {
    **dict.fromkeys(["objective", "task", "purpose"], "goal"),
    **dict.fromkeys(["requirements", "rules", "preferences"], "constraints"),
    **dict.fromkeys(["context", "background", "gotchas", "key files", "current state"], "context"),
    **dict.fromkeys(["todo", "to do", "next", "next actions", "remaining work"], "next"),
    "blockers": "blocked",
}


def check_sections(document: Document) -> Iterator[Finding]:
    first: dict[str, Heading] = {}
    for heading in document.headings:
        if heading.section and first.setdefault(_title(heading), heading) is not heading:
            message = (
                f"{_name(_title(heading))} is already a section, on line {first[_title(heading)].line + 1}"
            )
            yield Finding(document.lines(heading.line), "warning", "duplicate-section", message)
    yield from _missing(document, first)
    yield from _unknown(document)
    yield from _disordered(document, list(first.values()))


def _missing(document: Document, first: dict[str, Heading]) -> Iterator[Finding]:
    filled = {item.section for item in document.items}
    top = document.line_start(
        min((heading.line for heading in first.values()), default=document.content_end())
    )
    last = max(document.content_end() - 1, 0)
    bottom = document.line_end(last) if document.content_end() else top
    for title, code, line, edit in [
        ("## Goal", "missing-goal", 0, document.edit(top, top, "## Goal\n- \n\n")),
        (
            "## Next Steps",
            "missing-next-steps",
            last,
            document.edit(bottom, bottom, "\n\n## Next Steps\n1. "),
        ),
    ]:
        if section_named(title) in filled:
            continue
        name = _name(title)
        if title in first:
            yield Finding(document.lines(first[title].line), "error", code, f"{name} is empty")
        else:
            fix = Fix(f"Add {name}", (edit,))
            yield Finding(document.lines(line), "error", code, f"There is no {name} section", (fix,))


def _unknown(document: Document) -> Iterator[Finding]:
    """A title above the sections is fine, and so is a subheading inside one."""
    level = min((heading.level for heading in document.headings if heading.section), default=2)
    above: Heading | None = None
    for index, heading in enumerate(document.headings):
        inside = above and heading.level > above.level and _title(above) != PROGRESS
        if not heading.section and not inside and not (index == 0 and heading.level < max(level, 2)):
            message = f"“{one_line(mask(heading.title), 60)}” is not a section of a handoff"
            yield Finding(
                document.lines(heading.line),
                "warning",
                "unknown-section",
                message,
                _renames(document, heading),
            )
        if heading.section or not inside:
            above = heading


def _renames(document: Document, heading: Heading) -> tuple[Fix, ...]:
    known = HEADINGS | _SYNONYMS
    key = heading_key(heading.title[:40])
    close = [name for name in known if f" {name} " in f" {key} "]  # "Key decisions made"
    close = close or difflib.get_close_matches(key, known, n=1, cutoff=0.8)
    if not close:
        return ()
    title = _TITLES[known[close[0]]]
    edit = document.edit(document.line_start(heading.line), document.line_end(heading.line), title)
    return (Fix(f"Rename to {_name(title)}", (edit,)),)


def _disordered(document: Document, headings: list[Heading]) -> Iterator[Finding]:
    """Held against the layout that it is nearer to, and blaming as few headings as will explain it."""
    layouts: list[Layout] = ["handoff", "summary"]
    layout = max(layouts, key=lambda each: len(_in_order(headings, each)))
    in_order = _in_order(headings, layout)
    for heading in headings:
        if heading not in in_order:
            after = [each for each in in_order if _rank(each, layout) <= _rank(heading, layout)]
            place = f"after {_name(_title(after[-1]))}" if after else "first"
            message = f"{_name(_title(heading))} belongs {place}"
            fixes = (_reorder(document, layout),)
            yield Finding(document.lines(heading.line), "warning", "section-order", message, fixes)


def _in_order(headings: list[Heading], layout: Layout) -> list[Heading]:
    """The longest run, gaps allowed, that follows the layout."""
    runs: list[list[Heading]] = []
    for heading in headings:
        fitting = (run for run in runs if _rank(run[-1], layout) <= _rank(heading, layout))
        runs.append([*max(fitting, key=len, default=[]), heading])
    return max(runs, key=len, default=[])


def _reorder(document: Document, layout: Layout) -> Fix:
    """Each section moves with all that stands between it and the next, so nothing is lost."""
    headings = [heading for heading in document.headings if heading.section]
    end = document.line_end(document.content_end() - 1)
    starts = [document.line_start(heading.line) for heading in headings]
    blocks = [
        document.text[start:stop].rstrip() for start, stop in zip(starts, [*starts[1:], end], strict=True)
    ]
    order = sorted(range(len(blocks)), key=lambda index: _rank(headings[index], layout))
    text = "\n\n".join(blocks[index] for index in order)
    return Fix("Put the sections in order", (document.edit(starts[0], end, text),))


def _rank(heading: Heading, layout: Layout) -> float:
    ranks = {section: rank for rank, (_, sections) in enumerate(LAYOUTS[layout]) for section in sections}
    return ranks["done"] - 0.5 if _title(heading) == PROGRESS else ranks[heading.section or "notes"]


def _title(heading: Heading) -> str:
    """The heading as Baton writes it, or nothing."""
    return PROGRESS if heading_key(heading.title) == "progress" else _TITLES.get(heading.section, "")


def _name(title: str) -> str:
    return title.lstrip("# ")
