import asyncio
import json
import sys
import threading
from itertools import pairwise

import pytest

from baton_ls.agent.ports import Answer
from baton_ls.providers.errors import ContextOverflowError
from baton_ls.session.entries import Said, UserMessage
from tests.agent.rig import Buffers
from tests.support.provider import APIS, Fault, Reply

OVERFLOW = Fault(400, "This model's maximum context length is 200000 tokens.", "context_length_exceeded")


@pytest.mark.parametrize("api", APIS)
async def test_fixes_a_failing_test_and_each_request_extends_the_one_before(rig, provider, api):
    rig.api = api
    source = rig.file("calc.py", "def add(a, b):\n    return a - b\n")
    rig.file("check.py", "from calc import add\nassert add(2, 2) == 4\nprint('passed')\n")
    check = ("bash", {"command": f"{sys.executable} -B check.py"})
    provider.script(
        Reply(thinking="Run it first.", calls=[check]),
        Reply("Looking.", calls=[("grep", {"pattern": "def add"}), ("read", {"path": "calc.py"})]),
        Reply(calls=[("edit", {"path": "calc.py", "old": "a - b", "new": "(a + b)"}), check]),
        Reply("Fixed."),
    )
    await rig.say("Fix the test.")
    await rig.say("Thanks.")

    failed, found, _, _, passed = rig.results
    assert (failed.exit_code, failed.is_error, passed.exit_code, passed.text) == (1, True, 0, "passed\n")
    assert "AssertionError" in failed.text and found.text == "calc.py:1:def add(a, b):"
    assert "a + b" in source.read_text()
    assert not provider.refused and not rig.notices
    assert rig.entries == [e for e in rig.session.entries() if e.type in ("assistant", "result")]
    for before, after in pairwise(map(_prompt, provider.requests)):
        assert after.startswith(before)


def _prompt(request):
    """In the order that a provider caches it, and without the cache marks, which move."""
    body = json.loads(request.raw, object_hook=lambda o: {k: o[k] for k in o if k != "cache_control"})
    parts = [body.get(key) for key in ("tools", "system", "instructions")]
    return "".join(map(json.dumps, [*parts, *body.get("messages", body.get("input"))]))


async def test_reads_run_together_and_results_keep_the_order_of_the_calls(rig):
    second_began = asyncio.Event()

    class Slow(Buffers):
        async def read(self, path):
            if path.name == "a":
                await asyncio.wait_for(second_began.wait(), 10)
            second_began.set()
            return path.name

    rig.editor = Slow({})
    results = await rig.calls(("read", {"path": "a"}), ("read", {"path": "b"}))
    assert [result.text for result in results] == ["a", "b"]


async def test_a_call_sees_what_earlier_calls_of_the_same_reply_did(rig):
    results = await rig.calls(
        ("bash", {"command": "sleep 0.1; echo one > f"}),
        ("edit", {"path": "f", "old": "one", "new": "two"}),
        ("read", {"path": "f"}),
    )
    assert results[-1].text == "two\n"


@pytest.mark.parametrize("api", APIS)
async def test_bad_calls_tell_the_model_how_to_put_them_right(rig, provider, api):
    rig.api = api
    results = await rig.calls(
        ("read", '{"path": "a'), ("read", {"file": "a"}), ("bash", {"command": "ls", "cwd": "/"}), ("cat", {})
    )
    assert {result.outcome for result in results} == {"not_run"} and not rig.started and not provider.refused
    assert "not a JSON object" in results[0].text
    assert "read(path, offset?" in results[1].text
    assert "cwd" in results[2].text
    assert "The tools are read, edit" in results[3].text


async def test_null_and_quoted_numbers_are_taken_as_meant(rig):
    rig.file("a", "1\n2\n")
    assert (await rig.call("read", path="a", offset="2", limit=None)).text == "2\n"


@pytest.mark.parametrize("api", APIS)
async def test_calls_of_a_reply_that_was_cut_off_never_run(rig, provider, api):
    rig.api = api
    provider.respond = lambda _: Reply(calls=[("write", {"path": "a", "content": "half"})], stop="length")
    await rig.say()
    assert not rig.started and not (rig.workspace / "a").exists()
    assert len(provider.requests) == 2 and not provider.refused
    assert "maxOutputTokens" in rig.notices[-1]


@pytest.mark.parametrize(
    ("reply", "notice"),
    [
        (Reply("Half", stop="length"), "cut off"),
        (Reply("No.", stop="refusal"), "declined"),
        (Reply(" "), "empty"),
    ],
)
async def test_an_unusable_reply_gives_a_notice_and_the_session_goes_on(rig, provider, reply, notice):
    provider.script(reply)
    await rig.say()
    await rig.say()
    assert len(rig.notices) == 1 and notice in rig.notices[0]
    assert rig.entries[-1].text == "Done." and not provider.refused


async def test_the_step_limit_ends_a_turn(rig, provider):
    rig.settings = {"agent": {"maxSteps": 3}}
    provider.respond = lambda _: Reply(calls=[("todo", {"items": []})])
    await rig.say()
    assert len(provider.requests) == len(rig.results) == 3
    assert "3 steps" in rig.notices[0]


@pytest.mark.parametrize("api", APIS)
async def test_a_stream_cut_in_a_call_keeps_the_text_and_runs_nothing(rig, provider, api):
    rig.api = api
    provider.script(Fault(cut=Reply("Let me see.", [("bash", {"command": "touch ran"})], thinking="Hm.")))
    await rig.say()
    assert rig.ending.reason == "unavailable"
    (partial,) = rig.entries
    assert (partial.text, partial.stop, partial.calls) == ("Let me see.", "error", [])
    await rig.say()
    assert not provider.refused and not rig.started


