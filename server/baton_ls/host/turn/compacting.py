"""The compaction engine, wired to one open session. An automatic compaction starts at `make_room`."""

import asyncio
import logging
from contextlib import ExitStack
from dataclasses import replace

from baton_ls.agent.instructions import instructions
from baton_ls.agent.tools import tool_specs
from baton_ls.compaction.compactor import Compactor
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.job import Job
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import save_document
from baton_ls.host.events import Delta, Notice, OnProgress, Stored
from baton_ls.host.host import LiveSession
from baton_ls.host.turn.briefings import LiveThread
from baton_ls.providers.base import Model
from baton_ls.session.entries import Compaction, Instructions

log = logging.getLogger(__name__)


class Compacting:
    """The compactor of a session. As its listener, this shows an automatic compaction to the user."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._progress = ExitStack()
        self._report: OnProgress | None = None
        self._turn_model: Model | None = None
        self._known_id = 0  # where the log ended as the automatic compaction began
        self._rewound_at = live.session.context.rewound_at
        self._compactor = Compactor(live.session, self.job, self._instructions, self)

    async def aclose(self) -> None:
        await self._compactor.aclose()

    def _instructions(self) -> Instructions:
        model, workspace = self._live.model, self._live.workspace
        return instructions(workspace, model.known_limits().window) if model else instructions(workspace)

    def job(self) -> Job:
        live = self._live
        return Job(
            thread=live.part(LiveThread),
            settings=live.host.settings.compaction,
            model=self._turn_model or live.model,
            summariser=live.host.summariser(),
            tools=tool_specs(),
        )

    def job_by_hand(self, focus: str, budget: int | None, report: OnProgress) -> Job:
        return replace(self.job(), focus=focus, budget=budget, on_progress=report, on_text=self.wrote)

    async def make_room(self, model: Model, overflow: bool) -> bool:
        """Compact if that is due. `model` is the turn's own, even if the user has since chosen another."""
        if self._rewound_at != self._live.session.context.rewound_at:
            self._rewound_at = self._live.session.context.rewound_at
            await self._compactor.aclose()  # a draft prepared in the background tells of the rewound turns
        self._turn_model = model
        try:
            draft = await self._compactor.make_room(overflow)
        finally:
            self._turn_model = None
        if (
            draft
            and draft.compaction.method == "handoff"
            and self._live.host.settings.compaction.handoff_save_to_disk
        ):
            try:
                await asyncio.to_thread(save_document, self._live.part(LiveThread), draft)
            except BatonError as error:
                log.warning("The handoff was not saved to disk: %s", error)
        return draft is not None

    async def commit(self, draft: Draft) -> Compaction:
        """Commits a draft.

        A hosted agent's context holds more than the log counts, so a fresh one always gains.
        """
        committed = await self._compactor.commit(draft, must_shrink=not self._live.agent_status)
        self._live.emit(Stored(committed))
        return committed

    def started(self) -> None:
        self._known_id = self._live.session.context.last_id
        self._live.set_state("compacting")
        self._report = self._progress.enter_context(
            self._live.host.front.progress("Compacting…", self._live.stop)
        )

    def progressed(self, message: str, fraction: float | None) -> None:
        if self._report:
            self._report(message, fraction)

    def wrote(self, chunk: str) -> None:
        self._live.emit(Delta("document", chunk))

    def put_off(self, causes: list[str]) -> None:
        self._live.warn_once(" ".join(["Nothing was compacted, since the context still fits.", *causes]))

    def ended(self, committed: Draft | None) -> None:
        self._report = None
        self._progress.close()
        # The log is asked, since a stop that comes during the write does not undo it.
        if (compaction := self._live.session.context.compaction) and compaction.id > self._known_id:
            self._live.emit(Stored(compaction))
        for text in committed.notices if committed else ():
            self._live.emit(Notice("warning", text))
        self._live.set_state("replying")
