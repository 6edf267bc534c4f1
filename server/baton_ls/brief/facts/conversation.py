"""The session's turns: what the user typed, what came of it, and what the log marks as weighty."""

import re
from collections import deque
from dataclasses import dataclass, field

from baton_ls.brief.excerpt import bounded, clean, without_bulk
from baton_ls.brief.model import ItemKind
from baton_ls.session.edits import stamp_of_text
from baton_ls.session.entries import (
    Action,
    AgentChange,
    Arrival,
    AssistantMessage,
    Checkpoint,
    Compaction,
    Entry,
    Note,
    Outcome,
    ToolResult,
    TurnEnd,
    UserMessage,
)

_LONGEST = 40_000  # characters of one passage, which is more than any default document holds
_STEPS = 12
_RETRY_REACH = 20  # entries
_LEAST_TICKET = 400  # characters; shorter output only confirms that something was done
_IDENTIFIER = re.compile(
    r"https?://[^\s)>\]\"']*[\w/]|#\d+|(?<![\w/.-])[A-Za-z]++(?:-[A-Za-z0-9]++)+", re.ASCII
)


@dataclass(slots=True)
class Call:
    entry: int
    tool: str
    action: Action
    arguments: list[str]  # of a tool that Baton does not know
    result: ToolResult | None = None
    job_outcome: Outcome | None = None  # how the background work that it started has ended


@dataclass(slots=True)
class Passage:
    kind: ItemKind
    entry: int
    text: str
    about: str = ""  # the question that it answers, a sub-agent's task, or a command or file
    call: Call | None = None  # that it came with or is the output of, or that the user refused
    follows_failure: bool = False
    stamp: str = ""  # of what was said, if the user can edit it in a document


@dataclass(slots=True)
class LoggedTurn:
    """A request and all that followed it. The first has no request if the log opens without one."""

    request: Passage | None = None
    attached: list[str] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    reply: Passage | None = None  # the one that ended it
    was_answered: bool = False  # it had such a reply, even if the agent has gone on since
    is_running: bool = False  # the agent was at work when the log last spoke of it
    stopped: bool = False
    error: str = ""  # why the newest reply broke off
    images: int = 0
    time: float = 0  # of its request
    starts_afresh: bool = False  # it is a side task, to which no earlier request is open

    @property
    def takes_steering(self) -> bool:
        """Whether a message that follows it was sent in mid-turn."""
        return self.is_running and not (self.stopped or self.error)


