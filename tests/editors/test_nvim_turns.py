"""A turn in Neovim: answering its questions, watching it, steering it and taking it back."""

import base64
import os
import threading

from tests.editors import story as s
from tests.editors.neovim import CHAT, Neovim
from tests.support.provider import Fault, Reply

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def bash(command):
    return Reply(calls=[("bash", {"command": command})])


def test_one_gesture_answers_one_question(vim, story):
    story.provider.script(bash("touch first"), bash("rm cart.py"), bash("touch third"), Reply("Finished."))
    vim.nvim.command("nnoremap Y <Cmd>Baton allow<CR>")
    vim.send("Go on")
    vim.asked("Run touch first")
    vim.keys("<Esc>Y")
    vim.until(lambda: "Allow this? Run rm cart.py" in vim.chat())
    # The key is held: it starts to repeat late, and goes on for over a second. Then come double presses.
    repeats = [(660, "Y"), *[(40, "Y")] * 30, (250, "\\y"), (420, "\\a")]
    for milliseconds, keys in repeats:
        vim.pause(milliseconds)
        vim.keys(keys)
    vim.sees("Not answered")
    assert "Allow this? Run rm cart.py" in vim.chat()

    # A command line that was begun for one question does not answer the next, however long it takes.
    vim.pause()
    vim.keys(":Baton al")
    vim.until(lambda: vim.mode() == "c")
    vim.nvim.command("Baton refuse it is in use")
    vim.asked("Run touch third")
    vim.keys("low<CR>")
    vim.sees("Not answered")
    assert "Allow this? Run touch third" in vim.chat()

    vim.pause()
    vim.keys("\\a")
    vim.replied("Finished.")
    assert [(story.project / name).exists() for name in ("first", "cart.py", "third")] == [True] * 3
    assert "⊘ Run rm cart.py · refused" in vim.chat()

    vim.run("Baton grants")
    vim.pick("touch")
    vim.sees("No longer allowed")

    # A question that appeared out of sight is shown before it can be answered.
    thinking = threading.Event()
    story.provider.script(Reply("Once more.", calls=[("bash", {"command": "touch third"})], hold=thinking))
    vim.send("Again")
    vim.sees("▌ Again")
    vim.go_to("▌ Go on", CHAT)
    thinking.set()
    vim.asked("Run touch third")
    vim.keys("\\y")
    vim.until(lambda: vim.nvim.eval("line('.') == line('$')"))
    assert "Allow this? Run touch third" in vim.chat()


def test_esc_in_a_refusal_or_a_menu_leaves_the_turn_running(vim, story):
    story.provider.script(bash("touch made"), Reply("Finished."))
    vim.send("Go on")
    vim.asked("Run touch made")
    vim.keys("<Esc>\\n")
    vim.sees("Tell the agent why")
    vim.keys("<Esc><Esc>i/")
    vim.until(vim.nvim.funcs.pumvisible)
    vim.keys("<Esc><Esc>")
    vim.until(lambda: vim.mode() == "n")
    vim.keys("\\y")
    vim.replied("Finished.")
    assert (story.project / "made").exists()
    assert "Stopped" not in vim.chat()


def test_a_running_command_shows_its_output_and_is_steered(vim, story):
    command = "seq 3000; until test -e go; do sleep 0.05; done"
    story.provider.script(bash(command), Reply("Finished."))
    vim.send("Count")
    vim.asked("Run seq")
    vim.run("Baton allow")
    vim.until(lambda: "● Run seq" in vim.chat() and "    2999\n    3000" in vim.chat())

    vim.send("Use tabs")
    vim.sees("Waiting: Use tabs")
    vim.keys("<Up>")
    vim.until(lambda: vim.prompt() == "Use tabs" and "Waiting" not in vim.chat())
    vim.keys(", not spaces<CR>Never mind this<CR>")
    vim.go_to("Waiting: Never mind this", CHAT)
    vim.keys("x")
    vim.until(lambda: "Never mind" not in vim.chat())
    (story.project / "go").touch()
    vim.replied("Finished.")
    _, after_the_command = story.provider.requests
    assert "Use tabs, not spaces" in after_the_command.last
    assert "Never mind" not in after_the_command.text

    assert "2999" not in vim.chat()
    vim.go_to("✓ Run seq", CHAT)
    vim.keys("o")
    vim.until(lambda: "\n1499\n1500\n" in vim.text())


def test_a_crash_keeps_the_reply_and_shows_the_command_as_interrupted(vim, story):
    command = "echo begun; tail -f /dev/null"
    story.provider.script(Reply("This may take a while.", calls=[("bash", {"command": command})]))
    vim.send("Go on")
    vim.asked("Run echo begun")
    vim.run("Baton allow")
    vim.until(lambda: "    begun" in vim.chat())
    vim.kill_server()
    vim.replied("was started again")
    vim.sees("· interrupted")
    assert "This may take a while." in vim.chat()


def test_stop_returns_the_waiting_messages_with_their_attachments(vim, story):
    with story.held():
        vim.send("First")
        vim.sees(s.ANSWER[:5])
        vim.run("Baton attach cart.py")
        vim.send("Second")
        vim.sees("Waiting: Second")
        vim.keys("Third<CR>")
        vim.sees("Waiting: Third")
        vim.keys("<Esc><Esc>")
        vim.replied("Stopped")
    assert vim.prompt() == "Second\nThird"
    assert len(story.provider.requests) == 1
    vim.sees("+ cart.py")
    vim.keys("<CR>")
    vim.replied(s.ANSWER)
    assert s.OLD_LINE in story.provider.requests[-1].last


