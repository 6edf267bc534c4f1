"""Many compactions in a row by the configured model: `python tests/bench/endurance.py [--rounds N]`.

A scripted session grows by one task between compactions, which alternate between a summary and a handoff.
After each, the document must parse, lint without errors, and hold the first rule and every changed file.
"""

import argparse
import asyncio
import collections
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from baton_ls.brief.lint import lint
from baton_ls.compaction.runner import Job, compact_automatically
from baton_ls.providers.connect import connect
from baton_ls.session.entries import (
    AssistantMessage,
    Header,
    Instructions,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.stored import Session
from baton_ls.settings import load_settings
from baton_ls.thread.thread import Thread

RULE = "Never change the database schema."
TASKS = [
    ("invoice", "totals are rounded twice", "round once, at the end", "AssertionError: 10.01 != 10.0"),
    ("export", "commas break the CSV", "quote every field", "ValueError: expected 4 columns, got 5"),
    ("login", "expired tokens are accepted", "compare times in UTC", "AssertionError: 200 != 401"),
    ("search", "an empty query crashes", "return no results", "IndexError: list index out of range"),
    ("mailer", "reminders go out twice", "record each one sent", "AssertionError: 2 != 1"),
    ("refund", "negative amounts pass", "reject them on entry", "Failed: DID NOT RAISE ValueError"),
    ("upload", "large files time out", "stream them in chunks", "TimeoutError: read timed out"),
    ("report", "the last day is missing", "make the range inclusive", "AssertionError: 30 != 31"),
    ("coupon", "codes are case-sensitive", "fold case on lookup", "KeyError: 'spring10'"),
    ("stock", "counts go below zero", "check inside the transaction", "AssertionError: -1 != 0"),
]


def turn(number):
    name, fault, remedy, error = TASKS[number % len(TASKS)]
    area = ["shop", "admin"][number // len(TASKS) % 2]
    path, test = f"{area}/{name}.py", f"pytest tests/{area}/test_{name}.py"

    def step(index, words, tool, arguments, result, code=None):
        call = ToolCall(f"call_{number}_{index}", tool, arguments)
        reply = AssistantMessage(parts=[Text(words), call], stop="tools")
        return [
            reply,
            ToolResult(call_id=call.id, text=result, exit_code=code, outcome="failed" if code else "ok"),
        ]

    edit = {"path": path, "old": f"def handle_{name}(item):", "new": f"def handle_{name}(item):  # {remedy}"}
    return path, [
        UserMessage(text=f"In {path} {fault}. Fix that." + (f" {RULE}" if number == 0 else "")),
        *step(0, "Running the test first.", "bash", {"command": test}, f"E   {error}\n1 failed, 6 passed", 1),
        *step(
            1, f"The cause is in `handle_{name}`. The simplest fix is to {remedy}.", "edit", edit, "Edited."
        ),
        *step(2, "Checking.", "bash", {"command": test}, "7 passed in 0.21s", 0),
        AssistantMessage(parts=[Text(f"Fixed in {path}, and its tests pass.")]),
    ]


async def endure(rounds, show):
    settings = load_settings()
    model = connect(settings.model)
    outcomes, invalid, changed = collections.Counter(), 0, []
    with tempfile.TemporaryDirectory() as workspace:
        session = Session.create(
            Header(id="", workspace=workspace), [Instructions(text="You are a coding agent.")]
        )
        thread = Thread(session)
        try:
            for number in range(rounds):
                path, entries = turn(number)
                changed.append(path)
                Path(workspace, path).parent.mkdir(exist_ok=True)
                Path(workspace, path).touch()
                await session.append(*entries)
                method, chunks, start = ["soft", "handoff"][number % 2], [], time.monotonic()
                chosen = replace(settings.compaction, method_order=[method], keep_recent_tokens=0)
                job = Job(thread=thread, settings=chosen, model=model, on_text=chunks.append)
                draft = await compact_automatically(job)
                await session.append(draft.compaction)
                document = draft.compaction.document
                faults = [
                    each.message for each in lint(document, Path(workspace)) if each.severity == "error"
                ]
                faults += [
                    f"lost {each}" for each in [RULE[:-1], *changed] if each.split("/")[-1] not in document
                ]
                outcomes[draft.outcome] += 1
                invalid += bool(faults)
                figures = f"{draft.compaction.tokens:5} tokens {time.monotonic() - start:5.0f} s"
                print(
                    f"{number + 1:3} {method:8}{draft.outcome:10}{figures}",
                    *faults,
                    *draft.notices,
                    flush=True,
                )
                if show:
                    print("".join(chunks), document, sep="\n=== merged\n", file=sys.stderr, flush=True)
        finally:
            session.close()
            Session.delete(session.id)
            await model.aclose()
    print(", ".join(f"{outcomes[each]} {each}" for each in ["passed", "repaired", "fell back"]))
    print(f"{rounds - invalid} of {rounds} documents valid")
    return invalid


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--show", action="store_true", help="print each reply and document to standard error")
    options = parser.parse_args()
    sys.exit(bool(asyncio.run(endure(options.rounds, options.show))))
