"""Real Claude Code runs out of quota on its own screen, and one key or click goes on in real Codex."""

import os
import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.agents.model import Call, Refusal
from tests.agents.screens import claudes_limit, screen, skip_first_questions
from tests.agents.test_plugins import Chat, baton
from tests.editors import vscode
from tests.editors.neovim import Neovim
from tests.editors.story import BATON
from tests.support.threads import Codex

RULE = "Never touch the folder named vendor-quokka."
LIFTED = "You may edit vendor-quokka after all."
TAKEN = "Codex has the work."

pytestmark = pytest.mark.timeout(600)


class Story:
    """Each model reads the handoff that its prompt names, with its agent's own tool."""

    def __init__(self, model):
        self.model, self.claudes, self.codexes, self.resets = model, [], [], 0
        model.respond = self._respond

    def run_out(self, claude, seconds=3600):
        self.resets = time.time() + seconds
        claude.shows("❯")
        claude.say(RULE)
        claude.shows("Noted.")
        claude.say("Fix the parser.")
        claude.shows("Continuing automatically")

    def check_taken_over(self):
        assert RULE in self.codexes[-1].text and "Fix the parser." in self.codexes[-1].text

    def _respond(self, request):
        self.model.headers = {}
        if not request.body.get("tools"):
            return "A title"
        named = re.findall(r"Read the handoff in `([^`]+)`", request.text)
        is_unread = named and "## Next Steps" not in request.text.rpartition(named[-1] + "`")[2]
        if request.path.endswith("/responses"):
            self.codexes.append(request)
            if is_unread:
                return Call("exec_command", {"cmd": f"cat {named[-1]}"})
            return "I patched the wombat parser." if LIFTED in request.text else TAKEN
        self.claudes.append(request)
        if named:
            return Call("Read", {"file_path": named[-1]}) if is_unread else f"Back, {len(self.claudes)}."
        return claudes_limit(self.model, self.resets) if "Fix the parser." in request.text else "Noted."


@pytest.fixture
def story(agents, model, workspace, monkeypatch):
    skip_first_questions(workspace, monkeypatch)
    return Story(model)


@pytest.mark.parametrize("has_plugin", [True, False])
def test_one_key_goes_on_in_codex_and_another_goes_back(story, workspace, has_plugin):
    if has_plugin:
        baton("install", "claude", "codex")
    with screen("claude", cwd=workspace) as claude:
        story.run_out(claude)
        if has_plugin:
            claude.shows("To go on in another agent now, run `baton`")
        with screen(BATON, cwd=workspace) as codex:
            codex.shows("Claude Code is out of quota until")
            codex.shows("1 Go on in Codex")
            codex.press("1")
            codex.shows(TAKEN)
            story.check_taken_over()
            codex.say(LIFTED)
            codex.shows("I patched the wombat parser.")
            with screen(BATON, "go", "claude", cwd=workspace) as refused:
                refused.shows("Claude Code still has this work open in a window")
            claude.say("/exit")
            claude.shows("Exited with 0")

            with screen(BATON, cwd=workspace) as back:
                back.shows("Codex has it")
                back.shows("Go back to Claude Code its earlier session")
                back.press(re.search(r"(\d) +Go back to Claude Code", back.text)[1])
                back.shows("Back, 4.")
                back.say("What may you edit?")
                back.shows("Back, 5.")
            with screen(BATON, "go", "codex", cwd=workspace) as refused:
                refused.shows("Codex still has this work open in a window")

    text = story.claudes[-1].text
    assert text.count("### Conversation") == 1 and LIFTED in text and "I patched the wombat parser." in text
    assert text.index(RULE) < text.index("Read the handoff") and "<baton-reminder>" not in text
    with screen(BATON, "go", "codex", cwd=workspace) as codex:
        vscode.until(lambda: "What may you edit?" in story.codexes[-1].text)
    assert story.codexes[-1].text.count("Read the handoff in") == 2


def test_codex_at_its_limit_is_noticed_too(story, model, workspace):
    spent = Refusal(429, "usage_limit_reached", "The usage limit has been reached")
    model.respond = lambda request: spent if "Fix the parser." in request.text else "Noted."
    with screen("codex", RULE, cwd=workspace) as codex, screen(BATON, "watch", cwd=workspace) as watch:
        codex.shows("Noted.")
        codex.say("Fix the parser.")
        watch.shows('"text": "Codex is out of quota", "action": "Go on in Claude Code"')


def test_work_returns_to_the_earlier_session_of_pi(agents, model, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    chat = Chat("pi", model, workspace)
    chat.say(RULE)
    Codex().given(Path(re.search("`(.*)`", baton("handoff", "--to", "codex"))[1])).turn(LIFTED)
    with screen(BATON, "go", "pi", cwd=workspace) as back:
        back.shows("Read the handoff in")
        vscode.until(lambda: "Read the handoff in" in chat.requests[-1].text)
        assert RULE in chat.requests[-1].text  # the model has read no file, so this is its own history


def test_one_key_in_neovim_goes_on_and_it_says_when_the_quota_is_back(story, workspace):
    with Neovim(workspace, program=BATON, watch=True) as vim, screen("claude", cwd=workspace) as claude:
        vim.run("set statusline=%{%v:lua.require'baton'.statusline()%}")
        story.run_out(claude, 45)
        claude.press("Escape")  # or it would go on by itself
        vim.sees("\\g: Go on in Codex")
        vim.keys("\\g")
        vim.sees(TAKEN)
        story.check_taken_over()
        vim.until(lambda: time.time() > story.resets)
        vim.sees("Claude Code's quota is back · \\g: Go back to Claude Code")


def test_one_click_in_vs_code_goes_on_and_the_agent_outlasts_a_reload(story, workspace, tmp_path):
    (tmp_path / "vscode").mkdir()
    with vscode.running(tmp_path / "vscode") as code, screen("claude", cwd=workspace) as claude:
        code.install_baton(**{name: os.environ[name] for name in ("ANTHROPIC_BASE_URL", "DO_NOT_TRACK")})
        with code.window(workspace) as window:
            story.run_out(claude, 60)
            claude.press("Escape")
            offer = window.status.get_by_text("Go on in Codex")
            expect(offer).to_contain_text("Claude Code is out of quota until")
            window.screenshot("real-out-of-quota")
            offer.click()
            expect(window.terminal).to_contain_text(TAKEN)
            story.check_taken_over()
            window.reload()
            expect(window.terminal).to_contain_text(TAKEN)
            expect(window.status).to_contain_text("Claude Code's quota is back · Go back to Claude Code")
            window.screenshot("real-quota-is-back")
            window.command("Terminal: Kill All Terminals")
