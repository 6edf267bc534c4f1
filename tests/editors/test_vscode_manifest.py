"""The extension's package.json agrees with the server's settings and with its own code."""

import json
import re

from baton_ls.codec import Codec, to_camel
from baton_ls.settings import Settings
from tests.editors.vscode import EXTENSION

CONTRIBUTES = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))["contributes"]
DECLARED = {
    name: each for group in CONTRIBUTES["configuration"] for name, each in group["properties"].items()
}


def source(pattern):
    return "".join(path.read_text(encoding="utf-8") for path in EXTENSION.glob(pattern))


def test_settings_mirror_the_servers_but_for_keys():
    tables = Codec(Settings).to_plain(Settings())
    del tables["plugins"]  # they run in other agents, and read only config.toml
    defaults = {
        to_camel(f"baton.{table}.{name}"): value for table in tables for name, value in tables[table].items()
    }
    defaults = {name: value for name, value in defaults.items() if not name.endswith(".apiKey")}
    assert DECLARED.keys() == {*defaults, "baton.agents", "baton.models", "baton.path", "baton.watchQuota"}
    for name, default in defaults.items():
        assert (DECLARED[name].get("default") or None) == (default or None), name
    assert all(setting["markdownDescription"] for setting in DECLARED.values())


def test_a_workspace_can_set_only_compaction_numbers_and_switches():
    for name, setting in DECLARED.items():
        if setting["scope"] != "machine":
            assert name.startswith("baton.compaction."), name
            assert setting["type"] in ("boolean", "integer", ["integer", "null"], ["number", "null"]), name


def test_every_command_that_is_named_is_declared_and_implemented():
    declared = {each["command"].removeprefix("baton.") for each in CONTRIBUTES["commands"]}
    assert declared == set(re.findall(r'^    "(\w+\.\w+)":', source("src/commands.ts"), re.MULTILINE))
    named = re.findall(r'run\("([\w.]+)"\)', source("webview/*.ts"))
    named += re.findall(r'"command": "baton\.([\w.]+)"', json.dumps(CONTRIBUTES))
    assert set(named) <= declared
