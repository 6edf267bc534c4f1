"""Real sessions, against the counts that came with them."""

import csv

import pytest

from baton_ls.providers.base import live_request
from baton_ls.providers.connect import connect
from baton_ls.session.actions import action_of
from baton_ls.session.entries import UserMessage, entry_text
from baton_ls.session.stored import Session
from baton_ls.transcripts import read_transcript
from baton_ls.transcripts.export import to_pi
from tests.support.logs import calls_of
from tests.support.needs import CORPUS, corpus
from tests.support.provider import APIS, ScriptedProvider

SOURCES = CORPUS / "SOURCES.tsv"
ROWS = list(csv.DictReader(SOURCES.read_text().splitlines(), delimiter="\t")) if SOURCES.exists() else []
each_file = pytest.mark.parametrize("row", ROWS or [{"file": "none"}], ids=lambda row: row["file"])

# What Baton counts, (prompts, calls, compactions), where the table counts otherwise.
DIFFERENT = {
    # The newest launch with a request, less commands such as /add. Edits, commits and lint runs are calls.
    "aider/aider-01.md": (9, 16, 0),
    "aider/aider-02.md": (24, 37, 0),
    # Two prompts were typed during a turn, and are logged only as operations on the queue.
    "claude-code/cc-03.jsonl": (4, 186, 1),
    # The task is a slash command.
    "claude-code/cc-04.jsonl": (9, 76, 0),
    # The table counts every call of the inline sub-agents; Baton keeps those that changed something.
    "claude-code/cc-07.jsonl": (2, 45, 0),
    # Four changes come from a sub-agent's own file.
    "claude-code/cc-08.jsonl": (2, 44, 0),
    # Its compaction is encrypted.
    "codex/codex-01.jsonl": (7, 126, 0),
    # The newest of three runs, in which `think` and `finish` are the agent's words.
    "openhands/openhands-01.jsonl": (1, 48, 0),
    # The user ran three commands.
    "pi/pi-01.jsonl": (55, 457, 2),
    # One prompt is on an abandoned branch.
    "pi/pi-03.jsonl": (2, 3, 0),
}


def counts(transcript):
    types = [entry.type for entry in transcript.records]
    return types.count("user"), len(calls_of(transcript)), types.count("compaction")


@each_file
def test_prompts_calls_and_compactions_are_all_read(row):
    transcript = read_transcript(corpus(row["file"]))
    listed = tuple(int(row[column]) for column in ("user turns", "tool calls", "native compactions"))
    assert counts(transcript) == DIFFERENT.get(row["file"], listed)
    assert [entry.id for entry in transcript.records] == list(range(1, len(transcript.records) + 1))
    assert not [notice for notice in transcript.notices if notice.startswith("Skipped")]
    for prompt in (entry.text for entry in transcript.records if entry.type == "user"):
        assert not prompt.startswith(("<", "Caveat:", "[Request interrupted", "# AGENTS.md"))


@pytest.mark.parametrize(
    ("name", "prompts", "changed"),
    [
        ("cline/api_conversation_history.json", 1, 11),
        ("copilot-cli/windows.jsonl", 8, 10),
        ("cursor/chinese.jsonl", 11, 12),
    ],
)
def test_other_agents_real_logs_give_their_prompts_and_changes(name, prompts, changed):
    transcript = read_transcript(corpus(f"../samples/{name}"))
    replies = (entry for entry in transcript.records if entry.type == "assistant")
    changes = [call for reply in replies for call in reply.calls if action_of(call).changes]
    assert (counts(transcript)[0], len(changes), transcript.notices) == (prompts, changed, [])


@each_file
async def test_an_import_resumes_on_every_api(row):
    transcript = read_transcript(corpus(row["file"]))
    with Session.create(transcript.header, transcript.records) as session:
        stored = list(session.entries())
        request = live_request(session.context, [], session.id, 1000)
    assert list(map(entry_text, stored)) == list(map(entry_text, transcript.records))
    request.messages.append(UserMessage(text="Go on."))
    with ScriptedProvider(window=2_000_000) as provider:
        for api in APIS:
            model = connect(provider.settings(api))
            reply = await model.complete(request)
            await model.aclose()
            assert reply.text == "Done."
    assert len(provider.requests) == len(APIS) and not provider.refused


@pytest.mark.parametrize("name", ["pi/pi-01.jsonl", "claude-code/cc-09.jsonl", "codex/codex-02.jsonl"])
def test_an_export_reads_back_with_the_same_live_context(name, tmp_path):
    original = read_transcript(corpus(name))
    (tmp_path / "out.jsonl").write_text("".join(to_pi(original)))
    again = read_transcript(tmp_path / "out.jsonl")
    assert counts(again) == counts(original)
    assert [entry.type for entry in again.context.entries] == [
        entry.type for entry in original.context.entries
    ]
