"""Each agent's plugin, as files in a folder from which that agent loads plugins by itself."""

import json
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from baton_ls import __version__
from baton_ls.errors import BatonError
from baton_ls.home import default_home, write_private
from baton_ls.plugins import SECONDS
from baton_ls.plugins.tools import TOLD_THE_CALLER, tool_list
from baton_ls.templates import read_prompt
from baton_ls.transcripts.homes import agent_home, folder_in

PluginState = Literal["absent", "installed", "outdated"]

_MARK = "Written by `baton install`"
_MANIFEST = {
    "name": "baton",
    "version": __version__,
    "description": f"Restores your words after a compaction, and tells what other agents did. {_MARK}.",
}
_TAKEOVER = "Take over this project's previous session, from any agent"
_TOLD = "|".join(TOLD_THE_CALLER)
_TIMEOUT = SECONDS + 5
# Codex starts a server with almost no environment, and these say where settings and sessions are.
_VARIABLES = [
    *("BATON_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_DB"),
    *("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "PI_CONFIG_DIR", "AIDER_CHAT_HISTORY_FILE"),
    *("COPILOT_HOME", "CLINE_DIR"),
]


@dataclass(frozen=True, slots=True)
class Package:
    home: Path  # the agent's own folder
    place: Path  # the folder or file that is Baton's
    files: dict[Path, str]  # the first one carries the mark

    def state(self) -> PluginState:
        if not self._is_marked():
            return "absent"
        return "outdated" if self.stale() else "installed"

    def stale(self) -> list[Path]:
        return [path for path, text in self.files.items() if _read(path) != text]

    def check_free(self) -> None:
        if not self._is_marked() and (self.place.is_file() or any(self.place.glob("*"))):
            raise BatonError(f"{self.place} was not written by Baton: move it away, and try again")

    def write(self) -> None:
        for path in self.stale():
            write_private(path, self.files[path])

    def remove(self) -> None:
        """Delete the plugin's files, and the folders that this leaves empty. The user's own files stay."""
        for path in reversed(self.files):  # the mark goes last, so that a failed removal can be repeated
            path.unlink(missing_ok=True)
            with suppress(OSError):
                for folder in path.parents[: path.parents.index(self.home)]:
                    folder.rmdir()

    def _is_marked(self) -> bool:
        return _MARK in _read(next(iter(self.files)))


def package_for(agent: str) -> Package:
    return _PACKAGES[agent](agent)


def hook_line(agent: str) -> str:
    """Returns the hook as a line for the agent's shell.

    It also succeeds once Baton itself has been removed.
    """
    words = _baton(*_hook(agent))
    if sys.platform == "win32":  # Codex and Gemini CLI use PowerShell
        return "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words) + "; exit 0"
    return f"{shlex.join(words)} || true"


def _claude(agent: str) -> Package:
    hooks = [{"type": "command", **_program(*_hook(agent)), "timeout": _TIMEOUT}]
    tools = "mcp__plugin_baton_baton__"
    command = _markdown(
        {
            "description": _TAKEOVER,
            "argument-hint": "[agent or topic]",
            "allowed-tools": f"{tools}handoff, {tools}list_sessions",
            "disable-model-invocation": True,
        },
        _takeover("$ARGUMENTS"),
    )
    events = {
        "SessionStart": [{"matcher": "compact", "hooks": hooks}],
        "UserPromptSubmit": [{"hooks": hooks}],
        "PreToolUse": [{"matcher": f"^{tools}({_TOLD})$", "hooks": hooks}],
    }
    files = {
        ".claude-plugin/plugin.json": _json(_MANIFEST),
        ".mcp.json": _json({"mcpServers": {"baton": _program("mcp")}}),
        "hooks/hooks.json": _json({"hooks": events, "modules": ["./limit.js"]}),
        "hooks/limit.js": _read(Path(__file__).with_name("limit.js")),
        "commands/takeover.md": command,
    }
    return _folder(agent, "skills/baton", files)


def _codex(agent: str) -> Package:
    """Returns a marketplace with one plugin, which `codex.py` then registers."""
    hooks = [{"type": "command", "command": hook_line(agent), "timeout": _TIMEOUT}]
    listed = {"name": "baton", "source": {"source": "local", "path": "./plugin"}}
    skill = _markdown({"name": "takeover", "description": _TAKEOVER}, _takeover(""))
    files = {
        "plugin/.codex-plugin/plugin.json": _json(_MANIFEST),
        "plugin/.mcp.json": _json({"mcpServers": {"baton": {**_program("mcp"), "env_vars": _VARIABLES}}}),
        "plugin/hooks/hooks.json": _json(
            {
                "hooks": {
                    "SessionStart": [{"matcher": "compact", "hooks": hooks}],
                    "UserPromptSubmit": [{"hooks": hooks}],
                }
            }
        ),
        "plugin/skills/takeover/SKILL.md": skill,
        "plugin/skills/takeover/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
        ".agents/plugins/marketplace.json": _json({"name": "baton", "plugins": [listed]}),
    }
    return _folder(agent, "baton", files)


def _gemini(agent: str) -> Package:
    hooks = [{"type": "command", "name": "baton", "command": hook_line(agent), "timeout": _TIMEOUT * 1000}]
    events = {
        "BeforeAgent": [{"hooks": hooks}],
        "AfterTool": [{"hooks": hooks}],
        "BeforeTool": [{"matcher": f"^mcp_baton_({_TOLD})$", "hooks": hooks}],
    }
    files = {
        "gemini-extension.json": _json({**_MANIFEST, "mcpServers": {"baton": _program("mcp")}}),
        "hooks/hooks.json": _json({"hooks": events}),
        "commands/baton/takeover.toml": _fields(
            {"description": _TAKEOVER, "prompt": _takeover("{{args}}")}, " ="
        ),
    }
    return _folder(agent, "extensions/baton", files)


def _opencode(agent: str) -> Package:
    settings = folder_in("XDG_CONFIG_HOME", Path.home() / ".config")  # on every system
    return _script(settings / "opencode", "plugins/baton.js", "opencode.js", agent, TOLD_THE_CALLER)


def _pi(agent: str) -> Package:
    if agent_home("omp") == agent_home("pi"):  # one variable moves both, and then they share the file
        agent = "pi"
    return _script(agent_home(agent), "extensions/baton.js", "pi.js", agent, tool_list())


_PACKAGES: dict[str, Callable[[str], Package]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "pi": _pi,
    "omp": _pi,
}
PLUGGABLE = tuple(_PACKAGES)  # the agents that Baton has a plugin for


def _folder(agent: str, place: str, files: dict[str, str]) -> Package:
    home = agent_home(agent)
    return Package(home, home / place, {home / place / name: text for name, text in files.items()})


def _script(home: Path, place: str, source: str, agent: str, tools: object) -> Package:
    values = {
        "hook": _baton(*_hook(agent)),
        "mcp": _baton("mcp"),
        "timeout": _TIMEOUT * 1000,
        "takeover": {"description": _TAKEOVER, "prompt": _takeover("")},
        "tools": tools,
    }
    code = "\n".join(_read(Path(__file__).with_name(name)) for name in ("hook.js", source))
    text = f"// {_MARK}, which also replaces it.\nconst BATON = {_json(values).strip()};\n\n{code}"
    return Package(home, home / place, {home / place: text})


def _hook(agent: str) -> list[str]:
    return ["hook", agent, str(default_home())]


def _baton(*words: str) -> list[str]:
    """Returns the command that runs Baton with no PATH, and no module of the user's in its way."""
    return [sys.executable, "-E", "-P", "-m", "baton_ls", *words]


def _program(*words: str) -> dict[str, object]:
    command, *arguments = _baton(*words)
    return {"command": command, "args": arguments}


def _takeover(arguments: str) -> str:
    return f"{read_prompt('takeover')}\n\n{arguments}".strip()


def _markdown(front: dict[str, object], body: str) -> str:
    return f"---\n{_fields(front, ':')}---\n{body}\n"


def _fields(values: dict[str, object], sign: str) -> str:
    """Returns the values as lines of YAML or TOML, in both of which JSON's strings and booleans are valid."""
    return "".join(f"{name}{sign} {_json(value)}" for name, value in values.items())


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""
