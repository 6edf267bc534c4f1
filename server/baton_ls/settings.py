"""Settings: the user's config.toml, then the environment, then what the editor sends.

No file in a workspace is read, so a repository cannot set an endpoint, a key, an executable or approvals.
"""

import os
import re
import tomllib
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from baton_ls.errors import BatonError
from baton_ls.home import config_path
from baton_ls.keys import learn_keys

Api = Literal["openai-chat", "openai-responses", "anthropic"]
Method = Literal["remote", "snapcompact", "handoff", "shake", "soft", "extract"]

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


def _normalised(key: str) -> str:
    return key.replace("_", "").replace("-", "").lower()


class _Table(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_any_spelling(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        names = {_normalised(name): to_camel(name) for name in cls.model_fields}
        spelled = {names.get(_normalised(key), key): value for key, value in table.items()}
        if len(spelled) < len(table):
            raise ValueError("a setting is given twice, in two spellings")
        return spelled


_T = TypeVar("_T", bound=_Table)


class ModelSettings(_Table):
    name: str = ""
    api: Api | None = None
    base_url: str = ""
    api_key: SecretStr | None = None
    api_key_env: str = ""
    context_window: int | None = Field(default=None, ge=1024)
    max_output_tokens: int | None = Field(default=None, ge=16)
    reasoning: Literal["low", "medium", "high"] | None = None
    snapcompact: bool = False
    native_compaction: bool = False
    command: list[str] = []
    _key_owner: "ModelSettings | None" = None

    @property
    def is_set(self) -> bool:
        return bool(self.name or self.command)

    @property
    def key(self) -> str:
        """The key that these settings give: `apiKey`, or else the value of `apiKeyEnv`."""
        return (self.api_key.get_secret_value() if self.api_key else os.getenv(self.api_key_env, "")).strip()

    @property
    def key_owner(self) -> "ModelSettings":
        """The model that the key was set beside. With no address, another name can mean another host."""
        return self._key_owner or self

    def with_key_of(self, owner: "ModelSettings") -> Self:
        copy = self.model_copy()
        copy._key_owner = owner.key_owner
        return copy


class CompactionSettings(_Table):
    enabled: bool = True
    method_order: list[Method] = ["remote", "snapcompact", "handoff", "shake", "soft"]
    reserve_tokens: int | None = Field(default=None, ge=0)
    keep_recent_tokens: int | None = Field(default=None, ge=0)
    threshold_percent: float | None = Field(default=None, ge=1, le=100)
    threshold_tokens: int | None = Field(default=None, ge=1)
    budget_tokens: int | None = Field(default=None, ge=200)
    async_enabled: bool = True
    handoff_save_to_disk: bool = False
    parallel_windows: int | None = Field(default=None, ge=1, le=32)
    remote_endpoint: str = ""
    prompt_override: str = ""
    custom_instructions: str = ""


class ApprovalSettings(_Table):
    accept_edits: bool = False
    allow_commands: list[str] = []


class AgentSettings(_Table):
    max_steps: int = Field(default=200, ge=1)
    command_timeout: int = Field(default=120, ge=1)
    snapshots: bool = True  # keep copies of the workspace's files, so that rewind can put them back
    default: str = ""  # who runs a new session's turns
    fallback: list[str] = []  # who takes over, in order, when a quota or login has run out


class PluginSettings(_Table):
    catch_up: bool = True  # tell a session what has happened in the sessions that are linked to it


class HostedAgentSettings(_Table):
    command: list[str] = Field(min_length=1)
    env: dict[str, str] = {}


class Settings(_Table):
    model: ModelSettings = Field(default_factory=ModelSettings)
    summary_model: ModelSettings = Field(default_factory=ModelSettings)
    models: dict[str, ModelSettings] = {}
    compaction: CompactionSettings = Field(default_factory=CompactionSettings)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    plugins: PluginSettings = Field(default_factory=PluginSettings)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    agents: dict[str, HostedAgentSettings] = {}

    def chat_model(self, choice: str = "") -> ModelSettings:
        """A `[models.NAME]` table, or else another model on the default model's server."""
        if choice in self.models:
            return self.models[choice]
        if not choice or choice == self.model.name:
            return self.model
        # Limits and switches describe one model, so only the way to the server carries over.
        return self.model.model_copy(
            update={"name": choice}
            | dict.fromkeys(["context_window", "max_output_tokens", "reasoning"])
            | dict.fromkeys(["snapcompact", "native_compaction"], False)
        ).with_key_of(self.model)

    def summariser(self) -> ModelSettings | None:
        """The separate model for summaries. Given only a name, it is on the default model's server."""
        own = self.summary_model
        if not own.is_set:
            return None
        # A key of its own is for its own vendor, and must not go to the default model's server.
        if own.command or own.base_url or own.api or own.api_key or own.api_key_env:
            return own
        shared = self.chat_model(own.name)
        return _overlay(shared, own.model_copy(update={"name": shared.name}))


def load_settings(editor: object = None) -> Settings:
    path = config_path()
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise BatonError(f"Cannot read {path} as UTF-8 TOML: {error}") from error
    variables = {key: value for name, key in MODEL_VARIABLES.items() if (value := os.environ.get(name))}
    settings = parse_settings(stored, str(path))
    settings = _overlay(settings, parse_settings({"model": variables}, "the BATON_ variables"))
    return _overlay(settings, parse_settings(editor or {}, "the editor's settings"))


def parse_settings(values: object, source: str) -> Settings:
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        name = ".".join(map(str, first["loc"])) or "the outermost table"
        raise BatonError(f"Fix {name} in {source}: {problem}") from None
    models = [settings.model, settings.summary_model, *settings.models.values()]
    learn_keys(key for model in models for key in (model.key, os.getenv(model.api_key_env, "")))
    return settings


def _overlay(base: _T, top: _T) -> _T:
    changes: dict[str, Any] = {}
    if isinstance(base, ModelSettings) and isinstance(top, ModelSettings):
        if top.api_key or top.api_key_env or _other_host(base, top):
            base = base.model_copy(update={"api_key": None, "api_key_env": ""})
            base._key_owner = None
        elif base.name and top.name not in ("", base.name):
            base = base.with_key_of(base)
    for name in top.model_fields_set:
        value = getattr(top, name)
        changes[name] = _overlay(getattr(base, name), value) if isinstance(value, _Table) else value
    return base.model_copy(update=changes)


def _other_host(base: ModelSettings, top: ModelSettings) -> bool:
    """A key set beside one model's address must not follow a later layer to another host."""
    if not (base.name or base.base_url):
        return False
    if "base_url" in top.model_fields_set and url_origin(top.base_url) != url_origin(base.base_url):
        return True  # also when it is emptied, which means the vendor's host
    return not base.base_url and bool(top.api and base.api and top.api != base.api)


def url_origin(url: str) -> str:
    """The host with its scheme and port, so that a key meant for https does not travel in the clear."""
    return re.split(r"(?<![:/])[/?#]", url.strip().lower())[0]
