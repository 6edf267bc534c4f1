"""How vendors, models and servers differ, as data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from baton_ls.settings import Api


@dataclass(frozen=True, slots=True)
class Quirks:
    output_field: str = "max_tokens"  # in Chat Completions
    unsent: frozenset[str] = frozenset()  # optional fields that the server refuses
    alternating: bool = False  # its chat template refuses two user messages in a row
    cache_control: bool = False  # in Chat Completions, Claude models cache only when asked to
    # Stand-ins for private fields that the server demands, for turns that another model wrote.
    reply_defaults: Mapping[str, Any] = field(default_factory=dict)
    call_defaults: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Vendor:
    host: str
    path: str
    api: Api
    key_variable: str
    models: str = ""  # names that mean this vendor when no address is given
    quirks: Quirks = field(default_factory=Quirks)


OPENAI = Vendor(
    "api.openai.com",
    "/v1",
    "openai-responses",
    "OPENAI_API_KEY",
    models=r"gpt-\d|o\d|chatgpt-|codex-",
    quirks=Quirks(output_field="max_completion_tokens"),
)
ANTHROPIC = Vendor("api.anthropic.com", "/v1", "anthropic", "ANTHROPIC_API_KEY", "claude-")
GEMINI = Vendor(
    "generativelanguage.googleapis.com",
    "/v1beta/openai",
    "openai-chat",
    "GEMINI_API_KEY",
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
    "openrouter.ai", "/api/v1", "openai-chat", "OPENROUTER_API_KEY", quirks=Quirks(cache_control=True)
)
DEEPSEEK = Vendor(
    "api.deepseek.com",
    "/v1",
    "openai-chat",
    "DEEPSEEK_API_KEY",
    quirks=Quirks(reply_defaults={"reasoning_content": ""}),
)
VENDORS = [OPENAI, ANTHROPIC, GEMINI, OPENROUTER, DEEPSEEK]

# Pattern, window, output. Open models are absent: whoever serves one chooses its window.
FAMILIES = [
    (r"claude-3", 200_000, 4_096),
    (r"claude-", 200_000, 32_000),
    (r"gpt-[5-9].*-chat", 128_000, 16_384),
    (r"gpt-[5-9]", 272_000, 64_000),  # 400,000 in all, of which this much may be input
    (r"gpt-4\.1", 1_047_576, 32_768),
    (r"gpt-4o", 128_000, 16_384),
    (r"o[134]\b", 200_000, 64_000),
    (r"gemini-", 1_048_576, 64_000),
    (r"deepseek-(chat|reasoner|v4)", 128_000, 8_192),
]
# Claude models before 4.6, and other models behind Anthropic's API, think to a budget and not adaptively.
BUDGETED_THINKING = re.compile(r"^(?!.*claude-)|claude-3|claude-[a-z]+-4(?![-.][6-9]\b)")

# Fields that only save money or add detail, so a request can do without one that is refused.
_OPTIONAL = re.compile(r"prompt_cache_key|stream_options|cache_control|reasoning\.summary")
_UNKNOWN = re.compile(r"unknown|unrecogni[sz]ed|unsupported|not (supported|permitted|allowed)|verified", re.I)


def learn(quirks: Quirks, said: str) -> Quirks:
    """The quirks that a refusal reveals, for servers that the tables do not know."""
    if _UNKNOWN.search(said):
        if "max_tokens" in said and "max_completion_tokens" in said:
            return replace(quirks, output_field="max_completion_tokens")
        return replace(quirks, unsent=quirks.unsent.union(_OPTIONAL.findall(said)))
    return replace(quirks, alternating=True) if "roles must alternate" in said else quirks
