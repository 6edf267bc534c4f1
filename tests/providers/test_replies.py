import pytest

from baton_ls.session.entries import Text, Thinking, ToolCall, Usage
from tests.support.provider import Fault, Reply
from tests.support.provider_talk import CALL, answered, chunk, raw_error, raw_stream, request


async def test_a_reply_streams_and_arrives_whole(provider, model_for, api):
    text = "Reading\u2028both, 你好 🙂"
    provider.script(Reply(text, [CALL, ("read", {"path": "é.py"})], thinking="Two files."))
    model, deltas = model_for(api), []
    reply = await model.complete(request(epoch=7), lambda *delta: deltas.append(delta))
    assert [kind for kind, _ in deltas] == ["thinking"] * 3 + ["text"] * 3
    assert "".join(piece for _, piece in deltas) == "Two files." + text
    assert [type(part) for part in reply.parts] == [Thinking, Text, ToolCall, ToolCall]
    assert [call.arguments["path"] for call in reply.calls] == ["a.py", "é.py"]
    assert (reply.text, reply.stop, reply.epoch) == (text, "tools", 7)
    assert (reply.model, reply.origin) == ("scripted", model.origin)


async def test_usage_is_the_whole_prompt_with_its_cached_part(provider, model_for, api):
    provider.script(Reply(calls=[CALL]), Reply("one two three"))
    model = model_for(api)
    first = await model.complete(request("Hello"))
    second = await model.complete(request("Hello", *answered(first)))
    seen = provider.requests[1]
    assert second.usage == Usage(input=seen.tokens, output=3, cached=seen.cached)
    assert 0 < seen.cached < seen.tokens


async def test_missing_usage_is_none_and_not_zero(provider, model_for, api):
    provider.script(Reply("Hi", usage=False))
    assert (await model_for(api).complete(request())).usage is None


@pytest.mark.parametrize("stop", ["length", "refusal"])
async def test_the_reason_for_an_early_stop_is_kept(provider, model_for, api, stop):
    provider.script(Reply("Half", [CALL], stop=stop))
    assert (await model_for(api).complete(request())).stop == stop


async def test_a_reply_that_used_all_its_output_counts_as_cut_off(provider, model_for):
    provider.script(Reply("go" + " go" * 15))
    assert (await model_for("openai-responses").complete(request(max_output=16))).stop == "length"


async def test_malformed_arguments_are_kept_apart_and_the_session_goes_on(provider, model_for, api):
    texts = [
        '{"path": ',
        "[1]",
        '{"n": NaN}',
        '{"n": 1e999}',
        '{"s": "\\ud800"}',
        '{"a":' * 99 + "1" + "}" * 99,
    ]
    provider.script(Reply(calls=[("read", text) for text in [*texts, ""]]))
    model = model_for(api)
    reply = await model.complete(request("Go"))
    assert [(call.arguments, call.malformed) for call in reply.calls] == [
        ({}, text) for text in [*texts, None]
    ]
    assert (await model.complete(request("Go", *answered(reply)))).text == "Done."


async def test_a_call_cut_off_before_its_arguments_is_malformed(provider, model_for, api):
    provider.script(Reply(calls=[("read", "")], stop="length"))
    assert (await model_for(api).complete(request())).calls[0].malformed == ""


async def test_halves_of_a_character_are_joined_or_replaced(provider, model_for):
    provider.script(raw_stream(chunk(content="a\ud83d"), chunk(content="\ude42\ud800"), chunk("stop")))
    reply = await model_for().complete(request(), lambda kind, piece: piece.encode())
    assert reply.text == "a🙂\ufffd"


@pytest.mark.parametrize("marks", [[{}, {}], [{"index": 0, "id": "a"}, {"index": 0, "id": "b"}]])
async def test_whole_calls_with_one_index_or_none_stay_apart(provider, model_for, marks):
    functions = [{"name": "read", "arguments": '{"path":"a"}'}, {"name": "read", "arguments": {"path": "b"}}]
    calls = [chunk(tool_calls=[mark | {"function": f}]) for mark, f in zip(marks, functions, strict=True)]
    provider.script(raw_stream(*calls, chunk("stop"), "[DONE]"))
    reply = await model_for().complete(request())
    assert [call.arguments["path"] for call in reply.calls] == ["a", "b"]
    assert len({call.id for call in reply.calls} - {""}) == 2
    assert reply.stop == "tools"


async def test_interleaved_fragments_join_by_index(provider, model_for):
    def piece(index, text):
        return chunk(
            tool_calls=[{"index": index, "id": "same", "function": {"name": "read", "arguments": text}}]
        )

    provider.script(
        raw_stream(piece(0, '{"n":'), piece(1, '{"n":'), piece(0, "1}"), piece(1, "2}"), "[DONE]")
    )
    first, second = (await model_for().complete(request())).calls
    assert (first.name, first.arguments, second.arguments) == ("read", {"n": 1}, {"n": 2})
    assert first.id != second.id


async def test_a_gateways_private_fields_go_back_as_they_came(provider, model_for):
    extra, detail = {"google": {"thought_signature": "sig"}}, {"type": "reasoning.text", "index": 0}
    provider.script(
        raw_stream(
            chunk(reasoning="Let ", reasoning_details=[detail | {"text": "Let ", "signature": ""}]),
            chunk(reasoning="me", reasoning_details=[detail | {"text": "me", "signature": "S"}]),
            chunk("stop", tool_calls=[{"id": "a", "function": {"name": "read"}, "extra_content": extra}]),
        )
    )
    model = model_for()
    reply = await model.complete(request("Go"))
    with pytest.raises(Exception, match="Unknown parameter"):  # the scripted server is no such gateway
        await model.complete(request("Go", *answered(reply)))
    sent = provider.requests[1].body["messages"][2]
    assert sent["reasoning_details"] == [detail | {"text": "Let me", "signature": "S"}]
    assert sent["tool_calls"][0]["extra_content"] == extra


async def test_comments_crlf_a_bom_and_no_last_blank_line_change_nothing(provider, model_for):
    body = b'\xef\xbb\xbfdata:{"choices":[{"delta":{"content":"Hi"}}]}\r\n\r\n: ping\r\n\r\ndata: [DONE]'
    provider.script(Fault(status=200, body=body, headers={"content-type": "text/plain"}))
    assert (await model_for().complete(request())).text == "Hi"


async def test_a_server_that_does_not_stream_is_understood(provider, model_for):
    provider.script(raw_error(200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}))
    assert (await model_for().complete(request())).text == "Hi"


async def test_a_stream_that_breaks_after_its_finish_loses_only_the_usage(provider, model_for):
    provider.script(raw_stream(chunk("stop", content="Hi"), '{"usage": {"prom'))
    reply = await model_for().complete(request())
    assert (reply.text, reply.usage, len(provider.requests)) == ("Hi", None, 1)
