"""Commands that compact a session, and that settle a draft."""

from argparse import Namespace

from baton_ls.cli.arguments import Commands
from baton_ls.cli.documents import options_of, report
from baton_ls.cli.terminal import with_host
from baton_ls.host.documents.saved import read_document
from baton_ls.host.documents.targets import mark_replaceable
from baton_ls.host.handoff import handoffs
from baton_ls.host.handoff.handoffs import accept, discard


def compact(arguments: Namespace) -> int:
    options = options_of(arguments, arguments.session, method=arguments.method)
    outcome = with_host(lambda host: handoffs.compact(host, arguments.session, options))
    return report(outcome, arguments.output, printed=outcome.tokens is not None)


def accept_document(arguments: Namespace) -> int:
    path = arguments.document.absolute()
    outcome = with_host(lambda host: accept(host, path, read_document(path)))
    mark_replaceable(path)  # the edits are committed, so the next draft may take this file
    return report(outcome)


def discard_document(arguments: Namespace) -> int:
    path = arguments.document.absolute()
    return report(with_host(lambda _: discard(path, read_document(path))))


COMMANDS: Commands = {"compact": compact, "accept": accept_document, "discard": discard_document}
