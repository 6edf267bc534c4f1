"""Real Claude Code, hosted by Baton in real VS Code, with a scripted model."""

import pytest
from playwright.sync_api import expect

from tests.agents.model import QUESTIONS, Call
from tests.agents.rig import configure
from tests.editors import vscode

pytestmark = pytest.mark.timeout(600)


def test_a_first_run_reaches_claude_code_and_answers_its_question(model, baton_home, workspace, tmp_path):
    def respond(request):
        if "Make the marker" not in request.text or not request.body.get("tools"):
            return "A title"
        return replies.pop(0)

    touch = Call("Bash", {"command": "touch marker", "description": "Make the marker"})
    replies = [QUESTIONS["claude"], touch, "The marker is there."]
    model.respond = respond
    (tmp_path / "vscode").mkdir()
    with vscode.running(tmp_path / "vscode") as code:
        code.install_baton(**configure(baton_home.parent, model.url))
        with code.window(workspace) as window:
            window.open_chat()
            expect(window.button("Chat with Codex")).to_be_visible()
            window.screenshot("real-first-run")
            window.button("Chat with Claude Code").click()
            expect(window.button("Claude Code")).to_be_visible()
            window.send("/mode")
            expect(window.row("Manual")).to_be_visible()
            window.screenshot("real-modes")
            window.choose("Manual")  # This is the mode in which it asks.
            window.expect_message("Mode")
            window.send("Make the marker")
            expect(window.question).to_contain_text("Which database?")
            window.screenshot("real-inquiry")
            window.option("Postgres").click()
            expect(window.question).to_contain_text("touch marker")
            assert '"Which database?"="Postgres"' in "".join(each.text for each in model.requests)
            window.screenshot("real-question")
            assert not (workspace / "marker").exists()
            window.option("Alt+Y").click()
            window.expect_reply("The marker is there.")
            assert (workspace / "marker").exists()
            window.screenshot("real-reply")
