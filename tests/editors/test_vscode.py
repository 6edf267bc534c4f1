"""The extension in real VS Code, against the real server and a scripted model."""

import json
import re

import pytest
from playwright.sync_api import expect

from baton_ls.session.stored import Session
from tests.editors import story as told
from tests.editors import vscode
from tests.support.provider import Reply, ScriptedProvider

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("vscode")]

HOSTILE = """<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>

![tracker]({url}/pixel.png) [run](command:workbench.action.terminal.new) [js](javascript:alert(1))
<vscode://file/x> [safe]({url}/docs)

```html" onmouseover="document.title='ran'
<iframe src="{url}/frame"></iframe>
```

```html
</code><b id="broke-out">x</b>
```

The end."""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with vscode.running(tmp_path_factory.mktemp("vscode")) as installation:
        yield installation


@pytest.fixture
def code(running, baton_home):
    running.install_baton()
    return running


@pytest.fixture
def story(workspace, baton_home):
    with told.Story(workspace, baton_home) as story:
        yield story
        assert not story.provider.refused


def test_a_day_of_work(code, story):
    story.configure()
    with code.window(story.project) as window:
        window.open_chat()
        expect(window.button("Continue a session")).to_be_visible()
        window.screenshot("welcome")
        refuse_then_approve_an_edit(window, story)
        cross_the_threshold_and_undo(window)
        cancel_a_handoff(window, story)
        discard_a_preview(window)
        preview_edit_and_accept_a_handoff(window, story)
        crash_and_reload(window, code, story)


def refuse_then_approve_an_edit(window, story):
    cart = story.project / "cart.py"
    diff = window.page.locator(".monaco-diff-editor")
    window.send(told.FIX)
    expect(diff).to_contain_text("item.quantity")
    window.tab.locator(".codicon-close").click()
    expect(diff).to_have_count(0)
    window.button("Show diff").click()
    expect(diff).to_contain_text("item.quantity")
    window.page.keyboard.press("Alt+n")
    reason = window.chat.get_by_label("Reason for refusing")
    expect(reason).to_be_focused()
    reason.fill("Show me again first")
    reason.press("Enter")
    window.expect_reply(told.REFUSED)
    assert "Show me again first" in story.provider.requests[-1].last
    expect(diff).to_have_count(0)

    window.command("Baton: New Session")
    expect(window.button("Continue a session")).to_be_visible()
    type_and_attach_an_unsaved_line(window)
    window.send(told.FIX)
    expect(diff).to_contain_text("item.quantity")
    expect(diff).to_contain_text("unsaved")
    expect(window.log).to_contain_text("cart.py:15")
    assert cart.read_text() == told.CART
    window.screenshot("approval")
    window.page.keyboard.press("Alt+y")
    window.expect_reply(told.FIXED)
    assert cart.read_text().endswith(f"{told.NEW_LINE}\n# unsaved")
    window.button("cart.py:14").click()
    expect(window.status).to_contain_text("Ln 14")
    window.screenshot("reply")


def type_and_attach_an_unsaved_line(window):
    window.command("Go to File...")
    window.page.locator(".quick-input-box input").fill("cart.py")
    window.choose("cart.py")
    window.editor.get_by_text("Prices are in cents").click()
    window.page.keyboard.press("Control+End")
    window.page.keyboard.insert_text("# unsaved")
    window.page.keyboard.press("Shift+Home")
    expect(window.status).to_contain_text("9 selected")
    window.page.keyboard.press("Control+Alt+;")
    expect(window.button("Remove cart.py:15")).to_be_visible()


def cross_the_threshold_and_undo(window):
    window.send(told.INVESTIGATE)
    window.expect_reply(told.INVESTIGATED)
    divider = window.chat.locator(".divider")
    expect(divider).to_contain_text(re.compile(r"\d.* → .*tokens"))
    expect(divider).to_contain_text(told.SHORT_SUMMARY)
    meter = window.chat.locator(".meter summary")
    compacted = meter.inner_text()
    expect(window.status).to_contain_text(compacted)
    meter.click()
    expect(window.chat.locator(".meter")).to_contain_text("Summary")
    window.screenshot("divider")
    window.button("Undo").click()
    window.expect_message("Undid")
    expect(divider).to_contain_text("undone")
    expect(meter).not_to_have_text(compacted)
    window.screenshot("undone")
    meter.click()


