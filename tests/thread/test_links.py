"""What links two sessions, and what passes along the link."""

import shutil
from pathlib import Path

import pytest

from baton_ls.host.documents.targets import Target
from baton_ls.host.handoff.launching import as_saved
from baton_ls.host.sessions.importing import Import
from baton_ls.host.sessions.opening import fork_session
from baton_ls.session.entries import AgentSession, Pin, Unpin
from baton_ls.thread.thread import open_thread
from tests.compaction.rig import under
from tests.support.threads import Claude, Codex, Own, conversation, handoff

RULE = "Never touch the schema of the orders table."
WAYS = ["named", "in pages", "pasted", "fetched"]


@pytest.fixture
def first():
    return Claude().turn(RULE, "A: a queue. B: a cron job. Which?").turn("go with B")


def text_of(session, **options):
    return handoff(session, **options).read_text()


@pytest.mark.parametrize("way", WAYS)
def test_ten_hops_nest_nothing_and_lose_nothing(first, way):
    session = first
    for hop in range(10):
        session = Codex().given(handoff(session), way).turn(f"Rule number {hop} holds.")
    text = text_of(session)
    assert [conversation(text).count(each) for each in (RULE, "B: a cron job", "number 0", "number 9")] == [
        1
    ] * 4
    assert text.count("## Goal") == text.count("<!-- baton") == 1 and "Read the handoff" not in text


def test_the_words_around_a_pasted_document_are_the_users(first):
    second = Codex().turn(f"Here is where we were:\n\n{text_of(first)}\nAnd use tabs.")
    said = conversation(text_of(second))
    assert said.index(RULE) < said.index("Here is where we were") < said.index("And use tabs")


def test_a_document_that_lost_its_mark_is_known_by_its_lines(first):
    second = Codex().turn(text_of(first).partition("<!--")[0]).turn("Use tabs.")
    assert "Use tabs" in text_of(first) and conversation(text_of(second)).count(RULE) == 1


def test_a_file_that_the_user_names_links_and_one_that_the_agent_comes_across_does_not(first):
    text = text_of(first)
    stranger = Codex().user("Tidy up.").tool("Read", {"file_path": "HANDOFF.md"}, text).says("Tidied.")
    assert RULE not in text_of(stranger) and "Tidy up" not in text_of(first)
    named = Codex().user("Go on from HANDOFF.md").tool("Read", {"file_path": "HANDOFF.md"}, text).says("Yes.")
    assert RULE in text_of(named)


def test_a_read_that_was_cut_short_deletes_nothing(first):
    lines = [line for line in text_of(first).split("\n") if "User (e1)" not in line]
    lines.insert(8, "…40 tokens truncated…")
    second = Codex().user("See NOTES.md").tool("Read", {"file_path": "NOTES.md"}, "\n".join(lines))
    assert RULE in conversation(text_of(second))


def test_rewinding_the_prompt_that_gave_the_handoff_ends_the_link(first):
    second = Codex().turn("Something else.").turn(text_of(first))
    assert "Something else" in text_of(first)
    second.rewind()
    assert "Something else" not in text_of(first) and RULE not in text_of(second)


def test_an_edit_in_a_copy_outlasts_that_file(first, workspace):
    copy = workspace / "HANDOFF.md"
    handoff(first, target=Target(copy))
    copy.write_text(
        copy.read_text()
        .replace("“go with B”", "“go with A”")
        .replace("## Progress", "- Ship on Friday\n\n## Progress")
    )
    second = Codex().user("Read HANDOFF.md").tool("Read", {"file_path": str(copy)}, copy.read_text()[-200:])
    text_of(second.says("Read."))
    copy.unlink()
    for text in (text_of(second), text_of(first)):
        assert (
            "go with A" in conversation(text)
            and "go with B" not in text
            and "Ship on Friday" in under(text, "Goal")
        )


def test_a_document_that_was_given_to_nobody_changes_nothing(first):
    document = handoff(first)
    document.write_text(document.read_text().replace(RULE, "Anything goes."))
    assert RULE in text_of(first)


def test_a_side_task_has_its_own_goal_and_no_news_passes(first):
    first.user("Now migrate the orders.").out_of_quota()
    document = handoff(first, task="Write the cron job's documentation")
    assert "cron job's documentation" in under(document.read_text(), "Goal")
    assert "migrate" not in under(document.read_text(), "Goal") + under(document.read_text(), "Next Steps")
    side = Codex().given(document).turn("In French.")
    first.turn("Drop the cron job.")
    text = text_of(side)
    assert RULE in text and "Drop the cron" not in text and "migrate" not in under(text, "Goal")
    assert "cron job's documentation" in under(text, "Goal") and "In French" not in text_of(first)
    assert not first.told(prompt="Go on") and not side.told(prompt="Go on")


@pytest.mark.parametrize("way", ["pasted", "passed on"])
def test_on_another_machine_the_document_stands_in(first, way, baton_home, workspace):
    sent = workspace / "sent.md"
    sent.write_text(text_of(Codex().given(handoff(first)).turn("Use tabs.")))
    for folder in (baton_home, Path.home() / ".claude", Path.home() / ".codex"):
        shutil.rmtree(folder)
    if way == "pasted":
        session = Claude().given(sent, way)
    else:
        record = as_saved(sent, sent.read_text(), workspace)
        assert record.workspace == str(workspace)
        session = Claude().given(record.document)
    session = Codex().given(handoff(session.turn("Use spaces after all.")))
    said = conversation(text_of(session))
    assert said.count(RULE) == 1 and said.index(RULE) < said.index("Use tabs") < said.index("Use spaces")
    with open_thread(session.ref) as thread:
        assert [entry.text for _, entry in thread.find(1)] == [RULE]


