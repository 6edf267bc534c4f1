"""Writing a session in a few lines, and reading the document that its facts give."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.history import History
from baton_ls.session.entries import AssistantMessage, Header, Text, ToolCall, ToolResult, UserMessage
from baton_ls.session.log import Transcript
from baton_ls.thread.thread import Thread


class Story:
    def __init__(self, workspace="/no/such/project", agent="baton"):
        self.log = Transcript(Header(id="story", workspace=str(workspace), agent=agent), [])

    def add(self, entry):
        entry.id = len(self.log.records) + 1
        self.log.records.append(entry)
        return self

    def user(self, text):
        return self.add(UserMessage(text=text))

    def says(self, text):
        return self.add(AssistantMessage(parts=[Text(text)], model="m"))

    def call(self, name, arguments, output="ok", *, saying="", action=None, **result):
        """With no output, the call has no result yet."""
        call = ToolCall(f"c{len(self.log.records)}", name, arguments, action=action)
        self.add(AssistantMessage(parts=[Text(saying), call], stop="tools", model="m"))
        return self if output is None else self.add(ToolResult(call_id=call.id, text=output, **result))

    def edit(self, path, old="a", new="b"):
        return self.call("edit", {"path": path, "old": old, "new": new})

    def run(self, command, output="", code=0):
        return self.call(
            "bash", {"command": command}, output, exit_code=code, outcome="failed" if code else "ok"
        )

    @property
    def facts(self):
        with History(self.log).facts() as facts:
            return facts

    def compose(self, brief=None, budget=4000, layout="handoff", *, kept=(), pins=(), repo=None, **reader):
        history = Thread(replace(self.log)).history()
        history.pins = list(pins)
        with patch("baton_ls.brief.compose.repo_state", lambda _: repo) if repo else nullcontext():
            return compose(
                history, Reader(layout=layout, budget=budget, holds=kept.__contains__, **reader), brief
            )

    @property
    def text(self):
        return self.compose().text

    def under(self, section, brief=None, **options):
        return "\n".join(
            item.text for item in self.compose(brief, **options).items if item.section == section
        )
