import pytest

from tests.agent.hosted.chat import chat_with
from tests.support.acp_agent import ScriptedAgent


@pytest.fixture
def alpha(baton_home):
    return ScriptedAgent(baton_home, "alpha")


@pytest.fixture
def beta(baton_home):
    return ScriptedAgent(baton_home, "beta")


@pytest.fixture
async def chat(workspace, alpha, beta):
    async with chat_with(workspace, "alpha") as opened:
        yield opened
