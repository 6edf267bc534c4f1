import base64
import collections
import re
import subprocess
from dataclasses import replace

import pytest

from baton_ls.compaction.runner import compact
from baton_ls.errors import BatonError
from baton_ls.providers.connect import connect
from baton_ls.session.entries import Attachment, UserMessage
from tests.compaction.rig import DOCUMENT, edited, filler, part, ran, said, turns, user
from tests.support import needs
from tests.support.provider import Fault, Reply


def busy(steps, tokens=1000):
    return [
        entry
        for number in range(steps)
        for entry in [user(f"Show log {number}."), *ran(filler(tokens, f"log{number}")), said("There it is.")]
    ]


async def test_an_endpoint_gets_the_same_prompt_as_a_local_call_and_no_key(rig):
    r = rig(turns(40))
    await compact(r.job())
    r.settings = replace(r.settings, remote_endpoint=r.provider.remote_endpoint)
    compaction = await r.compact()
    local, remote = r.provider.requests
    assert remote.body == {"systemPrompt": local.system, "prompt": local.last, "maxTokens": local.max_output}
    assert "authorization" not in remote.headers
    assert compaction.method == "remote" and "Traced the stall" in r.seen and "topic number 39" in r.seen


@pytest.mark.parametrize("step", [Fault(404, "gone"), Reply("OK"), Reply("")])
async def test_an_endpoint_that_fails_passes_to_the_next_method(rig, step):
    r = rig(turns(40))
    r.settings = replace(r.settings, remote_endpoint=r.provider.remote_endpoint)
    r.provider.respond = lambda request: step if request.api == "remote" else Reply(DOCUMENT)
    draft = await compact(r.job())
    assert (draft.compaction.method, draft.outcome) == ("soft", "fell back")
    assert draft.notices[0].startswith("The remote method failed")


@pytest.mark.parametrize("api", ["openai-responses", "anthropic"])
async def test_the_providers_own_compaction_goes_with_the_facts(rig, api, workspace):
    (workspace / "lexer.py").touch()
    r = rig(
        [user("Fix the lexer."), *edited("lexer.py"), *turns(40)], api=api, model={"native_compaction": True}
    )
    compaction = await r.compact()
    assert r.provider.requests[0].compacting and "topic39" not in r.provider.requests[0].text
    assert compaction.method == "remote" and compaction.native and "lexer.py" in compaction.document
    assert b'"compaction"' in (await r.request()).raw

    # No other model can read it, so a later summary starts from the log again.
    await r.session.append(*turns(10, start=40))
    assert not (await r.compact("soft")).native
    assert "topic0 " in part(r.provider.requests[-1], "conversation")


async def test_by_hand_the_default_is_a_summary_and_by_itself_a_handoff(rig):
    by_hand, automatic = rig(busy(24), window=32_000), rig(busy(24), window=32_000)
    assert (await by_hand.compact()).method == "soft"
    assert (await automatic.compactor.make_room()).compaction.method == "handoff"


async def test_an_endpoint_comes_before_images_and_a_handoff(rig):
    r = rig(turns(25), window=32_000, model={"snapcompact": True})
    r.settings = replace(r.settings, remote_endpoint=r.provider.remote_endpoint)
    assert (await r.compactor.make_room()).compaction.method == "remote"


async def test_by_hand_too_only_the_listed_methods_are_tried(rig):
    r = rig(turns(30), method_order=["shake", "remote"])
    assert (await r.compact()).method == "extract" and not r.provider.requests


async def test_with_no_model_the_facts_alone_are_the_document(rig):
    r = rig(turns(40))
    assert (await r.compact(model=None)).method == "extract"
    assert "topic number 0 " in r.session.context.compaction.document and not r.provider.requests


@pytest.mark.parametrize("method", ["remote", "snapcompact", "shake"])
async def test_a_named_method_that_does_not_apply_says_what_it_needs(rig, method):
    with pytest.raises(BatonError, match=f"The method {method} does not apply: "):
        await rig(turns(40)).compact(method)


async def test_an_empty_automatic_handoff_is_no_failure_and_shake_follows_without_a_call(rig):
    r = rig(busy(24), window=32_000)
    r.provider.respond = lambda request: Reply("")
    ids = [entry.id for entry in r.session.context.entries]
    draft = await r.compactor.make_room()

    assert (draft.compaction.method, draft.outcome) == ("shake", "repaired")
    assert all("handoff document" in request.last for request in r.provider.requests)
    assert [entry.id for entry in r.session.context.entries] == ids
    pointer = int(re.search(r"`recall` with entry e(\d+)", r.seen)[1])
    assert "log0 50 " in r.session.entry(pointer).text and "log0 50 " not in r.seen
    assert "log23 50 " in (await r.request()).text


