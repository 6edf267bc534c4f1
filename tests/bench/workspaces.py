"""The work that grows with the number of files in a workspace: searching it, and keeping it for rewind."""

import base64
import itertools
import random
import shutil
import statistics
import sysconfig
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from tests.bench.rig import medians, milliseconds
from tests.support.hosted import git
from tests.support.lsp import editor
from tests.support.needs import program
from tests.support.provider import Reply, ScriptedProvider

_FILES = (10_000, 20_000, 100_000, 200_000)
_FILE_BYTES, _IN_A_FOLDER = 1400, 50
_RARE = r"def wait_for\("
_TURNS = 5


async def grep(rig):
    for files in (20_000, 200_000):
        folder, ours, theirs = _tree(rig, files), [], []
        with ScriptedProvider() as provider:
            async with editor(folder, rig.env | provider.env()) as client:
                session = await client.new()
                for _ in range(rig.runs + 1):  # the first fills the disk's cache
                    await _turn(client, session, provider, "grep", pattern=_RARE)
                    asked, answered = provider.requests[-2:]
                    ours.append(answered.start - asked.end)
                    plain = rig.run(program("rg"), "--line-number", _RARE, folder)
                    theirs.append(plain.wall_seconds)
        assert answered.text.count("def wait_for(") >= len(plain.output.splitlines())
        taken, alone = statistics.median(ours[1:]), statistics.median(theirs[1:])
        rig.report.alone(f"`grep` on {files:,} files, from the call to the next request", "s", taken)
        most = 1.5 if files == 200_000 else None
        rig.report.alone(f"the same, against ripgrep alone ({alone:.2f} s)", "x", taken / alone, most=most)


async def rewind(rig):
    for files in (10_000, 100_000):
        without, taken = [await _edits(rig, _tree(rig, files), snapshots) for snapshots in (False, True)]
        first, added = (taken[name] - without[name] for name in ("first", "turn"))
        with _committed(_tree(rig, files)) as repository:
            in_git = (await _edits(rig, repository, True, turns=0))["waited"]
        most = 3 if files == 100_000 else None
        rig.report.alone(
            f"the first edit in a repository of {files:,} files waits", "s", in_git / 1000, most=most
        )
        rig.report.alone("first snapshot of those files outside a repository", "s", first / 1000)
        most = 100 if files == 10_000 else None
        rig.report.alone("what its two snapshots add to a later turn that edits", "ms", added, most=most)
        rig.report.alone("preview of that turn's rewind", "ms", taken["preview"])
        rig.report.alone("the rewind itself", "ms", taken["rewind"])
    added = await _growth(rig)
    rig.report.alone("bytes of snapshots for each turn that adds a line to 5 MB", "", added, most=10_000)


async def _growth(rig):
    folder, store = rig.folder / "ledger", Path(rig.env["BATON_HOME"], "snapshots")
    folder.mkdir()
    (folder / "ledger.txt").write_text(base64.encodebytes(random.Random(0).randbytes(3_700_000)).decode())
    sizes = []
    with ScriptedProvider() as provider:
        async with editor(folder, rig.env | provider.env()) as client:
            session = await client.new()
            for number in range(_TURNS + 1):
                await _turn(client, session, provider, "bash", command=f"echo line {number} >> ledger.txt")
                sizes.append(sum(path.stat().st_size for path in store.rglob("*") if path.is_file()))
    assert (folder / "ledger.txt").read_text().endswith(f"line {_TURNS}\n")
    return (sizes[-1] - sizes[0]) / _TURNS


@contextmanager
def _committed(folder):
    """The folder as a packed repository, as a clone is. It is moved, so that no earlier snapshot helps."""
    moved = folder.rename(folder.with_name("repository"))
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "gc.auto=0", "commit", "-m", "Start"],
        ["repack", "-ad", "--window=0"],
    ):
        git(moved, *command)
    yield moved
    shutil.rmtree(moved / ".git")
    moved.rename(folder)


async def _edits(rig, folder, snapshots, turns=_TURNS):
    """Milliseconds for turns that each write one new file, and for taking them back."""
    settings = {"agent": {"snapshots": snapshots}, "approvals": {"acceptEdits": True}}
    samples, paths = defaultdict(list), [folder / f"new{number}.py" for number in range(turns + 1)]
    with ScriptedProvider() as provider:
        async with editor(folder, rig.env | provider.env(), settings=settings) as client:
            session = await client.new()
            await client.turn(session, "Hello")
            for path in paths:
                turn = _turn(client, session, provider, "write", path=path.name, content=f"# {path.name}\n")
                samples["turn" if samples else "first"].append(await milliseconds(turn))
                asked, answered = provider.requests[-2:]
                samples["waited"].append((answered.start - asked.end) * 1000)
            for path in reversed(paths) if snapshots else ():
                assert path.exists()
                samples["preview"].append(await milliseconds(client.call("rewind", session, preview=True)))
                samples["rewind"].append(await milliseconds(client.call("rewind", session)))
                assert not path.exists()
    for path in paths:
        path.unlink(missing_ok=True)
    return medians(samples)


async def _turn(client, session, provider, tool, **arguments):
    replies = iter([Reply(calls=[(tool, arguments)]), Reply("Done.")])
    provider.respond = lambda _: next(replies)
    await client.turn(session, "Go on")


def _tree(rig, files):
    """A folder of so many files, cut from Python's own library. Each size lies within the next."""
    folder = rig.folder.joinpath(*(f"files-{size}" for size in reversed(_FILES) if size >= files))
    if (folder / "0").exists():
        return folder
    within = max((size for size in _FILES if size < files), default=0)
    if within:
        _tree(rig, within)
    library = Path(sysconfig.get_path("stdlib"))
    source = b"".join(map(Path.read_bytes, sorted([*library.glob("*.py"), *library.glob("asyncio/*.py")])))
    starts = itertools.cycle(range(0, len(source), _FILE_BYTES))
    for number, start in zip(range(files - within), starts, strict=False):
        group, name = divmod(number, _IN_A_FOLDER)
        path = folder.joinpath(*map(str, divmod(group, _IN_A_FOLDER)), f"m{name}.py")
        if not name:
            path.parent.mkdir(parents=True)
        path.write_bytes(b"# %d\n%b" % (within + number, source[start : start + _FILE_BYTES]))
    return folder
