import json

import pytest

from baton_ls import api
from tests.support.hosted import DOCUMENT, stored, worked_session
from tests.support.needs import ROOT
from tests.support.provider import Reply, ScriptedProvider

TOOLS = [{"type": "function", "function": {"name": "edit", "parameters": {"type": "object"}}}]


def exchange(turn, style="openai"):
    arguments, output = {"path": f"src/part{turn}.py", "old": "a", "new": "b"}, f"line {turn}\n" * 400
    if style == "openai":
        call = {
            "id": f"c{turn}",
            "type": "function",
            "function": {"name": "edit", "arguments": json.dumps(arguments)},
        }
        middle = [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": output},
        ]
    else:
        middle = [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": f"c{turn}", "name": "edit", "input": arguments}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": f"c{turn}", "content": output}],
            },
        ]
    return [{"role": "user", "content": f"Rename the field in part {turn}"}, *middle]


@pytest.mark.parametrize("style", ["openai", "anthropic"])
async def test_compacting_twice_keeps_the_system_message_the_tail_and_the_earliest_file(style):
    messages = [{"role": "system", "content": "Be brief."}]
    for turns in (range(5), range(5, 10)):
        messages += [message for turn in turns for message in exchange(turn, style)]
        before, messages = messages, await api.compact(messages, keep_tokens=100)
        assert messages[0] == before[0]
        assert messages[2:] == before[-2:]
        assert "part0.py" in messages[1]["content"]
    assert messages[1]["content"].count("working memory") == 1


async def test_a_list_that_would_not_shrink_comes_back_as_it_was():
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    assert await api.compact(messages, keep_tokens=1) == messages


async def test_a_handoff_from_a_list_has_the_callers_system_prompt_and_tools():
    with ScriptedProvider() as provider:
        provider.script(Reply(DOCUMENT))
        model = {"name": "any", "baseUrl": provider.url, "apiKey": provider.key}
        document = await api.hand_off(
            exchange(1), system="Be brief.", tools=TOOLS, focus="the rename", model=model
        )

    (seen,) = provider.requests
    assert (seen.system, seen.tools, seen.tool_choice) == ("Be brief.", ["edit"], "none")
    assert "the rename" in seen.last
    assert "Skip the first row" in document
    assert "src/part1.py" in document


async def test_a_handoff_from_a_session_leaves_it_as_it_was(workspace):
    session = worked_session(workspace)
    before = stored(session)
    assert "Check part 5" in await api.hand_off_session(session)
    assert stored(session) == before


async def test_an_empty_list_has_nothing_to_hand_off():
    with pytest.raises(api.BatonError, match="Nothing to hand off"):
        await api.hand_off([])


@pytest.mark.parametrize("call", [api.hand_off, api.compact])
async def test_a_message_that_is_no_dict_is_named(call):
    with pytest.raises(api.BatonError, match="Message 3 must be a dict"):
        await call([*exchange(1), "Thanks"])


async def test_a_log_can_be_given_as_a_path():
    assert "Never sleep in tests" in await api.hand_off_session(ROOT / "examples/session.jsonl")


async def test_compacting_again_within_one_long_turn_does_not_deny_the_request():
    messages = exchange(0)
    for turns in (range(1, 5), range(5, 10)):
        messages += [message for turn in turns for message in exchange(turn)[1:]]
        messages = await api.compact(messages, keep_tokens=100)
    assert "Rename the field in part 0" in messages[0]["content"]
    assert "No request" not in messages[0]["content"]
