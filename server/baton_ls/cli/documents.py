"""Commands that hand a session off as a document, and that go on from one."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from baton_ls.cli.arguments import Commands
from baton_ls.cli.choosing import session_of, target_of
from baton_ls.cli.output import show, tell
from baton_ls.cli.terminal import with_host
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import read_document
from baton_ls.host.handoff.continuing import session_from_document
from baton_ls.host.handoff.handoffs import ActionResult, Options, hand_off
from baton_ls.programs import find_program
from baton_ls.thread.records import DocumentRecord, record_at
from baton_ls.transcripts.launch import AGENTS


def handoff(arguments: Namespace) -> int:
    if arguments.launch and not arguments.to:
        raise BatonError("--run needs --to, which names the agent to start")
    if arguments.to and arguments.to not in AGENTS:
        raise BatonError(f"Cannot start {arguments.to}: choose one of {', '.join(AGENTS)}")
    if arguments.launch and not find_program(arguments.to):
        raise BatonError(f"{arguments.to} is not on PATH: install it, or leave out --run")
    if arguments.session.lower().endswith((".md", ".markdown")) and not arguments.session.endswith(
        ".history.md"
    ):
        return _pass_on(arguments)
    session = session_of(arguments)
    options = options_of(
        arguments,
        session,
        task=arguments.task,
        agent=arguments.to or "",
        no_model=arguments.no_model,
        new_session=arguments.new_session and not arguments.to,
        read_only=not arguments.session,
        printed=not (arguments.output or arguments.to or arguments.new_session),
    )
    outcome = with_host(lambda host: hand_off(host, session, options))
    status = report(outcome, arguments.output, printed=not arguments.to)
    record = outcome.document and record_at("", outcome.document)
    return _start(arguments, record) if arguments.to and record else status


def _pass_on(arguments: Namespace) -> int:
    """Starts an agent on a finished document, such as one that someone sent."""
    from baton_ls.host.handoff.launching import as_saved

    path = Path(arguments.session).absolute()
    if not arguments.to or arguments.focus or arguments.task or arguments.budget or arguments.draft:
        raise BatonError(f"{path.name} is a document already: give only --to AGENT, or use `baton continue`")
    return _start(arguments, as_saved(path, read_document(path), Path.cwd()))


def _start(arguments: Namespace, record: DocumentRecord) -> int:
    from baton_ls.host.handoff.launching import launch_on

    launch = launch_on(record, arguments.to, afresh=arguments.new_session)
    if arguments.launch:
        return launch.run()
    show(launch.line)
    return 0


def continue_document(arguments: Namespace) -> None:
    path = arguments.document.absolute()
    with session_from_document(path, read_document(path), Path.cwd()) as session:
        show(session.id)


def options_of(arguments: Namespace, session: str, **more: Any) -> Options:
    return Options(
        focus=arguments.focus,
        budget=arguments.budget,
        preview=arguments.draft,
        target=target_of(arguments, session),
        **more,
    )


def report(outcome: ActionResult, output: Path | None = None, *, printed: bool = False) -> int:
    if printed and not output:
        show(outcome.text, end="")
    tell(*outcome.notices, summary_of(outcome, outcome.document and (output or outcome.document)))
    return 130 if outcome.status == "cancelled" else 0


def summary_of(outcome: ActionResult, document: Path | None) -> str:
    is_done = outcome.status == "done"
    sizes = "{:,} → {:,} tokens".format(*outcome.tokens) if outcome.tokens and is_done else ""
    details = "; ".join(filter(None, [sizes, str(document or "")]))
    return f"{outcome.message}: {details}" if details else outcome.message


COMMANDS: Commands = {"handoff": handoff, "continue": continue_document}
