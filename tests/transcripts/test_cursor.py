from tests.support.logs import assistant, read_lines, use, user
from tests.transcripts.logs import cursor
from tests.transcripts.outline import actions_of, outline


def test_only_the_query_is_the_users_and_no_call_is_said_to_have_succeeded(tmp_path):
    skills = "<manually_attached_skills>\nSkill Name: fix\nPath: /s/SKILL.md\n</manually_attached_skills>"
    patch = {"type": "tool_use", "name": "ApplyPatch", "input": "*** Begin Patch\n*** Add File: a.py\n+x"}
    log = cursor(
        user(f"{skills}\n<user_query>\n/fix the cart\n</user_query>"),
        assistant("On it[REDACTED]", patch, use("", "Shell", command="make", working_directory="/shop")),
        {"type": "turn_ended", "status": "error", "error": "User aborted request"},
    )
    transcript = read_lines(tmp_path, log)
    assert outline(transcript.records) == [
        "user: /fix the cart",
        "skill: fix /s/SKILL.md",
        f"note: {skills}",
        "assistant: On it | ApplyPatch() | Shell()",
        *["unknown: [output not logged]"] * 2,
    ]
    assert (actions_of(transcript)[0].paths, transcript.header.workspace) == (("a.py",), "/shop")
    assert transcript.records[3].stop == "aborted"


def test_building_a_plan_approves_it_and_makes_its_tasks(tmp_path):
    plan = assistant(use("", "CreatePlan", plan="# Cards", todos=[{"id": "a", "content": "Ledger"}]))
    build = "Cards\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit it."
    assert outline(read_lines(tmp_path, cursor(plan)).records) == ["assistant: CreatePlan()"]
    transcript = read_lines(tmp_path, cursor(plan, user(f"<user_query>{build}</user_query>")))
    assert (transcript.records[1].outcome, transcript.records[2].text) == ("ok", "Implement the plan: Cards")
    assert actions_of(transcript)[1].tasks[0].text == "Ledger"


def test_words_that_follow_the_time_with_no_tag_are_the_users(tmp_path):
    time = "<timestamp>Sunday, Mar 1, 2026, 4:30 PM (UTC)</timestamp>\n"
    log = cursor(user(f"<image_files>a.png</image_files>{time}Fix it"), user(f"{time}<system_notification>"))
    assert [line[:12] for line in outline(read_lines(tmp_path, log).records)] == [
        "user: Fix it",
        "note: <image",
        "note: <times",
    ]