class Conversation:
    def __init__(self) -> None:
        self.turns = [LoggedTurn()]
        # Both hold the newest stretch of work, which a reply ends only once something else has followed it.
        self.steps: deque[Call] = deque(maxlen=_STEPS)
        self.effects: list[Call] = []  # the calls that may have changed more than files
        self.handoffs: list[Note] = []  # documents that stand in for a log
        self.hosted: set[str] = set()  # the agents that have run turns of a Baton session
        self.agents: list[str] = []  # who has had the work, in order
        self.summary: Passage | None = None  # the newest that the agent wrote for itself
        self.plan: Passage | None = None  # the newest
        self.asked: Call | None = None  # a plan or a question that waits for the user
        self._named: set[str] = set()  # ids and addresses in the user's words
        self._failed: dict[str, Call] = {}  # the newest, by program and subcommand
        self._last_failed = self._afresh = False

    def requests_since(self, entry_id: int) -> int:
        count = 0
        for turn in reversed(self.turns):
            if not turn.request or turn.request.entry <= entry_id:
                break
            count += 1
        return count

    def open_requests(self) -> list[Passage]:
        """The requests since the last one that was answered or interrupted, oldest first."""
        requests: list[Passage] = []
        for turn in reversed(self.turns):
            if turn.reply or not turn.request or (requests and (turn.was_answered or turn.stopped)):
                break
            requests.append(turn.request)
            if turn.was_answered or turn.starts_afresh:
                break
        return requests[::-1]

    def add(self, entry: Entry) -> None:
        match entry:
            case UserMessage():
                request = Passage("words", entry.id, bounded(_typed(entry.text), _LONGEST))
                request.stamp = stamp_of_text(entry.time, entry.text)
                turn = LoggedTurn(
                    request, [each.label for each in entry.attachments], images=len(entry.images)
                )
                if self.turns[-1].reply:
                    self._end_steps()
                turn.time, turn.starts_afresh = entry.time, self._afresh
                self.turns.append(turn)
                self.asked, self._last_failed, self._afresh = None, False, False
                self._named.update(_IDENTIFIER.findall(entry.text[:2000]))
                for each in entry.attachments:
                    self._quote("attachment", entry.id, each.text, each.label)
            case Note(kind="handoff"):
                self.handoffs.append(entry)
            case AgentChange():
                self.hosted.add(entry.agent)
            case Arrival(starts_afresh=True):
                self._afresh, self.turns[-1].is_running = True, False
                self._end_steps()
            case Arrival():
                self.turns[-1].is_running = False
                if self.agents:
                    self._quote("arrival", entry.id, entry.agent, self.turns[-1].error)
                self.agents.append(entry.agent)
            case TurnEnd(reason="stopped"):
                self.turns[-1].stopped, self.turns[-1].reply = True, None
            case TurnEnd() if entry.failed or entry.reason == "limit":
                self.turns[-1].error, self.turns[-1].reply = (
                    bounded(entry.message or entry.reason, 1000),
                    None,
                )
            case Checkpoint():  # it follows the end of a turn, an import or a handoff
                self.turns[-1].is_running = False
            case Note(kind="summary"):
                self._quote("report", entry.id, entry.text, entry.label)
            case Note(kind="command"):
                self._quote("command", entry.id, entry.text, entry.label)
            case Compaction(by="agent" | "hosted agent") if entry.document.strip():
                self.turns[-1].is_running = False
                self.summary = self._quote("summary", entry.id, entry.document)

    def add_reply(self, message: AssistantMessage, calls: list[Call]) -> None:
        if calls and all(call.action.by != "agent" for call in calls):
            return  # a command of the user's, or a sub-agent's change, does not move the turn on
        turn, text = self.turns[-1], message.text
        ends, lead_in_to = message.stop == "end", None
        for call in calls:
            if call.action.kind == "finish":
                text, ends, lead_in_to = call.action.text or text, True, None if call.action.text else call
        turn.stopped = message.stop == "aborted"
        turn.error = bounded(message.error or message.stop, 1000) * (message.stop in ("error", "length"))
        if not (text.strip() or calls):
            if turn.error:
                turn.was_answered &= not (turn.reply and turn.reply.entry == message.id - 1)
                turn.reply, turn.is_running = None, False
            return
        if turn.reply and turn.reply.kind == "reply" and turn.reply.entry == message.id - 1:
            turn.reply.kind, turn.was_answered = "remark", False  # the agent went straight on
        elif turn.reply:
            self._end_steps()
        passage = self._quote("reply" if ends else "remark", message.id, text, call=lead_in_to)
        if passage:
            passage.follows_failure = self._last_failed
            passage.stamp = stamp_of_text(message.time, text) * (text == message.text)
        turn.reply, self.asked = passage if ends else None, None
        for call in calls:
            if call.action.kind in ("plan", "ask"):
                self.asked = call
                kind: ItemKind = "plan" if call.action.kind == "plan" else "question"
                asking = self._quote(kind, message.id, call.action.text, call=call)
                self.plan = asking if asking and kind == "plan" else self.plan
                turn.reply = turn.reply or (asking if ends else None)
            elif call.action.kind not in ("finish", "think", "todo") and not turn.reply:
                self.steps.append(call)
                if call.action.kind in ("shell", "agent", "other") and "baton" not in call.tool:
                    self.effects.append(call)
        turn.was_answered |= bool(turn.reply)
        turn.is_running = not (turn.reply or turn.stopped or turn.error)

    def add_result(self, call: Call | None, result: ToolResult) -> None:
        refused = call if result.outcome == "refused" else None
        for said in result.said:
            if answer := self._quote("words", result.id, said.words, said.question, refused):
                answer.stamp = stamp_of_text(result.time, said.words)
        if not call:
            return
        call.result, self._last_failed = result, result.outcome == "failed"
        if call is self.asked and result.outcome not in ("stopped", "not_run", "running"):
            self.asked = None
        self.turns[-1].stopped |= result.outcome == "stopped"
        if refused and not result.said and call.action.kind != "plan":
            self.turns[-1].passages.append(Passage("words", result.id, "", call=refused))
        elif call.action.kind == "agent" and result.outcome == "ok":
            self._quote("report", result.id, result.text, call.action.text)

    def add_lookup(self, call: Call, result: ToolResult, arguments: list[str]) -> None:
        """Keep the output if it is about something that the user named, as a ticket or a page is."""
        if result.outcome != "ok" or len(result.text) < _LEAST_TICKET or call.action.by != "agent":
            return
        # The parts of a ticket extend its id: abc-12.3 for abc-12.
        if any({each, each.rpartition(".")[0], f"#{each}"} & self._named for each in arguments):
            self._quote("ticket", result.id, result.text, call=call)

    def add_attempt(self, call: Call, result: ToolResult, tool: str) -> None:
        """A command that failed is kept when another spelling of it worked soon after: it is a dead end."""
        if result.outcome == "failed":
            self._failed[tool] = call
            return
        failed = self._failed.pop(tool, None)
        if not (failed and failed.result and result.outcome == "ok"):
            return
        if failed.action.text != call.action.text and call.entry - failed.entry <= _RETRY_REACH:
            self._quote("dead end", result.id, failed.result.text, call.action.text, failed)

    def forget_effect(self, call: Call) -> None:
        """Takes a command off the turn's effects, once its result shows that it only looked around."""
        self.effects[-_STEPS:] = [each for each in self.effects[-_STEPS:] if each is not call]

    def _end_steps(self) -> None:
        self.steps, self.effects = deque(maxlen=_STEPS), []

    def _quote(
        self, kind: ItemKind, entry_id: int, text: str, about: str = "", call: Call | None = None
    ) -> Passage | None:
        if not text.strip():
            return None
        passage = Passage(kind, entry_id, bounded(text, _LONGEST), bounded(about, 1000), call)
        self.turns[-1].passages.append(passage)
        return passage


def _typed(text: str) -> str:
    """Returns a message as it is kept. One that is too long loses the middle of its code blocks."""
    return text if len(text) <= _LONGEST else without_bulk(clean(text), _LONGEST // 8)
