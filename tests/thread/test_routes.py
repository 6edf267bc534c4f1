"""Work is sent along random routes, and the user's sentences must arrive: each once, and in order."""

import random
import re
from dataclasses import dataclass, field

import pytest

from baton_ls.thread.thread import open_thread
from tests.support.threads import Claude, Codex, Outside, Own, conversation, handoff

SENTENCE = re.compile(r"Keep part(\d+) (small|tiny)\.")


@dataclass
class World:
    chance: random.Random
    sessions: list = field(default_factory=list)
    said: dict = field(default_factory=dict)  # by number: the session that it was typed in
    wording: dict = field(default_factory=dict)  # by number; None once it is deleted or rewound
    may_be_lost: set = field(default_factory=set)  # their log was deleted
    may_remain: set = field(default_factory=set)  # rewound, after a document had quoted them
    quoted: set = field(default_factory=set)

    def say(self, session):
        number = len(self.said)
        self.said[number], self.wording[number] = session, "small"
        session.turn(f"Keep part{number} small.", f"Noted for piece {number}.")

    def hand_over(self, source):
        document = handoff(source)
        self.check(source, document.read_text())
        shown = [int(number) for number, _ in SENTENCE.findall(conversation(document.read_text()))]
        self.quoted.update(shown)
        if shown and self.chance.random() < 0.4:
            self.edit(document, self.chance.choice(shown))
        others = [each for each in self.sessions if each is not source]
        if others and self.chance.random() < 0.3:
            successor = self.chance.choice(others)
        else:
            kind = self.chance.choice([Claude, Codex, Own, "continuation"])
            self.sessions.append(successor := Own(document) if kind == "continuation" else kind())
            if kind == "continuation":
                return self.say(successor)
        successor.given(document, self.chance.choice(["named", "in pages", "pasted", "fetched"]))
        return self.say(successor)

    def edit(self, document, number):
        self.wording[number] = new = self.chance.choice([None, "tiny"])
        line = re.compile(rf"^(- User [^\n]*Keep part{number} )\w+(\.”\n)", re.MULTILINE)
        document.write_text(line.sub(rf"\1{new}\2" if new else "", document.read_text()))

    def rewind(self, session):
        own = [number for number, where in self.said.items() if where is session]
        # Its last turn stays, or a new session would have no log.
        if len(session.starts) > 1:
            session.rewind()
            self.said[own[-1]], self.wording[own[-1]] = None, None
            self.may_remain |= {own[-1]} & self.quoted

    def delete(self, session):
        if len(self.sessions) > 1:
            self.check(session, handoff(session).read_text())  # so that Baton has seen its links
            session.delete()
            self.sessions.remove(session)
            self.may_be_lost |= {number for number, where in self.said.items() if where is session}

    def check(self, session, text, *, is_whole=True):
        found = [(int(number), word) for number, word in SENTENCE.findall(conversation(text))]
        numbers = [number for number, _ in found]
        assert numbers == sorted(set(numbers)), text
        for number, word in found:
            assert word == self.wording[number] or self.is_unsure(number), text
        if is_whole:
            wanted = {number for number, word in self.wording.items() if word} - self.may_be_lost
            assert wanted <= set(numbers), text
        cited = {int(each) for each in re.findall(r"\(e(\d+)", text)}
        with open_thread(
            self.chance.choice(self.sessions).ref if not self.may_be_lost else session.ref
        ) as thread:
            assert [each for each in cited if not thread.find(each)] == [], text
            for entry_id, number in re.findall(r"User \(e(\d+)[^\n]*Keep part(\d+)", text):
                assert any(f"part{number} " in getattr(e, "text", "") for _, e in thread.find(int(entry_id)))

    def is_unsure(self, number):
        """With a log gone, an edit that only it knew of, or a rewind in it, can no longer be known."""
        return bool(self.may_be_lost) and (number in self.may_remain or number in self.quoted)


@pytest.mark.parametrize("seed", range(12))
def test_each_sentence_appears_once_and_in_order(seed):
    world = World(random.Random(seed), [Claude()])
    world.say(world.sessions[0])
    steps = [world.say] * 3 + [world.hand_over] * 4 + [world.rewind] + [world.delete] * (seed % 3 == 0)
    for _ in range(16):
        world.chance.choice(steps)(session := world.chance.choice(world.sessions))
        if isinstance(session, Outside) and session in world.sessions and world.chance.random() < 0.3:
            world.check(session, session.block(), is_whole=False)
    for session in world.sessions:
        world.check(session, handoff(session).read_text())
