"""Starting another agent on a handoff document."""

import os
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.programs import find_program
from baton_ls.templates import render_prompt

AGENTS = ("agy", "claude", "codex", "gemini", "omp", "opencode", "pi")
_PLAIN_PATH = re.compile(r"/[\w./ @-]+")  # means itself in a permission rule


@dataclass(frozen=True, slots=True)
class Launch:
    """An interactive session of another agent. An editor can give these two fields to a terminal."""

    command: list[str]
    folder: Path

    @classmethod
    def of(cls, agent: str, document: Path, folder: Path) -> "Launch":
        """`folder` is the session's own. If that is gone, the agent starts in the current one."""
        return cls(launch_command(agent, document), folder if os.path.isdir(folder) else Path.cwd())  # noqa: PTH112

    @property
    def line(self) -> str:
        """To paste into a shell here: PowerShell on Windows, and any POSIX shell elsewhere."""
        moves = self.folder.resolve() != Path.cwd().resolve()
        if sys.platform == "win32":
            line = " ".join([self.command[0], *map(_powershell_word, self.command[1:])])
            return (
                f"Set-Location -LiteralPath {_powershell_word(str(self.folder))}; {line}" if moves else line
            )
        line = shlex.join(self.command)
        return f"cd {shlex.quote(str(self.folder))} && {line}" if moves else line

    def run(self) -> int:
        """Hand the terminal to the agent. Only Windows returns, with the agent's exit code."""
        if not (program := find_program(self.command[0])):
            raise BatonError(f"{self.command[0]} is not on PATH: install it, or leave out --run")
        try:
            if sys.platform == "win32":
                return _run_and_wait([program, *self.command[1:]], self.folder)
            sys.stdout.flush()
            os.chdir(self.folder)
            os.execve(program, self.command, os.environ | {"PWD": str(self.folder.absolute())})
        except OSError as error:
            raise BatonError(f"Cannot start {program}: {error.strerror}") from error


def launch_command(agent: str, document: Path) -> list[str]:
    """Gemini is let into the document's folder, so give the document one of its own."""
    document = document.absolute()
    prompt = render_prompt("launch", document=str(document)).strip()
    match agent:
        case "claude":  # --add-dir opens a dialog whose default is to exit. With no rule, it asks
            rule = ["--allowedTools", f"Read(/{document})"] if _PLAIN_PATH.fullmatch(str(document)) else []
            return ["claude", prompt, *rule]
        case "codex" | "pi" | "omp":  # they may read anywhere
            return [agent, prompt]
        case "agy":
            return ["agy", "--prompt-interactive", prompt]
        case "gemini":
            return ["gemini", "--include-directories", str(document.parent), "--prompt-interactive", prompt]
        case "opencode":  # it asks before it reads outside the project
            return ["opencode", "--prompt", prompt]
    raise BatonError(f"Cannot start {agent!r}: choose one of {', '.join(AGENTS)}")


def batch_line(command: list[str]) -> str:
    """The line for a `.cmd` file, which is how npm installs agents on Windows.

    cmd.exe reads such a line first. Quotation marks protect every sign from it except these.
    """
    if word := next((word for word in command if re.search(r'["%\r\n]', word)), None):
        raise BatonError(f"cmd.exe would change the text {word!r}: use a folder with no % in its path")
    return " ".join(f'"{word}"' for word in command)


def _run_and_wait(command: list[str], folder: Path) -> int:
    """Windows cannot replace a process, so Baton stays, and leaves Ctrl-C to the agent."""
    signal.signal(signal.SIGINT, lambda *_: None)
    if command[0].lower().endswith((".cmd", ".bat")):
        return subprocess.run(batch_line(command), cwd=folder, shell=True, check=False).returncode
    return subprocess.run(command, cwd=folder, check=False).returncode


def _powershell_word(word: str) -> str:
    """PowerShell takes typographic quotation marks for plain ones."""
    return "'" + re.sub(r"['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
