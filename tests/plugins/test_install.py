"""`baton install`, `uninstall` and `doctor` as processes, with stand-ins for the agents."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import logs
from tests.support.logs import assistant, user, write_json, write_lines
from tests.support.needs import program

RULE = "Never touch the folder named vendor."
TURNS = [user(RULE), assistant("Noted."), user("Go on."), assistant("Done.")]
SETTINGS = '# Mine.\nmodel = "mine"  # also mine\n'
STAND_INS = {
    "claude": "echo baton@skills-dir",
    "codex": shlex.join([sys.executable, str(Path(__file__).with_name("stand_in_codex.py"))]),
    **dict.fromkeys(["gemini", "opencode", "pi", "omp"], "exit 1"),
}


@pytest.fixture
def node():
    return program("node")


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """PATH holds the stand-ins alone, so no real agent can start and `baton` is not on it."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def add(*agents, script=None):
        for agent in agents:
            (folder / agent).write_text(f"#!/bin/sh\n{script or STAND_INS[agent]}\n")
            (folder / agent).chmod(0o755)

    return add


def baton(*words, status=0):
    done = subprocess.run([sys.executable, "-m", "baton_ls", *words], capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


def put(name, text):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def files():
    return {path: path.read_bytes() for path in Path.home().rglob("*") if path.is_file()}


def test_installing_twice_changes_nothing_and_uninstalling_leaves_all_as_it_was(on_path):
    on_path(*STAND_INS)
    settings = put(".codex/config.toml", SETTINGS)
    put(".claude/settings.json", "{ not JSON")
    put(".claude/skills/mine/SKILL.md", "Mine.")
    before = files()
    assert baton("install", "--dry-run").count("Would write") == 6 and files() == before
    assert baton("install").count("Wrote") == 6
    assert "baton@baton:" in settings.read_text() and "other@x" not in settings.read_text()
    times = {path: path.stat().st_mtime_ns for path in files()}
    assert baton("install").count("Already installed") == 6
    assert baton("uninstall", "--dry-run").count("Would remove") == 6
    assert {path: path.stat().st_mtime_ns for path in files()} == times
    assert baton("uninstall").count("Removed") == 6
    assert files() == before and not (Path.home() / ".claude/skills/baton").exists()
    assert "in no agent" in baton("uninstall")


def test_only_agents_that_are_found_or_named_get_it(on_path):
    assert "No agent was found" in baton("install", status=1)
    assert "no plugin for 'cursor'" in baton("install", "pi", "cursor", status=1)
    assert "`codex` is not on PATH" in baton("install", "codex", status=1)
    assert not files()
    on_path("gemini")
    assert "`baton install gemini` adds it" in baton("doctor")
    baton("install")
    baton("install", "Claude")
    assert {path.relative_to(Path.home()).parts[0] for path in files()} == {".gemini", ".claude"}


def test_settings_that_do_not_parse_are_left_alone_and_the_other_agents_go_ahead(on_path):
    on_path("codex", "pi")
    settings = put(".codex/config.toml", "model = \n")
    said = baton("install", status=1)
    assert f"{settings} cannot be read" in said and "line 1" in said
    assert set(files()) == {settings, Path.home() / ".pi/agent/extensions/baton.js"}
    assert settings.read_text() == "model = \n"


def test_files_that_baton_did_not_write_are_never_replaced_or_removed(on_path):
    put(".claude/skills/baton/SKILL.md", "Mine.")
    put(".pi/agent/extensions/baton.js", "// Mine.")
    baton("install", "gemini")
    put(".gemini/extensions/baton/notes.md", "Mine.")
    assert baton("install", "claude", "pi", status=1).count("was not written by Baton") == 2
    baton("uninstall", "claude", "pi", "gemini")
    assert [b"Mine." in each for each in files().values()] == [True] * 3


def test_uninstalling_keeps_later_edits_and_a_linked_file_and_needs_no_codex(on_path, tmp_path):
    on_path("codex")
    (real := tmp_path / "dotfile.toml").write_text(SETTINGS)
    put(".codex/other", "").with_name("config.toml").symlink_to(real)
    baton("install")
    (tmp_path / "bin/codex").unlink()
    edited = (
        real.read_text().replace(SETTINGS, f"\ufeff{SETTINGS}# effort = 1\n")
        + "\n# Later.\n[[mine]]\na = 1\n"
    )
    real.write_text(edited, newline="\r\n")
    baton("uninstall")
    expected = f"\ufeff{SETTINGS}# effort = 1\n\n# Later.\n[[mine]]\na = 1\n"
    assert real.read_bytes() == expected.replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    ("settings", "command", "cause"),
    [
        (
            '[marketplaces.baton]\nsource = "/theirs"\n[plugins."baton@baton"]\nenabled = true\n',
            "install",
            "another",
        ),
        (
            'plugins = { "baton@baton" = { enabled = true }, mine = { enabled = true } }\n',
            "uninstall",
            "by hand",
        ),
    ],
)
def test_codex_entries_that_baton_did_not_write_that_way_are_left_alone(on_path, settings, command, cause):
    on_path("codex")
    path = put(".codex/config.toml", settings)
    assert cause in baton(command, status=1)
    baton("uninstall", status=int(command == "uninstall"))
    assert files() == {path: settings.encode()}


