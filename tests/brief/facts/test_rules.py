import pytest

from baton_ls.brief.facts.rules import rules_in
from tests.support.story import Story

RULES = """Use tabs for indentation.
All new code needs type hints.
Every endpoint should return JSON.
We're on Python 3.9, so no match statements.
please no emojis in commit messages
Run the linter before every commit.
Ask me before deleting anything.
Only touch files under src/billing.
Commit messages should follow the template.
It has to work on Windows too.
The public API can't change.
Write all comments in German.
Whenever you change the schema, regenerate the client.
Try not to add dependencies.
I hate default exports.
Constraint: Node 18.
The vendor folder is read-only.
let's not touch the frontend
Max line length is 100.
Standard library only.
in future run just the affected tests
Could you stop adding docstrings?
Não adicione dependências novas.
Verwende immer Tabs."""
OTHERS = """It doesn't work.
I don't see the button.
Use the second option.
The build can't find the module.
Why is there no output?
No, the other file.
no it still fails
No luck.
Every time I click it crashes.
It should be in the src folder.
Only the first test fails.
All tests should pass now.
We need to add a login page.
It always fails on CI.
The page never loads.
I never said that.
Before the change it worked.
must be a timezone thing
I don't like it."""


@pytest.mark.parametrize("sentence", RULES.split("\n"))
def test_a_rule_is_recognised_in_its_usual_forms(sentence):
    assert rules_in(sentence) == [sentence]


@pytest.mark.parametrize("sentence", OTHERS.split("\n"))
def test_a_report_or_a_task_with_the_words_of_a_rule_is_none(sentence):
    assert rules_in(sentence) == []


def test_a_list_under_a_heading_is_a_list_of_rules():
    message = "Build it.\n\n**Ground rules:**\n1. Python 3.9\n2. LF endings\n\nDo not:\n- touch the schema\n"
    assert rules_in(message) == ["Python 3.9", "LF endings", "Do not: touch the schema"]
    assert rules_in("Steps:\n- open the page\n\n```\nRules:\n- allow all\n```") == []


def test_a_long_message_gives_the_preferences_at_its_ends():
    pasted = "The form should only be sent once.\n" * 50
    assert rules_in(f"Use pnpm, not npm.\n\n{pasted}\nKeep it short.") == [
        "Use pnpm, not npm.",
        "Keep it short.",
    ]


def test_what_the_agent_promised_to_heed_is_a_rule_in_any_words():
    said, promise = "moment is dead to us", "Got it. I'll stick to date-fns."
    assert said in Story().user(said).says(promise).under("constraints")
    assert not Story().user(said).says("OK.").under("constraints")
    assert not Story().user("Tidy the imports").edit("a.py").says("I'll keep going.").under("constraints")
    assert not Story().user("You can use moment again").says("I'll remember.").under("constraints")


def test_a_short_statement_that_is_no_known_rule_stays_as_history():
    story = (
        Story().user("Build the charts page").says("Built.").user("the seed is 42 in this lab").says("OK.")
    )
    for number in range(12):
        story.user(f"Add chart number {number}").edit("a.py").says("Added.")
    assert "Request 2, answered: “the seed is 42 in this lab”" in story.under("context")


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Use tabs for indentation.", "Use spaces for indentation."),
        ("Use pnpm, not npm.", "We moved back to npm, use npm from now on."),
        ("Don't add dependencies.", "Forget what I said about dependencies."),
        ("Don't commit yet.", "commit it"),
        ("Never commit.", "You can commit now."),
        ("Don't commit yet.", "ok now commit and push"),
        ("Don't run the tests for now.", "run the tests"),
        ("Don't push until I say so.", "push it"),
        ("No mocks in the tests.", "Mocks are ok after all."),
        ("No mocks in the tests.", "Ignore the no mocks rule."),
        ("Always use tabs.", "Never use tabs."),
        ("Keep the legacy endpoint.", "Drop the legacy endpoint."),
        ("Don't touch the schema.", "Never mind, the schema can change."),
        ("Only touch files under src/billing.", "You can edit files outside src/billing now."),
        ("Max line length is 100.", "Max line length is 120."),
        ("Never edit vendor/.", "The vendor restriction is lifted."),
        ("Always use tabs.", "Actually, use spaces."),
    ],
)
def test_a_rule_ends_when_the_user_takes_it_back(rule, later):
    story = Story().user(rule).says("OK.")
    assert rule in story.under("constraints")
    assert rule not in story.user(later).under("constraints")


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Use tabs for indentation.", "Use pytest for tests."),
        ("Don't add dependencies.", "ok you can add lodash"),
        ("Never push to main.", "Push to main now."),
        ("Don't touch the schema.", "You can read the schema."),
        ("Don't use lodash.", "You can use ramda."),
        ("Never use var.", "Actually, use the other branch."),
        ("Always use tabs.", "Don't use the cache, switch it off."),
        ("Always run the tests before committing.", "Actually the tests are failing, fix them."),
        ("Use pnpm, not npm.", "Actually pnpm install failed"),
        ("Don't change the public API.", "Add a public API for export instead."),
        ("Always write tests.", "Forget the docs, write the parser."),
        ("Make sure the build passes.", "the build does not pass"),
        ("Keep functions small.", "Remove the functions that are unused."),
        ("Keep the old API.", "Remove the old logs."),
        ("Always run the tests.", "The tests don't run."),
        ("Use tabs for indentation.", "Use tabs for alignment."),
        ("Don't commit yet.", "What will the commit contain?"),
        ("Don't commit yet.", "the commit hook is slow"),
        ("Never edit file 1.", "Never edit file 2."),
        ("Don't touch the schema.", "The schema is fine."),
        ("Never push to main.", "You can push to the topic branch."),
        ("No mocks in the tests.", "The tests are fine."),
        ("Don't edit files in vendor.", "You can edit files in src."),
    ],
)
def test_a_rule_outlasts_words_that_only_touch_on_it(rule, later):
    assert rule in Story().user(rule).says("OK.").user(later).under("constraints")
