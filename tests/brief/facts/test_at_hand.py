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
    assert story.under("done") == "Changed `a.py`: edited `total`"


def test_code_added_after_a_definition_is_no_edit_of_it():
    story = working().edit("a.py", "    return net", "    return net\n\n\ndef tax_of(order):\n    return 0")
    assert story.under("done") == "Changed `a.py`: added `tax_of`; it also has `total`"


def test_an_excerpt_ends_with_a_whole_statement_and_gives_way_to_a_later_edit():
    line = "net = sum(order.prices) - order.discount - order.credit"
    story = working().edit("a.py", "net = sum(order.prices)", f"{line}\nlog(\n    net,")
    assert f"Just written in `a.py`:\n```\n{line}\n```" in story.under("context")
    assert line not in story.edit("a.py", line, "net = 0").text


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
