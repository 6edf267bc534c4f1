"""Vendors' addresses are only ever compared here, never contacted."""

import subprocess
import sys

import pytest

from baton_ls.errors import BatonError
from baton_ls.providers.connect import connect
from baton_ls.providers.endpoint import endpoint_of
from baton_ls.providers.errors import AuthError
from baton_ls.settings import ModelSettings, Settings
from tests.support.provider_talk import request

GEMINI = "https://generativelanguage.googleapis.com"
AZURE, FOUNDRY = "https://shop.openai.azure.com", "https://shop.services.ai.azure.com"


@pytest.mark.parametrize(
    ("name", "base_url", "api", "expected"),
    [
        ("claude-opus-5-5", "", None, "anthropic https://api.anthropic.com/v1"),
        ("gpt-5.5", "", None, "openai-responses https://api.openai.com/v1"),
        ("gpt-5.5", "", "openai-chat", "openai-chat https://api.openai.com/v1"),
        ("gemini-3-pro", "", None, f"openai-chat {GEMINI}/v1beta/openai"),
        ("x", f"{GEMINI}/v1beta/", None, f"openai-chat {GEMINI}/v1beta/openai"),
        ("x", "https://API.anthropic.com/", None, "anthropic https://api.anthropic.com/v1"),
        ("x", "https://openrouter.ai/api", None, "openai-chat https://openrouter.ai/api/v1"),
        ("claude-x", "http://localhost:11434", None, "openai-chat http://localhost:11434/v1"),
        ("x", " http://[::1]:8080/v1/ ", "anthropic", "anthropic http://[::1]:8080/v1"),
        ("x", "https://h.test/anthropic", "anthropic", "anthropic https://h.test/anthropic/v1"),
        ("x", "https://h.test/api/anthropic/", None, "anthropic https://h.test/api/anthropic/v1"),
        ("x", "https://api.deepseek.com/anthropic", None, "anthropic https://api.deepseek.com/anthropic/v1"),
        ("x", "https://eu.api.openai.com/v1", None, "openai-responses https://eu.api.openai.com/v1"),
        ("x", f"{AZURE}/", None, f"openai-responses {AZURE}/openai/v1"),
        (
            "x",
            f"{AZURE}/openai/deployments/x?api-version=1",
            None,
            f"openai-chat {AZURE}/openai/deployments/x",
        ),
        ("x", f"{FOUNDRY}/anthropic", None, f"anthropic {FOUNDRY}/anthropic/v1"),
        ("x", "https://h.test/api/v4", None, "openai-chat https://h.test/api/v4"),
        ("x", "https://h.test/v1/responses", None, "openai-responses https://h.test/v1"),
    ],
)
def test_the_api_and_the_address_are_inferred(name, base_url, api, expected):
    endpoint = endpoint_of(ModelSettings(name=name, base_url=base_url, api=api))
    assert f"{endpoint.api} {endpoint.address.shown}" == expected


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        ({}, "No model is set"),
        ({"name": "gpt-oss:20b"}, "cannot tell who serves gpt-oss:20b: set baseUrl"),
        ({"name": "x", "base_url": "localhost:11434"}, "whole URL"),
        ({"name": "x", "base_url": "http://localhost:port"}, "whole URL"),
    ],
)
def test_settings_that_name_no_server_say_what_to_set(values, remedy):
    with pytest.raises(BatonError, match=remedy):
        connect(ModelSettings(**values))


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"name": "gpt-5"}, "openai's"),
        ({"name": "claude-x"}, "anthropic's"),
        ({"name": "gpt-5", "api_key": " given\n"}, "given"),
        ({"name": "gpt-5", "api_key_env": "MY_KEY"}, "mine"),
        ({"name": "gpt-5", "api_key_env": "MISSPELT"}, ""),
        ({"name": "gpt-5", "base_url": "https://api.openai.com.other.test"}, ""),
        ({"name": "gpt-5", "base_url": "https://api.openai.com@other.test"}, ""),
        ({"name": "gpt-5", "base_url": "http://api.openai.com"}, ""),
        ({"name": "gpt-5", "base_url": "https://eu.api.openai.com"}, "openai's"),
        ({"name": "gpt-5", "base_url": AZURE}, ""),
        ({"name": "claude-x", "api": "anthropic", "base_url": "http://localhost:8080"}, ""),
    ],
)
def test_a_vendors_variable_is_for_its_own_host_alone(monkeypatch, values, key):
    for name, value in {
        "OPENAI_API_KEY": "openai's",
        "ANTHROPIC_API_KEY": "anthropic's",
        "MY_KEY": "mine",
    }.items():
        monkeypatch.setenv(name, value)
    assert endpoint_of(ModelSettings(**values)).address.key == key


def test_a_key_does_not_follow_a_change_of_model_to_another_vendor():
    settings = Settings(
        model=ModelSettings(name="gpt-5", api_key="sk-proj-1"), summary_model=ModelSettings(name="claude-x")
    )
    assert endpoint_of(settings.chat_model("gpt-4.1")).address.key == "sk-proj-1"
    assert endpoint_of(settings.chat_model("gemini-3")).address.key == ""
    assert endpoint_of(settings.summariser()).address.key == ""


async def test_a_missing_key_names_its_variable_before_any_request(provider, model_for):
    with pytest.raises(AuthError, match="set MY_KEY"):
        await model_for(api_key=None, api_key_env="MY_KEY").complete(request())
    assert not provider.requests + provider.lookups


def test_connecting_loads_no_heavy_library_and_contacts_nothing(provider):
    script = (
        "import sys; from baton_ls.providers.connect import ModelSettings, connect\n"
        f"connect(ModelSettings(name='x', base_url='{provider.url}')).known_limits()\n"
        "print({'httpx', 'genai_prices', 'tenacity', 'tiktoken', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
    assert not provider.lookups
