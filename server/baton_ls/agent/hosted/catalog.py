"""The agents that Baton can host, and what is known of each."""

import os
from dataclasses import dataclass, field

from baton_ls.errors import BatonError
from baton_ls.programs import find_program
from baton_ls.settings import Settings

OWN = "baton"  # the name of Baton's own loop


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


def agent_programs(settings: Settings) -> dict[str, AgentProgram]:
    """The built-in agents and the user's. A table with a built-in name replaces that agent's command."""
    programs = {each.name: each for each in BUILT_IN}
    for name, table in settings.agents.items():
        login = programs[name].login if name in programs else ""
        programs[name] = AgentProgram(name, title_of(name), tuple(table.command), table.env, login=login)
    programs.pop(OWN, None)
    return programs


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
