import re
import subprocess
import sys

import pytest

from baton_ls.compaction.runner import Job, hand_off
from baton_ls.errors import BatonError
from baton_ls.session.entries import AssistantMessage, Instructions, Note, Pin, Text, ToolCall, UserMessage
from baton_ls.session.log import Transcript
from baton_ls.thread.thread import Thread
from baton_ls.transcripts import transcript_of
from tests.compaction.rig import DOCUMENT, edited, id_of, part, said, turns, under, user
from tests.support.provider import APIS, Fault, Reply


@pytest.mark.parametrize("api", APIS)
async def test_it_is_one_streamed_request_on_the_live_cached_prefix(rig, api):
    r, chunks = rig([*turns(160), user("Go on.")], api=api), []
    live = await r.request()
    await r.hand_off(on_text=chunks.append)

    (side,) = r.provider.requests[1:]
    assert (side.system, side.body["tools"]) == (live.system, live.body["tools"])
    assert side.messages[:-1] == live.messages and side.cached >= live.tokens - 10
    assert side.body.get("prompt_cache_key") == live.body.get("prompt_cache_key")
    assert side.tool_choice == ("auto" if api == "anthropic" else "none")
    assert len(chunks) > 1 and "".join(chunks) == DOCUMENT


async def test_it_returns_as_the_models_own_memory_in_the_handoff_layout(rig):
    r = rig(turns(30))
    extra = "### Pending\n- Port the docs\n### Blocked\n- No access to staging\n## Decisions\n- Batch: speed"
    r.provider.script(Reply(f"{DOCUMENT}\n{extra}"))
    compaction = await r.hand_off()
    assert re.findall(r"^#+ (.*)", compaction.document, re.MULTILINE) == [
        *[
            "Goal",
            "Progress",
            "Done",
            "In Progress",
            "Pending",
            "Key Decisions",
            "Critical Context",
            "Conversation",
            "Next Steps",
        ]
    ]
    assert "- [ ] **Blocked**: No access to staging" in under(compaction.document, "In Progress")
    assert re.search(
        r"own working memory.*<handoff>\n## Goal.*</handoff>.*no other handoff", r.seen, re.DOTALL
    )

    await r.session.append(*turns(30, start=30))
    summary = (await r.compact()).document
    assert "Port the docs" in under(summary, "Next Steps") and "No access" in under(summary, "Blocked")


async def test_first_person_is_mended_and_the_handoff_is_never_listed_as_work(rig):
    r = rig(turns(30))
    r.provider.script(
        Reply(
            "### Done\n- I fixed the lexer\n- Wrote the handoff document\n"
            "## Next Steps\n1. Create the handoff\n2. I will port the parser"
        )
    )
    document = (await r.hand_off()).document
    assert "- [x] Fixed the lexer" in document and ". Port the parser" in document
    assert "handoff" not in document


async def test_the_focus_goes_into_that_one_prompt_only(rig):
    r = rig(turns(30))
    await r.hand_off(focus="the flaky websocket")
    assert r.provider.requests[0].last.endswith("Additional focus: the flaky websocket")
    assert "websocket" not in r.seen


async def test_an_automatic_handoff_adds_a_focus_of_its_own(rig):
    r = rig(turns(25), window=32_000)
    draft = await r.compactor.make_room()
    assert draft.compaction.method == "handoff"
    assert re.search("Additional focus: .*very next actions", r.provider.requests[0].last)


async def test_a_server_that_only_takes_automatic_tool_choice_is_asked_once_more(rig):
    r = rig(turns(30))
    r.provider.script(Fault(400, "tool_choice: only auto is supported"))
    await r.hand_off()
    assert [request.tool_choice for request in r.provider.requests] == ["none", "auto"]


async def test_tool_calls_in_the_reply_are_ignored(rig):
    r = rig(turns(30))
    r.provider.script(Reply(DOCUMENT, calls=[("bash", {"command": "touch stray"})]))
    await r.hand_off()
    assert "Traced the stall" in r.seen and "stray" not in r.seen


async def test_the_text_blocks_of_a_reply_are_joined_with_a_newline(rig):
    async def in_blocks(request, on_delta=None):
        return AssistantMessage(
            parts=[Text("### Done"), ToolCall("1", "bash", {}), Text("- Ported the lexer")]
        )

    r = rig(turns(30))
    r.model.complete = in_blocks
    assert "Ported the lexer" in under((await r.hand_off()).document, "Done")


