import asyncio
import email.utils
import socket
import threading
import time
import traceback

import pytest

from baton_ls.providers import transport
from baton_ls.providers.errors import (
    AuthError,
    ContextOverflowError,
    NetworkError,
    ProviderError,
    QuotaError,
    RateLimitError,
    SetupError,
    TransientError,
)
from tests.support.provider import Fault, Reply, ScriptedProvider
from tests.support.provider_talk import CALL, raw_error, request

PASSING = {
    "429": (Fault(429), "Rate limit"),
    "500": (Fault(500), "HTTP 500"),
    "inside a 200": (Fault(200), "Overloaded"),
    "empty": (Fault(empty=True), "empty reply"),
    "cut in a call": (Fault(cut=Reply(calls=[CALL])), "before the reply was complete"),
    "no last event": (Fault(200, body=b'data: {"choices": []}\n\n'), "before the reply was complete"),
}


@pytest.mark.parametrize("kind", PASSING)
async def test_a_passing_fault_is_retried_and_a_lasting_one_named(provider, model_for, api, kind):
    fault, cause = PASSING[kind]
    provider.script(fault, Reply("Fine."), *[fault] * 4)
    model, deltas = model_for(api), []
    assert (await model.complete(request(), lambda *delta: deltas.append(delta))).text == "Fine."
    assert deltas[0][0] == "retry"
    assert cause in deltas[0][1]
    with pytest.raises(TransientError, match=cause):
        await model.complete(request())
    assert len(provider.requests) == 6


@pytest.mark.parametrize("fault", [Fault(cut=Reply("Half of it")), Fault(200, after=Reply("Half of it"))])
async def test_nothing_is_retried_once_output_has_been_shown(provider, model_for, api, fault):
    provider.script(fault)
    with pytest.raises(TransientError):
        await model_for(api).complete(request(), lambda *delta: None)
    assert len(provider.requests) == 1


async def test_the_wait_that_the_server_asks_for_is_kept(provider, model_for):
    provider.script(Fault(429, headers={"retry-after": "0.3"}))
    await model_for().complete(request())
    first, second = provider.requests
    assert second.start - first.start >= 0.3


@pytest.mark.parametrize("form", [lambda: "3600", lambda: email.utils.formatdate(time.time() + 3600)])
async def test_a_long_wait_is_reported_and_not_sat_out(provider, model_for, form):
    provider.script(Fault(429, headers={"retry-after": form()}))
    with pytest.raises(TransientError, match="Try again in 60 minutes"):
        await model_for().complete(request())


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, {"code": "insufficient_quota", "message": "You exceeded your current quota"}, QuotaError),
        (429, {"message": "Limit", "details": {"error_code": "enforced_spend_limit_reached"}}, QuotaError),
        (400, {"message": "Your credit balance is too low"}, QuotaError),
        (200, {"code": 402, "message": "Pay up"}, QuotaError),
        (400, {"message": "API key not valid. Please pass a valid API key."}, AuthError),
        (413, {"type": "request_too_large"}, ContextOverflowError),
        (200, {"message": "Your input exceeds the context window of this model."}, ContextOverflowError),
        (400, {"message": "Provider error", "metadata": {"raw": "prompt is too long"}}, ContextOverflowError),
        (200, {"type": "invalid_request_error", "message": "No."}, ProviderError),
        (404, "model 'x' not found", SetupError),
        (429, {"message": "You exceeded your current quota. Please retry in 21h26m11.19s."}, QuotaError),
        (
            429,
            {"message": "Retry in 2s", "details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]},
            QuotaError,
        ),
        (429, {"type": "usage_limit_reached", "message": "The usage limit has been reached"}, QuotaError),
        (429, {"message": "Rate limit reached. Please try again in 7m12.5s."}, RateLimitError),
        (407, "Proxy Authentication Required", NetworkError),
        (400, {"code": "1261", "message": "Prompt too long"}, ContextOverflowError),
    ],
)
async def test_the_body_decides_the_kind_and_none_of_these_is_retried(
    provider, model_for, status, error, kind
):
    provider.script(raw_error(status, {"error": error}))
    with pytest.raises(ProviderError) as raised:
        await model_for().complete(request())
    assert (type(raised.value), len(provider.requests)) == (kind, 1)


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        (
            "You exceeded your current quota, check your billing details. " * 12 + "Please retry in 21.3s.",
            21.3,
        ),
        ("Please try again in 11.054s. Visit the limits page.", 11.054),
        ("Please try again in 1m2s", 62),
        ("Try again in 250ms.", 0.25),
        ("Please retry after 6 seconds.", 6),
    ],
)
async def test_a_wait_stated_in_the_body_is_kept(provider, model_for, words, seconds):
    provider.script(Fault(429, words, headers={}))
    notices = []

    def stop_at_the_notice(kind, text):
        notices.append(text)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        await model_for().complete(request(), stop_at_the_notice)
    assert notices[0].endswith(f"Retry 1 of 3 in {seconds:.1f} s")


async def test_an_overload_after_thinking_alone_is_retried(provider, model_for, api):
    provider.script(Fault(200, after=Reply(thinking="Let me see")), Reply("Fine."))
    kinds = []
    reply = await model_for(api).complete(request(), lambda kind, text: kinds.append(kind))
    assert (reply.text, list(dict.fromkeys(kinds))) == ("Fine.", ["thinking", "retry", "text"])


