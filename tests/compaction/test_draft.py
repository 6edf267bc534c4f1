import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from baton_ls.compaction.draft import Draft, revise
from baton_ls.compaction.runner import compact, hand_off
from baton_ls.errors import BatonError
from baton_ls.session.entries import Pin
from baton_ls.session.formats import upgraded_draft
from tests.compaction.rig import edited, id_of, said, turns, under, user
from tests.support.provider import Reply

HISTORY = ["Fix the importer. Never rename the public functions.", "Fine."]


def history():
    return [user(HISTORY[0]), said(HISTORY[1]), Pin(text="Ship on Friday."), *turns(40)]


@pytest.mark.parametrize("write", [compact, hand_off])
async def test_edits_are_committed_and_outlast_a_model_that_would_undo_them(rig, write):
    r = rig(history())
    draft = await write(r.job())
    rule = next(line for line in under(draft.text, "Conversation").split("\n") if "rename" in line)
    text = draft.text.replace("Bound the retry loop", "Cap retries at five").replace(f"{rule}\n", "")
    await r.compactor.commit(revise(draft, f"{text}\n## Scratch\nAsk about the licence.\n"))
    await r.session.append(*turns(30, start=40))
    r.provider.respond = lambda q: Reply(
        f"## Next Steps\n1. Go on\n## Closed\n- [{id_of(q, 'Cap retries')}] stale"
    )
    later = (await r.compact()).document

    assert "Cap retries at five" in under(later, "Next Steps") and "Ask about the licence." in later
    assert "Bound the retry loop" not in later and "rename" not in later
    assert r.seen.count("Ship on Friday.") == 1


async def test_text_as_an_editor_saves_it_is_no_edit_and_a_stored_draft_still_works(rig):
    codec = TypeAdapter(Draft)
    draft = codec.validate_json(codec.dump_json(await compact(rig(history()).job())))
    saved = "\ufeff<!-- a preview -->\n" + draft.text.replace("\n", "\r\n") + "\r\n"
    assert revise(draft, saved) is draft
    revised = revise(draft, saved + "- One more")
    assert [item.text for item in revised.items if item.author == "user"] == ["One more"]
    assert revised.items[:-1] == draft.items or {*draft.items} < {*revised.items}
    assert revised.compaction.tokens_after > draft.compaction.tokens_after


async def test_a_typed_secret_is_masked_a_deleted_pin_stays_and_an_empty_draft_is_refused(rig):
    draft = await compact(rig(history()).job())
    revised = revise(draft, draft.text.replace("Ship on Friday.", "Use ghp_" + "a1B2" * 9))
    assert "ghp_" not in str(revised.compaction) and "unpinned" in revised.notices[-1]
    with pytest.raises(BatonError, match="empty"):
        revise(draft, "\n")


async def test_a_heading_of_the_users_stays_with_its_items(rig):
    r = rig(history())
    draft = await compact(r.job())
    await r.compactor.commit(
        revise(draft, f"{draft.text}\n## Do NOT touch these\n- `a.py`\n- `b.py`\n## Be brief\n")
    )
    for _ in range(2):
        assert "#### Do NOT touch these\n- `a.py`\n- `b.py`\n" in r.seen and "- Be brief" in r.seen
        await r.session.append(*turns(30, start=40))
        await r.hand_off()


async def test_a_deleted_line_stays_out_and_does_not_hide_later_changes_to_its_file(rig, workspace):
    (workspace / "a.py").touch()
    r = rig([*edited("a.py"), *history()])
    draft = await compact(r.job())
    kept = (line for line in draft.text.split("\n") if "a.py" not in line and "Traced the stall" not in line)
    await r.compactor.commit(revise(draft, "\n".join(kept)))
    await r.session.append(*turns(30, start=40))
    later = (await r.compact()).document
    assert "a.py" not in later and "Traced the stall" not in later
    await r.session.append(*edited("a.py"), *turns(30, start=70))
    assert "Changed `a.py`" in (await r.compact()).document


async def test_an_edited_quotation_keeps_its_place_and_kept_messages_are_not_repeated(rig):
    r = rig(history())
    draft = await hand_off(r.job(keeps_messages=True))
    assert "topic number 39" in draft.text and "topic number 39" not in draft.compaction.document
    await r.compactor.commit(revise(draft, draft.text.replace("topic number 3 for me", "the third topic")))
    assert r.seen.count("topic number 39") == 1
    await r.session.append(*turns(30, start=40))
    later = (await r.compact()).document
    assert later.index("topic number 2 ") < later.index("the third topic") < later.index("topic number 4 ")


async def test_a_draft_of_format_1_is_accepted_with_all_that_a_model_or_the_user_wrote(rig):
    draft = TypeAdapter(Draft).validate_python(
        upgraded_draft(json.loads(Path(__file__).with_name("draft-format-1.json").read_bytes()))
    )
    r = rig([*history()[:3], *turns(4, 200)])
    await r.compactor.commit(revise(draft, f"{draft.text}- One more\n"))
    assert r.seen.count("Ship on Friday.") == 1
    await r.session.append(*turns(30, start=4))
    later = (await r.compact("extract")).document
    written = [
        "Traced the stall",
        "Bound the retry loop",
        "hex RGB only",
        "Ask about the licence.",
        "One more",
    ]
    assert [each for each in [*written, HISTORY[0]] if each not in later] == []
