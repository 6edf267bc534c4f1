"""The command that starts another agent on a handoff document."""

from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.templates import render_prompt

AGENTS = ("claude", "codex", "gemini", "opencode", "pi")


def launch_command(agent: str, document: Path) -> list[str]:
    """An interactive session. Some agents are let into the document's folder, so give it one of its own."""
    document = document.absolute()
    prompt = render_prompt("launch", document=str(document)).strip()
    match agent:
        case "claude":  # --add-dir takes any number of values, and would swallow a prompt after it
            return ["claude", prompt, "--add-dir", str(document.parent)]
        case "codex":  # its sandbox lets it read anywhere
            return ["codex", prompt]
        case "gemini":
            return ["gemini", "--include-directories", str(document.parent), "--prompt-interactive", prompt]
        case "opencode":  # it asks before it reads outside the project
            return ["opencode", "--prompt", prompt]
        case "pi":
            return ["pi", prompt]
    raise BatonError(f"Cannot start {agent!r}: choose one of {', '.join(AGENTS)}")
