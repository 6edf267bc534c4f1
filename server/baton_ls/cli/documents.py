"""Commands that write, commit, read or check a document."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from baton_ls.cli.arguments import Commands
from baton_ls.cli.choosing import session_of, target_of
from baton_ls.cli.output import show, tell
from baton_ls.cli.terminal import summary_of, with_host
from baton_ls.errors import BatonError
from baton_ls.host import handoffs
from baton_ls.host.documents import check_file, origin_of, read_document, workspace_of
from baton_ls.host.handoffs import Options, Outcome, accept, discard
from baton_ls.host.importing import session_from_document
from baton_ls.host.targets import mark_replaceable
from baton_ls.programs import find_program
from baton_ls.transcripts.launch import AGENTS, Launch


def handoff(arguments: Namespace) -> int:
    if arguments.launch and not arguments.to:
        raise BatonError("--run needs --to, which names the agent to start")
    if arguments.to and arguments.to not in AGENTS:
        raise BatonError(f"Cannot start {arguments.to}: choose one of {', '.join(AGENTS)}")
    if arguments.launch and not find_program(arguments.to):
        raise BatonError(f"{arguments.to} is not on PATH: install it, or leave out --run")
    printed = not (arguments.output or arguments.to or arguments.new_session)
    session = session_of(arguments)
    options = _options(
        arguments,
        session,
        no_model=arguments.no_model,
        new_session=arguments.new_session,
        read_only=not arguments.session,
        printed=printed,
    )
    outcome = with_host(lambda host: handoffs.hand_off(host, session, options))
    status = _report(outcome, arguments.output, printed=not arguments.to)
    if arguments.to and outcome.document:
        folder = workspace_of(origin_of("", outcome.document), None, None) or Path.cwd()
        launch = Launch.of(arguments.to, outcome.document, folder)
        if arguments.launch:
            return launch.run()
        show(launch.line)
    return status


def compact(arguments: Namespace) -> int:
    options = _options(arguments, arguments.session, method=arguments.method)
    outcome = with_host(lambda host: handoffs.compact(host, arguments.session, options))
    return _report(outcome, arguments.output, printed=outcome.tokens is not None)


def accept_document(arguments: Namespace) -> int:
    path = arguments.document.absolute()
    outcome = with_host(lambda host: accept(host, path, read_document(path)))
    mark_replaceable(path)  # the edits are committed, so the next draft may take this file
    return _report(outcome)


def discard_document(arguments: Namespace) -> int:
    path = arguments.document.absolute()
    return _report(with_host(lambda _: discard(path, read_document(path))))


def continue_document(arguments: Namespace) -> None:
    path = arguments.document.absolute()
    with session_from_document(path, read_document(path), Path.cwd()) as session:
        show(session.id)


def check(arguments: Namespace) -> int:
    failed = False
    for path in arguments.documents:
        try:
            findings = check_file(path, Path.cwd())
        except BatonError as error:
            tell(f"baton: {error}")
            findings, failed = [], True
        for finding in findings:
            at = finding.range.start
            place = f"{path}:{at.line + 1}:{at.column + 1}"
            show(f"{place}: {finding.severity}: {finding.message} [{finding.code}]")
            failed |= finding.severity == "error"
    return int(failed)


def _options(arguments: Namespace, session: str, **more: Any) -> Options:
    return Options(
        focus=arguments.focus,
        budget=arguments.budget,
        preview=arguments.draft,
        target=target_of(arguments, session),
        **more,
    )


def _report(outcome: Outcome, output: Path | None = None, *, printed: bool = False) -> int:
    if printed and not output:
        show(outcome.text, end="")
    tell(*outcome.notices, summary_of(outcome, outcome.document and (output or outcome.document)))
    return 130 if outcome.status == "cancelled" else 0


COMMANDS: Commands = {
    "handoff": handoff,
    "compact": compact,
    "accept": accept_document,
    "discard": discard_document,
    "continue": continue_document,
    "check": check,
}
