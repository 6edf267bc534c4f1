import pytest

from tests.agent.rig import Rig
from tests.support.provider import ScriptedProvider


@pytest.fixture
def provider():
    with ScriptedProvider() as scripted:
        yield scripted


@pytest.fixture
def rig(workspace, provider):
    made = Rig(workspace, provider)
    yield made
    made.session.close()
