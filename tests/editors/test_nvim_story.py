"""The whole story in real Neovim, against the real server and a scripted model."""

import pytest

from tests.editors import story as s
from tests.editors.neovim import CHAT, Neovim

EDITED = "Ship it on a Thursday."


@pytest.fixture
def story(workspace, baton_home):
    with s.Story(workspace, baton_home) as story:
        yield story


def test_from_a_question_to_resuming_after_a_restart(story):
    story.configure()
    with Neovim(story.project, program=s.BATON) as vim:
        for step in STEPS:
            step(vim, story)
    with Neovim(story.project, program=s.BATON) as vim:
        resume(vim, story)
    assert not story.provider.refused


def test_first_run_hands_off_another_agents_session(story):
    log = story.other_agents_session()
    before = log.read_bytes()
    with Neovim(story.project, program=s.BATON) as vim:
        first_run(vim, story)
    assert log.read_bytes() == before
    assert not story.provider.requests


def first_run(vim, story):
    vim.run("Baton")
    vim.sees("No model is set")
    vim.sees("A model, by API key")
    vim.lua("""
        vim.g.activities = ""
        vim.api.nvim_create_autocmd("User", { pattern = "BatonStatus", callback = function()
          vim.g.activities = vim.g.activities .. require("baton").statusline()
        end })
    """)
    vim.run("Baton handoff")
    vim.pick(s.OTHER_PROMPT)
    vim.sees("Focus (optional)")
    vim.keys("the discount field<CR>")
    vim.until(lambda: "handoff-" in vim.name())
    assert s.OTHER_PROMPT in vim.text()
    assert "the discount field" in vim.text()
    assert "Generating handoff" in vim.nvim.vars["activities"]
    vim.sees(":Baton continue")
    vim.sees("No model is set")
    vim.run("Baton preview the tax")
    vim.pick(s.OTHER_PROMPT)
    vim.until(lambda: "draft-" in vim.name() and "the tax" in vim.text())


def ask(vim, story):
    vim.run("edit cart.py")
    vim.send(s.FIX)
    vim.keys("and you may")
    vim.sees("Approval needed")
    vim.keys(" type on")
    vim.until(lambda: vim.text() == "and you may type on")
    assert "Approval needed" in vim.screen()


def review(vim, story):
    vim.keys("<C-u><CR>")
    vim.until(lambda: vim.nvim.eval("&diff"))
    assert s.NEW_LINE in vim.text()
    assert s.OLD_LINE in vim.text("baton://before/cart.py")
    assert (story.project / "cart.py").read_text() == s.CART


def approve(vim, story):
    vim.pause()
    vim.keys("\\y")
    vim.until(lambda: s.FIXED in vim.chat())
    vim.idle()
    assert len(vim.nvim.tabpages) == 1
    assert vim.filetype() == "batonprompt"
    assert s.NEW_LINE in vim.text("cart.py")
    assert (story.project / "cart.py").read_text() == s.CART.replace(s.OLD_LINE, s.NEW_LINE)


def unfold(vim, story):
    assert "the place to start" not in vim.chat()
    vim.go_to("Reasoning", CHAT)
    vim.keys("<CR>")
    vim.sees("the place to start")
    vim.keys("jza")
    vim.until(lambda: "the place to start" not in vim.chat())


def cross_the_threshold(vim, story):
    vim.send(s.INVESTIGATE)
    vim.sees(s.INVESTIGATED)
    vim.idle()
    vim.sees("u undo")


def undo(vim, story):
    vim.go_to("u undo", CHAT)
    dividers = vim.chat().count("u undo")
    vim.keys("u")
    vim.until(lambda: vim.chat().count("u undo") == dividers - 1)


def preview(vim, story):
    vim.run("Baton preview the missing test")
    vim.until(lambda: "draft-" in vim.name())
    vim.sees(":Baton accept  :Baton discard")
    vim.go_to(s.NEXT_STEP)
    vim.keys(f"o2. {EDITED}<Esc>")
    vim.sees(EDITED)


def accept(vim, story):
    vim.run("1 | lua vim.lsp.codelens.run()")
    vim.pick("Accept")
    vim.sees("compacted in place")
    assert not any("draft-" in buffer.name for buffer in vim.nvim.buffers)
    vim.send("Anything else?")
    vim.sees(s.ANSWER)
    vim.idle()
    assert any(
        EDITED in request.text and "Anything else?" in request.text for request in story.provider.requests
    )


def cancel(vim, story):
    dividers = vim.chat().count("u undo")
    with story.held():
        vim.send("/handoff")
        vim.sees("Generating handoff…")
        vim.sees("┆")
        vim.keys("<Esc><Esc>")
        vim.sees("Handoff cancelled")
    vim.idle()
    assert vim.chat().count("u undo") == dividers
    vim.until(lambda: "┆" not in vim.chat())


def hover(vim, story):
    vim.run("Baton handoff")
    vim.until(lambda: "handoff-" in vim.name())
    vim.sees(":Baton continue")
    vim.go_to("ignores quantities")
    vim.keys("K")
    floats = "getwininfo()->filter({_, w -> win_gettype(w.winid) == 'popup'})->map({_, w -> w.bufnr})"
    (popup,) = vim.until(lambda: vim.nvim.eval(floats))
    assert "ignores quantities" in vim.text(popup)


def follow_to_source(vim, story):
    assert "vim.lsp.tagfunc" in vim.nvim.eval("&tagfunc")
    vim.run("lua vim.lsp.buf.definition()")  # as CTRL-] does, but that gives up after a second
    vim.until(lambda: "entry-" in vim.name())
    assert s.FIX in vim.text()
    assert not vim.nvim.eval("&modeline")


def crash(vim, story):
    vim.kill_server()
    vim.sees("was started again")
    assert s.INVESTIGATED in vim.chat()


def resume(vim, story):
    vim.run("Baton resume")
    vim.until(lambda: s.INVESTIGATED in vim.chat())
    vim.send("Where were we?")
    vim.until(lambda: s.ANSWER in vim.chat().partition("Where were we?")[2])
    assert EDITED in story.provider.requests[-1].text


STEPS = [ask, review, approve, unfold, cross_the_threshold, undo, preview, accept, cancel, hover]
STEPS += [follow_to_source, crash]
