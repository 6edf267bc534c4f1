"""A random day in one workspace, with a check after each rewind, undo, fork and delete.

It runs in a mount namespace of its own: `python -m tests.trust.rewinding FOLDER STEPS SEED...`. Each act of
Baton's is a forked process, which can be killed at any of its calls to the file system.
"""

import asyncio
import json
import os
import pickle
import random
import re
import signal
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.agent.ports import Answer, NoEditor
from baton_ls.errors import BatonError
from baton_ls.host.host import Host
from baton_ls.host.sessions.deleting import delete_session
from baton_ls.host.sessions.opening import load, new_session
from baton_ls.host.turn import rewind, turns
from baton_ls.host.turn.recording import note_save
from baton_ls.host.turn.rewind import RewindChoice
from baton_ls.session.stored import Session, is_stored
from tests.support.hosted import git
from tests.support.provider import Reply, ScriptedProvider

NAMES = ["a", "b", "c", "src/d", "src/e", "src/deep/f"]
IGNORED = ["notes.log", "data/g"]
KILLED = "killed"
_TOUCHES = ("os.rename", "os.remove", "os.mkdir", "os.chmod", "subprocess.Popen")
_EXPECTED = "no rewind to undo|no prompt to go back to|changed since the preview|is now in its place"


class Window(NoEditor):
    """A front that allows everything, and an editor whose unsaved buffers outlast the process."""

    def __init__(self, folder):
        self.editor, self.file = self, folder / "buffers.json"

    @property
    def buffers(self):
        return json.loads(self.file.read_text()) if self.file.exists() else {}

    def set(self, path, text):
        buffers = {name: each for name, each in (self.buffers | {str(path): text}).items() if each}
        self.file.with_suffix(".new").write_text(json.dumps(buffers))
        self.file.with_suffix(".new").replace(self.file)

    async def read(self, path):
        return self.buffers.get(str(path))

    async def revert(self, path, text):
        self.set(path, None)

    async def inquire(self, live, inquiry):
        return None

    async def ask(self, live, question):
        return Answer("once")

    def emit(self, live, event):
        pass

    def progress(self, title, cancel):
        return nullcontext(lambda *_: None)


