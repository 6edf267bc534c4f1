import subprocess
import sys

import pytest

from baton_ls.providers import endpoint
from baton_ls.providers.base import Limits
from baton_ls.providers.errors import ContextOverflowError, ProviderError
from baton_ls.providers.quirks import DEEPSEEK, VENDORS
from baton_ls.providers.windows import listed_window
from baton_ls.settings import ModelSettings
from tests.support.provider import Fault, Reply
from tests.support.provider_talk import raw_error, request

UNSET = {"context_window": None, "max_output_tokens": None}
LLAMA = {"/props": {"default_generation_settings": {"n_ctx": 8192}, "total_slots": 2}}


def listing(**entry):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 2048}, {"id": "scripted", **entry}]}}


def be_ollama(provider):
    """Lists its model only once a request has loaded it."""

    def running():
        loaded = [{"name": "scripted:latest", "context_length": provider.window}]
        return {"models": loaded if "/api/generate" in provider.lookups else []}

    provider.pages = {"/api/ps": running, "/api/generate": {"done": True}}


async def test_an_unknown_model_gets_a_cautious_window_unless_one_is_set(model_for):
    assert await model_for(**UNSET).limits() == Limits(32_768, 8_192, "guess")
    assert await model_for(context_window=99_000, max_output_tokens=None).limits() == Limits(
        99_000, 8_192, "settings"
    )
    assert model_for(name="anthropic/claude-x", **UNSET).known_limits() == Limits(200_000, 32_000, "table")


@pytest.mark.parametrize(
    ("pages", "limits"),
    [
        (LLAMA, Limits(8192, 4096, "server", slots=2)),
        (listing(max_model_len=65_536), Limits(65_536, 8192, "server")),
        (
            listing(context_length=99_000, top_provider={"max_completion_tokens": 900}),
            Limits(99_000, 900, "server"),
        ),
        (listing(max_input_tokens=10**6, max_tokens=128_000), Limits(10**6, 64_000, "server")),
        (listing(context_window=2**20, max_output_tokens=393_216), Limits(2**20, 64_000, "server")),
        (listing(max_model_len="many", meta=[]), Limits(32_768, 8192, "guess")),
    ],
)
async def test_the_server_is_asked_once(provider, model_for, pages, limits):
    provider.pages = pages
    model = model_for(**UNSET)
    assert await model.limits() == limits == model.known_limits()
    await model.complete(request())
    assert provider.lookups.count("/v1/models") == 1


async def test_a_stated_window_outlasts_a_restart_and_yields_to_a_new_one(provider, model_for):
    provider.pages = listing(max_model_len=99_000)
    await model_for(**UNSET).limits()
    provider.pages = {}
    assert (await model_for(**UNSET).limits()).known_window == 99_000
    assert not (await model_for(name="other", **UNSET).limits()).known_window
    provider.pages = listing(max_model_len=50_000)
    assert (await model_for(**UNSET).limits()).known_window == 50_000


async def test_deepseek_is_asked_for_its_limits(provider, model_for, monkeypatch):
    monkeypatch.setattr(endpoint, "_is_own_host", lambda vendor, url: vendor is DEEPSEEK)
    provider.pages = listing(context_window=2**20, max_output_tokens=393_216)
    model = model_for(None, base_url=f"{provider.url}/anthropic", **UNSET)
    assert await model.limits() == Limits(2**20, 64_000, "server")
    await model_for().complete(request())  # both of its limits are set
    assert provider.lookups == ["/v1/models"]


@pytest.mark.parametrize(
    ("name", "window", "source"),
    [
        ("us.anthropic.claude-sonnet-5-6", 1_000_000, "table"),
        ("anthropic/claude-opus-4.6", 1_000_000, "table"),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000, "table"),
        ("claude-newer-than-the-table", 200_000, "table"),
        ("gpt-5.2", 272_000, "table"),  # 400,000 are listed, with the output
        ("deepseek-flash", 1_000_000, "table"),
        ("gpt-oss-20b", 32_768, "guess"),  # listed, but its host chooses the window
    ],
)
async def test_a_closed_model_has_its_makers_window_behind_a_gateway(model_for, name, window, source):
    limits = await model_for(name=name, **UNSET).limits()
    assert (limits.window, limits.source) == (window, source)


@pytest.mark.parametrize("vendor", VENDORS, ids=lambda vendor: vendor.host)
def test_the_table_knows_each_example_model(vendor):
    address = endpoint.endpoint_of(ModelSettings(base_url=f"https://{vendor.host}")).address
    assert listed_window(address, vendor.example) > 200_000


