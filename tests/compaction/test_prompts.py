"""What the requests ask for, and what the agent is told of the result. Code cannot make up for these."""

import re

import pytest

from baton_ls.brief.layouts import CONVERSATION, LAYOUTS
from tests.compaction.rig import turns

EXACT = ["error messages exactly", "command results", "branch and uncommitted", "words in all", "Output only"]


async def written(rig, kind):
    r = rig(turns(30))
    if kind == "update":
        await r.compact()
        await r.session.append(*turns(10, start=30))
    await (r.hand_off() if kind == "handoff" else r.compact())
    return r


@pytest.mark.parametrize(
    ("kind", "demands"),
    [
        ("summary", ["entry id of their message"]),
        ("update", ["is kept for you", "## Closed", "Next Steps up to date"]),
        ("handoff", ["cannot see the conversation", "exact state", "half-done work", "imperative"]),
    ],
)
async def test_a_request_gives_the_headings_of_its_layout_and_what_must_be_kept(rig, kind, demands):
    prompt = re.split(r"</[a-z-]+>", (await written(rig, kind)).provider.requests[-1].last)[-1]
    layout = LAYOUTS["handoff" if kind == "handoff" else "summary"]
    headings = [each for each in re.findall(r"^#+ .*", prompt, re.MULTILINE) if each != "## Progress"]
    assert headings == [*(heading for heading, _ in layout if heading != CONVERSATION), "## Short Summary"]
    assert [each for each in [*EXACT, *demands] if each not in prompt] == []


@pytest.mark.parametrize(
    ("kind", "told"),
    [
        ("summary", ["do not repeat it"]),
        ("handoff", ["not input from the user", "Continue", "Repeat nothing"]),
    ],
)
async def test_the_agent_is_told_to_go_on_from_the_document(rig, kind, told):
    seen = (await written(rig, kind)).seen
    assert [each for each in told if each not in seen] == []
