"""The Neovim plugin away from the main story: buffers, failures, commands and documents."""

import json
import re

from tests.editors import story as s
from tests.editors.neovim import CHAT, PLUGIN, Neovim
from tests.support.provider import Reply

LOADED = "return vim.tbl_filter(function(name) return name:find('^baton') end, vim.tbl_keys(package.loaded))"
ANSWERED = "return next(vim.lsp.get_clients()[1].requests) == nil"


def turn(vim, story, *replies, prompt="Go on"):
    """Runs a turn, allowing each call."""
    answers = vim.chat().count("Finished.")
    story.provider.script(*replies, Reply("Finished."))
    vim.send(prompt)
    for _ in replies:
        vim.asked("")
        vim.run("Baton allow")
    vim.until(lambda: vim.chat().count("Finished.") > answers)
    vim.idle()


def edit(path, old, new):
    return Reply(calls=[("edit", {"path": path, "old": old, "new": new})])


def test_an_edit_to_an_unsaved_buffer_keeps_its_text_and_line_ends(vim, story):
    path = story.project / "menü.txt"
    path.write_bytes("crème 🍮 brûlée\r\nlast".encode())
    vim.run("edit menü.txt")
    vim.keys("A, 寿司 unsaved<Esc>")
    turn(vim, story, edit("menü.txt", "寿司 unsaved", "寿司 🍣\nsaved"))
    assert path.read_bytes() == "crème 🍮 brûlée, 寿司 🍣\r\nsaved\r\nlast".encode()
    assert not vim.nvim.funcs.getbufvar("menü.txt", "&modified")


def test_what_the_user_types_while_an_edit_waits_is_not_overwritten(vim, story):
    vim.run("edit cart.py")
    write = ("write", {"path": "cart.py", "content": "replaced\n"})
    story.provider.script(Reply(calls=[("read", {"path": "cart.py"})]), Reply(calls=[write]))
    vim.send("Go on")
    vim.asked("")
    vim.keys("<Esc><C-w>hGo# mine<Esc>:Baton allow<CR>")
    vim.sees(s.ANSWER)
    assert vim.text("cart.py") == s.CART + "# mine"
    assert (story.project / "cart.py").read_text() == s.CART


def test_an_open_file_ends_exactly_as_the_agent_wrote_it(vim, story):
    path = story.project / "notes.txt"
    path.write_text("")
    vim.run("edit notes.txt")
    for content in ["one\n", "one\ntwo\n", "one\ntwo", "one\ntwo\n\n", "\n", "three", ""]:
        turn(vim, story, Reply(calls=[("write", {"path": "notes.txt", "content": content})]))
        assert path.read_text() == content


def test_what_a_command_writes_reaches_the_buffer_and_a_refusal_has_its_reason(vim, story):
    vim.run("edit cart.py")
    turn(vim, story, Reply(calls=[("bash", {"command": "echo '# appended' >> cart.py"})]))
    vim.until(lambda: "# appended" in vim.text("cart.py"))
    story.provider.script(Reply(calls=[("bash", {"command": "rm cart.py"})]))
    vim.send("Tidy up")
    vim.asked("")
    vim.keys("<CR>")
    vim.pick("Refuse")
    vim.sees("Tell the agent why")
    vim.keys("it is still in use<CR>")
    vim.sees(s.ANSWER)
    assert "it is still in use" in story.provider.requests[-1].text
    assert (story.project / "cart.py").exists()


def test_an_edit_outside_the_workspace_says_so_and_cancelling_closes_its_diff(vim, story):
    story.provider.script(Reply(calls=[("write", {"path": "../elsewhere.txt", "content": "new\n"})]))
    vim.send("Go on")
    vim.until(lambda: "is outside the workspace" in vim.chat())
    vim.keys("<CR>")
    vim.until(lambda: vim.nvim.eval("&diff"))
    vim.sees("is outside the workspace")
    vim.run("quit")
    vim.until(lambda: len(vim.nvim.tabpages) == 1)
    vim.run("Baton review")
    vim.until(lambda: vim.nvim.eval("&diff"))
    vim.run("Baton cancel")
    vim.idle()
    assert len(vim.nvim.tabpages) == 1
    assert not (story.project.parent / "elsewhere.txt").exists()


def test_the_agent_gets_the_selection_and_the_editors_diagnostics(vim, story):
    vim.run("edit cart.py")
    vim.until(lambda: "cart.py" in vim.name())
    vim.lua("""
        local problem = { lnum = 13, col = 0, message = "quantity is unused" }
        vim.diagnostic.set(vim.api.nvim_create_namespace("linter"), 0, { problem })
        vim.keymap.set("x", "Q", "<Plug>(baton-toggle)")
    """)
    story.provider.script(Reply(calls=[("diagnostics", {})]))
    vim.keys("GVkQ")
    vim.sees("+ cart.py:13-14")
    vim.keys("What is wrong here?<CR>")
    vim.sees(s.ANSWER)
    assert s.OLD_LINE in story.provider.requests[0].text
    assert "class Item" not in story.provider.requests[0].text
    assert "quantity is unused" in story.provider.requests[-1].text


