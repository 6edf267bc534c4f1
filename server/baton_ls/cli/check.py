"""`baton check`, which a commit hook may run."""

from argparse import Namespace
from pathlib import Path

from baton_ls.cli.arguments import Commands
from baton_ls.cli.output import show, tell
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import check_file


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


COMMANDS: Commands = {"check": check}
