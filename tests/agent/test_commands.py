import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baton_ls.agent import output
from baton_ls.keys import HIDDEN_KEY, learn_keys
from baton_ls.session.entries import Header, entry_text
from baton_ls.session.stored import Session
from baton_ls.settings import parse_settings
from baton_ls.thread.links import Link, Links
from tests.agent.rig import is_running, pids_in
from tests.support.provider import APIS, Reply

# A plain child, one that ignores SIGTERM, and one in a process group of its own.
FAMILY = (
    "echo began; sleep 60 & a=$!; (trap '' TERM; exec sleep 60) & b=$!; set -m; sleep 60 & c=$!;"
    " echo $$ $a $b $c > pids; wait"
)


async def ended(provider, workspace):
    pids = pids_in(workspace / "pids")
    assert pids
    await provider.until(lambda: not any(map(is_running, pids)))


async def test_both_streams_and_the_exit_code_come_back_without_escapes(rig):
    command = r"printf '\033[31mout\033[0m\r\n\033]0;title\a'; cat; printf 'caf\351' >&2; exit 3"
    result = await rig.call("bash", command=command)
    assert (result.text, result.exit_code, result.is_error) == ("out\ncaf\ufffd\nExit code 3", 3, True)


async def test_a_command_that_kills_its_own_group_is_reported(rig):
    assert (await rig.call("bash", command="kill -9 0")).exit_code == 137


async def test_a_command_that_looks_for_a_process_does_not_find_the_guard(rig):
    result = await rig.call("bash", command="ps -ww -o args= -p $PPID; env # my-server")
    assert "guard.py" in result.text and "my-server" not in result.text


async def test_a_timeout_ends_everything_and_keeps_the_output(rig, provider):
    result = await rig.call("bash", command=FAMILY, timeout=3)
    assert result.is_error and result.text.startswith("began\n") and "Timed out after 3 s" in result.text
    await ended(provider, rig.workspace)


async def test_stopping_ends_everything_and_keeps_the_output(rig, provider):
    provider.script(Reply(calls=[("bash", {"command": FAMILY.replace("began;", "began; sleep 0.2;")})]))
    await rig.stop_when(lambda: pids_in(rig.workspace / "pids"))
    assert rig.results[0].text.startswith("began\nStopped") and rig.results[0].outcome == "stopped"
    await ended(provider, rig.workspace)


async def test_a_background_job_does_not_hold_up_the_turn_and_may_keep_printing(rig, provider):
    job = "(until [ -e go ]; do sleep 0.05; done; seq 100000 && touch finished) & echo started"
    assert (await rig.call("bash", command=job)).text == "started\n"
    rig.file("go")
    await provider.until((rig.workspace / "finished").exists)


@pytest.mark.parametrize("how", ["killed", "exits"])
async def test_nothing_outlives_baton(provider, workspace, how):
    command = FAMILY if how == "killed" else FAMILY.removesuffix("; wait")
    program = (
        "import asyncio, os, sys; from baton_ls.process import run_process;"
        "asyncio.run(run_process(['bash', '-c', sys.argv[1]], '.', dict(os.environ), 60, len))"
    )
    with subprocess.Popen([sys.executable, "-c", program, command], cwd=workspace) as baton:
        await provider.until(lambda: pids_in(workspace / "pids"))
        if how == "killed":
            baton.kill()
    await ended(provider, workspace)


@pytest.mark.parametrize("api", APIS)
async def test_output_far_past_the_window_fits_and_its_middle_can_be_read(rig, provider, api):
    rig.api, provider.window = api, 8000
    result = await rig.call("bash", command="seq 20000")
    assert (
        result.text.startswith("1\n2\n") and result.text.endswith("19999\n20000\n") and not provider.refused
    )
    first, last, saved = re.search(r"lines (\d+)-(\d+)\..*: (.*)\]", result.text).groups()
    assert f"\n{int(first) - 1}\n[" in result.text and f"]\n{int(last) + 1}\n" in result.text
    assert Path(saved).read_text().split() == [str(n) for n in range(1, 20001)]
    assert Path(saved).stat().st_mode & 0o077 == 0 and result.saved_output == saved

    with rig.session as source:
        rig.session = later = Session.create(Header(id="", workspace=""))
    Links().add(Link(session=later.id, ref=later.id, source=source.id, source_ref=source.id))
    rig.questions.clear()
    assert (await rig.call("read", path=saved, offset=10000, limit=1)).text.startswith("10000\n")
    assert not rig.questions


