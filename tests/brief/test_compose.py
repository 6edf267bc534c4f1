import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.history import History
from baton_ls.brief.lint import lint
from baton_ls.brief.model import Brief, Item
from baton_ls.brief.parse import parse
from baton_ls.brief.render import render
from baton_ls.brief.repo import RepoState
from baton_ls.session.entries import Note, Pin
from baton_ls.tokens import count_tokens
from baton_ls.transcripts import read_transcript
from tests.support.needs import ROOT
from tests.support.story import Story

TOKEN = "ghp" + "_q7Zk2Lw9Xv4Bn8Rt5Yh3Jm6Pd1Fs0GcAe2Ui"


@pytest.fixture
def example():
    story = Story()
    story.log = read_transcript(ROOT / "examples/session.jsonl")
    return story


def written(*items, covers=0):
    made = (Item(id=f"m{n}", section=s, text=text, author="model") for n, (s, text) in enumerate(items, 1))
    return Brief(items=tuple(made), covers=covers)


@pytest.mark.parametrize("layout", ["handoff", "summary"])
@pytest.mark.parametrize("budget", [600, 900, 4000])
def test_the_text_is_its_items_within_the_budget(example, layout, budget):
    composition = example.compose(budget=budget, layout=layout, pins=[Pin(id=99, text="Ship  on Friday")])
    assert composition.text == render(composition.items, layout)
    assert count_tokens(composition.text) <= budget and not composition.over_budget
    assert [item.text for item in composition.items if item.kind == "pin"] == ["Ship  on Friday"]
    assert len({item.id for item in composition.items}) == len(composition.items)


def test_the_oldest_finished_items_fold_and_the_files_that_they_named_stay():
    steps = [
        ("done", f"Finished step {number} of the long migration in `a.py`"[: 50 if number == 0 else 37])
        for number in range(200)
    ]
    composition = Story().user("Migrate").edit("a.py").compose(written(("pending", "Drop v1"), *steps), 600)
    kept = [item.id for item in composition.brief.items]
    assert kept[0] == "m1" and kept[-1] == "m201" and "m2" not in kept
    assert composition.brief.folded == 201 - len(kept)
    assert "Changed `a.py`" in composition.text and "recall" in composition.text


def test_git_itself_outranks_what_the_log_showed(example):
    context = example.under("context", repo=RepoState("other", "abcdef0123456789", ("x.py",), unpushed=2))
    assert "2 commits on no remote" in context and "Another clone lacks these" in context
    assert "branch `other` at `abcdef01`" in context and "uncommitted changes: `x.py`" in context


@pytest.mark.parametrize("lead", range(270, 320, 7))
def test_no_part_of_a_secret_survives_shortening(lead):
    text = f"{'x' * lead} {TOKEN} {'and more ' * 50}"
    story = Story().user(text).run(f"curl {text}", f"error: {text}", 1).says(text).user("Go on " + text)
    assert all("q7Zk" not in story.compose(budget=budget).text for budget in (100, 4000))


PIECES = [
    "`",
    "``",
    "```",
    "\n",
    "\n```\n",
    "\n## Goal\n",
    "<script>",
    "\x1b[2J",
    "\ud800",
    " never ",
    "word " * 90,
]
hostile = st.lists(st.sampled_from([*PIECES, "- ", "?", "Error: ", "a/b.py", "'", "$("]), max_size=14).map(
    "".join
)


@given(st.lists(hostile, min_size=5, max_size=5))
def test_any_text_stays_inside_its_item(texts):
    first, command, output, reply, second = texts
    story = Story().user(first).edit(command, output, reply).run(command, output, 1).says(reply).user(second)
    composition = story.compose()
    parsed = parse(composition.text)
    assert len(parsed.items) == len(composition.items)
    assert [heading.title for heading in parsed.headings].count("Goal") == 1
    assert "\x1b" not in composition.text and composition.text.encode()
    assert {"goal", "next"} <= {item.section for item in composition.items}


def test_a_models_items_outrank_the_facts_that_may_fade(example):
    brief = written(*(("done", f"Finished step {number} of the long migration") for number in range(70)))
    composition = example.compose(brief, 1900)
    assert composition.brief.folded == 0
    assert all(path.rpartition("/")[2] in composition.text for path in example.facts.changed_files())


