import asyncio
import itertools
import re

import pytest

from baton_ls.compaction.runner import Job, compact, hand_off
from baton_ls.errors import BatonError
from baton_ls.session.entries import UserMessage
from baton_ls.text import escape_tags
from baton_ls.thread.thread import Thread
from baton_ls.transcripts import read_transcript
from tests.compaction.rig import DOCUMENT, filler, id_of, part, ran, said, turns, under, user
from tests.support import needs
from tests.support.provider import Fault, Reply


def topics(request):
    return [int(each) for each in re.findall(r"topic number (\d+) for", part(request, "conversation"))]


def settling(request):
    return "Settle what" in request.last


def report(request):
    if settling(request) or not topics(request):
        return Reply("## Short Summary\nAll of the topics were looked into.")
    return Reply(f"### Done\n- [x] Studied part_{topics(request)[0]}")


async def test_windows_run_in_waves_merge_in_order_and_end_with_one_settling_call(rig, rounds):
    r, progress = rig(turns(110), window=32_000), []
    r.provider.respond, calls = report, rounds(r.model)
    draft = await compact(r.job(on_progress=lambda message, fraction: progress.append((message, fraction))))

    *windows, last = r.provider.requests
    assert 4 < len(windows) <= 8 and max(calls) == 3 and not r.provider.refused
    assert settling(last) and last.tokens < windows[0].tokens / 3
    sent = sorted(topic for each in windows for topic in topics(each))
    assert sent == list(range(len(sent))) and len(sent) > 100
    parts = [int(each) for each in re.findall(r"part_(\d+)", draft.text)]
    assert parts == sorted(topics(each)[0] for each in windows if topics(each))
    assert (f"Window 3 of {len(windows)}", 2 / (len(windows) + 1)) in progress


async def test_at_one_window_at_a_time_each_updates_the_summary_of_those_before(rig, rounds):
    r = rig(turns(60), window=32_000, parallel_windows=1)
    r.provider.respond, calls = report, rounds(r.model)
    await r.compact()
    requests = r.provider.requests
    assert max(calls) == len(requests) > 2 and not any(map(settling, requests))
    assert "<previous-summary>" not in requests[0].last
    for before, after in itertools.pairwise(requests):
        assert f"part_{topics(before)[0]}" in part(after, "previous-summary")


async def test_the_settling_call_closes_what_a_later_window_finished(rig):
    r = rig(turns(50), window=32_000)

    def respond(request):
        if settling(request):
            return Reply(f"### Done\n- [x] [{id_of(request, 'Porting the lexer')}]")
        return Reply("### In Progress\n- Porting the lexer" if 0 in topics(request) else DOCUMENT)

    r.provider.respond = respond
    document = (await r.compact()).document
    assert "Porting the lexer" in under(document, "Done") and document.count("Porting the lexer") == 1


async def test_a_window_with_nothing_to_report_is_no_failure(rig):
    r = rig(turns(50), window=32_000)
    r.provider.respond = lambda request: Reply(DOCUMENT if 0 in topics(request) else "## Progress\n### Done")
    assert (await compact(r.job())).outcome == "passed"


async def test_a_failed_settling_call_is_reported_and_loses_no_window(rig):
    r = rig(turns(50), window=32_000)
    r.provider.respond = lambda request: Fault(400, "no") if settling(request) else report(request)
    draft = await compact(r.job())
    assert "part_0" in draft.text and "out of date" in draft.notices[0]


@pytest.mark.parametrize("states_its_limit", [True, False])
async def test_a_refused_window_is_halved_and_the_next_request_fits_the_real_limit(rig, states_its_limit):
    r = rig(turns(24), window=8000 if states_its_limit else 200_000, model={"context_window": 200_000})
    too_long = Fault(400, "Your input exceeds the context window.", "context_length_exceeded")
    r.provider.respond = lambda request: too_long if request.tokens > 8000 else Reply(DOCUMENT)
    last_turn = r.session.context.entries[-2:]
    await r.compact()

    first, second = r.provider.requests[:2]
    assert second.tokens <= first.tokens // 2 + 10
    accepted = [each for each in r.provider.requests if each.tokens <= 8000 and not each.refusal]
    assert {topic for each in accepted for topic in topics(each)} == set(range(23))
    assert (await r.request()).tokens < 8000
    assert r.session.context.entries[-2:] == last_turn


