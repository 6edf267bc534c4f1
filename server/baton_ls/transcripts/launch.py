"""Starting another agent on a handoff document, in a new session or in one of its own."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.programs import find_program
from baton_ls.templates import render_prompt
from baton_ls.transcripts.homes import agent_home, files_in, json_in
from baton_ls.transcripts.source import MALFORMED

AGENTS = ("claude", "codex", "gemini", "agy", "opencode", "pi", "omp")
# The word that resumes a session, and the folder that it must be in. Given a prompt as well, opencode drops
# that prompt, and Gemini CLI sends it without the history.
_RESUME = {
    "claude": ("--resume", "projects"),
    "codex": ("resume", "sessions"),
    "pi": ("--session", "sessions"),
}
_PLAIN_PATH = re.compile(r"/[\w./ @-]+")  # means itself in a permission rule


@dataclass(frozen=True, slots=True)
class Launch:
    """An interactive session of another agent. An editor can give these two fields to a terminal."""

    command: list[str]
    folder: Path

    @classmethod
    def of(cls, agent: str, document: Path | None, folder: Path, resumed: str = "") -> "Launch":
        """Returns the launch in the session's own `folder`, or in the current one if that is gone."""
        folder = folder if os.path.isdir(folder) else Path.cwd()  # noqa: PTH112
        return cls(launch_command(agent, document, resumed), folder)

    @property
    def line(self) -> str:
        """The line to paste into a shell here: PowerShell on Windows, and any POSIX shell elsewhere."""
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
            raise BatonError(f"{self.command[0]} is not on PATH: install it first")
        try:
            if sys.platform == "win32":
                return _run_and_wait([program, *self.command[1:]], self.folder)
            sys.stdout.flush()
            os.chdir(self.folder)
            os.execve(program, self.command, os.environ | {"PWD": str(self.folder.absolute())})
        except OSError as error:
            raise BatonError(f"Cannot start {program}: {error.strerror}") from error


def launch_command(agent: str, document: Path | None, resumed: str = "") -> list[str]:
    """Returns the command that starts the agent on the document, in a new session or the one `resumed`."""
    if agent not in AGENTS:
        raise BatonError(f"Cannot start {agent!r}: choose one of {', '.join(AGENTS)}")
    command = [agent, *([_RESUME[agent][0], resumed] if resumed else [])]
    if not document:
        return command
    document = document.absolute()
    prompt = launch_prompt(document, is_return=bool(resumed))
    match agent:
        case "claude":  # --add-dir opens a dialog whose default is to exit. With no rule, it asks
            rule = ["--allowedTools", f"Read(/{document})"] if _PLAIN_PATH.fullmatch(str(document)) else []
            return [*command, prompt, *rule]
        case "agy":
            return [*command, "--prompt-interactive", prompt]
        case "gemini":  # it is let into the document's folder, which holds only that session's documents
            return [*command, "--include-directories", str(document.parent), "--prompt-interactive", prompt]
        case "opencode":  # it asks before it reads outside the project
            return [*command, "--prompt", prompt]
    return [*command, prompt]  # the others may read anywhere


def launch_prompt(document: Path, *, is_return: bool) -> str:
    return render_prompt("launch", document=str(document), is_return=is_return)


def can_resume(agent: str, session_id: str, log: str) -> bool:
    """Returns whether the agent would find that session.

    The id is the log's word, and must not read as an option.
    """
    is_found = agent in _RESUME and Path(log).is_relative_to(agent_home(agent) / _RESUME[agent][1])
    return is_found and bool(re.fullmatch(r"\w[\w-]*", session_id, re.ASCII))


def is_open(agent: str, session_id: str, folder: str, active: float) -> bool:
    """Returns whether a window still shows that session, which was last `active` at that time. It blocks.

    Claude Code notes which session each of its processes has. Of another agent, any process counts that has
    been on a terminal in the session's folder since then.
    """
    import psutil

    if agent == "claude":
        for window in map(json_in, files_in(agent_home(agent) / "sessions", "*.json")):
            with suppress(psutil.Error, *MALFORMED):
                # After a crash the note stays, and a later process may get the same id.
                is_same = psutil.Process(window["pid"]).create_time() < window["startedAt"] / 1000 + 2
                if is_same and window["sessionId"] == session_id:
                    return True
        return False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_agent = agent in (Path(word).stem for word in process.cmdline()[:2])
            is_shown = is_agent and (sys.platform == "win32" or process.terminal())
            if is_shown and process.create_time() < active and Path(folder).samefile(process.cwd()):
                return True
    return False


def batch_line(command: list[str]) -> str:
    """Returns the line for a `.cmd` file, which is how npm installs agents on Windows.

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
    """Quotes a word for PowerShell, which takes typographic quotation marks for plain ones."""
    return "'" + re.sub(r"['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
