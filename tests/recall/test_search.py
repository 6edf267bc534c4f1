"""Searching a project's sessions, and the index behind it."""

import os
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.recall.index import index_folder
from baton_ls.recall.search import search
from baton_ls.recall.turns import changes_to
from baton_ls.session.entries import AssistantMessage, Header, Pin, Rewind, Text, Unpin, UserMessage
from baton_ls.session.stored import Session
from tests.recall.test_listing import claude_log, git
from tests.support import logs
from tests.support.logs import answer, assistant, use, user, write_lines

PASSWORD = "Zq7wombat41x"


def chat(folder, name, *records, hours=0):
    log = claude_log(folder, *records, name=name, session=name)
    os.utime(log, (log.stat().st_mtime - hours * 3600,) * 2)
    return log


def ran(key, command, output):
    return assistant(use(key, "Bash", command=command)), answer(key, output)


def texts(folder, query, **options):
    return [hit.text.strip() for hit in search(folder, query, **options).hits]


def index_bytes():
    return b"".join(file.read_bytes() for file in index_folder().iterdir()).lower()


def own(folder, *entries):
    return Session.create(Header(id="", workspace=str(folder)), entries)


def test_a_question_is_answered_from_any_agents_session_of_this_project_alone(workspace, tmp_path):
    chat(workspace, "c1", user("Tidy the cart"), *ran("1", "grep -r voucher", "a.py: voucher expires"))
    said = [user("What about vouchers?"), assistant("A voucher expires after 30 days.")]
    write_lines(Path.home() / ".codex/sessions/a.jsonl", logs.codex(*said, cwd=str(workspace)))
    chat(tmp_path / "other", "c2", user("Here a voucher expires never"))
    found = search(workspace, "what did we decide about when vouchers expire?")
    assert found.text.startswith(
        'x1:e2 · agent · codex · 2026-03-01 · in "What about vouchers?"\n  A voucher expires'
    )
    assert [hit.speaker for hit in found.hits] == ["agent", "user", "tool", "call"]


def test_what_was_read_from_a_file_of_secrets_stays_out_of_the_index_as_the_log_grows(workspace):
    records = [user("Why does it fail?"), *ran("1", "cat .env", "PARTNER=zabaglione"), assistant("Read.")]
    for more in ([], [user("Which partner?"), assistant("The partner is zabaglione.")]):
        chat(workspace, "c1", *records, *more)
        assert "[secret]" in " ".join(texts(workspace, "partner")) and b"zabagl" not in index_bytes()


def test_a_hit_is_a_whole_passage_from_anywhere_in_a_long_text(workspace):
    lines = [f"line {number} is of no interest at all" for number in range(3000)]
    lines[1500] = "KeyError: 'tenant' was raised while the invoice was rendered"
    chat(workspace, "c1", user("Run it"), *ran("1", "make", "\n".join(lines)))
    (text,) = texts(workspace, "keyerror")
    assert lines[1500] in text.split("\n") and set(text.split("\n")) < set(lines) and len(text) <= 500


def test_the_exact_words_come_before_the_same_words_apart(workspace):
    apart, exact = "The budget allows one retry.", "Then retry_budget was spent, and nothing else ran."
    chat(workspace, "c1", user(apart), assistant("Ok"), user(exact))
    assert texts(workspace, "retry_budget") == [exact, apart]


def test_a_repeat_appears_once_and_an_earlier_search_never(workspace):
    rule = "Prices are always kept in whole cents, and are rounded only once when the invoice is printed"
    chat(workspace, "c1", user(rule), assistant(f"{rule}, yes."))
    asked = assistant(use("2", "mcp__plugin_baton_baton__recall", query="cents")), answer("2", "e1 cents")
    chat(workspace, "c2", user(rule), *ran("1", "baton recall cents", "c1:e1 cents"), *asked)
    assert len(texts(workspace, "cents")) == 1


def test_what_was_rewound_or_unpinned_is_gone_and_what_was_added_is_there(workspace):
    def reply(text):
        return AssistantMessage(parts=[Text(text)])

    with own(workspace, Pin(text="zebra pin"), UserMessage(text="zebra one"), reply("Ok")) as session:
        assert len(texts(workspace, "zebra")) == 2
        session.write(
            UserMessage(text="zebra two"), reply("Ok"), UserMessage(text="zebra three"), reply("Ok")
        )
        assert len(texts(workspace, "zebra")) == 4
        session.write(Rewind(first_id=4))
        assert sorted(texts(workspace, "zebra")) == ["zebra one", "zebra pin"]
        session.write(Unpin(pin_id=1))
        assert texts(workspace, "zebra") == ["zebra one"]


@given(
    steps=st.lists(
        st.tuples(st.integers(0, 6), st.lists(st.integers(0, 5), min_size=1, max_size=4)), max_size=4
    )
)
def test_an_index_that_followed_a_log_answers_as_a_new_one_does(steps, tmp_path_factory):
    folder, said = tmp_path_factory.mktemp("project"), []
    for hours, (kept, added) in enumerate(steps):
        said = [*said[:kept], *added]
        records = [(assistant if at % 2 else user)(f"zebra w{word} n{at}") for at, word in enumerate(said)]
        chat(folder, "c1", *records, hours=hours)
        found = {(hit.entry, hit.text) for hit in search(folder, "zebra", limit=99).hits}
        assert found == {(at + 1, f"zebra w{word} n{at}") for at, word in enumerate(said)}