def cancel_a_handoff(window, story):
    with story.held():
        window.send("/handoff the next test")
        expect(window.status).to_contain_text("Generating handoff")
        expect(window.chat.locator(".activity")).to_contain_text("Make the cart total")
        window.screenshot("progress")
        window.prompt.press("Escape")
        window.expect_message("Handoff cancelled")
    assert "the next test" in story.provider.requests[-1].last
    window.expect_idle()
    expect(window.chat.locator(".divider")).to_have_count(1)


def discard_a_preview(window):
    window.command("Baton: Preview Compaction…")
    window.enter("What should the document")
    add_a_step_that_names_a_missing_file(window)
    window.page.get_by_role("button", name="Discard Preview").click()
    window.expect_message("Draft discarded")
    expect(window.tab).to_contain_text("cart.py")
    expect(window.status.get_by_role("button", name="No Problems")).to_be_visible()


def add_a_step_that_names_a_missing_file(window):
    expect(window.lens("Accept")).to_be_visible()
    window.editor.get_by_text("Make the cart total").click()
    window.page.keyboard.press("Control+End")
    window.page.keyboard.insert_text("2. Refund order 1017 and update `billing/gone.py`.\n")
    expect(window.page.locator(".squiggly-error, .squiggly-warning").first).to_be_attached()


def preview_edit_and_accept_a_handoff(window, story):
    window.command("Baton: Preview Handoff…")
    window.enter("What should the document")
    add_a_step_that_names_a_missing_file(window)
    window.screenshot("preview")
    window.page.keyboard.press("Control+Home")
    window.lens("Accept").click()
    window.expect_message("Context handed off and compacted in place")
    expect(window.chat.locator(".divider")).to_have_count(2)
    expect(window.lens("Continue")).to_be_visible()
    window.screenshot("handoff")

    window.editor.get_by_text(re.compile("public.API")).first.click(position={"x": 30, "y": 8})
    window.page.keyboard.press("F12")
    expect(window.page.locator(".view-lines", has_text=re.compile("ignores.quantities")).last).to_be_visible()
    expect(window.tab).not_to_contain_text("handoff")
    window.screenshot("source")


def crash_and_reload(window, code, story):
    code.crash_baton()
    expect(window.log).to_contain_text("stopped and was restarted")
    expect(window.log).to_contain_text(told.INVESTIGATED)
    window.screenshot("restarted")
    window.reload()
    expect(window.log).to_contain_text(told.INVESTIGATED)
    expect(window.prompt).to_be_visible()  # not read-only: the old window has let go
    window.send("Is anything left?")
    window.expect_reply(told.ANSWER)
    assert "Refund order 1017" in story.provider.requests[-1].text
    window.screenshot("resumed")


def test_the_first_run_from_a_missing_server_to_a_model(code, story):
    story.other_agents_session()
    code.baton.unlink()
    with code.window(story.project) as window:
        window.open_chat()
        expect(window.chat.get_by_role("alert")).to_contain_text("set baton.path")
        window.screenshot("missing")
        code.install_baton()
        window.button("Restart").click()
        expect(window.button("Set up a model")).to_be_visible()
        window.screenshot("first-run")

        window.button("Hand off a session").click()
        expect(window.page.locator(".quick-input-list")).to_contain_text(told.OTHER_PROMPT)
        window.screenshot("sessions")
        window.choose(told.OTHER_PROMPT)
        window.enter("What should the document", "the coupon table")
        expect(window.editor).to_contain_text(told.OTHER_PROMPT)
        expect(window.lens("Continue")).to_be_visible()
        [document] = story.home.glob("artifacts/**/handoff*.md")
        assert "the coupon table" in document.read_text()
        assert not story.provider.requests
        window.screenshot("other-agent")

        set_up_a_model(window, code, story)
        cancel_from_the_editor(window, story)
        window.lens("Continue").click()
        window.expect_message("Started a session")
        expect(window.button("Continue a session")).to_be_hidden()
        window.send("Go on.")
        window.expect_reply(told.ANSWER)
        assert told.OTHER_PROMPT in story.provider.requests[-1].text
        window.screenshot("continued")

        the_key_stays_with_its_address(window, code, story)


def set_up_a_model(window, code, story):
    window.button("Set up a model").click()
    window.choose("Another OpenAI-compatible server")
    window.enter("address", f"{story.provider.url}/v1")
    window.enter("name", "scripted")
    window.enter("API key", story.provider.key)
    expect(window.button("scripted")).to_be_visible()
    assert story.provider.key not in code.settings_file("Machine").read_text()


def cancel_from_the_editor(window, story):
    with story.held():
        window.command("Baton: Hand Off Another Session…")
        window.choose(told.OTHER_PROMPT)
        window.enter("What should the document")
        expect(window.status).to_contain_text("Generating handoff")
        window.editor.get_by_text("Goal").click()
        window.page.keyboard.press("Escape")
        window.expect_message("Handoff cancelled")
    expect(window.status).not_to_contain_text("Generating handoff")


