"""The rules on what a document says, and on what it must not leave out."""

import re
from collections.abc import Iterator

from baton_ls.brief.lint import self_reference
from baton_ls.brief.lint.document import Document, Finding, Fix, Severity
from baton_ls.brief.masking import MASK, find_secrets
from baton_ls.brief.parse import ParsedItem, section_named

_OPEN = ("in_progress", "blocked", "pending", "next")


def check_sections(document: Document) -> Iterator[Finding]:
    """Reports a missing goal or next step, since a reader cannot do without them."""
    first = {each.section: each for each in reversed(document.headings) if each.section}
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
        section, name = section_named(title), title.lstrip("# ")
        if section in filled:
            continue
        if section and section in first:
            yield Finding(document.lines(first[section].line), "error", code, f"{name} is empty")
        else:
            fix = Fix(f"Add {name}", (edit,))
            yield Finding(document.lines(line), "error", code, f"There is no {name} section", (fix,))


def check_items(document: Document) -> Iterator[Finding]:
    goal = "\n".join(item.text for item in document.items if item.section == "goal")
    about_handoffs = self_reference.is_about_handoffs(goal)
    done = {_gist(item.text): item for item in document.items if item.section == "done"}
    for item in document.items:
        if item.section == "conversation":  # it is quoted, and nobody's to reword
            continue
        if item.section == "done" or item.section in _OPEN:
            yield from _handoff_as_work(document, item, about_handoffs)
        if item.section in _OPEN and not item.checked and (twin := done.get(_gist(item.text))):
            yield _done_and_open(document, twin, item)
        if item.section == "done" and item.checked is False:
            yield _unchecked(document, item)


def check_secrets(document: Document) -> Iterator[Finding]:
    for start, end in find_secrets(document.text):
        fix = Fix("Mask the secret", (document.edit(start, end, MASK),))
        message = "This is a secret: mask it, and replace it if the document was shared"
        yield Finding(document.range(start, end), "error", "secret", message, (fix,))


def _handoff_as_work(document: Document, item: ParsedItem, about_handoffs: bool) -> Iterator[Finding]:
    if span := document.reading(
        self_reference.handoff_as_work, document.source(item), about_handoffs=about_handoffs
    ):
        at = document.line_start(item.line)
        message = "Writing the handoff is not part of the task: the reader may write another"
        fixes = (_removal(document, item, "Remove this item"),)
        yield Finding(
            document.range(at + span[0], at + span[1]), "warning", "handoff-as-work", message, fixes
        )


def _done_and_open(document: Document, done: ParsedItem, still_open: ParsedItem) -> Finding:
    # A next step may well repeat finished work ("Run the tests").
    severity: Severity = "warning" if still_open.section == "next" else "error"
    fixes = (
        _removal(document, still_open, "It is done: remove this item"),
        _removal(document, done, "It is open: remove it from Done"),
    )
    message = f"This item is also listed as done, on line {done.line + 1}"
    return Finding(document.lines(still_open.line), severity, "done-and-open", message, fixes)


def _unchecked(document: Document, item: ParsedItem) -> Finding:
    box = document.text.index("[ ]", document.line_start(item.line))
    fix = Fix("Check the box", (document.edit(box, box + 3, "[x]"),))
    message = "This item stands under Done with an empty box"
    return Finding(document.range(box, box + 3), "warning", "done-and-open", message, (fix,))


def _removal(document: Document, item: ParsedItem, title: str) -> Fix:
    return Fix(
        title, (document.edit(document.line_start(item.line), document.line_start(item.end_line), ""),)
    )


def _gist(text: str) -> str:
    """Returns one key for "Add retries" and "Added retries.", but two for `a < b` and `a > b`."""
    verb, _, rest = " ".join(re.sub(r"[`*]", "", text).lower().split()).rstrip(".!").partition(" ")
    stem = re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=\w\w)(?:ied|ed|e|y)$", "", verb))
    return f"{stem} {rest}"
