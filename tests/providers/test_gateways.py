"""Only the scripted server is contacted. Other addresses are compared."""

import base64
import contextlib
import io
import sys
from datetime import date

import pytest
from PIL import Image

from baton_ls.providers import endpoint
from baton_ls.providers.catalog import ServedModel, served_model, served_models
from baton_ls.providers.connect import connect
from baton_ls.providers.endpoint import endpoint_of
from baton_ls.providers.errors import AuthError, SetupError
from baton_ls.providers.quirks import ANTHROPIC, AZURE
from baton_ls.session.entries import UserMessage
from baton_ls.settings import ModelSettings, load_settings
from tests.support.provider import Fault, Reply
from tests.support.provider_talk import CALL, answered, request


async def ask(**settings):
    async with contextlib.aclosing(connect(load_settings({"model": settings}).model)) as model:
        return await model.complete(request())


def picture(form):
    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), form)
    return base64.b64encode(data.getvalue()).decode()


@pytest.mark.parametrize(
    ("name", "url_variable", "path", "key_variable", "route"),
    [
        ("claude-x", "ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY", "/v1/messages"),
        ("glm-5", "ANTHROPIC_BASE_URL", "/anthropic/", "ANTHROPIC_AUTH_TOKEN", "/anthropic/v1/messages"),
        ("gpt-6-sol", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY", "/v1/responses"),
        ("gpt-4o", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY", "/v1/chat/completions"),
        ("qwen3", "OPENAI_BASE_URL", "/v1/", "BATON_API_KEY", "/v1/chat/completions"),
    ],
)
async def test_a_vendors_url_variable_takes_the_request_and_the_key_to_the_gateway(
    provider, monkeypatch, name, url_variable, path, key_variable, route
):
    monkeypatch.setenv(url_variable, provider.url + path)
    monkeypatch.setenv(key_variable, provider.key)
    settings = load_settings({"model": {"name": name}}).model
    assert endpoint_of(settings).address.shown.startswith(provider.url)
    await ask(name=name, contextWindow=99_000)
    assert [(seen.path, seen.refusal) for seen in provider.requests] == [(route, "")]


@pytest.mark.parametrize(
    ("values", "host", "key"),
    [
        ({"name": "gpt-6"}, "a.test", "for a"),
        ({"name": "claude-x"}, "b.test", "for b"),
        ({"name": "gemini-x"}, "generativelanguage.googleapis.com", ""),
        ({"name": "gpt-6", "api_key": "the vendor's"}, "a.test", "for a"),
        ({"name": "x", "base_url": "https://a.test/other"}, "a.test", "for a"),
        ({"name": "x", "base_url": "http://a.test"}, "a.test", ""),
        ({"name": "gpt-6", "base_url": "https://c.test"}, "c.test", ""),
        ({"name": "gpt-6", "base_url": "https://api.openai.com"}, "api.openai.com", ""),
        ({"name": "claude-x", "base_url": "https://api.anthropic.com"}, "api.anthropic.com", ""),
    ],
)
def test_a_gateways_key_goes_to_that_gateway_alone(monkeypatch, values, host, key):
    for name, value in {
        "OPENAI_BASE_URL": "https://a.test/v1",
        "OPENAI_API_KEY": "for a",
        "ANTHROPIC_BASE_URL": "https://b.test",
        "ANTHROPIC_AUTH_TOKEN": "for b",
        "ANTHROPIC_API_KEY": "the vendor's",
        "BATON_API_KEY": "the vendor's",
    }.items():
        monkeypatch.setenv(name, value)
    address = endpoint_of(ModelSettings(**values)).address
    assert (address.host, address.key) == (host, key)


def test_a_url_variable_that_names_the_vendor_changes_nothing(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://eu.api.openai.com/v1")
    found = endpoint_of(ModelSettings(name="gpt-4o", api_key="given"))
    assert (found.api, found.address.host, found.address.key) == (
        "openai-responses",
        "eu.api.openai.com",
        "given",
    )


async def test_a_key_in_the_settings_is_not_sent_to_a_gateway_from_the_environment(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    with pytest.raises(AuthError, match=r"ANTHROPIC_BASE_URL leads there.*baseUrl"):
        await ask(name="claude-x", apiKey=provider.key, contextWindow=99_000)
    assert not provider.requests + provider.lookups


async def test_a_command_keeps_the_key_of_a_gateway_and_no_other(monkeypatch):
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "x")
    script = "import os; print([name in os.environ for name in ('ANTHROPIC_AUTH_TOKEN', 'OPENAI_API_KEY')])"
    model = connect(ModelSettings(command=[sys.executable, "-c", script]))
    assert (await model.complete(request(tools=[]))).text == "[True, False]"


def test_a_broken_url_variable_does_not_fall_back_to_the_vendor(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "gateway:4000")
    with pytest.raises(SetupError, match="Fix OPENAI_BASE_URL"):
        connect(ModelSettings(name="gpt-6"))


@pytest.mark.parametrize(
    ("api", "vendor", "header", "refusals"),
    [
        ("anthropic", None, "authorization", 0),
        ("anthropic", None, "x-api-key", 1),
        ("openai-chat", AZURE, "api-key", 1),
    ],
)
async def test_the_header_for_the_key_is_found_once(
    provider, model_for, monkeypatch, api, vendor, header, refusals
):
    monkeypatch.setattr(endpoint, "_is_own_host", lambda each, url: each is vendor)
    provider.key_header = header
    model = model_for(api, base_url=f"{provider.url}/v1{endpoint.ROUTES[api]}")
    for _ in range(2):
        await model.complete(request())
    assert len(provider.refused) == refusals


async def test_claude_behind_a_chat_gateway_is_cached(provider, model_for):
    provider.script(Reply(calls=[CALL]))
    model = model_for(name="us.anthropic.claude-x")
    first = await model.complete(request("Hello"))
    second = await model.complete(request("Hello", *answered(first)))
    assert second.usage.cached >= first.usage.input - 3
    assert "cache_control" in provider.requests[1].body["messages"][-1]["content"][-1]


async def test_a_gateway_that_refuses_cache_marks_gets_none(provider, model_for):
    provider.script(Fault(400, "messages.0.content.0.cache_control: Extra inputs are not permitted"))
    await model_for(name="claude-x").complete(request())
    assert [b"cache_control" in seen.raw for seen in provider.requests] == [True, False]


async def test_a_reported_cost_is_kept(provider, model_for, api):
    provider.script(Reply("Fine.", cost=0.0125))
    assert (await model_for(api).complete(request())).usage.cost == 0.0125


async def test_each_format_of_image_is_sent_as_what_it_is(provider, model_for, api):
    images = [picture(form) for form in ("PNG", "JPEG", "GIF", "WEBP")]
    await model_for(api).complete(request(UserMessage(text="", images=images)))
    assert [(seen.images, seen.refusal) for seen in provider.requests] == [(4, "")]


async def test_a_refused_image_does_not_end_the_session(provider, model_for, api):
    provider.takes_images = False
    model, notices = model_for(api), []
    for _ in range(2):
        shown = request(UserMessage(text="Look", images=[picture("PNG")]))
        await model.complete(shown, lambda kind, text: kind == "retry" and notices.append(text))
    assert [seen.images for seen in provider.requests] == [1, 0, 0]
    assert "not seen it" in provider.requests[-1].last
    assert ["without the images" in notice for notice in notices] == [True]


async def test_the_servers_models_are_listed_newest_first(provider):
    entries = [
        {"id": "scripted", "created": 1, "shutdown_date": "2027-03-01"},
        {"id": "models/b", "created": 2},
        7,
    ]
    provider.pages = {"/v1/models": {"data": entries}}
    old = ServedModel("scripted", date(2027, 3, 1))
    assert await served_models(provider.settings(name="")) == [ServedModel("b"), old]
    assert await served_model(provider.settings()) == old
    assert await served_model(provider.settings("anthropic")) is None


async def test_anthropic_tells_when_a_model_retires(provider, monkeypatch):
    monkeypatch.setattr(endpoint, "_is_own_host", lambda vendor, url: vendor is ANTHROPIC)
    entry = {"id": "scripted-1", "lifecycle": "retired", "retires_at": "2026-11-30T00:00:00Z"}
    provider.pages = {"/v1/models/scripted": entry}
    assert await served_model(provider.settings("anthropic")) == ServedModel(
        "scripted-1", date(2026, 11, 30), True
    )