@pytest.mark.parametrize("settings", [SETTINGS, None])
def test_an_install_that_codex_cuts_short_leaves_nothing_behind(on_path, monkeypatch, settings):
    on_path("codex")
    before = {put(".codex/config.toml", settings): settings.encode()} if settings else {}
    monkeypatch.setenv("REFUSE", "config/value/write")
    said = baton("install", status=1)
    assert "Not allowed here" in said and "Wrote" not in said and files() == before


def test_an_outdated_plugin_shows_in_doctor_and_can_be_removed(on_path):
    on_path("codex")
    settings = put(".codex/config.toml", SETTINGS)
    assert all(each in baton("install", "--dry-run") for each in ("hooks", "an MCP server"))
    baton("install")
    put(".codex/baton/plugin/hooks/hooks.json", "{}")
    assert "Run `baton install codex`" in baton("doctor", status=1)
    baton("uninstall")
    assert files() == {settings: SETTINGS.encode()}


def test_agents_that_are_too_old_are_named(on_path):
    on_path("claude", "codex", script="exit 1")
    said = baton("install", status=1)
    assert "claude update" in said and "Codex did not answer" in said
    assert "`baton install claude` adds it" in baton("doctor") and not files()


def test_doctor_tells_of_a_failed_hook_and_of_the_hand_written_one(on_path):
    baton("install", "claude")
    subprocess.run([sys.executable, "-m", "baton_ls", "hook", "claude"], input=b"nonsense", check=True)
    hooks = {"SessionStart": [{"hooks": [{"command": 'baton handoff "$(jq -r .transcript_path)"'}]}]}
    write_json(Path.home() / ".claude/settings.json", {"hooks": hooks})
    said = baton("doctor", status=1)
    assert "hook in Claude Code failed: JSONDecodeError" in said and "would repeat the block" in said


def test_the_hook_needs_no_path_and_takes_no_module_from_the_project(on_path, workspace, monkeypatch):
    on_path("codex")
    baton("install")
    log = write_lines(workspace / "log.jsonl", logs.codex(*TURNS, ("compacted", {"message": "Little."})))
    (workspace / "json.py").write_text("raise SystemExit(3)")
    monkeypatch.setenv("PYTHONPATH", str(workspace))
    hooks = json.loads((Path.home() / ".codex/baton/plugin/hooks/hooks.json").read_text())["hooks"]
    event = {"hook_event_name": "SessionStart", "source": "compact", "transcript_path": str(log)}
    line = hooks["SessionStart"][0]["hooks"][0]["command"]
    printed = subprocess.check_output(line, shell=True, cwd=workspace, input=json.dumps(event), text=True)
    assert RULE in printed


def run_script(node, plugin, workspace, code):
    module = workspace / "plugin.mjs"
    module.write_bytes((Path.home() / plugin).read_bytes())
    script = f'import * as plugin from "./plugin.mjs";\n{code}'
    return json.loads(subprocess.check_output([node, "--input-type=module", "-e", script], cwd=workspace))


def test_the_extension_for_pi_adds_the_block_and_recalls(node, on_path, workspace):
    baton("install", "pi")
    summary = {"type": "compaction", "summary": "Little.", "firstKeptEntryId": "3"}
    log = Path.home() / ".pi/agent/sessions/shop/own.jsonl"
    write_lines(log, logs.pi(*TURNS, summary, cwd=str(workspace)))
    code = f"""
        const on = {{}}, tools = {{}};
        plugin.default({{
          on: (name, handler) => (on[name] = handler),
          registerTool: (tool) => (tools[tool.name] = tool),
          registerCommand() {{}},
        }});
        const within = (log) => ({{ cwd: process.cwd(), sessionManager: {{ getSessionFile: () => log }} }});
        const own = within({json.dumps(str(log))});
        const messages = [{{ role: "compactionSummary", timestamp: 1 }}, {{ role: "user" }}];
        console.log(JSON.stringify([
          await on.context({{ messages }}, own),
          await on.context({{ messages }}, within("gone.jsonl")),
          await tools.baton_recall.execute("1", {{ query: "vendor" }}, undefined, undefined, own),
        ]));"""
    changed, failed, recalled = run_script(node, ".pi/agent/extensions/baton.js", workspace, code)
    assert [each["role"] for each in changed["messages"]] == ["compactionSummary", "custom", "user"]
    assert RULE in changed["messages"][1]["content"] and failed is None
    assert "folder named vendor" in recalled["content"][0]["text"]


def test_the_plugin_for_opencode_adds_the_block_once(node, on_path, workspace):
    baton("install", "opencode")
    said = [
        logs.said("user", RULE),
        logs.said("assistant", "Noted."),
        ({"role": "user"}, [{"type": "compaction"}]),
    ]
    export = logs.opencode(*said, logs.said("assistant", "Little.", summary=True, finish="stop"))
    logs.write_opencode_database(Path.home() / ".local/share/opencode", export)
    code = f"""
        const hooks = await plugin.Baton({{}}), messages = {json.dumps(export["messages"])};
        messages.at(-1).info.sessionID = "ses_1";
        for (const _ of [1, 2]) await hooks["experimental.chat.messages.transform"]({{}}, {{ messages }});
        console.log(JSON.stringify(messages.at(-1).parts[0].text));"""
    text = run_script(node, ".config/opencode/plugins/baton.js", workspace, code)
    assert text.startswith("Little.\n\n<baton-reminder>") and text.count(RULE) == 1
