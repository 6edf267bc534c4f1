"""From Markdown to headings and items, with their lines. Models, people and other agents all write it."""

import functools
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from baton_ls.brief.layouts import BLOCKED, HEADINGS, UNVERIFIED
from baton_ls.brief.model import Section
from baton_ls.errors import BatonError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_CHARACTERS = 1_000_000  # sixty times a full document
LINE_END = re.compile(r"\r\n|\r|\n")
_MAX_NESTING = 8
_MARKER = re.compile(r" *(?:[-*+]|\d{1,9}[.)])(?: {1,4}|\t|$)")
_CHECKBOX = re.compile(r"\[([ xX])\](?:\s+|$)")
_ID = re.compile(r"\[([a-z][0-9][0-9a-z]{0,11})\](?!\():?\s*")
# Headings in all but syntax: a line in bold, an underlined one, and one with no space after its #.
_LOOSE_HEADING = re.compile(
    r"^(?:\*\*([^*\n]{1,40})\*\*:?|(#{1,6})\xa0?(\w.{0,40})|(\w.{0,40})\n(?:={3,}|-{3,}))[ \t]*$",
    re.MULTILINE,
)
UNVERIFIED_NOTE = re.compile(
    " ?" + re.escape(UNVERIFIED.lstrip()).replace(r"\{\}", r"([^\r\n]{1,400})") + r"(?=\r|$)", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class Heading:
    title: str
    level: int
    line: int  # from 0
    section: Section | None  # None when it is not one of the brief's


@dataclass(slots=True)
class ParsedItem:
    heading: Heading | None  # the nearest one above
    section: Section | None  # None outside the brief's sections
    text: str
    line: int
    end_line: int  # exclusive
    id: str = ""  # as cited in an update
    checked: bool | None = None
    unverified: str = ""
    own_heading: str = ""  # the headings above it that are none of the brief's


@dataclass(slots=True)
class Parsed:
    lines: list[str]
    headings: list[Heading] = field(default_factory=list)
    items: list[ParsedItem] = field(default_factory=list)


def parse(text: str) -> Parsed:
    """Parses a document.

    Each top-level list item or other block is an item, and code joins the item before.
    """
    if len(text) > MAX_CHARACTERS:
        raise BatonError(f"A handoff document can have at most {MAX_CHARACTERS:,} characters")
    parsed = Parsed(LINE_END.split(text.removeprefix("\ufeff")))
    tokens = _markdown().parse(_LOOSE_HEADING.sub(_as_heading, "\n".join(parsed.lines)))
    heading = known = None
    own: list[Heading] = []
    for index, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or (token.level == 0 and "list" not in token.type)):
            continue
        start, end = token.map
        while end > start + 1 and not parsed.lines[end - 1].strip():
            end -= 1
        block = "\n".join(parsed.lines[start:end])
        if token.type == "heading_open":
            title = tokens[index + 1].content
            heading = Heading(title, int(token.tag[1]), start, section_named(title))
            parsed.headings.append(heading)
            is_title = len(parsed.headings) == 1 and heading.level == 1
            own = (
                [] if heading.section or is_title else [*(h for h in own if h.level < heading.level), heading]
            )
            if heading.section or (known and heading.level <= known.level):
                known = heading if heading.section else None
        elif token.type == "hr" or (block.lstrip().startswith("<!--") and block.rstrip().endswith("-->")):
            continue
        elif token.type == "fence" and parsed.items and parsed.items[-1].heading is heading:
            parsed.items[-1].text += "\n" + block
            parsed.items[-1].end_line = end
        else:
            item = ParsedItem(heading, known.section if known else None, block.strip(), start, end)
            item.own_heading = ": ".join(each.title.rstrip(":") for each in own)
            parsed.items.append(_read_marks(item, parsed.lines[start:end] if is_item else None))
    parsed.items = [item for item in parsed.items if item.text or item.id]
    return parsed


def section_named(title: str) -> Section | None:
    return HEADINGS.get(heading_key(title))


def heading_key(title: str) -> str:
    """Returns a heading without its numbers, punctuation and emoji, or a remark in brackets."""
    return " ".join(re.findall(r"[^\W\d_]+", re.split(r" \(|（", title)[0].lower()))


def needs_escape(text: str) -> bool:
    """Returns whether an item's first line would be read as a checkbox, an id or a rule."""
    bare = text.lstrip("\\")
    return bool(_CHECKBOX.match(bare) or _ID.match(bare) or re.fullmatch(r"-[- \t]*", bare))


def _as_heading(loose: re.Match[str]) -> str:
    """Rewrites a loosely written heading of the format as Markdown, on as many lines as before."""
    title = loose[1] or loose[3] or loose[4]
    return f"{loose[2] or '##'} {title}" + "\n" * loose[0].count("\n") if section_named(title) else loose[0]


def _read_marks(item: ParsedItem, list_lines: list[str] | None) -> ParsedItem:
    """Take the bullet, checkbox, id and Baton's own labels off the text."""
    if list_lines and (marker := _MARKER.match(list_lines[0])):
        indent = re.compile(rf"\t| {{0,{max(marker.end(), len(marker[0].rstrip()) + 1)}}}")
        rest = (indent.sub("", line, count=1) for line in list_lines[1:])
        item.text = "\n".join([list_lines[0][marker.end() :], *rest]).strip()
    for _ in range(2):  # models put the id on either side of the checkbox
        if box := _CHECKBOX.match(item.text):
            item.checked, item.text = box[1] != " ", item.text[box.end() :]
        if not item.id and (cited := _ID.match(item.text)):
            item.id, item.text = cited[1], item.text[cited.end() :]
    if item.section in ("in_progress", "pending", "blocked") and item.checked:
        item.section = "done"
    elif item.section == "in_progress" and item.text.startswith(BLOCKED.rstrip()):
        item.section, item.text = "blocked", item.text.removeprefix(BLOCKED.rstrip())
    if doubt := UNVERIFIED_NOTE.search(item.text):
        item.unverified, item.text = doubt[1], item.text[: doubt.start()] + item.text[doubt.end() :]
    item.text = item.text.strip()
    if item.text.startswith("\\") and needs_escape(item.text.partition("\n")[0]):
        item.text = item.text[1:]
    return item


@functools.cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # 40 ms that writing a document with no model never needs
    from markdown_it.rules_block import StateBlock, html_block, paragraph

    def comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        """Reads only comments as HTML.

        Models wrap replies in other tags, which would swallow the headings.
        """
        starts = state.src.startswith("<!--", state.bMarks[line] + state.tShift[line])
        return starts and html_block(state, line, end, silent)

    def too_deep(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        """Reads very deep nesting as a paragraph, since markdown-it would drop the rest of the text."""
        return state.level > _MAX_NESTING and paragraph(state, line, end, silent)

    # Only blocks matter here. A rule under a line of prose is far more common than an underlined heading.
    markdown = MarkdownIt("commonmark").disable(["inline", "text_join", "lheading", "reference"])
    markdown.block.ruler.at("html_block", comment, {"alt": ["paragraph", "blockquote"]})
    markdown.block.ruler.before("blockquote", "too_deep", too_deep)
    return markdown
