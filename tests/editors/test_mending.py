"""In each editor: a refused key, a fork, and a delete that cannot be done."""
# ruff: noqa: F811

import json

from playwright.sync_api import expect

from baton_ls.session.stored import Session, is_stored
from tests.editors import story as told
from tests.editors.neovim import Neovim
from tests.editors.test_vscode import code, programs, running, story  # noqa: F401
from tests.support.hosted import worked_session
from tests.support.provider import Fault


def forget_refusals(story):
    assert all("API key" in each.refusal for each in story.provider.refused)
    story.provider.requests.clear()


def test_neovim(story):
    story.configure()
    config = story.home / "config.toml"
    config.write_text(config.read_text().replace(story.provider.key, "expired-0123456789"))
    first = worked_session(story.project)
    with Neovim(story.project, program=told.BATON) as vim:
        vim.run("Baton resume")
        vim.idle()
        vim.send("Anything else?")
        vim.sees("\\1 Set the key")
        vim.pause()
        vim.keys("<Esc>\\1")
        vim.until(lambda: vim.name() == str(config))
        vim.run(f"%s/expired-0123456789/{story.provider.key}/ | write | Baton retry")
        vim.replied(told.ANSWER)
        forget_refusals(story)

        vim.run("Baton handoff --new-session --no-model")
        vim.sees("Handed off to the new session")
        vim.run("Baton delete")
        vim.pick(first)
        vim.until(lambda: "needs this session" in vim.chat())
        assert "for good" not in vim.screen() and is_stored(first)

        with Session(other := worked_session(story.project)):  # as if another window had it
            vim.run(f"Baton resume {other}")
            vim.pick("Go on in a copy")
            vim.until(lambda: f"This is a fork of session {other}" in vim.chat())


def test_vscode(code, story):
    story.provider.pages["/v1/models"] = Fault(401, "Incorrect API key provided")
    model = {"name": "scripted", "api": "openai-chat", "baseUrl": f"{story.provider.url}/v1"}
    with code.window(story.project) as window:
        code.settings_file("Machine").write_text(json.dumps({f"baton.model.{k}": model[k] for k in model}))
        window.open_chat()
        expect(window.button("scripted")).to_be_visible()
        window.send("Anything else?")
        window.button("Set the key").click()
        window.enter("The API key", "expired-0123456789")
        expect(window.page.locator(".quick-input-message")).to_contain_text("refused the API key")
        window.screenshot("key-refused")
        story.provider.pages["/v1/models"] = {"data": [{"id": "scripted"}]}
        window.enter("refused the API key", story.provider.key)
        window.expect_message("The key is saved")
        window.button("Retry").click()
        window.expect_reply(told.ANSWER)
        forget_refusals(story)

        window.command("Baton: Fork Session")
        expect(window.log).to_contain_text("This is a fork of session")
        expect(window.button("Show earlier messages")).to_be_hidden()
        window.screenshot("fork")

        window.command("Baton: Hand Off to a New Session…")
        window.enter("What should the document")
        expect(window.log).to_contain_text("Continuing from this handoff")
        window.command("Baton: Open Session…")
        window.choose("↳")
        expect(window.log).not_to_contain_text("Continuing from this handoff")
        window.command("Baton: Delete Session")
        window.expect_message("needs this session")
        expect(window.dialog).not_to_be_visible()
        window.screenshot("delete-refused")
