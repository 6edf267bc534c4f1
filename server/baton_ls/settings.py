"""Settings: the user's config.toml, then the environment, then what the editor sends.

No file in a workspace is read, so a repository cannot set an endpoint, a key, an executable or approvals.
"""

import os
import re
import tomllib
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, get_args, get_origin

from baton_ls.codec import Codec, MismatchError, to_camel
from baton_ls.errors import BatonError
from baton_ls.home import config_path
from baton_ls.keys import learn_keys

Api = Literal["openai-chat", "openai-responses", "anthropic"]
Method = Literal["remote", "snapcompact", "handoff", "shake", "soft", "extract"]
_T = TypeVar("_T")

MODEL_VARIABLES = {
    "BATON_API": "api",
    "BATON_BASE_URL": "baseUrl",
    "BATON_MODEL": "name",
    "BATON_API_KEY": "apiKey",
    "BATON_CONTEXT_WINDOW": "contextWindow",
}


class NoModelError(BatonError):
    remedy = "set_up_model"

    def __init__(self) -> None:
        super().__init__("No model is set")


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    name: str = ""
    api: Api | None = None
    base_url: str = ""
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str = ""
    context_window: int | None = field(default=None, metadata={"ge": 1024})
    max_output_tokens: int | None = field(default=None, metadata={"ge": 16})
    reasoning: Literal["low", "medium", "high"] | None = None
    snapcompact: bool = False
    native_compaction: bool = False
    command: list[str] = field(default_factory=list)
    _key_owner: "ModelSettings | None" = None

    @property
    def is_set(self) -> bool:
        return bool(self.name or self.command)

    @property
    def key(self) -> str:
        """The key that these settings give: `apiKey`, or else the value of `apiKeyEnv`."""
        return (self.api_key or os.getenv(self.api_key_env, "")).strip()

    @property
    def key_owner(self) -> "ModelSettings":
        """The model that the key was set beside. With no address, another name can mean another host."""
        return self._key_owner or self


@dataclass(frozen=True, kw_only=True)
class CompactionSettings:
    enabled: bool = True
    method_order: list[Method] = field(
        default_factory=lambda: ["remote", "snapcompact", "handoff", "shake", "soft"]
    )
    reserve_tokens: int | None = field(default=None, metadata={"ge": 0})
    keep_recent_tokens: int | None = field(default=None, metadata={"ge": 0})
    threshold_percent: float | None = field(default=None, metadata={"ge": 1, "le": 100})
    threshold_tokens: int | None = field(default=None, metadata={"ge": 1})
    budget_tokens: int | None = field(default=None, metadata={"ge": 200})
    async_enabled: bool = True
    handoff_save_to_disk: bool = False
    parallel_windows: int | None = field(default=None, metadata={"ge": 1, "le": 32})
    remote_endpoint: str = ""
    prompt_override: str = ""
    custom_instructions: str = ""


@dataclass(frozen=True, kw_only=True)
class ApprovalSettings:
    accept_edits: bool = False
    allow_commands: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    max_steps: int = field(default=200, metadata={"ge": 1})
    command_timeout: int = field(default=120, metadata={"ge": 1})
    snapshots: bool = True  # keep copies of the workspace's files, so that rewind can put them back
    default: str = ""  # who runs a new session's turns
    # Who takes over, in order, when a quota or login has run out.
    fallback: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class PluginSettings:
    catch_up: bool = True  # tell a session what has happened in the sessions that are linked to it


