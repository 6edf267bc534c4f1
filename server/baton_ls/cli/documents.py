"""Commands that write, commit, read or check a document."""

import os
import shlex
import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

from baton_ls.cli.output import show, tell
from baton_ls.cli.terminal import with_host
from baton_ls.errors import BatonError
from baton_ls.host import wishes
from baton_ls.host.documents import read_document
from baton_ls.host.outcome import Outcome


def handoff(arguments: Namespace) -> int:
    if arguments.launch and not arguments.to:
        raise BatonError("--run needs --to, which names the agent to start")
    if arguments.launch and not shutil.which(arguments.to):
        raise BatonError(f"{arguments.to} is not on PATH: install it, or leave out --run")
    printed = not (arguments.output or arguments.to or arguments.new_session)
    wish = _wish(arguments, no_model=arguments.no_model, new_session=arguments.new_session, printed=printed)
    outcome = with_host(lambda host: wishes.hand_off(host, arguments.session, wish))
    status = _report(outcome, arguments.output, printed=not arguments.to)
    if arguments.to and outcome.document:
        from baton_ls.transcripts.launch import launch_command

        command = launch_command(arguments.to, outcome.document)
        if arguments.launch:
            os.execvp(command[0], command)
        show(shlex.join(command))
    return status


def compact(arguments: Namespace) -> int:
    wish = _wish(arguments, method=arguments.method)
    outcome = with_host(lambda host: wishes.compact(host, arguments.session, wish))
    return _report(outcome, arguments.output, printed=outcome.tokens is not None)


def accept_document(arguments: Namespace) -> int:
    from baton_ls.host.handoffs import accept

    path = arguments.document.absolute()
    return _report(with_host(lambda host: accept(host, path, read_document(path))))


def discard_document(arguments: Namespace) -> int:
    from baton_ls.host.handoffs import discard

    path = arguments.document.absolute()
    return _report(with_host(lambda _: discard(path, read_document(path))))


def continue_document(arguments: Namespace) -> None:
    from baton_ls.host.linking import session_from_document

    path = arguments.document.absolute()
    with session_from_document(path, read_document(path), Path.cwd()) as session:
        show(session.id)


def check(arguments: Namespace) -> int:
    from baton_ls.host.checking import check_file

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


def _wish(arguments: Namespace, **more: Any) -> wishes.Wish:
    return wishes.Wish(
        focus=arguments.focus,
        budget=arguments.budget,
        preview=arguments.draft,
        target=arguments.output,
        **more,
    )


def _report(outcome: Outcome, output: Path | None = None, *, printed: bool = False) -> int:
    if printed and not output:
        show(outcome.text, end="")
    tell(*outcome.notices)
    document = outcome.document and (output or outcome.document)
    sizes = (
        "{:,} → {:,} tokens".format(*outcome.tokens) if outcome.tokens and outcome.status == "done" else ""
    )
    details = "; ".join(filter(None, [sizes, str(document or "")]))
    tell(f"{outcome.message}: {details}" if details else outcome.message)
    return 130 if outcome.status == "cancelled" else 0
