"""Whatever a server sends, the result is a reply that can be stored and sent back, or a ProviderError."""

import contextlib
import dataclasses
import json
import random

import pytest

from baton_ls.providers.errors import ProviderError
from tests.support.provider import Fault, Received, Reply
from tests.support.provider_streams import PIECE, STREAMS, error_body
from tests.support.provider_talk import CALL, answered, raw_stream, request

ROUNDS = 120
ODD = [None, True, -1, 2**70, 1e999, float("nan"), "", "\ud800", "error", [], [[]], [None], {}, {"type": []}]
ODD += [json.loads("[" * 300 + "]" * 300), {"a": float("nan")}, "call", "thinking", "tool_use", 1, 2]


def sound_events(api):
    seen = Received(
        api, "", {}, b"", {"messages": [], "stream_options": {"include_usage": True}}, 0, tokens=9
    )
    reply = Reply("Some text.", [CALL, CALL], thinking="A thought.", chunks=2)
    return json.loads(json.dumps([e for e in STREAMS[api](reply, seen, "", 5) if e is not PIECE]))


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(api, chance):
    events = sound_events(api)
    if chance.random() < 0.2:
        events.insert(chance.randrange(len(events)), error_body(api, Fault(200)))
    if chance.random() < 0.2:
        chance.shuffle(events)
    for holder, key in chance.sample(list(places(events)), chance.randint(1, 8)):
        holder[key] = chance.choice(ODD)
    body = raw_stream(*(e if e == "[DONE]" else json.dumps(e) for e in events)).body
    if chance.random() < 0.2:
        at = chance.randrange(len(body))
        body = body[:at] + chance.randbytes(4) + body[at + chance.randrange(400) :]
    return Fault(200, body=body)


async def test_damaged_streams_give_a_usable_reply_or_a_plain_error(provider, model_for, api):
    model, replies = model_for(api), 0
    for seed in range(ROUNDS):
        fault = damaged(api, random.Random(seed))
        provider.respond = lambda seen, fault=fault: fault if len(seen.messages) == 1 else Reply("Fine.")
        try:
            reply = await model.complete(request("Go"), lambda kind, piece: piece.encode())
        except ProviderError as error:
            assert str(error).encode().count(b"\n") == 0
            continue
        replies += 1
        json.dumps(dataclasses.asdict(reply), ensure_ascii=False, allow_nan=False).encode()
        with contextlib.suppress(ProviderError):  # damaged private fields may be refused
            await model.complete(request("Go", *answered(reply), "Next"))
    assert ROUNDS // 4 < replies < ROUNDS


@pytest.mark.parametrize(
    "body", [b"data: " + b"[" * 200_000, b"[" * 200_000, b"data: " + b"9" * 9999, b"\xff" * 99]
)
@pytest.mark.parametrize("status", [200, 400])
async def test_json_that_is_too_deep_or_too_long_is_a_plain_error(provider, model_for, body, status):
    provider.respond = lambda seen: Fault(status, body=body)
    with pytest.raises(ProviderError):
        await model_for().complete(request())
