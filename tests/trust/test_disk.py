"""A disk that is full or read-only, and stores that are damaged or from a later version."""

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from baton_ls.errors import BatonError
from baton_ls.recall.listing import list_sessions
from baton_ls.recall.search import search
from baton_ls.session.entries import Header, UserMessage
from baton_ls.session.stored import Session, session_path
from tests.support.hosted import baton, stored, worked_session
from tests.support.lsp import BATON, RequestError, editor, path_of
from tests.support.needs import missing, program
from tests.trust.rig import files_in, long_log


class Disk:
    """A small file system at BATON_HOME, in a mount namespace that only the commands run here can see."""

    def __init__(self, home, holder):
        self.home = home
        self.inside = [
            program("nsenter"),
            "--target",
            str(holder),
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        self.seen = Path(f"/proc/{holder}/root{home}")

    def command(self, workspace, *arguments):
        return [*self.inside, "env", "-C", str(workspace), BATON, *map(str, arguments)]

    def baton(self, workspace, *arguments):
        done = subprocess.run(self.command(workspace, *arguments), capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def remount(self, options):
        subprocess.run([*self.inside, "mount", "-o", f"remount,{options}", "tmpfs", self.home], check=True)

    def fill(self):
        with suppress(OSError), (self.seen / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))

    def free(self):
        (self.seen / "filler").unlink()


@pytest.fixture
def disk(baton_home):
    baton_home.mkdir()
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo ready && exec cat'
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, baton_home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            missing("the right to make a mount namespace")
        yield Disk(baton_home, holder.pid)


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_session_can_be_read_where_nothing_can_be_written(trouble, disk, workspace):
    log = long_log(workspace / "log.jsonl", 5)
    session = disk.baton(workspace, "import", log).stdout.strip()
    disk.fill() if trouble == "full" else disk.remount("ro")

    assert session in disk.baton(workspace, "sessions").stdout
    assert "Part 4 adds up" in disk.baton(workspace, "export", session).stdout
    handoff = disk.baton(workspace, "handoff")
    assert handoff.returncode == 0 and "## Goal" in handoff.stdout and "not saved" in handoff.stderr
    for refused in (disk.baton(workspace, "pin", session, "Keep it"), disk.baton(workspace, "import", log)):
        assert refused.returncode == 1 and refused.stderr.count("\n") == 1
        assert ("disk is full" if trouble == "full" else "Read-only") in refused.stderr
    assert {path.stem for path in files_in(disk.seen / "sessions")} == {session}


def test_an_import_that_only_just_fits_is_whole(disk, workspace):
    log = long_log(workspace / "log.jsonl", 800)
    session = disk.baton(workspace, "import", log).stdout.strip()
    assert (disk.seen / f"sessions/{session}.db").stat().st_size > 2**21
    assert "Part 799 adds up" in disk.baton(workspace, "export", session).stdout
    assert "disk is full" in disk.baton(workspace, "import", log).stderr
    assert {path.stem for path in files_in(disk.seen)} == {session}


async def test_a_disk_that_fills_in_mid_turn_loses_no_accepted_prompt(disk, workspace, provider):
    async with editor(workspace, provider.env(), command=disk.command(workspace, "serve")) as client:
        session, answer = await client.new(), provider.respond
        provider.respond = lambda seen: disk.fill() or answer(seen)
        await client.turn(session, "First")
        assert "disk is full" in client.notices()[-1]
        with pytest.raises(RequestError, match="disk is full"):
            await client.call("prompt", session, text="Refused")
        provider.respond = answer
        disk.free()
        await client.turn(session, "Second")
    assert "First" in provider.requests[-1].text and "Refused" not in provider.requests[-1].text
    assert "Traceback" not in client.log


def test_damage_anywhere_gives_a_line_and_never_a_crash(workspace):
    session, chance = worked_session(workspace, turns=2), random.Random(9)
    path = session_path(session)
    whole, refusals = path.read_bytes(), []
    for _ in range(100):
        at, size = chance.randrange(len(whole)), chance.choice([1, 8, 500, 4096])
        rest = b"" if chance.random() < 0.1 else chance.randbytes(size) + whole[at + size :]
        path.write_bytes(whole[:at] + rest)
        try:
            with Session(session) as opened:
                list(opened.entries())
                search(workspace, "importer", session)
                opened.write(UserMessage(text="More"))
        except BatonError as error:
            refusals.append(str(error))
    assert refusals and all(str(path) in each and "\n" not in each for each in refusals)


def spoil(session, how):
    path = session_path(session)
    if how == "gone":
        path.unlink()
    elif how in ("overwritten", "emptied"):
        path.write_bytes(b"not a database" * 100 * (how == "overwritten"))
    else:
        changes = {
            "newer": "PRAGMA user_version = 999",
            "garbled": "UPDATE entries SET body = '{' WHERE id = 1",
        }
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(changes[how])


@pytest.mark.parametrize(
    ("how", "cause", "names_its_project"),
    [
        ("overwritten", "is damaged", False),
        ("emptied", "is damaged", False),
        ("garbled", "is damaged", True),
        ("newer", "newer Baton", True),
    ],
)
def test_a_session_that_cannot_be_opened_is_listed_with_the_cause_and_never_passed_over_silently(
    how, cause, names_its_project, workspace, baton_home, tmp_path_factory
):
    good, bad = worked_session(workspace), worked_session(workspace)
    os.utime(session_path(good), (1000, 1000))
    spoil(bad, how)
    first, second = list_sessions(workspace)
    assert (first.session, second.session) == (bad, good) and cause in first.title
    assert bool(list_sessions(tmp_path_factory.mktemp("other"))) != names_its_project
    done = baton(workspace, "handoff", check=False)
    assert cause in done.stderr
    assert (done.returncode, bool(done.stdout)) == ((1, False) if names_its_project else (0, True))
    baton(workspace, "delete", bad)
    assert {path.stem for path in files_in(baton_home / "sessions")} == {good}


@pytest.mark.parametrize(
    ("how", "cause", "from_file"),
    [("overwritten", "is damaged", False), ("garbled", "is damaged", False), ("gone", "is gone", True)],
)
async def test_a_linked_session_goes_on_without_its_parent_and_says_so(
    how, cause, from_file, workspace, provider
):
    parent = worked_session(workspace)
    async with editor(workspace) as client:
        done = await client.command("baton.handoff", session=parent, newSession=not from_file)
        child = (await client.command("baton.continue", uri=done["uri"]) if from_file else done)["session"]
    spoil(parent, how)

    async with editor(workspace, provider.env()) as client:
        view = await client.call("load", child)
        await client.turn(child, "Go on")
        await client.turn(child, "And on")
        told = [*(each.get("text", "") for each in view["updates"]), *client.notices()]
        done = await client.command("baton.handoff", session=child, noModel=True)
    assert sum(f"through {parent}" in text and cause in text for text in told) == 1
    assert "Check part 5 of the importer" in path_of(done["uri"]).read_text()
    assert cause in baton(workspace, "recall", child, "part 0").stderr
    if how != "gone":
        baton(workspace, "delete", parent)


def test_a_store_from_a_later_version_is_refused_and_left_as_it_is(workspace):
    session = worked_session(workspace)
    spoil(session, "newer")
    before = session_path(session).read_bytes()
    assert "newer Baton" in baton(workspace, "pin", session, "Keep it", check=False).stderr
    assert session_path(session).read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_workspace_whose_name_is_not_utf_8_can_have_a_session(tmp_path):
    header = Header(id="", workspace=f"{tmp_path}/caf\udce9")
    with Session.create(header, [UserMessage(text="half a pair \ud83d")]) as session:
        assert stored(session.id)[0].text == session.context.entries[0].text == "half a pair ?"
