import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

OUTSIDE = (
    "BATON_",
    "OPENAI_",
    "ANTHROPIC_",
    "CLAUDE_",
    "CODEX_",
    "GEMINI_",
    "PI_",
    "OPENCODE_",
    "XDG_",
    "OPENROUTER_",
    "DEEPSEEK_",
    "COPILOT_",
    "CLINE_",
    "APPDATA",
)


@pytest.fixture(autouse=True)
def baton_home(tmp_path_factory, monkeypatch):
    """No test sees the user's settings, keys or sessions."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE):
            monkeypatch.delenv(name)
    user = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("BATON_HOME", str(user / "baton"))
    return user / "baton"


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder
