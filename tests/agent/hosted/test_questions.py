"""A hosted agent's own questions, and the user's answers to them."""

from baton_ls.agent.ports import Response
from baton_ls.host.turn import agents
from baton_ls.session.entries import Said, ToolResult
from tests.agent.hosted.chat import until
from tests.support.acp_agent import choice, form, request, say
from tests.support.hosted import baton
from tests.support.lsp import editor

DATABASE = choice("Which database?", "SQLite", "Postgres")


async def test_each_kind_of_field_is_asked_and_the_answers_reach_the_next_agent(chat, alpha):
    alpha.will(
        form(
            db=DATABASE,
            db_other={"type": "string"},
            tests=choice("Which tests?", "Unit", "Slow", "All", several=True),
            port={"type": "integer", "title": "Port"},
            cache={"type": "boolean", "title": "Cache?"},
            name={"type": "string", "title": "Name"},
        )
    )
    typed = [Response(text=each) for each in ("DuckDB, please", "eighty", "80")]
    chat.responses = [typed[0], Response([0, 1]), *typed[1:], Response([1]), None]
    await chat.turn("Set it up")

    content = {"db_other": "DuckDB, please", "tests": ["unit", "slow"], "port": 80, "cache": False}
    assert alpha.received("answer") == [{"action": "accept", "content": content}]
    assert [each.takes_text for each in chat.questions] == [True, False, True, True, False, True]
    assert chat.stored(ToolResult)[0].said[:2] == [
        Said("DuckDB, please", "Which database?"),
        Said("Unit; Slow", "Which tests?"),
    ]
    assert "DuckDB, please" in (await agents.briefing_file(chat.live, "beta")).read_text()


async def test_a_form_with_no_field_asks_for_consent(chat, alpha):
    alpha.will(*[request("elicitation/create", mode="form", message="Go ahead?", requestedSchema={})] * 2)
    chat.responses = [Response([0]), Response([1])]
    await chat.turn("Go")
    assert [each["action"] for each in alpha.received("answer")] == ["accept", "decline"]


async def test_a_stop_withdraws_the_question_and_keeps_the_answers_so_far(chat, alpha):
    alpha.will(form(db=DATABASE, name={"type": "string"}))
    chat.responses = [Response([1])]
    await chat.send("Go")
    await until(lambda: len(chat.questions) == 2)
    chat.live.stop()
    await chat.ended()
    assert alpha.received("answer") == [{"action": "cancel"}]
    assert chat.stored(ToolResult)[0].said == [Said("Postgres", "Which database?")]


async def test_a_secret_answer_goes_to_the_agent_and_not_into_the_log(chat, alpha):
    alpha.change(name="@agentclientprotocol/codex-acp")
    alpha.will(form(pin={"type": "string", "_meta": {"codex": {"isSecret": True}}}))
    chat.responses = [Response(text="plum jam")]
    await chat.turn("Go")
    assert "plum jam" in str(alpha.received("answer")) and "plum jam" not in str(chat.stored(object))


async def test_an_editor_is_asked_and_can_answer_only_with_what_is_on_offer(workspace, alpha):
    alpha.will(form(db=DATABASE))
    async with editor(workspace, settings={"agent": {"default": "alpha"}}) as client:
        client.handlers["baton/session/ask"] = lambda _: {"picked": [7, 1], "text": "not on offer"}
        await client.turn(await client.new(), "Go")
        assert "Which database? → Postgres" in client.notices()
    assert alpha.received("answer")[0]["content"] == {"db": "postgres"}


def test_with_nobody_to_ask_the_question_is_shown_and_declined(workspace, alpha):
    alpha.will(form(db=DATABASE), say("I chose."))
    assert "Which database?" in baton(workspace, "run", "--agent", "alpha", "Go").stderr
    assert alpha.received("answer") == [{"action": "decline"}]
