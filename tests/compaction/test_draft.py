import pytest
from pydantic import TypeAdapter

from baton_ls.compaction.draft import Draft, revise
from baton_ls.compaction.runner import compact, hand_off
from baton_ls.errors import BatonError
from baton_ls.session.entries import Pin
from tests.compaction.rig import id_of, said, turns, under, user
from tests.support.provider import Reply

HISTORY = ["Fix the importer. Never rename the public functions.", "Fine."]


def history():
    return [user(HISTORY[0]), said(HISTORY[1]), Pin(text="Ship on Friday."), *turns(40)]


@pytest.mark.parametrize("write", [compact, hand_off])
async def test_edits_are_committed_and_outlast_a_model_that_would_undo_them(rig, write):
    r = rig(history())
    draft = await write(r.job())
    rule = next(
        line for line in under(draft.text, "Constraints & Preferences").split("\n") if "rename" in line
    )
    text = draft.text.replace("Bound the retry loop", "Cap retries at five").replace(f"{rule}\n", "")
    await r.compactor.commit(revise(draft, f"{text}\n## Scratch\nAsk about the licence.\n"))
    await r.session.append(*turns(30, start=40))
    r.provider.respond = lambda q: Reply(
        f"## Next Steps\n1. Go on\n## Closed\n- [{id_of(q, 'Cap retries')}] stale"
    )
    later = (await r.compact()).document

    assert "Cap retries at five" in under(later, "Next Steps") and "Ask about the licence." in later
    assert "Bound the retry loop" not in later and rule not in under(later, "Constraints & Preferences")
    assert r.seen.count("Ship on Friday.") == 1


async def test_text_as_an_editor_saves_it_is_no_edit_and_a_stored_draft_still_works(rig):
    codec = TypeAdapter(Draft)
    draft = codec.validate_json(codec.dump_json(await compact(rig(history()).job())))
    saved = "\ufeff<!-- a preview -->\n" + draft.text.replace("\n", "\r\n") + "\r\n"
    assert revise(draft, saved) is draft
    edited = revise(draft, saved + "- One more")
    assert [item.text for item in edited.items if item.author == "user"] == ["One more"]
    assert edited.items[:-1] == draft.items or {*draft.items} < {*edited.items}
    assert edited.compaction.tokens_after > draft.compaction.tokens_after


async def test_a_typed_secret_is_masked_a_deleted_pin_stays_and_an_empty_draft_is_refused(rig):
    draft = await compact(rig(history()).job())
    edited = revise(draft, draft.text.replace("Ship on Friday.", "Use ghp_" + "a1B2" * 9))
    assert "ghp_" not in str(edited.compaction) and "unpinned" in edited.notices[-1]
    with pytest.raises(BatonError, match="empty"):
        revise(draft, "\n")
