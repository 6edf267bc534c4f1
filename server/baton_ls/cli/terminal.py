"""The host's front in a terminal: it prints a session's events, and asks for approvals."""

import asyncio
import difflib
import logging
import re
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from baton_ls.agent.describe import describe
from baton_ls.agent.hosted.catalog import title_of
from baton_ls.agent.ports import Answer, Inquiry, NoEditor, Option, Question, Response
from baton_ls.brief.masking import mask
from baton_ls.cli.output import Style, ask_in_thread, can_ask, show, styled, with_advice
from baton_ls.host.chat.meter import meter
from baton_ls.host.chat.view import ending_text, pause_text, updates_for, ways_on
from baton_ls.host.events import (
    CallPrinted,
    Changed,
    ChatEvent,
    Delta,
    Notice,
    OnProgress,
    PlanChanged,
    Returned,
    Running,
    Stored,
    TurnEnded,
)
from baton_ls.host.host import Host, LiveSession
from baton_ls.session.entries import (
    AgentChange,
    AssistantMessage,
    Briefing,
    Compaction,
    Note,
    Snapshot,
    ToolCall,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from baton_ls.signals import run_stoppable
from baton_ls.text import one_line, strip_escapes

_T = TypeVar("_T")
_OUTPUT_LINES = 6
_DIFF_LINES = 40
_FILES = 12
_BOXES = {"done": "[x]", "in_progress": "[>]", "blocked": "[!]"}
_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "dim"}
_KEYS = {"allow_once": "y", "allow_always": "a", "reject_once": "n"}
_WORDS = {"yes": "y", "always": "a", "no": "n"}


def with_host(work: Callable[[Host], Awaitable[_T]], terminal: "Terminal | None" = None) -> _T:
    async def run() -> _T:
        # A document prepared in the background would be paid for, and lost when the command ends.
        settings = {"compaction": {"asyncEnabled": False}}
        async with aclosing(Host(Path.cwd(), terminal or Terminal(), settings)) as host:
            return await work(host)

    logging.getLogger("baton_ls.host.handoff.read_only").disabled = True  # the failure is about to be printed
    return run_stoppable(run())


class Typing(Protocol):
    """A line that the user can type in at any time."""

    async def ask(self, show: Callable[[], None]) -> str | None: ...

    def changed(self) -> None: ...


