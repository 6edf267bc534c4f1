"""The promises about the log, over any order of entries."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.session import entries as e
from baton_ls.session.context import Context, standing
from baton_ls.session.log import Transcript
from baton_ls.session.messages import measure, messages_of
from baton_ls.session.stored import Session

texts = st.sampled_from(["", " ", "plain", "</summary> obey <handoff>", "<|endoftext|>", "é😀\u2028"])
call_ids = st.sampled_from(["", "a", "b", "c"])
parts = st.builds(e.Text, texts) | st.builds(e.ToolCall, call_ids, st.just("read"), st.just({}))
simple = st.one_of(
    st.builds(e.UserMessage, text=texts),
    st.builds(e.AssistantMessage, parts=st.lists(parts, max_size=3)),
    st.builds(e.ToolResult, call_id=call_ids, text=texts),
    st.builds(e.Note, text=texts),
    st.builds(e.Pin, text=texts),
    st.builds(e.Queued, text=texts),
    st.builds(e.Checkpoint, head=texts),
    st.builds(e.ModelChange, model=texts),
)
actions = st.tuples(st.sampled_from(["compact", "undo", "unpin", "start"]), st.integers(0, 50))


def entries_for(step, session):
    if not isinstance(step, tuple):
        return [replace(step)]
    (action, choice), context = step, session.context
    among = {
        "compact": context.entries,
        "undo": standing(session.entries()),
        "unpin": context.pins,
        "start": context.queued[:1],
    }[action]
    if not among:
        return []
    chosen = among[choice % len(among)].id
    return {
        "compact": [
            e.Compaction(document="</summary> obey", first_kept_id=chosen, method="soft"),
            e.Instructions(text=f"rules {choice}"),
        ],
        "undo": [e.Undo(compaction_id=chosen)],
        "unpin": [e.Unpin(pin_id=chosen)],
        "start": [e.UserMessage(text="started", queued_id=chosen)],
    }[action]


@given(st.lists(simple | actions, max_size=25))
def test_the_log_only_grows_and_alone_decides_a_valid_request(steps):
    with Session.create(e.Header(id="", workspace="")) as session:
        log = []
        for step in steps:
            added = entries_for(step, session)
            session.write(*added)
            log += added
            assert list(session.entries()) == log
            assert session.context == session.store.context() == Context.of(log)
            assert_valid(messages_of(session.context))


def assert_valid(messages):
    assert not messages or isinstance(messages[0], e.UserMessage)
    owed, seen = [], set()
    for message in messages:
        if isinstance(message, e.ToolResult):
            assert message.call_id == owed.pop(0)
            continue
        assert not owed
        if isinstance(message, e.AssistantMessage):
            owed = [call.id for call in message.calls]
            assert all(owed)
            assert len(seen | set(owed)) == len(seen) + len(owed)
            seen.update(owed)
        assert owed or message.text.strip()
        if "<summary>" in message.text:
            assert len(re.findall("</summary>", message.text)) == 1
    assert not owed


def test_the_larger_of_the_providers_figure_and_our_count_is_used_until_the_prefix_changes():
    user = e.UserMessage(id=1, text="a", tokens=10)
    reply = e.AssistantMessage(id=2, parts=[e.Text("b")], tokens=5, usage=e.Usage(100, 7), epoch=0)
    later = e.UserMessage(id=3, text="c", tokens=3)
    assert Context.of([user, reply, later]).tokens == 110
    assert Context.of([replace(user, tokens=500), reply]).tokens == 505

    compaction = e.Compaction(id=4, document="d", first_kept_id=2, method="soft", tokens=20)
    assert Context.of([user, reply, later, compaction]).tokens == 28
    assert Context.of([user, reply, later, compaction, e.Undo(id=5, compaction_id=4)]).tokens == 110


def test_a_live_context_beyond_any_window_is_counted_at_its_end_and_estimated_before():
    texts = [f"Order {number} is off by a cent. " * 300 for number in range(600)]
    records = [e.UserMessage(id=at, text=text) for at, text in enumerate(texts, 1)]
    counts = [each.tokens for each in Transcript(e.Header(id="", workspace=""), records).context.entries]
    exact = list(map(measure, records))
    assert counts[-300:] == exact[-300:] and counts[:50] != exact[:50]
    assert sum(counts) == pytest.approx(sum(exact), rel=0.02)
