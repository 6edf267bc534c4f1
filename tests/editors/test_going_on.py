"""Going on in another agent, and the welcome screen, in both editors, with stand-ins for the agents."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.editors import vscode
from tests.editors.neovim import Neovim
from tests.editors.story import BATON
from tests.support.threads import Claude, Codex, handoff

TASK = "Write the manual for vouchers"
FAILS = 'echo "Not logged in: $1"; exit 3'

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("vscode")]


@pytest.fixture
def install(workspace, tmp_path, monkeypatch):
    (folder := tmp_path / "it's $(bin)").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    monkeypatch.chdir(workspace)
    Codex().given(handoff(Claude().turn("Add vouchers"))).turn("Use tabs.")

    def make(name):
        (folder / name).write_text(f"#!/bin/sh\n{FAILS}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return make


def test_vs_code_keeps_up_with_installs_and_keeps_an_agents_error_on_show(install, workspace, tmp_path):
    (tmp_path / "vscode").mkdir()
    with vscode.running(tmp_path / "vscode") as code:
        code.install_baton()
        with code.window(workspace) as window:
            window.open_chat()
            window.button("Hand off a session").click()
            window.choose("Add vouchers")
            window.enter("What should the document")
            window.lens("another agent").click()
            expect(window.page.get_by_placeholder("No agent that Baton can start")).to_be_visible()
            window.page.keyboard.press("Escape")

            install("claude"), install("pi")
            window.lens("another agent").click()
            expect(window.row("in a new session")).to_be_visible()
            window.screenshot("earlier-session")
            window.choose("in its earlier session")
            expect(window.terminal).to_contain_text("Not logged in: --resume")

            expect(window.button("Set up Claude Code")).to_be_visible()
            adapter = install("claude-agent-acp")
            window.button("Chat with Claude Code").click()
            expect(window.chat.get_by_text("What shall we work on?")).to_be_visible()
            adapter.unlink()
            expect(window.chat.get_by_text("Claude Code cannot answer now")).to_be_visible()
            window.screenshot("adapter-gone")

            (plugin := Path.home() / ".pi/agent/extensions/baton.js").parent.mkdir(parents=True)
            plugin.write_text("// Written by `baton install`")
            window.button("Install it there").click()
            window.choose("out of date")
            window.choose("Remove")
            window.dialog.get_by_role("button", name="Remove").click()
            window.dialog.get_by_role("button", name="OK").click()
            assert not plugin.exists()

            window.command("Baton: Hand Off a Side Task…")
            window.choose("Add vouchers")
            window.enter("What is the task?", TASK)
            expect(window.editor).to_contain_text(TASK)
            window.command("Terminal: Kill All Terminals")


def test_neovim_does_the_same(install, workspace):
    with Neovim(workspace, program=BATON) as vim:
        vim.run("Baton handoff vouchers")
        vim.pick("codex")
        vim.sees(":Baton launch")
        vim.run("let g:loaded_clipboard_provider = 1 | Baton launch")
        vim.sees("No agent that Baton can start")
        vim.pick("Copy the prompt")
        vim.sees("The prompt is in")

        install("claude")
        vim.run("Baton launch claude")
        vim.sees("Not logged in: --resume")
        vim.run("bwipeout!")

        adapter = install("claude-agent-acp")
        vim.run("Baton agent claude")
        vim.sees("Claude Code exited")
        adapter.unlink()
        vim.run("Baton new")
        vim.sees("Claude Code cannot answer now")

        vim.run(f"Baton handoff --task {TASK}")
        vim.pick("codex")
        vim.until(lambda: TASK in vim.text().partition("\n## ")[0])
