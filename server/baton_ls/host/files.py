"""Files that the host writes for a person to open, and reads for a prompt. All of it blocks."""

from itertools import islice
from pathlib import Path

from baton_ls.brief.masking import safe_text
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, config_path, home, write_private
from baton_ls.session.entries import Attachment
from baton_ls.session.log import Log

MAX_ATTACHMENT = 400_000  # characters: about half of a large window

_EXAMPLE_CONFIG = """\
# Baton's settings. With no model it still hands off any agent's session.
# Take the # off one block below, save, then check it with `baton doctor`.

# [model]
# name = "claude-sonnet-4-5"        # the key is read from ANTHROPIC_API_KEY

# [model]
# name = "gpt-5"                    # the key is read from OPENAI_API_KEY

# [model]
# name = "qwen3-coder"              # any OpenAI-compatible server: Ollama, llama.cpp, vLLM, OpenRouter
# baseUrl = "http://localhost:11434/v1"
# apiKeyEnv = "MY_KEY"              # the variable that holds its key, if it needs one
"""


def config_file() -> Path:
    if not config_path().exists():
        write_private(config_path(), _EXAMPLE_CONFIG)
    return config_path()


def report_file(name: str, text: str, session_id: str = "") -> Path:
    path = (artifacts_folder(session_id) if session_id else home()) / name
    write_private(path, safe_text(text))
    return path


def export_file(log: Log) -> Path:
    from baton_ls.transcripts.export import to_markdown

    path = artifacts_folder(log.header.id) / "session.md"
    write_private(path, to_markdown(log))
    return path


def attachment(
    workspace: Path, name: str, text: str | None, first: int | None, last: int | None
) -> Attachment:
    """`text` is the editor's, which may be unsaved. Without it the file, or those lines of it, is read."""
    path = workspace / name
    if text is None:
        try:
            if path.exists() and not path.is_file():  # a pipe or a device would never end
                raise BatonError(f"Cannot attach {name}: it is no ordinary file")
            with path.open(encoding="utf-8-sig") as file:
                text = (
                    "".join(islice(file, (first or 1) - 1, last)) if first else file.read(MAX_ATTACHMENT + 1)
                )
        except (OSError, ValueError) as error:
            raise BatonError(f"Cannot attach {name} as UTF-8 text: {error}") from error
    if len(text) > MAX_ATTACHMENT:
        raise BatonError(f"{name} has more than {MAX_ATTACHMENT:,} characters: attach a selection of it")
    shown = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    lines = f":{first}" + (f"-{last}" if last and last != first else "") if first else ""
    return Attachment(f"{shown}{lines}", text)
