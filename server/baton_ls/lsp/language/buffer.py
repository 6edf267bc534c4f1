"""An open document's text and positions, with lines as LSP counts them.

pygls splits with `str.splitlines`, which also ends a line at a form feed or U+2028, so one such character
would put every later edit in the wrong place.
"""

import re
from collections.abc import Sequence

from lsprotocol import types
from pygls.workspace import PositionCodec, TextDocument

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Buffer(TextDocument):
    @property
    def lines(self) -> Sequence[str]:
        return _LINE.findall(self.source)

    def apply_change(self, change: types.TextDocumentContentChangeEvent) -> None:
        text = change.text
        if isinstance(change, types.TextDocumentContentChangePartial):
            positions = Positions(self.source, self.position_codec)
            start, end = positions.offset(change.range.start), positions.offset(change.range.end)
            text = self.source[:start] + text + self.source[end:]
        super().apply_change(types.TextDocumentContentChangeWholeDocument(text))


class Positions:
    """Between code points and the units agreed with the client, for one version of a text."""

    def __init__(self, text: str, codec: PositionCodec) -> None:
        self._lines: list[str] = _LINE.findall(text)
        self._codec = codec

    def to_client(self, line: int, column: int) -> types.Position:
        before = self._content(line)[:column]
        return types.Position(line, len(before) if before.isascii() else self._codec.client_num_units(before))

    def column(self, position: types.Position) -> int:
        """Returns the position's index in its line. A position past the end of the line means the end."""
        content, units = self._content(position.line), 0
        for column, character in enumerate(content):
            if units >= position.character:
                return column
            units += self._codec.client_num_units(character)
        return len(content)

    def offset(self, position: types.Position) -> int:
        return sum(map(len, self._lines[: position.line])) + self.column(position)

    def _content(self, line: int) -> str:
        return self._lines[line].rstrip("\r\n") if line < len(self._lines) else ""
