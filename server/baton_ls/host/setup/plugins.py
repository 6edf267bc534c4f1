"""Putting Baton into other agents, taking it out, and telling how each stands. All of it blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from baton_ls.errors import BatonError
from baton_ls.plugins import claude, codex, journal
from baton_ls.plugins.packages import PLUGGABLE, Package, PluginState, package_for
from baton_ls.programs import find_program, title_of


@dataclass(frozen=True, slots=True)
class Plugin:
    agent: str
    title: str
    found: bool  # the agent's program is on PATH
    state: PluginState  # an outdated plugin is mended by installing again


@dataclass(slots=True)
class PluginChange:
    agent: str
    title: str
    lines: list[str] = field(default_factory=list)  # what was or would be done, and what is left to the user
    error: str = ""


def plugins() -> list[Plugin]:
    """Returns how the plugin stands in each agent that has one. No agent is started to find that out."""
    return [Plugin(agent, title_of(agent), bool(find_program(agent)), _state(agent)) for agent in PLUGGABLE]


def install(agents: Sequence[str] = (), *, dry_run: bool = False) -> list[PluginChange]:
    """Install the plugin, by default into every agent that is found, or that has the plugin already."""
    chosen = _named(agents) or [each.agent for each in plugins() if each.found or each.state != "absent"]
    if not chosen:
        raise BatonError(f"No agent was found on PATH: install one, or name one of {', '.join(PLUGGABLE)}")
    return [_change(agent, _install, dry_run) for agent in chosen]


def uninstall(agents: Sequence[str] = (), *, dry_run: bool = False) -> list[PluginChange]:
    """Remove the plugin, by default from every agent that has the plugin."""
    chosen = _named(agents) or [each.agent for each in plugins() if each.state != "absent"]
    return [_change(agent, _uninstall, dry_run) for agent in chosen]


def examine_plugins() -> tuple[list[str], list[str]]:
    """Returns the lines and the fixes for `baton doctor`."""
    lines, fixes = [], []
    for each in plugins():
        if each.state == "absent":
            if each.found:
                lines.append(f"{each.title}: Baton is not in it. `baton install {each.agent}` adds it")
            continue
        run = journal.last_run(each.agent)
        last = (
            f"On {run.when} its hook {run.detail if run.ok else 'failed'}"
            if run
            else "It has added nothing yet"
        )
        lines.append(f"{each.title}: {each.state}. {last}")
        if each.state == "outdated":
            fixes.append(f"Run `baton install {each.agent}`: its plugin is incomplete, or from another Baton")
        if run and not run.ok:
            fixes.append(f"The last hook in {each.title} failed: {run.detail} (see {journal.path()})")
        if each.agent == "claude":
            fixes += claude.conflicts(package_for(each.agent))
    return lines or [f"None of {', '.join(map(title_of, PLUGGABLE))} was found on PATH"], fixes


def _named(agents: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(each.lower() for each in agents))
    if unknown := [each for each in names if each not in PLUGGABLE]:
        raise BatonError(f"Baton has no plugin for {unknown[0]!r}: choose from {', '.join(PLUGGABLE)}")
    return names


def _state(agent: str) -> PluginState:
    package = package_for(agent)
    try:
        return _checked_state(agent, package)
    except BatonError:  # installing or uninstalling names the cause
        return "absent" if package.state() == "absent" else "outdated"


def _checked_state(agent: str, package: Package) -> PluginState:
    state = package.state()
    if agent != "codex":
        return state
    if state == "absent":
        return "outdated" if codex.is_listed(package) else state
    return state if codex.is_registered(package) else "outdated"


def _change(agent: str, steps: Callable[[str, Package, bool], Iterator[str]], dry_run: bool) -> PluginChange:
    """Changes one agent's plugin. A failure is returned, so that it does not stop the other agents."""
    change = PluginChange(agent, title_of(agent))
    try:
        for line in steps(agent, package_for(agent), dry_run):
            change.lines.append(line)
    except (BatonError, OSError) as error:
        change.error = str(error)
    return change


def _install(agent: str, package: Package, dry_run: bool) -> Iterator[str]:
    package.check_free()
    state = _checked_state(agent, package)
    if state == "installed":
        yield f"Already installed in {package.place}"
    else:
        if agent == "codex":
            codex.check_ready(package)
        if not dry_run:
            package.write()
            if agent == "codex":
                codex.register(package, is_new=state == "absent")
            elif agent == "claude" and state == "absent":
                claude.confirm_loaded(package)
        yield f"{'Would write' if dry_run else 'Wrote'} {package.place}"
        yield "It adds hooks, which run Baton at each prompt and after a compaction"
        tools = "tools" if agent in ("pi", "omp") else "an MCP server"
        yield f"It adds {tools}, with which the agent can search and hand off this project's sessions"
        if agent == "codex":
            had = "Would have" if dry_run else "Had"
            yield f"{had} Codex list the plugin and trust its hooks, in {codex.settings_path(package)}"
    if agent == "claude":
        yield from claude.conflicts(package)
    if state != "installed" and not dry_run:
        command = "$baton:takeover" if agent == "codex" else "/baton:takeover"
        yield f"It works from the next start. `{command}` takes over the previous session of any agent"


def _uninstall(agent: str, package: Package, dry_run: bool) -> Iterator[str]:
    if _checked_state(agent, package) == "absent":
        yield "Not installed"
    if agent == "codex" and codex.is_listed(package):
        if not dry_run:
            codex.unregister(package)
        yield f"{'Would take' if dry_run else 'Took'} its tables out of {codex.settings_path(package)}"
    if package.state() != "absent":
        if not dry_run:
            package.remove()
        yield f"{'Would remove' if dry_run else 'Removed'} {package.place}"
