"""How vendors, models and servers differ, as data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from baton_ls.session.entries import Stop
from baton_ls.settings import Api


@dataclass(frozen=True, slots=True)
class Quirks:
    output_field: str = "max_tokens"  # in Chat Completions
    unsent: frozenset[str] = frozenset()  # optional fields that the server refuses
    alternating: bool = False  # its chat template refuses two user messages in a row
    other_key_header: str = ""  # tried when the key is refused as a Bearer token
    # Stand-ins for private fields that the server demands, for turns that another model wrote.
    reply_defaults: Mapping[str, Any] = field(default_factory=dict)
    call_defaults: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Vendor:
    host: str
    path: str
    api: Api
    key_variable: str = ""
    example: str = ""  # a current model, for every text and template that suggests one
    models: str = ""  # a pattern for the names that mean this vendor when no address is given
    other_hosts: str = ""  # a pattern
    url_variable: str = ""  # moves the vendor's models, and the keys in its variables, to a gateway
    token_variable: str = ""  # holds the gateway's key, where `key_variable` may hold the vendor's
    states_limits: bool = False  # its list of models gives their windows
    quirks: Quirks = field(default_factory=Quirks)


OPENAI = Vendor(
    "api.openai.com",
    "/v1",
    "openai-responses",
    "OPENAI_API_KEY",
    example="gpt-6.2-sol",
    models=r"gpt-\d|o\d|chatgpt-|codex-",
    other_hosts=r"[a-z]{2}\.api\.openai\.com",
    url_variable="OPENAI_BASE_URL",
    quirks=Quirks(output_field="max_completion_tokens"),
)
ANTHROPIC = Vendor(
    "api.anthropic.com",
    "/v1",
    "anthropic",
    "ANTHROPIC_API_KEY",
    example="claude-sonnet-5-6",
    models="claude-",
    url_variable="ANTHROPIC_BASE_URL",
    token_variable="ANTHROPIC_AUTH_TOKEN",
    states_limits=True,
)
GEMINI = Vendor(
    "generativelanguage.googleapis.com",
    "/v1beta/openai",
    "openai-chat",
    "GEMINI_API_KEY",
    example="gemini-3.8-flash",
    models="gemini-",
    quirks=Quirks(
        unsent=frozenset({"prompt_cache_key"}),
        # Google documents this value for calls that Gemini did not make.
        call_defaults={
            "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
        },
    ),
)
OPENROUTER = Vendor(
    "openrouter.ai",
    "/api/v1",
    "openai-chat",
    "OPENROUTER_API_KEY",
    example="anthropic/claude-sonnet-5.6",
    states_limits=True,
)
DEEPSEEK = Vendor(
    "api.deepseek.com",
    "/v1",
    "openai-chat",
    "DEEPSEEK_API_KEY",
    example="deepseek-flash",
    states_limits=True,
    quirks=Quirks(reply_defaults={"reasoning_content": ""}),
)
VENDORS = [OPENAI, ANTHROPIC, GEMINI, OPENROUTER, DEEPSEEK]
# Each Azure customer has a host of their own, so it has no default address and no variable for its key.
AZURE = Vendor(
    "",
    "/openai/v1",
    "openai-responses",
    other_hosts=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    quirks=Quirks(other_key_header="api-key"),
)


@dataclass(frozen=True, slots=True)
class Family:
    """Closed models that share a name. The table of windows lacks the newest, and every output limit."""

    pattern: str
    maker: str  # as the table of windows calls it
    window: int  # for a model that the table does not list
    max_output: int
    reserved: int = 0  # the part of a listed window that only output may use

    def makers_name(self, name: str) -> str:
        """Gateways write Claude's version with a dot, where Anthropic has a hyphen."""
        bare = _bare_name(name)
        return bare.replace(".", "-") if self.maker == "anthropic" else bare


# Open models are absent, since whoever serves one chooses its window.
_FAMILIES = [
    Family(r"claude-3", "anthropic", 200_000, 4_096),
    Family(r"claude-", "anthropic", 200_000, 32_000),
    Family(r"gpt-[5-9].*-chat", "openai", 128_000, 16_384),
    Family(r"gpt-[5-9]", "openai", 272_000, 64_000, reserved=128_000),
    Family(r"gpt-4[.o]", "openai", 128_000, 16_384),
    Family(r"o[134]\b", "openai", 200_000, 64_000),
    Family(r"gemini-", "google", 1_000_000, 64_000),
    Family(r"deepseek-(flash|v4)", "deepseek", 128_000, 64_000),
]


def family_of(name: str) -> Family | None:
    return next((each for each in _FAMILIES if re.match(each.pattern, _bare_name(name))), None)


def _bare_name(name: str) -> str:
    """Returns the name without a gateway's prefix, as in `anthropic/claude-…` or `us.anthropic.claude-…`."""
    return re.sub(r"^([a-z-]+\.)+", "", name.lower().rpartition("/")[2])


# The reasons that servers give for the end of a reply. Any other means that the reply is not whole.
_STOPS: dict[Stop, str] = {
    "end": "stop|stop_sequence|end|end_turn|eos|eos_token|completed?|tool_calls?|tool_use|function_call",
    "length": "length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded",
    "refusal": "refusal|content_filter.*|guardrail_intervened|safety|sensitive|recitation|prohibited_content",
}


def stop_of(reason: str) -> Stop | None:
    return next((stop for stop, pattern in _STOPS.items() if re.fullmatch(pattern, reason, re.I)), None)


# These refuse tools on Chat Completions while they reason.
NEEDS_RESPONSES = re.compile(r"gpt-[5-9]|codex-")
# Claude models before 4.6, and other models behind Anthropic's API, think to a budget and not adaptively.
BUDGETED_THINKING = re.compile(r"^(?!.*claude-)|claude-3|claude-[a-z]+-4(?![-.][6-9]\b)")

# Fields that only save money or add detail, so a request can do without one that is refused.
_OPTIONAL = re.compile(r"prompt_cache_key|stream_options|cache_control|reasoning\.summary")
_UNKNOWN = re.compile(r"unknown|unrecogni[sz]ed|unsupported|not (supported|permitted|allowed)|verified", re.I)


def learn(quirks: Quirks, said: str) -> Quirks:
    """Adds the quirks that a refusal reveals, for servers that are not listed here."""
    if _UNKNOWN.search(said):
        if "max_tokens" in said and "max_completion_tokens" in said:
            return replace(quirks, output_field="max_completion_tokens")
        return replace(quirks, unsent=quirks.unsent.union(_OPTIONAL.findall(said)))
    return replace(quirks, alternating=True) if "roles must alternate" in said else quirks
