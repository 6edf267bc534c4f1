"""Files that the host writes for a person to open. All of it blocks."""

import os
import secrets
import time
from pathlib import Path

from baton_ls.brief.masking import safe_text
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, config_path, home, write_private
from baton_ls.host.documents.targets import Target, exports_folder
from baton_ls.providers.quirks import ANTHROPIC, OPENAI
from baton_ls.session.log import Log
from baton_ls.transcripts.export import to_markdown

_EXAMPLE_CONFIG = f"""\
# Baton's settings. With no model it still hands off any agent's session.
# Take the # off one block below, save, then check it with `baton doctor`.

# [model]
# name = "{ANTHROPIC.example}"   # the key is read from ANTHROPIC_API_KEY

# [model]
# name = "{OPENAI.example}"   # the key is read from OPENAI_API_KEY

# [model]
# name = "qwen3-coder"   # any OpenAI-compatible server: Ollama, llama.cpp, vLLM, OpenRouter
# baseUrl = "http://localhost:11434/v1"
# apiKeyEnv = "MY_KEY"   # the variable that holds its key, if it needs one
"""


def config_file() -> Path:
    if not config_path().exists():
        write_private(config_path(), _EXAMPLE_CONFIG)
    return config_path()


def report_file(name: str, text: str, session_id: str = "") -> Path:
    path = (artifacts_folder(session_id) if session_id else home()) / name
    write_private(path, safe_text(text))
    return path


def export_file(log: Log, chosen: str = "", overwrite: bool = False) -> Path:
    """Writes an export. By default it gets a new name, in a folder that outlives the session."""
    if not chosen:
        path = exports_folder() / f"session-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.md"
        write_private(path, to_markdown(log))
        return path
    path = Path(os.path.expanduser(chosen))  # noqa: PTH111 (Path.expanduser can raise)
    if not path.is_absolute():
        raise BatonError(f"Cannot export to {chosen}: give the file's full path")
    Target(path, overwrite).write(to_markdown(log))
    return path
