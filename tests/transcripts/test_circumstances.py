"""What a log tells beside the conversation: a spent quota, who drove the session, rule files and times."""

import pytest

from baton_ls.session.entries import Quota
from tests.support.logs import assistant, claude, codex, gemini, opencode, pi, read_lines, said, user
from tests.transcripts.logs import cline, copilot, cursor
from tests.transcripts.outline import outline

START, RESET = 1772359200, 1772400000


def claude_error(text, **fields):
    return claude(user("Go"), (assistant(text, model="<synthetic>"), {"isApiErrorMessage": True, **fields}))


def codex_error(code, **windows):
    limits = {name: {"used_percent": used, "resets_at": at} for name, (used, at) in windows.items()}
    error = {"message": "Try later", "codex_error_info": code}
    return codex(
        user("Go"),
        ("event_msg", {"type": "token_count", "rate_limits": limits}),
        ("event_msg", {"type": "task_complete", "error": error}),
    )


def pi_error(text):
    return pi(user("Go"), assistant(stopReason="error", errorMessage=text))


def opencode_error(body):
    error = {"name": "APIError", "data": {"message": "Too Many Requests", "responseBody": body}}
    return [opencode(said("user", "Go"), ({"role": "assistant", "error": error}, []))]


@pytest.mark.parametrize(
    ("log", "quota"),
    [
        (
            claude_error("Limit", apiError="usage_limit_reached", quotaLimits={"resetsAt": RESET}),
            Quota(RESET),
        ),
        (claude_error("You've hit your limit · resets 4pm", error="rate_limit"), Quota()),
        (claude_error(f"Claude AI usage limit reached|{RESET}"), Quota(RESET)),
        (claude_error("API Error: Requests are limited (not your usage limit)", error="rate_limit"), None),
        (claude_error("Prompt is too long", error="invalid_request"), None),
        (codex_error("usage_limit_exceeded", primary=(100, RESET), secondary=(40, RESET + 9)), Quota(RESET)),
        (codex_error("usage_limit_exceeded", primary=(100, RESET - 9), secondary=(100, RESET)), Quota(RESET)),
        (codex_error("usage_limit_exceeded", primary=(100, None)), Quota()),
        (codex_error("rate_limit_exceeded", primary=(100, RESET)), None),
        (pi_error("You have hit your usage limit. Try again in ~10 min."), Quota(START + 2 + 600)),
        (pi_error("429 Rate limit reached. Try again in 20s"), None),
        (gemini({"type": "error", "content": "Your quota will reset after 2h1m."}), Quota(START + 7260)),
        (gemini({"type": "error", "content": "Your quota will reset after 2s."}), None),
        (opencode_error('{"code": "insufficient_quota"}'), Quota()),
        (opencode_error('{"code": "rate_limit"}'), None),
        (copilot(("session.start", {}), ("session.error", {"message": "No", "errorType": "quota"})), Quota()),
    ],
)
def test_a_spent_quota_is_told_from_a_passing_limit(tmp_path, log, quota):
    reply = read_lines(tmp_path, log).records[-1]
    assert (reply.stop, reply.quota) == ("error", quota)


def turn_by(trigger):
    return "event_msg", {"type": "task_started", "turn_attribution": {"turn_trigger": trigger}}


NO_QUESTIONS = [{"permission": "question", "pattern": "*", "action": "deny"}]


@pytest.mark.parametrize(
    ("log", "scripted"),
    [
        (claude(user("Go"), entrypoint="sdk-cli"), True),
        (claude(user("Go"), entrypoint="sdk-ts"), False),
        (claude(user("Go"), (user("On"), {"entrypoint": "cli"}), entrypoint="sdk-cli"), False),
        (codex(turn_by("exec"), user("Go"), source="exec"), True),
        (codex(turn_by("exec"), user("Go"), turn_by("user"), user("On"), source="exec"), False),
        (codex(user("Go"), source="cli"), False),
        ([opencode(said("user", "Go"), permission=NO_QUESTIONS)], True),
        ([opencode(said("user", "Go"))], False),
    ],
)
def test_a_session_is_scripted_until_a_person_takes_it_up(tmp_path, log, scripted):
    assert read_lines(tmp_path, log).header.scripted is scripted


def attached(**attachment):
    return {"type": "attachment", "attachment": attachment, "timestamp": "2026-03-01T11:00:00Z"}


CONTEXT = "<session_context>\n--- Context from: /shop/AGENTS.md ---\nRule\n</session_context>"
SECTIONS = {"project_context": '<project_instructions path="/shop/AGENTS.md">\nRule'}


@pytest.mark.parametrize(
    "log",
    [
        claude(user("Go"), *[attached(type="instructions", files=[{"path": "/shop/AGENTS.md"}])] * 2),
        codex(user("# AGENTS.md instructions for /shop\n\nRule"), user("Go")),
        gemini({"type": "user", "content": CONTEXT}, {"type": "user", "content": "Go"}),
        pi({"role": "system", "sections": SECTIONS}, user("Go")),
    ],
)
def test_the_rule_files_that_an_agent_was_given_are_listed_once(tmp_path, log):
    transcript = read_lines(tmp_path, log)
    assert (transcript.header.rule_files, outline(transcript.records)) == (["/shop/AGENTS.md"], ["user: Go"])


@pytest.mark.parametrize(
    "log",
    [
        claude(user("Go"), attached(type="hook_additional_context", content=["News"])),
        cursor(
            user("<timestamp>Sunday, Mar 1, 2026, 4:30 PM (UTC+5:30)</timestamp><user_query>Go</user_query>")
        ),
        cline(["<task>Go</task>"], cwd="/shop) Files\n# Current Time\n3/1/2026, 4:00:00 AM (MST, UTC-7:00"),
    ],
)
def test_an_entry_has_its_own_time_wherever_the_log_gives_one(tmp_path, log):
    assert read_lines(tmp_path, log).records[-1].time == START + 3600


def test_a_hook_and_an_automatic_continue_are_not_the_user(tmp_path):
    automatic = {"isMeta": True, "origin": {"kind": "auto-continuation"}}
    dialog = user("<command-name>/rate-limit-options</command-name>")
    log = claude(user("Go"), dialog, (user("Your limit has reset"), automatic), assistant("On it"))
    assert outline(read_lines(tmp_path, log).records)[1:] == [
        "note: Your limit has reset",
        "assistant: On it",
    ]
    kinds = {
        "internal_chat_message_metadata_passthrough": {"content_item_kinds": ["hooks.additional_context"]}
    }
    log = codex(user("Go"), {"role": "developer", "content": "News", **kinds})
    assert outline(read_lines(tmp_path, log).records) == ["user: Go", "note: News"]
