import pytest

from tests.support.provider import ScriptedProvider
from tests.trust.rig import plainly


@pytest.fixture
def provider():
    with ScriptedProvider() as scripted:
        scripted.respond = plainly
        yield scripted
        assert not [seen.refusal for seen in scripted.refused]
