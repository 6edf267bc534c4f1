"""Other agents in Neovim: hosted in the chat, started from a handoff, and with Baton installed in them."""

import os
import shlex
from pathlib import Path

import pytest

from tests.editors import story as s
from tests.editors.neovim import CHAT, Neovim
from tests.support import acp_agent as acp

RULE = "Never round the prices."


@pytest.fixture
def story(workspace, baton_home):
    """No model is set."""
    with s.Story(workspace, baton_home) as story:
        yield story


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Makes stand-ins for agents' programs, on a PATH that has none of the user's own."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), "/usr/bin", "/bin"]))

    def make(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return make


@pytest.mark.usefixtures("programs")
def test_a_first_run_reaches_a_hosted_agent_and_passes_the_work_on_when_its_quota_ends(story):
    alpha, beta = acp.ScriptedAgent(story.home, "alpha"), acp.ScriptedAgent(story.home, "beta")
    cart = story.project / "cart.py"
    alpha.will(
        acp.plan(Edit="in_progress", Test="pending"),
        acp.edit(cart, s.CART, s.CART.replace(s.OLD_LINE, s.NEW_LINE), ask=True),
        acp.run("rm -r logs", ask=True),
        acp.plan(Edit="completed", Test="in_progress"),
        acp.run("pytest", "collecting 12 items", until="tested"),
        acp.usage(12_000, cost=0.25),
        acp.out_of_quota(),
    )
    beta.will(acp.say("Beta has finished it."))
    with Neovim(story.project, program=s.BATON) as vim:
        vim.run("edit cart.py")
        vim.run("Baton")
        vim.sees("\\1 alpha, with its own login")
        vim.pause()
        vim.keys("<Esc>\\1")
        vim.until(lambda: "No model" not in vim.screen() and vim.mode() == "i")
        vim.keys(f"Fix the total. {RULE}<CR>")

        vim.asked("Edit")
        assert "Plan · 0 of 2 done" in vim.chat()
        assert "\\a Yes, and do not ask again" in vim.chat()
        vim.keys("<CR>")
        vim.until(lambda: vim.nvim.eval("&diff") and s.NEW_LINE in vim.text())
        vim.keys("\\y")
        vim.asked("Run rm -r logs")
        vim.keys("\\n")
        vim.sees("Tell the agent why")
        vim.keys("<CR>")
        vim.sees("collecting 12 items")
        assert [each["outcome"]["optionId"] for each in alpha.received("answer")] == ["yes", "no"]
        assert s.NEW_LINE in vim.text("cart.py")
        alpha.release("tested")

        vim.replied("\\1 Go on with beta")
        vim.sees("0.25")
        vim.pause()
        vim.keys("<C-\\><C-n>\\1")
        vim.replied("Beta has finished it.")
        assert RULE in beta.prompts[0]
        vim.go_to("beta takes over", CHAT)
        vim.keys("o")
        vim.until(lambda: vim.name() != CHAT and RULE in vim.text())
        assert vim.text().strip() in beta.prompts[0]
    assert not story.provider.requests


def test_an_agent_is_previewed_and_chosen_and_has_its_own_modes_models_and_commands(story):
    story.configure()
    alpha = acp.ScriptedAgent(story.home, "alpha")
    with Neovim(story.project, program=s.BATON) as vim:
        vim.send(RULE)
        vim.replied(s.ANSWER)
        vim.run("Baton agent --preview")
        vim.pick(": alpha")
        vim.until(lambda: "briefing" in vim.name() and RULE in vim.text())
        assert not alpha.prompts
        vim.go_to("Go on with alpha", CHAT)
        vim.pause()
        vim.keys("<CR>")
        vim.until(lambda: "alpha takes over" in vim.chat() and "Go on with alpha" not in vim.chat())

        vim.send("/mode")
        vim.pick(": Plan")
        vim.run("Baton model")
        vim.pick(": Large")
        vim.sees("alpha · Large · Plan")
        vim.run("Baton chat")
        vim.keys("/rev")
        vim.sees("Review the changes")
        vim.keys("iew the total<CR>")
        vim.replied("Done.")
        assert any("/review the total" in prompt for prompt in alpha.prompts)

        vim.run("Baton setup")
        vim.until(lambda: vim.name().endswith("config.toml"))
        vim.run("write")
        vim.until(lambda: "alpha · " not in vim.screen() and " scripted" in vim.screen())


def test_a_user_with_no_key_goes_on_in_their_own_agent_and_installs_baton_in_it(story, programs, tmp_path):
    started = tmp_path / "started"
    programs("gemini", f'printf "%s\\n" "$PWD" "$@" > {shlex.quote(str(started))}; echo Ready to go on')
    programs("codex", "exit 1")
    settings = Path.home() / ".gemini"
    story.other_agents_session()
    with Neovim(story.project, program=s.BATON) as vim:
        vim.run("Baton handoff the discount")
        vim.pick(s.OTHER_PROMPT)
        vim.sees(":Baton launch")
        document = vim.name()
        vim.run("let g:loaded_clipboard_provider = 1 | Baton launch copy")
        vim.sees("The prompt is in the unnamed register")
        assert s.OTHER_PROMPT in vim.nvim.funcs.getreg('"')

        vim.run("1 | lua vim.lsp.codelens.run()")
        vim.pick("2: ")
        vim.pick("Gemini CLI, in a new session")
        vim.sees("Ready to go on")
        assert started.read_text().startswith(f"{story.project}\n")
        assert document in started.read_text()
        vim.run("bwipeout!")

        vim.run("Baton agent codex")
        vim.sees("Codex needs: npm install")
        vim.pick("Copy the command")
        vim.until(lambda: "codex-acp" in vim.nvim.funcs.getreg('"'))

        vim.run("Baton install")
        vim.pick("Gemini CLI: Baton is not installed")
        vim.sees("y install")
        assert not settings.exists()
        vim.pause()
        vim.keys("y")
        vim.sees("Baton is installed")
        assert settings.exists()
        vim.run("silent checkhealth baton")
        vim.until(lambda: "Gemini CLI: Baton is installed" in vim.text())
        assert "Run `:Baton install codex`" in vim.text()


@pytest.mark.usefixtures("programs")
def test_questions_are_answered_and_a_quota_is_waited_for(story):
    alpha = acp.ScriptedAgent(story.home, "alpha")
    tests = acp.choice("Which tests?", "Unit", "Slow", "All", several=True)
    asks = acp.form(db=acp.choice("Which database?", "SQLite"), db_other={"type": "string"}, tests=tests)
    alpha.will(asks, acp.quota(93), acp.wait(), acp.out_of_quota(3600))
    with Neovim(story.project, program=s.BATON) as vim:
        vim.run("Baton")
        vim.run("Baton agent alpha")
        vim.sees("New sessions will start with alpha too")
        vim.send("Set it up")
        vim.sees("\\a Answer in your own words")
        vim.pause()
        vim.keys("<Esc>\\aDuckDB<CR>")
        vim.sees("[ ] Unit")
        vim.pause()
        vim.keys("\\1\\3")
        vim.sees("[x] All")
        vim.keys("\\y")
        vim.sees("5-hour limit: 93% used")
        assert alpha.received("answer")[0]["content"] == {"db_other": "DuckDB", "tests": ["unit", "all"]}

        for text in ("Never mind this", "Use tabs"):
            vim.send(text)
            vim.sees(f"Waiting: {text}")
        vim.go_to("Never mind this", CHAT)
        vim.keys("x")
        vim.until(lambda: "Never mind" not in vim.chat())
        vim.go_to("Use tabs", CHAT)
        vim.keys("x")  # With no pause, it is part of the same gesture.
        vim.sees("you were already typing")
        alpha.release()
        vim.sees("\\1 Wait for it")
        vim.pause()
        vim.keys("\\1")
        vim.sees("when the quota is back")
        vim.pause()
        vim.keys("<Esc>")
        vim.until(lambda: vim.prompt() == "Use tabs" and "Goes on" not in vim.chat())
    assert len(alpha.prompts) == 1
