"""Splitting history into windows that each fit one call, in as few rounds of calls as can be."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from baton_ls.compaction.conversation import DETAILS, Utterance
from baton_ls.tokens import count_tokens


@dataclass(frozen=True, slots=True)
class Piece:
    utterance: Utterance
    text: str  # as much of the utterance as is shown
    tokens: int


@dataclass(frozen=True, slots=True)
class Window:
    pieces: list[Piece]
    opens_turn: bool = False  # holds the dropped first part of the turn that is kept

    @property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.pieces)

    @property
    def text(self) -> str:
        return "\n".join(piece.utterance.tagged(piece.text) for piece in self.pieces)


class Material:
    """Utterances to write about: whole turns, then the start of the turn that is kept. Its methods block."""

    def __init__(self, turns: list[Utterance], start_of_turn: list[Utterance]) -> None:
        self._parts = {False: turns, True: start_of_turn}
        self._pieces: dict[tuple[Utterance, int], Piece] = {}

    def windows(self, room: int, parallel: int) -> list[Window]:
        """Returns windows of `room` tokens, with the most detail that costs no extra round of calls."""
        fewest = 1
        for detail in DETAILS:
            windows = self._at(detail, room)
            if detail == DETAILS[0] and _rounds(windows, parallel) > fewest:
                fewest = _rounds(self._at(DETAILS[-1], room), parallel)
            if _rounds(windows, parallel) <= fewest:
                break
        return windows

    def _at(self, detail: int, room: int) -> list[Window]:
        whole = (Window([self._piece(p, detail) for p in part], flag) for flag, part in self._parts.items())
        return [window for each in whole for window in split(each, room)]

    def _piece(self, utterance: Utterance, detail: int) -> Piece:
        key = utterance, min(utterance.limit(detail), len(utterance.text))
        if key not in self._pieces:
            self._pieces[key] = _piece(utterance, utterance.shortened(detail))
        return self._pieces[key]


def split(window: Window, room: int) -> list[Window]:
    windows: list[Window] = []
    left = 0
    for piece in _fitting(window.pieces, room):
        if piece.tokens > left:
            windows.append(Window([], window.opens_turn))
            left = room
        windows[-1].pieces.append(piece)
        left -= piece.tokens
    return windows


def needs_settling(windows: list[Window], parallel: int) -> bool:
    """Returns whether windows were written without sight of each other, so a last call must join them."""
    return parallel > 1 and len(windows) > len({window.opens_turn for window in windows})


def _rounds(windows: list[Window], parallel: int) -> int:
    return math.ceil(len(windows) / parallel) + needs_settling(windows, parallel)


def _fitting(pieces: Iterable[Piece], room: int) -> Iterator[Piece]:
    """Yields the pieces, with any that is larger than a window halved until it fits."""
    for piece in pieces:
        if piece.tokens <= room or len(piece.text) < 2:
            yield piece
            continue
        middle = len(piece.text) // 2
        middle = (
            piece.text.rfind("\n", middle // 2, middle) + 1
            or piece.text.rfind(" ", middle // 2, middle) + 1
            or middle
        )
        halves = piece.text[:middle], piece.text[middle:]
        yield from _fitting((_piece(piece.utterance, half) for half in halves), room)


def _piece(utterance: Utterance, text: str) -> Piece:
    return Piece(utterance, text, count_tokens(utterance.tagged(text)) + 1)