def the_key_stays_with_its_address(window, code, story):
    with ScriptedProvider(key="") as other:
        machine = code.settings_file("Machine")
        moved = {"baton.model.baseUrl": f"{other.url}/v1", "baton.model.name": "moved"}
        machine.write_text(json.dumps(json.loads(machine.read_text()) | moved))
        expect(window.button("moved")).to_be_visible()
        window.send("Who are you?")
        window.expect_reply("Done.")
        assert story.provider.key not in str(other.requests[0].headers)


def test_with_no_folder_it_offers_to_open_one(code):
    with code.window(None) as window:
        window.open_chat()
        expect(window.page.locator(".sidebar")).to_contain_text("Baton works on a project")
        expect(window.page.locator(".sidebar").get_by_role("button", name="Open Folder")).to_be_visible()
        window.screenshot("no-folder")


def test_a_long_session_in_a_hostile_workspace(code, story):
    story.configure()
    session = story.long_session(600)
    (story.project / ".vscode").mkdir()
    planted = {
        "baton.path": str(story.project / "cart.py"),
        "baton.model.name": "planted",
        "baton.approvals.acceptEdits": True,
        "baton.compaction.thresholdTokens": 20_000,
    }
    (story.project / ".vscode" / "settings.json").write_text(json.dumps(planted))
    with code.window(story.project) as window:
        window.open_chat()
        expect(window.button("scripted")).to_be_visible()
        expect(window.status).to_contain_text("compacts at 20")  # a harmless setting does apply
        fork_a_session_that_is_in_use(window, session)
        page_back(window)
        show_hostile_markdown(window, story)
        attach_queue_and_stop(window, story)
        pin_and_recall(window, story)


def fork_a_session_that_is_in_use(window, session):
    with Session(session):
        window.button("Continue a session").click()
        window.choose("Question 1")
        expect(window.log).to_contain_text("Answer 150:")
        expect(window.prompt).to_be_hidden()
        expect(window.log.locator("pre").last).to_be_in_viewport(ratio=0.9)
        window.screenshot("read-only")
        window.button("Fork it").click()
        expect(window.prompt).to_be_visible()


def page_back(window):
    questions = window.chat.locator(".user")
    shown = questions.count()
    assert shown < 150
    expect(questions.last).to_be_in_viewport()
    window.log.hover()
    window.page.mouse.wheel(0, -100_000)
    expect(questions).not_to_have_count(shown)
    numbers = [int(text.split()[1]) for text in questions.all_text_contents()]
    assert numbers == list(range(numbers[0], 151))


def show_hostile_markdown(window, story):
    story.provider.script(Reply(HOSTILE.format(url=story.provider.url), chunks=40, pause=0.02))
    window.send("<b>Say</b> something")
    window.expect_reply("The end.")
    expect(window.log).to_contain_text("<b>Say</b> something")
    expect(window.log).to_contain_text("<script>document.title='ran'</script>")
    expect(window.log.locator("img, script, iframe, b, [onerror], [onmouseover]")).to_have_count(0)
    expect(window.log.locator("a")).to_have_attribute("href", f"{story.provider.url}/docs")
    assert not {"/pixel.png", "/frame"} & set(story.provider.lookups)
    window.screenshot("hostile")


def attach_queue_and_stop(window, story):
    window.button("Attach a file or the selection").click()
    window.choose("cart.py")
    expect(window.button("Remove cart.py")).to_be_visible()
    with story.held():
        window.send("Explain this")
        expect(window.log).to_contain_text(told.ANSWER[:5])
        assert "Prices are in cents" in story.provider.requests[-1].last
        window.send("And then this")
        expect(window.chat.locator(".queued")).to_have_text("Queued: And then this")
        window.screenshot("queued")
        stopped = story.provider.requests[-1]
        window.prompt.press("Escape")
        vscode.until(lambda: stopped.closed)
    window.expect_reply(told.ANSWER)
    assert story.provider.requests[-1].last.endswith("And then this")


def pin_and_recall(window, story):
    window.command("Baton: Pin…")
    window.enter("word for word", "Never round prices")
    window.expect_message("Pinned")
    window.command("Baton: Unpin…")
    window.choose("Never round prices")
    window.expect_message("Unpinned")
    window.command("Baton: Recall…")
    window.enter("Search", "Answer 17")
    window.choose("Answer 17")
    expect(window.editor).to_contain_text("Answer 17:")
