import pytest

from baton_ls.brief.facts.names import definitions
from baton_ls.brief.repo import RepoState
from baton_ls.session.actions import DELEGATED
from tests.support.story import Story

SOURCE = """from shop.db import connect
from shop.tax import rate_for

def total(order):
    net = sum(order.prices)
    return net
"""


def working():
    return Story().user("Add the tax").call("read", {"path": "a.py"}, SOURCE)


def test_an_edit_is_placed_in_the_definition_that_it_fell_in():
    story = working().edit("a.py", "    return net", "    return net * rate_for(order)")
    assert story.under("done").startswith("Changed `a.py`: edited `total`;")


def test_code_added_after_a_definition_is_no_edit_of_it():
    story = working().edit("a.py", "    return net", "    return net\n\n\ndef tax_of(order):\n    return 0")
    assert story.under("done") == "Changed `a.py`: added `tax_of`; it also has `total`"


def test_an_excerpt_ends_with_a_whole_statement_and_gives_way_to_a_later_edit():
    line = "net = sum(order.prices) - order.discount - order.credit"
    story = working().edit("a.py", "net = sum(order.prices)", f"{line}\nlog(\n    net,")
    assert f"Just written in `a.py`:\n```\n{line}\n```" in story.under("context")
    assert line not in story.edit("a.py", line, "net = 0").under("context")


def test_imports_follow_the_edits():
    story = working().edit("a.py", "import rate_for", "import rate_for").edit("a.py", "rate", "x")
    story.edit("a.py", "from shop.db import connect", "from shop.store import load")
    assert "```\nfrom shop.tax import rate_for\nfrom shop.store import load\n```" in story.under("context")


def test_a_search_hit_has_its_place_until_that_file_changes():
    story = working().call("grep", {"pattern": "rate_for"}, "shop/tax.py:12:def rate_for(order):")
    assert "`rate_for` is in `shop/tax.py:12`" in story.text
    assert "tax.py:12" not in story.edit("shop/tax.py").text


def test_a_file_that_the_user_named_is_listed_until_it_is_opened():
    story = Story().user("Make it like @shop/tax.py").run("pwd")
    assert "not yet opened: `shop/tax.py`" in story.text
    assert "not yet opened" not in story.call("read", {"path": "shop/tax.py"}).text


def test_a_finished_turn_has_no_working_set():
    story = working().run("git log", "abc1234 a commit that is long enough to be worth showing\n" * 3)
    assert "`git log` printed:" in story.text and "Imports of" in story.text
    assert "```" not in story.says("There is no tax yet.").text


def test_a_secret_in_the_last_output_is_masked():
    output = "SHELL=/bin/sh\n" * 8 + "DB_PASSWORD=hunter2-and-more\n"
    text = working().run("printenv", output).text
    assert "`printenv` printed:" in text and "hunter2" not in text


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("public async Task<List<Order>> LoadAll(int id)\n    {", ["LoadAll"]),
        ("  static Map<String, Integer> count(String text) throws IOException {", ["count"]),
        ("std::vector<int> Parser::read_all(int n) const {", ["read_all"]),
        ("internal sealed class Orders : IOrders", ["Orders"]),
        ("data class Row(val id: Int)\nsuspend fun load(id: Int): Row {", ["Row", "load"]),
        ("def self.find_user(id)", ["find_user"]),
        ("CREATE TABLE IF NOT EXISTS order_lines (", ["order_lines"]),
        ("return new Runnable() {\nwhile(open) {\nusing(var file = Open)\n{", []),
    ],
)
def test_definitions_are_found_by_their_shape_in_any_language(source, names):
    assert definitions(source) == names


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"port": 80', '"port": 8080', ': the edit turned `"port": 80` into `"port": 8080`'),
        ('"one",', '"one",\n"two",\n"three",', ': the edit added `"two",` and 1 more line'),
        ('"one",\n"two",', '"one",', ': the edit removed `"two",`'),
        ('"one",\n"two",', '"three",\n"four",', ""),
    ],
)
def test_a_small_edit_with_no_symbol_is_told_by_its_line(old, new, told):
    story = Story().edit("app.json", old, new)
    assert story.under("done") == f"Changed `app.json`{told}"
    assert story.run("sed -i s/0/1/ app.json").under("done") == "Changed `app.json`"


def test_a_definition_that_was_moved_or_only_tried_is_not_called_removed():
    helper = "def helper():\n    pass"
    assert "removed `helper`" in Story().edit("a.py", helper, "").under("done")
    assert "removed `helper`" not in Story().edit("a.py", helper, "").edit("a.py", "x", helper).under("done")
    assert "removed `helper`" not in Story().edit("a.py", "x", helper).edit("a.py", helper, "").under("done")


def test_no_line_of_a_file_of_secrets_is_shown():
    lines = "MAIL_LOGIN=opaque-value-one\nBILLING_DSN=opaque-value-two\n"
    story = Story().user("Set up mail").call("read", {"path": ".env.local"}, lines)
    assert "opaque" not in story.text + story.edit(".env.local", "", lines).text


def test_what_an_open_turn_learned_is_kept_without_its_guesses_and_plans():
    learned = (
        "The log has these records:\n- `meta` holds the id and the folder of the run\n"
        "- `usage` holds token counts, and is null until the first reply has ended\n\n"
        "It might be the proxy. Let me do this:\n1. open `proxy.py`"
    )
    story = Story().user("Study the log").call("bash", {"command": "ls"}, saying=learned)
    for step in range(9):
        story.call("bash", {"command": "ls"}, saying=f"Next file, number {step}.")
    assert "> The log has these records:\n> - `meta`" in story.under("context")
    assert "proxy" not in story.text
    assert "`meta`" not in story.says("The format is as expected.").text


def test_a_plan_that_the_user_took_up_stays_for_the_whole_turn():
    plan = "The plan has three parts. " + "Each part is tested alone. " * 30 + "Last, drop `old_totals`."
    story = Story().user("How would you move the totals to SQL?").says(plan).user("ok do it")
    for step in range(50):
        story.run(f"ls part{step}")
    assert "drop `old_totals`" in story.text


def test_a_script_that_is_in_no_file_is_kept_until_work_moves_on():
    story = working().run('python -c "\nfrom a import total\nprint(total(empty_order))"', "0")
    assert "print(total(empty_order))" in story.under("context")
    for step in range(6):
        story.run(f"ls {step}")
    assert "empty_order" not in story.text


def test_a_sub_agents_commit_changes_neither_the_branch_nor_its_report():
    story = Story().user("Split the work").run("git branch", "  topic\n* main")
    story.call("Task", {"description": "docs"}, "The guide is in `docs/guide.md`.")
    story.run("git commit -m Guide", f"{DELEGATED}\n[guide abc1234] Guide")
    assert "branch `main`" in story.text and "The guide is in" in story.text


def test_a_question_about_progress_is_not_the_task_to_carry_on():
    story = Story().user("Rebase on main").run("git status").user("how's it going?")
    story.says("Two conflicts are left. " * 30).user("go on").run("git status")
    assert story.under("next") == "Carry on with “Rebase on main”."


def test_code_that_stays_in_the_context_is_not_repeated():
    assert "sum(order.prices)" in working().under("context", kept_from=4)
    assert "sum(order.prices)" not in working().under("context", kept_from=2)


def test_changes_that_git_knows_are_committed_need_no_next_step():
    story = working().edit("a.py").says("The tax is in.")
    assert "no commit" in story.under("next")
    assert "Nothing is left open" in story.under("next", repo=RepoState("main", "abc", ()))
