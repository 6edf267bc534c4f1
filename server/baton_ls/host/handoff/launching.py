"""Going on from a handoff document in another agent's own terminal program. It blocks."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from baton_ls.brief.mark import without_mark
from baton_ls.brief.masking import safe_text
from baton_ls.brief.parse import parse
from baton_ls.errors import BatonError
from baton_ls.host.documents.drafts import without_preface
from baton_ls.host.documents.saved import finished_record, read_document
from baton_ls.host.setup.plugins import plugins
from baton_ls.programs import find_program
from baton_ls.session.entries import Header
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags
from baton_ls.thread.records import Record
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
    if read_document(path).split() != text.removeprefix("\ufeff").split():
        raise BatonError(f"{path.name} has unsaved changes, which the agent would not see: save it first")
    record = as_saved(path, text, project)
    agents = [
        Way(each.agent, each.title, [program, *launch_command(each.agent, record.document)[1:]])
        for each in plugins()
        if (program := find_program(each.agent))
    ]
    prompt = render_prompt("context-pasted", document=escape_tags(safe_text(record.marked(text))))
    return Ways(prompt, record.workspace if os.path.isdir(record.workspace) else str(project), agents)  # noqa: PTH112


def as_saved(path: Path, text: str, project: Path) -> Record:
    """The record of a saved document with this text, for an agent to be started on.

    A document that someone sent is saved first, and its work goes on in `project`.
    """
    record = finished_record(text, path)
    if (
        record
        and record.text()
        and without_mark(text).split() == without_mark(read_document(record.document)).split()
    ):
        return record
    if not parse(text).items:
        raise BatonError(f"{path} is empty: there is nothing to continue from")
    fresh = Record.new(Header(id=record.mark.folder if record else "received", workspace=""))
    if record:  # the user has edited a copy, and the new record keeps those edits
        fresh = replace(
            record, document=fresh.document, copies={}, edited={}, brief=record.as_given(text).dump()
        )
    fresh.workspace = record.workspace if record and record.session else str(project)
    fresh.save(safe_text(without_preface(text)))
    return fresh
