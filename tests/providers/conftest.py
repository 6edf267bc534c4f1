import pytest

from baton_ls.providers.connect import connect
from tests.support.provider import APIS, ScriptedProvider


@pytest.fixture
def provider():
    with ScriptedProvider() as scripted:
        yield scripted


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
async def model_for(provider):
    models = []

    def make(api="openai-chat", **changes):
        models.append(connect(provider.settings(api, **changes)))
        return models[-1]

    yield make
    for model in models:
        await model.aclose()
