"""What the rows of an imported session give, when format 1 stored them."""

import json

import pytest

from baton_ls.session.formats import is_earlier_format, upgraded


def result(text, **fields):
    row = {"type": "result", "text": text, "is_error": False, "refused": False, "exit_code": None}
    return upgraded(row | fields)


@pytest.mark.parametrize(
    ("entry", "outcome"),
    [
        (result("[Request interrupted by user for tool use]", is_error=True), "stopped"),
        (result("building\n\nCommand aborted", is_error=True), "stopped"),
        (result("PreToolUse:Bash hook error", is_error=True), "not_run"),
        (result("Command running in background with ID: b1"), "unknown"),
        (result("[output not logged]"), "unknown"),
        (result("boom", exit_code=2), "failed"),
    ],
)
def test_outcomes_are_recovered_from_the_text(entry, outcome):
    assert entry["outcome"] == outcome


def test_answers_are_recovered():
    claude = result('Your questions have been answered: "Label?"="Say "Go"", "Red?"="No". You can now go on.')
    assert [(each["question"], each["words"]) for each in claude["said"]] == [
        ("Label?", 'Say "Go"'),
        ("Red?", "No"),
    ]
    assert result('{"answers":{"q":{"answers":["Cents"]}}}')["said"] == [{"words": "Cents"}]


def test_a_sub_agents_report_is_recovered():
    note = {"type": "note", "text": "<task-notification><summary>Review</summary><result>Fine</result>"}
    assert is_earlier_format(json.dumps(note, separators=(",", ":")).encode())
    assert upgraded(note) == {"type": "note", "kind": "summary", "label": "Review", "text": "Fine"}
