"""The agents that Baton can host, and what is known of each."""

import os
from dataclasses import dataclass, field, replace

from baton_ls.errors import BatonError
from baton_ls.programs import find_program
from baton_ls.programs import title_of as title_of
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
    login: tuple[str, ...] = ()  # the command with which a user logs in; it needs no other package

    @property
    def install(self) -> str:
        """The command that installs or updates it, if that is known."""
        return self.package and f"npm install -g {self.package}"

    def locate(self) -> str:
        """Returns the full path of its program. It blocks."""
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
        login=("claude-agent-acp", "--cli", "auth", "login"),
    ),
    AgentProgram(
        "codex",
        "Codex",
        ("codex-acp",),
        package="@agentclientprotocol/codex-acp",
        login=("codex-acp", "login"),
    ),
    AgentProgram(
        "gemini", "Gemini CLI", ("gemini", "--acp"), package="@google/gemini-cli", login=("gemini",)
    ),
    AgentProgram(
        "opencode",
        "opencode",
        ("opencode", "acp"),
        {"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"},  # only its log tells of a spent quota
        package="opencode-ai",
        login=("opencode", "auth", "login"),
    ),
)


def agent_programs(settings: Settings) -> dict[str, AgentProgram]:
    """Returns the built-in agents and the user's.

    A table with a built-in name replaces that agent's command.
    """
    programs = {each.name: each for each in BUILT_IN}
    for name, table in settings.agents.items():
        known = programs.get(name, AgentProgram(name, title_of(name), ()))
        programs[name] = replace(known, command=tuple(table.command), env=known.env | table.env, package="")
    return {name: each for name, each in programs.items() if name not in (OWN, WAIT)}


def agent_named(settings: Settings, typed: str, *others: str) -> str:
    """Returns the name as Baton spells it, from one in any letter case."""
    names = [OWN, *agent_programs(settings), *others]
    if found := [typed] * (typed in names) or [each for each in names if each.casefold() == typed.casefold()]:
        return found[0]
    raise BatonError(f"There is no agent {typed}: choose from {', '.join(names)}", remedy="change_agent")


def with_known_agents(settings: Settings) -> Settings:
    """Returns the settings with agents' names checked, so that a typo shows before the quota runs out."""

    def known(setting: str, typed: str, *others: str) -> str:
        try:
            return agent_named(settings, typed, *others)
        except BatonError as error:
            raise BatonError(f"Fix agent.{setting} in the settings. {error}") from None

    agent = settings.agent
    fallback = [known("fallback", each, WAIT) for each in agent.fallback]
    default = agent.default and known("default", agent.default)
    return replace(settings, agent=replace(agent, default=default, fallback=fallback))


def environment(program: AgentProgram, settings: Settings) -> dict[str, str]:
    """Returns the user's environment without the keys of Baton's own models, which an agent might bill."""
    models = [settings.model, settings.summary_model, *settings.models.values()]
    keys = {model.key for model in models} - {""}
    kept = {name: value for name, value in os.environ.items() if value.strip() not in keys}
    kept.pop("BATON_API_KEY", None)
    # Baton's hook stays silent under this variable, because the host restores the user's words itself.
    return kept | {"BATON_HOSTED": "1"} | program.env
