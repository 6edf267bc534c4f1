"""Bare `baton`, which shows where the work stands and takes one key, and the same for status bars."""

import json
import os
import threading
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import can_chat, show, tell
from baton_ls.errors import BatonError
from baton_ls.host.handoff.work import Work, alerts
from baton_ls.programs import find_program
from baton_ls.recall.listing import list_sessions
from baton_ls.thread.records import DocumentRecord, record_at
from baton_ls.transcripts.launch import AGENTS

Line = list[tuple[str, str]]  # pieces of text, each after its style

_OFFERED = 9


def go(arguments: Namespace) -> int:
    sessions = list_sessions(Path.cwd())
    if not (sessions or arguments.agent or arguments.session):
        show("No agent has worked in this folder yet. Once one has, `baton` carries its work on in another.")
        show("`baton install` puts Baton into your agents, and `baton --help` lists the commands.")
        return 0
    work = Work.among(sessions, Path.cwd(), arguments.session)
    if agent := arguments.agent.lower():
        return _go_on(work, agent)
    if can_chat():
        return _menu(work)
    ways = [[("", f"baton go {each.agent:<9}{each.label}  {each.note}")] for each in work.ways()]
    show("\n".join("".join(text for _, text in line).rstrip() for line in [*_heading(work), *ways]))
    return 0


def watch(_: Namespace) -> None:
    """Print each alert as JSON until standard input closes, as it does when the editor ends."""

    def end_with_input() -> None:
        while os.read(0, 4096):
            pass
        os._exit(0)

    for count, alert in enumerate(alerts(Path.cwd())):
        show(json.dumps(asdict(alert)))
        if not count:  # only now, so that a status bar that polls with no input still gets its line
            threading.Thread(target=end_with_input, daemon=True).start()


def _menu(work: Work) -> int:
    while True:
        ways = {str(number): way for number, way in enumerate(work.ways(), 1)}
        others = [each for each in work.sessions if not each.is_earlier and each is not work.holder]
        rows = {key: (way.label, way.note) for key, way in ways.items()} | {"h": ("Show the handoff", "")}
        if others:
            is_newer = others[0].updated > work.holder.updated
            rows["o"] = "Choose other work", f"newer: {others[0].title}" * is_newer
        none = [[("", f"To go on from here, install one of {', '.join(AGENTS)}.")], []]
        key = _choose([*_heading(work), *([] if ways else none)], rows | {"q": ("Quit", "")})
        if key in ways:
            return _go_on(work, ways[key].agent)
        if key == "h":
            import pydoc

            pydoc.pager(_handoff(work).text())
        elif key == "o":
            numbered = {str(number): each for number, each in enumerate(others[:_OFFERED], 1)}
            rows = {key: (each.title, f"{each.agent} · {each.age}") for key, each in numbered.items()}
            chosen = numbered.get(_choose([[("bold", "Which work?")], []], rows | {"q": ("Back", "")}))
            work = Work(chosen or work.holder, work.sessions)
        else:
            return 0


def _heading(work: Work) -> list[Line]:
    holder = work.holder
    style = "ansired" if work.is_spent(holder.agent) else ""
    facts = " · ".join(filter(None, [holder.age, holder.branch, holder.name]))
    lines = [
        [("bold", holder.title)],
        [("dim", "Latest: "), ("", work.request)] if work.request != holder.title else [],
        [(style, work.standing), ("dim", f" · {facts}")],
        [("dim", work.warning)] if work.warning else [],
    ]
    return [*filter(None, lines), []]


def _choose(heading: list[Line], rows: dict[str, tuple[str, str]]) -> str:
    """Show the rows until the key of one is pressed, and return that key. Esc and Ctrl-C return nothing."""
    from prompt_toolkit import Application
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.layout import FormattedTextControl, Layout, Window

    keys = KeyBindings()
    for key in [*rows, "escape", "c-c", "c-d"]:
        keys.add(key, eager=True)(lambda event: event.app.exit(event.data if event.data in rows else ""))
    lines = [
        [("bold", f" {key}  "), ("", label), ("dim", f"  {note}")] for key, (label, note) in rows.items()
    ]
    pieces = [piece for line in [*heading, *lines] for piece in [*line, ("", "\n")]]
    window = Window(FormattedTextControl([*pieces], show_cursor=False), wrap_lines=True)
    return Application[str](Layout(window), key_bindings=keys, erase_when_done=True).run()


def _go_on(work: Work, agent: str) -> int:
    from baton_ls.host.handoff.launching import launch_on, resume

    if agent not in AGENTS or not find_program(agent):
        installed = ", ".join(each.agent for each in work.ways()) or f"none of {', '.join(AGENTS)}"
        raise BatonError(f"Cannot start {agent}. This machine has {installed} on PATH")
    tell(f"Work: {work.holder.label}")
    is_holder = work.session_of(agent) is work.holder
    return (resume(work.holder) if is_holder else launch_on(_handoff(work, agent), agent)).run()


def _handoff(work: Work, agent: str = "") -> DocumentRecord:
    """Save a handoff with no model, since the one that is set may share the spent quota."""
    from baton_ls.cli.terminal import with_host
    from baton_ls.host.handoff.handoffs import Options, hand_off

    options = Options(agent=agent, no_model=True, read_only=True)
    outcome = with_host(lambda host: hand_off(host, work.holder.session, options))
    tell(*outcome.notices)
    if not (record := record_at(outcome.text)):
        raise KeyboardInterrupt  # the handoff was cancelled
    return record


COMMANDS: Commands = {"go": go, "watch": watch}
