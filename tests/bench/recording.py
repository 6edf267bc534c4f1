"""A real session as steps that any agent with a shell can replay."""

import re
from dataclasses import dataclass

from baton_ls.session.entries import AssistantMessage, ToolResult, UserMessage
from baton_ls.transcripts import read_transcript
from tests.bench.logs import SESSION
from tests.support.needs import corpus

_LONGEST_LINE, _LONGEST_OUTPUT, _MOST_LINES = 400, 12_000, 300  # under what either product would cut
_NOTE_WORDS = range(12, 31)


@dataclass(frozen=True)
class Step:
    number: int
    text: str  # what the agent said, and the arguments of its calls
    command: str  # prints what those calls returned; empty at the end of a turn
    note: str  # what a summary should say of this step, if anything


@dataclass(frozen=True)
class Turn:
    prompt: str
    steps: list[Step]


def recorded_turns(workspace):
    """Writes each step's tool output into the workspace."""
    records = read_transcript(corpus(SESSION)).records
    results = {each.call_id: each.text for each in records if isinstance(each, ToolResult)}
    (workspace / "steps").mkdir(exist_ok=True)
    turns = []
    for record in records:
        if isinstance(record, UserMessage):
            # A slash would make it a command, and an at sign a file to attach.
            turns.append(Turn(record.text.lstrip("/! ").replace("@", ""), []))
        elif isinstance(record, AssistantMessage) and turns and (record.text or record.calls):
            turns[-1].steps.append(_step(record, results, workspace))
    return turns


def _step(reply, results, workspace):
    path = f"steps/{reply.id}.txt"
    output = "\n".join(results.get(call.id, "") for call in reply.calls)
    lines = [line[:_LONGEST_LINE] for line in output.split("\n")[:_MOST_LINES]]
    (workspace / path).write_text("\n".join(lines)[:_LONGEST_OUTPUT], encoding="utf-8")
    text = "\n".join([f"(step {reply.id}) {reply.text}", *(call.arguments_json for call in reply.calls)])
    words = re.findall(r"[\w./-]+", reply.text)[: _NOTE_WORDS[-1]]
    note = " ".join(words) if len(words) in _NOTE_WORDS else ""
    return Step(reply.id, text, f"cat {path}" if reply.calls else "", note)
