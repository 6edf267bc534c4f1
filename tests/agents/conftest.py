"""Other vendors' agents contact their makers, so only `python -m tests.agents` collects these tests."""

from contextlib import suppress

import psutil
import pytest

from tests.agents.model import Model
from tests.agents.rig import configure
from tests.support.peer import is_isolated

collect_ignore_glob = [] if is_isolated() else ["test_*.py"]


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def agents(model, baton_home, monkeypatch):
    """Puts the real agents on PATH, with a scratch home in which each is set to use `model`."""
    for name, value in configure(baton_home.parent, model.url).items():
        monkeypatch.setenv(name, value)
    yield
    # Codex's screen leaves a daemon, which runs from a copy in this test's own home.
    for process in psutil.process_iter(["exe"]):
        if (process.info["exe"] or "").startswith(f"{baton_home.parent}/.codex/"):
            with suppress(psutil.Error):
                process.kill()
