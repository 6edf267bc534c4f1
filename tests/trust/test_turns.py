"""Prompts, steering, stops, changes of agent, quotas, crashes, reloads and compactions, in any order."""

import asyncio
import random
import shutil
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from baton_ls.agent.runner import AgentStatus, Ending
from baton_ls.errors import BatonError
from baton_ls.host import machine
from baton_ls.host.events import Stored, TurnEnded
from baton_ls.host.host import Host
from baton_ls.host.sessions import opening
from baton_ls.host.turn import agents, turns
from baton_ls.session.entries import AssistantMessage, Queued, Text, TurnEnd, UserMessage, Withdrawn
from tests.agent.hosted.chat import Chat
from tests.trust.rig import FULL
from tests.trust.stepping import RepeatableLoop

AGENTS = ["alpha", "beta"]
FALLBACKS = [[], ["beta", "alpha"], ["wait"], ["beta", "wait"]]
AN_HOUR = 3600


class Agent:
    """Stands for a hosted agent in this process, and does what the trial tells it to next."""

    is_in_turn = False

    def __init__(self, trial, program, *_):
        self.trial, self.program = trial, program

    async def run(self, turn):
        trial, name = self.trial, self.program.name
        given = [each.id for each in turn.request]
        trial.began(name, given)
        while (move := await trial.moves.get()) == "step":
            given += [each.id for each in await turn.take_steering()]
        if move == "quota":
            trial.resets[name] = trial.now + AN_HOUR
            return Ending("quota", "Spent", resets_at=trial.resets[name])
        if move == "crash":
            raise BatonError("Crashed")
        trial.answered |= set(given)
        turn.conclude(Ending())
        await turn.session.append(AssistantMessage(parts=[Text("Done.")]))
        return Ending()

    async def open(self, *_):
        await asyncio.to_thread(tuple)
        return SimpleNamespace(status=AgentStatus(name=self.program.name, title=""))

    async def nothing(self, *_):
        await asyncio.sleep(0)

    detach = aclose = nothing


