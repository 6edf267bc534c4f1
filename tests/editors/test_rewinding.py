"""In each editor, a rewind keeps what the user saved and typed, and does only what it showed."""
# ruff: noqa: F811

import os

from playwright.sync_api import expect

from tests.editors import vscode
from tests.editors.neovim import Neovim
from tests.editors.story import BATON
from tests.editors.test_vscode import bash, code, programs, running, story  # noqa: F401
from tests.support.provider import Reply


def slow_turn(story):
    """A command that changes three files, and then waits until the gate is opened."""
    story.configure()
    for name in ("saved.txt", "typed.txt", "plain.txt"):
        (story.project / name).write_text("old\n")
    os.mkfifo(gate := story.project.parent / "gate")
    story.provider.script(bash(f"echo new | tee typed.txt plain.txt; cat {gate}"), Reply("Finished."))
    return gate, lambda name: (story.project / name).read_text()


def test_neovim(story):
    gate, text = slow_turn(story)
    with Neovim(story.project, program=BATON) as vim:
        vim.run("edit saved.txt")
        vim.send("Change them")
        vim.asked("Run")
        vim.run("Baton allow")
        with gate.open("w"):
            vim.go_to("old", "saved.txt")
            vim.keys("omine<Esc>:write<CR>")
            vim.until(lambda: "mine" in text("saved.txt"))
        vim.until(lambda: "Finished." in vim.chat())
        vim.run("edit typed.txt")
        vim.keys("otyping<Esc>")
        vim.run("Baton rewind")
        vim.pick("Change them")
        vim.sees("saved.txt (you saved it in the editor during the turn)")
        vim.sees("typed.txt (unsaved changes in the editor)")
        vim.sees("1 turn leaves the conversation")

        (story.project / "plain.txt").write_text("changed behind the dialog\n")
        vim.pause()
        vim.keys("y")
        vim.sees("plain.txt (changed since)")
        assert "Nothing was rewound" in vim.chat() and text("typed.txt") == "new\n"
        vim.keys("o")
        vim.sees("Overwritten:")
        vim.pause()
        vim.keys("y")
        vim.until(lambda: vim.prompt() == "Change them" and vim.text("typed.txt") == "old")
        vim.go_to("old", "typed.txt")
        vim.keys("oagain<Esc>:write<CR>")
        vim.until(lambda: text("typed.txt") == "old\nagain\n")


def test_vscode(code, story):
    gate, text = slow_turn(story)

    def type_in(name, words):
        window.command("Go to File...")
        window.page.locator(".quick-input-box input").fill(name)
        window.choose(name)
        expect(window.tab).to_contain_text(name)
        window.editor.click()
        window.page.keyboard.type(words)

    with code.window(story.project) as window:
        window.open_chat()
        window.send("Change them")
        window.option("Allow once").click()
        with gate.open("w"):
            type_in("saved.txt", "mine")
            window.page.keyboard.press("Control+s")
            vscode.until(lambda: "mine" in text("saved.txt"))
            expect(window.page.locator(".tab.dirty")).to_have_count(0)
        window.expect_reply("Finished.")
        story.provider.script(Reply("Surely."))
        window.send("Are you sure?")
        window.expect_reply("Surely.")
        type_in("typed.txt", "typing")
        prompt = window.log.locator(".user", has_text="Change them")
        prompt.hover()
        prompt.get_by_role("button", name="Rewind").click()
        card = window.chat.get_by_role("dialog")
        for words in ("you saved it in the editor", "unsaved changes", "2 turns leave", "Are you sure?"):
            expect(card).to_contain_text(words)
        window.screenshot("rewind-kept")

        (story.project / "plain.txt").write_text("changed behind the card\n")
        window.button("Rewind").click()
        window.expect_message("Nothing was rewound")
        card.get_by_label("Overwrite the 3 marked files too").check()
        expect(card).not_to_contain_text("kept")
        window.screenshot("rewind-stale")
        window.button("Rewind").click()
        expect(window.prompt).to_have_value("Change them")
        expect(window.editor).to_have_text("old")
        type_in("typed.txt", "again")
        window.page.keyboard.press("Control+s")
        vscode.until(lambda: text("typed.txt") == "old\nagain")

        story.provider.script(Reply("Another way."))
        window.send("Try another way")
        window.expect_reply("Another way.")
        window.button("Undo this").click()
        expect(card).to_contain_text("1 turn, made since the rewind, leaves")
        expect(card).to_contain_text("Try another way")
        window.screenshot("rewind-undo")