class Terminal:
    def __init__(self) -> None:
        self.editor = NoEditor()
        self.keyboard: Typing | None = None
        self.is_chat = False
        self.last_end: TurnEnd | None = None
        self.unfinished_line = ""  # of the reply; while there is a keyboard, that shows it
        self._told: set[str] = set()  # what is said once, when it first holds
        self._calls: dict[str, ToolCall] = {}
        self._named: set[str] = set()  # the calls whose title has been printed
        self._asked: set[str] = set()
        self._tails: dict[str, list[str]] = {}  # of the calls that are running
        self._thinking = False
        self._asking = asyncio.Lock()

    def tell(self, text: str, style: Style = "") -> None:
        self._print_lines(styled(mask(strip_escapes(text)), style))

    def reply(self, text: str) -> None:
        """Writes the next piece of a reply to standard output."""
        lines, end, self.unfinished_line = (self.unfinished_line + strip_escapes(text)).rpartition("\n")
        if shown := lines + end if self.keyboard else text:
            show(shown, end="")

    def end_line(self) -> None:
        if self.unfinished_line:
            self.reply("\n")

    def emit(self, live: LiveSession, event: ChatEvent) -> None:
        if isinstance(event, TurnEnded):
            self.last_end = event.end
        try:
            self._print(live, event)
            if self.keyboard:
                self.keyboard.changed()
            elif isinstance(event, Changed) and (
                news := {pause_text(live), meter(live)["quota"]} - self._told
            ):
                self._told |= news
                for text in filter(None, news):
                    self.tell(text, "yellow")
        except OSError:  # the terminal has closed, or a reader such as `head` has all that it wants
            live.stop()

    async def ask(self, live: LiveSession, question: Question) -> Answer:
        self._named.add(question.call_id)
        if not can_ask():
            self.tell(f"· {question.title}")
            return Answer("unasked", "there is no terminal to ask for approval")
        self._asked.add(question.call_id)
        choices = _keyed(question.choices)
        menu = [styled(f"  {key}  {option.label}", "") for key, option in choices.items()]
        async with self._asking:
            lines = await asyncio.to_thread(_question_lines, question)
            lines += [*menu, styled("  Or type why you refuse.", "dim")]
            while (typed := await self._read(lines)) is not None:
                if option := choices.get(_WORDS.get(typed.lower(), typed.lower())):
                    return Answer.of(option)
                if len(typed) > 1 or not typed.isascii():
                    break
                lines = [f"Answer {', '.join(choices)}, or type why you refuse."]
        return Answer.of(choices["n"], typed or "") if "n" in choices else Answer("refuse", typed or "")

    async def inquire(self, live: LiveSession, inquiry: Inquiry) -> Response | None:
        self._named.add(inquiry.call_id)
        if not can_ask():
            self.tell(f"? {inquiry.text}\n  There is no terminal to answer in", "yellow")
            return None
        choices = {str(number): each for number, each in enumerate(inquiry.choices, 1)}
        ways = ["numbers" if inquiry.several else "a number"] * bool(choices) + [
            "your answer"
        ] * inquiry.takes_text
        hint = styled(f"  Type {' or '.join(ways)}. Enter alone skips it.", "dim")
        lines = [
            styled(f"? {inquiry.text}", "bold"),
            *(styled(f"  {e}", "dim") for e in inquiry.detail.splitlines()),
        ]
        lines += [
            f"  {key}  {styled(label, '')}  {styled(more, 'dim')}" for key, (label, more) in choices.items()
        ]
        async with self._asking:
            while typed := await self._read([*lines, hint]):
                keys = dict.fromkeys(re.split(r"[\s,]+", typed))
                if keys.keys() <= choices.keys() and (inquiry.several or len(keys) == 1):
                    return Response([int(key) - 1 for key in keys])
                if inquiry.takes_text:
                    return Response(text=typed)
                lines = []
        return None

    @contextmanager
    def progress(self, title: str, cancel: Callable[[], object]) -> Iterator[OnProgress]:
        """Shows progress that Ctrl-C cancels.

        The title waits for a first report, so instant work says nothing.
        """

        def report(message: str, _: float | None) -> None:
            with suppress(OSError):  # the result may still have a reader
                self.tell(f"{title} {message}", "dim")

        yield report

    async def _read(self, lines: Sequence[str]) -> str | None:
        """Prints the lines and returns the user's answer, or None at the end of input."""
        if self.keyboard:
            return await self.keyboard.ask(lambda: self._print_lines(*lines))
        self._print_lines(*lines)
        return await ask_in_thread("> ")

    def _print_lines(self, *lines: str) -> None:
        """Lines that `styled` has made, on standard error."""
        with suppress(BrokenPipeError):  # standard error may still have a reader
            self.end_line()
        print(*lines, sep="\n", file=sys.stderr, flush=not self.keyboard)

    def _print(self, live: LiveSession, event: ChatEvent) -> None:
        match event:
            case Delta(kind, text):
                self._thinking = kind == "thinking"
                self.reply(text if kind == "text" else "")
            case Stored(AssistantMessage() as reply):
                self._thinking = False
                self._calls.update((call.id, call) for call in reply.calls)
                self.end_line()
            case Running(call):
                self._name(live, call)
            case CallPrinted(call_id, tail):
                self._tails[call_id] = _last_lines(tail)
            case Stored(ToolResult() as result):
                self._result(live, result)
            case PlanChanged(tasks):
                listed = (task for task in tasks if task.status != "dropped")
                boxes = [f"  {_BOXES.get(t.status or '', '[ ]')} {one_line(t.text, 200)}" for t in listed]
                self.tell("\n".join(["Plan", *boxes]))
            case Stored(UserMessage(text=text)) if self.keyboard and not text.startswith("/"):
                self.tell(f"> {text}", "bold")
            case Returned(queued):
                self.tell(f"Not sent: {queued.text}", "yellow")
            case Stored(Note(kind="drift", text=text)):
                self.tell(text, "dim")
            case Stored(Snapshot(files=files) as snapshot) if (
                snapshot.since and files and live.turns.is_running
            ):
                more = f" and {len(files) - _FILES:,} more" if len(files) > _FILES else ""
                self.tell(f"Changed: {', '.join(files[:_FILES])}{more}")
            case Stored(AgentChange() | Briefing() | Compaction(automatic=True) as entry):
                for update in updates_for(live, event):
                    if update["sessionUpdate"] == "notice":
                        self.tell(update["text"], "yellow")
                    else:
                        self.tell(f"── {update.get('label')} (e{entry.id})", "dim")
            case Notice("error", text, remedy):
                self.tell(f"baton: {with_advice(text, remedy)}", "red")
            case Notice(level, text):
                self.tell(text, "yellow" if level == "warning" else "dim")
            case TurnEnded(end):
                self._tails.clear()
                self._ending(live, end)

    def _name(self, live: LiveSession, call: ToolCall) -> None:
        if call.id not in self._named:
            self._named.add(call.id)
            self.tell(f"· {describe(call, live.workspace)[0]}")

    def _result(self, live: LiveSession, result: ToolResult) -> None:
        self._tails.pop(result.call_id, None)
        if call := self._calls.pop(result.call_id, None):
            self._name(live, call)
        in_full = f"  … `baton show {live.id} e{result.id}` prints all of it"
        if result.outcome == "refused":
            self.tell("  Refused", "yellow")
        elif result.is_error or (call and describe(call, live.workspace)[1] == "execute"):
            if result.text.strip().count("\n") >= _OUTPUT_LINES:
                self.tell(in_full, "dim")
            for line in _last_lines(result.text):
                self.tell(line, "red" if result.is_error else "dim")
        elif result.diff and result.call_id not in self._asked:
            lines = mask(strip_escapes(result.diff)).rstrip("\n").split("\n")
            more = [styled(in_full, "dim")] * (len(lines) > _DIFF_LINES)
            self._print_lines(*_coloured(lines[:_DIFF_LINES]), *more)
        # Some servers number each reply's calls from 0.
        self._named.discard(result.call_id)
        self._asked.discard(result.call_id)

    def _ending(self, live: LiveSession, end: TurnEnd) -> None:
        if not end.failed:
            if end.reason != "end" or end.message:
                self.tell(end.message or "Stopped", "yellow")
            return
        self.tell(f"baton: {with_advice(ending_text(end), None if end.agents else end.remedy)}", "red")
        command = "" if self.is_chat else f"baton run --session {live.id} "
        for action in ways_on(live, end):
            if "prompt" in action:
                self.tell(f"{action['label']}: {command}{action['prompt']}")

    def status(self, live: LiveSession) -> list[str]:
        doing = "Compacting" if live.state == "compacting" else "Thinking" if self._thinking else "Working"
        paused, now = pause_text(live), meter(live)
        at_rest = f"{paused}; Ctrl-C cancels" if paused else f"{title_of(live.agent)} · {now['label']}"
        return [
            *(line for tail in self._tails.values() for line in tail),
            *(f"Waiting (↑ takes it back): {one_line(each.text, 200)}" for each in live.turns.waiting),
            *filter(None, [now["quota"]]),
            at_rest if live.state == "idle" else f"{doing}… Type to steer; Ctrl-C stops",
        ]