async def test_a_wrong_key_is_an_error_and_the_session_goes_on(rig, provider):
    rig.settings = {"model": provider.table(api_key="wrong-key-123456")}
    await rig.say("First.")
    assert rig.ending.reason == "login" and "key" in rig.ending.message
    rig.settings = {}
    await rig.say("Second.")
    assert "First." in provider.requests[-1].text and rig.entries[-1].text == "Done."


@pytest.mark.parametrize("api", APIS)
async def test_stopping_keeps_what_had_streamed(rig, provider, api):
    rig.api = api
    provider.script(Reply("one two three four five six", hold=threading.Event()))
    await rig.stop_when(lambda: rig.deltas)
    (partial,) = rig.entries
    assert (partial.stop, partial.text) == ("aborted", rig.deltas[0][1])
    await rig.say()
    assert not provider.refused


async def test_stopping_at_a_question_answers_every_call_and_runs_none(rig, provider):
    rig.file("a", "text")
    rig.answer = lambda _: None
    touch = ("bash", {"command": "touch ran"})
    provider.script(Reply(calls=[("read", {"path": "a"}), touch, touch]))
    await rig.stop_when(lambda: rig.questions)
    assert [result.outcome for result in rig.results] == ["ok", "not_run", "not_run"]
    assert rig.entries[1:] == rig.results and not (rig.workspace / "ran").exists()


async def test_stopping_at_any_moment_leaves_one_result_for_each_call(rig, provider):
    rig.file("a", "text")
    calls = [("read", {"path": "a"}), ("read", {"path": "b"}), ("write", {"path": "c", "content": "x"})]
    provider.respond = lambda _: Reply("Next.", calls)
    for moment in range(30):
        seen = len(rig.deltas)
        turn = asyncio.create_task(rig.say())
        while len(rig.deltas) == seen:
            await asyncio.sleep(0.001)
        await asyncio.sleep(moment / 1500)
        turn.cancel()
        await asyncio.sleep(0)
        if moment % 2:  # an impatient user
            turn.cancel()
        await asyncio.wait([turn])
        assert turn.cancelled()
        await rig.compact()
    stored = [entry for entry in rig.session.entries() if entry.type in ("assistant", "result")]
    asked = [call.id for entry in stored if entry.type == "assistant" for call in entry.calls]
    assert asked and asked == [result.call_id for result in rig.results]
    assert rig.entries == stored and not provider.refused


async def test_an_overflow_compacts_once_and_retries_once(rig, provider):
    rig.compacts = lambda overflowed: overflowed
    provider.script(OVERFLOW)
    await rig.say("Once.")
    assert [entry.type for entry in rig.session.entries()][1:] == ["user", "compaction", "assistant"]
    assert len(provider.requests) == 2


async def test_endless_overflow_ends_in_one_error(rig, provider):
    rig.compacts = lambda overflowed: overflowed
    provider.respond = lambda _: OVERFLOW
    with pytest.raises(ContextOverflowError):
        await rig.say()
    assert len(provider.requests) == 2


@pytest.mark.parametrize("api", APIS)
async def test_an_output_limit_equal_to_the_window_leaves_room_for_the_prompt(rig, provider, api):
    rig.api, provider.window, provider.max_output = api, 8192, 8192
    await rig.say()
    assert len(provider.requests) == 1 and not provider.refused


async def test_reading_the_same_files_after_every_compaction_stops_the_turn(rig, provider):
    reads = [("read", {"path": rig.file(f"{n}.py", "x").name}) for n in range(5)]
    provider.respond = lambda _: Reply(calls=reads)
    rig.compacts = lambda _: bool(rig.results)
    await rig.say()
    assert len(provider.requests) == 3 and "only repeats" in rig.notices[0]


async def test_rereading_is_no_loop_while_the_work_moves_on(rig, provider):
    read = ("read", {"path": "a"})
    provider.script(*(Reply(calls=[read, ("write", {"path": "a", "content": f"{n}"})]) for n in range(6)))
    rig.compacts = lambda _: bool(rig.results)
    await rig.say()
    assert not rig.notices and rig.entries[-1].text == "Done."


async def test_after_a_question_nothing_is_asked_or_compacted_until_the_user_answers(rig, provider):
    provider.script(Reply("Shall I drop the table?"))
    rig.compacts = lambda _: bool(provider.requests)
    await rig.say()
    assert len(provider.requests) == 1 and not rig.session.context.compaction


async def test_a_refusal_and_its_reason_reach_the_model_as_a_result(rig, provider):
    rig.answer = lambda _: Answer("refuse", "use the Makefile")
    result = await rig.call("bash", command="touch ran")
    assert (
        result.outcome == "refused"
        and result.said == [Said("use the Makefile")]
        and result.exit_code is None
        and "use the Makefile" in provider.requests[-1].last
    )
    assert not rig.started and not (rig.workspace / "ran").exists()
    assert sum(isinstance(entry, UserMessage) for entry in rig.session.entries()) == 1


async def test_a_message_sent_during_a_call_reaches_the_model_at_the_next_step(rig, provider):
    rig.answer = lambda _: rig.waiting.append("Use tabs.") or Answer("once")
    await rig.calls(("bash", {"command": "echo a"}), ("todo", {"items": []}))
    assert [entry.type for entry in rig.session.entries()][-4:] == ["result", "result", "user", "assistant"]
    assert len(provider.requests) == 2 and "Use tabs." in provider.requests[1].last and not provider.refused