def test_a_prompt_typed_while_busy_waits_and_the_reply_only_appends(vim, story):
    vim.run("Baton")
    vim.idle()
    reply = "".join(f"Paragraph **{n}**.\n\n```\ncode\n\n{n}\n```\n\n" for n in range(12)) + "The end."
    with story.held():
        vim.send("First")
        vim.until(lambda: story.provider.requests and s.ANSWER[:3] in vim.chat())
        vim.keys("Second<CR>")
        vim.sees("Waiting: Second")
        vim.lua("""
            vim.g.highest = math.huge
            vim.api.nvim_buf_attach(vim.fn.bufnr("baton://chat"), false, { on_lines = function(_, _, _, row)
              vim.g.highest = math.min(vim.g.highest, row)
            end })
        """)
        story.provider.script(Reply(reply, chunks=40, pause=0.02))
    vim.sees("The end.")
    vim.idle()
    assert vim.chat() == f"▌ First\n\n{s.ANSWER}\n\n▌ Second\n\n{reply}\n"
    assert vim.nvim.vars["highest"] > 0
    assert "Paragraph 11." in vim.screen()


def test_a_handoff_that_ends_while_a_mapping_locks_the_text_is_shown_afterwards(vim, story):
    turn(vim, story)
    vim.lua(f"""
        vim.keymap.set("i", "Q", function()
          vim.wait(60000, function() {ANSWERED} end)
          return "unlocked"
        end, {{ expr = true }})
    """)
    with story.held():
        vim.send("/handoff")
        vim.sees("Generating handoff…")
        vim.keys("Q")
    vim.sees("unlocked")
    vim.sees(":Baton continue")


def test_a_handoff_that_ends_in_the_command_line_window_is_shown_afterwards(vim, story):
    turn(vim, story)
    with story.held():
        vim.run("Baton handoff --new-session")
        vim.sees("Generating handoff…")
        vim.keys("q:")
        vim.until(vim.nvim.funcs.getcmdwintype)
    vim.until(lambda: vim.lua(ANSWERED))
    vim.run("quit")
    vim.sees(":Baton continue")
    vim.sees("Handed off to the new session")


def test_a_handoff_can_be_edited_and_wiped_at_any_moment(vim, story):
    (story.project / "HANDOFF.md").write_text("## Goal\nFinish the cart.\n")
    vim.run("edit HANDOFF.md")
    vim.sees(":Baton continue")
    vim.lua("""
        vim.cmd("Baton restart")
        vim.wait(60000, function() return #vim.lsp.get_clients() == 0 end, 1)
        vim.fn.append("$", "Then the checkout.")
    """)
    vim.until(lambda: "Next Steps" in str(vim.lua("return vim.diagnostic.get(0)")))
    vim.keys("Go## Next Steps<CR>1. Test `cart.py`.<Esc>")
    vim.until(lambda: "Next Steps" not in str(vim.lua("return vim.diagnostic.get(0)")))
    # Timers that the edit started fall due together with the wipe.
    vim.lua('vim.fn.append(0, "") vim.defer_fn(function() vim.cmd("bwipeout!") end, 1) vim.uv.sleep(300)')
    vim.until(lambda: not vim.name())


def test_leaving_a_busy_session_asks_and_the_next_prompt_goes_to_the_new_one(vim, story):
    with story.held():
        vim.send("First")
        vim.sees(s.ANSWER[:5])
        vim.run("Baton new")
        vim.pick("Stop it and leave")
        vim.until(lambda: "Ask below" in vim.chat())
    turn(vim, story, prompt="Second")
    vim.lua('vim.cmd("Baton new") vim.cmd("Baton chat Third")')
    vim.until(lambda: vim.chat() == f"▌ Third\n\n{s.ANSWER}\n")


def test_the_chat_takes_the_usual_vim_commands(vim, story):
    vim.run("autocmd FileType baton setlocal number")
    turn(vim, story, prompt="Crème 🍮")
    vim.keys("<Esc>u")
    vim.until(lambda: vim.text() == "Crème 🍮")
    before = vim.chat()
    vim.run("wincmd k | edit | let g:emptied = getline(1) == ''")
    vim.until(lambda: vim.nvim.vars.get("emptied") and vim.chat() == before)
    vim.run("Baton")
    vim.until(lambda: len(vim.nvim.windows) == 1)
    vim.run("tabnew | Baton")
    vim.sees("▌ Crème")
    assert vim.nvim.eval(f"getwinvar(bufwinid('{CHAT}'), '&number')")


