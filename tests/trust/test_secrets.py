"""Secrets and the providers' keys, followed to every place that Baton writes."""

import asyncio
import json
import os
import re
import stat
from pathlib import Path

import pytest

from baton_ls.keys import KEY_VARIABLES, hide_keys
from baton_ls.mcp.tools import Caller, call
from baton_ls.providers.endpoint import endpoint_of
from baton_ls.providers.quirks import VENDORS
from baton_ls.settings import load_settings
from tests.plugins.test_hook import block
from tests.support import logs
from tests.support.hosted import DOCUMENT, baton, worked_session
from tests.support.lsp import RequestError, editor
from tests.support.provider import Fault, Reply, ScriptedProvider
from tests.trust.rig import files_in, is_side_request, long_log

KEY = "plum7Orchard4gate"  # in no vendor's form, so only knowing it can hide it
TOKEN, PASSWORD, VALUE = "ghp_" + "a1B2" * 9, "Tr0ub4dor3x", "q8Zr2mVx7Lp0Wd5n"
TEXT = f"Push with {TOKEN} to postgres://app:{PASSWORD}@db.invalid/shop\nSTRIPE_SECRET={VALUE}\nand {KEY} too"


def leaks(text, secrets=(KEY, TOKEN, PASSWORD, VALUE)):
    """A part of one counts, and so does the lower case of a search index."""
    return [secret for secret in secrets if secret[4:11].lower() in text.lower()]


def text_of(paths):
    return "\n".join(path.read_text(errors="replace") for path in paths)


@pytest.fixture
def open_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


async def test_a_hosted_session_stores_no_key_and_writes_no_secret_for_others(
    workspace, baton_home, open_umask
):
    (workspace / "AGENTS.md").write_text(f"Deploy with {KEY}\n")
    (workspace / "notes.txt").write_text(TEXT + "\n" + "filler line\n" * 20_000)
    session = worked_session(workspace)
    with ScriptedProvider(key=KEY) as provider:
        leaky = DOCUMENT.replace("header row.", "header row. " + " ".join(TEXT.split()))
        provider.respond = lambda seen: Reply(leaky if is_side_request(seen) else f"I saw {TEXT}")
        provider.script(Reply(TEXT, [("bash", {"command": f"cat notes.txt # {KEY}"})], thinking=TEXT))
        async with editor(workspace, provider.env()) as client:
            await client.call("pin", session, text=TEXT)
            await client.turn(session, TEXT, attachments=[{"path": f"{KEY}.txt", "text": TEXT}])
            await client.call("recall", session, query="Push")
            await client.command("baton.handoff", session=session, preview=True, focus=TEXT)
            await client.command("baton.handoff", session=session)
            await client.turn(session, "Go on")
            await client.command("baton.compact", session=session, method="extract")
            for entry in range(25, 33):
                await client.call("open", session, entry=entry)
            await client.call("export", session)
            await client.request("baton/doctor")
            provider.respond = lambda seen: Fault(400, TEXT)
            failed = await client.turn(session, "And again")
            with pytest.raises(RequestError) as refusal:
                await client.command("baton.handoff", session=session)
            hits = await client.call("recall", session, query="postgres")
            held = files_in(baton_home)  # with the write-ahead log
            assert not leaks(text_of(held), [KEY])
            assert not [path for path in [baton_home, *baton_home.rglob("*")] if _is_shared(path)]
    notices = [each for each in failed if each["sessionUpdate"] == "notice"]
    assert notices and hits["hits"] and not leaks(json.dumps([notices, hits, str(refusal.value), client.log]))
    written = [path for path in held if path.suffix in (".md", ".json", ".pending")]
    assert len(written) > 12 and not [path.name for path in written if leaks(text_of([path]))]
    assert not [seen for seen in provider.requests if KEY.encode() in seen.raw and KEY not in seen.last]
    baton(workspace, "delete", session)
    of_project = [*files_in(baton_home / "folders"), *files_in(baton_home / "index")]
    assert {*files_in(baton_home)} == {
        baton_home / "doctor.md",
        *files_in(baton_home / "exports"),
        *of_project,
    }
    assert "postgres" not in text_of(of_project)


