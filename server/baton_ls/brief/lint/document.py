"""A handoff's text with its structure, and what a rule can say about it."""

import bisect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

from baton_ls.brief.mentions import Mention, mentions
from baton_ls.brief.parse import LINE_END, UNVERIFIED_NOTE, Heading, ParsedItem, parse

P = ParamSpec("P")
T = TypeVar("T")
Severity = Literal["error", "warning"]  # an error is surely wrong; a warning rests on a reading of prose


class Position(NamedTuple):
    line: int  # from 0
    column: int  # from 0, in code points


class Range(NamedTuple):
    start: Position
    end: Position


@dataclass(frozen=True, slots=True)
class Edit:
    range: Range
    text: str


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True, slots=True)
class Finding:
    range: Range
    severity: Severity
    code: str
    message: str
    fixes: tuple[Fix, ...] = ()


class Document:
    """Offsets count in the text as given, with its line ends and any byte order mark."""

    def __init__(self, text: str, earlier: "Document | None" = None) -> None:
        parsed = parse(text)
        self.text = text
        self.headings = parsed.headings
        self.items = parsed.items
        self._lines = parsed.lines
        self._starts = [int(text.startswith("\ufeff")), *(end.end() for end in LINE_END.finditer(text))]
        self._newline = text[len(parsed.lines[0]) + self._starts[0] : self.line_start(1)] or "\n"
        self._readings: dict[Hashable, Any] = {}
        self._earlier_readings: dict[Hashable, Any] = earlier._readings if earlier else {}

    def reading(self, read: Callable[P, T], *args: P.args, **options: P.kwargs) -> T:
        """Returns a pure function's result, cached across versions. A keystroke changes one item."""
        key = read, args, *options.items()
        result: T = self._earlier_readings[key] if key in self._earlier_readings else read(*args, **options)
        self._readings[key] = result
        return result

    @cached_property
    def mentions(self) -> list[tuple[Mention, Range]]:
        found = []
        for item in self.items:
            at = self.line_start(item.line)
            # Baton's doubt about a path must not pass for a record of what became of it.
            said = UNVERIFIED_NOTE.sub(lambda note: " " * len(note[0]), self.source(item))
            for each in self.reading(mentions, said, item.section):
                # A quotation tells how things stood then, and claims nothing of today's files.
                each = replace(each, claim="unstated") if item.section == "conversation" else each
                found.append((each, self.range(at + each.start, at + each.end)))
        return found

    def source(self, item: ParsedItem) -> str:
        """Returns the item's lines as they were typed."""
        return self.text[self.line_start(item.line) : self.line_end(item.end_line - 1)]

    def item_at(self, line: int) -> ParsedItem | None:
        return next((item for item in self.items if item.line <= line < item.end_line), None)

    def end_of(self, heading: Heading) -> int:
        """Returns the line after the last item or heading that stands under it."""
        after = bisect.bisect(self.headings, heading.line, key=lambda each: each.line)
        later = (self.headings[index] for index in range(after, len(self.headings)))
        following = (each.line for each in later if each.level <= heading.level)
        return self.content_end(next(following, len(self._lines)))

    def content_end(self, before: int | None = None) -> int:
        """Returns the line after the last item or heading above `before`.

        Blank lines and comments do not count.
        """
        before = len(self._lines) if before is None else before
        items = bisect.bisect_left(self.items, before, key=lambda each: each.line)
        headings = bisect.bisect_left(self.headings, before, key=lambda each: each.line)
        return max(
            self.items[items - 1].end_line if items else 0,
            self.headings[headings - 1].line + 1 if headings else 0,
        )

    def line_start(self, line: int) -> int:
        return self._starts[line] if line < len(self._starts) else len(self.text)

    def line_end(self, line: int) -> int:
        return self._starts[line] + len(self._lines[line])

    def lines(self, first: int, end: int | None = None) -> Range:
        """Returns the range of those whole lines, without the last line end."""
        return self.range(self.line_start(first), self.line_end(first if end is None else end - 1))

    def range(self, start: int, end: int) -> Range:
        return Range(self._position(start), self._position(end))

    def edit(self, start: int, end: int, text: str) -> Edit:
        """Returns an edit whose new text has the document's own line ends."""
        return Edit(self.range(start, end), LINE_END.sub(self._newline, text))

    def _position(self, offset: int) -> Position:
        line = max(bisect.bisect(self._starts, offset) - 1, 0)
        return Position(line, offset - self._starts[line] if line else offset)