class Trial(Chat):
    def __init__(self, workspace, home, seed):
        self.random = random.Random(seed)
        agent = {"default": "alpha", "fallback": self.random.choice(FALLBACKS), "snapshots": False}
        super().__init__(workspace, {"agent": agent, "agents": {n: {"command": ["sh"]} for n in AGENTS}})
        self.home, self.now, self.moves = home, time.time(), asyncio.Queue()
        self.faults, self.acts, self.resets = [], set(), {}
        self.answered = set()  # the messages that an agent has finished with
        self.may_start = False  # the user has asked for work since the last stop, failure or reload
        self.is_waiting = False

    def began(self, name, given):
        log = list(self.live.session.entries())
        closed = max((each.id for each in log if isinstance(each, TurnEnd) and not each.failed), default=0)
        ended = max((each.id for each in log if isinstance(each, TurnEnd)), default=0)
        still_open = [each.id for each in log if isinstance(each, UserMessage) and each.id > closed]
        self.expect(given, "an agent was given no request")
        self.expect(not self.answered & set(given), "a finished request went out again")
        self.expect(set(still_open) <= set(given) or given[0] > ended, "a retry left part of the request out")
        is_due = self.is_waiting and self.now > self.resets.get(name, 0)
        self.expect(self.may_start or is_due, "a turn started by itself")
        self.may_start, self.is_waiting = True, False

    def emit(self, live, event):
        super().emit(live, event)
        self.is_waiting |= bool(live.turns.awaited)
        if isinstance(event, TurnEnded) and event.end.failed:
            self.may_start &= bool(self.acts)
        if isinstance(event, Stored) and isinstance(end := event.entry, TurnEnd) and end.reason == "end":
            newest = live.session.store.of_type(UserMessage, 1)[0]
            self.expect(newest.id in self.answered, "a turn passed for finished that was not")

    def expect(self, holds, fault):
        self.faults += [] if holds else [fault]

    def act(self, text, *, asks_for_work=True):
        async def send():
            self.may_start |= asks_for_work
            with suppress(BatonError):  # such as a retry with nothing to retry
                await self.send(text)

        self.acts.add(task := asyncio.create_task(send()))
        task.add_done_callback(self.acts.discard)

    async def stop(self):
        await asyncio.sleep(0)  # what was sent before it has arrived
        self.may_start = self.is_waiting = False
        self.live.stop()

    async def withdraw(self):
        for queued in self.live.turns.waiting[-1:]:
            await self.live.turns.withdraw(queued.id)

    async def an_hour_passes(self):
        self.now += AN_HOUR + machine.MARGIN_SECONDS + 1
        await asyncio.sleep(machine.LOOK_SECONDS * 2)

    async def reload(self):
        await asyncio.gather(*self.acts)
        await self.host.aclose()
        await self.reopen()

    async def kill(self):
        """No thread runs on this loop, so a copy of the files is what a kill would leave."""
        kept, known = self.home.with_name("killed"), set(self.answered)
        shutil.copytree(self.home, kept)
        last_end = self.live.session.context.turn_end
        await asyncio.gather(*self.acts)
        await self.host.aclose()
        shutil.rmtree(self.home)
        kept.rename(self.home)
        # Baton cannot know of an answer that came in the moment before the kill.
        self.answered = {each for each in known if last_end and each < last_end.id}
        await self.reopen()

    async def reopen(self):
        self.may_start = self.is_waiting = False
        self.host = Host(self.host.workspace, self, self.settings)
        self.live, _ = await opening.load(self.host, self.live.id)

    async def run(self):
        self.live = await opening.new_session(self.host)
        await self.send("/pin Keep the session")
        pick = self.random.choice
        for number in range(40):
            match pick(["prompt", "prompt", "agent", "agent", "agent", "command", "command", "event"]):
                case "prompt":
                    self.act(f"Message {number}")
                case "agent":
                    self.moves.put_nowait(pick(["step", "finish", "finish", "quota", "quota", "crash"]))
                case "command":
                    name = pick(AGENTS)
                    self.act(pick(["/retry", f"/retry {name}", f"/agent {name}", f"/agent {name}"]))
                    self.act(pick(["/retry wait", "/compact", "/drop", "/grants"]), asks_for_work=False)
                case "event":
                    await pick([self.stop, self.withdraw, self.an_hour_passes, self.reload, self.kill])()
            for _ in range(pick([0, 1, 2, 3, 5, 8, 13, 40])):
                await (asyncio.sleep(0) if pick([True, False]) else asyncio.to_thread(tuple))
        await self.finish()

    async def finish(self):
        """Whatever has happened, one retry finishes all that is open."""
        await self.reload()
        self.moves = SimpleNamespace(get=lambda: asyncio.sleep(0, "finish"))
        self.act("/retry")
        await asyncio.gather(*self.acts)
        await self.live.turns.settled()
        ran, withdrawn = ([each.queued_id for each in self.stored(kind)] for kind in (UserMessage, Withdrawn))
        self.expect(ran == sorted(ran), "messages ran out of order")
        self.expect(sorted(ran + withdrawn) == [q.id for q in self.stored(Queued)], "not each ran once")
        self.expect(not self.live.turns.unfinished and self.live.state == "idle", "it did not come to rest")
        self.expect("unexpectedly" not in str(self.stored(TurnEnd)), "a turn raised")
        await self.host.aclose()


@pytest.mark.parametrize("seed", range(2000 if FULL else 30))
def test_a_request_runs_until_it_is_finished_and_never_again(
    seed, workspace, baton_home, monkeypatch, caplog
):
    trial = Trial(workspace, baton_home, seed)
    clock = SimpleNamespace(time=lambda: trial.now)
    monkeypatch.setattr(machine, "time", clock)
    monkeypatch.setattr(turns, "time", clock)
    monkeypatch.setattr(machine, "LOOK_SECONDS", 0.002)
    monkeypatch.setattr(agents, "load_client", lambda: lambda *args: Agent(trial, *args))
    monkeypatch.setattr(agents, "draft", lambda _, job, write: write(job))
    with asyncio.Runner(loop_factory=RepeatableLoop) as runner:
        runner.run(trial.run())
    assert not trial.faults
    assert not [each for each in caplog.records if each.exc_info]
