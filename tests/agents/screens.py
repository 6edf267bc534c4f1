"""Programs on their interactive screens, each in a tmux of its own."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.agents.model import Refusal
from tests.support.needs import program


class Screen:
    def __init__(self, socket):
        self._tmux = [program("tmux"), "-u", "-f", os.devnull, "-S", socket]

    def tmux(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True, check=True).stdout

    @property
    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def shows(self, words, seconds=60):
        """Waits for those words, wherever their lines are broken."""
        pattern, end = re.compile(r"\s+".join(map(re.escape, words.split()))), time.monotonic() + seconds
        while not pattern.search(text := self.text):
            assert time.monotonic() < end, f"{words!r} is not on this screen:\n{text}"
            time.sleep(0.2)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def say(self, text):
        self.press("-l", text)
        self.shows(text[-30:])
        time.sleep(0.7)  # an Enter that follows the text at once is taken as part of a paste
        self.press("Enter")


@contextmanager
def screen(*command, cwd):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path has to be short
        shown = Screen(f"{folder}/tmux")
        size = ["-x", "140", "-y", "50", "-c", str(cwd)]
        shown.tmux("new-session", "-d", *size, f"{shlex.join(map(str, command))}; echo Exited with $?; cat")
        try:
            yield shown
        finally:
            shown.tmux("kill-server")


def skip_first_questions(workspace, monkeypatch):
    """Both agents trust the folder, and Claude Code has a subscription, whose limit it waits for."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "scripted")
    trusted = {str(workspace): {"hasTrustDialogAccepted": True}}
    (Path.home() / ".claude.json").write_text(
        json.dumps({"hasCompletedOnboarding": True, "projects": trusted})
    )
    with (Path.home() / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects.{json.dumps(str(workspace))}]\ntrust_level = "trusted"\n')


def claudes_limit(model, resets):
    """The model's answer when a subscription's quota is spent until that time."""
    limit = {"status": "rejected", "reset": str(int(resets)), "representative-claim": "five_hour"}
    model.headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    return Refusal(429, "rate_limit_error", "This request would exceed your account's rate limit.")