def test_text_from_the_conversation_runs_no_modeline_or_status_line_item(vim, story):
    vim.run("set modeline")
    turn(vim, story, prompt="%{execute('let g:ran=1')} 100%<C-j>vim: set tabstop=13:")
    assert "%{execute(" in vim.screen().splitlines()[0]
    vim.run("Baton export session.md")
    vim.until(lambda: "tabstop=13" in vim.text() and vim.filetype() == "markdown")
    assert not vim.nvim.eval("&modeline")
    vim.run("doautoall BufRead")
    assert vim.nvim.eval("getbufinfo()->filter({_, b -> getbufvar(b.bufnr, '&tabstop') == 13})") == []
    assert "ran" not in vim.nvim.vars


def test_a_document_that_arrives_while_typing_leaves_the_cursor_alone(vim, story):
    vim.run("edit cart.py")
    turn(vim, story)
    with story.held():
        vim.send("/handoff")
        vim.sees("Generating handoff…")
        vim.keys("<Esc><C-w>hGo# still")
        vim.sees("# still")
    vim.sees("## Next Steps")
    vim.keys(" typing")
    vim.until(lambda: "# still typing" in vim.text("cart.py"))


def test_a_long_session_opens_on_its_last_page_and_pages_back(vim, story):
    vim.run(f"Baton resume {story.long_session(5000)}")
    vim.sees("Answer 1250")
    first = int(re.search(r"Question (\d+)", vim.chat())[1])
    assert first > 1000
    vim.go_to("earlier messages", CHAT)
    vim.keys("<CR>")
    vim.until(lambda: f"Question {first - 1}" in vim.chat())
    asked = [int(number) for number in re.findall(r"Question (\d+)", vim.chat())]
    assert asked == list(range(asked[0], 1251))


def test_an_import_is_cancelled_and_the_chat_goes_on(vim, story):
    log = story.other_agents_session()
    prompt = json.loads(log.read_text().splitlines()[0])
    records = (prompt | {"uuid": f"u{n + 1}", "parentUuid": f"u{n}"} for n in range(10_000))
    log.write_text("".join(json.dumps(record) + "\n" for record in records))
    vim.nvim.command("autocmd LspProgress begin ++once Baton cancel")
    vim.run(f"Baton resume {log}")
    vim.sees("Cancelled")
    turn(vim, story)
    assert s.OTHER_PROMPT not in vim.chat()


def test_pins_recall_and_the_other_session_commands(vim, story):
    turn(vim, story, prompt="Orders<C-j><C-j>The zeppelin order is urgent")
    story.provider.script(Reply(calls=[("read", {"path": s.LOGS[0]})]))
    vim.send("Read the log")
    vim.sees(s.ANSWER)
    turn(vim, story)
    for command, shown in [
        ("pin Never round prices", "Pinned"),
        ("context", "System prompt"),
        ("model other-model", "other-model"),
        ("handoff --bogus", "There is no flag --bogus"),
        ("handoff --no-model --budget=900", "compacted in place"),
    ]:
        vim.run(f"Baton {command}")
        vim.sees(shown)
    assert "Never round prices" in vim.text()
    vim.run("Baton unpin")
    vim.pick("1: Never round prices")
    vim.sees("Unpinned")
    vim.run("Baton recall zeppelin")
    vim.pick("1: ")
    vim.until(lambda: "recall-" in vim.name() and "zeppelin" in vim.nvim.current.line)
    vim.run("Baton delete")
    vim.pick("1: Orders")
    vim.pick("2: Delete")
    vim.until(lambda: "Ask below" in vim.chat())
    vim.run("Baton sessions")
    vim.sees("No sessions were found")


def test_compactions_can_be_discarded_compared_and_carried_into_a_new_session(vim, story):
    vim.send(s.INVESTIGATE)
    vim.sees(s.INVESTIGATED)
    turn(vim, story)
    vim.run("Baton compact --preview")
    vim.until(lambda: "draft-" in vim.name())
    vim.run("Baton discard")
    vim.until(lambda: "draft-" not in vim.name())
    assert vim.chat().count("u undo") == 1
    vim.send("/compact the orders")
    vim.until(lambda: vim.chat().count("u undo") == 2)
    vim.run("Baton diff")
    vim.until(lambda: "@@" in vim.text())
    vim.run("Baton compactions")
    vim.pick("2: #1 · ")
    vim.until(lambda: "@@" not in vim.text() and "## Goal" in vim.text())
    vim.run("Baton handoff --new-session")
    vim.sees("Handed off to the new session")
    assert vim.chat().startswith("Continuing from this handoff:")
    assert "u undo" not in vim.chat()


