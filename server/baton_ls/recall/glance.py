"""What the list needs to know of a session, read from the two ends of its log. It all blocks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from baton_ls.errors import BatonError
from baton_ls.recall.info import LogEnding, SessionInfo
from baton_ls.session.actions import action_of
from baton_ls.session.entries import (
    AgentSession,
    AssistantMessage,
    Checkpoint,
    Entry,
    Header,
    Message,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from baton_ls.session.log import Transcript
from baton_ls.text import one_line
from baton_ls.thread.given import Given, own_entries, with_handoffs
from baton_ls.thread.links import Links
from baton_ls.transcripts.builder import Builder, as_title
from baton_ls.transcripts.places import LogFile
from baton_ls.transcripts.project import Project
from baton_ls.transcripts.reading import read_log, read_records
from baton_ls.transcripts.source import MALFORMED, Record, last_records, records_of

_HEAD, _TAIL = 16_384, 65_536  # bytes that are read at once
_LAST_ENTRIES = 20


def glance(log: LogFile, project: Project) -> SessionInfo | str:
    """Returns the log's row in the list, or else its folder, which is empty if it is no session."""
    return _foreign(log, project) if Path(log.session).is_absolute() else _stored(log, project)


def _ending(entries: Sequence[Entry]) -> tuple[LogEnding, float]:
    """Returns how these entries end, and the time at which a spent quota is back."""
    for entry in reversed(entries):
        match entry:
            case TurnEnd():
                return (
                    "quota" if entry.reason == "quota" else "failed" if entry.failed else "finished",
                    entry.resets_at,
                )
            case AssistantMessage(quota=quota) if quota:
                return "quota", quota.resets
            case ToolResult(outcome="stopped" | "refused"):
                break
            case AssistantMessage():
                actions = [action_of(call) for call in entry.calls]
                if any(action.by != "agent" for action in actions):
                    continue
                # After these the agent waits for the user.
                goes_on = (
                    actions and actions[-1].kind not in ("ask", "plan", "finish") and entry.stop != "aborted"
                )
                return "failed" if entry.stop == "error" else "mid_turn" if goes_on else "finished", 0
            case UserMessage():
                return "mid_turn", 0
    return "finished", 0


def _foreign(log: LogFile, project: Project) -> SessionInfo | str:
    build = Builder(Path(log.session))
    build.glancing, header = True, build.header
    header.workspace = log.workspace
    try:
        if build.path.suffix in (".jsonl", ".zst"):
            with closing(records_of(build.path, build.skipped, buffer=_HEAD)) as records:
                read_records(_ends(records, build, log.size, project), build)
        else:
            read_log(build)
    except (BatonError, OSError, *MALFORMED):
        return ""
    folder = build.folder if os.path.isdir(build.folder) else header.workspace  # noqa: PTH112
    if not project.may_hold(folder):
        return folder
    if build.is_subagent or not (build.first_prompt or build.has_work):
        return ""
    own_id, title = one_line(header.id, 100), as_title(log.title or header.title or build.first_prompt)
    ends = build.finish()
    _note_links(ends, log.session)
    last = ends.records if build.path.suffix != ".zst" else []
    ending, resets = _ending(last)
    requests = [each.text for each in own_entries(last) if isinstance(each, UserMessage)]
    return SessionInfo(
        session=log.session,
        agent=header.agent,
        title=title,
        updated=log.updated,
        size=log.size,
        request=as_title(requests[-1]) if requests else "",
        spoke=max((each.time for each in last if isinstance(each, Message)), default=0),
        id=own_id,
        folder=folder,
        branch=one_line(header.branch, 100),
        answered=bool(build.replies),
        has_work=build.has_work,
        scripted=header.scripted,
        ending=ending,
        resets=resets,
    )


def _note_links(ends: Transcript, session: str) -> None:
    """Stores the links that these entries show, so that the list knows a thread before it is opened."""
    for given in (each for each in with_handoffs(ends.records) if isinstance(each, Given)):
        from baton_ls.thread.members import handoff_of

        if (
            (link := handoff_of(given, ends.header, session).link)
            and link.source_ref
            and link.source != link.session
        ):
            Links().add(link)


def _ends(records: Iterator[Record], build: Builder, size: int, project: Project) -> Iterator[Record]:
    """Yields a long log's start, until that shows real work or another project, and then its end."""
    header, is_packed = build.header, build.path.suffix == ".zst"
    for record in records:
        yield record
        # Claude Code files a session under the folder that it is in now, which its start does not show.
        is_elsewhere = (
            header.workspace and header.agent != "claude" and not project.may_hold(header.workspace)
        )
        if is_elsewhere or build.is_subagent:
            return  # before the next is parsed, which may be a whole file's text
        if build.has_shown_enough and (is_packed or size > 2 * _TAIL):
            yield from () if is_packed else last_records(build.path, _TAIL)
            return


def _stored(log: LogFile, project: Project) -> SessionInfo | str:
    from baton_ls.session.store import EVERY_ID, Store, StoreError  # only Baton's own sessions need pydantic
    from baton_ls.session.stored import session_path

    info = SessionInfo(
        session=log.session, agent="baton", title="", updated=log.updated, size=log.size, id=log.session
    )
    try:
        with closing(Store(session_path(log.session), to="peek")) as store:
            header = store.header
            if not project.may_hold(folder := _folder(header, project)):
                return folder
            if store.last_id() < header.first_id:
                return ""
            relation = _relation(header)
            title = as_title(store.title())  # empty once every prompt has been rewound
            weight, after = 2 * bool(relation), 0  # 1 is a single reply in words alone
            while title and weight < 2 and (reply := store.next_of_type(AssistantMessage, after)):
                weight, after = weight + bool(reply.parts) + len(reply.calls), reply.id
            ending, resets = _ending(store.entries_before(EVERY_ID, _LAST_ENTRIES))
            return replace(
                info,
                title=title or "Untitled",
                folder=folder,
                branch=one_line(
                    next((each.branch for each in store.of_type(Checkpoint, 1)), header.branch), 100
                ),
                relation=relation,
                answered=weight > 0,
                has_work=weight > 1,
                ending=ending,
                resets=resets,
                hosted=tuple({each.remote_id for each in store.of_type(AgentSession, rewound=True)} - {""}),
            )
    except StoreError as error:
        title = f"Cannot be opened: {error.cause}"
        if not error.header:
            return replace(info, title=f"{title}. It may belong to another project")
        folder = _folder(error.header, project)
        return replace(info, title=title, folder=folder) if project.may_hold(folder) else folder


def _folder(header: Header, project: Project) -> str:
    """Returns the session's folder. An imported log belongs where it was imported."""
    folders = [header.imported_in, header.workspace]
    return next(filter(project.may_hold, folders), header.imported_in or header.workspace)


def _relation(header: Header) -> Literal["", "fork", "import", "continuation"]:
    if header.forked_from:
        return "fork"
    if header.parent or (header.imported_in and header.agent == "baton"):
        return "continuation"
    return "import" if header.agent != "baton" else ""
