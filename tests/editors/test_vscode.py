"""The extension in real VS Code, against the real server and a scripted model."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from baton_ls.session.stored import Session
from tests.editors import story as told
from tests.editors import vscode
from tests.support import acp_agent as acp
from tests.support.provider import Fault, Reply, ScriptedProvider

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

PASTE_AN_IMAGE = """async (box) => {
    const canvas = new OffscreenCanvas(48, 48);
    Object.assign(canvas.getContext("2d"), {fillStyle: "teal"}).fillRect(0, 0, 48, 48);
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([await canvas.convertToBlob()], "image.png", {type: "image/png"}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
}"""
# From inside the page, so that the click follows the question at once however busy the machine is.
CLICK_WHAT_APPEARS = """(body, text) => new MutationObserver((_, observer) => {
    const card = body.querySelector(".question");
    if (!card?.textContent.includes(text)) return;
    observer.disconnect();
    card.querySelector(".choices button").click();
}).observe(body, {childList: true, subtree: true})"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with vscode.running(tmp_path_factory.mktemp("vscode")) as installation:
        yield installation


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A folder on the server's PATH, which leaves out the agents that the user has installed."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    return folder


@pytest.fixture
def code(running, baton_home, programs):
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
    diff = window.diff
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
    reason.press("Escape")  # It only leaves the box: the turn and its question go on.
    expect(window.prompt).to_be_focused()
    reason.press("Enter")
    window.expect_reply(told.REFUSED)
    assert "Show me again first" in story.provider.requests[-1].last
    expect(window.tool("Edit cart.py").get_by_role("img")).to_have_accessible_name("Refused")
    expect(diff).to_have_count(0)
    window.screenshot("refused")

    window.command("Baton: New Session")
    expect(window.button("Continue a session")).to_be_visible()
    type_and_attach_an_unsaved_line(window)
    window.send(told.FIX)
    expect(diff).to_contain_text("item.quantity")
    expect(diff).to_contain_text("unsaved")
    expect(window.log).to_contain_text("cart.py:15")
    assert cart.read_text() == told.CART
    window.screenshot("approval")
    expect(window.option("Allow once")).to_be_enabled()
    window.page.keyboard.press("Alt+y")
    window.expect_reply(told.FIXED)
    expect(window.tool("Edit cart.py").locator("ins").first).to_contain_text(told.NEW_LINE)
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
    window.page.keyboard.press("Control+End")  # The editor draws only the lines that are in view.
    window.editor.get_by_text("Add a test for an item").click()
    window.page.keyboard.press("End")
    window.page.keyboard.insert_text("\n2. Refund order 1017 and update `billing/gone.py`.")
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
    expect(window.lens("Continue in a new session")).to_be_visible()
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
    expect(window.prompt).to_be_visible()  # It is not read-only, so the old window has let go.
    window.send("Is anything left?")
    window.expect_reply(told.ANSWER)
    assert "Refund order 1017" in story.provider.requests[-1].text
    window.screenshot("resumed")


def test_the_first_run_from_a_missing_server_to_a_model(code, story, programs):
    story.other_agents_session()
    for name in ("codex", "pi"):
        (programs / name).write_text(f'#!/bin/sh\necho "$PWD $*" > "{programs}/{name}.started"\nexec cat\n')
        (programs / name).chmod(0o755)
    code.baton.unlink()
    with code.window(story.project) as window:
        window.open_chat()
        expect(window.chat.get_by_role("alert")).to_contain_text("set baton.path")
        window.screenshot("missing")
        code.install_baton()
        window.button("Restart").click()
        expect(window.button("Set up a model")).to_be_visible()
        window.screenshot("first-run")
        see_what_an_agent_lacks(window)
        install_baton_in_an_agent(window)

        window.button("Hand off a session").click()
        expect(window.row(told.OTHER_PROMPT)).to_contain_text("earlier")
        window.screenshot("sessions")
        window.choose(told.OTHER_PROMPT)
        window.enter("What should the document", "the coupon table")
        expect(window.editor).to_contain_text(told.OTHER_PROMPT)
        expect(window.lens("Continue in a new session")).to_be_visible()
        [document] = story.home.glob("artifacts/**/handoff*.md")
        assert "the coupon table" in document.read_text()
        assert not story.provider.requests
        window.screenshot("other-agent")

        go_on_in_a_terminal(window, story, programs)
        window.lens("Continue in a new session").click()
        window.expect_message("Started a session")
        expect(window.chat.locator(".card")).to_contain_text("Who should go on")
        window.screenshot("who-goes-on")
        set_up_a_model(window, code, story)
        window.send("Go on.")
        window.expect_reply(told.ANSWER)
        assert told.OTHER_PROMPT in story.provider.requests[-1].text
        window.screenshot("continued")

        cancel_another_handoff_during_a_reply(window, story)
        the_key_stays_with_its_address(window, code, story)


def see_what_an_agent_lacks(window):
    window.button("Set up Codex").click()
    expect(window.dialog).to_contain_text("codex-acp")
    window.screenshot("adapter")
    window.dialog.get_by_role("button", name="Cancel").click()


def install_baton_in_an_agent(window):
    window.button("Install it there").click()
    row = window.picker.get_by_role("option", name=re.compile(r"\bpi\b"))
    expect(row).to_contain_text("Baton is not in it")
    window.screenshot("plugins")
    row.click()
    expect(window.dialog).to_contain_text(".pi")
    assert not (Path.home() / ".pi").exists()
    window.screenshot("install")
    window.dialog.get_by_role("button", name="Install").click()
    expect(window.dialog).to_contain_text("Baton is installed in pi")
    window.dialog.get_by_role("button", name="OK").click()
    assert list((Path.home() / ".pi").rglob("baton*"))


def go_on_in_a_terminal(window, story, programs):
    window.lens("another agent").click()
    expect(window.row("Copy the prompt")).to_be_visible()
    window.screenshot("elsewhere")
    window.choose("Codex")
    started = programs / "codex.started"
    said = vscode.until(lambda: started.exists() and started.read_text())
    assert said.startswith(str(story.project))
    assert "handoff" in said
    window.command("Terminal: Kill All Terminals")


def set_up_a_model(window, code, story):
    story.provider.pages["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "another"}]}
    window.button("Set up a model").click()
    window.choose("Another OpenAI-compatible server")
    window.enter("address", f"{story.provider.url}/v1")
    window.enter("API key", story.provider.key)
    window.choose("scripted")
    window.expect_message("The model is set up")
    expect(window.button("scripted")).to_be_visible()
    assert story.provider.key not in code.settings_file("Machine").read_text()


def cancel_another_handoff_during_a_reply(window, story):
    with story.held():
        sent = len(story.provider.requests)
        window.send("Meanwhile, think.")
        [reply] = vscode.until(lambda: story.provider.requests[sent:])
        window.command("Baton: Hand Off Another Session…")
        window.choose("earlier")
        window.enter("What should the document")
        expect(window.status).to_contain_text("Generating handoff")
        window.editor.get_by_text("Goal").first.click()
        window.page.keyboard.press("Escape")
        window.expect_message("Handoff cancelled")
    window.expect_idle()
    assert not reply.closed
    expect(window.log).not_to_contain_text("Stopped")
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
        expect(window.status).to_contain_text("compacts at 20")  # A harmless setting does apply.
        fork_a_session_that_is_in_use(window, session)
        page_back(window)
        show_hostile_markdown(window, story)
        pin_and_recall(window)
        recall_a_file(window, story)
        export(window, story)
        hand_off_another_session(window, session)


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


def pin_and_recall(window):
    window.command("Baton: Pin…")
    window.enter("word for word", "Never round prices")
    window.expect_message("Pinned")
    window.command("Baton: Unpin…")
    window.choose("Never round prices")
    window.expect_message("Unpinned")
    window.command("Baton: Recall…")
    window.page.get_by_placeholder("Search what was said").fill("Answer 17")
    window.choose("Answer 17")
    expect(window.editor).to_contain_text("Answer 17:")
    expect(window.status).not_to_contain_text("Ln 1,")


def recall_a_file(window, story):
    story.other_agents_session()
    window.page.keyboard.press("Control+p")
    window.page.locator(".quick-input-box input").fill("cart.py")
    window.choose("cart.py")
    expect(window.tab).to_contain_text("cart.py")
    window.command("Baton: Recall Changes to This File…")
    window.choose("→ The total is ready")
    expect(window.editor).to_contain_text(told.OTHER_PROMPT)


def export(window, story):
    kept = story.project / "kept.md"
    window.command("Baton: Export Session…")
    box = window.page.locator(".quick-input-box input")
    expect(box).to_have_value(re.compile(r"session-\w+\.md$"))
    box.fill(str(kept))
    box.press("Enter")
    expect(window.tab).to_contain_text("kept.md")
    assert "Question 150" in kept.read_text()


def hand_off_another_session(window, session):
    with Session(session) as stored:
        before = stored.context.last_id
    window.command("Baton: Hand Off Another Session…")
    expect(window.row("current")).to_contain_text("fork")
    window.choose(session)
    window.enter("What should the document")
    expect(window.lens("Continue in a new session")).to_be_visible()
    expect(window.log).to_contain_text("The end.")
    with Session(session) as stored:
        assert stored.context.last_id == before
    window.command("Go to Symbol in Editor...")
    expect(window.picker.get_by_role("option", name="Next Steps")).to_have_count(1)


def test_watching_steering_and_taking_back_a_turn(code, story):
    story.configure()
    with code.window(story.project) as window:
        window.open_chat()
        attach_by_name_and_by_pasting(window, story)
        answer_one_question_with_one_gesture(window, story)
        revoke_an_answer(window)
        watch_and_steer_a_command(window, story)
        rewind_and_undo(window, story)
        stop_with_a_message_waiting(window, story)
        retry_after_an_error(window, story)


def bash(command):
    return Reply(calls=[("bash", {"command": command})])


def attach_by_name_and_by_pasting(window, story):
    window.prompt.fill("Compare @mond")
    expect(window.chat.get_by_role("option")).to_have_text(["@logs/monday.log"])
    window.screenshot("mention")
    window.prompt.fill("Explain @car")
    expect(window.chat.get_by_role("option")).to_have_text(["@cart.py"])
    window.prompt.press("Tab")
    expect(window.prompt).to_have_value(re.compile("Explain @cart.py ?$"))
    window.prompt.evaluate(PASTE_AN_IMAGE)
    expect(window.button("Remove image.png")).to_be_visible()
    window.screenshot("image")
    window.prompt.press("Enter")
    window.expect_reply(told.ANSWER)
    assert "Prices are in cents" in story.provider.requests[-1].last
    assert story.provider.requests[-1].images == 1


def answer_one_question_with_one_gesture(window, story):
    story.provider.script(bash("touch first"), bash("rm cart.py"), bash("touch third"), Reply("Tidied."))
    window.send("Tidy up")
    window.chat.locator("body").evaluate(CLICK_WHAT_APPEARS, "rm cart.py")
    window.option("Allow once").click()
    expect(window.question).to_contain_text("rm cart.py")

    expect(window.option("Allow once")).to_be_enabled()
    window.option("Allow once").hover()
    window.page.mouse.down(click_count=2)  # This is the second half of a slow double click.
    window.page.mouse.up(click_count=2)
    window.screenshot("command")
    window.option("Refuse").click()
    expect(window.question).to_contain_text("touch third")
    window.option("Always allow").click()
    window.expect_reply("Tidied.")
    assert {"first", "cart.py", "third"} <= {each.name for each in story.project.iterdir()}


def revoke_an_answer(window):
    window.command("Baton: Show or Revoke Approvals…")
    expect(window.row("touch")).to_be_visible()
    window.screenshot("grants")
    window.choose("touch")
    window.expect_message("No longer allowed")
    window.command("Baton: Show or Revoke Approvals…")
    window.expect_message("No “always” answer is in force")


def watch_and_steer_a_command(window, story):
    gate = story.home / "gate"
    script = f"seq -f 'checked %g' 3000; until [ -e {gate} ]; do sleep 0.05; done; echo '# ok' >> cart.py"
    (story.project / "check.sh").write_text(f"{script}; echo report > report.txt\n")
    story.provider.script(bash("sh check.sh"), Reply("The checks pass."))
    window.send("Run the checks")
    window.option("Allow once").click()
    command = window.tool("sh check.sh")
    expect(command.locator("pre")).to_be_visible()
    expect(command).to_contain_text("checked 3000")

    window.prompt.fill("/")
    expect(window.chat.get_by_role("option").first).to_be_visible()
    window.screenshot("slash")
    window.prompt.press("Escape")  # It only closes the menu.
    expect(window.chat.get_by_role("option")).to_have_count(0)

    waiting = window.chat.get_by_role("group", name="Waiting for the next step")
    window.send("Never mind this")
    window.button("Withdraw this message").click()
    expect(waiting).to_have_count(0)
    window.send("Use spaces")
    window.page.wait_for_timeout(1000)  # Any sooner, it would be the second half of a double click.
    window.button("Edit this message").click()
    expect(window.prompt).to_have_value("Use spaces")
    window.send("Use tabs")
    expect(waiting).to_have_text("Use tabs")
    window.screenshot("steering")

    gate.touch()
    window.expect_reply("The checks pass.")
    heard = story.provider.requests[-1]
    assert [role for role, _ in heard.messages[-2:]] == ["tool", "user"]
    assert "Use tabs" in heard.last
    assert not re.search("Never mind this|Use spaces", heard.text)

    command.locator("summary").click()
    command.get_by_role("button", name="Open in full").click()
    expect(window.editor).to_contain_text("checked")
    window.command("Go to Line/Column...")
    expect(window.picker).to_contain_text(re.compile(r"30\d\d"))
    window.page.keyboard.press("Escape")
    window.log.locator(".changed").last.get_by_role("button", name="cart.py").click()
    expect(window.diff).to_contain_text("# ok")
    window.screenshot("changed")


def rewind_and_undo(window, story):
    cart, report = story.project / "cart.py", story.project / "report.txt"
    report.write_text("My own notes\n")
    prompt = window.log.locator(".user", has_text="Run the checks")
    prompt.hover()
    prompt.get_by_role("button", name="Rewind").click()
    card = window.chat.get_by_role("dialog")
    expect(card.get_by_role("button", name="report.txt")).to_contain_text("kept")
    card.get_by_role("button", name="cart.py").click()
    expect(window.tab).to_contain_text("rewound")
    window.screenshot("rewind")
    assert cart.read_text() != told.CART

    window.button("Rewind").click()
    expect(window.prompt).to_have_value("Run the checks")
    expect(window.log).not_to_contain_text("The checks pass.")
    assert (cart.read_text(), report.read_text()) == (told.CART, "My own notes\n")
    window.screenshot("rewound")

    window.button("Undo this").click()
    expect(card).to_contain_text("cart.py")
    window.screenshot("undo-rewind")
    window.button("Undo").click()
    expect(window.log).to_contain_text("The checks pass.")
    assert cart.read_text().endswith("# ok\n")


def stop_with_a_message_waiting(window, story):
    with story.held():
        sent = len(story.provider.requests)
        window.send("Explain this")
        [stopped] = vscode.until(lambda: story.provider.requests[sent:])
        window.button("Attach a file or the selection").click()
        window.choose("check.sh")
        expect(window.button("Remove check.sh")).to_be_visible()
        window.send("And then this")
        expect(window.button("Edit this message")).to_be_visible()
        window.prompt.press("Escape")
        expect(window.prompt).to_have_value("And then this")
        window.expect_idle()
    assert story.provider.requests[-1] is stopped
    window.screenshot("stopped")


def retry_after_an_error(window, story):
    story.provider.script(Fault(status=400, message="The upstream had a bad day"), Reply("Here it is."))
    window.prompt.press("Enter")
    expect(window.log.get_by_role("alert")).to_contain_text("bad day")
    window.expect_idle()
    window.screenshot("error")
    window.button("Retry").click()
    window.expect_reply("Here it is.")
    assert "seq -f" in story.provider.requests[-1].last  # The attachment came back with its message.
    expect(window.button("Retry")).to_have_count(0)


def test_hosted_agents_with_no_key(code, story):
    alpha, beta = acp.ScriptedAgent(story.home, "alpha"), acp.ScriptedAgent(story.home, "beta")
    with code.window(story.project) as window:
        window.open_chat()
        expect(window.button("Chat with beta")).to_be_visible()
        window.screenshot("agents-first-run")
        window.button("Chat with alpha").click()
        expect(window.button("alpha")).to_be_visible()
        answer_a_hosted_agent(window, story, alpha)
        use_its_modes_models_and_commands(window, alpha)
        preview_another_agent(window, beta)
        go_on_when_the_quota_ends(window, alpha, beta)
        two_windows_keep_their_own_sessions(window, code, story)
    assert not story.provider.requests


def answer_a_hosted_agent(window, story, alpha):
    fixed = told.CART.replace(told.OLD_LINE, told.NEW_LINE)
    alpha.will(
        acp.plan(**{"Read the cart": "completed", "Fix the total": "in_progress", "Test it": "pending"}),
        acp.edit(story.project / "cart.py", told.CART, fixed, ask=True),
        acp.run("pytest -q", "1 failed, 11 passed", exit_code=1),
        acp.usage(52_000, cost=0.42),
        acp.say(f"The total {told.FIXED}."),
    )
    window.send(told.FIX)
    expect(window.diff).to_contain_text("item.quantity")
    expect(window.chat.locator(".plan summary")).to_contain_text("Fix the total")
    expect(window.option("Yes, and do not ask again")).to_be_enabled()
    window.screenshot("hosted-question")
    window.option("Yes").click()
    window.expect_reply(told.FIXED)
    assert alpha.received("answer") == [{"outcome": {"outcome": "selected", "optionId": "yes"}}]
    expect(window.tool("pytest -q").get_by_text("1 failed")).to_be_visible()
    window.chat.locator(".plan summary").click()
    window.chat.locator(".meter summary").click()
    expect(window.chat.locator(".meter")).to_contain_text("0.42")
    window.screenshot("hosted")
    window.chat.locator(".plan summary").click()
    window.chat.locator(".meter summary").click()


def use_its_modes_models_and_commands(window, alpha):
    window.prompt.fill("/mode")
    expect(window.chat.get_by_role("option")).to_have_count(2)  # The other one is /model.
    window.prompt.press("Enter")
    window.choose("Plan")
    expect(window.button("Plan")).to_be_visible()
    window.button("Small").click()
    window.choose("Large")
    expect(window.button("Large")).to_be_visible()
    window.prompt.fill("/rev")
    window.chat.get_by_role("option", name="Review the changes").click()
    window.prompt.press("Enter")
    window.expect_reply("Done.")
    assert alpha.prompts[-1].startswith("/review")


def preview_another_agent(window, beta):
    window.button("alpha").click()
    window.row("beta").hover()
    window.screenshot("agents")
    window.row("beta").get_by_role("button", name="Preview").click()
    expect(window.tab).to_contain_text("preview")
    assert not beta.prompts


def go_on_when_the_quota_ends(window, alpha, beta):
    alpha.will(acp.say("Starting on the test."), acp.out_of_quota())
    beta.will(acp.say("The test is written."))
    window.send("Now add a test.")
    offer = window.log.get_by_role("alert").get_by_role("button", name="beta")
    expect(offer).to_be_visible()
    window.screenshot("quota")
    offer.click()
    window.expect_reply("The test is written.")
    assert "keep the public API unchanged" in beta.prompts[-1]
    window.log.locator(".divider", has_text="beta").get_by_role("button").click()
    expect(window.tab).to_contain_text(re.compile(r"briefing-e\d+"))
    window.screenshot("taken-over")


def two_windows_keep_their_own_sessions(window, code, story):
    with code.window(story.project) as other:
        other.command("Baton: Open Chat")
        expect(other.button("Fork it")).to_be_visible()
        other.command("Baton: New Session")
        expect(other.button("Continue a session")).to_be_visible()  # The first run's choice of agent holds.
        other.send("This is the other window.")
        other.expect_reply("Done.")
        window.reload()
        expect(window.log).to_contain_text("The test is written.")
        expect(window.prompt).to_be_visible()


def test_questions_a_wait_for_the_quota_and_a_draft_that_outlasts_a_reload(code, story):
    alpha, beta = acp.ScriptedAgent(story.home, "alpha"), acp.ScriptedAgent(story.home, "beta")
    tests = acp.choice("Which tests?", "Unit", "Slow", "All", several=True)
    asks = acp.form(db=acp.choice("Which database?", "SQLite"), db_other={"type": "string"}, tests=tests)
    alpha.will(asks, acp.usage(12_000), acp.quota(93), acp.wait(), acp.quota(100), acp.out_of_quota(3600))
    with code.window(story.project) as window:
        window.open_chat()
        window.button("Chat with alpha").click()
        expect(window.log).to_contain_text("New sessions will start with alpha too")
        window.send("/pin Never round the prices")
        expect(window.log).to_contain_text("Pinned")
        window.prompt.evaluate(PASTE_AN_IMAGE)
        expect(window.button("Remove image.png")).to_be_visible()
        window.reload()
        expect(window.log).to_contain_text("Pinned")
        expect(window.button("Remove image.png")).to_be_visible()

        window.button("Send (Enter)").click()  # The image goes alone.
        window.question.get_by_label("Your answer").fill("DuckDB")
        window.question.get_by_label("Your answer").press("Enter")
        for name in ("Unit", "All"):
            window.question.get_by_role("checkbox", name=name).check()
        window.screenshot("inquiry")
        window.option("Answer").click()
        expect(window.chat.locator(".quota")).to_contain_text("93% used")
        assert alpha.received("answer")[0]["content"] == {"db_other": "DuckDB", "tests": ["unit", "all"]}
        assert [each["type"] for each in alpha.received("session/prompt")[0]["prompt"]][-1] == "image"

        waiting = window.chat.get_by_role("group", name="Waiting for the next step")
        (story.project / ".env").write_text("KEY=1")
        (story.project / "notes.txt").write_text("Some notes")
        for count, text in enumerate(["Never mind this", "Use @cart.py, @notes.txt and @.env"], 1):
            window.send(f"{text} ")
            expect(waiting).to_have_count(count)
        expect(window.log).to_contain_text("@.env goes as a name only")
        for left in (1, 1):  # Two clicks in a row, of which the second lands on the next message.
            window.button("Withdraw this message").first.click()
            expect(waiting).to_have_count(left)
        alpha.release()
        window.button("Wait for it").click()
        expect(window.status).to_contain_text("when the quota is back")
        window.screenshot("quota-wait")
        window.button("Cancel").click()
        window.button("Remove cart.py").click()
        expect(window.button("Remove notes.txt")).to_be_visible()

        window.reload()
        expect(window.button("Small")).to_be_visible()
        window.screenshot("quota-reloaded")
        window.button("Go on with beta").click()
        window.expect_reply("Done.")
        expect(window.prompt).to_have_value(re.compile("^Use @cart.py"))
        window.send("Use the notes")  # With no names left in the text, only the chips attach files.
        vscode.until(lambda: len(beta.prompts) == 2)
    assert "Some notes" in beta.prompts[1] and told.OLD_LINE not in beta.prompts[1]
