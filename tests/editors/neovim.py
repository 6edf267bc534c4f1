"""Drives a real Neovim as a user does: keys go in, and the screen is read back."""

import os
import re
import select
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import pynvim

from tests.support.needs import ROOT, program

PLUGIN = ROOT / "editors" / "nvim"
CHAT = "baton://chat"
PATIENCE = 60  # seconds; reached only when a test is about to fail
ERROR = re.compile(r"stack traceback|\.lua:\d+:|\bE\d+:|: Error ")

READ_SCREEN = """
vim.cmd.redraw()
local rows = {}
for row = 1, vim.o.lines do
  local cells = {}
  for col = 1, vim.o.columns do cells[col] = vim.fn.screenstring(row, col) end
  rows[row] = table.concat(cells)
end
return table.concat(rows, "\\n")
"""

# The plugin tells gestures apart by the time between keys. Tests move that clock, so load cannot matter.
STOP_THE_CLOCK = """
vim.g.clock_ms = 0
require("baton.gesture").now = function() return vim.g.clock_ms end
"""


def command_line(project, options):
    setup = f"lua vim.opt.runtimepath:append([[{PLUGIN}]]) vim.fn.chdir([[{project}]])"
    lua = {True: "true", False: "false"}
    given = ({"watch": False} | options).items()  # the server is then Neovim's only child
    chosen = ", ".join(f"{name} = {lua.get(value, f'[[{value}]]')}" for name, value in given)
    return [program("nvim"), "--clean", "-n", "--cmd", setup, "--cmd", f"lua vim.g.baton = {{ {chosen} }}"]


class Neovim:
    def __init__(self, project, **options):
        self.folder = tempfile.TemporaryDirectory()
        address = Path(self.folder.name) / "socket"
        # A message that waited for a key would block every request, and so hang the test.
        unblocked = ["--cmd", "set nomore messagesopt=wait:0,history:500"]
        ready = ["--cmd", "autocmd VimEnter * lua io.stdout:write('ready\\n') io.stdout:flush()"]
        arguments = [*command_line(project, options), *unblocked, *ready, "--headless", "--listen", address]
        self.process = Popen(arguments, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
        self.process.stdout.readline()
        self.nvim = pynvim.attach("socket", path=str(address))
        self.nvim.ui_attach(200, 60, ext_linegrid=True)
        self.lua(STOP_THE_CLOCK)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Any error that Neovim showed fails the test, and is printed beside any other failure."""
        try:
            self.keys("<C-\\><C-n>")
            messages = self.nvim.command_output("messages")
            servers = [os.pidfd_open(pid) for pid in self.children()]
        finally:
            self.nvim.close()
            self.process.terminate()
            self.process.communicate()
            self.folder.cleanup()
        for server in servers:  # it holds its session until it has gone
            select.select([server], [], [], PATIENCE)
            os.close(server)
        assert not ERROR.search(messages), messages

    def keys(self, keys):
        self.nvim.input(keys)

    def pause(self, milliseconds=1000):
        """The user does nothing for that long."""
        self.nvim.command(f"let g:clock_ms += {milliseconds}")

    def asked(self, title):
        """Waits for that question, and takes the time to read it."""
        self.until(lambda: f"Allow this? {title}" in self.chat())
        self.pause()

    def run(self, command):
        self.keys(f"<C-\\><C-n>:{command}<CR>")

    def send(self, prompt):
        self.run("Baton chat")
        self.until(lambda: self.filetype() == "batonprompt" and self.mode() == "i")
        self.keys(f"{prompt}<CR>")

    def lua(self, code, *arguments):
        return self.nvim.exec_lua(code, *arguments)

    def mode(self):
        return self.nvim.api.get_mode()["mode"]

    def filetype(self):
        return self.nvim.eval("&filetype")

    def name(self):
        return self.nvim.current.buffer.name

    def text(self, buffer="%"):
        return "\n".join(self.nvim.funcs.getbufline(buffer, 1, "$"))

    def chat(self):
        return self.text(CHAT)

    def screen(self):
        return self.lua(READ_SCREEN)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if not self.nvim.api.get_mode()["blocking"] and (result := condition()):
                return result
            time.sleep(0.05)
        self.keys("<C-\\><C-n>")  # CTRL-C would interrupt Lua, and add a traceback of its own
        raise AssertionError("It never happened. The screen:\n" + self.screen())

    def sees(self, text):
        self.until(lambda: text in self.screen())

    def idle(self):
        self.sees("Enter sends")

    def replied(self, text):
        """Waits for that text, and for the turn to end."""
        self.until(lambda: text in self.chat())
        self.idle()

    def prompt(self):
        return self.text("baton://prompt")

    def go_to(self, text, buffer=None):
        """Puts the cursor on the last line that holds `text`."""
        self.run(f"call win_gotoid(bufwinid('{buffer or '%'}'))")
        self.until(lambda: self.mode() == "n" and text in self.text())
        self.keys(f"gg0?\\V{text}<CR>:nohlsearch<CR>")
        self.until(lambda: text in self.nvim.current.line)

    def pick(self, text):
        """Answers the built-in `vim.ui.select`."""
        row = re.compile(rf"^(?=.*{re.escape(text)})(\d+): ", re.MULTILINE)
        numbers = self.until(lambda: self.mode() == "c" and row.findall(self.screen()))
        self.keys(f"{numbers[-1]}<CR>")

    def children(self):
        return self.nvim.api.get_proc_children(self.process.pid)

    def kill_server(self):
        (server,) = self.children()
        os.kill(server, 9)
