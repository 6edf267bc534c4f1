from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Header,
    Note,
    Pin,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.stored import Session
from baton_ls.transcripts import read_transcript
from baton_ls.transcripts.export import to_pi
from tests.support import peer
from tests.support.provider import Reply, ScriptedProvider

SUMMARY = "## Goal\nMake the cart total right.\n\n## Next Steps\n1. Round once, at the end."


def history():
    yield UserMessage(text="An early request that was compacted away")
    yield Pin(text="Never touch billing/")
    yield AssistantMessage(parts=[Text("Noted.")])
    yield UserMessage(text="Fix the cart total")
    yield Compaction(document="## Goal\nThe summary by Baton", first_kept_id=4, method="soft")
    yield Note(text="## Goal\nFrom an earlier handoff", kind="handoff")
    for n in range(8):
        call = ToolCall(f"call_{n}", "bash", {"command": f"pytest -k case{n}"})
        yield AssistantMessage(parts=[Thinking("Try it."), call], stop="tools")
        yield ToolResult(
            call_id=call.id, text=f"case{n} is off by a cent\n" * 100, outcome="failed", exit_code=1
        )
        yield UserMessage(text=f"Go on {n}")
    yield AssistantMessage(parts=[ToolCall("never_answered", "read", {"path": "cart.py"})], stop="aborted")


def test_oh_my_pi_resumes_an_export_and_baton_reads_what_it_compacted(request, tmp_path, workspace):
    if not peer.is_isolated():
        inner = peer.run_isolated("-m", "pytest", "-q", request.node.nodeid, capture_output=True, text=True)
        assert "1 passed" in inner.stdout, inner.stdout + inner.stderr
        return
    log = tmp_path / "sessions" / "exported.jsonl"
    log.parent.mkdir()
    with Session.create(Header(id="", workspace=str(workspace)), history()) as session:
        log.write_text("".join(to_pi(session)))

    with ScriptedProvider() as provider:
        model = provider.settings()
        options = {"session": log, "workspace": workspace, "compaction": {"keepRecentTokens": 1000}}
        with peer.Peer(tmp_path / "home", model.base_url, key=provider.key, **options) as omp:
            provider.script(Reply(calls=[("bash", {"command": "echo still off; exit 3"})]), Reply("Resumed."))
            omp.turn("Where were we?")
            provider.respond = lambda _: Reply(SUMMARY)
            omp.command("/compact soft")
            assert omp.usage().cpu_seconds > 0 and omp.usage().peak_mib > 20

    assert not provider.refused
    sent = provider.requests[0].text
    for kept in ("The summary by Baton", "Fix the cart total", "earlier handoff", "case7 is off", "billing/"):
        assert kept in sent
    assert "An early request" not in sent

    transcript = read_transcript(log)
    assert not transcript.notices
    context = transcript.context
    assert "Round once, at the end." in context.compaction.document
    assert 4 < context.compaction.first_kept_id < context.compaction.id
    *_, asked, _, result, replied = context.entries
    assert (asked.text, replied.text) == ("Where were we?", "Resumed.")
    assert result.exit_code == 3 and "still off" in result.text
