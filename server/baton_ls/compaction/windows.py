"""Splitting history into windows that each fit one call, in as few rounds of calls as can be."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from baton_ls.compaction.conversation import DETAILS, Passage
from baton_ls.tokens import count_tokens


@dataclass(frozen=True, slots=True)
class Block:
    passage: Passage
    text: str  # as much of the passage as is shown
    tokens: int


@dataclass(frozen=True, slots=True)
class Window:
    blocks: list[Block]
    opens_turn: bool = False  # holds the dropped first part of the turn that is kept

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @property
    def text(self) -> str:
        return "\n".join(block.passage.tagged(block.text) for block in self.blocks)


class Material:
    """Passages to write about: whole turns, then the start of the turn that is kept. Its methods block."""

    def __init__(self, turns: list[Passage], start_of_turn: list[Passage]) -> None:
        self._parts = {False: turns, True: start_of_turn}
        self._blocks: dict[tuple[Passage, int], Block] = {}

    def windows(self, room: int, parallel: int) -> list[Window]:
        """With the most detail that costs no extra round."""
        fewest = 1
        for detail in DETAILS:
            windows = self._at(detail, room)
            if detail == DETAILS[0] and _rounds(windows, parallel) > fewest:
                fewest = _rounds(self._at(DETAILS[-1], room), parallel)
            if _rounds(windows, parallel) <= fewest:
                break
        return windows

    def _at(self, detail: int, room: int) -> list[Window]:
        whole = (Window([self._block(p, detail) for p in part], flag) for flag, part in self._parts.items())
        return [window for each in whole for window in split(each, room)]

    def _block(self, passage: Passage, detail: int) -> Block:
        key = passage, min(passage.limit(detail), len(passage.text))
        if key not in self._blocks:
            self._blocks[key] = _block(passage, passage.shortened(detail))
        return self._blocks[key]


def split(window: Window, room: int) -> list[Window]:
    windows: list[Window] = []
    left = 0
    for block in _pieces(window.blocks, room):
        if block.tokens > left:
            windows.append(Window([], window.opens_turn))
            left = room
        windows[-1].blocks.append(block)
        left -= block.tokens
    return windows


def needs_settling(windows: list[Window], parallel: int) -> bool:
    """Windows of one wave cannot see each other's work. The start of the kept turn needs none of it."""
    return parallel > 1 and len(windows) > len({window.opens_turn for window in windows})


def _rounds(windows: list[Window], parallel: int) -> int:
    return math.ceil(len(windows) / parallel) + needs_settling(windows, parallel)


def _pieces(blocks: Iterable[Block], room: int) -> Iterator[Block]:
    """A block that is larger than a window goes on in the next one."""
    for block in blocks:
        if block.tokens <= room or len(block.text) < 2:
            yield block
            continue
        middle = len(block.text) // 2
        middle = (
            block.text.rfind("\n", middle // 2, middle) + 1
            or block.text.rfind(" ", middle // 2, middle) + 1
            or middle
        )
        halves = block.text[:middle], block.text[middle:]
        yield from _pieces((_block(block.passage, half) for half in halves), room)


def _block(passage: Passage, text: str) -> Block:
    return Block(passage, text, count_tokens(passage.tagged(text)) + 1)
