import asyncio
import threading
from contextlib import aclosing, contextmanager

import pytest

from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, sessions_folder, write_private
from baton_ls.host.handoff.handoffs import Options, hand_off
from baton_ls.host.host import Host
from baton_ls.host.sessions import importing
from baton_ls.host.sessions.deleting import delete_session
from baton_ls.host.sessions.opening import load
from baton_ls.recall.listing import list_sessions
from baton_ls.session.entries import Undo
from baton_ls.session.messages import measure
from baton_ls.session.stored import Session
from tests.support import logs

TURN = [logs.user("Rename the walrus module"), logs.assistant("Renamed.")]


class Front:
    def emit(self, live, event):
        pass

    @contextmanager
    def progress(self, title, cancel):
        self.cancel = cancel
        yield lambda *_: None


@pytest.fixture
async def host(workspace):
    async with aclosing(Host(workspace, Front())) as opened:
        yield opened


@pytest.fixture
def log(tmp_path):
    return str(logs.write_lines(tmp_path / "log.jsonl", logs.claude(*TURN)))


def relations(host):
    return sorted(each.relation for each in list_sessions(host.workspace))


def stored_count():
    return len([*sessions_folder().glob("*.db"), *sessions_folder().glob("*.partial")])


async def test_opening_a_log_again_copies_it_only_if_it_has_changed_and_says_which(host, log, tmp_path):
    first, _ = await load(host, log)
    again, (notice,) = await load(host, log)
    assert again is first and first.id in notice.text
    logs.write_lines(tmp_path / "log.jsonl", logs.claude(*TURN, *TURN))
    grown, (notice,) = await load(host, log)
    assert grown is not first and "new copy" in notice.text and first.id in notice.text
    await load(host, grown.id, "fork")
    assert relations(host) == ["fork", "import", "import"]


async def test_continuing_from_a_log_copies_nothing(host, log):
    one, two = [(await hand_off(host, log, Options(new_session=True))).session for _ in range(2)]
    assert relations(host) == ["continuation"] * 2 and stored_count() == 2
    await delete_session(host, one)
    assert "walrus" in (await hand_off(host, two, Options(read_only=True))).text
    await delete_session(host, two)
    assert stored_count() == 0


async def test_a_needed_source_is_not_deleted_and_a_lost_one_is_known_from_its_handoff(host, log):
    imported, _ = await load(host, log)
    child = (await hand_off(host, imported.id, Options(new_session=True))).session
    with pytest.raises(BatonError, match=f"needs this session.*{child}"):
        await delete_session(host, imported.id)
    await imported.aclose()
    Session.delete(imported.id)
    outcome = await hand_off(host, child, Options(read_only=True))
    assert "walrus" in outcome.text and "known only from its handoff" in outcome.notices[0]


async def test_deleting_keeps_an_export_that_an_earlier_version_wrote(host, log, baton_home):
    imported, _ = await load(host, log)
    write_private(artifacts_folder(imported.id) / "session.md", "my notes")
    await delete_session(host, imported.id)
    assert [path.read_text() for path in baton_home.rglob("*.md")] == ["my notes"]


@pytest.mark.parametrize("step", ["read_transcript", "as_recorded"])
async def test_a_cancelled_import_stores_nothing(step, host, log, monkeypatch):
    reached, go_on, real = threading.Event(), threading.Event(), getattr(importing, step)

    def slow(argument):
        reached.set()
        go_on.wait()
        return real(argument)

    monkeypatch.setattr(importing, step, slow)
    loading = asyncio.create_task(load(host, log))
    await asyncio.to_thread(reached.wait)
    host.front.cancel()
    for _ in range(3):  # for the cancellation to arrive
        await asyncio.sleep(0)
    go_on.set()
    with pytest.raises(BatonError, match="Import cancelled"):
        await loading
    assert stored_count() == 0 and not host.sessions


async def test_what_an_import_left_uncounted_is_counted_when_it_is_live_again(host, tmp_path):
    summary = logs.user("The walrus module was renamed."), {"isCompactSummary": True}
    log = logs.write_lines(tmp_path / "log.jsonl", logs.claude(*TURN, summary, *TURN))
    session = (await load(host, str(log)))[0].session
    assert session.context.counted_tokens == measure(session.context.compaction) + sum(
        map(measure, session.context.entries)
    )
    await session.append(Undo(compaction_id=session.context.compaction.id))
    assert len(session.context.entries) == 4
    assert session.context.counted_tokens == sum(map(measure, session.context.entries))