async def test_shake_that_frees_too_little_passes_on_and_a_summary_reads_the_originals(rig):
    r = rig([*busy(1), *turns(24)], window=32_000, method_order=["shake", "soft"])
    assert (await r.compactor.make_room()).compaction.method == "soft"

    r = rig(busy(30))
    await r.compact("shake")
    await r.compact()
    assert "log0 30 " in part(r.provider.requests[0], "conversation")


async def test_shake_takes_written_files_and_attachments_too_but_no_words_of_a_message(rig):
    asked = UserMessage(text=filler(300, "wish"), attachments=[Attachment("a.txt", filler(2000, "pasted"))])
    r = rig([asked, *ran("Saved.", tool="write", path="b.txt", content=filler(2000, "written")), *turns(30)])
    await r.compact("shake")
    assert asked.text in r.seen and "pasted 99 " not in r.seen and "written 99 " not in r.seen


async def test_shake_keeps_the_document_before_it(rig):
    r = rig(turns(30))
    summary = await r.compact()
    await r.session.append(*busy(40))
    shaken = await r.compact("shake")
    assert (shaken.document, shaken.brief) == (summary.document, summary.brief)


async def test_when_every_model_method_fails_the_facts_stand_in_and_the_causes_are_told(rig):
    r = rig(turns(25), window=32_000)
    r.provider.respond = lambda request: Reply("OK")
    draft = await r.compactor.make_room()
    assert (draft.compaction.method, draft.outcome) == ("extract", "fell back")
    assert [notice.split()[1] for notice in draft.notices] == ["handoff", "soft"]
    assert "OK" not in draft.compaction.document


async def test_a_refused_key_is_not_tried_again_by_the_next_method(rig):
    r = rig(turns(31), window=32_000)
    r.provider.key = "another"
    draft = await r.compactor.make_room()
    assert draft.compaction.method == "extract"
    assert [notice.split(":")[0] for notice in draft.notices] == ["The handoff method failed"]


PROSE = [
    "The scheduler drops a job when two workers claim it within the same millisecond, because the lease is "
    "written after the queue is read. Moving the write into the transaction closes that window.",
    "def claim_job(queue, worker_id):\n    lease = queue.acquire(timeout=30)\n    if lease is None:\n"
    "        raise LookupError('nothing to claim')\n    return lease.job",
    "FAILED tests/test_scheduler.py::test_parallel_claims - AssertionError: expected 200 jobs, found 198",
]


async def test_the_images_can_be_read_back(rig, tmp_path):
    licences = [needs.ROOT / "LICENSE", *needs.ROOT.glob("server/baton_ls/compaction/*.LICENSE")]
    # The same pages on every run: no text that changes with Python or with the project.
    code = "\n".join(re.sub("job|queue", name, PROSE[1]) for name in re.findall(r"[a-z]{4,}", PROSE[0]))
    texts = [*PROSE, *(path.read_text() for path in sorted(licences)), code, filler(600, "step")]
    history = [user(texts[0]), *ran(texts[2]), *map(said, [texts[1], *texts[3:]]), *ran(filler(9000))]
    r = rig([*history, user("Stop.")], model={"snapcompact": True})
    compaction = await r.compact()
    assert compaction.method == "snapcompact" and not r.provider.requests
    assert (await r.request()).images == len(compaction.images) > 1

    read = ""
    for index, image in enumerate(compaction.images):
        (page := tmp_path / f"{index}.png").write_bytes(base64.b64decode(image))
        command = [needs.program("tesseract"), page, "-", "--psm", "6"]
        read += subprocess.run(command, capture_output=True, text=True, env={"OMP_THREAD_LIMIT": "1"}).stdout
    drawn, found = (collections.Counter(re.findall(r"[^\W_]+", each)) for each in (" ".join(texts), read))
    assert (drawn & found).total() / drawn.total() >= 0.95


async def test_history_that_the_images_cannot_hold_is_said_to_be_recallable(rig):
    r = rig(turns(60), window=32_000, model={"snapcompact": True})
    draft = await r.compactor.make_room()
    assert draft.compaction.images and r.session.context.tokens < 20_000
    assert re.search(r"start at entry e\d\d.*did not fit.*`recall`", draft.compaction.document)

    r.model, old = connect(r.provider.settings()), r.model
    await old.aclose()
    await r.compactor.make_room()
    assert (await r.request()).images == 0


async def test_a_script_that_the_font_lacks_is_summarised_instead(rig):
    history = [entry for _ in range(30) for entry in [user("修复导入器"), said("已经检查了所有文件。" * 200)]]
    draft = await compact(rig(history, model={"snapcompact": True}).job())
    assert draft.compaction.method == "soft" and "font" in draft.notices[0]
