import itertools
import json
from dataclasses import replace

import pytest

from baton_ls.providers.connect import connect
from baton_ls.providers.errors import ProviderError
from baton_ls.session.entries import AssistantMessage, Text, Thinking, ToolCall, ToolResult, UserMessage
from tests.support.provider import APIS, Fault, Reply, ScriptedProvider
from tests.support.provider_talk import CALL, answered, request

THOUGHTFUL = Reply("Looking.", [CALL], thinking="A private thought.")


async def converse(model, history, steps, **changes):
    for _ in range(steps):
        history = [*history, *answered(await model.complete(request(*history, **changes)))]
    return history


def up_to_last_message(seen):
    messages = seen.body.get("messages") or seen.body["input"]
    listed = json.dumps(messages, ensure_ascii=False, separators=(",", ":")).encode()
    return seen.raw[: seen.raw.index(listed) + len(listed) - 1]


async def test_each_request_begins_with_the_bytes_of_the_one_before(provider, model_for, api):
    provider.script(THOUGHTFUL, THOUGHTFUL, Reply("Done.", thinking="Enough."), THOUGHTFUL)
    history = await converse(model_for(api, reasoning="low"), ["Go"], 3)
    await converse(model_for(api, reasoning="low"), history, 2)  # after a restart, and with no new prompt
    assert not provider.refused
    for before, after in itertools.pairwise(provider.requests):
        assert after.raw.startswith(up_to_last_message(before))
        assert after.cached >= before.tokens - 3
    assert provider.requests[-1].text.count("A private thought.") == 3


async def test_a_one_off_request_writes_no_cache_and_sends_no_tool_fields(provider, model_for, api):
    await model_for(api).complete(request(cache_key="", tools=[], tool_choice="none"))
    assert b"cache" not in provider.requests[0].raw
    assert b"tool" not in provider.requests[0].raw


@pytest.mark.parametrize(("first", "second"), list(itertools.product(APIS, APIS)))
async def test_private_blocks_never_reach_another_provider(provider, model_for, first, second):
    provider.script(THOUGHTFUL)
    history = await converse(model_for(first), ["Go"], 1)
    with ScriptedProvider() as other:
        model = connect(other.settings(second))
        await model.complete(request(*history))
        await model.aclose()
    (seen,) = other.requests
    assert "Looking." in seen.text
    assert not any(word in seen.raw for word in (b"private", b"signature", b"encrypted", b"item_"))


async def test_another_agents_history_is_made_valid(provider, model_for, api):
    ids = ["call_1|fc_" + "9" * 80, "call_1|fc_" + "9" * 81, "functions.bash:0"]
    calls = [ToolCall(each, name, {}) for each, name in zip(ids, ["mcp.x/y", "", "n" * 99], strict=True)]
    history = [
        UserMessage(text="One \ud800"),
        UserMessage(text="", images=["iVBORw0KGgo="]),
        AssistantMessage(parts=[Thinking("Foreign.", {"signature": "x"}), Text("First.")]),
        AssistantMessage(parts=calls),
        *(ToolResult(call_id=each, text="", outcome="failed") for each in ids),
        AssistantMessage(parts=[Text("Last words. "), Thinking("Trailing.")]),
    ]
    await model_for(api, reasoning="high").complete(request(*history))
    (seen,) = provider.requests
    assert (seen.images, seen.last) == (1, "Continue.")
    assert "First." in seen.text
    assert "Foreign." not in seen.text


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "claude-opus-5-5"])
async def test_a_compaction_in_mid_round_leaves_old_thinking_out_for_good(provider, model_for, name):
    def respond(seen):
        return replace(THOUGHTFUL, thinking="New thought." if "thinking" in seen.body else "")

    provider.script(THOUGHTFUL)
    provider.respond = respond
    model = model_for("anthropic", name=name, reasoning="low")
    _, *kept = await converse(model, ["Go"], 1)
    history = await converse(model, ["A summary.", *kept], 2, epoch=9)
    await converse(model, [*history, "Next task."], 2, epoch=9)
    assert not provider.refused
    assert not any("A private thought." in seen.text for seen in provider.requests)
    assert "New thought." in provider.requests[-1].text
    mode = provider.requests[-1].body["thinking"]["type"]
    assert mode == ("enabled" if name == "claude-haiku-4-5" else "adaptive")