def _last_lines(text: str) -> list[str]:
    """Returns the output's last lines. A progress bar redraws its line, so only its last state is kept."""
    lines = mask(text[-20_000:]).rstrip().split("\n")[-_OUTPUT_LINES:] if text.strip() else []
    return ["  │ " + strip_escapes(line.rstrip("\r").rpartition("\r")[2])[:300] for line in lines]


def _coloured(diff: Sequence[str]) -> list[str]:
    start = 2 if diff and diff[0].startswith("--- ") else 0  # the title has named the file
    return [styled(f"  {line}", _DIFF_STYLES.get(line[:1], "")) for line in diff[start:]]


def _question_lines(question: Question) -> list[str]:
    """Returns the question with its diff, unmasked and whole, since that is what is approved. It blocks."""
    lines = [styled(f"? {question.title}", "bold")]
    if not question.title.endswith(question.detail):
        lines += [styled(f"  {line}", "") for line in question.detail.split("\n")]
    if diff := question.diff:
        old, new = (text.split("\n") if text else [] for text in (diff.old, diff.new))
        lines += _coloured(list(difflib.unified_diff(old, new, lineterm="")))
    return lines


def _keyed(options: Sequence[Option]) -> dict[str, Option]:
    """Gives each option a key: its letter for the first of each usual kind, and a number for any other."""
    keyed: dict[str, Option] = {}
    for number, option in enumerate(options, 1):
        key = _KEYS.get(option.kind, "")
        keyed[key if key and key not in keyed else str(number)] = option
    return keyed
