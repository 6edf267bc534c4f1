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


def plan_windows(history: list[Passage], turn: list[Passage], room: int, parallel: int) -> list[Window]:
    """With the most detail that costs no extra round. It blocks."""

    def at(detail: int) -> list[Window]:
        parts = [(history, False), (turn, True)]
        whole = [
            Window([_block(each, each.shortened(detail)) for each in part], flag) for part, flag in parts
        ]
        return [window for each in whole for window in split(each, room)]

    best = at(DETAILS[-1])
    for detail in reversed(DETAILS[:-1]):
        fuller = at(detail)
        if _rounds(fuller, parallel) > _rounds(best, parallel):
            break
        best = fuller
    return best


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
