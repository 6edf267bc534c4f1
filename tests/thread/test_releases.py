"""Each format-N.tar.gz holds what a released Baton stored, and the made-up logs that it read.

In each, `first` was handed off, `second` was given that document, and a Baton session continued from it.
An import of `third` has a pin and an open draft. An import of `fourth` was handed off to a new session.
"""

import asyncio
import os
import tarfile
from contextlib import aclosing
from pathlib import Path
from types import SimpleNamespace

import pytest

from baton_ls.host.handoff.handoffs import accept
from baton_ls.host.host import Host
from baton_ls.mcp.tools import _Unattended
from baton_ls.session.stored import Session
from baton_ls.thread.thread import open_thread
from tests.support.threads import conversation, handoff

RULE = "Never touch the schema of the orders table."


@pytest.fixture(params=[1, 2], autouse=True)
def released(request, baton_home):
    user = Path.home()
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.gz")) as archive:
        archive.extractall(user, filter="data")
    (user / "home/.claude").rename(user / ".claude")
    for path in [*baton_home.glob("artifacts/*/*.json"), *baton_home.glob("artifacts/*/*.pending")]:
        times = path.stat()
        path.write_text(
            path.read_text().replace("/shop/home", str(user)).replace("/shop/baton", str(baton_home))
        )
        os.utime(path, (times.st_atime, times.st_mtime))


def log(name):
    return str(Path.home() / f".claude/projects/-shop-work/{name}.jsonl")


def said(ref):
    return conversation(handoff(SimpleNamespace(ref=ref)).read_text())


def continuations(baton_home):
    for path in baton_home.glob("sessions/*.db"):
        with Session(path.stem, write=False) as session:
            if session.header.parent:
                yield session.header.title, path.stem


@pytest.mark.parametrize("name", ["first", "second"])
def test_a_log_that_took_over_a_released_document_is_linked(name):
    text = said(log(name))
    assert text.count(RULE) == 1
    assert text.index(RULE) < text.index("B: a cron job") < text.index("The schema may change")


def test_a_continuation_has_its_origin_once_and_its_ids_open(baton_home):
    found = dict(continuations(baton_home))
    assert found.keys() == {RULE, "Ship on Friday only."}
    for first_words, session in found.items():
        assert said(session).count(f"User (e1): “{first_words}”") == 1
        with open_thread(session) as thread:
            assert thread.find(1)[0][1].text == first_words


def test_an_open_draft_can_be_edited_and_accepted(baton_home):
    [draft] = baton_home.glob("artifacts/*/draft-*.md")
    text = draft.read_text().replace("Keep prices in cents.", "Keep prices in pence.")

    async def accepted():
        async with aclosing(Host(Path.cwd(), _Unattended())) as host:
            return await accept(host, draft, text)

    document = asyncio.run(accepted()).document.read_text()
    assert "in pence" in document and "Use tabs." in document and "Keep prices in cents" not in document