async def test_a_tokenizer_that_counts_more_is_learnt_from_the_usage(rig):
    r = rig(turns(60), window=32_000, server={"token_ratio": 1.6}, parallel_windows=1)
    await r.compact()
    assert len(r.provider.refused) <= 1


async def test_a_retry_does_not_pay_again_for_finished_windows(rig, baton_home):
    r = rig(turns(110), window=32_000)
    r.provider.respond = lambda request: Fault(400, "no") if 95 in topics(request) else report(request)
    with pytest.raises(BatonError):
        await r.compact()
    r.provider.respond, paid = report, len(r.provider.requests)
    document = (await r.compact()).document
    again, last = r.provider.requests[paid:]
    assert 95 in topics(again) and settling(last) and "part_0" in document
    assert not list(baton_home.glob("artifacts/*/windows"))


async def test_cancelling_ends_every_call_and_leaves_the_context(rig):
    r = rig(turns(110), window=32_000)
    r.provider.respond = lambda request: Reply(DOCUMENT, delay=60)
    before, task = r.session.context, asyncio.create_task(r.compact())
    await r.provider.until(lambda: len(r.provider.requests) == 4)
    task.cancel()
    await asyncio.wait([task])
    await r.provider.until(lambda: all(request.closed for request in r.provider.requests))
    assert task.cancelled() and r.session.context == before


async def test_tool_output_is_shortened_to_save_rounds_and_keeps_its_error_lines(rig):
    output = f"{filler(1500)}\nTypeError: cannot add int and str\n{filler(1500)}"
    steps = [entry for _ in range(40) for entry in ran(output, failed=True)]
    r = rig([user("Fix it."), *steps, said("Tried."), *turns(8)], window=32_000)
    await r.compact()
    (request,) = r.provider.requests
    assert part(request, "conversation").count("TypeError: cannot add int and str") == 40


async def test_a_message_longer_than_a_window_is_sent_whole_across_windows(rig):
    lines = [f"requirement_{number} must hold in every case" for number in range(1500)]
    r = rig([user("\n".join(lines)), said("Read."), *turns(3)], window=8000)
    await r.compact()
    sent = {line for request in r.provider.requests for line in part(request, "conversation").split("\n")}
    assert sent >= set(lines) and not r.provider.refused


async def test_on_a_large_window_a_full_context_is_summarised_in_one_call(rig):
    r = rig(turns(168))
    await r.compact()
    assert len(r.provider.requests) == 1


async def test_no_request_asks_for_more_output_than_the_model_gives(rig):
    r = rig(turns(40), window=1_000_000, server={"max_output": 4000})
    await r.compact()
    await r.session.append(*turns(10))
    await r.hand_off()
    assert [request.max_output for request in r.provider.requests] == [4000, 4000]


@pytest.mark.parametrize("write", [compact, hand_off])
async def test_a_long_real_session_takes_few_rounds_on_a_small_window(rig, rounds, write):
    r, log = rig(window=32_000), read_transcript(needs.corpus("pi/pi-01.jsonl"))
    r.provider.respond = lambda request: Reply(DOCUMENT)
    calls = rounds(r.model)
    draft = await write(Job(thread=Thread(log), settings=r.settings, model=r.model))

    assert max(calls) <= 4 and not r.provider.refused
    sent = "\n".join(part(request, "conversation") for request in r.provider.requests)
    asked = [each for each in log.entries(0) if isinstance(each, UserMessage)]
    dropped = [each.text for each in asked if each.id < draft.compaction.first_kept_id]
    assert len(dropped) > len(asked) * 0.8
    assert [text for text in dropped if escape_tags(text.strip()) not in sent] == []
