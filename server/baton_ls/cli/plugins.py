"""Commands that put Baton into other agents, and take it out."""

from argparse import Namespace

from baton_ls.cli.output import show, tell
from baton_ls.host.setup import plugins


def install(arguments: Namespace) -> int:
    return _report(plugins.install(arguments.agents, dry_run=arguments.dry_run))


def uninstall(arguments: Namespace) -> int:
    changes = plugins.uninstall(arguments.agents, dry_run=arguments.dry_run)
    if not changes:
        show("Baton is installed in no agent")
    return _report(changes)


def _report(changes: list[plugins.PluginChange]) -> int:
    for change in changes:
        if change.lines:
            show("\n  ".join([change.title, *change.lines]))
        if change.error:
            tell(f"baton: {change.title}: {change.error}")
    return int(any(change.error for change in changes))


COMMANDS = {"install": install, "uninstall": uninstall}
