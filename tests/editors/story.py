"""The story that both editors are driven through: a scratch project, a scripted model, earlier sessions.

Send `FIX`: the model reads cart.py, asks to edit it, and says `FIXED` (or `REFUSED`).
Send `INVESTIGATE`: it reads logs until the context is compacted, and says `INVESTIGATED`.
Any request for a summary or handoff gets `DOCUMENT`. Any other prompt gets `ANSWER`.
"""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Header,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.stored import Session
from tests.support.provider import Reply, ScriptedProvider

BATON = str(Path(sys.executable).with_name("baton"))

FIX = "The cart total ignores quantities. Fix it, and keep the public API unchanged."
FIXED = "now multiplies each price by its quantity"
REFUSED = "I left cart.py as it was"
INVESTIGATE = "Look through the logs for orders that were undercharged."
INVESTIGATED = "Three orders were undercharged"
ANSWER = "Nothing more needs changing."
OTHER_PROMPT = "Add a discount code field to the checkout"

OLD_LINE = "return sum(item.price for item in items)"
NEW_LINE = "return sum(item.price * item.quantity for item in items)"
CART = f'''"""Prices are in cents."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: int
    quantity: int = 1


def total(items: list[Item]) -> int:
    {OLD_LINE}
'''
LOGS = ["logs/monday.log", "logs/tuesday.log", "logs/wednesday.log"]

CONSTRAINT = "Keep the public API unchanged."
NEXT_STEP = "Add a test for an item with a quantity above one."
SHORT_SUMMARY = "The cart total counts quantities. Undercharged orders are being traced in the logs."
DOCUMENT = f"""## Goal
Make the cart total count quantities, and find the orders that it undercharged.

## Constraints & Preferences
- {CONSTRAINT}

## Progress
### Done
- [x] Changed `total` in `cart.py` to multiply price by quantity.

## Key Decisions
- **Fix the sum in place**: callers already pass quantities, so no signature changes.

## Next Steps
1. {NEXT_STEP}

## Short Summary
{SHORT_SUMMARY}
"""


class Story:
    def __init__(self, project, home):
        """`project` is an empty folder, and `home` is BATON_HOME."""
        self.project, self.home = project, home
        self.provider = ScriptedProvider(window=32_000)
        self.provider.respond = self._respond
        self._hold = None
        self._steps = []
        _make_project(project)

    def __enter__(self):
        self.provider.__enter__()
        return self

    def __exit__(self, *exception):
        self.provider.__exit__(*exception)

    def configure(self):
        """Name the scripted model in config.toml. Until then it is a first run."""
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(
            f'[model]\nname = "scripted"\napi = "openai-chat"\nbaseUrl = "{self.provider.url}/v1"\n'
            f'apiKey = "{self.provider.key}"\ncontextWindow = 32000\nmaxOutputTokens = 4000\n'
            "[compaction]\nthresholdTokens = 9000\nkeepRecentTokens = 1000\nasyncEnabled = false\n"
        )

    @contextmanager
    def held(self):
        """Inside the block, each reply stops after its first piece: time to see progress, or to cancel."""
        self._hold = hold = threading.Event()
        try:
            yield
        finally:
            self._hold = None
            hold.set()

    def other_agents_session(self):
        """A Claude Code log of this project, titled `OTHER_PROMPT`, in its usual place under HOME."""
        edit = {"file_path": str(self.project / "cart.py"), "old_string": OLD_LINE, "new_string": NEW_LINE}
        messages = [
            ("user", OTHER_PROMPT),
            ("assistant", [{"type": "tool_use", "id": "t1", "name": "Edit", "input": edit}]),
            ("user", [{"type": "tool_result", "tool_use_id": "t1", "content": "The file was updated."}]),
            ("assistant", [{"type": "text", "text": "The total is ready. The field itself comes next."}]),
        ]
        shared = {"sessionId": "earlier", "cwd": str(self.project), "version": "2.1.0", "isSidechain": False}
        records = [
            shared
            | {"type": role, "uuid": f"u{index}", "parentUuid": f"u{index - 1}" if index else None}
            | {"timestamp": f"2026-01-05T10:0{index}:00Z", "message": {"role": role, "content": content}}
            for index, (role, content) in enumerate(messages)
        ]
        folder = Path.home() / ".claude" / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(self.project))
        folder.mkdir(parents=True)
        path = folder / "earlier.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def long_session(self, messages=5000):
        """Stores a session titled "Question 1", whose last reply starts with "Answer {messages // 4}"."""
        entries = []
        for turn in range(1, messages // 4 + 1):
            call = ToolCall(f"c{turn}", "read", {"path": "cart.py"})
            answer = f"Answer {turn}: see `total` in **cart.py**.\n\n```python\n{NEW_LINE}\n```"
            entries += [
                UserMessage(text=f"Question {turn}"),
                AssistantMessage(parts=[call], stop="tools"),
                ToolResult(call_id=call.id, text=CART),
                AssistantMessage(parts=[Text(answer)]),
            ]
            if turn % 100 == 40:
                sizes = {"tokens_before": 24_000, "tokens_after": 2000}
                entries.append(
                    Compaction(document=DOCUMENT, first_kept_id=len(entries) - 3, method="soft", **sizes)
                )
        with Session.create(Header(id="", workspace=str(self.project)), entries) as session:
            return session.id

    def _respond(self, request):
        if request.tool_choice == "none" or not request.tools:
            reply = Reply(DOCUMENT)
        else:
            if request.messages[-1][0] == "user" and (steps := _steps_for(request.last)):
                self._steps = steps
            reply = self._steps.pop(0) if self._steps else Reply(ANSWER)
            if FIXED in reply.text and NEW_LINE not in (self.project / "cart.py").read_text():
                reply = Reply(f"{REFUSED}.")
        reply.hold = self._hold
        return reply


def _steps_for(prompt):
    if prompt.startswith(FIX):
        edit = {"path": "cart.py", "old": OLD_LINE, "new": NEW_LINE}
        return [
            Reply(thinking="The sum is the place to start.", calls=[("read", {"path": "cart.py"})]),
            Reply("`total` adds each price once, whatever the quantity.", calls=[("edit", edit)]),
            Reply(f"`total` in `cart.py:14` {FIXED}:\n\n```python\n{NEW_LINE}\n```\n\nThe API is as it was."),
        ]
    if prompt.startswith(INVESTIGATE):
        orders = "- **1017** on Monday\n- **2017** on Tuesday\n- **3017** on Wednesday"
        found = f"{INVESTIGATED}, all with a quantity above one:\n\n{orders}"
        return [*(Reply(calls=[("read", {"path": log})]) for log in LOGS), Reply(found)]
    return []


def _make_project(project):
    (project / "cart.py").write_text(CART)
    (project / "logs").mkdir()
    for day, log in enumerate(LOGS, 1):
        lines = (
            f"order {day}{n:03} quantity {3 if n == 17 else 1} charged {n * 35 + 99}\n" for n in range(240)
        )
        (project / log).write_text("".join(lines))
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=project, check=True)
