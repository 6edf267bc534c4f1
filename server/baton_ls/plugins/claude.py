"""What can keep Baton's plugin from working in Claude Code, although its files are in place."""

import json
import subprocess
from contextlib import suppress

from baton_ls.errors import BatonError
from baton_ls.plugins.packages import Package
from baton_ls.programs import find_program

_SECONDS = 60


def confirm_loaded(package: Package) -> None:
    """Raise unless Claude Code lists the plugin. Older versions pass over its folder in silence."""
    if not (program := find_program("claude")):  # its editor extension and desktop app bring their own
        return
    try:
        listed = subprocess.run(
            [program, "plugin", "list"],
            cwd=package.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BatonError(f"`claude plugin list` did not end in {_SECONDS} s") from None
    if b"baton@skills-dir" not in listed.stdout:
        package.remove()  # or it would count as installed
        raise BatonError(
            "It does not load the plugin, which was removed again: run `claude update`, and retry"
        )


def conflicts(package: Package) -> list[str]:
    """Returns a line for each of the user's own settings that works against the plugin, with its remedy."""
    path, found = package.home / "settings.json", []
    with suppress(OSError, ValueError, AttributeError):
        settings = json.loads(path.read_bytes())
        if settings.get("disableAllHooks"):
            found.append(f"`disableAllHooks` in {path} also switches off Baton's hook: remove it")
        if "baton handoff" in json.dumps(settings.get("hooks", {}).get("SessionStart")):
            found.append(f"A hook in {path} runs `baton handoff`, which would repeat the block: remove it")
    return found
