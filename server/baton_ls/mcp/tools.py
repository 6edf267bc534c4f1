"""The MCP tools. A caller is a model, so it reaches only this project's sessions and files."""

import asyncio
import os
import re

from baton_ls.errors import BatonError
from baton_ls.host import control
from baton_ls.host.documents import check_file, open_log
from baton_ls.host.handoffs import Options, hand_off
from baton_ls.host.host import Host
from baton_ls.host.listing import list_sessions, newest_session
from baton_ls.host.sources import entry_markdown
from baton_ls.transcripts.project import Project

_HITS = 10
_PAGE = 30_000  # characters; clients cut or refuse a longer result


class Tools:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def list_sessions(self, limit: int = 20) -> str:
        found = await asyncio.to_thread(list_sessions, self._host.workspace)
        lines = [f"{each.session}\n  {each.detail} · {each.title}" for each in found[: max(limit, 1)]]
        if more := len(found) - len(lines):
            lines.append(f"({more} older)")
        return "\n".join(lines) or f"No session was found for {self._host.workspace}"

    async def handoff(self, session: str = "", focus: str = "", budget: int | None = None) -> str:
        options = Options(read_only=True, focus=focus, budget=budget, no_model=True, printed=True)
        outcome = await hand_off(self._host, await asyncio.to_thread(self._listed, session), options)
        return "\n".join([outcome.text or outcome.message, *(f"({notice})" for notice in outcome.notices)])

    async def recall(self, session: str = "", query: str = "", entry: str = "", offset: int = 0) -> str:
        return await asyncio.to_thread(self._recall, session, query, entry, max(offset, 0))

    async def check(self, path: str) -> str:
        return await asyncio.to_thread(self._check, path)

    def _listed(self, session: str) -> str:
        workspace = self._host.workspace
        if not session:
            return newest_session(workspace)
        if all(each.session != session for each in list_sessions(workspace)):
            raise BatonError(f"{session} is no session of this project: name one as list_sessions shows it")
        return session

    def _recall(self, session: str, query: str, entry: str, offset: int) -> str:
        with open_log(self._listed(session)) as log:
            if not entry:
                hits = [f"{each.label}\n  {each.snippet}" for each in control.search(log, query, _HITS)]
                return "\n".join([*(hits or ["Nothing matches"]), *(f"({each})" for each in log.notices)])
            number = re.fullmatch(r"e?([0-9]{1,15})", entry.strip())
            if not number or not (wanted := log.entry(int(number[1]))):
                raise BatonError(f"The session has no entry {entry}: give an id such as e12, from a search")
            text = entry_markdown(log, wanted)  # masked whole, so that no page starts inside a secret
        end = offset + _PAGE
        return text[offset:end] + (f"\n(continues at offset {end})" if end < len(text) else "")

    def _check(self, path: str) -> str:
        workspace = self._host.workspace
        document = workspace / path.replace("\0", "")
        if not Project(workspace).holds(str(document)) or not os.path.isfile(document):  # noqa: PTH113
            raise BatonError(f"{path} is no file of this project")
        lines = (
            f"{each.range.start.line + 1}:{each.range.start.column + 1}: {each.severity}: {each.message}"
            for each in check_file(document, workspace)
        )
        return "\n".join(lines) or "No problems found"
