import subprocess
import sys

import pytest

from baton_ls.brief.shell import MAX_CHARACTERS, parse_shell


def test_commands_come_in_order_with_their_words_unquoted():
    script = parse_shell('cd \'a b\' && CI=1 npm test | tail -3; echo "x\\"y"')
    assert [(each.joiner, each.words) for each in script.commands] == [
        ("", ["cd", "a b"]),
        ("&&", ["npm", "test"]),
        ("|", ["tail", "-3"]),
        (";", ["echo", 'x"y']),
    ]
    assert script.commands[1].assignments == ["CI=1"]
    assert not script.dynamic


def test_a_redirect_belongs_to_the_last_command_of_a_list():
    first, second = parse_shell("a && b 2>&1 > out.txt").commands
    assert not first.redirects
    assert [(each.target, each.writes) for each in second.redirects] == [("1", False), ("out.txt", True)]


def test_a_here_document_is_text_and_what_follows_it_is_a_command():
    script = parse_shell("cat <<'EOF' > f && rm x\nrm -rf $HOME\nEOF")
    assert [each.words for each in script.commands] == [["cat"], ["rm", "x"]]
    assert script.commands[0].heredocs == ["rm -rf $HOME\n"]
    assert not script.dynamic


@pytest.mark.parametrize(
    "text",
    [
        "echo $(id)",
        'echo "`id`"',
        "ls $DIR",
        "cat <(ls)",
        "cat <<EOF\n`id`\nEOF",
        "for f in a; do ls; done",
        "echo 'open",
        "ls\n\\touch x",
        "echo \\ #; touch x",
        pytest.param("a" * (MAX_CHARACTERS + 1), id="too long"),
    ],
)
def test_what_may_run_something_else_is_dynamic(text):
    assert parse_shell(text).dynamic


def test_a_very_long_chain_does_not_exhaust_the_stack():
    assert len(parse_shell(" && ".join(["ls"] * 1300)).commands) == 1300


def test_a_long_here_document_is_read_with_the_commands_around_it():
    body = "print(rows | more)\n" * 20_000
    script = parse_shell(f"cat > a.py <<'EOF'\n{body}EOF\npytest")
    assert [each.words for each in script.commands] == [["cat"], ["pytest"]]
    assert script.commands[0].heredocs == [body] and script.dynamic


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_syntax_on_which_the_grammar_is_quadratic_stays_within_caps_on_memory_and_time():
    program = f"""
import resource
from baton_ls.brief.shell import parse_shell
resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for unit in ["cat a | ", "[a](", "a=( ", "a\\n|", "a <<E\\n"]:
    for size in ({MAX_CHARACTERS}, 180_000):
        parse_shell(unit * (size // len(unit)))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "first", ["ls | sort | head", "ls | sort | head 2>&1", "ls | sort | head # few", "cd a"]
)
@pytest.mark.parametrize("second", ["rm -r b | cat > out", "\\rm b", "[ -f b ] && rm b"])
def test_a_line_ends_a_command_even_where_the_grammar_runs_on(first, second):
    def words(text):
        return [command.words for command in parse_shell(text).commands]

    assert words(f"{first}\n{second}") == words(first) + words(second)
    assert words("rm \\\n  b") == [["rm", "b"]]
