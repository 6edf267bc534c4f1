"""What Baton uses of `codex app-server`. tests/agents does the same with the real one."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

HOME = Path.home() / ".codex"
SETTINGS, PLUGIN, CACHE = HOME / "config.toml", HOME / "baton/plugin", HOME / "plugins/cache/baton"


def put(table, line):
    text = SETTINGS.read_text() if SETTINGS.exists() else ""
    text = re.sub(rf"\n\[{re.escape(table)}\]\n.*\n", "", text)
    SETTINGS.write_text(text + f"\n[{table}]\n{line}\n")


def answer(method, params):
    match method:
        case "marketplace/add":
            put("marketplaces.baton", f"source = {json.dumps(params['source'])}")
        case "plugin/install":
            version = json.loads((PLUGIN / ".codex-plugin/plugin.json").read_text())["version"]
            shutil.copytree(PLUGIN, CACHE / "baton" / version, dirs_exist_ok=True)
            put('plugins."baton@baton"', "enabled = true")
        case "hooks/list":
            (group,) = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]["SessionStart"]
            other = {"key": "other@x:0", "pluginId": "other@x", "command": "other", "currentHash": "1"}
            ours = {"key": "baton@baton:hooks/hooks.json:0", "pluginId": "baton@baton", "currentHash": "2"}
            return {"data": [{"hooks": [other, ours | group["hooks"][0]]}]}
        case "config/value/write":
            value = params["value"]
            put(params["keyPath"].removesuffix(".trusted_hash"), f'trusted_hash = "{value}"')
    return {}


for request in map(json.loads, sys.stdin):
    print(json.dumps({"method": "some/notification"}))
    if request["method"] == os.environ.get("REFUSE"):
        reply = {"error": {"message": "Not allowed here"}}
    else:
        reply = {"result": answer(request["method"], request["params"])}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
