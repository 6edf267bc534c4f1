"""From items to Markdown."""

from collections.abc import Iterable

from baton_ls.brief.layouts import BLOCK, BLOCKED, LAYOUTS, PARENTS, UNVERIFIED, Form
from baton_ls.brief.model import Item
from baton_ls.brief.parse import LINE_END, needs_escape
from baton_ls.text import one_line


def render(items: Iterable[Item], layout: Form, *, ids: bool = False) -> str:
    """Returns the items as Markdown, without empty sections. Ids are only for the model that updates them."""
    listed = list(items)
    blocks: list[str] = []
    opened = set()
    for heading, sections in BLOCK if layout == "block" else LAYOUTS[layout]:
        under = [item for section in sections for item in listed if item.section == section]
        if not under:
            continue
        if (parent := PARENTS.get(heading)) and parent not in opened and layout != "block":
            blocks.append(parent)
        opened |= {heading, parent}
        # Items under a heading of the user's come last, or that heading would take in the others.
        groups: dict[str, list[Item]] = {"": []}
        for item in under:
            groups.setdefault(item.heading, []).append(item)
        for own, items in groups.items():
            lines = (_item(item, _marker(heading, at), layout, ids) for at, item in enumerate(items, 1))
            blocks.append("\n".join([f"#### {own}" if own else heading, *lines]))
    return "\n\n".join(blocks) + "\n" if blocks else ""


def _marker(heading: str, number: int) -> str:
    if heading == "## Next Steps":
        return f"{number}. "
    if heading == "### Done":
        return "- [x] "
    return "- [ ] " if heading in ("### In Progress", "### Pending") else "- "


def _item(item: Item, marker: str, layout: Form, ids: bool) -> str:
    first, *rest = LINE_END.split(item.text.strip())
    if needs_escape(first):
        first = f"\\{first}"
    label = f"[{item.id}] " if ids else ""
    if item.section == "blocked" and layout == "handoff":
        label += BLOCKED
    if first.startswith(("```", "~~~")):  # a fence opens only at the start of a line
        first, rest = "", [first, *rest]
    if item.unverified:
        note = UNVERIFIED.format(one_line(item.unverified, 400))
        first = (first + note).lstrip()
    # Indented, nothing inside an item can pass for a heading or for another item.
    indent = " " * (marker.index(" ") + 1)
    return "\n".join([f"{marker}{label}{first}".rstrip(), *(f"{indent}{line}".rstrip() for line in rest)])