@pytest.mark.parametrize("named_first", [True, False])
def test_the_index_holds_no_secret_even_one_that_is_named_elsewhere(workspace, named_first):
    named = [user("Look"), *ran("1", "cat .env", f"DB_PASSWORD={PASSWORD}"), assistant("Seen")]
    bare = [user(f"The database takes {PASSWORD} now"), assistant("Noted"), user("Good"), assistant("Yes")]
    first, second = (named, bare) if named_first else (bare, named)
    chat(workspace, "c1", user("Start"), assistant("Ok"), *first)
    search(workspace, "database")
    chat(workspace, "c1", user("Start"), assistant("Ok"), *first, *second)
    assert texts(workspace, "database") == ["The database takes [secret] now"]
    assert PASSWORD[2:].lower().encode() not in index_bytes()
    assert {stat.S_IMODE(file.stat().st_mode) for file in index_folder().iterdir()} == {0o600}


def test_a_log_that_is_gone_leaves_no_word_in_the_index(workspace):
    log = chat(workspace, "c1", user("The quokka plan"))
    chat(workspace, "c2", user("Another plan"))
    assert len(texts(workspace, "plan")) == 2 and b"quokka" in index_bytes()
    log.unlink()
    assert texts(workspace, "plan") == ["Another plan"] and b"quokka" not in index_bytes()


@pytest.mark.parametrize("damage", ["start", "middle", "cut", "version", "no folder"])
def test_a_damaged_index_is_made_anew(workspace, damage):
    chat(workspace, "c1", user("The quokka plan"))
    search(workspace, "plan")
    (path,) = index_folder().glob("*.db")
    data = path.read_bytes()
    match damage:
        case "start":
            path.write_bytes(b"x" * 200 + data[200:])
        case "middle":
            path.write_bytes(data[:8192] + b"\xff" * (len(data) - 8192))
        case "cut":
            path.write_bytes(data[:9000])
        case "version":
            sqlite3.connect(path).execute("PRAGMA user_version = 1").connection.close()
        case "no folder":
            path.unlink(), path.parent.rmdir(), path.parent.touch()
    assert texts(workspace, "quokka") == ["The quokka plan"]


def test_a_first_build_answers_from_the_newest_sessions_and_says_so(workspace):
    for hours in range(3):
        chat(workspace, f"c{hours}", user(f"plan {hours}"), hours=hours)
    found = search(workspace, "plan", pace=lambda done, total: done == 1)
    assert [hit.text for hit in found.hits] == ["plan 0"] and "not indexed yet: 2" in found.reply
    assert len(texts(workspace, "plan")) == 3


def test_a_word_that_is_everywhere_still_finds_the_old_passage_that_has_the_others(workspace):
    chat(workspace, "old", user("The cart total is wrong for a quokka"), hours=9)
    chat(workspace, "both", user("cart total"), hours=8)
    chat(
        workspace, "new", *(user(f"{word} n{number}") for word in ("cart", "total") for number in range(700))
    )
    assert texts(workspace, "quokka cart")[0].endswith("quokka")
    assert texts(workspace, "total cart")[0] == "cart total"


def test_several_processes_build_one_index_and_a_later_search_loads_no_reader(workspace):
    for number in range(30):
        chat(workspace, f"c{number}", user(f"plan n{number}"))
    own(workspace, UserMessage(text="plan of our own")).close()
    script = (
        "import pathlib, sys; from baton_ls.recall.search import search;"
        "print(len(search(pathlib.Path(), 'plan', limit=99).hits), 'baton_ls.session.entries' in sys.modules)"
    )

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", script], cwd=workspace, stdout=subprocess.PIPE, text=True
        )

    assert [each.communicate()[0].split()[0] for each in [start(), start(), start()]] == ["31"] * 3
    assert start().communicate()[0] == "31 False\n"


@given(query=st.text(alphabet="\"'*^:()-+{}\\%\0 é连_"))
def test_no_query_is_syntax(query, workspace):
    chat(workspace, "c1", user("A migração falhou"))
    assert "A migração falhou" in texts(workspace, f"MIGRACAO {query}")


def test_a_files_changes_come_with_each_request_and_what_came_of_it(workspace, tmp_path):
    git(workspace, "init")
    git(workspace, "commit", "--allow-empty", "-m", "Start")
    git(workspace, "worktree", "add", tmp_path / "fix")

    def edit(key, path, **outcome):
        call = use(key, "Edit", file_path=str(path), old_string="a", new_string="b")
        return assistant(call), answer(key, "edited", **outcome)

    cart = workspace / "src/cart.py"
    first = [user("Round the total"), *edit("1", cart), assistant("It rounds now.")]
    first += [*ran("5", "cat build.log", "ok"), assistant("That was only the build ending.")]
    others = [user("Look"), *ran("2", "cat src/cart.py", "x"), *edit("3", workspace / "old/cart.py")]
    chat(workspace, "c1", *first, *others, user("Try"), *edit("4", cart, error=True), hours=2)
    chat(tmp_path / "fix", "c2", user("Rename it"), *ran("1", "sed -i s/a/b/ src/cart.py", ""), hours=1)
    for _ in range(2):  # the second time from the index
        found = {(hit.id, hit.text, hit.outcome) for hit in changes_to(workspace, Path("src/cart.py")).hits}
        assert found == {("c1:e1", "Round the total", "It rounds now."), ("c2:e1", "Rename it", "(no reply)")}
    assert [hit.text for hit in changes_to(workspace, workspace / "old").hits] == ["Look"]
    assert not changes_to(workspace, Path("cart.py")).hits