def test_a_turn_shows_its_changes_and_can_be_rewound_and_reworded(vim, story):
    cart, notes = story.project / "cart.py", story.project / "notes.txt"
    edit = ("edit", {"path": "cart.py", "old": s.OLD_LINE, "new": s.NEW_LINE})
    story.provider.script(Reply(calls=[edit]), bash("echo made > notes.txt"), Reply("Finished."))
    vim.run("edit cart.py")
    vim.send("Fix the total")
    for title in ("Edit", "Run"):
        vim.asked(title)
        vim.run("Baton allow")
    vim.replied("Changed 2 files")
    assert f"+    {s.NEW_LINE}" in vim.chat()

    vim.go_to("  notes.txt", CHAT)
    vim.keys("<CR>")
    vim.until(lambda: vim.name() == "baton://after/notes.txt" and vim.text() == "made")
    vim.keys("q")
    vim.until(lambda: vim.name() == CHAT)

    notes.write_text("mine\n")
    vim.keys("r")
    vim.sees("notes.txt (changed since)")
    vim.keys("d")
    vim.pick("1: cart.py")
    vim.until(lambda: vim.name() == "baton://after/cart.py" and s.OLD_LINE in vim.text())
    vim.keys("q")
    vim.sees("y rewind")
    vim.keys("y")  # It may have been typed for something else, since the user has not paused.
    vim.sees("Not answered")
    assert s.NEW_LINE in cart.read_text()
    vim.pause()
    vim.keys("y")
    vim.until(lambda: vim.prompt() == "Fix the total" and vim.mode() == "i")
    assert (cart.read_text(), notes.read_text()) == (s.CART, "mine\n")
    assert s.OLD_LINE in vim.text("cart.py")
    assert "Finished." not in vim.chat()

    vim.go_to("undoes this", CHAT)
    vim.keys("u")
    vim.sees("y do it")
    vim.pause()
    vim.keys("y")
    vim.until(lambda: "Finished." in vim.chat() and s.NEW_LINE in vim.text("cart.py"))

    vim.send("<C-u>/rewind")
    vim.pick("Fix the total")
    vim.sees("o [ ]")
    vim.pause()
    vim.keys("co")
    vim.until(lambda: "c [ ]" in vim.screen() and "o [x]" in vim.screen())
    vim.keys("y")
    vim.until(lambda: not notes.exists() and s.OLD_LINE in vim.text("cart.py"))
    assert "Finished." in vim.chat()


def test_paths_complete_and_unsaved_text_and_images_go_along(story, tmp_path, monkeypatch):
    (story.project / "shot.png").write_bytes(base64.b64decode(PIXEL))
    # The same image twice would be sent once, so this one has a byte more.
    (tmp_path / "pngpaste").write_text(f"#!/bin/sh\ncat '{story.project}/shot.png'; echo\n")
    (tmp_path / "pngpaste").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):  # The user's own clipboard stays out of it.
        monkeypatch.delenv(name, raising=False)
    with Neovim(story.project, program=s.BATON) as vim:
        vim.run("edit cart.py")
        vim.keys("Go# unsaved<Esc>")
        vim.run("Baton attach shot.png")
        vim.run("Baton paste")
        vim.sees("+ pasted image")
        vim.sees("scripted")
        vim.run("Baton chat")
        vim.keys("Look at @car")
        vim.until(vim.nvim.funcs.pumvisible)
        vim.keys("<Tab><CR>")
        vim.until(lambda: vim.prompt().strip() == "Look at @cart.py")
        vim.keys("<CR>")
        vim.replied(s.ANSWER)
        assert "# unsaved" in story.provider.requests[0].last
        assert story.provider.requests[0].images == 2
        vim.sees("tokens in")


def test_a_failed_turn_offers_retry_which_lapses(vim, story):
    story.provider.script(Fault(400, "The request is odd"))
    vim.send("Go on")
    vim.replied("\\1 Retry")
    vim.pause()
    vim.keys("a draft<Esc>\\1")
    vim.replied(s.ANSWER)
    assert "Retry" not in vim.chat()
    assert vim.chat().count("Go on") == 1
    assert vim.prompt() == "a draft"


def test_handing_off_another_session_only_reads_it_and_esc_stops_only_that(vim, story):
    other = story.long_session(8)
    with story.held():
        vim.send("First")
        vim.sees(s.ANSWER[:5])
        vim.run("Baton handoff --pick all of it")
        vim.pick(other)
        vim.sees("Generating handoff…")
        vim.until(lambda: len(story.provider.requests) == 2)
        vim.keys("<Esc>")
        vim.sees("Handoff cancelled")
        vim.keys("<Esc>")
    vim.replied(s.ANSWER)
    assert "Stopped" not in vim.chat()

    vim.run("Baton handoff --pick all of it")
    vim.pick(other)
    vim.sees(":Baton continue")
    assert "▌ First" in vim.chat()
    vim.run(f"Baton resume {other}")
    vim.sees("Answer 2")
    assert "Handed off" not in vim.chat()


def test_export_asks_where_to_save_and_before_it_replaces_a_file(vim, story):
    notes = story.project / "notes.md"
    notes.write_text("mine\n")
    vim.send("The zeppelin order")
    vim.replied(s.ANSWER)
    vim.run("Baton export")
    vim.sees("Export to: baton-")
    vim.keys("<C-u>notes.md<CR>")
    vim.pick("1: Cancel")
    vim.run("Baton export notes.md")
    vim.sees("exists already")
    assert notes.read_text() == "mine\n"
    vim.pick("2: Replace it")
    vim.until(lambda: vim.name() == str(notes) and "zeppelin" in vim.text())
