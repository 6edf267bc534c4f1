"""Going on from a handoff document in another agent's own terminal program. It blocks."""

from dataclasses import dataclass
from pathlib import Path

from baton_ls.brief.mark import without_mark
from baton_ls.brief.masking import safe_text
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import origin_to_continue, read_document, workspace_of
from baton_ls.host.setup.plugins import plugins
from baton_ls.programs import find_program
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags
from baton_ls.transcripts.launch import launch_command


@dataclass(frozen=True, slots=True)
class Way:
    agent: str
    title: str
    command: list[str]


@dataclass(frozen=True, slots=True)
class Ways:
    prompt: str  # holds the whole document, so that it works in an agent that cannot read the file
    folder: str
    agents: list[Way]


def ways_on(path: Path, text: str, project: Path) -> Ways:
    """`text` is the document as the editor shows it."""
    origin = origin_to_continue(text, path)
    if read_document(path).split() != text.removeprefix("\ufeff").split():
        raise BatonError(f"{path.name} has unsaved changes, which the agent would not see: save it first")
    folder = workspace_of(origin, path, project)
    agents = [
        Way(each.agent, each.title, [program, *launch_command(each.agent, path)[1:]])
        for each in plugins()
        if (program := find_program(each.agent))
    ]
    prompt = render_prompt("context-pasted", document=escape_tags(safe_text(without_mark(text))))
    return Ways(prompt, str(folder if folder and folder.is_dir() else project), agents)