async def test_many_large_results_at_once_fit_a_small_window(rig, provider):
    provider.window = 16_000
    rig.file("dense", os.urandom(20_000).hex())
    results = await rig.calls(*[("read", {"path": "dense"})] * 12)
    assert sum(result.tokens for result in results) < provider.window * 0.4 and not provider.refused


async def test_saved_output_has_a_limit_and_says_so(rig, monkeypatch):
    monkeypatch.setattr(output, "MAX_SAVED_BYTES", 2**20)
    result = await rig.call("bash", command="head -c 3000000 /dev/zero | tr '\\0' x; echo end")
    saved = re.search(r"Only the first 1 MiB are in (.*)\]", result.text)[1]
    assert Path(saved).stat().st_size == 2**20 and result.text.endswith("xend\n")


async def test_keys_reach_neither_commands_nor_the_session(rig, provider, baton_home, monkeypatch):
    monkeypatch.setenv("BATON_API_KEY", provider.key)
    monkeypatch.setenv("COPY", provider.key)
    config = baton_home / "config.toml"
    config.write_text('[model]\napi_key = "an-earlier-key-123"\n')
    learn_keys()
    rig.file(".env", f"KEY={provider.key}\n")
    unset, *printed = await rig.calls(
        ("bash", {"command": 'echo "[$BATON_API_KEY$COPY]"'}),
        ("bash", {"command": "cat .env; seq 30000; cat .env"}),
        ("grep", {"pattern": "KEY", "path": ".env"}),
        ("read", {"path": str(config)}),
    )
    assert unset.text == "[]\n" and all(HIDDEN_KEY in result.text for result in printed)
    kept = [*map(entry_text, rig.session.entries()), *map(Path.read_text, baton_home.rglob("output-*"))]
    assert not any(provider.key in text or "an-earlier-key" in text for text in kept)

    assert (await rig.call("write", path=".env", content=f"KEY={HIDDEN_KEY}\n")).is_error
    assert provider.key in (rig.workspace / ".env").read_text()


@given(st.integers(4080, 4100) | st.integers(8180, 8200), st.integers(1, 9000))
def test_a_key_is_hidden_wherever_the_chunks_end(position, size):
    key = "sk-0123456789abcdef"
    parse_settings({"model": {"apiKey": key}}, "a test")
    collected = output.Output(Path("unused"), 100_000)
    text = "x" * position + key + "y" * 9000
    for start in range(0, len(text), size):
        collected.write(text[start : start + size])
    assert collected.finish() == text.replace(key, HIDDEN_KEY)


@given(st.integers(1, 12))
def test_output_on_screen_holds_no_part_of_a_key_or_an_escape(size):
    key = "sk-0123456789abcdef"
    parse_settings({"model": {"apiKey": key}}, "a test")
    collected, text, shown = output.Output(Path("unused"), 1000), f"\x1b[31m..{key}.\x1b[0m\r\n50%\r99%", ""
    for start in range(0, len(text), size):
        collected.write(text[start : start + size])
        shown += collected.take_new()
    assert shown == f"..{HIDDEN_KEY}.\n50%\n99%"


async def test_output_shows_while_the_command_runs_even_in_mid_line(rig, provider):
    call = asyncio.create_task(
        rig.call("bash", command="printf 'one\n..'; until [ -e go ]; do sleep 0.05; done")
    )
    await provider.until(lambda: "".join(rig.shown) == "one\n..")
    rig.file("go")
    assert (await call).text == "one\n.."


async def test_a_command_longer_than_an_argument_may_be_runs_whole_and_has_no_input(rig, provider):
    provider.window = 1_000_000
    result = await rig.call(
        "bash", command=f"wc -c <<'END'\n{'x ' * 70_000}\nEND\n[ -p /dev/stdin ] || echo none"
    )
    assert result.text.split() == ["140001", "none"]
