"""Recall's pickers in Neovim, on another agent's session."""

from tests.editors import story as s

REPLY = "The field itself comes next"


def test_neovim_opens_a_passage_and_the_request_that_changed_the_open_file(vim, story):
    story.other_agents_session()
    vim.send("/recall what comes next?")
    vim.pick(f"{REPLY}. · agent · claude")
    vim.sees("## Agent, e4")
    vim.run("wincmd t | edit cart.py")
    vim.run("Baton recall --file")
    vim.pick(f"{s.OTHER_PROMPT} · user · claude · 2026-01-05 → The total is ready")
    vim.until(lambda: vim.nvim.current.line == s.OTHER_PROMPT)
    vim.run("Baton recall --thread discount")
    vim.sees("Nothing matches")
