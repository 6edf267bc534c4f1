"""A simulated model: it replays a recorded agent, takes perfect notes, and charges time and money.

Both products get the same notes. A prompt that says the earlier summary is kept gets the new ones alone;
any other gets the earlier ones again as well. Time is booked at the rates below and not waited for.
"""

import collections
import json
import re
from dataclasses import dataclass

from baton_ls.tokens import count_tokens
from tests.support.provider import Fault, Received, Reply, ScriptedProvider

FIRST_BYTE = 0.5  # seconds
TOKENS_A_SECOND = {"uncached": 5_000, "cached": 50_000, "output": 60}
DOLLARS_A_MILLION = {"uncached": 3.0, "cached": 0.3, "output": 15.0}

_LONGEST_REWRITE = 4000  # tokens, Baton's budget: past it the oldest notes go, so neither writes more
_STEP, _NOTE = re.compile(r"\(step (\d+)\)"), re.compile(r"\(note (\d+)\)")
_GOAL = "## Goal\n- Finish the refactoring that the user asked for, and keep the checks passing"
_NEXT = "## Next Steps\n1. Review the change after step {0}\n2. Run the checks again\n3. Report on step {0}"
_NO_NOTES = "- [x] Read the code and discussed the plan"
_SHORT = "The refactoring is under way and most of the modules have moved. The checks still have to be run."


@dataclass(frozen=True)
class Call:
    seen: Received
    reply: Reply
    is_live: bool  # a step of the agent, and no request for a summary

    @property
    def tokens(self):
        output = count_tokens(self.reply.text + (json.dumps(self.reply.calls) if self.reply.calls else ""))
        return {"uncached": self.seen.tokens - self.seen.cached, "cached": self.seen.cached, "output": output}

    @property
    def seconds(self):
        return FIRST_BYTE + sum(count / TOKENS_A_SECOND[kind] for kind, count in self.tokens.items())

    @property
    def dollars(self):
        return sum(count * DOLLARS_A_MILLION[kind] for kind, count in self.tokens.items()) / 1e6


class SimulatedModel(ScriptedProvider):
    def __init__(self, turns=(), window=200_000, overlap=0.3, slow_above=None):
        """A summary call really takes `overlap` seconds, which shows the calls that run side by side.

        A step of more than `slow_above` tokens takes a moment too, as work in the background needs.
        """
        super().__init__(window=10**9)  # the room that a request asks for its reply is not held against it
        self.respond, self.calls, self.written = self._answer, [], set()
        self._overlap = overlap
        self._notes = {step.number: step.note for turn in turns for step in turn.steps if step.note}
        self._limit, self._slow_above, self._coming = window, slow_above or window, collections.deque()

    async def replay(self, agent, turn):
        self._coming.extend(turn.steps)
        await agent.turn(turn.prompt)
        while self._coming:  # the recorded agent went on by itself
            await agent.turn("Go on")

    def notes_in(self, text):
        return self._noted(_NOTE, text)

    def _answer(self, seen):
        if seen.tokens > self._limit:
            text = f"This model's maximum context length is {self._limit} tokens, and you sent {seen.tokens}."
            return Fault(400, text, "context_length_exceeded", headers={})
        is_live = bool(seen.tools) and "Write a handoff document" not in seen.last
        reply = self._next_step(seen) if is_live else Reply(self._document(seen), delay=self._overlap)
        self.calls.append(Call(seen, reply, is_live))
        return reply

    def _next_step(self, seen):
        if not self._coming:
            return Reply("Done.")
        step = self._coming.popleft()
        calls = [("bash", {"command": step.command})] if step.command else []
        return Reply(step.text, calls, delay=0.15 if seen.tokens > self._slow_above else 0)

    def _document(self, seen):
        task = seen.last.rpartition("</conversation>")[2]
        if "pull request description" in task:
            return _SHORT
        shown, earlier = self._noted(_STEP, seen.text), self.notes_in(seen.text)
        self.written |= shown
        next_steps = _NEXT.format(max(shown, default=0))
        if "so do not copy" not in task and "repeat nothing else" not in task:
            lines = self._lines(shown | earlier)
            while count_tokens("\n".join(lines)) > _LONGEST_REWRITE:
                lines.pop(0)
            done = "\n".join(["## Progress", "### Done", *lines])
            return done if "Turn prefix too large" in task else f"{_GOAL}\n\n{done}\n\n{next_steps}"
        stale = re.findall(r"^\d\. (\[\w+\])", task.partition("</previous-summary>")[0], re.MULTILINE)
        sections = [
            "" if "<previous-summary>" in task else _GOAL,
            "\n".join(["## Progress", "### Done", *self._lines(shown - earlier)]),
            next_steps,
            "\n".join(["## Closed", *(f"- {each} done" for each in stale)]) if stale else "",
            f"## Short Summary\n{_SHORT}",
        ]
        return "\n\n".join(filter(None, sections[:2] if "leave out Next Steps" in task else sections))

    def _noted(self, mark, text):
        return set(map(int, mark.findall(text))) & set(self._notes)

    def _lines(self, numbers):
        return [f"- [x] {self._notes[number]} (note {number})" for number in sorted(numbers)] or [_NO_NOTES]


def critical_path(calls, length):
    """The longest chain of calls that each began after the one before had ended."""
    chains = []
    for call in sorted(calls, key=lambda call: call.seen.start):
        before = max((total for end, total in chains if end <= call.seen.start), default=0)
        chains.append((call.seen.end, before + length(call)))
    return max((total for _, total in chains), default=0)