def test_the_table_is_loaded_once_and_not_for_a_window_that_is_set(provider, baton_home):
    def loads_table(settings=""):
        script = (
            "import asyncio, sys; from baton_ls.providers.connect import ModelSettings, connect\n"
            f"model = connect(ModelSettings(name='claude-opus-5-5', base_url='{provider.url}', {settings}))\n"
            "print(asyncio.run(model.limits()).window, 'genai_prices' in sys.modules)"
        )
        return subprocess.check_output([sys.executable, "-c", script], text=True).strip()

    assert loads_table("context_window=9000") == "9000 False"
    baton_home.mkdir()
    (baton_home / "windows.json").write_text('{"cut off')
    assert [loads_table(), loads_table()] == ["1000000 True", "1000000 False"]


async def test_an_error_code_is_not_taken_for_the_window(provider, model_for):
    provider.script(Fault(400, "invalid params, context window exceeds limit (2013)"))
    model = model_for()
    with pytest.raises(ContextOverflowError):
        await model.complete(request())
    assert model.known_limits().window == provider.window


async def test_settings_come_before_the_server(provider, model_for):
    provider.pages = LLAMA
    assert await model_for(context_window=4000).limits() == Limits(4000, 2000, "settings", slots=2)


async def test_no_request_asks_for_more_output_than_the_model_gives(provider, model_for, api):
    provider.window, provider.max_output = 10**6, 4000
    await model_for(api).complete(request(max_output=50_000))
    assert not provider.refused
    model = model_for(api, max_output_tokens=None)
    for _ in range(2):
        await model.complete(request(max_output=50_000))
    assert [seen.max_output for seen in provider.requests] == [4000, 8192, 4000, 4000]


async def test_too_much_output_is_tried_lower_only_once(provider, model_for):
    provider.respond = lambda seen: Fault(400, "max_tokens is too large")
    with pytest.raises(ProviderError, match="too large"):
        await model_for().complete(request())
    assert [seen.max_output for seen in provider.requests] == [4000, 2000]


async def test_an_output_limit_as_large_as_the_window_leaves_room_for_a_prompt(provider, model_for, api):
    provider.window = provider.max_output = 8000
    await model_for(api).complete(request(max_output=8000))
    assert not provider.refused
    assert (await model_for(api, context_window=99_000).complete(request(max_output=8000))).text == "Done."


async def test_an_overflow_teaches_the_real_window(provider, model_for, api):
    model = model_for(api)
    provider.window = 2000
    with pytest.raises(ContextOverflowError):
        await model.complete(request("word " * 3000))
    assert model.known_limits() == Limits(2000, 1000, "server")
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "error",
    [
        {"type": "exceed_context_size_error", "n_ctx": 9000},
        {"message": "request (9999 tokens) exceeds the available context size (9000 tokens)"},
        {"message": "The input token count (9999) exceeds the maximum number of tokens allowed (9000)."},
        {"message": "This model's maximum prompt length is 9,000 but the request contains 9,999 tokens."},
        {"message": "Input tokens exceed the configured limit of 9000 tokens."},
        {"message": "Invalid request: Your request exceeded model token limit: 9000 (requested: 9999)"},
        {"message": "Range of input length should be [1, 9000]"},
        {"message": "Input length 9999 exceeds the maximum allowed input length of 9,000 tokens."},
        {"message": "prompt token count of 9999 exceeds the limit of 9000"},
    ],
)
async def test_the_window_is_read_from_each_servers_wording(provider, model_for, error):
    provider.script(raw_error(400, [{"error": error}]))
    model = model_for()
    with pytest.raises(ContextOverflowError):
        await model.complete(request())
    assert model.known_limits().window == 9000


@pytest.mark.parametrize("configured", [None, 128_000])
async def test_ollama_is_never_sent_more_than_it_would_keep(provider, model_for, configured):
    provider.window = 6000
    be_ollama(provider)
    model = model_for(context_window=configured)
    with pytest.raises(ContextOverflowError, match=r"6,000.*OLLAMA_CONTEXT_LENGTH"):
        await model.complete(request("word " * 5800))
    assert not provider.requests
    await model.complete(request("word " * 4000))
    assert not provider.refused


async def test_ollamas_window_follows_a_restart_and_outlasts_an_outage(provider, model_for):
    be_ollama(provider)
    model = model_for(**UNSET)
    await model.complete(request())
    provider.window = 9000
    assert (await model.limits()).window == 9000
    provider.pages = {}
    assert (await model.limits()).window == 9000


async def test_an_ollama_that_will_not_tell_is_taken_at_its_smallest(provider, model_for):
    provider.pages = {"/api/ps": {"models": []}}
    assert (await model_for().limits()).window == 4096


async def test_the_guard_follows_a_tokenizer_that_counts_more(provider, model_for):
    provider.window, provider.token_ratio = 6000, 1.5
    be_ollama(provider)
    provider.script(Reply("Fine."))
    model = model_for()
    await model.complete(request("word " * 1500, max_output=100))
    with pytest.raises(ContextOverflowError, match="Ollama"):
        await model.complete(request("word " * 4500))
