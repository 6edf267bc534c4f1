import pytest

from baton_ls.session.entries import Note
from tests.support.story import Story


def in_bytes(text):
    return len(text.encode())


def remind(story, kept=(), summary="", limit=10_000, size=len):
    return story.compose(layout="block", kept=kept, summary=summary, budget=limit, measure=size).text


@pytest.fixture
def story():
    story = Story().user("Never touch the schema, whatever happens.").edit("a.py").says("The edit is in.")
    return story.user("Now run the whole test suite.").run("pytest", "E   assert 1 == 2", 1)


def test_the_conversation_comes_in_order_and_then_the_state(story):
    text = remind(story)
    places = [
        text.index(each) for each in ("Never touch", "The edit is in", "Now run", "assert 1 == 2", "`a.py`")
    ]
    assert places == sorted(places) and "Go on" not in text


def test_it_repeats_neither_what_the_agent_kept_nor_an_earlier_block(story):
    story.add(Note(text=remind(story)))
    assert remind(story).count("Never touch") == 1
    assert "Now run" not in remind(story, kept=range(5, 9))
    assert "Never touch" not in remind(story, summary="Rules: Never touch the schema,\nwhatever happens.")
    assert remind(Story().user("Hello").says("Hi"), kept=range(9)) == ""


@pytest.mark.parametrize("size", [len, in_bytes])
@pytest.mark.parametrize("limit", [100, 700, 10_000])
def test_it_fits_the_cap_in_the_agents_unit(size, limit):
    story = Story()
    for number in range(200):
        story.user(f"第{number}条规则：不要修改数据库结构。" * 3).says("好的，已经记下了。" * 60)
    text = remind(story, limit=limit, size=size)
    assert size(text) <= limit and (limit < 10_000 or ("第199条" in text and "第0条" in text))
