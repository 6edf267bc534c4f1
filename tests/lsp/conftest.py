import pytest

from tests.support.hosted import DOCUMENT
from tests.support.lsp import editor
from tests.support.provider import Reply, ScriptedProvider


@pytest.fixture
def provider():
    """It answers a side request with `DOCUMENT`, and a turn with "Done."."""
    with ScriptedProvider() as scripted:
        scripted.respond = lambda seen: Reply(
            "Done." if seen.tools and seen.tool_choice != "none" else DOCUMENT
        )
        yield scripted
        assert not scripted.refused


@pytest.fixture
async def client(workspace, provider):
    async with editor(workspace, provider.env()) as started:
        yield started
    assert "Traceback" not in started.log, started.log
