"""Real Claude Code and Codex, hosted by Baton in real Neovim, with a scripted model."""

import pytest

from tests.agents.model import QUESTIONS, Call, Refusal
from tests.editors.neovim import Neovim
from tests.editors.story import BATON

RULE = "Make both markers, and never touch vendor/."
ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "It writes a file"}

pytestmark = [pytest.mark.timeout(600), pytest.mark.usefixtures("agents")]


def test_both_agents_ask_permission_and_codex_finishes_when_the_quota_ends(model, workspace, monkeypatch):
    monkeypatch.delenv("IS_SANDBOX", raising=False)  # With it, Claude Code refuses to start as root.
    replies = [
        QUESTIONS["claude"],
        Call("Bash", {"command": "touch one"}),
        Refusal(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        Call("exec_command", {"cmd": "touch two"} | ESCALATED),
        "Both markers are there.",
    ]
    # Agents make side requests too, which offer no tools.
    model.respond = lambda request: replies.pop(0) if replies and request.body.get("tools") else "A title"
    with Neovim(workspace, program=BATON) as vim:
        vim.run("Baton")
        vim.sees("\\1 Claude Code")
        vim.pause()
        vim.keys("<Esc>\\1")
        vim.until(lambda: "No model" not in vim.screen())
        vim.run("Baton mode default")  # Left to itself, it allows a harmless command unasked.
        vim.sees("Mode: ")
        vim.send(RULE)
        vim.sees("\\2 Postgres · A server")
        vim.pause()
        vim.keys("<Esc>\\2")
        vim.asked("Run touch one")
        assert '"Which database?"="Postgres"' in "".join(each.text for each in model.requests)
        assert not (workspace / "one").exists()
        vim.keys("\\y")
        vim.replied("\\1 Go on with Codex")
        assert (workspace / "one").exists()

        vim.run("Baton agent codex")
        vim.sees("Codex takes over")
        vim.run("Baton mode read-only")
        vim.until(lambda: vim.chat().count("Mode: ") == 2)
        vim.run("Baton retry")
        vim.asked("Run touch two")
        assert not (workspace / "two").exists()
        vim.keys("\\y")
        vim.replied("Both markers are there.")
    assert (workspace / "two").exists()
    assert RULE in next(each for each in model.requests if each.path.endswith("/responses")).text