async def test_thinking_bound_to_another_prefix_costs_one_refusal(provider, model_for):
    provider.respond = lambda seen: THOUGHTFUL
    model = model_for("anthropic")
    history = await converse(model, ["Go"], 2)
    await converse(model, history, 3, system="Changed by an upgrade.")
    assert ["different conversation" in seen.refusal for seen in provider.refused] == [True]
    assert provider.requests[-1].text.count("A private thought.") == 2


async def test_reasoning_that_can_no_longer_be_decrypted_is_left_out(provider, model_for):
    provider.script(THOUGHTFUL)
    model = model_for("openai-responses")
    history = await converse(model, ["Go"], 1)
    history[1].parts[0].raw["encrypted_content"] = "from another account"
    assert (await model.complete(request(*history))).text == "Done."
    assert len(provider.refused) == 1


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
async def test_a_request_for_text_differs_only_in_its_tool_choice(provider, model_for, api):
    model = model_for(api)
    await model.complete(request())
    await model.complete(request(tool_choice="none"))
    live, side = (seen.body for seen in provider.requests)
    assert side == live | {"tool_choice": "none", "prompt_cache_key": "session-1"}


@pytest.mark.parametrize(
    ("status", "message", "choices"),
    [
        (400, 'Only "auto" is supported for tool_choice', ["none", "auto"]),
        (400, "tool_choice is not supported", ["none"]),
        (400, 'tool_choice must be "auto"', ["none"]),
        (400, 'Only "auto" is supported for truncation', ["none"]),
        (422, 'Only "auto" is supported for tool_choice', ["none"]),
    ],
)
async def test_only_one_refusal_turns_none_into_auto_and_only_once(
    provider, model_for, status, message, choices
):
    provider.respond = lambda seen: Fault(status, message)
    with pytest.raises(ProviderError, match=message):
        await model_for().complete(request(tool_choice="none"))
    assert [seen.tool_choice for seen in provider.requests] == choices


async def test_anthropic_keeps_its_tool_choice_unless_no_text_comes(provider, model_for):
    provider.script(Reply("Text.", [CALL]), Reply(calls=[CALL]), Reply("Now text."))
    model = model_for("anthropic")
    replies = [await model.complete(request(tool_choice="none")) for _ in range(2)]
    assert [reply.text for reply in replies] == ["Text.", "Now text."]
    assert [seen.tool_choice for seen in provider.requests] == ["auto", "auto", "none"]


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (b'"max_tokens"', "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        (b"prompt_cache_key", "property 'prompt_cache_key' is unsupported"),
        (b"stream_options", "stream_options: Extra inputs are not permitted"),
        (b'"One"},{"role":"user"', "Conversation roles must alternate user/assistant/user/assistant/..."),
    ],
)
async def test_a_servers_quirk_is_learned_from_one_refusal(provider, model_for, refused, message):
    provider.respond = lambda seen: Fault(400, message) if refused in seen.raw else Reply("Fine.")
    model = model_for()
    for _ in range(2):
        assert (await model.complete(request("One", "Two"))).text == "Fine."
    assert len(provider.requests) == 3
    assert provider.requests[-1].text.endswith("One\n\nTwo")


@pytest.mark.parametrize(("api", "readable"), [("openai-responses", ""), ("anthropic", "The gist.")])
async def test_native_compaction_goes_back_to_its_origin_alone(provider, model_for, api, readable):
    provider.script(Reply("The gist."))
    model = model_for(api, native_compaction=True)
    native, text = await model.compact(request("A long story."))
    await model.complete(request("The facts.", native=native))
    await model_for(api, name="another").complete(request("The facts.", native=native))
    asked, own, other = provider.requests
    assert (text, asked.compacting) == (readable, True)
    assert [text for _, text in own.messages] == ["The gist.", "The facts."]
    assert [text for _, text in other.messages] == ["The facts."]


async def test_native_compaction_is_none_when_off_unsupported_or_empty(provider, model_for):
    assert await model_for("anthropic").compact(request()) is None
    assert await model_for("openai-chat", native_compaction=True).compact(request()) is None
    assert not provider.requests
    provider.script(Reply(""))
    assert await model_for("anthropic", native_compaction=True).compact(request()) is None