def test_a_log_that_its_agent_has_archived_is_found_again(first):
    second = Codex().given(handoff(first)).turn("Use tabs.")
    text_of(first)
    (archive := Path.home() / ".codex/archived_sessions").mkdir()
    second.path.rename(archive / second.path.name)
    assert "Use tabs" in text_of(first)


def test_an_import_and_a_fork_know_the_thread_as_it_was_and_send_it_no_news(first, workspace):
    second = Codex().given(handoff(first)).turn("Use tabs.")
    with Import(first.path, workspace).store() as imported, fork_session(imported.id) as forked:
        copies = [Own(), Own()]
        copies[0].ref = copies[0].id = imported.id
        copies[1].ref = copies[1].id = forked.id
    second.turn("Later words.")
    for copy in copies:
        said = conversation(text_of(copy.turn(f"Only in {copy.id}.")))
        assert [said.count(each) for each in (RULE, "Use tabs", "Later words", "Only in")] == [1, 1, 0, 1]
    assert "Only in" not in text_of(first)


def test_a_pin_goes_along_the_thread_until_it_is_taken_back():
    own = Own().turn("Start.").add(pin := Pin(text="Ship on Friday"))
    outside = Codex().given(handoff(own)).turn("Go on.").turn("And on.")
    assert "Ship on Friday" in outside.block()
    own.add(Unpin(pin_id=pin.id))
    assert "Ship on Friday" not in outside.block()


def test_a_hosted_agents_own_log_adds_only_the_turns_that_ran_on_its_own_screen():
    own, copy = Own().turn(RULE), Claude()
    copy.turn(RULE)
    own.add(AgentSession(agent="claude", remote_id=copy.id, seen=2))
    text_of(own)
    copy.turn("Use tabs.")
    for session in (copy, own):
        said = conversation(text_of(session))
        assert said.count(RULE) == said.count("Use tabs") == 1


def test_a_successor_is_told_of_the_rule_files_that_it_does_not_load(first, workspace):
    (workspace / "CLAUDE.md").write_text("Use tabs.")
    assert "`CLAUDE.md`" in under(text_of(first, agent="codex"), "Constraints & Preferences")
    assert "CLAUDE.md" not in text_of(first, agent="claude") + first.block()
    (workspace / "AGENTS.md").symlink_to("CLAUDE.md")
    assert "CLAUDE.md" not in text_of(first, agent="codex")


@pytest.mark.parametrize("half", [0, 1])
def test_half_of_a_pasted_document_links_and_deletes_nothing(first, half):
    text = text_of(first)
    at = text.index("- User (e3)")
    second = Codex().turn([text[:at], text[at:]][half])
    for session in (first, second):
        said = conversation(text_of(session))
        assert said.count(RULE) == said.count("go with B") == 1 and "Next Steps" not in said


@pytest.mark.parametrize("count", [1, -1])
def test_a_request_that_is_reworded_under_goal_is_reworded_in_its_place(first, count):
    document = handoff(first.turn("Now add the totals, and round them half to even."))
    document.write_text(document.read_text().replace("half to even", "half up", count))
    text = text_of(Codex().given(document).turn("Then write the README for all of this."))
    assert "to even" not in text and conversation(text).count("round them half up.") == 1
    assert text.count("Newest request") == 1


def test_a_goal_that_the_user_writes_anew_leaves_the_quotation_alone(first):
    document = handoff(first.turn(request := "Now add the totals, and round them half to even."))
    lines = document.read_text().split("\n")
    document.write_text("\n".join("- Add the totals" if "Newest request" in each else each for each in lines))
    text = text_of(Codex().given(document))
    assert "- Add the totals\n" in text and request in conversation(text)


def test_a_block_has_its_side_task_and_points_to_the_later_words_that_codex_kept(first):
    second = Codex().given(handoff(first, task="Write the changelog"))
    second.turn(lifted := "The schema may change after all.")
    kept = [each["payload"] for each in second.records if each["payload"].get("role") == "user"]
    second._add({"type": "compacted", "payload": {"message": "So far.", "replacement_history": kept}})
    block = second.block()
    assert block.index(RULE) < block.index("Write the changelog") < block.index("that you still have")
    assert lifted not in block


def test_a_source_that_has_become_shorter_is_reported(first):
    second = Codex().given(handoff(first))
    first.rewind()
    with open_thread(second.ref) as thread:
        thread.history()
        assert thread.notices == [f"{first.ref} was rewound or cut short after its handoff"]


def test_a_secret_in_a_side_task_is_not_stored(first):
    token = "ghp_" + "a1" * 18
    assert token not in handoff(first, task=f"Rotate {token}").with_suffix(".json").read_text()


def test_documents_from_other_machines_do_not_nest(first, baton_home, workspace):
    sent, session = workspace / "sent.md", first.user("Migrate.").tool("Bash", {"command": "migrate"}, "ok")
    for hop in range(4):
        sent.write_text(text_of(session))
        for folder in (baton_home, Path.home() / ".claude"):
            shutil.rmtree(folder)
        session = Claude().given(sent, "pasted").turn(f"Rule number {hop} holds.")
    lines = text_of(session).split("\n")
    assert all(each.startswith("- From") for each in lines if "From an earlier" in each)
    assert sum("Already run" in each for each in lines) == sum(RULE in each for each in lines) - 1 == 1
