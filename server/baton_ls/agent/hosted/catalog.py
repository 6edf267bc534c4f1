"""The agents that Baton can host, and what is known of each."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from baton_ls.agent.runner import AgentOption
from baton_ls.errors import BatonError
from baton_ls.programs import find_program
from baton_ls.settings import Settings

OWN = "baton"  # the name of Baton's own loop
WAIT = "wait"  # in the place of an agent: the same one, once its quota is back


@dataclass(frozen=True, slots=True)
class AgentProgram:
    name: str
    title: str
    command: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    package: str = ""  # the npm package that has the command
    login: str = ""  # the command with which a user logs in

    @property
    def install(self) -> str:
        """The command that installs or updates it, if that is known."""
        return self.package and f"npm install -g {self.package}"

    def locate(self) -> str:
        """The full path of its program. It blocks."""
        if path := find_program(self.command[0]):
            return path
        cure = f"install it with `{self.install}`" if self.install else f"check agents.{self.name}.command"
        raise BatonError(f"{self.title} needs {self.command[0]}, which was not found: {cure}")


BUILT_IN = (
    AgentProgram(
        "claude",
        "Claude Code",
        ("claude-agent-acp",),
        package="@agentclientprotocol/claude-agent-acp",
        login="claude auth login",
    ),
    AgentProgram(
        "codex", "Codex", ("codex-acp",), package="@agentclientprotocol/codex-acp", login="codex login"
    ),
    AgentProgram("gemini", "Gemini CLI", ("gemini", "--acp"), package="@google/gemini-cli", login="gemini"),
    AgentProgram(
        "opencode", "opencode", ("opencode", "acp"), package="opencode-ai", login="opencode auth login"
    ),
)


@dataclass(frozen=True, slots=True)
class Quirks:
    keeps_folder: bool = False  # a `cd` in one command lasts until the next
    hides_exit_codes: bool = False  # a command that failed is reported as completed


# By the name that an agent gives for itself, so that they also hold under a name of the user's.
QUIRKS = {
    "@agentclientprotocol/claude-agent-acp": Quirks(keeps_folder=True),
    "gemini-cli": Quirks(hides_exit_codes=True),  # seen in 0.72
}


PLANS, ASKS = 0, 1
_MODES = ("mode", "collaboration_mode")  # Codex plans by the second
# Modes by how much an agent may do in them unasked. One that is not listed is taken to ask.
_FREEDOM = {
    mode: level
    for level, modes in enumerate(
        [
            ("plan", "architect"),
            ("default", "ask", "read-only"),
            ("acceptEdits", "autoEdit"),
            ("workspace-write",),  # commands too, in a sandbox
            ("auto", "agent"),  # whatever a model judges safe
            ("bypassPermissions", "agent-full-access", "yolo", "build"),
        ]
    )
    for mode in modes
}


def agent_programs(settings: Settings) -> dict[str, AgentProgram]:
    """The built-in agents and the user's. A table with a built-in name replaces that agent's command."""
    programs = {each.name: each for each in BUILT_IN}
    for name, table in settings.agents.items():
        login = programs[name].login if name in programs else ""
        programs[name] = AgentProgram(name, title_of(name), tuple(table.command), table.env, login=login)
    return {name: each for name, each in programs.items() if name not in (OWN, WAIT)}


def agent_named(settings: Settings, typed: str, *others: str) -> str:
    """The name as Baton spells it, from one in any letter case."""
    names = [OWN, *agent_programs(settings), *others]
    if found := [typed] * (typed in names) or [each for each in names if each.casefold() == typed.casefold()]:
        return found[0]
    raise BatonError(f"There is no agent {typed}: choose from {', '.join(names)}", remedy="change_agent")


def with_known_agents(settings: Settings) -> Settings:
    """A misspelled fallback is refused now, and not skipped on the day that the quota runs out."""

    def known(setting: str, typed: str, *others: str) -> str:
        try:
            return agent_named(settings, typed, *others)
        except BatonError as error:
            raise BatonError(f"Fix agent.{setting} in the settings. {error}") from None

    agent = settings.agent
    fallback = [known("fallback", each, WAIT) for each in agent.fallback]
    names = {"default": agent.default and known("default", agent.default), "fallback": fallback}
    return settings.model_copy(update={"agent": agent.model_copy(update=names)})


def freedom(options: Sequence[AgentOption]) -> int:
    """How much an agent with these options may do unasked. Baton's own loop has none, and asks."""
    modes = {each.category: _FREEDOM.get(each.current, ASKS) for each in options if each.category in _MODES}
    return PLANS if PLANS in modes.values() else modes.get("mode", ASKS)


def restrictions(options: Sequence[AgentOption], allowed: int) -> dict[str, str]:
    """The values, by option, that bring an agent as near to that freedom as it gets."""
    wanted = {}
    for option in options:
        if option.category in _MODES and _FREEDOM.get(option.current, ASKS) > allowed:
            known = sorted((each for each, _ in option.values if each in _FREEDOM), key=_FREEDOM.__getitem__)
            if fitting := [each for each in known if _FREEDOM[each] <= allowed] or known[:1]:
                wanted[option.id] = fitting[-1]
    return wanted


def title_of(name: str) -> str:
    return "Baton" if name == OWN else next((each.title for each in BUILT_IN if each.name == name), name)


def environment(program: AgentProgram, settings: Settings) -> dict[str, str]:
    """The user's, less the keys of Baton's own models: an agent that found one might bill it."""
    models = [settings.model, settings.summary_model, *settings.models.values()]
    keys = {model.key for model in models} - {""}
    kept = {name: value for name, value in os.environ.items() if value.strip() not in keys}
    kept.pop("BATON_API_KEY", None)
    # Baton's hook stays silent under this variable, because the host restores the user's words itself.
    return kept | {"BATON_HOSTED": "1"} | program.env