def test_the_example_gives_a_note_to_work_from(example):
    assert "Never sleep in tests" in example.under("goal")
    assert "Don't add any new dependencies" in example.under("conversation")
    assert "ValueError: invalid literal for int()" in example.under("blocked")
    assert "Honour Retry-After" in example.under("next")
    assert lint(example.text, None) == []


def test_a_forgetful_model_loses_no_file_words_or_to_do_status(example):
    brief = written(("goal", "Webhooks"), ("done", "Wrote the backoff"), covers=len(example.log.records))
    text = example.compose(brief).text
    assert all(
        f"{path.rpartition('/')[2]}`" in example.under("done", brief)
        for path in example.facts.changed_files()
    )
    assert "done: “Store attempts in the database" in text and "pending: “Document the retry schedule" in text
    assert "Don't add any new dependencies" in text and example.under("goal", brief) == "Webhooks"


def test_a_request_newer_than_the_models_steps_comes_first():
    story = Story().user("Add the export").says("Added.").user("Fix the login page")
    stale, fresh = (written(("goal", "Export"), ("next", "Polish it"), covers=covers) for covers in (2, 3))
    assert "Fix the login page" in story.under("goal", stale)
    assert story.under("next", stale).startswith("Carry out the request (e3)")
    assert (story.under("goal", fresh), story.under("next", fresh)) == ("Export", "Polish it")


def test_a_focus_is_stated_and_wins_room():
    story = Story()
    for name in ["billing", *(f"part{number}" for number in range(25))]:
        story.user("Go on").says(f"The {name} module is tidy now. " * 6)
    assert "billing" not in story.compose(budget=900).text
    focused = story.compose(budget=900, focus="the billing rules").text
    assert "billing module" in focused and "“the billing rules”" in focused


def test_the_users_words_and_rules_pass_through_a_chain_of_other_agents(example):
    text = example.compose(written(("constraints", "Use UTC"), ("next", "Cap the delay"))).text
    for number in range(3):
        story = Story().add(Note(kind="handoff", text=text)).user(f"Request {number}").says("Done.")
        text = story.text
    assert story.under("constraints") == "Use UTC" and "Cap the delay" not in story.under("next")
    said = [item.text for item in story.compose().items if item.kind == "words"]
    assert len(said) == 5 and "Don't add any new dependencies" in said[0] and "Request 1" in said[3]


def test_facts_read_bit_by_bit_equal_facts_read_at_once(example):
    history = History(example.log)
    for end in range(0, len(example.log.records), 7):
        with history.facts(until=end) as facts:
            assert facts.last_id == end
    assert compose(history, Reader(layout="handoff", budget=4000)).text == example.text


def test_a_models_open_items_do_not_crowd_out_the_files_or_the_users_words():
    story = Story().user("Fix them all")
    for number in range(20):
        story.edit(f"shop/part{number}.py")
    steps = written(*(("next", f"Look into matter {number} again") for number in range(60)))
    text = story.says("Done.").compose(steps, budget=600, limit=1200).text
    assert all(f"part{number}.py" in text for number in range(20)) and "User (e1): “Fix them all”" in text


def test_a_secret_that_only_a_tool_named_is_masked_where_it_is_quoted_bare():
    value = "Tr0ub4dor" + "_x9Qz"
    story = Story().user("Log in").run("cat .env", f"DB_PASSWORD={value}").says(f"Logged in with {value}.")
    assert "Logged in with [secret]." in story.text and value not in story.text


def test_messages_that_overflow_the_budget_leave_room_for_a_models_decisions_and_finished_work():
    story = Story()
    for number in range(300):
        story.user(f"Question {number}").says("An answer.")
    text = story.compose(
        written(("decisions", "**Fix it in place**: it is simpler"), ("done", "Fixed it")), 1000
    ).text
    assert "did not fit" in text and "Fix it in place" in text and "[x] Fixed it" in text


def test_many_messages_stretch_the_budget_before_they_push_out_a_models_decisions():
    story = Story()
    for number in range(40):
        story.user(f"Now please look at part {number} of the shop, and tell me what is wrong there").says(
            "Done."
        )
    decisions = written(*(("decisions", f"**Keep cache {number}**: it is faster") for number in range(40)))
    text = story.compose(decisions, budget=1000, limit=2000).text
    assert all(f"part {number} " in text and f"cache {number}*" in text for number in range(40))
    assert count_tokens(story.compose(decisions, budget=1000).text) <= 1000