@pytest.mark.parametrize("step", [Fault(200, "overloaded", after=Reply(DOCUMENT)), Reply(""), Reply("OK")])
async def test_by_hand_a_failure_raises_and_changes_nothing(rig, step):
    r = rig(turns(30))
    r.provider.respond, before = lambda request: step, r.session.context
    with pytest.raises(BatonError, match=r"^Handoff generation failed: \w"):
        await r.hand_off()
    assert r.session.context == before


async def test_after_three_compactions_it_fits_and_covers_the_whole_session(rig, workspace):
    r = rig([user("Build the importer. Never use global state."), said("Yes.")], window=16_000)
    for number in range(3):
        (workspace / f"stage{number}.py").touch()
        await r.session.append(
            user(f"Do stage {number}."), *edited(f"stage{number}.py"), *turns(7, start=number * 7)
        )
        r.provider.script(Reply(f"## Key Decisions\n- **Choice {number}**: it is simpler"))
        await r.compact()
    await r.session.append(Pin(text="Ship on Friday."), user("Finally, tag the release."))
    draft = await hand_off(r.job())
    wanted = [
        "global state",
        "tag the release",
        "Ship on Friday",
        "Choice 0",
        "Choice 2",
        "stage0.py",
        "stage2.py",
    ]
    assert [each for each in wanted if each not in draft.text] == [] and not r.provider.refused
    assert "Ship on Friday" not in draft.compaction.document


async def test_what_a_session_started_from_outlasts_a_forgetful_model_and_can_be_finished(rig):
    started = "## Goal\n- Move to the new API\n### In Progress\n- [ ] Port the billing client\n"
    r = rig([Note(kind="handoff", text=started), *turns(30)])
    assert "Port the billing client" in under((await r.hand_off()).document, "In Progress")
    await r.session.append(*turns(30, start=30))
    r.provider.respond = lambda request: Reply(f"### Done\n- [x] [{id_of(request, 'billing client')}]")
    document = (await r.compact()).document
    assert "billing client" in under(document, "Done") and document.count("billing client") == 1


async def test_a_history_that_does_not_fit_goes_through_windows_to_its_very_end(rig):
    r = rig([*turns(60), user("The very last request.")], window=32_000)
    compaction = await r.hand_off()
    sent = "\n".join(part(request, "conversation") for request in r.provider.requests)
    assert "topic number 0 " in sent and "The very last request." in sent and not r.provider.refused
    assert compaction.layout == compaction.method == "handoff"


async def test_a_plain_list_of_messages_with_a_system_prompt_and_tools_keeps_its_prefix(rig):
    r = rig()
    records = [Instructions(id=1, text="Be brief."), UserMessage(id=2, text="Fix it."), said("Done.", id=3)]
    log = Transcript(r.session.header, records)
    job = Job(thread=Thread(log), settings=r.settings, model=r.model, tools=r.job().tools)
    draft = await hand_off(job)
    (request,) = r.provider.requests
    assert (request.system, request.tools) == ("Be brief.", ["bash"])
    assert request.messages[:2] == [("user", "Fix it."), ("assistant", "Done.")]
    assert "Traced the stall" in draft.text


async def test_another_agents_log_is_sent_as_text(rig):
    r, log = (
        rig(),
        transcript_of([{"role": "user", "content": "Fix it."}, {"role": "assistant", "content": "No."}]),
    )
    await hand_off(Job(thread=Thread(log), settings=r.settings, model=r.model))
    assert "Fix it." in part(r.provider.requests[0], "conversation")


def test_with_no_model_a_log_is_handed_off_without_the_heavy_libraries():
    script = """
import asyncio, sys
from baton_ls.thread.thread import Thread
from baton_ls.compaction.runner import Job, hand_off
from baton_ls.session.entries import Header, UserMessage
from baton_ls.session.log import Transcript
from baton_ls.settings import CompactionSettings
log = Transcript(Header(id="x", workspace=""), [UserMessage(id=1, text="Fix the lexer.")])
draft = asyncio.run(hand_off(Job(thread=Thread(log), settings=CompactionSettings())))
heavy = {"httpx2", "genai_prices", "jinja2", "PIL", "markdown_it"}
print("Fix the lexer." in draft.text, "context" in vars(log), heavy & {*sys.modules})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "True False set()\n"