@pytest.mark.parametrize("reason", ["network_error", "function_call_filter: MALFORMED_FUNCTION_CALL"])
async def test_an_unknown_end_of_a_reply_is_no_success(provider, model_for, api, reason, monkeypatch):
    monkeypatch.setattr(transport, "_backoff", lambda state: 0)
    provider.script(Reply(stop=reason), Reply("Half", stop=reason))
    with pytest.raises(TransientError, match=reason):
        await model_for(api).complete(request(), lambda *delta: None)
    assert len(provider.requests) == 2


async def test_a_refusal_keeps_its_reason(provider, model_for):
    provider.script(Reply(stop="refusal", explanation="This could enable harm."))
    reply = await model_for("anthropic").complete(request())
    assert (reply.stop, reply.error) == ("refusal", "cyber: This could enable harm.")


async def test_low_credit_buys_a_shorter_reply_until_credit_is_added(provider, model_for):
    model = model_for()
    for provider.affordable in (1500, None):
        await model.complete(request())
    provider.affordable = 90
    with pytest.raises(QuotaError, match="only afford 90"):
        await model.complete(request())
    assert [seen.max_output for seen in provider.requests] == [4000, 1500, 4000, 4000]


async def test_a_firewalls_page_is_no_bad_login(provider, model_for):
    provider.script(Fault(403, body=b"<html>Blocked</html>"))
    with pytest.raises(NetworkError, match="firewall"):
        await model_for().complete(request())


async def test_a_rate_limit_that_mentions_length_is_no_overflow(provider, model_for):
    provider.script(Fault(429, "Too many tokens per minute: reduce the length of the messages", times=4))
    with pytest.raises(TransientError):
        await model_for().complete(request())


@pytest.mark.parametrize("key", ["a-wrong-key-1234", "with\na-line-break", "curly’quote-1234"])
async def test_a_wrong_key_is_named_as_the_cause_and_never_shown(model_for, api, key):
    with pytest.raises(AuthError, match="API key") as raised:
        await model_for(api, api_key=key).complete(request())
    assert key[-8:] not in "".join(traceback.format_exception(raised.value)) + raised.value.said


async def test_a_servers_words_become_one_short_plain_line(provider, model_for):
    provider.script(Fault(400, "Bad\n\x1b[2Jthing \ud800" + "x" * 9999))
    with pytest.raises(ProviderError, match=r"Bad thing \?x+…$") as raised:
        await model_for().complete(request())
    assert len(str(raised.value)) < 700


async def test_a_redirect_takes_nothing_to_another_host(provider, model_for, api):
    with ScriptedProvider() as other:
        provider.script(Fault(307, headers={"location": f"{other.url}/v1/messages"}))
        with pytest.raises(ProviderError, match=f"redirects to {other.url}"):
            await model_for(api).complete(request())
    assert not other.requests + other.lookups


async def test_loopback_does_not_go_through_a_proxy(provider, model_for, monkeypatch):
    with ScriptedProvider() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        await model_for().complete(request())
    assert (len(provider.requests), proxy.lookups) == (1, [])


async def test_a_dead_server_says_so_without_its_password(model_for):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unheard.getsockname()[1]}"
        model = model_for(base_url=f"http://me:hunter2@{host}?key=hunter2", context_window=None)
        assert (await model.limits()).source == "guess"
        with pytest.raises(NetworkError, match=f"^Cannot connect to http://{host}/v1. Start the server"):
            await model.complete(request())


async def test_https_to_a_plain_server_gives_the_cause(provider, model_for):
    with pytest.raises(ProviderError, match=r"No secure connection.*SSL"):
        await model_for(base_url=provider.url.replace("http", "https")).complete(request())


async def test_a_web_page_points_to_the_address(provider, model_for):
    provider.script(Fault(200, body=b"<html>", headers={"content-type": "text/html"}))
    with pytest.raises(ProviderError, match=r"web page.*baseUrl"):
        await model_for().complete(request())


async def test_a_silent_server_is_given_up_on(provider, model_for, monkeypatch):
    monkeypatch.setattr(transport, "SILENT_SECONDS_LOCAL", 0.2)
    provider.script(Reply("Stuck", hold=threading.Event()))
    with pytest.raises(ProviderError, match="silent"):
        await model_for().complete(request())


@pytest.mark.parametrize("reply", [Reply("Held", hold=threading.Event()), Reply("Late", delay=60)])
async def test_cancelling_hangs_up_and_the_model_still_works(provider, model_for, api, reply):
    provider.script(reply)
    model, deltas = model_for(api), []
    task = asyncio.create_task(model.complete(request(), lambda *delta: deltas.append(delta)))
    await provider.until(lambda: deltas if reply.hold else provider.requests)
    task.cancel()
    await provider.until(lambda: provider.requests[0].closed)
    assert (await model.complete(request())).text == "Done."
    assert task.cancelled()


@pytest.mark.parametrize("start", [b"data: ", b'{"a": "'])
async def test_an_endless_reply_is_refused(provider, model_for, monkeypatch, start):
    monkeypatch.setattr(transport, "MAX_STREAM_MIB", 1)
    monkeypatch.setattr(transport, "MAX_BODY_MIB", 1)
    provider.script(Fault(200, body=start + b"x" * 2**21))
    with pytest.raises(ProviderError, match="more than 1 MiB"):
        await model_for().complete(request())
