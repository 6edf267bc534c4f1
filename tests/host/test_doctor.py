import sys

import pytest

from baton_ls.host.setup.doctor import examine
from baton_ls.settings import parse_settings
from tests.support.provider import APIS, Fault, ScriptedProvider


def _settings(**values):
    return parse_settings(values, "a test")


@pytest.fixture
def provider():
    with ScriptedProvider() as scripted:
        yield scripted


async def test_with_no_model_it_says_what_works_and_how_to_add_one(baton_home):
    report = await examine(_settings())
    assert report.ok
    assert all(
        words in report.text for words in (str(baton_home / "config.toml"), "baton handoff", "[model]")
    )


@pytest.mark.parametrize("api", APIS)
async def test_a_working_model_shows_its_window_and_no_key(provider, api):
    report = await examine(_settings(model=provider.settings(api), agent={"maxSteps": 7}))
    assert report.ok
    assert all(
        words in report.text
        for words in ("Answers: yes", "200,000 tokens (from the settings)", "maxSteps = 7")
    )
    assert provider.key not in report.text


async def test_each_model_is_tried_and_each_fault_has_its_fix(provider):
    models = {"wrong": provider.settings(api_key="a-wrong-key-1234"), "nameless": {"baseUrl": provider.url}}
    report = await examine(_settings(model=provider.settings(context_window=None), models=models))
    _, working, wrong, nameless, *_ = report.text.split("## ")
    assert not report.ok
    assert "a cautious guess" in working
    assert "set contextWindow" in working
    assert "Fix: 127.0.0.1" in wrong
    assert "a-wrong-key" not in wrong
    assert "Fix: Give it a `name`" in nameless


@pytest.mark.parametrize(("name", "script"), [("", []), ("misspelt", [Fault(404)])])
async def test_without_a_name_that_the_server_has_its_own_names_are_offered(provider, name, script):
    provider.pages = {"/v1/models": {"data": [{"id": f"m{number}"} for number in range(14)]}}
    provider.script(*script)
    report = await examine(_settings(model=provider.settings(name=name)))
    assert not report.ok
    assert "The server offers `m0`, `m1`" in report.text
    assert "`m11` and 2 more" in report.text


@pytest.mark.parametrize(
    ("stage", "note"), [("deprecated", "retires on 2027-02-17"), ("retired", "is retired")]
)
async def test_a_models_retirement_is_reported(provider, stage, note):
    entry = {"id": "scripted", "lifecycle": stage, "retires_at": "2027-02-17T00:00:00Z"}
    provider.pages = {"/v1/models/scripted": entry}
    assert note in (await examine(_settings(model=provider.settings("anthropic")))).text


@pytest.mark.parametrize(("affordable", "ok"), [(500, False), (1500, True)])
async def test_credit_too_low_for_a_turn_needs_fixing(provider, affordable, ok):
    provider.affordable = affordable
    assert (await examine(_settings(model=provider.settings()))).ok == ok


async def test_a_server_that_refuses_tools_fails_for_the_agent_alone(provider):
    replies = provider.respond
    provider.respond = lambda seen: Fault(400, "does not support tools") if seen.tools else replies(seen)
    assert "does not support tools" in (await examine(_settings(model=provider.settings()))).text
    assert (await examine(_settings(summary_model=provider.settings()))).ok


async def test_a_window_larger_than_the_servers_is_pointed_out(provider):
    provider.pages = {"/api/ps": {"models": [{"name": "scripted", "context_length": 4096}]}}
    text = (await examine(_settings(model=provider.settings()))).text
    assert all(
        words in text for words in ("4,096 tokens (from the server)", "is 200,000", "OLLAMA_CONTEXT_LENGTH")
    )


async def test_a_command_is_run_and_an_endpoint_is_shown_without_its_secrets(provider):
    endpoint = provider.remote_endpoint.replace("//", "//me:hunter2@") + "?token=hunter2"
    summary = {"command": [sys.executable, "-c", "print('ready')"]}
    report = await examine(_settings(summary_model=summary, compaction={"remoteEndpoint": endpoint}))
    assert "Answers: yes" in report.text
    assert provider.remote_endpoint in report.text
    assert "hunter2" not in report.text


async def test_an_agent_that_the_settings_name_must_be_ready():
    agents = {"mine": {"command": [sys.executable]}, "gone": {"command": ["no-such-program"]}}
    assert (await examine(_settings(agents=agents, agent={"default": "mine"}))).ok
    report = await examine(_settings(agents=agents, agent={"fallback": ["gone"]}))
    assert not report.ok and "Fix: The settings name the agent gone, which is not ready" in report.text
