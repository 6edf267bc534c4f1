"""The system prompt with the rule files. It stays outside every summary, and is read again after one."""

import json
import platform
from dataclasses import asdict
from pathlib import Path

from baton_ls.agent.sensitive import holds_secrets
from baton_ls.agent.tools import tool_specs
from baton_ls.home import home
from baton_ls.session.entries import Instructions
from baton_ls.session.messages import measure
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags, strip_escapes, well_formed
from baton_ls.tokens import count_tokens

RULE_FILES = ("agents.md", "claude.md")
MAX_RULE_CHARACTERS = 32_000  # for all the files together


def instructions(workspace: Path, window: int = MAX_RULE_CHARACTERS) -> Instructions:
    """Returns the system prompt.

    The same files give the same text, which keeps the prompt cache. It blocks.
    """
    # Rules are never compacted, so they get a character for each token of a small window: about a quarter.
    found = _rules(workspace.resolve(), room=min(window, MAX_RULE_CHARACTERS))
    rules = [(escape_tags(label), escape_tags(text)) for label, text in found]
    text = render_prompt("system", workspace=workspace, platform=platform.system(), rules=rules)
    entry = Instructions(text=well_formed(strip_escapes(text)))
    entry.tokens = measure(entry) + count_tokens(json.dumps([asdict(spec) for spec in tool_specs()]))
    return entry


def _rules(workspace: Path, room: int) -> list[tuple[str, str]]:
    """Labels and texts, the most general first."""
    folders = [workspace, *workspace.parents]
    depth = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = [(str(path), path) for path in _rule_files(home())]
    for level in range(depth, -1, -1):
        paths = (path for path in _rule_files(folders[level]) if _is_checked_in(path, folders[depth]))
        found += [("../" * level + path.name, path) for path in paths]

    labels: dict[str, str] = {}
    for label, path in found:
        if text := _read(path):
            labels.setdefault(text, label)

    # Short files are served first, so that one huge file cannot crowd out the others.
    shown = {}
    for index, text in enumerate(sorted(labels, key=len)):
        share = room // (len(labels) - index)
        shown[text] = (
            text if len(text) <= share else f"{text[:share]}\n[Cut here: read the file for the rest.]"
        )
        room -= min(len(text), share)
    return [(label, shown[text]) for text, label in labels.items()]


def _rule_files(folder: Path) -> list[Path]:
    try:
        paths = [path for path in folder.iterdir() if path.name.lower() in RULE_FILES and path.is_file()]
    except OSError:
        return []
    return sorted(paths, key=lambda path: (path.name.lower(), path.name))


def _is_checked_in(path: Path, root: Path) -> bool:
    """Returns whether a rule file is text inside the project. A cloned symlink could lead to a secret."""
    real = path.resolve()
    is_text = real.suffix.lower() in (".md", ".mdc", ".txt")
    return real.is_relative_to(root) and is_text and not holds_secrets(real)


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return strip_escapes(file.read(MAX_RULE_CHARACTERS * 2)).strip()
    except OSError:
        return ""