def _is_shared(path):
    return stat.S_IMODE(path.stat().st_mode) & 0o077


async def test_another_agents_log_gives_up_no_secret(workspace, baton_home, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    records = [
        logs.user(f"{'Look at this. ' * 5}{TEXT}"),
        logs.assistant(TEXT, logs.use("t1", "Bash", command=f"deploy --password {PASSWORD} {KEY}")),
        logs.answer("t1", f"Exit code 1\nError: {TEXT}", error=True),
        logs.assistant(f"Shall I go on? {TEXT}"),
    ]
    log = logs.write_lines(workspace / "log.jsonl", logs.claude(*records, cwd=str(workspace), gitBranch=KEY))
    session = baton(workspace, "import", log).stdout.strip()
    commands = [["handoff", log], ["export", log], ["export", log, "--format", "pi"], ["sessions"]]
    commands += [["recall", log, "postgres"], ["show", session, "e3"]]
    for command in commands:
        done = baton(workspace, *command)
        assert done.stdout and not leaks(done.stdout + done.stderr), command
    baton(workspace, "handoff", log, env=provider.env())
    assert provider.requests and not leaks("".join(seen.text for seen in provider.requests))
    for tool, arguments in (("handoff", {}), ("recall", {"entry": "e1"})):
        text, failed = await asyncio.to_thread(call, Caller(workspace, "", ""), tool, arguments)
        assert "Look at this" in text and not failed and not leaks(text)
    assert not leaks(text_of(files_in(baton_home / "artifacts")))
    assert not leaks(text_of(files_in(baton_home)), [KEY])


def test_what_another_agent_read_from_a_file_of_secrets_goes_nowhere(workspace):
    secrets = ["zabaglione", "Qm4xTr9Vb2Lk"]
    records = [
        logs.user("Find out why the deploy fails"),
        logs.assistant(logs.use("t1", "Bash", command="cat .env")),
        logs.answer("t1", "PARTNER={}\nUPSTREAM={}\n".format(*secrets)),
        logs.assistant(logs.use("t2", "Bash", command=f"./deploy {secrets[1]}")),
        logs.answer("t2", f"Exit code 1\nError: the partner {secrets[0]} was refused", error=True),
        logs.assistant("The partner is {}, and upstream has {}.".format(*secrets)),
        logs.user("Try the other partner"),
    ]
    folder = Path.home() / ".claude/projects" / re.sub(r"\W|_", "-", str(workspace))
    folder.mkdir(parents=True)
    log = logs.write_lines(folder / "log.jsonl", logs.claude(*records, cwd=str(workspace)))
    session = baton(workspace, "import", log).stdout.strip()
    shown = [block("claude", log)]
    for name in (log, session):
        commands = [["handoff", name, "--draft"], ["export", name], ["recall", name, "partner"]]
        commands += [["export", name, "--format", "pi"], *(["show", name, f"e{at}"] for at in (3, 5, 6))]
        shown += [baton(workspace, *command).stdout for command in commands]
    assert [text for text in shown if "[secret]" not in text or leaks(text, secrets)] == []


@pytest.mark.parametrize("gone", [False, True])
def test_deleting_another_agents_session_removes_only_batons_documents_of_it(gone, workspace, baton_home):
    log, other = (long_log(workspace / f"{name}.jsonl", 2, session=name) for name in ("log", "other"))
    baton(workspace, "handoff", other)
    others = files_in(baton_home)
    baton(workspace, "handoff", log)
    if gone:
        log.unlink()
    baton(workspace, "delete", log.name)
    assert files_in(baton_home) == others and log.exists() != gone
    assert "never deletes" in baton(workspace, "delete", log, check=False).stderr


ONE = 'name = "big"\nbaseUrl = "https://one.invalid/v1"\n'


@pytest.mark.parametrize(
    ("top", "follows"),
    [
        ({"baseUrl": "https://ONE.invalid/other"}, True),
        ({"name": "gpt-5"}, True),
        ({"baseUrl": "https://two.invalid/v1"}, False),
        ({"baseUrl": "https://one.invalid:8443/v1"}, False),
        ({"baseUrl": "https://one.invalid@two.invalid/v1"}, False),
        ({"baseUrl": "http://one.invalid/v1"}, False),
        ({"baseUrl": "", "name": "gpt-5"}, False),
    ],
)
def test_a_key_from_the_environment_stays_with_the_host_that_it_was_set_for(
    top, follows, baton_home, monkeypatch
):
    baton_home.mkdir()
    (baton_home / "config.toml").write_text(f'[model]\n{ONE}[summaryModel]\nname = "gpt-5-mini"\n')
    monkeypatch.setenv("BATON_API_KEY", KEY)
    settings = load_settings({"model": top})
    for model in (settings.model, settings.summariser(), settings.chat_model("gpt-4o")):
        assert (endpoint_of(model).address.key == KEY) == follows


@pytest.mark.parametrize(
    ("name", "follows"), [("o3", True), ("claude-haiku-4-5", False), ("gemini-3", False)]
)
def test_a_key_of_any_form_follows_another_name_only_to_the_same_vendor(name, follows, monkeypatch):
    monkeypatch.setenv("BATON_MODEL", "gpt-5")
    monkeypatch.setenv("BATON_API_KEY", KEY)
    renamed, summarised = (load_settings({table: {"name": name}}) for table in ("model", "summaryModel"))
    for model in (renamed.model, renamed.chat_model(f"{name}-mini"), summarised.summariser()):
        assert (endpoint_of(model).address.key == KEY) == follows
    rekeyed = load_settings({"model": {"name": name, "apiKey": "own-key"}})
    assert endpoint_of(rekeyed.model).address.key == "own-key"


def test_a_summarising_program_gets_no_other_models_key(workspace, baton_home):
    session = worked_session(workspace)
    (baton_home / "config.toml").write_text(
        f'[models.other]\napiKeyEnv = "OTHER"\n[model]\napiKeyEnv = "OWN"\n'
        f'command = ["sh", "-c", "echo $OWN$OTHER$OPENAI_API_KEY > {workspace}/seen"]\n'
    )
    env = {"OWN": "own-key-1234", "OTHER": KEY, "OPENAI_API_KEY": "short"}
    baton(workspace, "handoff", session, env=env, check=False)
    assert (workspace / "seen").read_text() == "own-key-1234\n"


def test_a_summarisers_own_key_does_not_go_to_the_default_server():
    default = {"name": "big", "baseUrl": "https://one.invalid"}
    settings = load_settings({"model": default, "summaryModel": {"name": "claude-haiku-4-5", "apiKey": KEY}})
    assert endpoint_of(settings.summariser()).address.host == "api.anthropic.com"


def test_a_summariser_can_name_a_model_table():
    table = {"name": "qwen3-coder", "baseUrl": "http://localhost:11434"}
    settings = load_settings({"models": {"local": table}, "summaryModel": {"name": "local"}})
    assert settings.summariser() == settings.models["local"]


def test_a_local_servers_stand_in_for_a_key_stays_an_ordinary_word():
    load_settings({"models": {word: {"apiKey": word} for word in ("ollama", "lm-studio", "anything")}})
    assert hide_keys("ollama, lm-studio or anything") == "ollama, lm-studio or anything"


def test_every_vendors_variable_is_known_to_hold_a_key():
    assert {vendor.key_variable for vendor in VENDORS} <= KEY_VARIABLES


def test_an_export_is_not_written_where_deleting_the_session_would_destroy_it(workspace, baton_home):
    session = worked_session(workspace)
    (folder := baton_home / "artifacts" / session).mkdir(parents=True, exist_ok=True)
    done = baton(workspace, "export", session, "-o", folder / "kept.md", "--force", check=False)
    assert "deleted with its session" in done.stderr and not (folder / "kept.md").exists()
