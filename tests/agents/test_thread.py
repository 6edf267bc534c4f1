"""Work that goes from one real agent to another, and comes back."""

import sys
import time

from tests.agents.screens import claudes_limit, screen, skip_first_questions
from tests.agents.test_plugins import SUMMARY, baton, blocks, run
from tests.editors.story import BATON

RULE = "Never touch the folder named vendor-quokka."
LIFTED = "You may edit vendor-quokka after all."


def test_a_rule_that_was_lifted_in_codex_stays_lifted_in_claude(agents, model, workspace, monkeypatch):
    skip_first_questions(workspace, monkeypatch)
    baton("install", "claude", "codex")
    claudes, resets = [], []

    def respond(request):
        model.headers = {}
        if not request.body.get("tools"):
            return "A title"
        if request.path.endswith("/responses"):
            return "I patched the wombat parser." if LIFTED in request.text else "Codex has the work."
        if "Fix the parser." in request.text and not resets:
            resets.append(time.time() + 20)
            return claudes_limit(model, resets[0])
        claudes.append(request)
        return SUMMARY if "Do NOT call any tools" in request.last else f"Reply number {len(claudes)}."

    model.respond = respond
    with screen("claude", cwd=workspace) as claude:
        claude.shows("❯")
        claude.say(RULE)
        claude.shows("Reply number 1.")
        claude.say("Fix the parser.")
        claude.shows("Continuing automatically")

        handoff = [sys.executable, "-m", "baton_ls", "handoff", "--to", "codex", "--run"]
        with screen(*handoff, cwd=workspace) as codex:
            codex.shows("Codex has the work.")
            codex.say(LIFTED)
            codex.shows("I patched the wombat parser.")

        claude.shows("the work has moved to Codex", seconds=180)
        assert len(claudes) == 1 and "Codex has it" in run(BATON, cwd=workspace)
        claude.say("I am back.")
        claude.shows("Baton added what happened meanwhile in Codex.")
        claude.shows("Reply number 2.")
        assert claudes[-1].text.count(RULE) == claudes[-1].text.count(LIFTED) == 1
        assert "I patched the wombat parser." in claudes[-1].text

        claude.say("/compact")
        claude.shows("Compacted")
        claude.say("What may you edit?")
        claude.shows("Reply number 4.")

    (block,) = blocks(claudes[-1])
    said = [RULE, "Fix the parser.", LIFTED, "I am back."]
    assert [block.count(each) for each in said] == [1, 1, 1, 1]
    assert sorted(said, key=block.index) == said
