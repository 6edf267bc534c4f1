"""A scratch home in which each real agent uses a scripted model."""

import json
import os
from pathlib import Path

from tests.support.needs import TOOLS, missing, program
from tests.support.peer import _built_in_providers, is_isolated

PROGRAMS = TOOLS / "agents" / "node_modules" / ".bin"


def configure(home, url):
    """Writes each agent's settings under `home`, and returns the environment that they need."""
    if not is_isolated():
        raise RuntimeError("Other vendors' agents may only start under run_isolated")
    if not PROGRAMS.is_dir():
        missing(f"the real agents ({PROGRAMS})")
    for name, settings in _settings(url).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(settings if isinstance(settings, str) else json.dumps(settings, indent=2))
    folders = [PROGRAMS, TOOLS / "omp" / "node_modules" / ".bin", Path(program("node")).parent]
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([*map(str, folders), "/usr/bin", "/bin"]),  # without `baton`
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "scripted",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "PI_OFFLINE": "1",
        "DO_NOT_TRACK": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def _settings(url):
    codex = f"""\
# A comment of the user's.
model = "scripted"
model_provider = "local"
sandbox_mode = "danger-full-access"

[model_providers.local]
name = "local"
base_url = "{url}/v1"
wire_api = "responses"
"""
    opencode = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "scripted"},
        "models": {"scripted": {"limit": {"context": 200_000, "output": 8000}}},
    }
    models = [{"id": "scripted", "contextWindow": 200_000, "maxTokens": 8000, "input": ["text"]}]
    pi = {"api": "openai-completions", "baseUrl": f"{url}/v1", "apiKey": "scripted", "models": models}
    return {
        ".codex/config.toml": codex,
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
            "privacy": {"usageStatisticsEnabled": False},
        },
        ".config/opencode/opencode.json": {
            "$schema": "https://opencode.ai/config.json",
            "model": "scripted/scripted",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": opencode},
            "autoupdate": False,
        },
        # With any plugin, opencode waits until it has fetched this library, unless it seems to be there.
        ".config/opencode/node_modules/.keep": "",
        ".config/opencode/package-lock.json": {
            "packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}
        },
        ".pi/agent/models.json": {"providers": {"scripted": pi}},
        ".pi/agent/settings.json": {
            "defaultProvider": "scripted",
            "defaultModel": "scripted",
            "compaction": {"keepRecentTokens": 10},
        },
        ".omp/agent/models.yml": {"providers": {"scripted": pi}},
        ".omp/agent/config.yml": {
            "compaction": {"methodOrder": ["soft"], "keepRecentTokens": 10},
            "disabledProviders": _built_in_providers(),
            "startup": {"checkUpdate": False, "setupWizard": False},
            "marketplace": {"autoUpdate": "off"},
        },
    }
