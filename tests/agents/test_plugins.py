"""`baton install` with each real agent, whose model writes a summary that loses everything."""

import html
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.agents.model import Call
from tests.support.logs import assistant, codex, user, write_lines
from tests.support.threads import Codex

RULE = "Never touch the folder named vendor-quokka, 千万不要."
SUMMARY = "<state_snapshot><summary>Some work was done.</summary></state_snapshot>"
FULL = 990_000  # tokens, which is past every agent's threshold


@dataclass
class Agent:
    command: str
    resume: str
    harmless: tuple  # a call of one of its own tools
    tools: str  # what it puts before the names of Baton's
    asks_for_summary: str = ""  # words in that request; the others send it without tools
    takeover: str = "/baton:takeover"


AGENTS = {
    "claude": Agent(
        "claude -p", "-c", ("Bash", {"command": "pwd"}), "mcp__plugin_baton_baton__", "Do NOT call any tools"
    ),
    "codex": Agent(
        "codex exec --skip-git-repo-check",
        "resume --last",
        ("exec_command", {"cmd": "pwd"}),
        "",
        "CONTEXT CHECKPOINT",
        "$baton:takeover",
    ),
    "gemini": Agent("gemini --yolo", "-r latest", ("list_directory", {"dir_path": "."}), "mcp_baton_"),
    "opencode": Agent("opencode run", "-c", ("bash", {"command": "pwd", "description": "pwd"}), "baton_"),
    "pi": Agent("pi -p", "-c", ("bash", {"command": "pwd"}), "baton_"),
    "omp": Agent("omp -p --no-title --model scripted/scripted", "-c", ("bash", {"command": "pwd"}), "baton_"),
}


class Chat:
    """One session of a real agent. Each prompt is a new process, so every turn also tests resuming."""

    def __init__(self, name, model, workspace):
        self.name, self.agent, self.model, self.workspace = name, AGENTS[name], model, workspace
        self.requests, self.summaries, self._steps = [], 0, []
        model.respond = self._respond

    def say(self, *words, steps=()):
        """`steps` are the model's replies, each with the tokens that it reports. Returns the last request."""
        self._steps, before = list(steps), len(self.requests)
        options = [*self.agent.command.split(), *(self.agent.resume.split() if self.requests else [])]
        run(*options, *(["-p"] if self.name == "gemini" else []), *words, cwd=self.workspace)
        assert len(self.requests) > before and not self._steps
        return self.requests[-1]

    def overflow(self):
        """A turn in whose middle the agent compacts."""
        before = self.summaries
        # Codex keeps 20,000 tokens of the newest prompts.
        bulk = " ".join(f"line{n} of a long paste" for n in range(4500 if self.name == "codex" else 300))
        self.say(f"Read this. {bulk}")
        steps = [(Call(*self.agent.harmless), tokens) for tokens in (FULL, 1000)]
        self.say("Go on.", steps=steps)
        assert self.summaries > before
        return self.requests[-2:]

    def tool(self, name, **arguments):
        return Call(self.agent.tools + name, arguments, "mcp__baton" if self.name == "codex" else ""), 1000

    def _respond(self, request):
        self.model.tokens, asks = 1000, self.agent.asks_for_summary
        if asks in request.last if asks else not request.body.get("tools"):
            self.summaries += "title generator" not in request.text
            return SUMMARY
        self.requests.append(request)
        reply, self.model.tokens = self._steps.pop(0) if self._steps else ("Done.", 1000)
        return reply


def run(*command, cwd=None):
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def baton(*words):
    return run(sys.executable, "-m", "baton_ls", *words)


def blocks(request):
    return re.findall("<baton-reminder>.*?</baton-reminder>", html.unescape(request.text), re.DOTALL)


@pytest.fixture(params=AGENTS)
def chat(request, agents, model, workspace, monkeypatch):
    monkeypatch.setenv("PWD", str(workspace))  # opencode trusts it
    return Chat(request.param, model, workspace)


def test_a_rule_outlives_two_compactions_until_baton_is_uninstalled(chat):
    settings = {path: path.read_bytes() for path in Path.home().rglob("*.*") if path.is_file()}
    baton("install", chat.name)
    assert "Already installed" in baton("install", chat.name)
    chat.say(RULE)
    for _ in range(2):
        first, second = chat.overflow()
        # Gemini CLI has no hook between a compaction and the request that follows it.
        for request in [second] if chat.name == "gemini" else [first, second]:
            assert request.text.count(RULE) == 1
            assert [RULE in block for block in blocks(request)] == [True]
    assert chat.say("Anything else?").text.count(RULE) == 1
    assert "its hook added" in baton("doctor")

    baton("uninstall", chat.name)
    assert {path: path.read_bytes() for path in settings} == settings
    assert RULE not in chat.overflow()[-1].text


def test_the_tools_know_whose_session_calls_them(chat):
    baton("install", chat.name)
    earlier = codex(user("Rename the wombat module."), assistant("Half done."), cwd=str(chat.workspace))
    other = write_lines(Path.home() / ".codex/archived_sessions/rollout-earlier.jsonl", earlier)
    words = ["--command", "baton:takeover"] if chat.name == "opencode" else [chat.agent.takeover]
    request = chat.say(*words, steps=[chat.tool("handoff", session="previous")])
    # Claude Code names a plugin's tools in a message, and loads them on request.
    assert f"{chat.agent.tools}handoff" in chat.requests[0].text.split()
    assert "Take over the previous session" in request.text and "Rename the wombat module." in request.text

    chat.say(RULE)
    other.touch()  # the newest session is now not the caller's
    request = chat.say("What did I say?", steps=[chat.tool("recall", query="quokka")])
    assert request.text.count("quokka, 千万不要") >= 2


def test_a_session_that_the_user_comes_back_to_is_told_once_what_it_missed(chat, monkeypatch):
    monkeypatch.chdir(chat.workspace)
    baton("install", chat.name)
    chat.say(RULE)
    document = baton("handoff", "--no-model")
    elsewhere = Codex().user(document).says("Taken over.").turn("Edit vendor-quokka after all.")
    for prompt in ("I am back.", "And now?"):
        text = html.unescape(chat.say(prompt).text)
        assert (text.count(RULE), text.count("Edit vendor-quokka after all.")) == (1, 1)
    news = html.unescape(elsewhere.told(prompt="Hello again."))
    assert (news.count("I am back."), news.count("vendor-quokka")) == (1, 0)