class Day:
    def __init__(self, folder, seed):
        self.random, self.folder, self.disk = random.Random(seed), folder, folder / "disk"
        self.work, self.window = self.disk / "work", Window(folder)
        self.sessions, self.count, self.story, self.tally = [], 0, [], Counter()
        self.disk.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", self.disk], check=True)
        os.mkfifo(folder / "gate")
        os.environ["BATON_HOME"] = str(self.disk / "home")
        self.work.mkdir()
        (self.work / ".gitignore").write_text("*.log\ndata/\n")
        for name in NAMES[:4] + IGNORED:
            self.write(name)
            os.utime(self.work / name, (1e9, 1e9))
        if seed % 2:
            git(self.work, "init"), git(self.work, "add", ".")

    def word(self, author):
        self.count += 1
        return f"{author}-{self.count}"

    def write(self, name, word=""):
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.work / name).open("a") as file:
            file.write(f"{word or self.word('user')}\n")

    def files(self):
        paths = (path for path in self.work.rglob("*") if ".git" not in path.parts and path.is_file())
        return {
            str(p.relative_to(self.work)): p.read_text() for p in paths if not p.name.startswith(".baton")
        }

    def users_words(self):
        return set(re.findall(r"user-\d+", " ".join([*self.files().values(), *self.window.buffers.values()])))

    def said(self, session):
        with Session(session, write=False) as opened:
            return [each.text for each in opened.entries() if each.type == "user"]

    def in_baton(self, work, trouble="", files=2):
        """Returns what `work(host, provider, strike)` returns, its error, or KILLED."""
        steps, (reader, writer) = (
            self.random.randrange(1, 40 if trouble == "any time" else 4 * files),
            os.pipe(),
        )
        if pid := os.fork():
            os.close(writer)
            with os.fdopen(reader, "rb") as pipe:
                answer = pipe.read()
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            (self.disk / "filler").unlink(missing_ok=True)
            assert status in (0, -signal.SIGKILL), "Baton crashed"
            return KILLED if status else pickle.loads(answer)

        def at_each_touch(event, arguments):
            nonlocal steps
            if event in _TOUCHES and (trouble == "any time" or str(arguments[0]).startswith(str(self.work))):
                steps -= 1
                if not steps:
                    self.fill() if trouble == "full" else os.kill(os.getpid(), signal.SIGKILL)

        def strike():
            if trouble:
                self.fill() if trouble == "full already" else sys.addaudithook(at_each_touch)

        async def hosted(provider):
            host = Host(self.work, self.window, {"model": provider.table()})
            try:
                return await work(host, provider, strike)
            except BatonError as error:
                return BatonError(str(error))
            finally:
                await host.aclose()

        try:
            with ScriptedProvider() as provider:
                os.write(writer, pickle.dumps(asyncio.run(hosted(provider))))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def fill(self):
        with suppress(OSError), (self.disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(2**16))

    def trouble(self, *kinds):
        return self.random.choice(kinds) if self.random.random() < 0.4 else ""

    def command(self):
        choose, steps = self.random.choice, []
        for _ in range(self.random.randint(1, 4)):
            one, other, word = choose(NAMES), choose(NAMES), self.word("agent")
            writes = [f"echo {word} > {one}", f"echo {word} >> {one}"] * 2
            moves = [f"mv {one} {other}", f"mv {choose(IGNORED)} {one}", f"mv data {word}"]
            steps.append(choose([*writes, *moves, f"rm {one}", "rm -r src"]))
        return "; ".join(f"mkdir -p src/deep; {step}" for step in steps)

    def user_edits(self):
        self.write(name := self.random.choice(NAMES + IGNORED))
        return name

    def user_types(self):
        name = self.random.choice(NAMES)
        text = self.window.buffers.get(str(self.work / name)) or self.files().get(name, "")
        self.window.set(self.work / name, f"{text}{self.word('user')}\n")
        return name

    def turn(self):
        session, second = self.random.choice(self.sessions), self.random.choice(self.sessions)
        command, trouble = self.command(), self.trouble("any time", "full already")
        meanwhile = "" if trouble else self.random.choice(["", "save", "second" * (second != session)])
        name, word = self.random.choice(NAMES), self.word("user" if meanwhile == "save" else "other")
        self.tally[meanwhile] += 1

        async def say(live, provider, command):
            provider.script(Reply(calls=[("bash", {"command": command})]))
            await turns.prompt(live, command)
            await live.turns.settled()

        async def work(host, provider, strike):
            live, _ = await load(host, session)
            strike()
            waits = f"; cat {self.folder / 'gate'}" * bool(meanwhile)
            running = asyncio.create_task(say(live, provider, command + waits))
            if meanwhile:
                with await asyncio.to_thread((self.folder / "gate").open, "w"):
                    if meanwhile == "save":
                        self.write(name, word), note_save(str(self.work / name))
                    else:
                        await say((await load(host, second))[0], provider, f"echo {word} >> {name}")
            await running

        return session, command, trouble, meanwhile, name, word, self.in_baton(work, trouble)

    def go_back(self, undo=False):
        session, chance = self.random.choice(self.sessions), self.random.random
        files, conversation = self.random.choice([(True, True)] * 3 + [(True, False), (False, True)])
        choice = RewindChoice(0, files, conversation, undo, overwrite=chance() < 0.4)
        which = chance()

        async def look(host, provider, strike):
            live, _ = await load(host, session)
            known = [each.id for each in rewind.prompts(live)] or [0]
            chosen = replace(choice, entry=known[int(which**0.5 * len(known))])
            return chosen, await rewind.preview(live, chosen)

        files_before = self.files()
        shown = self.in_baton(look)
        assert self.files() == files_before, "a preview changed files"
        if isinstance(shown, BatonError):
            assert re.search(_EXPECTED, str(shown)), shown
            return shown
        choice, plan = shown
        listed = {each.path for each in plan.changes if choice.overwrite or not each.conflict}
        trouble = self.trouble("any time", "full", "full already")
        if len(listed) > 1 and chance() < 0.5:
            trouble = self.random.choice(["writing", "writing", "full"])
        self.story.append((session, choice, trouble, plan.text))
        if chance() < 0.15:
            self.story.append(self.user_edits())
        files_before, words, said = self.files(), self.users_words(), self.said(session)
        outcome = self.apply(session, choice, plan.digest, trouble, len(listed) or 1)
        now, gone = self.files(), words - self.users_words()

        changed = {name for name in {*now, *files_before} if now.get(name) != files_before.get(name)}
        assert changed <= listed and all(name in plan.text for name in changed), "it did more than it showed"
        if isinstance(outcome, BatonError):
            assert "full" in trouble or re.search(_EXPECTED, str(outcome)), outcome
            assert self.said(session) == said, "it failed, and still dropped a prompt"
            assert not changed or "Some files were changed" in str(outcome), "it failed halfway, in silence"
            self.tally["refused"] += 1
        elif outcome != KILLED:
            assert changed == listed, "it did less than it showed"
            assert [each.text for each in plan.dropped] == said[len(said) - len(plan.dropped) :]
            assert (
                self.said(session)[: len(said) - len(plan.dropped)] == said[: len(said) - len(plan.dropped)]
            )
        self.tally["killed halfway"] += outcome == KILLED and bool(changed)
        assert undo or choice.overwrite or not gone or outcome == KILLED, f"it took {gone} unasked"
        if outcome == KILLED and changed and self.said(session) == said and chance() < 0.4:
            outcome = self.apply(session, choice)
            assert outcome is None
            gone = words - self.users_words()
        if gone:
            self.tally["brought back"] += 1
            # An undo that was cut short is finished by the next, and taken back by the one after that.
            for _ in range(2 if undo and outcome is not None else 1):
                assert self.apply(session, RewindChoice(undo=True, overwrite=True)) is None
            assert gone <= self.users_words(), f"the undo did not bring back {gone - self.users_words()}"
        return outcome

    def apply(self, session, choice, digest="", trouble="", files=1):
        async def work(host, provider, strike):
            live, _ = await load(host, session)
            strike()
            await rewind.apply(live, choice, digest)

        return self.in_baton(work, trouble, files)

    def undo(self):
        return self.go_back(undo=True)

    def open(self, origin=""):
        async def work(host, provider, strike):
            live = (await load(host, origin, "fork"))[0] if origin else await new_session(host)
            await turns.prompt(live, "Hello")
            await live.turns.settled()
            return live.id

        self.sessions.append(self.in_baton(work))
        return origin, self.sessions[-1]

    def fork(self):
        return self.open(self.random.choice(self.sessions)) if len(self.sessions) < 4 else None

    def delete(self):
        session, trouble, files = (
            self.random.choice(self.sessions),
            self.trouble("any time", "full already"),
            self.files(),
        )

        async def work(host, provider, strike):
            strike()
            await delete_session(host, session)

        outcome = self.in_baton(work, trouble)
        assert self.files() == files and (trouble or outcome is None)
        if not is_stored(session):
            self.sessions.remove(session)
        while len(self.sessions) < 2:
            self.open()
        return session, trouble, outcome

    def live(self, steps):
        self.open(), self.open()
        acts = [self.turn] * 6 + [self.go_back] * 5 + [self.undo, self.user_edits] * 2
        for _ in range(steps):
            act = self.random.choice([*acts, self.user_types, self.fork, self.delete])
            self.story.append((act.__name__, act()))


def main(folder, steps, *seeds):
    import httpcore, filelock, jinja2  # noqa: E401, F401, I001 (or each forked process would import them)

    tally = Counter()
    for seed in seeds:
        day = Day(Path(folder, seed), int(seed))
        try:
            day.live(int(steps))
        except AssertionError:
            print(f"seed {seed}", *day.story, day.files(), sep="\n", file=sys.stderr)
            raise
        tally += day.tally
    print(json.dumps(tally))


if __name__ == "__main__":
    main(*sys.argv[1:])