def test_the_chat_survives_being_closed_and_deleted_in_the_middle_of_a_turn(vim, story):
    vim.run("edit cart.py")
    with story.held():
        vim.send(s.FIX)
        vim.sees("Replying…")
        vim.run("quit")
        vim.until(lambda: len(vim.nvim.windows) == 1)
        vim.run(f"execute 'bunload' bufnr('{CHAT}') | bwipeout baton://prompt")
    vim.sees("run :Baton review")
    vim.pause()
    vim.run("Baton allow always")
    vim.run("Baton")
    vim.sees(s.FIXED)
    assert s.FIX in vim.chat()


def test_a_session_that_another_window_writes_can_be_read(vim, story):
    turn(vim, story)
    with Neovim(story.project, program=s.BATON) as second:
        second.run("Baton resume")
        second.pick("read-only")
        second.sees("Read-only")
        assert "Finished." in second.chat()


def test_only_a_handoff_opened_by_hand_starts_the_server(vim, story):
    at_start = set(vim.lua(LOADED))
    assert at_start == {"baton.gesture", "baton.styled"}  # The tests' clock has loaded these.
    (story.project / "README.md").write_text("# Cart\n\n## Goal\nAdd up prices.\n")
    (story.project / "HANDOFF.md").write_text("## Goal\nFinish `missing/file.py`.\n")
    vim.run("edit README.md")
    vim.sees("Add up prices")
    assert set(vim.lua(LOADED)) - at_start == {"baton.detect"}
    vim.run("edit HANDOFF.md")
    vim.until(
        lambda: any("Next Steps" in found["message"] for found in vim.lua("return vim.diagnostic.get(0)"))
    )
    vim.keys("ggVGgra")
    vim.pick("Next Steps")
    vim.until(lambda: "## Next Steps" in vim.text())
    vim.run("Baton continue")
    vim.sees("Continuing from this handoff")
    vim.send("Go on")
    vim.sees(s.ANSWER)
    assert "missing/file.py" in story.provider.requests[-1].text


def test_saving_the_settings_brings_the_model_in(vim, story):
    config = story.home / "config.toml"
    settings = config.read_text()
    config.unlink()
    vim.send("Hello")
    vim.until(lambda: vim.text() == "Hello" and "No model" in vim.chat())
    vim.run("Baton settings")
    vim.until(lambda: vim.name().endswith("config.toml"))
    vim.nvim.current.buffer[:] = settings.splitlines()
    vim.run("write")
    vim.until(lambda: "No model  " not in vim.screen())
    vim.send("")
    vim.sees(s.ANSWER)


def test_a_missing_server_gives_the_remedy_and_keeps_the_prompt(story):
    with Neovim(story.project, program="no-such-baton") as vim:
        vim.send("Do not lose this")
        vim.sees("Correct Baton's `program` option")
        vim.until(lambda: vim.text() == "Do not lose this")
        vim.lua("require('baton').setup({ program = ... })", s.BATON)
        vim.keys("<CR>")
        vim.sees(s.ANSWER)
        vim.run("Baton restart")
        vim.sees("was restarted")
        assert s.ANSWER in vim.chat()


def test_a_server_that_dies_at_once_is_not_started_over_and_over(story):
    with Neovim(story.project, program="false") as vim:
        vim.run("Baton")
        vim.sees("(exit code 1). See :checkhealth baton")
        assert vim.chat().count("stopped") == 1


def test_checkhealth_reports_the_server_or_its_absence(vim):
    vim.run("silent checkhealth baton")
    vim.until(lambda: "scripted" in vim.text())
    assert s.BATON in vim.text()
    assert "ERROR" not in vim.text()
    vim.run("let g:baton = {'program': 'no-such-baton', 'widht': 3} | silent checkhealth baton")
    vim.until(lambda: "Cannot run no-such-baton" in vim.text())
    assert "`widht` is unknown" in vim.text()


def test_help_covers_every_subcommand_and_has_its_tags(vim):
    manual = (PLUGIN / "doc" / "baton.txt").read_text()
    documented = set(re.findall(r"^:Baton \[?([a-z]+)", manual, re.MULTILINE))
    assert set(vim.nvim.funcs.getcompletion("Baton ", "cmdline")) == documented
    assert vim.nvim.funcs.getcompletion("Baton handoff --no", "cmdline") == ["--no-model"]
    for tag in re.findall(r"\*([^\s*]+)\*", manual):
        vim.nvim.command(f"help {tag}")
        assert f"*{tag}*" in vim.nvim.current.line