@dataclass(frozen=True, kw_only=True)
class HostedAgentSettings:
    command: list[str] = field(metadata={"min_length": 1})
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: ModelSettings = field(default_factory=ModelSettings)
    summary_model: ModelSettings = field(default_factory=ModelSettings)
    models: dict[str, ModelSettings] = field(default_factory=dict)
    compaction: CompactionSettings = field(default_factory=CompactionSettings)
    approvals: ApprovalSettings = field(default_factory=ApprovalSettings)
    plugins: PluginSettings = field(default_factory=PluginSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    agents: dict[str, HostedAgentSettings] = field(default_factory=dict)

    def chat_model(self, choice: str = "") -> ModelSettings:
        """Returns the `[models.NAME]` table, or else that model on the default model's server."""
        if choice in self.models:
            return self.models[choice]
        if not choice or choice == self.model.name:
            return self.model
        # Limits and switches describe one model, so only the way to the server carries over.
        return replace(
            self.model,
            name=choice,
            context_window=None,
            max_output_tokens=None,
            reasoning=None,
            snapcompact=False,
            native_compaction=False,
            _key_owner=self.model.key_owner,
        )

    def summariser(self) -> ModelSettings | None:
        """Returns the model for summaries, if one is set. With only a name, it is on the default server."""
        own = self.summary_model
        if not own.is_set:
            return None
        # A key of its own is for its own vendor, and must not go to the default model's server.
        if own.command or own.base_url or own.api or own.api_key or own.api_key_env:
            return own
        given = {name: value for name, value in vars(own).items() if value and name != "name"}
        return replace(self.chat_model(own.name), **given)


def load_settings(editor: object = None) -> Settings:
    path = config_path()
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise BatonError(f"Cannot read {path} as UTF-8 TOML: {error}") from error
    variables = {key: value for name, key in MODEL_VARIABLES.items() if (value := os.environ.get(name))}
    settings = parse_settings(stored, str(path))
    for values, source in [
        ({"model": variables}, "the BATON_ variables"),
        (editor or {}, "the editor's settings"),
    ]:
        settings = _overlay(settings, parse_settings(values, source), values)
    return settings


def parse_settings(values: object, source: str) -> Settings:
    try:
        settings: Settings = _parsed(Settings, values)
    except MismatchError as error:
        raise BatonError(f"Fix {error.path or 'the outermost table'} in {source}: {error.problem}") from None
    models = [settings.model, settings.summary_model, *settings.models.values()]
    learn_keys(key for model in models for key in (model.key, os.getenv(model.api_key_env, "")))
    return settings


def _parsed(kind: Any, table: object, *path: str) -> Any:
    """Returns a table as an instance of `kind`. Any other value is checked with the table that holds it."""
    if isinstance(table, dict) and get_origin(kind) is dict:
        return {key: _parsed(get_args(kind)[1], value, *path, key) for key, value in table.items()}
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return table
    values = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        if not (found := _field_named(kind, key)) or found.name in values:
            problem = "it is given twice, in two spellings" if found else "there is no such setting"
            raise MismatchError([*path, key], problem)
        values[found.name] = _parsed(found.type, value, *path, to_camel(found.name))
    try:
        return Codec(kind).from_plain(values or table)
    except MismatchError as error:
        raise MismatchError([*path, error.path], error.problem) from None


def _field_named(table: Any, key: str) -> Field[object] | None:
    """Returns the field that a key names. Users may write `baseUrl`, `base_url` or `base-url`."""
    public = (each for each in fields(table) if not each.name.startswith("_"))
    return next((e for e in public if e.name.replace("_", "") == re.sub("[_-]", "", key).lower()), None)


def _overlay(base: _T, top: _T, table: Any) -> _T:
    """Returns `base` with those settings of `top` that were given in the table that it was parsed from."""
    given = {found.name: value for key, value in table.items() if (found := _field_named(base, key))}
    changes: dict[str, Any] = {}
    if isinstance(base, ModelSettings) and isinstance(top, ModelSettings):
        if top.api_key or top.api_key_env or _other_host(base, top, "base_url" in given):
            changes = {"api_key": None, "api_key_env": "", "_key_owner": None}
        elif base.name and top.name not in ("", base.name):
            changes = {"_key_owner": base.key_owner}
    for name, within in given.items():
        value = getattr(top, name)
        changes[name] = _overlay(getattr(base, name), value, within) if is_dataclass(value) else value
    return replace(base, **changes)  # type: ignore[type-var]


def _other_host(base: ModelSettings, top: ModelSettings, names_address: bool) -> bool:
    """Returns whether `top` leads to another host than `base`, so that the key of `base` must not follow."""
    if not (base.name or base.base_url):
        return False
    if names_address and url_origin(top.base_url) != url_origin(base.base_url):
        return True  # also when it is emptied, which means the vendor's host
    return not base.base_url and bool(top.api and base.api and top.api != base.api)


def url_origin(url: str) -> str:
    """Returns the host with its scheme and port, so that a key for https never travels in the clear."""
    return re.split(r"(?<![:/])[/?#]", url.strip().lower())[0]
