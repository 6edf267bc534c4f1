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
from baton_ls.host.handoff.work import earlier_session
from baton_ls.programs import find_program, title_of
from baton_ls.recall.info import SessionInfo
from baton_ls.session.entries import Header
from baton_ls.templates import render_prompt
from baton_ls.text import escape_tags
from baton_ls.thread.records import DocumentRecord
from baton_ls.transcripts.launch import AGENTS, Launch, is_open, launch_command, launch_prompt


@dataclass(frozen=True, slots=True)
class Start:
    """One way for an editor to give a document to an agent: a command to run, or else a prompt to paste."""

    agent: str
    title: str
    detail: str
    command: list[str]
    folder: str
    prompt: str = ""


@dataclass(frozen=True, slots=True)
class Starts:
    prompt: str  # holds the whole document, so that it works in an agent that cannot read the file
    folder: str
    agents: list[Start]


class StillOpenError(BatonError):
    """The session is not resumed, since a window still shows it and the two would part ways."""

    def __init__(self, session: SessionInfo, document: Path | None) -> None:
        where = f"{title_of(session.agent)} still has this work open in a window"
        self.prompt = launch_prompt(document, is_return=True) if document else ""
        afresh = f"`baton handoff --to {session.agent} --new-session --run` starts a new session"
        super().__init__(f"{where}. {afresh}, or go on there" + f" with:\n{self.prompt}" * bool(document))


def launch_on(record: DocumentRecord, agent: str, *, afresh: bool = False) -> Launch:
    """Returns how to start the agent on that document.

    Work that returns to it resumes its own earlier session. The prompt names the document either way. That
    links the session, and keeps the plugin's catch-up from telling it the same again.
    """
    folder = Path(record.workspace or ".").absolute()
    earlier = None if afresh or record.task else earlier_session(folder, record.session, agent)
    return resume(earlier, record.document) if earlier else Launch.of(agent, record.document, folder)


def resume(session: SessionInfo, document: Path | None = None) -> Launch:
    """Returns how to open that session again, with a prompt that names the document if there is one."""
    if is_open(session.agent, session.id, session.folder, session.spoke or session.updated):
        raise StillOpenError(session, document)
    return Launch.of(session.agent, document, Path(session.folder), session.id)


def ways_on(path: Path, text: str, project: Path) -> Starts:
    """Returns how each installed agent can go on from a document, whose `text` is as the editor shows it."""
    if read_document(path).split() != text.removeprefix("\ufeff").split():
        raise BatonError(f"{path.name} has unsaved changes, which the agent would not see: save it first")
    record = as_saved(path, text, project)
    folder = record.workspace if os.path.isdir(record.workspace) else str(project)  # noqa: PTH112
    starts = []
    for agent, program in ((each, found) for each in AGENTS if (found := find_program(each))):
        words = launch_command(agent, record.document)[1:]
        new = Start(agent, title_of(agent), "in a new session", [program, *words], folder)
        try:
            if (launch := launch_on(record, agent)).command[1:] != words:
                command, detail = [program, *launch.command[1:]], "in its earlier session"
                starts.append(replace(new, detail=detail, command=command, folder=str(launch.folder)))
        except StillOpenError as error:
            starts.append(replace(new, detail="in its open window", command=[], prompt=error.prompt))
        starts.append(new)
    prompt = render_prompt("context-pasted", document=escape_tags(safe_text(record.marked(text))))
    return Starts(prompt, folder, starts)


def as_saved(path: Path, text: str, project: Path) -> DocumentRecord:
    """Returns the record of a saved document with this text, for an agent to be started on.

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
    fresh = DocumentRecord.new(Header(id=record.mark.folder if record else "received", workspace=""))
    if record:  # the user has edited a copy, and the new record keeps those edits
        fresh = replace(
            record, document=fresh.document, copies={}, edited={}, brief=record.as_given(text).dump()
        )
    fresh.workspace = record.workspace if record and record.session else str(project)
    fresh.save(safe_text(without_preface(text)))
    return fresh
